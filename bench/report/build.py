"""Writing a report into its result folder, once, and without harm to other files there."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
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

PAGE, INDEX = "report.html", ".report.json"
_PATTERNS = ("report*.html", "methods*.tex", "tables/*", "figures/*")
_PAGE_INDEX = re.compile(rb"<!-- faultgraph: (.*?) -->")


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
    """Writes the report unless it is up to date, and returns its page. The caller holds the lock."""
    folder, choices = results.folder, choices or Choices()
    try:
        earlier = _read_index(folder)
        index = _Index(results=_last_written(folder), design=f"{version('faultgraph')} {choices}")
        current = (earlier.results, earlier.design) == (index.results, index.design)
        if fresh or not current or not all((folder / name).is_file() for name in earlier.files):
            check_choices(choices, results.manifest)
            log.info("Writing the report.")
            from faultgraph.bench.report.page import render_report

            ours = _our_files(folder)
            files = render_report(results, choices, lambda name: _free_name(folder, name, ours))
            _replace_files(folder, ours, files, index)
    except OSError as error:
        raise UsageError(
            f"Cannot write the report to {error.filename or folder}: {error.strerror}. The results are kept; "
            "run `faultgraph report` on their folder when that is mended."
        ) from None
    return report_page(folder)


def report_page(folder: Path) -> Path:
    """The page of the folder's report: report.html, unless that is the user's own."""
    return folder / next((name for name in _read_index(folder).files if name.endswith(".html")), PAGE)


def remove_report(folder: Path) -> None:
    """Deletes the files of the last report, but for those that the user has edited."""
    if _read_index(folder).files:
        _replace_files(folder, _our_files(folder), {}, _Index())


def remove_outdated_report(results: StudyResults) -> None:
    """Removes a report of earlier results, whose tables a paper would take for the new ones."""
    if _read_index(results.folder).results != _last_written(results.folder):
        remove_report(results.folder)


def _read_index(folder: Path) -> _Index:
    """The index or, as where a copy of the folder left hidden files behind, the page's list of files."""
    with suppress(FileNotFoundError, ValidationError):
        return _Index.model_validate_json((folder / INDEX).read_bytes())
    with suppress(OSError, ValidationError):
        if listed := _PAGE_INDEX.search((folder / PAGE).read_bytes()):
            return _Index.model_validate_json(listed[1])
    return _Index()


def _last_written(folder: Path) -> str:
    """When the study and its runs were last written. The store leaves alone what has not changed."""
    return str([(folder / name).stat().st_mtime_ns for name in ("study.json", "runs")])


def _our_files(folder: Path) -> set[str]:
    """The files that are still as the last report wrote them."""
    written = _read_index(folder).files
    # Found in the folder and not in the index, whose names could lead anywhere.
    present = (path for pattern in _PATTERNS for path in folder.glob(pattern) if path.is_file())
    names = [name for path in present if (name := path.relative_to(folder).as_posix()) in written]
    ours = {name for name in names if written[name] == _digest((folder / name).read_bytes())}
    for name in sorted({*names} - ours):
        log.warning("%s was edited, so it is kept as it is and no longer follows the results.", folder / name)
    return ours


def _free_name(folder: Path, wanted: str, ours: set[str]) -> str:
    """`wanted`, with .new before its suffix while a file of the user's has that name."""
    name, suffix = wanted.rsplit(".", 1)
    while (free := f"{name}.{suffix}") not in ours and os.path.lexists(folder / free):
        name += ".new"
    if free != wanted:
        log.warning("%s is not the report's own, so the report writes %s.", folder / wanted, free)
    return free


def _replace_files(folder: Path, ours: set[str], files: dict[str, bytes], index: _Index) -> None:
    """Writes the index before the files, so that those of an interrupted report are known as ours."""
    for name in ours:
        (folder / name).unlink()
    index.files = {name: _digest(content) for name, content in files.items()}
    write_atomically(folder / INDEX, index.model_dump_json().encode())
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        listed = f"<!-- faultgraph: {index.model_dump_json(include={'files'})} -->" * name.endswith(".html")
        write_atomically(folder / name, content + listed.encode())


def _digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(_PAGE_INDEX.sub(b"", content))
