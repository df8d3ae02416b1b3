"""A study from start to end: plan it, run what is missing, and write the results."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path

import pandas as pd
import torch
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from faultgraph.bench.code.definitions import is_current
from faultgraph.bench.execution.resources import Resources
from faultgraph.bench.execution.worker import Failure
from faultgraph.bench.execution.workers import Finished, Workers
from faultgraph.bench.hardware.environment import describe_environment
from faultgraph.bench.report.build import remove_outdated_report, remove_report, update_report
from faultgraph.bench.results.manifest import Manifest
from faultgraph.bench.results.records import Record
from faultgraph.bench.results.store import Store
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.study import rows
from faultgraph.bench.study.config import StudyConfig
from faultgraph.bench.study.plan import Plan
from faultgraph.bench.study.study import Study
from faultgraph.bench.tables.spreadsheet import csv_bytes
from faultgraph.bench.tables.text import count
from faultgraph.bench.training.checkpoints import Checkpoints
from faultgraph.bench.training.cost import Cost
from faultgraph.bench.training.fit import Fit
from faultgraph.bench.training.probe import Probe
from faultgraph.bench.training.run import Run
from faultgraph.models.inputs.registry import find_input

log = logging.getLogger(__name__)


def run(
    study: Study | str | Path = "quick",
    out: str | Path = "results",
    *,
    device: str | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    fresh: bool = False,
    dry_run: bool = False,
    report: bool = True,
    progress: bool = True,
) -> pd.DataFrame:
    """Runs whatever `out` does not yet hold of `study`, and returns the rows of its `results.csv`.

    A failed run does not raise: its rows have the status "failed". With `dry_run`, nothing is trained or
    written, and the rows are the runs. The other options are those of `faultgraph run`.
    """
    study = study if isinstance(study, Study) else Study.load(study)
    runner = Runner(study, out, Resources(device, jobs, threads, scheduler, time_limit), fresh)
    if dry_run:
        return runner.listing()
    command = f"run({study!r})  # from faultgraph.bench import Study, run"
    return runner.complete(command, Console(stderr=True, quiet=not progress), report).table


class Runner:
    """A planned study and its result folder. `tables` names the files of results that it will write."""

    lenient = False

    def __init__(self, study: Study, out: str | Path, resources: Resources, fresh: bool = False) -> None:
        self.resources, self.fresh, self.store = resources, fresh, Store(out)
        self.checkpoints = Checkpoints(resources.threads)
        device = torch.device(resources.devices()[0])  # a wrong one is refused before any data is loaded
        self.plan = Plan(StudyConfig(study), device, resources.threads, self.lenient)
        self.tables = ["results.csv", *["search.csv"] * bool(self.plan.config.scope.search)]
        self.runs, self.status = self.plan.runs(), rows.RunStatus()
        _, threads = resources.share(len(self.runs))
        machine = resources.scheduler or describe_environment(self.plan.device)["hardware"]
        self._cost_key = cache(lambda fit: self.plan.keys.cost(fit, [machine, threads]))
        self._reads: set[tuple[str, str | None]] = set()

    def listing(self) -> pd.DataFrame:
        """One row per run, and whether it is already stored."""
        missing = {run.key for run in self._missing_runs()}
        listed = {
            trial.fit.key: rows.describe_trial(trial)
            | {
                "seed": trial.fit.seed,
                "train_samples": len(trial.fit.task.train),
                "test_samples": sum(len(score.samples) for score in dict(trial.scores).values()),
                "stored": trial.fit.key not in missing,
                "checkpoint": not self.fresh and self.checkpoints.has(trial.fit.key),
            }
            for trial in self.plan.trials
        }
        return pd.DataFrame(listed.values())

    def complete(self, command: str, console: Console, report: bool = True) -> StudyResults:
        self.store.require_own(self.tables)
        with self.store.locked():
            missing = self._missing_runs()
            if stored := len(self.runs) - len(missing):
                log.info("%d of %d runs are already stored in %s.", stored, len(self.runs), self.store.folder)
            if missing or self._missing_costs():
                with self.resources.workers(self.plan, len(self.runs), len(missing)) as workers:
                    seconds = self._probe(workers, [run.fit for run in missing if not self._is_ready(run)])
                    if self.plan.skipped:
                        self.runs = self.plan.runs()
                        missing = self._missing_runs()
                    self._collect(self._perform(workers, missing, seconds), len(missing), "Running", console)
                    costs = self._missing_costs()
                    self._collect(workers.perform(costs, alone=True), len(costs), "Timing", console)
            if changed := sorted(name for name, digest in self._reads if not is_current({name: digest})):
                log.warning("%s is not as some runs read it. Repeat the command to redo them.", changed[0])
            results = self._write(command)
            remove_outdated_report(results)
            if report:
                update_report(results)
        return results

    def _missing_runs(self) -> list[Run]:
        """The runs that the folder lacks in whole or in part, each told which of its scores are there."""
        missing = []
        for run in self.runs:
            if record := self._stored(run.key):
                self.status.losses[run.key] = record.facts["validation_loss"]
                stored = frozenset(name.removesuffix("/probabilities") for name in record.arrays)
                if all(score.group in stored for score in run.scores):
                    continue
                run = replace(run, stored=stored, weights=record.facts["weights"])
            missing.append(run)
        return missing

    def _stored(self, key: str) -> Record | None:
        record = None if self.fresh else self.store.find(key)
        return record if record and self.checkpoints.is_valid(key, record) else None

    def _is_ready(self, run: Run) -> bool:
        return not self.fresh and self.checkpoints.has(run.key)

    def _perform(self, workers: Workers, missing: list[Run], seconds: dict[str, float]) -> Finished:
        ready = {run.key for run in missing if self._is_ready(run)}
        untrained = [run for run in missing if run.key not in ready]
        bases = {run.fit.base.key: Run(run.fit.base) for run in untrained if run.fit.base}
        # Before anything trains, so that what is being redone cannot come back if this command stops.
        outdated = {run.key for run in missing if not run.stored}
        if self.fresh:
            outdated |= {*bases, *(self._cost_key(run.fit) for run in missing)}
            for key in outdated:
                self.checkpoints.remove(key)
        self._retire(outdated)
        self._announce(len(untrained), len(ready), workers)

        if workers.shared.jobs > 1:
            untrained = _longest_first(untrained, seconds)
        planned = {run.key for run in missing}
        first = [run for key, run in bases.items() if key not in planned and not self.checkpoints.has(key)]
        # Those with a checkpoint lead, or the new ones might push it out of the cache.
        first += [run for run in missing if run.key in ready] + [run for run in untrained if not run.fit.base]
        for runs in (first, [run for run in untrained if run.fit.base]):
            for job, outcome in workers.perform(self._with_checkpoints(runs)):
                if isinstance(outcome, Record) and (checkpoint := outcome.group("checkpoint")):
                    self.checkpoints.save(job.key, Record(outcome.facts, checkpoint))
                if job.key in planned:
                    yield job, outcome

    def _with_checkpoints(self, runs: list[Run]) -> Iterator[Run]:
        for run in runs:
            checkpoint = self.checkpoints.find(run.key)
            base = self.checkpoints.find(run.fit.base.key) if run.fit.base else None
            yield replace(run, checkpoint=checkpoint, base=base)

    def _announce(self, untrained: int, ready: int, workers: Workers) -> None:
        if ready:
            log.info("Scoring %s from the cache.", count(ready, "checkpoint"))
        if untrained:
            shared = workers.shared
            hardware = f"{shared.jobs} at a time on {shared.device.partition(':')[0]}"
            log.info(
                "Training %s, %s with %s each.",
                count(untrained, "run"),
                hardware,
                count(shared.threads, "thread"),
            )

    def _probe(self, workers: Workers, fits: list[Fit]) -> dict[str, float]:
        """Refuses impossible settings, and returns a rough length of each fit."""
        keys = {fit: self.plan.keys.model(fit, fit.data) for fit in fits}
        largest = {keys[fit]: fit for fit in sorted(fits, key=lambda fit: fit.training_samples)}
        seconds = {}
        for probe, outcome in workers.perform(Probe(key, fit) for key, fit in largest.items()):
            if isinstance(outcome, Failure):
                if outcome.impossible:
                    self.plan.skip(probe.fit.model, probe.fit.data, outcome.cause)
                continue
            seconds[probe.key] = outcome.facts["seconds"]
            if outcome.facts["cpu_only"]:
                log.warning("%s needs DGL, which has no CUDA here, so it runs on the CPU.", probe.fit.model)
        return {fit.key: seconds.get(keys[fit], 0) * fit.recipe.epochs for fit in fits}

    def _collect(self, finished: Finished, total: int, activity: str, console: Console) -> None:
        """Stores each outcome as it arrives, so a stop loses just the runs under way."""
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
        with Progress(
            activity, *columns, console=console, disable=not console.is_terminal or not total
        ) as bar:
            counter = bar.add_task(activity, total=total)
            for done, (job, outcome) in enumerate(finished, 1):
                if isinstance(outcome, Failure):
                    self.status.failures[job.key] = outcome.cause
                    self.store.save_failure(job.key, outcome.details)
                    log.warning("%s %s failed: %s", activity, job.fit.model, outcome.cause)
                elif isinstance(job, Run):
                    self._save_run(job, outcome)
                else:
                    self.checkpoints.save(job.key, outcome)
                    self.store.save(job.key, outcome)
                bar.advance(counter)
                if not console.is_terminal and done * 20 // total > (done - 1) * 20 // total:
                    console.print(f"{activity} {done}/{total}", highlight=False)

    def _save_run(self, run: Run, new: Record) -> None:
        arrays = {name: array for name, array in new.arrays.items() if not name.startswith("checkpoint/")}
        record = Record(new.facts, arrays)
        if run.weights == new.facts["weights"]:
            old = self.store.load(run.key)
            record = Record(
                old.facts | {"reads": old.facts["reads"] | new.facts["reads"]}, old.arrays | arrays
            )
        else:
            self._retire([run.key])
        self.store.save(run.key, record)
        self.status.losses[run.key] = record.facts["validation_loss"]
        self._reads.update(record.facts["reads"].items())

    def _retire(self, keys: Iterable[str]) -> None:
        if present := [key for key in keys if self.store.has(key)]:
            self.store.retire_study()
            remove_report(self.store.folder)
            for key in present:
                self.store.retire(key)

    def _missing_costs(self) -> list[Cost]:
        """The measurements that neither the folder nor the cache has. The cache's are copied over."""
        finished = (
            seeds[0][0].fit
            for seeds in rows.chosen_trials(self.plan, self.status)
            if any(folds[0].fit.key in self.status.losses for folds in seeds)
        )
        missing = []
        for key, fit in {self._cost_key(fit): fit for fit in finished}.items():
            if not self._stored(key):
                self._retire([key])
                if record := self.checkpoints.find(key):
                    self.store.save(key, record)
                else:
                    missing.append(Cost(key, fit))
        return missing

    def _write(self, command: str) -> StudyResults:
        self.store.save_manifest(self._manifest(command))
        results = StudyResults(self.store.folder)
        self.store.save_file("results.csv", csv_bytes(results.table))
        if self.plan.config.scope.search:
            self.store.save_file(
                "search.csv", csv_bytes(pd.DataFrame(rows.search_rows(self.plan, self.status)))
            )
        return results

    def _manifest(self, command: str) -> Manifest:
        plan, config, measured = self.plan, self.plan.config, cache(self.store.find)
        found = list(
            rows.rows(plan, self.status, lambda fit: key if measured(key := self._cost_key(fit)) else None)
        )
        costs = {row.model: record for row in found if row.cost and (record := measured(row.cost))}
        same_start = [name for name, record in costs.items() if record.facts.get("same_start")]
        remarks = [
            f"{name} starts from the same weights under every seed, so only its batches vary."
            for name in sorted(same_start if config.scope.seeds > 1 else ())
        ]
        environment = describe_environment("cpu" if self.resources.scheduler else plan.device)
        del environment["load"]  # each run has its own, and a repeated study must write the same file
        return Manifest(
            name=config.scope.name,
            study=config.study.describe(),
            command=command,
            baseline=config.scope.baseline,
            environment=environment,
            datasets={name: rows.dataset_info(plan, name, remarks) for name in config.datasets},
            models={name: rows.model_info(plan, name) for name in config.models.models},
            inputs={row.input: find_input(row.input).description for row in found},
            methods={row.method: config.models.methods[row.method].value.summary() for row in found},
            rows=found,
        )


def _longest_first(runs: list[Run], lengths: dict[str, float]) -> list[Run]:
    """An order that does not end on one long run. Runs that share features stay together."""
    sharing = groupby(runs, lambda run: (run.fit.task, run.fit.inputs, run.fit.noise))
    return [run for _, group in sharing for run in sorted(group, key=lambda run: -lengths.get(run.key, 0))]
