"""Which run of NEW answers which run of BASE."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from faultgraph.bench.errors import UsageError
from faultgraph.bench.gate.baseline import Baseline, BaselineRow
from faultgraph.bench.gate.findings import Comparison, Finding
from faultgraph.bench.results.grouping import (
    SAW_TARGET,
    SAW_TARGET_NOTE,
    ContenderKey,
    ScenarioKey,
    TaskKey,
    group_rows,
    grouped,
    pair_rows,
)

Runs: TypeAlias = list[BaselineRow]
Contenders: TypeAlias = dict[ContenderKey, Runs]
Groups: TypeAlias = dict[ScenarioKey, Contenders]


class RowPair(NamedTuple):
    base: BaselineRow
    new: BaselineRow


@dataclass(frozen=True)
class Matchup:
    """One model of NEW against one of BASE, in one scenario. Every task has the same seeds, in order."""

    model: str
    scenario: ScenarioKey
    tasks: dict[TaskKey, list[RowPair]]


def pair_runs(base: Baseline, new: Baseline, pairs: Mapping[str, str], found: Comparison) -> list[Matchup]:
    """What can be judged. `pairs` maps models of NEW to BASE's. Missing and failed runs go to `found`."""
    _check_pairs(base, new, pairs)
    names = _new_names(base, new)
    renamed = [run.model_copy(update={"dataset": names.get(run.dataset, run.dataset)}) for run in base.runs]
    before = _groups([run for run in renamed if not pairs or run.model in pairs.values()])
    after, matchups = _groups(new.runs), []
    unjudged = dict.fromkeys((scenario, contender) for scenario in after for contender in after[scenario])
    for scenario, contenders in before.items():
        skipped = new.suite.skipped if new.suite and scenario not in after else {}
        if lost := {
            model: causes[scenario.dataset] for model, causes in skipped.items() if scenario.dataset in causes
        }:
            found.findings.extend(
                Finding(model, str(scenario), "runs", "missing", detail=why) for model, why in lost.items()
            )
            continue
        seeds = _common_seeds(scenario, contenders, after, found)
        for old, old_runs in contenders.items():
            wanted = [run for run in old_runs if run.seed in seeds]
            for successor in _successors(old, contenders, after[scenario], pairs):
                answers = after[scenario].get(successor, [])
                name = _name(old, old_runs, successor, answers, found)
                unjudged.pop((scenario, successor), None)
                if tasks := _paired(name, scenario, wanted, answers, found):
                    matchups.append(Matchup(name, scenario, tasks))
    found.findings.extend(_failures(after, pairs))
    if pairs:
        found.notes.append("Only the named pairs were compared.")
    elif extra := dict.fromkeys(str(contender) for _, contender in unjudged):
        found.notes.append(f"Not judged where BASE has no such runs: {', '.join(extra)}.")
    if not matchups and not found.regressions:
        raise UsageError("Not comparable: every seed has a failed run in BASE; make a new BASE.")
    return matchups


def _check_pairs(base: Baseline, new: Baseline, pairs: Mapping[str, str]) -> None:
    for side, study, place, named in [
        ("BASE", base, "OLD", [*pairs.values()]),
        ("NEW", new, "NEW", [*pairs]),
    ]:
        models = dict.fromkeys(run.model for run in study.runs)
        for name in named:
            if name not in models:
                raise UsageError(
                    f"{side} has no model {name!r}; in NEW=OLD, {place} is one of {', '.join(models)}."
                )


def _new_names(base: Baseline, new: Baseline) -> dict[str, str]:
    """What NEW calls each data set of BASE. Content decides before name, since folders get moved."""

    def marks(study: Baseline, name: str) -> set[str]:
        return {study.datasets[name]} | {run.test for run in study.runs if run.dataset == name and run.test}

    unclaimed = {name: marks(new, name) for name in new.datasets}
    names = {}
    for name in base.datasets:
        own = marks(base, name)
        if same := [other for other in unclaimed if own & unclaimed[other]]:
            names[name] = name if name in same else same[0]
            del unclaimed[names[name]]
    unmatched = [name for name in base.datasets if name not in names]
    if len(unmatched) == len(unclaimed) == 1:
        names[unmatched[0]] = next(iter(unclaimed))
    elif strangers := [name for name in unmatched if name not in unclaimed]:
        raise UsageError(
            f"Not comparable: NEW was not tested on BASE's data set {strangers[0]}; run it there too."
        )
    return names


def _groups(runs: Sequence[BaselineRow]) -> Groups:
    return {
        scenario: {contender: [runs[number] for number in own] for contender, own in contenders.items()}
        for scenario, contenders in group_rows(runs).items()
    }


