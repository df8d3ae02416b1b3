"""A study from start to end: plan it, run what is missing, and write the results."""

import logging
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from pathlib import Path

import pandas as pd
import torch
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from faultgraph.bench.errors import UsageError
from faultgraph.bench.execution.resources import Resources
from faultgraph.bench.execution.worker import Failure, Parcel
from faultgraph.bench.execution.workers import Finished, Workers
from faultgraph.bench.hardware.environment import describe_environment
from faultgraph.bench.report.build import remove_outdated_report, update_report
from faultgraph.bench.results.manifest import Manifest
from faultgraph.bench.results.store import Store
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.study import rows
from faultgraph.bench.study.plan import Plan
from faultgraph.bench.study.study import Study
from faultgraph.bench.tables.spreadsheet import csv_bytes
from faultgraph.bench.tables.text import count
from faultgraph.bench.training.cost import Cost
from faultgraph.bench.training.probe import Probe
from faultgraph.bench.training.run import Run

log = logging.getLogger(__name__)


def run(
    study: Study | str | Path = "quick",
    out: str | Path = "results",
    *,
    device: str | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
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
    runner = Runner(study, out, Resources(device, jobs, threads, scheduler), fresh)
    if dry_run:
        return runner.listing()
    command = f"run({study!r})  # from faultgraph.bench import Study, run"
    return runner.complete(command, Console(stderr=True, quiet=not progress), report).table


class Runner:
    def __init__(self, study: Study, out: str | Path, resources: Resources, fresh: bool = False) -> None:
        self.resources, self.fresh, self.store = resources, fresh, Store(out)
        self.device = torch.device(resources.devices()[0])
        self.plan = Plan(study, self.device)
        self.runs = self.plan.runs()
        self.outcomes = rows.Outcomes({}, {})
        self._cost = cache(self._cost_of)

    def listing(self) -> pd.DataFrame:
        """One row per run, and whether it is already stored."""
        listed = {
            run.key: rows.describe_run(cell, fold, candidate, run)
            | {
                "seed": run.seed,
                "train_samples": len(run.task.train),
                "test_samples": sum(map(len, run.task.tests.values())),
                "stored": not self.fresh and self.store.find(run.key) is not None,
            }
            for cell in self.plan.cells
            for fold, trials in enumerate(cell.runs)
            for candidate, seeds in enumerate(trials)
            for run in seeds
        }
        return pd.DataFrame(listed.values())

    def complete(self, command: str, console: Console, report: bool = True) -> StudyResults:
        with self.store.locked():
            missing = [run for run in self.runs if not self._recall(run)]
            if stored := len(self.runs) - len(missing):
                log.info("%d of %d runs are already stored in %s.", stored, len(self.runs), self.store.folder)
            if missing or self._missing_costs():
                with self.resources.workers(self.plan, len(self.runs), len(missing)) as workers:
                    seconds = self._probe(workers, missing)
                    self._announce(len(missing), workers.parcel)
                    if workers.parcel.jobs > 1:
                        missing = self._longest_first(missing, seconds)
                    self._keep(workers.perform(missing), len(missing), "Training", console)
                    costs = self._missing_costs()
                    self._keep(workers.perform(costs, alone=True), len(costs), "Timing", console)
            results = self._write(command)
            remove_outdated_report(results)
            if report:
                update_report(results)
        return results

    def _announce(self, runs: int, parcel: Parcel) -> None:
        if runs:
            hardware = f"{parcel.jobs} at a time on {parcel.device.partition(':')[0]}"
            log.info(
                "Training %s, %s with %s each.", count(runs, "run"), hardware, count(parcel.threads, "thread")
            )

    def _recall(self, run: Run) -> bool:
        record = None if self.fresh else self.store.find(run.key)
        if record:
            self.outcomes.losses[run.key] = record.facts["validation_loss"]
        return record is not None

    def _probe(self, workers: Workers, runs: Iterable[Run]) -> dict[str, float]:
        """Refuses impossible settings, and returns the time of each setup's forward pass."""
        seconds = {}
        largest = {
            self.plan.key(run.setup): run for run in sorted(runs, key=lambda run: run.training_samples)
        }
        probes = (Probe(key, run.setup, run.training_samples) for key, run in largest.items())
        for probe, outcome in workers.perform(probes):
            if isinstance(outcome, Failure):
                if outcome.impossible:
                    raise UsageError(f"{probe.setup.model}: {outcome.cause}")
                continue
            seconds[probe.key] = outcome.facts["seconds"]
            if outcome.facts["cpu_only"]:
                log.warning("%s needs DGL, which has no CUDA here, so it runs on the CPU.", probe.setup.model)
        return seconds

    def _longest_first(self, runs: list[Run], seconds: dict[str, float]) -> list[Run]:
        """So that the study does not end on one long run. Runs that share features stay together."""

        def length(run: Run) -> float:
            return seconds.get(self.plan.key(run.setup), 0) * run.recipe.epochs

        sharing = groupby(runs, lambda run: (run.task, run.setup.inputs, run.train_snr))
        return [run for _, group in sharing for run in sorted(group, key=length, reverse=True)]

    def _keep(self, finished: Finished, total: int, activity: str, console: Console) -> None:
        """Only this process writes, each result as it arrives, so a stop loses just the runs under way."""
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
        with Progress(
            activity, *columns, console=console, disable=not console.is_terminal or not total
        ) as bar:
            counter = bar.add_task(activity, total=total)
            for done, (job, outcome) in enumerate(finished, 1):
                if isinstance(outcome, Failure):
                    self.outcomes.failures[job.key] = outcome.cause
                    self.store.save_failure(job.key, outcome.details)
                    log.warning("%s %s failed: %s", activity, job.setup.model, outcome.cause)
                else:
                    self.store.save(job.key, outcome)
                    if isinstance(job, Run):
                        self.outcomes.losses[job.key] = outcome.facts["validation_loss"]
                bar.advance(counter)
                if not console.is_terminal and done * 20 // total > (done - 1) * 20 // total:
                    console.print(f"{activity} {done}/{total}", highlight=False)

    def _cost_of(self, run: Run) -> Cost:
        hardware = self.resources.scheduler or describe_environment(self.device)["hardware"]
        data = self.plan.datasets[run.setup.data].fingerprint
        _, threads = self.resources.share(len(self.runs))
        return Cost(self.plan.key(run.setup, "cost", data, run.recipe.batch_size, hardware, threads), run)

    def _missing_costs(self) -> list[Cost]:
        choices = ((cell, self.outcomes.choices(cell)[0]) for cell in self.plan.cells)
        chosen = (cell.runs[0][choice] for cell, choice in choices)
        finished = (seeds[0] for seeds in chosen if any(run.key in self.outcomes.losses for run in seeds))
        costs = {cost.key: cost for cost in map(self._cost, finished)}
        return [cost for cost in costs.values() if self.fresh or not self.store.find(cost.key)]

    def _write(self, command: str) -> StudyResults:
        plan, outcomes = self.plan, self.outcomes
        measured = cache(lambda key: key if self.store.find(key) else None)
        environment = describe_environment("cpu" if self.resources.scheduler else self.device)
        del environment["load"]  # each run has its own, and a repeated study must write the same file
        manifest = Manifest(
            name=plan.scope.name,
            study=plan.study.describe(),
            command=command,
            baseline=plan.scope.baseline,
            environment=environment,
            datasets=rows.dataset_infos(plan),
            models=rows.model_infos(plan),
            rows=[
                row
                for cell in plan.cells
                for row in rows.rows(plan, cell, outcomes, lambda run: measured(self._cost(run).key))
            ],
        )
        if left_out := len(self.store.runs_in_manifest() - {run.key for run in self.runs}):
            log.info(
                "This study replaces one with %s, whose results.csv is now in %s.",
                count(left_out, "other run"),
                self.store.folder / "history",
            )
        self.store.save_manifest(manifest)
        results = StudyResults(self.store.folder)
        self.store.save_table("results.csv", csv_bytes(results.table))
        if plan.scope.search:
            trials = [trial for cell in plan.cells for trial in rows.search_rows(cell, outcomes)]
            self.store.save_table("search.csv", csv_bytes(pd.DataFrame(trials)))
        else:
            self.store.retire("search.csv")
        return results
