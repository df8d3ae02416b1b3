"""manifest.csv, as people type it and spreadsheets save it."""

import csv
import io
import logging
import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import fold, listing, problem_list, words
from faultgraph.datasets.readers import READERS, WORKBOOKS, axes, check_file, translated_errors
from faultgraph.datasets.readers.decoding import decode
from faultgraph.datasets.readers.tables import SHORTEST_WINDOW
from faultgraph.datasets.readers.text import sheet_text
from faultgraph.datasets.sources.entry import MAX_FILES, Entry
from faultgraph.datasets.sources.folder import LAYOUTS, children, refuse_near_twins

log = logging.getLogger(__name__)

MAX_BYTES = 64 << 20
MAX_TITLE_ROWS = 100
# Each column's spellings, without spaces and punctuation. The first that a header has is the one read.
COLUMNS = {
    "file": ("file", "filename", "filepath", "path", "files"),
    "label": ("label", "class", "labels"),
    "condition": ("condition", "conditions"),
    "specimen": ("specimen", "specimens"),
    "sample_rate_hz": ("sampleratehz", "samplerate", "samplingratehz", "samplingrate", "samplingfrequency"),
    "channel": ("channel", "channels"),
}
# These are checked only when a study needs them, since a manifest may use the headings for anything.
METADATA = {
    "speed_rpm": ("speedrpm", "shaftspeedrpm", "rpm"),
    "bearing_type": ("bearingtype", "bearingdesignation"),
    "rig": ("rig", "testrig"),
}
SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)")
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")
NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "unknown", "-", "?"}


def find_manifest(folder: Path) -> Path | None:
    found = {child.name.lower(): child for child in children(folder)}
    names = (f"manifest{suffix}" for suffix in (".csv", ".tsv", ".csv.txt", *WORKBOOKS))
    return next((found[name] for name in names if name in found), None)


def read_manifest(path: Path, labelled: bool = True) -> list[Entry]:
    """The files that a manifest lists. Unless they must be `labelled`, a missing label is empty."""
    required = ["file", "label"] if labelled else ["file"]
    try:
        rows = list(_rows(path, required))
    except DataError as error:
        raise DataError(f"The manifest {path} {error}") from error
    if not rows:
        raise DataError(f"The manifest {path} lists no files.")
    files = FileFinder(path.parent)
    required += ["condition"] * any(row.get("condition") for _, row in rows)
    entries, problems = [], []
    listed: dict[object, int] = {}
    for line, row in rows:
        try:
            entry = _entry(row, files, required)
            if (earlier := listed.setdefault((entry.path, entry.channels), line)) != line:
                raise DataError(f"repeats {entry.name} from line {earlier}. List each recording once.")
            entries.append(entry)
        except DataError as error:
            problems.append(f"line {line} {error}")
    if problems:
        raise DataError(problem_list(f"The manifest {path} cannot be used:", problems))
    refuse_near_twins(entries, str(path))
    return entries


def _rows(path: Path, required: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    check_file(path)
    if path.suffix.lower() in READERS.keys() - {".csv", ".tsv", ".txt", *WORKBOOKS}:
        raise DataError(f"is one recording, not a list of files. {LAYOUTS}")
    if path.stat().st_size > MAX_BYTES:
        raise DataError(
            f"is larger than {MAX_BYTES >> 20} MB, the limit for a list of up to {MAX_FILES} files."
        )
    with translated_errors(path):
        text = sheet_text(path) if path.suffix.lower() in WORKBOOKS else decode(path.read_bytes())
    lines = io.StringIO(text, newline=None).readlines()
    start, separator, header = _find_header(lines, required)
    places = _column_places(header)
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            line = start + 1 + reader.line_num
            cells = [unicodedata.normalize("NFC", cell).strip() for cell in cells]
            is_comment = cells and cells[0].startswith("#") and (cells[0][1:2] in " #" or not any(cells[1:]))
            if not any(cells) or is_comment or cells == header:
                continue
            if any(cells[len(header) :]):
                raise DataError(
                    f"has more cells on line {line} than its header has names. "
                    f"Put quotes around a value that holds {separator!r}."
                )
            row = {name: cells[place] if place < len(cells) else "" for name, place in places.items()}
            if (row["file"] + row.get("label", "")).strip("-"):  # a row of units has neither
                yield line, row
    except csv.Error as error:
        raise DataError(f"is not valid CSV at line {start + 1 + reader.line_num}: {error}.") from error


def _find_header(lines: list[str], required: list[str]) -> tuple[int, str, list[str]]:
    for place, line in enumerate(lines[:MAX_TITLE_ROWS]):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:65536]], delimiter=separator, skipinitialspace=True), [])
            keys = {"".join(words(cell)) for cell in cells}
            if all(keys & set(COLUMNS[name]) for name in required):
                header = [cell.strip() for cell in cells]
                while not header[-1]:
                    header.pop()
                return place, separator, header
    first = next((line.strip() for line in lines if line.strip()), "")
    hint = " If each row is a window, add a column named label." * (len(words(first)) > SHORTEST_WINDOW)
    columns = f"column{'s' * (len(required) > 1)} {' and '.join(required)}"
    raise DataError(f"needs a header row with the {columns}. It begins with {first[:100]!r}.{hint}")


