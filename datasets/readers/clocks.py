"""Telling a table's clocks and other axes from its signals, by one rule for every format."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.names import words
from faultgraph.datasets.readers import axes

# A `digit` is one of the columns over which a clock is split, such as its minutes.
Axis = Literal["time", "digit", "counter", "frequency"]

WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[a-zA-Z])(?=\d)")
TIME_WORD = re.compile(
    r"time.*|.*time|.*zeit.*|temps|tempo|tiempo|tijd|.*时间.*|elapsed|epoch|unix|ticks?|clock|stamp|tout|tvec"
    r"|.*時間.*|時刻|시간|время|czas|čas|aika|zaman"
)
DATE_WORD = re.compile(r"years?|months?|days?|date|hours?|hr|hh|mm|ss")
COUNTER_WORD = re.compile(
    r"[xni]|index|idx|id|no|nr|samples?|row|unnamed|point|count(er)?|seq(uence)?|packet|frame"
)
FREQUENCY_WORD = re.compile(r"freqs?|frequenc(y|ies)|frequenz|fréquence|frecuencia|频率")


@dataclass(frozen=True, eq=False)
class ColumnHead:
    """A column's name and unit, which may be empty, and its first values: float64, dates or text."""

    name: str
    head: NDArray[Any]
    unit: str = ""

    @cached_property
    def words(self) -> list[str]:
        return words(re.sub(WORD_BREAK, " ", self.name))

    @cached_property
    def seconds(self) -> float | None:
        """The unit of time that the column states."""
        return axes.seconds_in(re.sub(WORD_BREAK, " ", self.name), self.unit)

    @cached_property
    def steps(self) -> NDArray[np.float64]:
        finite = self.head[np.isfinite(self.head)] if self.head.dtype.kind == "f" else np.empty(0)
        return finite[1:] - finite[:-1]

    @cached_property
    def rises(self) -> bool:
        """Whether it seldom falls, as a clock does only when it starts again."""
        return 10 * int(np.count_nonzero(self.steps < 0)) < len(self.steps)

    @cached_property
    def whole(self) -> bool:
        return self.head.dtype.kind == "f" and self.head[-1].is_integer() and not np.modf(self.head)[0].any()

    def named(self, pattern: re.Pattern[str]) -> set[str]:
        return set(filter(pattern.fullmatch, self.words))


def find_axes(columns: Sequence[ColumnHead]) -> list[Axis | None]:
    """The axis that each of a table's columns is, or None for a signal."""
    if not any(column.rises or column.head.dtype.kind in "mM" or len(column.head) < 2 for column in columns):
        return [None] * len(columns)
    # Signals have names such as `X097_DE_time` too, and then the word says nothing of their neighbours.
    signal_words = {word for column in columns if not column.rises for word in column.named(TIME_WORD)}
    found: list[Axis | None] = []
    for column in columns:
        leads = len(columns) > 1 and all(axis == "counter" for axis in found)
        found.append(_axis_by_name(column, signal_words) or _axis_by_values(column, leads))
    if all(found) and found[0] == "time":  # a ramp may be what was recorded
        found[1:] = [axis if column.name else None for column, axis in zip(columns, found, strict=True)][1:]
    digits = _split_clock(columns)
    found[digits] = ["digit"] * len(found[digits])
    return found


def _axis_by_name(column: ColumnHead, signal_words: set[str]) -> Axis | None:
    if column.head.dtype.kind in "mM":
        return "time"
    if not column.name or not (column.rises or len(column.head) < 2):
        return None
    steps, times = column.steps, column.named(TIME_WORD)
    plain = [word for word in column.words if word not in axes.SECONDS | axes.HERTZ and word != "in"]
    if len(plain) == 1 and times:
        return "time"
    is_date = all(map(DATE_WORD.fullmatch, plain)) if plain else column.seconds and not steps.any()
    if is_date and (column.whole or plain == ["date"]):  # a spreadsheet's date is a number of days
        return "counter"
    if np.count_nonzero(steps > 0) <= 5 * np.count_nonzero(steps < 0):
        return None
    in_hertz = bool({"hz", "khz"} & {*column.words, *words(column.unit)})
    if steps.min() > 0 and (column.named(FREQUENCY_WORD) or plain == ["f"] or (in_hertz and len(plain) < 2)):
        return "frequency"
    if times - signal_words or column.words == ["x", "value"] or (column.seconds and not plain):
        return "time"
    counts = column.whole and np.median(steps) == 1 and plain and COUNTER_WORD.fullmatch(plain[-1])
    return "counter" if counts and (len(plain) == 1 or len(plain[-1]) > 1) else None


