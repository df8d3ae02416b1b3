"""Workers of a Dask cluster. They need the same faultgraph, but no file of the user's."""

import importlib
import os
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, as_completed

from faultgraph.bench.errors import UsageError
from faultgraph.bench.execution.worker import Failure, Job, Parcel, parcels, perform
from faultgraph.bench.execution.workers import Finished, Workers
from faultgraph.bench.hardware.memory import steady_allocator
from faultgraph.bench.study import code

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
    """Dask repeats a job whose worker died, and hands the parcel to every worker that joins."""

    def __init__(self, parcel: Parcel, client: Client, files: list[Path]) -> None:
        super().__init__(parcel)
        self._client = client
        client.register_plugin(_Delivery(self.study, parcel, files), name=self.study)

    def perform(self, jobs: Iterable[Job], alone: bool = False) -> Finished:
        waiting, finishing = iter(jobs), as_completed(loop=self._client.loop)
        running: dict[Any, Job] = {}

        def feed() -> None:
            # Enough to keep a growing cluster busy, without parking the whole study on the scheduler.
            wanted = 1 if alone else 2 * max(1, len(self._client.nthreads()))
            for job in islice(waiting, max(0, wanted - len(running))):
                future = self._client.submit(perform, self.study, job, key=f"run-{self.study}{job.key}")
                running[future] = job
                finishing.add(future)

        feed()
        for future in finishing:
            job = running.pop(future)
            try:
                outcome = future.result()
            except KilledWorker as error:
                outcome = Failure(
                    "each worker that tried it died, most likely for lack of memory", str(error)
                )
            except Exception as error:
                raise UsageError(f"The cluster failed ({error!r}). Repeat the command to go on.") from None
            feed()
            yield job, outcome

    def close(self) -> None:
        if self._client.status == "running":
            self._client.unregister_worker_plugin(self.study)


class _Delivery(WorkerPlugin):
    """The data by value, and the user's source files, which a worker lays out under a folder of its own."""

    def __init__(self, study: str, parcel: Parcel, files: list[Path]) -> None:
        self.study, self.parcel = study, parcel
        self.sources = {str(file): file.read_bytes() for file in files if not code.is_ours(file)}
        roots = (root for file in self.sources for root in code.import_roots(Path(file)))
        self.roots = list(dict.fromkeys(map(str, roots)))

    def setup(self, worker: Any) -> None:
        steady_allocator()  # Dask has its workers return freed memory at once, to fault it in again each step
        self.folder = tempfile.TemporaryDirectory(dir=worker.local_directory)
        for file, source in self.sources.items():
            Path(self._here(file)).parent.mkdir(parents=True, exist_ok=True)
            Path(self._here(file)).write_bytes(source)
        sys.path[:0] = map(self._here, self.roots)
        importlib.invalidate_caches()
        addresses = {
            name: self._here(address) if isinstance(address, str) and ":" in address else address
            for name, address in self.parcel.addresses.items()
        }
        parcels[self.study] = replace(self.parcel, addresses=addresses)

    def teardown(self, worker: Any) -> None:
        """A worker outlives the study, and the next one may bring other modules of the same names."""
        del parcels[self.study]
        home = self.folder.name + os.sep
        sys.path[:] = [entry for entry in sys.path if not entry.startswith(home)]
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(home):
                del sys.modules[name]
        self.folder.cleanup()

    def _here(self, path: str) -> str:
        return str(Path(self.folder.name, *Path(path).parts[1:]))
