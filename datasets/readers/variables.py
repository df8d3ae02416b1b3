"""From a file's named arrays and numbers to a recording. All formats but plain text come through here."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import words
from faultgraph.datasets.readers import axes, clocks, tables
from faultgraph.datasets.readers.request import MAX_CHANNELS, SPECTRUM, Request, Signal, distinct

Key = tuple[str, ...]

# Beside a real signal, a vector shorter than this is a setting, such as a position or a date.
SHORTEST_SIGNAL = 16
HEAD = 256


@dataclass(frozen=True)
class Line:
    """One line of an array along its longest axis, read only when it is sliced."""

    array: Any
    index: tuple[int, ...]
    axis: int

    def __len__(self) -> int:
        return int(self.array.shape[self.axis])

    def __getitem__(self, part: Any) -> Any:
        return self.array[(*self.index[: self.axis], part, *self.index[self.axis :])]


@dataclass(frozen=True, eq=False)
class Vector:
    """A run of values under the path `key`. If it is a line of a matrix, `matrix` is that one's key."""

    key: Key
    values: Any
    matrix: Key | None = None

    @property
    def length(self) -> int:
        return len(self.values)

    @cached_property
    def column(self) -> clocks.ColumnHead:
        unnamed = self.matrix is not None and self.length >= SHORTEST_SIGNAL
        return clocks.ColumnHead("" if unnamed else self.key[-1], _comparable(self.values[:HEAD]))

    def spread_column(self) -> clocks.ColumnHead:
        """The first values and some from all over, since a table of windows may be sorted by its labels."""
        later = np.arange(HEAD, self.length, 1 + self.length // tables.SPREAD_ROWS)
        positions = np.concatenate([np.arange(min(HEAD, self.length)), later])
        return clocks.ColumnHead(self.key[-1], _comparable(axes.values_at(self.values, positions)))

    def labels(self) -> Iterable[str]:
        return map(tables.label_text, np.asarray(self.values[:]).tolist())


@dataclass
class Variables:
    """What a file holds. A key is the path to a value, and a rate applies to the signals nearest to it.

    `refusals` says why a vector cannot be read as a signal, should it be chosen.
    """

    separator: str = "/"
    vectors: list[Vector] = field(default_factory=list)
    texts: list[Vector] = field(default_factory=list)
    matrices: list[Any] = field(default_factory=list)
    rates: list[tuple[Key, float]] = field(default_factory=list)
    refusals: dict[Key, str] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)

    def add(self, key: Key, value: Any) -> None:
        """Sorts any value into signals, rates and the rest."""
        name = self.separator.join(key)
        if not hasattr(value, "shape"):
            value = np.asarray(value if isinstance(value, int | float | str) else None)
        sizes = [size for size in value.shape if size != 1]
        if not sizes and value.dtype.kind in "iufUSO":
            self.add_setting(key, np.asarray(value[()]).item())
        elif value.dtype.kind not in "biufcmM" or not sizes or 0 in sizes or hasattr(value, "nnz"):
            self.others.append(name)
            if key and value.dtype.kind in "USO" and len(value.shape) == 1:
                self.texts.append(Vector(key, value))
        elif len(sizes) > 2 or (len(sizes) == 2 and min(sizes) > MAX_CHANNELS):
            shape = " x ".join(map(str, sizes))
            self.others.append(
                f"{name} ({shape}, but a recording is time by at most {MAX_CHANNELS} channels)"
            )
        else:
            self._add_lines(key, value)
        if len(sizes) == 2 and value.dtype.kind in "iuf":
            self.matrices.append(value)

    def add_setting(self, key: Key, value: Any) -> None:
        self.others.append(self.separator.join(key))
        if key and isinstance(value, str | bytes | int | float) and (rate := axes.rate_named(key[-1], value)):
            self.rates.append((key[:-1], rate))

    def _add_lines(self, key: Key, array: Any) -> None:
        axis = int(np.argmax(array.shape))
        indices = list(np.ndindex(*array.shape[:axis], *array.shape[axis + 1 :]))
        *path, name = key or ("signal",)
        lines = [Line(array, index, axis) for index in indices]
        if len(lines) == 1:
            self.vectors.append(Vector((*path, name), lines[0]))
        else:
            self.vectors += [Vector((*path, f"{name}[{p}]"), line, key) for p, line in enumerate(lines)]

    def read(self, request: Request) -> Recording:
        if read_windows := self._windows():
            return request.gather_windows(read_windows, axes.agreed(rate for _, rate in self.rates))
        vectors = self.vectors
        if request.channels is None and any(one.length > 4 * SHORTEST_SIGNAL for one in vectors):
            vectors = [one for one in vectors if one.length >= SHORTEST_SIGNAL]
        found = self._find_axes(vectors) if len(vectors) + len(self.texts) > 1 else {}
        signals = [one for one in vectors if not found.get(one)]
        signals = signals or [one for one in vectors if found[one] == "counter"]
        if request.channels is not None:
            # Settings go last, so that an index counts the same signals as the list that an error gave.
            signals.sort(key=lambda signal: signal.length < SHORTEST_SIGNAL)
        names = distinct([self.separator.join(signal.key) for signal in signals])

        def refusal(signal: Vector) -> str | None:
            along = {axis for other, axis in found.items() if axis and other.length == signal.length}
            is_spectrum = "frequency" in along and not {"time", "digit"} & along
            return SPECTRUM if is_spectrum else self.refusals.get(signal.key)

        if signals and all(refusal(signal) == SPECTRUM for signal in signals):
            raise DataError(SPECTRUM)
        chosen = []
        for place in request.choose(names, [*self.others, *(one.key[-1] for one in found if found[one])]):
            if reason := refusal(signal := signals[place]):
                raise DataError(f"{names[place]} {reason}")
            chosen.append(Signal(names[place], signal.values, *self._timing(signal, found)))
        return request.gather(chosen)

    def _find_axes(self, vectors: list[Vector]) -> dict[Vector, clocks.Axis | None]:
        """Each matrix is judged as a table, and so are the vectors of one length that stand together."""
        groups: dict[object, list[Vector]] = {}
        for vector in vectors:
            groups.setdefault((vector.key[:-1], vector.matrix, vector.length), []).append(vector)
        found: dict[Vector, clocks.Axis | None] = {}
        for group in groups.values():
            length, table = group[0].length, [vector.column for vector in group]
            found |= zip(group, roles := clocks.find_axes(table), strict=True)
            tags = [text for text in self.texts if text.length == length >= SHORTEST_SIGNAL]
            if len(every := group + tags) > 1:
                table += [text.column for text in tags]
                tables.refuse_interleaved(table, roles + [None] * len(tags))
                tables.refuse_stacked(table, lambda place: every[place].spread_column())
        return found

    def _timing(self, signal: Vector, found: dict[Vector, clocks.Axis | None]) -> tuple[float | None, bool]:
        if not self.rates and not any(found.values()):
            return None, False
        # A rate that stands with other signals, and not with this one, is theirs.
        key = signal.key
        foreign = {other.key[:depth] for other in self.vectors for depth in range(len(other.key) + 1)}
        foreign -= {key[:depth] for depth in range(len(key) + 1)}
        stated = axes.agreed(_nearest(key, [pair for pair in self.rates if pair[0] not in foreign]))
        fitting = [one for one in found if one.length == signal.length]
        near = {*_nearest(key, [(one.key[:-1], one) for one in fitting if found[one] in ("time", "digit")])}
        if not near:
            return stated, False
        table = [one for one in fitting if one in near or one is signal or not found[one]]
        places = clocks.clock_of(table.index(signal), [v.column for v in table], [found[v] for v in table])
        return clocks.timing([table[p].values for p in places], table[places[-1]].column.seconds, stated)

    def _windows(self) -> Callable[[], tuple[list[Any], Iterable[str]]] | None:
        """What reads the file's windows, if it has labels beside many columns or beside one matrix."""
        named = [one for one in self.vectors + self.texts if one.matrix is None]
        if len(named) <= tables.SHORTEST_WINDOW and len(self.matrices) != 1:
            return None
        labels = [one for one in named if any(map(tables.LABEL_WORD.fullmatch, words(one.key[-1])))]
        if labels and len(named) > tables.SHORTEST_WINDOW and len({one.length for one in named}) == 1:
            found = tables.find_windows([one.spread_column() for one in named])
            return found and (lambda: ([named[p].values for p in found[1]], named[found[0]].labels()))
        if not len(labels) == len(self.matrices) == 1:
            return None
        matrix, count = self.matrices[0], labels[0].length
        points = matrix.size // count if count in matrix.shape else 0
        if points < tables.SHORTEST_WINDOW or not tables.are_labels(labels[0].spread_column().head):
            return None
        matrix = np.squeeze(matrix)
        rows = matrix if len(matrix) == count else matrix.T
        if points <= MAX_CHANNELS and tables.runs_downwards(rows[:HEAD]):
            return None
        return lambda: (list(rows.T), labels[0].labels())


def _nearest(key: Key, placed: list[tuple[Key, Any]]) -> Iterator[Any]:
    """The values whose place shares the longest path with `key`."""

    def closeness(place: Key) -> tuple[int, bool]:
        shared = sum(key[:depth] == place[:depth] for depth in range(1, len(place) + 1))
        return shared, shared == len(place)

    best = max((closeness(place) for place, _ in placed), default=None)
    return (value for place, value in placed if closeness(place) == best)


def _comparable(values: Any) -> Any:
    """Real numbers as float64 and text as str."""
    array = np.asarray(values)
    if array.dtype.kind in "SO":
        return np.array([*map(tables.label_text, array)], str)
    return array.astype(np.float64) if array.dtype.kind in "biuf" else array
