"""The result folder: `runs/<key>.safetensors`, and `study.json`, which says what they answer."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import safetensors.numpy
import xxhash
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import newer_format, read_document, write_atomically
from faultgraph.bench.results.manifest import Manifest
from faultgraph.bench.results.records import Record

RECORD_VERSION = 1


class Store:
    """No result is ever deleted: what is replaced moves to `history/`."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._manifest = self.folder / "study.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder and keeps other writers out. The system frees the lock if this process dies."""
        lock = FileLock(self.folder / ".lock", blocking=False)
        try:
            (self.folder / "runs").mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise UsageError(
                f"Another faultgraph command is writing to {self.folder}; wait for it, or use another folder."
            ) from None
        except OSError as error:
            raise UsageError(f"Cannot write to {self.folder}: {error.strerror}.") from None
        try:
            for partial in [*self.folder.glob(".*.partial"), *self.folder.glob("runs/.*.partial")]:
                partial.unlink()
            yield
        finally:
            lock.release()

    def find(self, key: str) -> Record | None:
        """The record, if it is there and whole."""
        try:
            return self.load(key)
        except UsageError:
            return None

    def load(self, key: str) -> Record:
        path = self._path(key)
        try:
            with safe_open(path, framework="numpy") as file:
                header = file.metadata() or {}
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (OSError, SafetensorError, TypeError):
            header, arrays = {}, {}
        if header.get("checksum") != _checksum(header.get("facts", ""), arrays):
            raise UsageError(f"{path} is missing or damaged; repeat the study's command to run it again.")
        if header.get("version") != str(RECORD_VERSION):
            raise newer_format(path, header.get("version"))
        return Record(json.loads(header["facts"]), arrays)

    def save(self, key: str, record: Record) -> None:
        facts = json.dumps(record.facts)
        arrays = {name: np.ascontiguousarray(array) for name, array in record.arrays.items()}
        header = {"version": str(RECORD_VERSION), "facts": facts, "checksum": _checksum(facts, arrays)}
        self._replace(self._path(key), safetensors.numpy.save(arrays, header))
        (self.folder / "failures" / f"{key}.txt").unlink(missing_ok=True)

    def save_failure(self, key: str, details: str) -> None:
        """Kept for reading only: a failed run is tried again by the next command."""
        (self.folder / "failures").mkdir(exist_ok=True)
        write_atomically(self.folder / "failures" / f"{key}.txt", details.encode(errors="replace"))

    def load_manifest(self) -> Manifest:
        path = self._manifest
        if not path.is_file():
            raise UsageError(
                f"{self.folder} holds no finished study (no {path.name}); "
                "give the --out folder of `faultgraph run`, or repeat that command to finish it."
            )
        return read_document(path, Manifest, cure="repeat the study's command to write it again")

    def runs_in_manifest(self) -> set[str]:
        """The keys behind the study that the folder now holds, if it holds one."""
        try:
            return {key for row in self.load_manifest().rows for key in row.runs}
        except UsageError:
            return set()

    def save_manifest(self, manifest: Manifest) -> None:
        self._replace(self._manifest, manifest.model_dump_json().encode())

    def save_table(self, name: str, content: bytes) -> None:
        self._replace(self.folder / name, content)

    def retire(self, name: str) -> None:
        if (path := self.folder / name).is_file():
            self._keep_in_history(path, path.read_bytes())
            path.unlink()

    def _path(self, key: str) -> Path:
        return self.folder / "runs" / f"{Path(key).name}.safetensors"

    def _replace(self, path: Path, content: bytes) -> None:
        if path.exists():
            earlier = path.read_bytes()
            if earlier == content:
                return
            self._keep_in_history(path, earlier)
        write_atomically(path, content)

    def _keep_in_history(self, path: Path, content: bytes) -> None:
        history = self.folder / "history"
        history.mkdir(exist_ok=True)
        copies = (history / f"{path.stem}.{number}{path.suffix}" for number in count(1))
        write_atomically(next(copy for copy in copies if not copy.exists()), content)


def _checksum(facts: str, arrays: dict[str, np.ndarray]) -> str:
    digest = xxhash.xxh3_64(facts.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}{arrays[name].dtype}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