def _axis_by_values(column: ColumnHead, leads: bool) -> Axis | None:
    """The less a name says, the more regular the values must be, since a sensor may drift upwards too."""
    steps = column.steps
    if not column.rises or not steps.any() or steps.min() < 0:
        return None
    start, step = column.head[0], steps.mean()
    if start > axes.EARLIEST_UNIX_TIME:
        return "time"
    off_line = np.abs(np.cumsum(steps - step)).max()
    even, from_zero = steps.max() <= 1.5 * steps.min(), abs(start) <= 2 * step
    jittery = np.mean(np.abs(steps / step - 1) <= 0.6) > 0.9 or off_line <= steps.max()
    steady = even or (jittery and np.count_nonzero(steps) >= 8 and (column.whole or from_zero))
    if column.words[:1] in (["t"], ["ts"]):  # it may be a temperature
        alone = len(column.words) == 1 and column.name.islower()
        return "time" if alone or (steady and (leads or from_zero or column.seconds)) else None
    if column.seconds:
        return "time" if steady else None
    if column.words and not COUNTER_WORD.fullmatch(words(column.name)[0]):
        exact = leads and 0 <= start <= 1.01 * step and len(steps) >= 16 and off_line < 0.01 * step
        return "counter" if exact and not column.named(TIME_WORD) else None
    if not steady or not (column.words or leads or (from_zero and len(steps) >= 16)):
        return None
    return "counter" if column.whole else "time" if len(steps) > 1 else None


def _split_clock(columns: Sequence[ColumnHead]) -> slice:
    """Neighbouring columns that count as a clock's digits do: each moves only when the next starts again."""
    first = 0
    for place, column in enumerate([*columns, None]):
        if column is not None and _may_be_digit(column):
            steps = column.steps
            if column.whole and np.count_nonzero(steps) <= 0.5 * len(steps):
                continue
            forward = steps[steps >= 0]
            counts = len(forward) > 0.7 * len(steps) and 0 < forward.max() < 3 * forward.mean()
            if (
                counts
                and place > first
                and (first == 0 or column.name)
                and np.array_equal(columns[place - 1].steps != 0, steps < 0)
            ):
                return slice(first, place + 1)
        if (
            place - first >= 3
            and (first == 0 or columns[first].name)
            and _is_time_of_day(*columns[place - 3 : place])
        ):
            return slice(first, place)
        first = place + 1
    return slice(0)


def _may_be_digit(column: ColumnHead) -> bool:
    named = not column.name or column.seconds or column.named(DATE_WORD) or column.words in (["h"], ["m"])
    return bool(named and len(column.steps) >= 8 and column.head.min() >= 0)


def _is_time_of_day(hours: ColumnHead, minutes: ColumnHead, seconds: ColumnHead) -> bool:
    """Whether three slow columns are a clock without a fraction, and not digital channels."""
    in_range = hours.head.max() < 24 and 1 < max(minutes.head.max(), seconds.head.max()) < 61
    ticks = bool(np.isin(seconds.steps % 60, (0, 1)).all())
    return in_range and ticks and np.array_equal(minutes.steps != 0, seconds.steps < 0)


def clock_of(signal: int, columns: Sequence[ColumnHead], found: Sequence[Axis | None]) -> list[int]:
    """The columns that time a signal: a split clock, or the clock that is named or placed nearest to it."""
    if digits := [place for place, axis in enumerate(found) if axis == "digit"]:
        return digits

    def merit(place: int) -> tuple[object, ...]:
        clock = columns[place]
        has_unit = bool(clock.seconds or not clock.whole or clock.head[0] > axes.EARLIEST_UNIX_TIME)
        alike = len({*clock.words} & {*columns[signal].words} - {*axes.SECONDS, *clock.named(TIME_WORD)})
        nearness = -found[place:signal].count(None) if place < signal else -len(found)
        return has_unit, alike, nearness, np.count_nonzero(clock.steps), bool(clock.seconds)

    clocks = [place for place, axis in enumerate(found) if axis == "time"]
    return [max(clocks, key=merit)] if len(clocks) > 1 else clocks


def timing(clock: Sequence[Any], unit: float | None, stated: float | None) -> tuple[float | None, bool]:
    """The rate and whether times are uneven, from a clock's whole columns and the file's stated rate."""
    if not clock:
        return stated, False
    positions, times = axes.probe(clock[-1])
    if len(clock) > 1:
        times, unit = _join_digits([axes.probe(column)[1] for column in clock[:-1]], times, unit)
    rate, uneven = axes.rate_from_times(positions, times, unit)
    return (rate, uneven) if uneven or (rate and (unit or not stated)) else (stated, False)


def _join_digits(
    coarse: list[NDArray[Any]], fine: NDArray[Any], unit: float | None
) -> tuple[NDArray[Any], float | None]:
    """Times and their unit, from hours, minutes and seconds or Unix seconds, and perhaps their fraction."""
    is_unix = coarse[-1][0] > axes.EARLIEST_UNIX_TIME
    carried, digits = np.ptp(coarse[-1]) > 0, math.ceil(math.log10(fine.max() + 1))
    if not carried and (unit or (len(coarse) < 3 and not is_unix)):
        return fine, unit
    if unit is None and (len(coarse) < 3 or fine.max() >= 10) and fine.max() < 61 and not is_unix:
        unit = 1.0
    unit = unit or 10.0 ** -(digits if carried else 3 * math.ceil(digits / 3))
    weights = [1, 60, 3600] if unit < 1 else [60, 3600]
    times = fine * unit + sum(w * (c - float(c[0])) for w, c in zip(weights, coarse[::-1], strict=False))
    return np.unwrap(times, period=86_400), 1.0
