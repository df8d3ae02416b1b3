"""The models and methods that a study names: found, digested, and ready to be found again by a worker."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import cloudpickle

from faultgraph.bench.code.digests import Code, code_of, current_digest, file_names, is_ours
from faultgraph.datasets.memory import cache_folder
from faultgraph.models.catalogue.opened_files import OpenedFiles, opened_by, watching
from faultgraph.models.catalogue.registry import ModelSpec, find_model
from faultgraph.models.errors import ModelError
from faultgraph.models.methods.base import Method
from faultgraph.models.methods.registry import find_method
from faultgraph.models.registry import source_file

Value = TypeVar("Value", ModelSpec, type[Method])


@dataclass(frozen=True)
class MadeHere:
    """An object of this program, which reaches another process as the bytes of its pickle.

    It is never unpickled here: that would cut a script's class off from the script's variables.
    """

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (cloudpickle.dumps(self.value),)


@dataclass(frozen=True)
class Definition(Generic[Value]):
    """A model or a method, with its code.

    `address` lets another process get it: a reference, or the object itself if it was made here. The files
    that a user's code opens are noted under `owner`. On a cluster, the user's folders lie under `root`.
    """

    value: Value
    address: str | MadeHere | bytes
    code: Code
    owner: Path | None
    root: str = ""

    def reads(self, settings: Iterable[object] = ()) -> dict[str, str | None]:
        """A digest of each file and variable that the code has read or may have read, in this process."""
        if self.owner is None:
            return {}
        opened: OpenedFiles = opened_by[self.owner]
        places = {name: self._here(name) for name in [*self.code.mentions, *file_names(settings)]}
        found = {n: current_digest(p) for n, p in places.items() if Path(p).resolve() not in opened.written}
        found |= {path.removeprefix(self.root): digest for path, digest in opened.inputs().items()}
        return {name: digest for name, digest in found.items() if not self._is_digested(Path(name).resolve())}

    def files(self) -> list[Path]:
        """The user's files that another machine needs: the source, and what it reads from beside itself."""
        present: list[str] = [name for name, digest in self.reads().items() if digest]
        return [*self.code.files, *filter(Path.is_absolute, map(Path, present))]

    def packed(self) -> Self:
        """Itself without `value`, which may not be importable where it is sent."""
        return replace(self, value=None)  # type: ignore[arg-type]

    def unpacked(self, load: Any, root: str) -> Self:
        """The reverse of `packed`. `load` is `load_model` or `load_method`."""
        if isinstance(self.address, MadeHere):
            return replace(self, value=self.address.value)
        if isinstance(self.address, bytes):
            with watching(self.owner):  # sent by the study's own process, never read from a file
                return replace(self, value=pickle.loads(self.address), root=root)
        found = load(replace(self, root=root)._here(self.address))
        if found.code.digest != self.code.digest:
            raise ModelError(
                f"A worker has other code for {self.address} than the study started with. "
                "Repeat the command; on a cluster, install the same faultgraph everywhere."
            )
        return replace(self, value=found.value, owner=found.owner, root=root)

    def _here(self, path: str) -> str:
        return self.root + path if Path(path).is_absolute() else path

    def _is_digested(self, file: Path) -> bool:
        return (
            file in self.code.files or is_ours(file) or file.is_relative_to(cache_folder() / "recordings-v1")
        )


def load_model(reference: Any) -> Definition[ModelSpec]:
    spec = find_model(reference)
    return _definition(spec, spec.builder, reference, spec.name)


def load_method(reference: Any) -> Definition[type[Method]]:
    kind = find_method(reference)
    return _definition(kind, kind, reference, reference)


def _definition(value: Value, definition: Any, reference: Any, name: Any) -> Definition[Value]:
    if isinstance(reference, str) and ":" in reference:
        written, _, attribute = (part.strip() for part in reference.rpartition(":"))
        file = Path(written).expanduser().resolve()
        return Definition(value, f"{file}:{attribute}", code_of(definition, (file, attribute)), file)
    code = code_of(definition)
    if is_ours(source_file(definition)) and isinstance(name, str):
        return Definition(value, name, code, None)
    return Definition(value, MadeHere(value), code, Path(code.digest))


def is_current(reads: dict[str, str | None]) -> bool:
    """Whether everything that a stored result's code read is still as it was."""
    return all(current_digest(name) == digest for name, digest in reads.items())
