"""The result folder: `runs/<key>.safetensors`, and `study.json`, which says what they answer."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import PARTIAL_FILES, read_document, write_atomically
from faultgraph.bench.results.manifest import Manifest
from faultgraph.bench.results.records import Record, find_record, read_record

log = logging.getLogger(__name__)

MARKER, SCORE = ".faultgraph", "score.json"


class Store:
    """The files of a result folder. No result is ever deleted: what is replaced moves to `history/`."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder and keeps other writers out. The system frees the lock if this process dies."""
        lock = FileLock(self.folder / f"{MARKER}.lock", blocking=False)
        try:
            (self.folder / "runs").mkdir(parents=True, exist_ok=True)
            lock.acquire()
            (self.folder / MARKER).touch()
        except Timeout:
            raise UsageError(
                f"Another faultgraph command is writing to {self.folder}; wait for it, or use another folder."
            ) from None
        except OSError as error:
            raise UsageError(f"Cannot write to {self.folder}: {error.strerror}.") from None
        try:
            for partial in [*self.folder.glob(PARTIAL_FILES), *self.folder.glob(f"*/{PARTIAL_FILES}")]:
                partial.unlink()
            yield
        finally:
            lock.release()

    def require_own(self, tables: list[str]) -> None:
        """Refuses a folder in which the manifest or one of `tables` would replace a file of the user's."""
        manifest = self.find_manifest()
        if manifest:
            tables = [name for name in tables if name not in self._tables_of(manifest)]
        elif (self.folder / MARKER).exists() and (self.folder / "study.json").exists():
            return  # ours, with a damaged manifest
        for name in [*tables, *([] if manifest else ["study.json"])]:
            if (self.folder / name).exists():
                raise UsageError(
                    f"{self.folder / name} was not written by faultgraph, and the study would replace it. "
                    "Move it, or choose another --out."
                )

    def find(self, key: str) -> Record | None:
        """The record, if it is there and whole."""
        return find_record(self._path(key))

    def load(self, key: str) -> Record:
        return read_record(self._path(key))

    def has(self, key: str) -> bool:
        return self._path(key).exists()

    def save(self, key: str, record: Record) -> None:
        """Writes over any record of this key, so `retire` one that the new record does not contain."""
        write_atomically(self._path(key), record.to_bytes())
        (self.folder / "failures" / f"{key}.txt").unlink(missing_ok=True)

    def retire(self, key: str) -> None:
        self._move_to_history(self._path(key))

    def save_failure(self, key: str, details: str) -> None:
        """Keeps a traceback, for reading only: a failed run is tried again by the next command."""
        (self.folder / "failures").mkdir(exist_ok=True)
        write_atomically(self.folder / "failures" / f"{key}.txt", details.encode(errors="replace"))

    def load_manifest(self) -> Manifest:
        path = self.folder / "study.json"
        if not path.is_file():
            raise UsageError(
                f"{self.folder} holds no finished study (no {path.name}); "
                "give the --out folder of `faultgraph run`, or repeat that command to finish it."
            )
        return read_document(path, Manifest, cure="repeat the study's command to write it again")

    def find_manifest(self) -> Manifest | None:
        try:
            return self.load_manifest()
        except UsageError:
            return None

    def save_manifest(self, manifest: Manifest) -> None:
        earlier = self.find_manifest()
        for name in self._tables_of(earlier) - self._tables_of(manifest) if earlier else ():
            self._move_to_history(self.folder / name)
        self.save_file("study.json", manifest.model_dump_json().encode())

    def save_file(self, name: str, content: bytes) -> None:
        path = self.folder / name
        if not path.exists() or path.read_bytes() != content:
            # A copy, for without its manifest a folder's tables would pass for the user's.
            self._move_to_history(path, copy=name == "study.json")
            write_atomically(path, content)

    def retire_study(self) -> None:
        """Takes the finished study out of view, before a run behind it is replaced."""
        if manifest := self.find_manifest():
            for name in [*self._tables_of(manifest), "study.json"]:
                self._move_to_history(self.folder / name)

    def _tables_of(self, manifest: Manifest) -> set[str]:
        return {
            "results.csv",
            *["search.csv"] * bool(manifest.study.get("search")),
            *[SCORE] * bool(manifest.suite),
        }

    def _path(self, key: str) -> Path:
        return self.folder / "runs" / f"{Path(key).name}.safetensors"

    def _move_to_history(self, path: Path, copy: bool = False) -> None:
        if not path.exists():
            return
        (self.folder / "history").mkdir(exist_ok=True)
        places = (self.folder / "history" / f"{path.stem}.{number}{path.suffix}" for number in count(1))
        moved = next(place for place in places if not place.exists())
        if copy:
            write_atomically(moved, path.read_bytes())
        else:
            path.rename(moved)
        if path.suffix == ".csv" or path.name == SCORE:
            log.info("The earlier %s is now %s.", path.name, moved)
