"""Writing a report into its result folder, once, and without harm to other files there."""

import logging
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import xxhash
from pydantic import BaseModel, ValidationError

from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import write_atomically
from faultgraph.bench.report.choices import Choices, check_choices
from faultgraph.bench.results.store import Store
from faultgraph.bench.results.study_results import StudyResults

log = logging.getLogger(__name__)

PAGE, INDEX, FOLDERS = "report.html", ".report.json", ("tables", "figures")


class _Index(BaseModel):
    """The last report's results, its release and options, and a digest of each file that it wrote."""

    version: Literal[1] = 1
    results: str = ""
    design: str = ""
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
        earlier = _read_index(folder)
        index = _Index(results=_last_written(results.folder), design=f"{version('faultgraph')} {choices}")
        current = (earlier.results, earlier.design) == (index.results, index.design)
        if fresh or not current or not all((folder / name).is_file() for name in earlier.files):
            check_choices(choices, results.manifest)
            log.info("Writing the report.")
            from faultgraph.bench.report.page import render_report

            _replace_files(folder, render_report(results, choices), earlier, index)
    except OSError as error:
        raise UsageError(
            f"Cannot write the report to {error.filename or folder}: {error.strerror}. The results are kept; "
            "run `faultgraph report` on their folder when that is mended."
        ) from None
    return folder / PAGE


def remove_report(folder: Path) -> None:
    """Deletes the files that the last report wrote."""
    if (earlier := _read_index(folder)).files:
        _replace_files(folder, {}, earlier, _Index())


def remove_outdated_report(results: StudyResults) -> None:
    """Tables of earlier results must not stand beside the new ones, where a paper would take them."""
    if _read_index(results.folder).results != _last_written(results.folder):
        remove_report(results.folder)


def _read_index(folder: Path) -> _Index:
    try:
        return _Index.model_validate_json((folder / INDEX).read_bytes())
    except (FileNotFoundError, ValidationError):
        return _Index()


def _last_written(folder: Path) -> str:
    """When the study and its runs were last written. The store leaves alone what has not changed."""
    return str([(folder / name).stat().st_mtime_ns for name in ("study.json", "runs")])


def _replace_files(folder: Path, files: dict[str, bytes], earlier: _Index, index: _Index) -> None:
    """A file is the report's only while it is as the report wrote it. Others in its way go to history/."""

    def is_ours(name: str) -> bool:
        return name in earlier.files and earlier.files[name] == _digest((folder / name).read_bytes())

    # Found in the folder and not in the index, whose names could lead anywhere.
    present = [folder / PAGE, *(path for subfolder in FOLDERS for path in (folder / subfolder).glob("*"))]
    for path in present:
        if (name := path.relative_to(folder).as_posix()) not in files and path.is_file() and is_ours(name):
            path.unlink()
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if (folder / name).exists() and not is_ours(name):
            Store(folder).save_table(name, content)
        else:
            write_atomically(folder / name, content)
    index.files = {name: _digest(content) for name, content in files.items()}
    write_atomically(folder / INDEX, index.model_dump_json().encode())


def _digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)
