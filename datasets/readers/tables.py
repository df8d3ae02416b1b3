"""Tables that are no plain recording: sensors that take turns in the rows, or a window in each row."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import listing
from faultgraph.datasets.readers.clocks import Axis, ColumnHead, find_axes
from faultgraph.datasets.readers.request import MAX_CHANNELS, WindowTableError

SHORTEST_WINDOW = 32
SPREAD_ROWS = 64
TAG_WORD = re.compile(r"sensor|channel|ch|axis|tag|device|node|source|variable|id")
LABEL_WORD = re.compile(r"labels?|class(es)?|target|fault|category|state|y")
CHANNEL_WORD = re.compile(r"sensor|channel|ch|ai|mic")


def refuse_interleaved(columns: Sequence[ColumnHead], found: Sequence[Axis | None]) -> None:
    """Refuses a table in which a column of tags says which sensor each row is from."""
    for place, column in enumerate(columns):
        is_text, named = column.head.dtype.kind == "U", column.named(TAG_WORD)
        if not is_text and (found[place] or column.rises or not column.whole or (column.name and not named)):
            continue
        head, counts = column.head, Counter(column.head.tolist())
        if not 1 < len(counts) <= len(head) / 3 or "" in counts:
            continue
        if is_text:
            changes = np.count_nonzero(head[1:] != head[:-1])
            is_tag = bool(named) or (changes > 2 * len(counts) and max(counts.values()) < 0.75 * len(head))
        else:
            cyclic = len(counts) <= 8 and np.array_equal(head[len(counts) :], head[: -len(counts)])
            is_tag = "id" in named or (cyclic and set(counts) != {0, 1})
        if is_tag:
            raise _mixed(column.name or place + 1, counts)


def refuse_stacked(columns: Sequence[ColumnHead], spread: Callable[[int], ColumnHead]) -> None:
    """Refuses a table whose sensors stand one below the other. `spread` gives a column's later rows too."""
    for place, column in enumerate(columns):
        is_text, head = column.head.dtype.kind == "U", column.head
        named = column.named(TAG_WORD) and (is_text or {*column.words} <= column.named(TAG_WORD))
        if named and (is_text or column.whole) and head[0] == head[-1] == head[len(head) // 2]:
            tags = [tag for tag, _ in groupby(filter(str, spread(place).head.tolist()))]
            if 1 < len(tags) == len({*tags}) <= SPREAD_ROWS // 2:
                raise _mixed(column.name, tags)


def _mixed(column: object, tags: Iterable[object]) -> DataError:
    return DataError(
        f"mixes the rows of several sensors, which column {column} tells apart "
        f"({listing(map(label_text, tags), 5)}). Give each sensor a column or a file of its own."
    )


def find_windows(columns: Sequence[ColumnHead]) -> tuple[int, list[int]] | None:
    """The column of labels and the columns of points, if each row of the table is a labelled window.

    Points have no names, or one name and a number. The heads should include rows from all over the table.
    """
    if len(columns) <= SHORTEST_WINDOW:
        return None
    stems = [re.sub(r"[\d\W_]+", "", column.name) for column in columns]
    stem = Counter(stems).most_common(1)[0][0]
    points = [p for p, column in enumerate(columns) if stems[p] == stem and column.head.dtype.kind == "f"]
    if len(points) < SHORTEST_WINDOW:
        return None
    variety = len(np.unique(columns[points[len(points) // 2]].head))
    named = [p for p, column in enumerate(columns) if stems[p] != stem and column.named(LABEL_WORD)]
    ends = [p for p in (0, len(columns) - 1) if are_labels(columns[p].head, variety / 2)]
    labels = [p for p in named if are_labels(columns[p].head)] or ends
    points = [p for p in points if p not in labels]
    if not labels:
        return None
    if len(points) <= MAX_CHANNELS and (
        CHANNEL_WORD.fullmatch(stem.lower())
        or {"time", "digit"} & {*find_axes(columns)}
        or runs_downwards(np.stack([columns[p].head for p in points], axis=1))
    ):
        return None
    if len(labels := [p for p in labels if columns[p].words == ["label"]] or labels) > 1:
        found = listing(columns[p].name or p + 1 for p in labels)
        raise WindowTableError(
            f"has a window in each row, but columns {found} could each be its label. Keep one."
        )
    is_index = columns[points[0]].whole and np.median(columns[points[0]].steps) == 1
    return labels[0], points[is_index and not stem :]


def are_labels(values: NDArray[Any], fewer_than: float | None = None) -> bool:
    """Whether these are a few names or whole numbers that recur. With a limit, numbers must also differ."""
    count, is_text = len(np.unique(values)), values.dtype.kind == "U"
    if not is_text and not (values.dtype.kind == "f" and np.all(values == np.round(values))):
        return False
    return count <= max(2, len(values) / 2) and (is_text or fewer_than is None or 1 < count < fewer_than)


def runs_downwards(head: NDArray[np.float64]) -> bool:
    """Whether each row follows from the last, as in a recording, more than each column does."""
    if len(head) <= 16:
        return False
    with np.errstate(all="ignore"):
        scaled = np.nan_to_num((head - head.mean(0)) / head.std(0))
    down, across = np.mean(scaled[1:] * scaled[:-1]), np.mean(scaled[:, 1:] * scaled[:, :-1])
    return bool(abs(down) > max(0.3, abs(across)))


def label_text(value: object) -> str:
    """A label as text, with `1.0` written as `1`."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.removesuffix(".0") if isinstance(value, float) else " ".join(text.split())
