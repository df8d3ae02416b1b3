"""Workers of a Dask cluster. They need the same faultgraph, but no file of the user's."""

import importlib
import os
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin

from faultgraph.bench.code.digests import import_roots
from faultgraph.bench.errors import UsageError
from faultgraph.bench.execution.worker import Failure, Job, SharedState, current_job, perform, studies
from faultgraph.bench.execution.workers import Finished, Workers
from faultgraph.bench.hardware.memory import steady_allocator
from faultgraph.bench.results.records import Record

DIED = "each worker that tried it died, most likely for lack of memory"
CONNECT_SECONDS = 5


def connect(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None


class ClusterWorkers(Workers):
    """Dask repeats a job whose worker died, and hands the shared state to every worker that joins."""

    check_every_s = 2.0

    def __init__(
        self, shared: SharedState, client: Client, files: list[Path], time_limit: float | None
    ) -> None:
        super().__init__(shared, time_limit)
        self._client = client
        self._addresses: dict[Any, str] = {}
        client.register_plugin(_Delivery(self.study, shared, files), name=self.study)

    def perform(self, jobs: Iterable[Job], alone: bool = False) -> Finished:
        suspects = []
        for job, outcome in super().perform(jobs, alone):
            # Dask blames every job that was waiting on a worker when it died.
            if not alone and isinstance(outcome, Failure) and outcome.cause == DIED:
                suspects.append(job)
            else:
                yield job, outcome
        yield from super().perform(suspects, alone=True)

    def capacity(self) -> int:
        """Enough to keep a growing cluster busy, without parking the whole study on the scheduler."""
        return 2 * max(1, len(self._client.nthreads()))

    def submit(self, job: Job) -> Any:
        return self._client.submit(perform, self.study, job, pure=False)

    def outcome(self, future: Any) -> Record | Failure:
        try:
            outcome = future.result()
        except KilledWorker as error:
            return Failure(DIED, str(error))
        except Exception as error:
            raise UsageError(f"The cluster failed ({error!r}). Repeat the command to go on.") from None
        if isinstance(outcome, Failure) and outcome.broken_gpu:
            self._restart(future, self._client.who_has([future])[future.key])
        future.release()
        return outcome

    def elapsed(self, running: dict[Any, Job]) -> dict[Any, tuple[float, float]]:
        futures = {job.key: future for future, job in running.items()}
        answers = self._client.run(current_job, on_error="ignore")
        busy = {at: answer for at, answer in answers.items() if answer[0] in futures and answer[1][0]}
        self._addresses = {futures[key]: address for address, (key, _) in busy.items()}
        return {futures[key]: times for key, times in busy.values()}

    def stop(self, future: Any) -> None:
        self._restart(future, [self._addresses[future]])

    def close(self) -> None:
        if self._client.status == "running":
            self._client.unregister_worker_plugin(self.study)

    def _restart(self, future: Any, addresses: list[str]) -> None:
        future.cancel()
        try:
            self._client.restart_workers(addresses, raise_for_error=False)
        except ValueError:  # it has no nanny to start it again
            self._client.retire_workers(addresses)


class _Delivery(WorkerPlugin):
    """The data by value, and the user's files, which a worker lays out under a folder of its own."""

    def __init__(self, study: str, shared: SharedState, files: list[Path]) -> None:
        self.study, self.shared = study, shared
        self.contents = {str(file): file.read_bytes() for file in files}
        roots = (root for file in files if file.suffix == ".py" for root in import_roots(file))
        self.roots = list(dict.fromkeys(map(str, roots)))

    def setup(self, worker: Any) -> None:
        steady_allocator()  # Dask has its workers return freed memory at once, to fault it in again each step
        self.folder = tempfile.TemporaryDirectory(dir=Path(worker.local_directory).resolve())
        for file, content in self.contents.items():
            Path(self.folder.name + file).parent.mkdir(parents=True, exist_ok=True)
            Path(self.folder.name + file).write_bytes(content)
        sys.path[:0] = [self.folder.name + root for root in self.roots]
        importlib.invalidate_caches()
        studies[self.study] = replace(self.shared, root=self.folder.name)

    def teardown(self, worker: Any) -> None:
        """A worker outlives the study, and the next one may bring other modules of the same names."""
        del studies[self.study]
        home = self.folder.name + os.sep
        sys.path[:] = [entry for entry in sys.path if not entry.startswith(home)]
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(home):
                del sys.modules[name]
        self.folder.cleanup()
