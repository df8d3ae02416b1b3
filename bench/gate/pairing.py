"""Which run of NEW answers which run of BASE."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from faultgraph.bench.errors import UsageError
from faultgraph.bench.gate.baseline import Baseline, Run
from faultgraph.bench.gate.findings import Comparison, Finding


class Scenario(NamedTuple):
    dataset: str
    split: str
    sweep: str
    snr_db: float | None

    def __str__(self) -> str:
        noise = "" if self.snr_db is None else f"{self.snr_db:g} dB"
        return ", ".join(filter(None, [self.dataset, self.split, self.sweep, noise]))


class Task(NamedTuple):
    train_on: str
    test_on: str

    def __str__(self) -> str:
        return self.test_on if self.train_on == self.test_on else f"{self.train_on} -> {self.test_on}"


class Contender(NamedTuple):
    model: str
    variant: str

    def __str__(self) -> str:
        return f"{self.model} ({self.variant})" if self.variant else self.model


class Pair(NamedTuple):
    base: Run
    new: Run


@dataclass(frozen=True)
class Cell:
    """One model in one scenario. Every task has a pair for each of the same seeds, in the same order."""

    model: str
    scenario: Scenario
    tasks: dict[Task, list[Pair]]


Runs = dict[tuple[Task, int], Run]
Study = dict[Scenario, dict[Contender, Runs]]


def pair_runs(base: Baseline, new: Baseline, pairs: Mapping[str, str], found: Comparison) -> list[Cell]:
    """`pairs` maps models of NEW to models of BASE. Missing and failed runs, and notes, go to `found`."""
    _check_pairs(base, new, pairs)
    before = _index(
        (run for run in base.runs if not pairs or run.model in pairs.values()), _new_names(base, new)
    )
    after = _index(new.runs, {})
    cells = []
    for scenario, contenders in before.items():
        seeds = _common_seeds(scenario, contenders, after, found)
        for old, old_runs in contenders.items():
            wanted = {place: run for place, run in old_runs.items() if run.seed in seeds}
            for successor in _successors(old, after[scenario], pairs):
                name = str(old) if successor == old else f"{successor} against {old}"
                cell = _cell(name, scenario, wanted, after[scenario].get(successor, {}), found)
                cells += [cell] if cell else []
    found.findings.extend(_failures(after, pairs))
    if pairs:
        found.notes.append("Only the named pairs were compared.")
    else:
        known = {(scenario, contender) for scenario in before for contender in before[scenario]}
        extra = [str(one) for scenario in after for one in after[scenario] if (scenario, one) not in known]
        if extra:
            found.notes.append(f"Not judged where BASE has no such runs: {', '.join(dict.fromkeys(extra))}.")
    if not cells and not found.regressions:
        raise UsageError("Not comparable: every seed has a failed run in BASE; make a new BASE.")
    return cells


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


def _index(runs: Iterable[Run], names: Mapping[str, str]) -> Study:
    study: Study = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        scenario = Scenario(names.get(run.dataset, run.dataset), run.split, run.sweep, run.snr_db)
        study[scenario][Contender(run.model, run.variant)][Task(run.train_on, run.test_on), run.seed] = run
    return study


def _common_seeds(
    scenario: Scenario, before: dict[Contender, Runs], after: Study, found: Comparison
) -> set[int]:
    """NEW may have fewer seeds, but must have faced every test that BASE did."""
    cure = "give both the same data, split, sweep and noise levels"
    if scenario not in after:
        has = "; ".join(map(str, list(after)[:4])) + ("; ..." if len(after) > 4 else "")
        raise UsageError(f"Not comparable: BASE has runs for [{scenario}], and NEW only [{has}]; {cure}.")
    old = [place for runs in before.values() for place in runs]
    new = [place for runs in after[scenario].values() for place in runs]
    if absent := {task for task, _ in old} - {task for task, _ in new}:
        raise UsageError(f"Not comparable: NEW lacks the task {min(absent)} of [{scenario}]; {cure}.")
    old_seeds, new_seeds = {seed for _, seed in old}, {seed for _, seed in new}
    common = old_seeds & new_seeds
    if not common:
        raise UsageError(f"Not comparable: BASE has seeds {sorted(old_seeds)} and NEW {sorted(new_seeds)}.")
    if old_seeds != new_seeds:
        found.notes.append(
            f"Seeds paired: {len(common)} of BASE's {len(old_seeds)} and NEW's {len(new_seeds)}."
        )
    return common


def _successors(old: Contender, present: Iterable[Contender], pairs: Mapping[str, str]) -> list[Contender]:
    """A named successor that lacks the incumbent's variant answers it with all of its own."""
    if not pairs:
        return [old]
    successors = []
    for model in (model for model, incumbent in pairs.items() if incumbent == old.model):
        same, variants = Contender(model, old.variant), [one for one in present if one.model == model]
        successors += [same] if same in variants or not variants else variants
    return successors


def _cell(name: str, scenario: Scenario, before: Runs, after: Runs, found: Comparison) -> Cell | None:
    if absent := before.keys() - after.keys():
        detail = f"NEW lacks {len(absent)} of its {len(before)} results"
        found.findings.append(Finding(name, str(scenario), "runs", "missing", detail=detail))
        return None
    pairs = {place: Pair(run, after[place]) for place, run in before.items()}
    for (task, _), pair in pairs.items():
        if pair.base.test != pair.new.test and not (pair.base.error or pair.new.error):
            raise UsageError(
                f"Not comparable: the test samples or their labels differ in [{scenario}, {task}]. Give "
                "both the same recordings, labels, split, folds and sample size, or make a new BASE."
            )
    if any(run.error for run in after.values()):
        return None
    failed_before = {run.seed for run in before.values() if run.error}
    if failed_before:
        found.notes.append(
            f"{name} no longer fails with seeds {sorted(failed_before)}, which were not paired."
        )
    tasks = defaultdict(list)
    for (task, seed), pair in sorted(pairs.items(), key=lambda item: item[0][1]):
        if seed not in failed_before:
            tasks[task].append(pair)
    return Cell(name, scenario, dict(tasks)) if tasks else None


def _failures(study: Study, pairs: Mapping[str, str]) -> Iterable[Finding]:
    for scenario, contenders in study.items():
        for contender, runs in contenders.items():
            errors = [run.error for run in runs.values() if run.error]
            if errors and (not pairs or contender.model in pairs):
                detail = f"{len(errors)} of its {len(runs)} results failed: {errors[0]}"
                yield Finding(str(contender), str(scenario), "runs", "failed", detail=detail)
