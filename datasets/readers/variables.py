"""From a file's named arrays and numbers to a recording. All formats but plain text come through here."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.readers import axes
from faultgraph.datasets.readers.request import MAX_CHANNELS, SPECTRUM, Request, Signal, distinct

Key = tuple[str, ...]

# Beside a real signal, a vector shorter than this is a setting, such as a position or a date.
SHORTEST_SIGNAL = 16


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


@dataclass
class Variables:
    """What a file holds. A key is the path to a value, and a rate applies to the signals nearest to it."""

    separator: str = "/"
    vectors: list[tuple[Key, Any]] = field(default_factory=list)
    rates: list[tuple[Key, float]] = field(default_factory=list)
    spectra: set[Key] = field(default_factory=set)
    others: list[str] = field(default_factory=list)

    def add(self, key: Key, value: Any) -> None:
        """Sorts any value into signals, rates and the rest."""
        name = self.separator.join(key)
        if not hasattr(value, "shape"):
            value = np.asarray(value if isinstance(value, int | float | str) else None)
        sizes = [size for size in value.shape if size != 1]
        if not sizes and value.dtype.kind in "iufU":
            self.add_setting(key, np.asarray(value[()]).item())
        elif value.dtype.kind not in "biufcmM" or not sizes or 0 in sizes or hasattr(value, "nnz"):
            self.others.append(name)
        elif len(sizes) > 2 or (len(sizes) == 2 and min(sizes) > MAX_CHANNELS):
            shape = " x ".join(map(str, sizes))
            self.others.append(
                f"{name} ({shape}, but a recording is time by at most {MAX_CHANNELS} channels)"
            )
        else:
            self._add_lines(key, value)

    def add_setting(self, key: Key, value: Any) -> None:
        self.others.append(self.separator.join(key))
        number = axes.written_number(value) if isinstance(value, str) else value
        if key and isinstance(number, int | float) and (rate := axes.rate_named(key[-1], number)):
            self.rates.append((key[:-1], rate))

    def _add_lines(self, key: Key, array: Any) -> None:
        axis = int(np.argmax(array.shape))
        indices = list(np.ndindex(*array.shape[:axis], *array.shape[axis + 1 :]))
        lines = [Line(array, index, axis) for index in indices]
        if len(lines) == 1:
            self.vectors.append((key or ("signal",), lines[0]))
            return
        for place, line in enumerate(lines):
            if place == 0 and len(line) >= SHORTEST_SIGNAL and _axis("", line) == "time":
                self.vectors.append(((*key[:-1], "time"), line))
            else:
                self.vectors.append(((*key[:-1], f"{key[-1] if key else 'signal'}[{place}]"), line))

    def read(self, request: Request) -> Recording:
        vectors = self.vectors
        if request.channels is None and any(len(values) > 4 * SHORTEST_SIGNAL for _, values in vectors):
            vectors = [(key, values) for key, values in vectors if len(values) >= SHORTEST_SIGNAL]
        found: dict[axes.Axis | None, list[tuple[Key, Any]]] = {}
        for key, values in vectors:
            found.setdefault(_axis(key[-1], values) if len(vectors) > 1 else None, []).append((key, values))
        signals = found.get(None) or found.get("counter", [])
        if request.channels is not None:
            # Settings go last, so that an index counts the same signals as the list that an error gave.
            signals.sort(key=lambda signal: len(signal[1]) < SHORTEST_SIGNAL)
        names = distinct([self.separator.join(key) for key, _ in signals])
        if signals and all(self._is_spectrum(*signal, found) for signal in signals):
            raise DataError(SPECTRUM)
        clocks, chosen = found.get("time", []), []
        for place in request.choose(names, [*self.others, *(key[-1] for key, _ in clocks)]):
            key, values = signals[place]
            if self._is_spectrum(key, values, found):
                raise DataError(f"{names[place]} {SPECTRUM}")
            chosen.append(Signal(names[place], values, *self._rate(key, len(values), clocks)))
        return request.gather(chosen)

    def _is_spectrum(
        self, key: Key, values: Any, found: dict[axes.Axis | None, list[tuple[Key, Any]]]
    ) -> bool:
        def along(axis: axes.Axis) -> bool:
            return any(len(other) == len(values) for _, other in found.get(axis, []))

        return key in self.spectra or (along("frequency") and not along("time"))

    def _rate(self, key: Key, length: int, clocks: list[tuple[Key, Any]]) -> tuple[float | None, bool]:
        # A rate that stands with other signals, and not with this one, is theirs.
        foreign = {other[:depth] for other, _ in self.vectors for depth in range(len(other) + 1)}
        foreign -= {key[:depth] for depth in range(len(key) + 1)}
        stated = axes.agreed(_nearest(key, [pair for pair in self.rates if pair[0] not in foreign]))
        fitting = [(place[:-1], (place[-1], times)) for place, times in clocks if len(times) == length]
        for name, times in _nearest(key, fitting):
            unit = axes.seconds_in(name)
            rate, uneven = axes.rate_from_times(*axes.probe(times), unit)
            if uneven or (rate and (unit or not stated)):
                return rate, uneven
        return stated, False


def _nearest(key: Key, placed: list[tuple[Key, Any]]) -> Iterator[Any]:
    """The values whose place shares the longest path with `key`."""

    def closeness(place: Key) -> tuple[int, bool]:
        shared = sum(key[:depth] == place[:depth] for depth in range(1, len(place) + 1))
        return shared, shared == len(place)

    best = max((closeness(place) for place, _ in placed), default=None)
    return (value for place, value in placed if closeness(place) == best)


def _axis(name: str, values: Any) -> axes.Axis | None:
    head = np.asarray(values[:256])
    if head.dtype.kind in "mM":
        return "time"
    return None if head.dtype.kind == "c" else axes.axis_of(name, head.astype(np.float64))
