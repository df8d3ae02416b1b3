"""The code that a class or function can run, so that a stored result is never served for other code."""

import dis
import io
import logging
import os
import pickle
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import torch
import xxhash

from faultgraph.bench.code.syntax import Import, Statement, parse_source, sees_subclasses
from faultgraph.models.catalogue.opened_files import LIBRARY_FOLDERS, file_digest
from faultgraph.models.catalogue.registry import find_model, list_models
from faultgraph.models.errors import ModelError
from faultgraph.models.registry import source_file

log = logging.getLogger(__name__)

_PACKAGES = {
    name: Path(str(spec.origin)).resolve().parent
    for name in ("bench", "datasets", "models")
    if (spec := find_spec(f"faultgraph.{name}"))
}
# With these, code can reach a definition without naming it.
_REFLECTION = {"globals", "eval", "exec", "__name__", "__subclasses__"}
_FILE_NAME = re.compile(r"[^\n\0]{1,1000}\.[A-Za-z]\w{1,11}")
_SUFFIX = re.compile(r"\.[A-Za-z]\w{1,11}")
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*")

# The spec of each local module, which a reload replaces, and its source when it was first met.
_imported: dict[Path, tuple[object, bytes]] = {}


@dataclass(frozen=True)
class Code:
    """A `digest` of what some code does, and the user's source `files` behind it.

    `mentions` are the files and the environment variables ($NAME) that this source names, and so may read.
    `located` are those of `files` that ask for their own place, and so would find other files elsewhere.
    `imports` are the top-level modules that it uses.
    """

    digest: str
    files: tuple[Path, ...]
    mentions: tuple[str, ...]
    located: tuple[Path, ...]
    imports: tuple[str, ...]


def code_of(definition: Any, *roots: tuple[Path, str]) -> Code:
    """The code of a class or function, and of the names that `roots` give in their files.

    Place, layout, comments, docstrings, messages and definitions that it never reaches do not count.
    """
    values = _ValuePickler()
    if roots:  # a user's file, whose module has no importable name
        bound = [(f, name if name in parse_source(f.read_bytes()).definitions else "") for f, name in roots]
        values.roots += [*bound, _root(definition)]
    else:
        try:
            values.dump(definition)
        except (TypeError, pickle.PicklingError) as error:
            raise ModelError(
                f"{definition.__name__} uses a variable that cannot be compared between runs ({error}). "
                "Make that inside it, or give it as file.py:Name."
            ) from None
    reached, built = _reach(values.roots), set[str]()
    while names := sorted(_built_by_name(reached, values.strings) - built):
        built.update(names)
        values.dump([find_model(name).builder for name in names])
        reached = _reach(values.roots)
    theirs = {file: statements for file, statements in reached.items() if not is_ours(file)}
    parts = sorted(_text(file, statements) for file, statements in reached.items() if statements)
    parts += [text for file in sorted(theirs) if (text := _outdated_text(file, theirs[file]))]
    if len(theirs) < len(reached) and (theirs or values.by_value):
        parts.append(_models_digest())  # a user's code may build our models by name, which no import shows
    mentions = {m for file, statements in theirs.items() for s in statements for m in _mentions(file, s)}
    mentions.update(file_names(values.strings))
    located = [file for file in sorted(theirs) if any("__file__" in each.names for each in theirs[file])]
    digest = xxhash.xxh3_128_hexdigest(values.stream.getvalue() + "\n".join(parts).encode(errors="replace"))
    modules = {
        i.module for statements in theirs.values() for s in statements for i in s.imports if not i.level
    }
    imports = {name.partition(".")[0] for name in modules | values.modules}
    return Code(
        digest, tuple(sorted(theirs)), tuple(sorted(mentions)), tuple(located), tuple(sorted(imports))
    )


def is_ours(file: Path) -> bool:
    return any(file.is_relative_to(folder) for folder in _PACKAGES.values())


def kernel_digest() -> str | None:
    """A digest of the compiled kernel, which no import statement leads to."""
    spec = find_spec("faultgraph.models.ops._kernel")
    return file_digest(str(spec.origin)) if spec else None


def file_names(values: Iterable[object]) -> list[str]:
    """Those of `values` that look like the name of a file."""
    return [value for value in values if isinstance(value, str) and _FILE_NAME.fullmatch(value)]