def _column_places(header: list[str]) -> dict[str, int]:
    keys = ["".join(words(cell)) for cell in header]
    places = {}
    for name, spellings in (COLUMNS | METADATA).items():
        if key := next((spelling for spelling in spellings if spelling in keys), None):
            if keys.count(key) > 1 and name in COLUMNS:
                raise DataError(f"has {keys.count(key)} columns named {name}. Keep one.")
            places[name] = keys.index(key)
    for name in COLUMNS.keys() - places.keys():
        lookalikes = get_close_matches(COLUMNS[name][0], keys, cutoff=0.85)
        lookalikes += [key for key in keys if name == "sample_rate_hz" and key in ("fs", "sr", "rate", "hz")]
        if lookalikes:
            title = header[keys.index(lookalikes[0])]
            log.warning("The manifest's column %r is ignored. If it is meant as %s, rename it.", title, name)
    return places


def is_plain_cell(cell: str) -> bool:
    return not (SPREADSHEET_ERROR.fullmatch(cell) or CONTROL_CHARACTER.search(cell))


def _entry(row: dict[str, str], files: "FileFinder", required: list[str]) -> Entry:
    for name, cell in row.items():
        if name in COLUMNS and not is_plain_cell(cell):
            raise DataError(f"has {cell[:60]!r} as its {name}. Correct the cell, or close its quotes.")
    if missing := [name for name in required if not row[name]]:
        raise DataError(
            f"has no {' and no '.join(missing)} ({listing(filter(None, row.values()))}). Fill it in."
        )
    name = row["file"].replace("\\", "/")
    channels = tuple(filter(None, (channel.strip() for channel in row.get("channel", "").split(";"))))
    specimen = row.get("specimen", "")
    return Entry(
        files.find(name),
        name,
        " ".join(row.get("label", "").split()),
        " ".join(row.get("condition", "").split()) or "all",
        " ".join(specimen.split()) or None,
        _rate(row.get("sample_rate_hz", "")),
        channels or None,
        speed_rpm=row.get("speed_rpm") or None,
        bearing_type=row.get("bearing_type") or None,
        rig=" ".join(row.get("rig", "").split()) or None,
    )


def _rate(cell: str) -> float | None:
    if fold(cell) in NO_VALUE:
        return None
    text = fold(cell).removesuffix("hz").strip()
    value = axes.written_number(text.removesuffix("k").strip())
    if value is None or not 0 < value < 1e15:
        raise DataError(
            f"has the sample rate {cell!r}, which is not clearly one positive number. "
            "Write it in Hz without a thousands separator, as in 12000."
        )
    return axes.tidy(value * 1000) if text.endswith("k") else value


class FileFinder:
    """Finds a listed file even if the manifest spells it in another letter case or Unicode form."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._children = lru_cache(maxsize=None)(self._list)

    def find(self, name: str) -> Path:
        exact = path = self.folder / name
        try:
            if exact.exists():
                return exact.resolve()
            path = self.folder
            for part in Path(name).parts:
                alike = self._children(path).get(fold(part), [])
                path = alike[0] if len(alike) == 1 else path / part
            return path.resolve()
        except (OSError, RuntimeError):
            return exact  # reading it reports why

    @staticmethod
    def _list(folder: Path) -> dict[str, list[Path]]:
        by_name: dict[str, list[Path]] = {}
        for child in folder.iterdir():
            by_name.setdefault(fold(child.name), []).append(child)
        return by_name
