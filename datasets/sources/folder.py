"""Folders laid out as LABEL/FILE or CONDITION/LABEL/FILE."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import fold, listing, natural_key
from faultgraph.datasets.readers import READERS
from faultgraph.datasets.sources.entry import Entry

log = logging.getLogger(__name__)

LAYOUTS = (
    "A data folder holds either manifest.csv, with the columns file and label, or recordings laid out as "
    f"LABEL/FILE or CONDITION/LABEL/FILE ({listing(READERS)})."
)
HIDDEN = re.compile(r"\.|~\$|__MACOSX$|__pycache__$|@eaDir$")
NOT_DATA = re.compile(
    r"(read[ _-]?me|licen[cs]e|copying|citation|changelog)(?![a-z]).*"
    r"|(notes?|source|info|description)(\.txt)?"
    r"|.*\.(md|rst|pdf|docx?|html?|png|jpe?g|gif|svg|json|ya?ml|toml|xml|ini|db|log|py|m|ipynb|tdms_index|pkl|bak)",
    re.IGNORECASE,
)


def visible(folder: Path) -> list[Path]:
    try:
        children = [child for child in folder.iterdir() if not HIDDEN.match(child.name)]
    except OSError as error:
        raise DataError(f"Cannot open the folder {folder}: {error.strerror}.") from error
    return sorted(children, key=lambda child: (natural_key(child.name), child.name))


def files_below(folder: Path, depth: int) -> Iterator[Path]:
    """In natural order. Links are followed, and `depth` ends any loop among them."""
    for child in visible(folder):
        if not child.is_dir():
            yield child
        elif depth > 1:
            yield from files_below(child, depth - 1)


def read_folder(folder: Path) -> list[Entry]:
    files = [path.relative_to(folder) for path in files_below(folder, 4) if not NOT_DATA.fullmatch(path.name)]
    loose = [file.name for file in files if len(file.parts) == 1 and file.suffix.lower() in READERS]
    files = [file for file in files if len(file.parts) > 1]
    if not files:
        found = f"Nothing gives a label to {listing(loose, 3)} in" if loose else "There are no recordings in"
        raise DataError(f"{found} {folder}. {LAYOUTS}")
    by_depth = {len(file.parts): file.as_posix() for file in reversed(files)}
    if set(by_depth) not in ({2}, {3}):
        raise DataError(
            f"{folder} has files at depths that fit no layout: {listing(by_depth.values())}. {LAYOUTS}"
        )
    if loose:
        log.warning("Passed over %s, which no class folder holds.", listing(loose, 5))
    entries = []
    for file in files:
        *condition, label, _ = (unicodedata.normalize("NFC", part).strip() for part in file.parts)
        entries.append(Entry(folder / file, file.as_posix(), label, condition[0] if condition else "all"))
    refuse_near_twins(entries, str(folder))
    return entries


def refuse_near_twins(entries: list[Entry], source: str) -> None:
    """`Healthy` beside `healthy` is far more often a slip than two classes, and neither can be assumed."""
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