def current_digest(mention: str) -> str | None:
    """A digest of a file or of a $VARIABLE as it is now, or None if there is none."""
    if not mention.startswith("$"):
        return file_digest(mention)
    value = os.environ.get(mention[1:])
    return None if value is None else xxhash.xxh3_128_hexdigest(os.fsencode(value))


def import_roots(file: Path) -> list[Path]:
    """The folders in which a user's file finds its local modules."""
    top = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    on_path = [Path(entry).resolve() for entry in sys.path]
    local = [folder for folder in on_path if not any(folder.is_relative_to(lib) for lib in LIBRARY_FOLDERS)]
    return list(dict.fromkeys([top, file.parent, *local]))


def _mentions(file: Path, statement: Statement) -> Iterator[str]:
    """Libraries such as safetensors and h5py open files where Python does not see it."""
    for name in file_names(statement.strings):
        yield from (name, str(file.parent / name))
    if "__file__" in statement.names:
        yield from (str(file.with_suffix(each)) for each in statement.strings if _SUFFIX.fullmatch(each))
    if {"environ", "getenv"} & (statement.names | statement.attributes):
        yield from (f"${name}" for name in statement.strings if _VARIABLE_NAME.fullmatch(name))


def _text(file: Path, statements: set[Statement]) -> str:
    return "".join(each.text for each in parse_source(file.read_bytes()).statements if each in statements)


def _built_by_name(reached: dict[Path, set[Statement]], strings: set[str]) -> set[str]:
    """The user's other models that this code may build by their registered names, which no import shows."""
    theirs = [each for file in reached if not is_ours(file) for each in reached[file]]
    words = strings.union(*(each.strings | each.names | each.attributes for each in theirs))
    if not words & {"create_model", "find_model"}:
        return set()
    return {name for name in words.intersection(list_models()) if not is_ours(find_model(name).file)}


def _outdated_text(file: Path, statements: set[Statement]) -> str:
    """The code that a module still runs in this process, if its file has been edited since its import."""
    name = file.parent.name if file.stem == "__init__" else file.stem
    specs = (getattr(m, "__spec__", None) for key, m in list(sys.modules.items()) if key.endswith(name))
    spec = next((each for each in specs if each and Path(each.origin or "").resolve() == file), None)
    if spec is None or _imported.get(file, [None])[0] is not spec:
        _imported[file] = spec, file.read_bytes()
    old = parse_source(_imported[file][1])
    if (
        {each.text for each in old.effects}
        <= {s.text for s in statements}
        <= {s.text for s in old.statements}
    ):
        return ""
    log.warning("%s was edited after this program imported it. Reload it, or start again.", file)
    return "".join(each.text for each in old.statements)


@cache
def _models_digest() -> str:
    files = sorted(_PACKAGES["models"].rglob("*.py"))
    texts = (statement.text for file in files for statement in parse_source(file.read_bytes()).statements)
    return xxhash.xxh3_128_hexdigest("".join(texts).encode())


def _root(definition: Any) -> tuple[Path, str]:
    return source_file(definition), definition.__qualname__.partition(".")[0]


def _reach(roots: list[tuple[Path, str]]) -> dict[Path, set[Statement]]:
    """The statements that the named definitions need, and those that run when their files are imported."""
    roots = [(file, name) for file, name in roots if file.is_file()]
    folders = list(dict.fromkeys(f for file, _ in roots if not is_ours(file) for f in import_roots(file)))
    libraries = {None, *(_library(file) for file, _ in roots)}
    read = cache(lambda file: parse_source(file.read_bytes()))
    resolve = cache(lambda file, wanted: list(_resolve(file, wanted, folders)))
    reached: dict[Path, set[Statement]] = defaultdict(set)
    waiting = [(file, name if name in ("", *read(file).definitions) else "*") for file, name in roots]
    seen = set()
    while waiting:
        file, name = wanted = waiting.pop()
        if wanted in seen:
            continue
        seen.add(wanted)
        source, imports = read(file), []
        statements = source.statements if name == "*" else source.definitions.get(name, [])
        if name:
            waiting.append((file, ""))
        else:
            statements = source.effects
            theirs = (each for each in source.imports if is_ours(file) or "faultgraph" not in each.module)
            imports = [(each, False) for each in theirs]
        for statement in set(statements) - reached[file]:
            imports += [(each, True) for each in statement.imports]
            names = statement.names | statement.strings
            waiting += [(file, each) for each in names & source.definitions.keys()]
            if not is_ours(file) and _reflects(statement):
                waiting.append((file, "*"))
            if not is_ours(file) and sees_subclasses(statement.node):
                waiting += [(each, "*") for each, _ in [wanted, *roots]]
        reached[file].update(statements)
        for each, used in imports:
            found = (target for target in resolve(file, each) if _library(target[0]) in libraries)
            waiting += [(path, member if used else "") for path, member in found]
    return reached


