"""A registry of names that the files of a package fill, as models, inputs and methods each have."""

import inspect
import pkgutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, TypeVar

from faultgraph.models.errors import ModelError
from faultgraph.models.settings import unknown_name

Entry = TypeVar("Entry")


def source_file(definition: Callable[..., Any]) -> Path:
    """The file of a class or function. For one typed into a notebook or a prompt, no such file exists."""
    try:
        return Path(inspect.getfile(inspect.unwrap(definition))).resolve()
    except (TypeError, OSError):
        return Path("<interactive>")


class Registry(Generic[Entry]):
    """Entries by name. The first look-up imports every module of `package`, so no file has to list them."""

    def __init__(self, kind: str, package: str) -> None:
        self.kind, self.package, self._loaded = kind, package, False
        self._entries: dict[str, Entry] = {}
        self._origins: dict[str, tuple[Path, str]] = {}

    @property
    def entries(self) -> dict[str, Entry]:
        if not self._loaded:
            for module in pkgutil.iter_modules(import_module(self.package).__path__):
                import_module(f"{self.package}.{module.name}")
            self._loaded = True
        return self._entries

    def add(self, name: str, entry: Entry, definition: Callable[..., Any]) -> None:
        """Register `entry`, which stands for the class or function `definition`."""
        known = self._entries if definition.__module__.startswith(self.package) else self.entries
        # Each cell of a notebook has a file name of its own.
        file = Path("__main__") if definition.__module__ == "__main__" else source_file(definition)
        origin = file, definition.__qualname__
        # The same definition may run twice: a notebook cell, or a file after an edit.
        if name in known and self._origins[name] != origin:
            raise ModelError(
                f"The {self.kind} {name!r} is defined in {self._origins[name][0]}; choose another name."
            )
        self._entries[name], self._origins[name] = entry, origin

    def names(self) -> list[str]:
        return sorted(self.entries)

    def find(self, name: str) -> Entry:
        if name not in self.entries:
            raise ModelError(unknown_name(self.kind, name, self.entries))
        return self.entries[name]
