"""The files that a user's code reads, such as settings or weights, seen through Python's audit hook."""

import hashlib
import os
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import xxhash


def _library_folders() -> list[Path]:
    """Python's folders of libraries, and each installed package that lies elsewhere, as on PYTHONPATH."""
    usual = [sysconfig.get_path("stdlib"), *(entry for entry in sys.path if entry.endswith("-packages"))]
    folders = [Path(folder).resolve() for folder in usual]
    marks = [mark for entry in {*sys.path} - {*usual} for mark in Path(entry).glob("*.dist-info")]
    packages = [mark.with_name(mark.name.partition("-")[0]) for mark in marks]
    specs = map(find_spec, ["torch", "numpy", "scipy", "sklearn", "dgl", "torch_geometric"])
    packages += [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    others = {package.resolve() for package in packages if (package / "__init__.py").is_file()}
    return folders + sorted(each for each in others if each.parent not in folders)


LIBRARY_FOLDERS = _library_folders()
_IGNORED = tuple(f"{folder}{os.sep}" for folder in [*LIBRARY_FOLDERS, "/proc", "/sys", "/dev"])


@dataclass
class OpenedFiles:
    """`read` has each file's digest, under its path as the code wrote it. `written` has absolute paths."""

    read: dict[str, str | None] = field(default_factory=dict)
    written: set[Path] = field(default_factory=set)

    def inputs(self) -> dict[str, str | None]:
        """The files that were read and not written: a log or a cache of the code's own decides nothing."""
        return {
            path: digest for path, digest in self.read.items() if Path(path).resolve() not in self.written
        }

    def changed(self) -> bool:
        return any(file_digest(path) != digest for path, digest in self.inputs().items())


# Kept for the life of the process, because code may read a file once and remember it.
opened_by: dict[Path, OpenedFiles] = defaultdict(OpenedFiles)
_watching: list[OpenedFiles | None] = [None]


@contextmanager
def watching(source: Path | None) -> Iterator[None]:
    """Files that are opened meanwhile count as opened by the code in `source`, or by nobody."""
    if source:
        _install_hook()
    _watching.append(opened_by[source] if source else None)
    try:
        yield
    finally:
        _watching.pop()


def file_digest(path: str) -> str | None:
    """A digest of the file's content, or None if there is no such file."""
    try:
        status = Path(path).stat()
        return (
            _digest(path, status.st_ino, status.st_ctime_ns, status.st_size) if Path(path).is_file() else None
        )
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=4096)
def _digest(path: str, *stamp: int) -> str:
    with watching(None), Path(path).open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@cache
def _install_hook() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (files := _watching[-1]) is None or isinstance(arguments[0], int):
        return
    path, flags = os.fsdecode(arguments[0]), arguments[2]
    if Path(path).parent.name == "__pycache__":
        path = str(Path(path).parents[1] / f"{Path(path).name.partition('.')[0]}.py")
        flags = os.O_RDONLY
    if os.path.realpath(path).startswith(_IGNORED):
        return
    # A file that is opened for both may well be a settings file.
    if flags & (os.O_WRONLY | os.O_CREAT):
        files.written.add(Path(path).resolve())
    else:
        files.read[path] = file_digest(path)