def _common_seeds(scenario: ScenarioKey, before: Contenders, after: Groups, found: Comparison) -> set[int]:
    """The seeds of both sides. NEW may have fewer, but must have faced every test that BASE did."""
    cure = "give both the same data, split, sweep, corruptions and noise levels"
    if scenario not in after:
        has = "; ".join(map(str, list(after)[:4])) + ("; ..." if len(after) > 4 else "")
        raise UsageError(f"Not comparable: BASE has runs for [{scenario}], and NEW only [{has}]; {cure}.")
    old, new = ([run for runs in side.values() for run in runs] for side in (before, after[scenario]))
    if absent := {run.task for run in old} - {run.task for run in new}:
        raise UsageError(f"Not comparable: NEW lacks the task {min(absent)} of [{scenario}]; {cure}.")
    old_seeds, new_seeds = {run.seed for run in old}, {run.seed for run in new}
    common = old_seeds & new_seeds
    if not common:
        raise UsageError(f"Not comparable: BASE has seeds {sorted(old_seeds)} and NEW {sorted(new_seeds)}.")
    if old_seeds != new_seeds:
        found.notes.append(
            f"Seeds paired: {len(common)} of BASE's {len(old_seeds)} and NEW's {len(new_seeds)}."
        )
    return common


def _successors(
    old: ContenderKey, before: Contenders, present: Contenders, pairs: Mapping[str, str]
) -> list[ContenderKey]:
    """Who answers `old`. A named successor that lacks its variant answers it with all of its own."""
    if not pairs:
        # Listing more methods, or fewer, renames a model's variants, but each method still has its answer.
        methods = {one: runs[0].method for one, runs in (before | present).items() if one.model == old.model}
        renamed = [one for one in present if one not in before and methods.get(one) == before[old][0].method]
        return renamed if old not in present and len(renamed) == 1 < len({*methods.values()}) else [old]
    successors = []
    for model in (model for model, incumbent in pairs.items() if incumbent == old.model):
        same, variants = ContenderKey(model, old.variant), [one for one in present if one.model == model]
        successors += [same] if same in variants or not variants else variants
    return successors


def _name(old: ContenderKey, before: Runs, successor: ContenderKey, after: Runs, found: Comparison) -> str:
    """The label of a matchup, which marks a side that saw target data and names a change of method."""
    own, other = (
        f"{contender}{SAW_TARGET * any(run.saw_target for run in runs)}"
        for contender, runs in [(successor, after or before), (old, before)]
    )
    if any(run.saw_target for run in before + after):
        found.notes.append(SAW_TARGET_NOTE)
    if after and after[0].method != before[0].method:
        found.notes.append(f"{successor} was trained by {after[0].method}, and BASE by {before[0].method}.")
    return own if own == other else f"{own} against {other}"


def _paired(
    name: str, scenario: ScenarioKey, before: Runs, after: Runs, found: Comparison
) -> dict[TaskKey, list[RowPair]]:
    """The pairs by task; none if NEW lacks a run or has a failed one."""
    places = {(run.task, run.seed) for run in before}
    answers = [run for run in after if (run.task, run.seed) in places]
    if absent := len(before) - len(answers):
        detail = f"NEW lacks {absent} of its {len(before)} results"
        found.findings.append(Finding(name, str(scenario), "runs", "missing", detail=detail))
        return {}
    pairs = [RowPair(*pair) for pair in pair_rows(before, answers, lambda run: run)]
    for old, new in pairs:
        if old.test != new.test and not (old.error or new.error):
            raise UsageError(
                f"Not comparable: the test samples or their labels differ in [{scenario}, {old.task}]. "
                "Give both the same recordings, classes, split, folds, sample size and unlabelled share, or "
                "make a new BASE."
            )
    if any(run.error for run in after):
        return {}
    if failed := {run.seed for run in before if run.error}:
        found.notes.append(f"{name} no longer fails with seeds {sorted(failed)}, which were not paired.")
    return grouped((pair for pair in pairs if pair.base.seed not in failed), lambda pair: pair.base.task)


def _failures(study: Groups, pairs: Mapping[str, str]) -> Iterable[Finding]:
    for scenario, contenders in study.items():
        for contender, runs in contenders.items():
            errors = [run.error for run in runs if run.error]
            if errors and (not pairs or contender.model in pairs):
                detail = f"{len(errors)} of its {len(runs)} results failed: {errors[0]}"
                yield Finding(str(contender), str(scenario), "runs", "failed", detail=detail)
