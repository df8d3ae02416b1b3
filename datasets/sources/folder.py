"""Folders laid out as LABEL/FILE or CONDITION/LABEL/FILE."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import cache_folder
from faultgraph.datasets.names import fold, listing, natural_key
from faultgraph.datasets.readers import READERS
from faultgraph.datasets.readers.text import holds_numbers, read_text
from faultgraph.datasets.sources.entry import Entry

log = logging.getLogger(__name__)

LAYOUTS = (
    "A data folder holds either manifest.csv, with the columns file and label, or recordings laid out as "
    f"LABEL/FILE or CONDITION/LABEL/FILE ({listing(READERS)})."
)
# A class may be named after a fault's size, as `.007` is.
HIDDEN = re.compile(r"\.(?!\d)|~\$|__MACOSX$|__pycache__$|@eaDir$")
SYSTEM_FILE = re.compile(r"\._|\.(git|svn|hg|venv|DS_Store|ipynb_checkpoints|faultgraph|.*_cache)|[~_@]")
DOCUMENT = re.compile(
    r".*\.(md|rst|pdf|docx?|pptx?|html?|tex|png|jpe?g|gif|svg|json|ya?ml|toml|xml|ini|db|log|py|m|sh|ipynb"
    r"|tdms_index|pkl|bak|safetensors|onnx)|manifest\..*",
    re.IGNORECASE,
)
NOTE = re.compile(
    r"(read[ _-]?me|licen[cs]e|copying|citation|changelog)(?![a-z]).*"
    r"|(notes?|source|info|description)(\.txt)?",
    re.IGNORECASE,
)
# What a study writes into its result folder, besides documents.
RESULT_FILE = re.compile(r"(results|search)\.csv|(history|tables)/[^/]+\.csv|failures/[0-9a-f]{32}\.txt")
NO_RECORDING = "no recording"


def children(folder: Path) -> list[Path]:
    """A folder's files and folders, in natural order."""
    try:
        return sorted(folder.iterdir(), key=lambda child: (natural_key(child.name), child.name))
    except OSError as error:
        raise DataError(f"Cannot open the folder {folder}: {error.strerror}.") from error


def files_below(folder: Path, depth: int) -> Iterator[Path]:
    """The visible files in natural order. Links are followed, and `depth` ends any loop among them."""
    for child in children(folder):
        if HIDDEN.match(child.name):
            continue
        if not child.is_dir():
            yield child
        elif depth > 1:
            yield from files_below(child, depth - 1)


def recordings_below(folder: Path, manifest: Path | None = None) -> list[Path]:
    """The files at any depth that may be recordings. Others, but for `manifest`, are logged with why."""
    found: dict[str, list[Path]] = defaultdict(list)
    for path, reason in _sort_out(folder, (folder.resolve(),), None):
        found[reason] += [path] * (path != manifest)
    recordings = found.pop("", [])
    for reason, paths in found.items():
        level = logging.INFO if reason == NO_RECORDING else logging.WARNING
        log_passed_over([path.relative_to(folder) for path in dict.fromkeys(paths)], reason, level)
    return recordings


def log_passed_over(paths: Sequence[Path | str], reason: str, level: int = logging.WARNING) -> None:
    if paths:
        log.log(level, "Passed over (%s): %s.", reason, listing(paths, 8))


def _sort_out(folder: Path, inside: tuple[Path, ...], results: Path | None) -> Iterator[tuple[Path, str]]:
    """Each file with the reason why it is not read, which is empty for a recording."""
    names = {child.name: child for child in children(folder)}
    if not names and len(inside) > 1 and results is None:
        yield folder, "empty folder"
    if ".faultgraph" in names or {"study.json", "runs"} <= names.keys():
        results = folder
    # A result folder is named once, and not file by file.
    apart = results if results and results.resolve() != inside[0] else None
    for name, child in names.items():
        if HIDDEN.match(name):
            may_be_data = not SYSTEM_FILE.match(name) and (child.is_dir() or child.suffix.lower() in READERS)
            yield (child, "hidden") if may_be_data else (apart or child, NO_RECORDING)
        elif child.is_dir():
            if (place := child.resolve()) in inside:
                yield child, "link to a folder above it"
            elif place == cache_folder() or (child / "pyvenv.cfg").exists():
                yield child, NO_RECORDING
            else:
                yield from _sort_out(child, (*inside, place), results)
        elif _is_other(child) or (results and RESULT_FILE.fullmatch(child.relative_to(results).as_posix())):
            yield apart or child, NO_RECORDING
        elif child.suffix.lower() not in READERS and not child.exists():
            yield child, "link that leads nowhere"
        else:
            yield child, "in a result folder" if apart else ""


def _is_other(file: Path) -> bool:
    """Whether a file is a document or a note. Where its name leaves that open, its content decides."""
    if DOCUMENT.fullmatch(file.name):
        return True
    suffix = file.suffix.lower()
    may_be_note = suffix not in READERS or (NOTE.fullmatch(file.name) and READERS[suffix] is read_text)
    if not may_be_note or not file.is_file():
        return False
    try:
        # A binary file of no known format is kept, so that it is refused and not lost.
        with file.open("rb") as start:
            head = start.read(4096)
        return b"\0" not in head and (len(head) < 64 or not holds_numbers(file))
    except OSError:
        return False  # reading it reports why


def read_folder(folder: Path, recordings: list[Path]) -> list[Entry]:
    """The `recordings` that lie in class folders, labelled by those."""
    parts = {path: path.parts[len(folder.parts) :] for path in recordings}
    loose, deep = [p[0] for p in parts.values() if len(p) == 1], [p for p in parts.values() if len(p) > 3]
    files = [p for p in parts.values() if len(p) in (2, 3)] or deep
    if not files:
        found = f"Nothing gives a label to {listing(loose, 3)} in" if loose else "There are no recordings in"
        raise DataError(f"{found} {folder}. {LAYOUTS}")
    by_depth = {len(file): "/".join(file) for file in reversed(files)}
    if set(by_depth) not in ({2}, {3}):
        raise DataError(
            f"{folder} has files at depths that fit no layout: {listing(by_depth.values())}. {LAYOUTS}"
        )
    log_passed_over(loose, "in no class folder")
    log_passed_over(
        [*map("/".join, deep)], "deeper than CONDITION/LABEL/FILE, so move it up or write a manifest.csv"
    )
    entries = []
    for path, file in parts.items():
        if len(file) in by_depth:
            *condition, label, _ = (unicodedata.normalize("NFC", part).strip() for part in file)
            entries.append(Entry(path, "/".join(file), label, condition[0] if condition else "all"))
    refuse_near_twins(entries, str(folder))
    return entries


def refuse_near_twins(entries: list[Entry], source: str) -> None:
    """Refuses `Healthy` beside `healthy`, which is more often a slip than two classes."""
    for column in ("label", "condition", "specimen"):
        spellings: dict[str, Entry] = {}
        for entry in entries:
            if (name := getattr(entry, column)) is None:
                continue
            first = spellings.setdefault(fold(name), entry)
            if getattr(first, column) != name:
                raise DataError(
                    f"{source}: the {column} is {getattr(first, column)!r} for {first.name} but {name!r} for "
                    f"{entry.name}. Spell them alike if they are the same, and more differently if not."
                )
