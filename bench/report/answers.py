"""The answers with which a report leads, in words."""

from dataclasses import dataclass

from faultgraph.bench.report.evidence import against_graph_free, against_reference, named_baseline, uses_graph
from faultgraph.bench.report.scenarios import Contender, Scenario
from faultgraph.bench.report.tables.cells import points
from faultgraph.bench.statistics import NOT_ENOUGH_EVIDENCE, Difference, too_small_to_rank
from faultgraph.bench.tables.text import count, listed

# From this accuracy on, what is left for a model to learn is too little to compare models by.
SOLVED = 0.9


@dataclass(frozen=True)
class Answer:
    """A question that readers bring, its answer in a few words, and the figures behind that."""

    question: str
    short: str
    detail: str


def answers(scenario: Scenario) -> list[Answer]:
    if scenario.ranked[0].failed:
        return [Answer("Which model leads?", "None.", "Every model has failed runs.")]
    return [
        Answer("Which model leads?", *_leader(scenario)),
        Answer("Which differences does the evidence support?", *_evidence(scenario)),
        Answer("Did the graph help?", *_graph(scenario)),
        Answer("Does level alone solve the data?", *_level(scenario)),
    ]


def _leader(scenario: Scenario) -> tuple[str, str]:
    finished = [contender for contender in scenario.ranked if not contender.failed]
    best = finished[0].accuracy
    tied = [contender for contender in finished if round(contender.accuracy.mean - best.mean, 9) == 0]
    answer = f"{_names(tied)}{' tie' if len(tied) > 1 else ','} at {best.mean:.1%}."
    detail = [f"{_extent(scenario)}."]
    if len(tied) == 1:
        detail = [f"The 95% interval is {best.low:.1%} to {best.high:.1%}, from {_extent(scenario)}."]
    if followers := finished[len(tied) :][:2]:
        detail.append(f"Next: {listed(f'{c.label} at {c.accuracy.mean:.1%}' for c in followers)}.")
    if failed := scenario.ranked[len(finished) :]:
        detail.append(f"Not ranked because runs failed: {_names(failed)}.")
    return answer, " ".join(detail)


def _extent(scenario: Scenario) -> str:
    samples = count(scenario.ranked[0].accuracy.test_samples, "test sample")
    return f"{count(len(scenario.seeds), 'seed')} and {samples}"


def _evidence(scenario: Scenario) -> tuple[str, str]:
    if sum(not contender.failed for contender in scenario.contenders) < 2:
        return "None to test.", "Only one model has a result."
    if len(scenario.seeds) < 2:
        return "None.", "One seed cannot tell a better model from a lucky one; run more with --seeds."
    question = against_reference(scenario)
    reference = f"the {'baseline' if named_baseline(scenario) else 'leader'}, {question.reference.label}"
    better, worse, unclear = map(question.judged, ("better", "worse", NOT_ENOUGH_EVIDENCE))
    groups = {"Better": better, "Worse": worse, "Not enough evidence": unclear}
    detail = [f"{verdict}: {listed(c.label for c in group)}." for verdict, group in groups.items() if group]
    if too_small_to_rank(scenario.results, scenario.numbers):
        detail.append("The test set of a single task is too small to rank by.")
    shown = len(better) + len(worse)
    return f"{shown or 'None'} of {shown + len(unclear)} against {reference}.", " ".join(detail)


def _graph(scenario: Scenario) -> tuple[str, str]:
    if not any(map(uses_graph, scenario.contenders)):
        return "Not tested.", "The study has no model that is known to use a graph."
    questions = against_graph_free(scenario)
    if not questions:
        return "Not tested.", "Add the graph-free control, mlp, with the graph models' input and recipe."
    detail, finished = [], 0
    for question in questions:
        control = question.reference
        graphs = [graph for graph in question.answers if not graph.failed and not control.failed]
        finished += len(graphs)
        if graphs:
            detail.append(
                f"The graph-free control, {control.label}, scores {control.accuracy.mean:.1%}. The best "
                f"graph model, {graphs[0].label}, differs by {_change(question.answers[graphs[0]])}."
            )
    if not finished:
        return "Not known.", "Runs of the graph models or of their control failed."
    better, worse = ([c for q in questions for c in q.judged(verdict)] for verdict in ("better", "worse"))
    if worse:
        detail.append(f"Worse than the control: {_names(worse)}.")
    if better:
        return f"Yes: {_names(better)} beat{'s' * (len(better) == 1)} the control.", " ".join(detail)
    return "No." if len(worse) == finished else "Not enough evidence that it did.", " ".join(detail)


def _level(scenario: Scenario) -> tuple[str, str]:
    control = next((c for c in scenario.contenders if c.info.base == "level"), None)
    if control is None:
        return "Not tested.", "Add the control that sees only RMS and mean, level, to --models."
    if control.failed:
        return "Not known.", f"Runs of {control.label} failed."
    score, guess = control.accuracy, control.summary("majority_baseline").mean
    detail = (
        f"RMS and mean alone score {score.mean:.1%} (95% interval {score.low:.1%} to {score.high:.1%}), and "
        f"always naming the commonest class scores {guess:.1%}."
    )
    if score.mean >= SOLVED and score.low > guess:
        return "Yes.", f"{detail} High accuracy on this data says little about a model."
    if score.high >= SOLVED:
        return "It cannot be ruled out.", detail
    return "No, but it gives part of the label away." if score.low > guess else "No.", detail


def _change(found: Difference) -> str:
    return f"{points(found.difference)} points (95% interval {points(found.low)} to {points(found.high)})"


def _names(contenders: list[Contender]) -> str:
    labels = [contender.label for contender in contenders]
    return listed(labels if len(labels) <= 5 else [*labels[:4], f"{len(labels) - 4} more"])
