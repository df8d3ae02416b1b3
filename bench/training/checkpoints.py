"""The checkpoints in the cache: a file for each fit's key, of which the least recently used are dropped."""

import logging
import math
import os
import time
from contextlib import suppress
from pathlib import Path

from faultgraph.bench.code.definitions import is_current
from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import write_atomically
from faultgraph.bench.results.records import Record, find_facts, find_record
from faultgraph.datasets.cache import unused_files
from faultgraph.datasets.memory import cache_folder

log = logging.getLogger(__name__)

DEFAULT_LIMIT_GB = 10
# A partial file of this age was left by a command that was killed.
ABANDONED_S = 3600


def size_limit() -> float:
    """The bytes that the cache may take, apart from downloads and the recordings in use."""
    text = os.environ.get("FAULTGRAPH_CACHE_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if 0 <= (limit := float(text)) < math.inf:
            return limit * 1e9
    raise UsageError(f"FAULTGRAPH_CACHE_GB={text} is no size; give gigabytes as a number, such as 10 or 0.5.")


class Checkpoints:
    """Any number of commands may share them: a file appears whole, and is checked when it is read.

    With `threads`, only what was trained with that many is served.
    """

    def __init__(self, threads: int | None = None) -> None:
        self.folder, self.limit, self.threads = cache_folder() / "checkpoints-v1", size_limit(), threads
        self._room, self._warned = 0.0, False

    def has(self, key: str) -> bool:
        """Whether `find` is likely to succeed. The weights are not read."""
        facts = find_facts(self._path(key))
        return {"threads", "reads"} <= facts.keys() and self.is_valid(key, Record(facts))

    def find(self, key: str) -> Record | None:
        record = find_record(self._path(key))
        if record is None or not self.is_valid(key, record):
            return None
        with suppress(OSError):
            os.utime(self._path(key))
        return record

    def is_valid(self, key: str, record: Record) -> bool:
        """Whether a stored record, here or in a result folder, is what would be computed now."""
        facts = record.facts
        return (
            facts.get("key") == key
            and self.threads in (None, facts["threads"])
            and is_current(facts["reads"])
        )

    def save(self, key: str, record: Record) -> None:
        """Stores a record if it can: without it, only time is lost."""
        content = record.to_bytes()
        try:
            if len(content) > self._room:
                self._prune(len(content))
            if len(content) <= self.limit:
                self.folder.mkdir(parents=True, exist_ok=True)
                write_atomically(self._path(key), content, durable=False)
                self._room -= len(content)
        except OSError as error:
            if not self._warned:
                log.warning("Cannot keep checkpoints in %s: %s.", self.folder, error.strerror)
            self._warned = True

    def remove(self, key: str) -> None:
        if os.path.exists(self._path(key)):  # noqa: PTH110 (Path.exists raises in a forbidden folder)
            self._path(key).unlink(missing_ok=True)

    def _prune(self, wanted: int) -> None:
        """Drops the least recently used checkpoints and parsed recordings, until `wanted` more bytes fit."""
        files = []
        for path in [*self.folder.glob("*"), *unused_files()]:
            with suppress(FileNotFoundError):  # another command was quicker
                status = path.stat()
                if path.suffix != ".partial":
                    files.append((max(status.st_mtime_ns, status.st_atime_ns), status.st_size, path))
                elif time.time() - status.st_mtime > ABANDONED_S:
                    path.unlink()
        room = self.limit - sum(size for _, size, _ in files)
        # With some to spare, so that a full cache is not listed again for every file.
        goal = 0.0 if wanted > self.limit else wanted + (self.limit / 50 if room < wanted else 0)
        for _, size, path in sorted(files):
            if room >= goal:
                break
            path.unlink(missing_ok=True)
            room += size
        self._room = min(room, self.limit / 20)  # other commands write here too

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"
