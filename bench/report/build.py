"""Writing a report into its result folder, once, and without harm to other files there."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import xxhash
from pydantic import BaseModel, ValidationError

from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import write_atomically
from faultgraph.bench.report.choices import Choices
from faultgraph.bench.results.store import Store
from faultgraph.bench.results.study_results import StudyResults

PAGE, INDEX, FOLDERS = "report.html", ".report.json", ("tables", "figures")
_CODE = ("report", "statistics", "results")


class _Index(BaseModel):
    """What the last report was made from, and the digest of each file that it wrote."""

    version: Literal[1] = 1
    fingerprint: str = ""
    files: dict[str, str] = {}


def write_report(
    results: StudyResults | str | Path,
    *,
    models: Sequence[str] = (),
    condition: str | None = None,
    seed: int | None = None,
    everything: bool = False,
    fresh: bool = False,
) -> Path:
    """`faultgraph report` on a result folder, with `everything` for --all. Returns the page."""
    results = results if isinstance(results, StudyResults) else StudyResults(results)
    chosen = (models,) if isinstance(models, str) else tuple(models)
    store = Store(results.folder)
    with store.locked():
        if store.load_manifest() != results.manifest:
            raise UsageError(f"Another study has been run into {results.folder} since it was read.")
        return update_report(results, Choices(chosen, condition, seed, everything), fresh)


def update_report(results: StudyResults, choices: Choices | None = None, fresh: bool = False) -> Path:
    """Writes report.html, tables/ and figures/ unless they are up to date. The caller holds the lock."""
    folder, choices = results.folder, choices or Choices()
    try:
        earlier, fingerprint = _read_index(folder), _fingerprint(results, choices)
        if (
            fresh
            or earlier.fingerprint != fingerprint
            or not all((folder / f).is_file() for f in earlier.files)
        ):
            from faultgraph.bench.report.page import render_report

            files = render_report(results, choices)
            _replace_files(folder, files, earlier)
            index = _Index(fingerprint=fingerprint, files={name: _digest(new) for name, new in files.items()})
            write_atomically(folder / INDEX, index.model_dump_json().encode())
    except OSError as error:
        raise UsageError(
            f"Cannot write the report to {error.filename or folder}: {error.strerror}. The results are kept; "
            "run `faultgraph report` on their folder when that is mended."
        ) from None
    return folder / PAGE


def _read_index(folder: Path) -> _Index:
    try:
        return _Index.model_validate_json((folder / INDEX).read_bytes())
    except (FileNotFoundError, ValidationError):
        return _Index()


def _fingerprint(results: StudyResults, choices: Choices) -> str:
    digest = xxhash.xxh3_128(f"{choices}{results.manifest.model_dump_json()}".encode())
    # A run that is repeated keeps its key, and gets other times.
    for run in sorted((results.folder / "runs").glob("*.safetensors")):
        status = run.stat()
        digest.update(f"{run.name}{status.st_size}{status.st_mtime_ns}".encode())
    for package in _CODE:
        for source in sorted((Path(__file__).parents[1] / package).rglob("*")):
            if source.suffix in (".py", ".jinja"):
                digest.update(source.read_bytes())
    return digest.hexdigest()


def _replace_files(folder: Path, files: dict[str, bytes], earlier: _Index) -> None:
    """A file is the report's only while it is as the report wrote it. Others in its way go to history/."""

    def is_ours(name: str) -> bool:
        return name in earlier.files and earlier.files[name] == _digest((folder / name).read_bytes())

    for subfolder in FOLDERS:
        (folder / subfolder).mkdir(exist_ok=True)
        for path in (folder / subfolder).iterdir():
            if (name := f"{subfolder}/{path.name}") not in files and path.is_file() and is_ours(name):
                path.unlink()
    for name, content in files.items():
        if (folder / name).exists() and not is_ours(name):
            Store(folder).save_table(name, content)
        else:
            write_atomically(folder / name, content)


def _digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)