def _reflects(statement: Statement) -> bool:
    if "getLogger" in statement.attributes:
        return False
    return bool(_REFLECTION & statement.names or "__subclasses__" in statement.attributes)


@cache
def _library(file: Path) -> str | None:
    """The installed package that holds `file`. A model's own counts as local; torch and the like do not."""
    homes = [folder for folder in LIBRARY_FOLDERS if file.is_relative_to(folder)]
    if not homes or is_ours(file):
        return None
    return homes[-1].name if (homes[-1] / "__init__.py").exists() else file.relative_to(homes[-1]).parts[0]


def _resolve(file: Path, wanted: Import, folders: list[Path]) -> Iterator[tuple[Path, str]]:
    """Each file that an import in `file` runs, with the name that it takes from there."""
    parts = wanted.module.split(".") if wanted.module else []
    if wanted.level:
        folders = list(file.parents)[wanted.level - 1 : wanted.level]
    elif parts[0] == "faultgraph":
        folders, parts = [_PACKAGES[name] for name in parts[1:2] if name in _PACKAGES], parts[2:]
    elif is_ours(file):
        return
    else:  # a module beside the file hides those of its name elsewhere
        having = [each for each in folders if _module_files(each / parts[0]) or (each / parts[0]).is_dir()]
        folders = [each for each in having if file.is_relative_to(each)] or having
    for folder in folders:
        for depth in range(1, len(parts)):
            yield from ((path, "") for path in _module_files(folder.joinpath(*parts[:depth])))
        yield from ((path, wanted.name) for path in _module_files(folder.joinpath(*parts)))
        yield from ((path, "*") for path in _module_files(folder.joinpath(*parts, wanted.name)))


def _module_files(stem: Path) -> list[Path]:
    return [path for path in (stem / "__init__.py", stem.parent / f"{stem.name}.py") if path.is_file()]


class _ValuePickler(cloudpickle.Pickler):
    """Describes what was made in a script or a notebook, and may depend on values that no file shows.

    Anything that can be imported is only named, and noted in `roots`. The bytes are hashed, never loaded.
    """

    _UNSAID = ("__doc__", "__module__", "__dict__", "__weakref__", "__firstlineno__", "_abc_impl")

    def __init__(self) -> None:
        self.stream = io.BytesIO()
        super().__init__(self.stream)
        self.roots: list[tuple[Path, str]] = []
        self.by_value: dict[int, int] = {}
        self.strings: set[str] = set()
        self.modules: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, str):
            self.strings.add(value)
            return value.encode(errors="replace").hex() or "-"  # pickle tells equal strings apart by identity
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, torch.Tensor) and value.layout is torch.strided:  # its pickle holds an address
            content = value.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy()
            return [
                str(value.dtype),
                *value.shape,
                value.requires_grad,
                xxhash.xxh3_128_intdigest(content.data),
            ]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if hasattr(type(value), "cache_info"):  # a cached function pickles as its name alone
            return [value.__wrapped__]
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            file = Path(getattr(value, "__file__", None) or "").resolve()
            if file.suffix == ".py" and _library(file) is None:
                self.roots.append((file, "*"))
            return [value.__name__]
        if isinstance(value, CodeType):
            return [(step.opname, step.argval) for step in dis.get_instructions(value)]
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        return None

    def _definition(self, value: Any) -> list[Any]:
        module = sys.modules.get(value.__module__)
        if module and value.__module__ != "__main__" and "<" not in value.__qualname__:
            if not self.by_value or _library(source_file(value)) is None:
                self.roots.append(_root(value))
            self.modules.add(value.__module__)
            return [value.__qualname__]
        if id(value) in self.by_value:
            return [self.by_value[id(value)]]
        self.by_value[id(value)] = len(self.by_value)
        if isinstance(value, type):
            return [value.__bases__, {k: v for k, v in vars(value).items() if k not in self._UNSAID}]
        names = sorted(_global_names(value.__code__) & value.__globals__.keys())
        held = [value.__globals__[name] for name in names], [c.cell_contents for c in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, held]


def _global_names(code: CodeType) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return own.union(*(_global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
