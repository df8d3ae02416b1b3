"""Which pairs of models a report compares. Each question is one family under Holm's correction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from faultgraph.bench.report.scenarios import PLAIN_TRAINING, Contender, Scenario, Selection, swept_values
from faultgraph.bench.results.grouping import grouped
from faultgraph.bench.statistics import Difference, holm_verdicts, paired_difference

# The settings that a method may bring with it.
_OF_METHOD = {"method", "epochs", "epoch_steps", "keep_epoch"}


@dataclass(frozen=True)
class Question:
    """The differences of some contenders from a `reference`, after Holm's correction.

    `unseen` more tests counted towards it.
    """

    reference: Contender
    answers: dict[Contender, Difference]
    unseen: int = 0

    def judged(self, verdict: str) -> list[Contender]:
        return [contender for contender, answer in self.answers.items() if answer.verdict == verdict]

    def by_task(self, contender: Contender) -> list[float]:
        """The contender's difference in each task; NaN where a run failed."""
        tasks = self.reference.by_task.items()
        return [contender.by_task[task].accuracy.mean - part.accuracy.mean for task, part in tasks]


def compare(pairs: Sequence[tuple[Selection, Selection]], unseen: int = 0) -> list[Difference]:
    """The first of each pair less the second. `unseen` more tests count towards the correction."""
    return holm_verdicts([paired_difference(a.results, a.numbers, b.numbers) for a, b in pairs], unseen)


def _ask(reference: Contender, others: Sequence[Contender], unseen: int = 0) -> Question:
    answers = compare([(other, reference) for other in others], unseen)
    return Question(reference, dict(zip(others, answers, strict=True)), unseen)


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


def uses_graph(contender: Contender) -> bool | None:
    """Whether the contender uses a graph; None for a user's model that does not show it."""
    known = contender.values("uses_graph")
    return any(known) if known else None


@lru_cache(maxsize=8)
def against_graph_free(scenario: Scenario) -> list[Question]:
    """Each model that may use a graph against a control with its input, recipe and method."""
    graphs = [contender for contender in scenario.ranked if uses_graph(contender) is not False]
    return _by_reference({graph: _control_of(graph, scenario) for graph in graphs})


def _control_of(graph: Contender, scenario: Scenario) -> Contender | None:
    """An MLP or, failing that, the same model without edges."""
    wanted = {key: graph.settings.get(key) for key in ("input", "method")} | _variant(graph, but="graph")
    alike = [c for c in scenario.contenders if _has(c, wanted) and c.first.recipe == graph.first.recipe]
    twins = [c for c in alike if c.info.base == graph.info.base and uses_graph(c) is False]
    return next(iter([c for c in alike if c.info.base == "mlp"] + twins), None)


def with_methods(scenario: Scenario) -> list[Contender]:
    return [contender for contender in scenario.contenders if contender.first.method != PLAIN_TRAINING]


@lru_cache(maxsize=8)
def against_plain_training(scenario: Scenario) -> list[Question]:
    """Each contender that has a method against the same model without it."""
    return _by_reference({one: _plain_twin(one, scenario) for one in with_methods(scenario)})


def _plain_twin(contender: Contender, scenario: Scenario) -> Contender | None:
    """The same entry's variant with plain training, or another entry that differs in nothing else."""
    plain = [c for c in scenario.contenders if c.first.method == PLAIN_TRAINING]
    own = [c for c in plain if c.model == contender.model and _has(c, _variant(contender, but="method"))]
    others = [
        c for c in plain if c.info.base == contender.info.base and changes(c, contender).keys() <= _OF_METHOD
    ]
    return next(iter(own + others), None)


def _by_reference(references: Mapping[Contender, Contender | None]) -> list[Question]:
    """A question per reference, with one correction for all. Contenders without one are left out."""
    pairs = {one: reference for one, reference in references.items() if reference}
    answers = dict(zip(pairs, compare(list(pairs.items())), strict=True))
    groups = grouped(pairs, pairs.__getitem__)
    return [Question(reference, {c: answers[c] for c in group}) for reference, group in groups.items()]


def ablations(scenario: Scenario) -> list[Question]:
    """One question per contender that has ablations in the study."""
    families = {parent: list[Contender]() for parent in scenario.contenders}
    for child in scenario.contenders:
        for parent in _parents(child, scenario):
            families[parent].append(child)
    return [_ask(parent, children) for parent, children in families.items() if children]


def _parents(child: Contender, scenario: Scenario) -> list[Contender]:
    """The variants of the entry, or else of the registered model, that `child` ablates."""
    others = [c for c in scenario.contenders if c.model != child.model]
    named = [c for c in others if c.model == child.info.ablates]
    named = named or [c for c in others if c.info.base == child.info.ablates and not c.info.ablates]
    alike = [parent for parent in named if _has(child, _variant(parent, but="graph"))]
    if child.info.role == "ablation":  # built in, so any other difference would be mistaken for its own
        return [parent for parent in alike if not {"input", "method"} & changes(parent, child).keys()]
    return alike or named[:1]


def changes(reference: Contender, other: Contender) -> dict[str, Any]:
    """The settings of `other` of which `reference` has another value."""
    before = reference.settings
    return {key: value for key, value in other.settings.items() if before.get(key, value) != value}


def _variant(contender: Contender, but: str) -> dict[str, Any]:
    return swept_values(contender.first, [key for key in contender.first.variant_keys if key != but])


def _has(contender: Contender, settings: Mapping[str, Any]) -> bool:
    """Whether the contender has these values, for those of the settings that it takes."""
    own = contender.settings | contender.first.swept
    return all(own.get(key, value) == value for key, value in settings.items())
