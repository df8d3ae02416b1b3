"""The source files behind a run, so that a stored result is never served for other code."""

import ast
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import xxhash

_PACKAGES = {
    name: Path(str(spec.origin)).resolve().parent
    for name in ("bench", "datasets", "models")
    if (spec := find_spec(f"faultgraph.{name}"))
}
_INSTALLED = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]


def harness_files() -> list[Path]:
    """What every run executes, apart from its model."""
    return imported_files(_PACKAGES["bench"] / "training" / "run.py")


def kernel_digest() -> str:
    """Of the compiled kernel, which no import statement leads to."""
    spec = find_spec("faultgraph.models.ops._kernel")
    return xxhash.xxh3_64_hexdigest(Path(str(spec.origin)).read_bytes()) if spec else ""


def model_files(file: Path) -> list[Path]:
    files = imported_files(file)
    borrows = any(is_ours(imported) for imported in files)
    if borrows and not is_ours(file):
        # A user's model may build ours by name, which no import statement shows.
        files = sorted({*files, *_PACKAGES["models"].rglob("*.py")})
    return files


def is_ours(file: Path) -> bool:
    return any(file.resolve().is_relative_to(folder) for folder in _PACKAGES.values())


def digest(files: Iterable[Path]) -> str:
    """Of what the files do: their place, layout and comments do not count."""
    return xxhash.xxh3_128_hexdigest("".join(sorted(_parse(f.read_bytes())[0] for f in files)).encode())


def imported_files(file: Path) -> list[Path]:
    """`file`, and whatever it imports of faultgraph and of local modules, directly or not."""
    file = file.resolve()
    roots = [] if is_ours(file) else import_roots(file)
    found, waiting = {file}, [file]
    while waiting:
        current = waiting.pop()
        for level, module in _parse(current.read_bytes())[1]:
            for imported in _resolve(module.split("."), [current.parents[level - 1]] if level else roots):
                if imported not in found and _library(imported) in (None, _library(file)):
                    found.add(imported)
                    waiting.append(imported)
    return sorted(found)


def import_roots(file: Path) -> list[Path]:
    """The folders in which a user's file finds its local modules."""
    top = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    on_path = [Path(entry).resolve() for entry in sys.path]
    local = [folder for folder in on_path if not any(folder.is_relative_to(lib) for lib in _INSTALLED)]
    return list(dict.fromkeys([top, file.parent, *local]))


def _library(file: Path) -> str | None:
    """The installed package that holds `file`. A model's own counts as local; torch and the like do not."""
    homes = [folder for folder in _INSTALLED if file.is_relative_to(folder)]
    return file.relative_to(homes[-1]).parts[0] if homes and not is_ours(file) else None


def _resolve(parts: list[str], roots: list[Path]) -> Iterator[Path]:
    if parts[0] == "faultgraph":
        if len(parts) > 1 and parts[1] in _PACKAGES:
            yield from _module_file(_PACKAGES[parts[1]].joinpath(*parts[2:]))
        return
    for root in roots:
        for depth in range(1, len(parts) + 1):
            yield from _module_file(root.joinpath(*parts[:depth]))


def _module_file(stem: Path) -> Iterator[Path]:
    return (path for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")) if path.is_file())


@lru_cache(maxsize=1024)
def _parse(source: bytes) -> tuple[str, list[tuple[int, str]]]:
    """A digest of the syntax tree, and each name that may be an imported module, with its leading dots."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # a module that is named but never loaded
        return xxhash.xxh3_128_hexdigest(source), []
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            imports += [(node.level, prefix + alias.name) for alias in node.names]
            imports += [(node.level, node.module or "__init__")]
    return xxhash.xxh3_128_hexdigest(ast.dump(tree).encode()), imports
