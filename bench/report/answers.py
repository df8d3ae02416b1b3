"""The answers with which a report leads, in words."""

from dataclasses import dataclass
from math import isnan

from faultgraph.bench.report.evidence import (
    Question,
    against_graph_free,
    against_plain_training,
    against_reference,
    named_baseline,
    uses_graph,
    with_methods,
)
from faultgraph.bench.report.scenarios import Contender, Scenario, corrupted, corruption_name
from faultgraph.bench.report.tables.cells import points
from faultgraph.bench.statistics import NOT_ENOUGH_EVIDENCE, Difference, too_small_to_rank
from faultgraph.bench.statistics.comparisons import seeds_needed
from faultgraph.bench.tables.text import count, listed

# From this accuracy on, what is left for a model to learn is too little to compare models by.
SOLVED = 0.9
# A gap of this size that is left in doubt gets a word on why.
LARGE_GAP = 0.2


@dataclass(frozen=True)
class Answer:
    """A question that readers bring, its answer in a few words, and the figures behind that.

    `left_out` names the models of which the answer says nothing, and is shown wherever `short` is.
    """

    question: str
    short: str
    detail: str
    left_out: str = ""


def answers(scenario: Scenario) -> list[Answer]:
    if scenario.ranked[0].failed:
        return [Answer("Which model leads?", "None.", "Every model has failed runs.")]
    harder = corrupted(scenario)
    found = [
        Answer(f"Which model leads{' on clean data' if harder else ''}?", *_leader(scenario)),
        Answer("Which differences does the evidence support?", *_evidence(scenario)),
        Answer("Did the graph help?", *_graph(scenario), _graph_left_out(scenario)),
        Answer("Does level alone solve the data?", *_level(scenario)),
    ]
    if with_methods(scenario):
        found.append(Answer("Did the training methods help?", *_methods(scenario)))
    if harder:
        found.append(Answer("Does the leader stay ahead on corrupted data?", *_robustness(scenario, harder)))
    return found


def _leader(scenario: Scenario) -> tuple[str, str]:
    finished = [contender for contender in scenario.ranked if not contender.failed]
    best = finished[0].accuracy
    tied = [contender for contender in finished if round(contender.accuracy.mean - best.mean, 9) == 0]
    answer = f"{_names(tied)}{' tie' if len(tied) > 1 else ','} at {best.mean:.1%}."
    detail = [f"{_extent(scenario)}."]
    if len(tied) == 1:
        detail = [f"The 95% interval is {best.low:.1%} to {best.high:.1%}, from {_extent(scenario)}."]
        detail.append(f"It is for the accuracy expected over {best.population}.")
    if followers := finished[len(tied) :][:2]:
        detail.append(f"Next: {listed(f'{c.label} at {c.accuracy.mean:.1%}' for c in followers)}.")
    if failed := scenario.ranked[len(finished) :]:
        detail.append(f"Not ranked because runs failed: {_names(failed)}.")
    return answer, " ".join(detail)


def _extent(scenario: Scenario) -> str:
    best = scenario.ranked[0].accuracy
    tested = count(best.test_samples, "test sample")
    if best.unit != "sample":
        tested = f"{count(best.units, f'held-out {best.unit}')} ({tested})"
    return f"{count(len(scenario.seeds), 'seed')} and {tested}"


def _evidence(scenario: Scenario) -> tuple[str, str]:
    if sum(not contender.failed for contender in scenario.contenders) < 2:
        return "None to test.", "Only one model has a result."
    if len(scenario.seeds) < 2:
        return "None.", "One seed cannot tell a better model from a lucky one; run more with --seeds."
    question = against_reference(scenario)
    better, worse, unclear = map(question.judged, ("better", "worse", NOT_ENOUGH_EVIDENCE))
    groups = {"Better": better, "Worse": worse, "Not enough evidence": unclear}
    detail = [f"{verdict}: {listed(c.label for c in group)}." for verdict, group in groups.items() if group]
    detail.append(f"Verdicts are for {question.reference.accuracy.population}.")
    if too_small := too_small_to_rank(scenario.results, scenario.numbers):
        detail.append(too_small)
    elif unclear:
        detail += _doubt(scenario, question, unclear)
    role, others = "baseline" if named_baseline(scenario) else "leader", len(better + worse + unclear)
    beats = f"beats {len(worse) or 'none'} of {count(others, 'other model')}"
    loses = f" and loses to {len(better)}" if better else ""
    return f"The {role}, {question.reference.label}, {beats}{loses}.", " ".join(detail)


def _doubt(scenario: Scenario, question: Question, unclear: list[Contender]) -> list[str]:
    """Why the widest gap without a verdict has none, if it is large."""
    other = max(unclear, key=lambda contender: abs(question.answers[contender].difference))
    if (gap := abs(question.answers[other].difference)) < LARGE_GAP:
        return []
    tests = len(question.answers) + question.unseen
    needed = seeds_needed(scenario.results, other.numbers, question.reference.numbers, tests)
    doubt = f"a gap of {100 * gap:.0f} points stays in doubt"
    if needed is None:
        return [f"With this little test data, even {doubt}; more seeds would not settle it."]
    return [f"With only {len(scenario.seeds)} seeds, even {doubt}; about {needed} seeds would settle it."]


