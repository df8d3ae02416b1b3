"""Choosing channels among a file's signals, and gathering them into a recording."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

import numpy as np

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import allocate, blocks
from faultgraph.datasets.names import fold, listing, words
from faultgraph.datasets.resampling import same_rate

Channel = str | int
Channels = Channel | Sequence[Channel]

MAX_CHANNELS = 256
SPECTRUM = "is a spectrum, not a time signal. Export the time waveform."


class WindowTableError(DataError):
    """A recording was asked for, and the file is a table of labelled windows."""


@dataclass(frozen=True)
class Signal:
    """A file's channel. `values` needs only a length and slices, so it can stay there until copied."""

    name: str
    values: Any
    rate: float | None = None
    uneven: bool = False


@dataclass(frozen=True)
class Request:
    """What the caller wants from a file.

    `on_disk` keeps the values in scratch files, whatever their size. `windows` accepts a table of windows.
    """

    channels: tuple[Channel, ...] | None = None
    dtype: type[np.floating] = np.float64
    on_disk: bool = False
    windows: bool = False

    def choose(self, names: Sequence[str], others: Sequence[str] = ()) -> list[int]:
        """Positions of the wanted channels in `names`. `others` is whatever else the file holds."""
        if not names:
            raise DataError("holds no signal" + (f". It holds: {listing(others)}." if others else "."))
        if self.channels is None:
            if len(names) > 1:
                raise DataError(
                    f"holds {len(names)} signals, so name the channels to read: {listing(names)}."
                )
            return [0]
        chosen = [_find(channel, names, others) for channel in self.channels]
        if len(set(chosen)) < len(chosen):
            raise DataError(f"the channels {listing(self.channels)} name one signal twice.")
        return chosen

    def gather(self, signals: Sequence[Signal]) -> Recording:
        first = signals[0]
        length = len(first.values)
        if not all(same_rate(signal.rate, first.rate) and len(signal.values) == length for signal in signals):
            found = (
                f"{signal.name} ({len(signal.values)} points"
                + (f" at {signal.rate:g} Hz)" if signal.rate else ")")
                for signal in signals
            )
            raise DataError(
                f"its channels differ in rate or length: {listing(found)}. Choose ones that agree."
            )
        if length == 0:
            raise DataError("holds no samples.")
        samples = allocate((len(signals), length), self.dtype, self.on_disk)
        for block in blocks(length):
            for signal, row in zip(signals, samples, strict=True):
                _copy_finite(signal, block, row[block])
        names = tuple(signal.name for signal in signals)
        return Recording(samples, first.rate, names, any(signal.uneven for signal in signals))

    def gather_windows(
        self, read: Callable[[], tuple[Sequence[Any], Iterable[str]]], rate: float | None
    ) -> Recording:
        """A table of windows, of which `read` gives the columns of points and the labels."""
        if not self.windows:
            raise WindowTableError(
                "is a table with a labelled window in each row, so it is a data set and no recording. "
                "Give its path to --data or load_dataset."
            )
        columns, labels = read()
        by_column = self.gather([Signal(f"column {p + 1}", values, rate) for p, values in enumerate(columns)])
        samples = allocate(by_column.samples.shape[::-1], self.dtype)
        samples[:] = by_column.samples.T
        return replace(by_column, samples=samples, channels=("signal",), labels=tuple(labels))


def as_channels(channels: Channels | None) -> tuple[Channel, ...] | None:
    if channels is None:
        return None
    several = isinstance(channels, Iterable) and not isinstance(channels, str | bytes)
    given: list[Any] = list(channels) if several else [channels]  # type: ignore[arg-type]
    if not given or not all(isinstance(one, str | Integral) and not isinstance(one, bool) for one in given):
        raise DataError(f"A channel is a name or an index from 0, got {channels!r}.")
    return tuple(str(one) if isinstance(one, str) else int(one) for one in given)


def distinct(names: Sequence[str]) -> list[str]:
    """Numbers the names that occur more than once."""
    total, seen = Counter(names), Counter[str]()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if total[name] == 1 else f"{name} #{seen[name]}")
    return result


def _copy_finite(signal: Signal, block: slice, output: np.ndarray) -> None:
    values = signal.values[block]
    start = 0
    # Arrow keeps a column in chunks, and joining them first would copy it twice.
    for chunk in getattr(values, "chunks", None) or [values]:
        if np.iscomplexobj(chunk := np.asarray(chunk)):
            raise DataError(f"{signal.name} holds complex numbers, so it {SPECTRUM}")
        with np.errstate(over="ignore", invalid="ignore"):
            output[start : start + len(chunk)] = chunk
        start += len(chunk)
    if start != len(output):
        raise DataError(f"is cut short in {signal.name}. Copy or export it again.")
    if not (finite := np.isfinite(output)).all():
        place = int(finite.argmin())
        kind = "NaN" if np.isnan(output[place]) else "infinite or too large"
        raise DataError(
            f"point {block.start + place + 1} of {signal.name} is {kind}. "
            "Repair it, or cut the recording there."
        )


def _find(channel: Channel, names: Sequence[str], others: Sequence[str]) -> int:
    if isinstance(channel, str):
        for matches in _tests(channel):
            found = [place for place, name in enumerate(names) if matches(name)]
            if len(found) == 1:
                return found[0]
            if found:
                raise DataError(
                    f"channel {channel!r} fits several signals: {listing(names[place] for place in found)}. "
                    "Name one in full."
                )
    if re.fullmatch(r"[0-9]{1,9}", str(channel).strip()) and int(channel) < len(names):
        return int(channel)
    namesake = "".join(f" It also holds {other}." for other in others if other.startswith(f"{channel} ("))
    raise DataError(f"has no channel {channel!r}. It has: {listing(names)}.{namesake}")


def _tests(channel: str) -> Iterator[Callable[[str], bool]]:
    """From the strictest reading of a channel's name to the loosest. `a|b` means a, or failing that b."""
    yield channel.__eq__
    for option in dict.fromkeys([channel, *channel.split("|")]):
        yield from _loose_tests(fold(option))


def _loose_tests(option: str) -> Iterator[Callable[[str], bool]]:
    yield lambda name: fold(name) == option
    if option.isdigit() or not words(option):
        return
    if "*" in option:
        yield lambda name: fnmatchcase(fold(name), option.replace("[", "[[]"))
        return
    phrase = f" {' '.join(words(option))} "

    def spaced(name: str) -> str:
        with_unit = any(bracket in option for bracket in "([")
        return f" {' '.join(words(name if with_unit else re.sub(r'[(][^()]*[)]', '', name)))} "

    yield lambda name: spaced(name) == phrase
    yield lambda name: spaced(name).endswith(phrase)
    yield lambda name: phrase in spaced(name)
