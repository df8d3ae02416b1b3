"""Importing a user's model file as Python would run it: with the modules beside it importable."""

import importlib.util
import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

import xxhash

import faultgraph.models.dgl_import  # noqa: F401  (the file's own `import dgl` would fail without it)
from faultgraph.models.catalogue.opened_files import opened_by, watching
from faultgraph.models.errors import ModelError, describe


@dataclass
class _Import:
    module: ModuleType | None  # None if it failed
    started: float
    sources: dict[Path, bytes]  # the file's own, and its siblings'
    variables: dict[str, str] = field(default_factory=os.environ.copy)

    def is_stale(self, path: Path) -> bool:
        if any(not file.is_file() or file.read_bytes() != source for file, source in self.sources.items()):
            return True
        if opened_by[path].changed():
            return True
        changed = {name for name, _ in self.variables.items() ^ os.environ.items()}
        if any(os.fsencode(name) in source for name in changed for source in self.sources.values()):
            return True
        late = set(_siblings(path.parent).values()) - self.sources.keys()  # imported inside a function
        return any(not file.is_file() or file.stat().st_mtime > self.started for file in late)


_imports: dict[Path, _Import] = {}


def import_file(path: Path) -> ModuleType:
    """The module in `path`.

    It runs once, and again after an edit to it, to a module beside it, to a file that it read or to an
    environment variable that it names.
    """
    try:
        path = path.expanduser().resolve()
        source = path.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from None
    _prefer_siblings(path.parent)
    if (last := _imports.get(path)) and last.module and not last.is_stale(path):
        return last.module
    if any(known.is_stale(file) for file, known in _imports.items() if file.parent == path.parent):
        sources = []
        for name, file in _siblings(path.parent).items():
            sources.append(file)
            del sys.modules[name]
        for file in [file for file in _imports if file.parent == path.parent]:
            sources += _imports.pop(file).sources
            opened_by.pop(file, None)
        for file in sources:
            # Python trusts bytecode whose source has kept its size and its second of modification.
            Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)

    name, started = f"faultgraph_user_{xxhash.xxh3_64_hexdigest(bytes(path))}", time.time()
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    record = _imports[path] = _Import(None, started, {path: source})
    try:
        with watching(path):
            exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        raise ModelError(f"Cannot import {path}: {describe(error, path)}") from error
    finally:
        siblings = _siblings(path.parent).values()
        record.sources |= {file: file.read_bytes() for file in siblings if file != path and file.is_file()}
    record.module = module
    return module


def _siblings(folder: Path) -> dict[str, Path]:
    """The source file of each loaded module that was found in `folder`."""
    here = {entry.stem for entry in folder.glob("*")} - {"faultgraph", "__main__"}
    found = {}
    for name in list(sys.modules):
        top = name.partition(".")[0]
        if top not in here:
            continue
        file = Path(getattr(sys.modules[name], "__file__", None) or "")
        if file == folder / f"{top}.py" or (file.suffix == ".py" and file.is_relative_to(folder / top)):
            found[name] = file
    return found


def _prefer_siblings(folder: Path) -> None:
    """Two versions of a model, in two folders, must each get their own `layers.py`."""
    importlib.invalidate_caches()
    here = {entry.stem for entry in folder.glob("*")}
    for other in {file.parent for file in _imports} - {folder}:
        shadowed = {name.partition(".")[0] for name in _siblings(other)} & here
        for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
            del sys.modules[name]
    if str(folder) in sys.path:
        sys.path.remove(str(folder))
    sys.path.insert(0, str(folder))
