"""What a report holds, in the order in which it is read."""

from collections.abc import Iterator
from dataclasses import dataclass

from faultgraph.bench.report import benchmark, evidence
from faultgraph.bench.report.answers import Answer, answers
from faultgraph.bench.report.choices import Choices
from faultgraph.bench.report.explorer import Explorer, explorer
from faultgraph.bench.report.figures import accuracy as accuracy_figures
from faultgraph.bench.report.figures import attention, curves, embeddings, heat_maps, matrices, ranks
from faultgraph.bench.report.figures.sheet import Plot
from faultgraph.bench.report.scenarios import Scenario, experiments, scenarios_of
from faultgraph.bench.report.series import corruption_series, dataset_series, noise_series, sweep_series
from faultgraph.bench.report.showcase import PanelRuns, Showcase
from faultgraph.bench.report.tables import accuracy, costs, differences
from faultgraph.bench.report.tables.series import datasets_table, series_table
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.suites.standing import Standing, standing_of
from faultgraph.bench.tables.table import Table
from faultgraph.bench.tables.text import count

# Unless everything is asked for: how many clean scenarios get figures, and how many get the costly ones too.
MOST_DRAWN, MOST_DETAILED = 4, 2
OTHER_TABLES = "Other tables"
SLOW_SECTIONS = ("Features", "Errors", "Attention", "Training")  # the slowest first


@dataclass(frozen=True)
class Overview:
    """The answers for one scenario, with the traps of its data."""

    title: str
    answers: list[Answer]
    traps: list[str]


@dataclass(frozen=True)
class Remark:
    text: str


Item = Overview | Remark | Explorer | Table | Plot


class Contents:
    """The sections of a report. Items are made when asked for, so only one figure is in memory at a time."""

    def __init__(self, results: StudyResults, choices: Choices) -> None:
        self.results, self.choices = results, choices
        self.scenarios = scenarios_of(results)
        self.clean = [scenario for scenario in self.scenarios if scenario.clean]
        self.experiments = experiments(self.clean)
        # Every data set and split has its turn before a second value of a sweep does.
        firsts = [experiment[0] for experiment in self.experiments]
        by_turn = firsts + [scenario for scenario in self.clean if scenario not in firsts]
        everything = len(by_turn) * choices.everything
        self.featured = by_turn[: everything or max(MOST_DRAWN, len(firsts))]
        self.drawn = by_turn[: everything or MOST_DRAWN]
        self.showcases = [Showcase(scenario, choices) for scenario in by_turn[: everything or MOST_DETAILED]]

    def sections(self) -> Iterator[tuple[str, Iterator[Item]]]:
        standing = standing_of(self.results)
        sections = {
            **(
                {"The score": _score(standing, benchmark.traps(self.results.manifest))}
                if standing
                else {"The answer": self._answer()}
            ),
            "Failed runs": iter([costs.failures_table(self.results)]),
            "Accuracy": self._accuracy(),
            "Training methods": self._methods(),
            "Ablations": self._ablations(),
            "Noise and corruptions": self._corruptions(),
            "Swept settings": self._sweeps(),
            "Cost": self._cost(),
            "Training": self._training(),
            "Errors": self._errors(),
            "Features": self._features(),
            "Attention": self._attention(),
            OTHER_TABLES: self._other_tables(),
        }
        return ((title, filter(None, items)) for title, items in sections.items())

    def _answer(self) -> Iterator[Item | None]:
        for scenario in self.featured:
            yield Overview(scenario.title(), answers(scenario), scenario.dataset.traps)
            yield accuracy.ranking_table(scenario)
            yield accuracy_figures.ranking_plot(scenario) if scenario in self.drawn else None
            yield from _comparisons(scenario)
        if len(self.showcases) < len(self.clean):
            yield Remark(
                f"The study has {count(len(self.clean), 'scenario')} on clean data. Each has its tables, and "
                f"{len(self.showcases)} have every figure; faultgraph report DIR --all draws the rest."
            )

    def _accuracy(self) -> Iterator[Item | None]:
        if series := dataset_series(self.clean):
            yield datasets_table(series)
        for scenario in self.featured:
            yield from _accuracy_tables(scenario)
            if scenario in self.drawn:
                yield accuracy_figures.trials_plot(scenario) if len(scenario.seeds) > 1 else None
                yield matrices.transfer_plot(scenario) if _has_pairs(scenario) else None
                yield ranks.critical_difference_plot(scenario)

    def _methods(self) -> Iterator[Item | None]:
        for scenario in self.featured:
            yield differences.methods_table(scenario)
            yield accuracy_figures.methods_plot(scenario) if scenario in self.drawn else None

    def _ablations(self) -> Iterator[Item | None]:
        for scenario in self.featured:
            yield from _ablation_tables(scenario)

    def _corruptions(self) -> Iterator[Item | None]:
        for scenario in self.clean:
            if corruptions := corruption_series(scenario):
                yield series_table(corruptions)
                yield heat_maps.corruptions_map(corruptions) if scenario in self.drawn else None
            for series in noise_series(scenario):
                yield series_table(series)
                yield accuracy_figures.series_plot(series) if scenario in self.drawn else None

    def _sweeps(self) -> Iterator[Item | None]:
        for experiment in self.experiments:
            for series in sweep_series(experiment):
                yield series_table(series)
                if series.axis != "method":  # methods have their own section
                    yield differences.two_value_table(series)
                    yield accuracy_figures.series_plot(series) if experiment[0] in self.drawn else None
            yield from heat_maps.sweep_maps(experiment) if experiment[0] in self.drawn else []

    def _cost(self) -> Iterator[Item | None]:
        for scenario in self.featured:
            yield costs.cost_table(scenario)
            yield accuracy_figures.latency_plot(scenario) if scenario in self.drawn else None

    def _training(self) -> Iterator[Item | None]:
        for showcase in self.showcases:
            yield from (curves.curves_plot(showcase, contender) for contender in showcase.models)
            yield curves.all_curves_plot(showcase)

    def _errors(self) -> Iterator[Item | None]:
        yield explorer(self.scenarios)
        for showcase in self.showcases:
            scenario = showcase.scenario
            for one in showcase.models:
                name = scenario.stem("confusion", one.name)
                yield matrices.confusion_plot(name, scenario.title(), {one.label: (showcase, one)})
            if len(scenario.contenders) > 1:
                panels = {contender.label: (showcase, contender) for contender in scenario.contenders}
                yield matrices.confusion_plot(scenario.stem("confusion"), scenario.title(), panels)
        yield from (matrices.confusion_plot(*arguments) for arguments in self._across_inputs("confusion"))
        yield from map(accuracy.recall_table, self.featured)

    def _features(self) -> Iterator[Item | None]:
        for showcase in self.showcases:
            for contender in showcase.models:
                yield from (embeddings.layers_plot(showcase, contender, dimensions) for dimensions in (2, 3))
            panels = {contender.label: (showcase, contender) for contender in showcase.scenario.contenders}
            yield embeddings.last_layer_plot(showcase.scenario.stem("tsne-models"), showcase.title, panels)
        yield from (embeddings.last_layer_plot(*arguments) for arguments in self._across_inputs("tsne"))

    def _attention(self) -> Iterator[Item | None]:
        for showcase in self.showcases:
            for plot in (attention.kept_nodes_plot, attention.attention_plot):
                found = False
                for contender in showcase.models:
                    yield (drawn := plot(showcase, contender))
                    found |= drawn is not None
                if not found and not self.choices.models:
                    yield next(filter(None, (plot(showcase, c) for c in showcase.scenario.contenders)), None)

    def _other_tables(self) -> Iterator[Item | None]:
        for scenario in self.scenarios:
            if scenario not in self.featured:
                yield accuracy.ranking_table(scenario)
                yield from _comparisons(scenario)
                yield differences.methods_table(scenario)
                yield accuracy.conditions_table(scenario) if len(scenario.by_task) > 1 else None
                yield accuracy.summary_table(scenario) if scenario.clean else None

    def _across_inputs(self, kind: str) -> Iterator[tuple[str, str, PanelRuns]]:
        """A name, a subject and one panel per input, for each main model that was given several inputs."""
        for experiment in self.experiments:
            first = next(
                (showcase for showcase in self.showcases if showcase.scenario is experiment[0]), None
            )
            for main in first.models if first else []:
                panels: PanelRuns = {}
                for scenario in experiment:
                    for contender in (c for c in scenario.contenders if c.model == main.model):
                        title = f"{main.model}{contender.marks}, {contender.first.input} input"
                        panels.setdefault(title, (Showcase(scenario, self.choices), contender))
                if len({contender.first.input for _, contender in panels.values()}) > 1:
                    name = experiment[0].stem(f"{kind}-inputs", main.model, sweep=False)
                    yield name, experiment[0].title(sweep=False), panels