def _graph(scenario: Scenario) -> tuple[str, str]:
    if not any(map(uses_graph, scenario.contenders)):
        return "Not tested.", "The study has no model that is known to use a graph."
    questions = [
        Question(question.reference, known)
        for question in against_graph_free(scenario)
        if (known := {c: answer for c, answer in question.answers.items() if uses_graph(c)})
    ]
    if not questions:
        return "Not tested.", "Add the graph-free control, mlp, with the same input, recipe and method."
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
    better, worse = _better_and_worse(questions)
    if worse:
        detail.append(f"Worse than the control: {_names(worse)}.")
    short = "No." if len(worse) == finished else "Not enough evidence that it did."
    if better:
        beats = f"{_names(better)} beat{'s' * (len(better) == 1)} the control"
        losers = count(len(worse), "model does", "models do")
        short = f"In part: {beats}, but {losers} worse." if worse else f"Yes: {beats}."
    return short, " ".join(detail)


def _graph_left_out(scenario: Scenario) -> str:
    compared = {
        c: answer for question in against_graph_free(scenario) for c, answer in question.answers.items()
    }
    sentences = []
    if unknown := [c for c in scenario.ranked if uses_graph(c) is None and not c.failed]:
        sentences.append(
            f"Not counted, since no graph was seen in {listed(c.label for c in unknown)}; "
            "set uses_graph to True or False in the model's class."
        )
        sentences += [
            f"{c.label} differs from the control by {_change(compared[c])}."
            for c in unknown
            if c in compared and not isnan(compared[c].difference)
        ]
    if compared and (alone := [c for c in scenario.ranked if uses_graph(c) and c not in compared]):
        sentences.append(f"No control has the input, recipe and method of {listed(c.label for c in alone)}.")
    return " ".join(sentences)


def _methods(scenario: Scenario) -> tuple[str, str, str]:
    questions = against_plain_training(scenario)
    compared = {c: answer for question in questions for c, answer in question.answers.items()}
    if not compared:
        return "Not tested.", "Add plain training, erm, to the list of methods.", ""
    alone = [contender.label for contender in with_methods(scenario) if contender not in compared]
    left_out = f"The study has no plain training for {listed(alone)}." if alone else ""
    finished = [c for c in compared if not isnan(compared[c].difference)]
    if not finished:
        return "Not known.", "Runs of the methods or of plain training failed.", left_out
    finished.sort(key=lambda contender: -compared[contender].difference)
    ends = dict.fromkeys([finished[0], finished[-1]])
    detail = (
        f"Against plain training, {listed(f'{c.label} differs by {_change(compared[c])}' for c in ends)}."
    )
    verdicts = zip(("Helped", "Harmed"), _better_and_worse(questions), strict=True)
    short = " ".join(f"{verb}: {_names(group)}." for verb, group in verdicts if group)
    return short or "Not enough evidence that they did.", detail, left_out


def _better_and_worse(questions: list[Question]) -> list[list[Contender]]:
    return [
        [c for question in questions for c in question.judged(verdict)] for verdict in ("better", "worse")
    ]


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


def _robustness(clean: Scenario, harder: list[Scenario]) -> tuple[str, str]:
    """Where the leader on clean data has its worst place, by mean accuracy."""
    leader, places = clean.ranked[0], []
    for test in harder:
        finished = {c.key: round(c.accuracy.mean, 9) for c in test.ranked if not c.failed}
        if leader.key not in finished:
            return "Not known.", f"Runs of {leader.label} failed under {corruption_name(test.first)}."
        ahead = sum(mean > finished[leader.key] for mean in finished.values())
        places.append((ahead, len(finished), finished[leader.key], test))
    ahead, models, accuracy, test = max(places, key=lambda place: (place[0], -place[2]))
    worst = f"{accuracy:.1%}, under {corruption_name(test.first)}"
    detail = "The other answers are for clean data."
    if not ahead:
        return f"Yes. Its lowest accuracy is {worst}.", detail
    place = "last" if ahead + 1 == models else f"in place {ahead + 1}"
    best = f"{test.ranked[0].label} leads there, at {test.ranked[0].accuracy.mean:.1%}."
    return f"No: {leader.label} comes {place} of {models} at {worst}.", f"{best} {detail}"


def _change(found: Difference) -> str:
    return f"{points(found.difference)} points (95% interval {points(found.low)} to {points(found.high)})"


def _names(contenders: list[Contender]) -> str:
    labels = [contender.label for contender in contenders]
    return listed(labels if len(labels) <= 5 else [*labels[:4], f"{len(labels) - 4} more"])
