"""Which pairs of models a report compares. Each question is one family under Holm's correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from faultgraph.bench.report.scenarios import Contender, Scenario, Selection, swept_values
from faultgraph.bench.results.grouping import grouped
from faultgraph.bench.statistics import Difference, holm_verdicts, paired_difference


@dataclass(frozen=True)
class Question:
    """The differences of some contenders from a `reference`, after Holm's correction."""

    reference: Contender
    answers: dict[Contender, Difference]

    def judged(self, verdict: str) -> list[Contender]:
        return [contender for contender, answer in self.answers.items() if answer.verdict == verdict]


def compare(pairs: Sequence[tuple[Selection, Selection]], unseen: int = 0) -> list[Difference]:
    """The first of each pair less the second. `unseen` more tests count towards the correction."""
    return holm_verdicts([paired_difference(a.results, a.numbers, b.numbers) for a, b in pairs], unseen)


def _ask(reference: Contender, others: Sequence[Contender], unseen: int = 0) -> Question:
    answers = compare([(other, reference) for other in others], unseen)
    return Question(reference, dict(zip(others, answers, strict=True)))


def named_baseline(scenario: Scenario) -> Contender | None:
    baseline = scenario.results.manifest.baseline
    return next((c for c in scenario.contenders if c.model == baseline and not c.failed), None)


@lru_cache(maxsize=8)
def against_reference(scenario: Scenario) -> Question:
    """Everyone against the study's baseline or, without one, against the leader.

    Any model might have led, so picking the leader after the fact is corrected as a test of all pairs.
    """
    baseline = named_baseline(scenario)
    reference = baseline or scenario.ranked[0]
    others = [contender for contender in scenario.ranked if contender is not reference]
    finished = sum(not contender.failed for contender in others)
    return _ask(reference, others, 0 if baseline else finished * (finished - 1) // 2)


def uses_graph(contender: Contender) -> bool:
    return True in contender.values("uses_graph")


@lru_cache(maxsize=8)
def against_graph_free(scenario: Scenario) -> list[Question]:
    """Each graph model against a control that differs in neither input nor recipe; a question per control."""
    graphs = [contender for contender in scenario.ranked if uses_graph(contender)]
    controls = {graph: control for graph in graphs if (control := _control_of(graph, scenario))}
    answers = dict(zip(controls, compare(list(controls.items())), strict=True))
    by_control = grouped(controls, controls.__getitem__)
    return [Question(control, {c: answers[c] for c in group}) for control, group in by_control.items()]


def _control_of(graph: Contender, scenario: Scenario) -> Contender | None:
    """An MLP or, failing that, the same model without edges."""
    alike = [c for c in scenario.contenders if _is_alike(c, graph) and c.first.recipe == graph.first.recipe]
    twins = [c for c in alike if c.info.base == graph.info.base and not uses_graph(c)]
    return next(iter([c for c in alike if c.info.base == "mlp"] + twins), None)


def ablations(scenario: Scenario) -> list[Question]:
    """One question per model that has ablations in the study."""
    questions = []
    for parent in scenario.contenders:
        family = [c for c in scenario.contenders if c.info.ablates in (parent.model, parent.info.base)]
        if children := [child for child in family if _is_alike(child, parent)]:
            questions.append(_ask(parent, children))
    return questions


def _is_alike(other: Contender, model: Contender) -> bool:
    """Whether `other` has the input of `model`, and its values of whatever else is swept but the graph."""
    swept = {key: value for key, value in swept_values(model.first).items() if key != "graph"}
    same = all(other.first.settings.get(key, value) == value for key, value in swept.items())
    return same and other.first.input == model.first.input