def _score(standing: Standing, traps: list[str]) -> Iterator[Item | None]:
    suite = standing.suite
    yield Overview(f"The faultgraph benchmark, suite {suite.name}", benchmark.score_answers(standing), [])
    yield from benchmark.standing_tables(standing)
    yield benchmark.scores_plot(suite.name, [standing.own, *standing.references], standing.own, suite.notes)
    yield Overview("The data", [], traps) if traps else None


def _has_pairs(scenario: Scenario) -> bool:
    return scenario.first.split == "transfer" and not scenario.first.settings.get("pooled")


def _comparisons(scenario: Scenario) -> Iterator[Table]:
    if len(scenario.contenders) > 1 and not scenario.ranked[0].failed:
        yield differences.comparison_table(scenario, evidence.against_reference(scenario), "differences")
    for question in evidence.against_graph_free(scenario) if scenario.clean else []:
        yield differences.comparison_table(scenario, question, "graph-free", question.reference.name)


def _accuracy_tables(scenario: Scenario) -> Iterator[Table]:
    yield accuracy.conditions_table(scenario)
    if _has_pairs(scenario):
        yield accuracy.transfer_table(scenario)
    yield accuracy.summary_table(scenario)
    yield accuracy.measures_table(scenario)
    if len(scenario.seeds) > 1:
        yield accuracy.trials_table(scenario)


def _ablation_tables(scenario: Scenario) -> Iterator[Table]:
    for question in evidence.ablations(scenario):
        yield accuracy.ablation_table(scenario, question)
        if len(scenario.seeds) > 1:
            yield accuracy.trials_table(scenario, question)
        yield differences.comparison_table(
            scenario, question, "ablation-differences", question.reference.name
        )
