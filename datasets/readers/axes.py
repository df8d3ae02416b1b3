"""Finding the sample rate, from times or from a setting."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.names import fold, words
from faultgraph.datasets.resampling import same_rate

SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "sek"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "μs", "usec", "usecs", "microsec", "micros", "microsecond", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nsecs", "nanos", "nanosec", "nanosecond", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minute", "minutes"], 60.0),
}
HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ks": 1e3, "ksps": 1e3, "ksa": 1e3, "msa": 1e6, "gsa": 1e9}
RATE_NAME = re.compile(r"(sampl(e|ing)(rate|freq|frequency)|sr|srate|fsample|abtastrate|采样(频)?率)(in)?")
STEP_NAME = re.compile(r"dt|deltat|tinterval|timestep|(wf|x|time)?increment|sampl(e|ing)(interval|period)")
# `fs` is the sample rate to most people, but some public sets store the shaft frequency under that name.
FASTEST_SHAFT_HZ = 500
PROBES = 4096
EARLIEST_UNIX_TIME = 9e8


def seconds_in(*labels: str) -> float | None:
    """The time unit that ends a label such as `Time (ms)`, in seconds. `mm/s` is none."""
    plain = (label for label in labels if not re.search(r"(\b[cmuµ]?m|rad|deg|°|\bin)/s", label))
    endings = (word for label in plain for word in words(label)[-1:])
    return next((SECONDS[word] for word in endings if word in SECONDS), None)


def probe(times: Any) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Evenly spread positions, the first and last among them, and the times there."""
    if len(times) <= PROBES:
        return np.arange(len(times)), np.asarray(times[:])
    positions = np.linspace(0, len(times) - 1, PROBES).astype(np.intp)
    return positions, values_at(times, positions)


def values_at(values: Any, positions: NDArray[np.intp]) -> NDArray[Any]:
    if not hasattr(values, "chunks"):
        return np.asarray(values[positions])
    # Arrow's own `take` would first join the column's chunks into one copy.
    starts = np.cumsum([0, *map(len, values.chunks)])[:-1]
    groups = np.split(positions, np.searchsorted(positions, starts[1:]))
    parts = zip(values.chunks, groups, starts, strict=True)
    return np.concatenate([np.asarray(chunk)[group - start] for chunk, group, start in parts])


def rate_from_times(positions: NDArray[np.intp], times: Any, unit: float | None) -> tuple[float | None, bool]:
    """The rate that the times at these positions give, and whether they are too uneven to give one."""
    times = np.asarray(times)
    if times.dtype.kind in "mM":
        times, unit = (times - times[0]) / np.timedelta64(1, "s"), 1.0
    if len(times) < 2:
        return None, False
    if not np.isfinite(times).all():
        return None, True
    start, elapsed = abs(float(times[0])), (times - times[0]).astype(np.float64)
    span = elapsed[-1]
    if span <= 0:
        return None, True
    step, resolution = span / positions[-1], _resolution(elapsed)
    off_line = elapsed - positions * step
    if np.abs(off_line).max() > max(0.25 * step, 0.002 * span, 1.01 * resolution) and not _is_jitter(
        off_line, step
    ):
        return None, True
    if unit is None:
        # Unix time shows its unit by its size. Other whole numbers could count anything.
        unit = next(
            (unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if EARLIEST_UNIX_TIME < start * unit < 5e9), None
        )
        if unit is None and resolution >= 1:
            return None, False
    rate = 1 / (step * (unit or 1.0))
    # A round rate is taken if the times' jitter or rounding leaves room for it.
    for digits, doubt in ((2, min(np.ptp(off_line) / span, 5e-3)), (3, min(resolution / span, 1e-3))):
        if abs((round_rate := float(f"{rate:.{digits}g}")) / rate - 1) <= doubt:
            return round_rate, False
    return tidy(rate), False


def _is_jitter(off_line: NDArray[np.float64], step: float) -> bool:
    """Whether times stray no further than their unsteady steps add up to, with no gap or change of step."""
    errors = np.diff(off_line)
    if len(errors) < 8 or np.abs(errors).max() > step:
        return False
    return bool(np.abs(off_line).max() <= 2 * np.abs(np.diff(errors)).mean() * len(errors) ** 0.5)


def _resolution(elapsed: NDArray[np.float64]) -> float:
    """The decimal place to which the times were rounded."""
    top = int(np.floor(np.log10(elapsed[-1])))
    for exponent in range(top, top - 10, -1):
        scaled = elapsed / 10.0**exponent
        if np.abs(scaled - np.round(scaled)).max() < 1e-3:
            return 10.0**exponent
    return 0.0


def tidy(rate: float) -> float:
    """Drops the noise that dividing by a time step leaves."""
    return float(round(rate)) if abs(round(rate) / rate - 1) < 1e-7 else float(f"{rate:.9g}")


def rate_named(name: str, given: float | str | bytes, unit: str = "") -> float | None:
    """The rate in Hz, if `name` can only mean a sample rate or a time step. Text may end in its unit."""
    if isinstance(given, str | bytes):
        text = given[:100].decode(errors="replace") if isinstance(given, bytes) else given[:100]
        number, unit = re.findall(r"(?s)(.*?)([^\W\d]*)$", text.strip())[0]
        given = written_number(number) or 0
    if not 1e-30 < (value := given) < 1e30:
        return None
    named, units = words(name), words(unit)
    if len(named) > 1 and (named[-1] in HERTZ or named[-1] in SECONDS):
        units.append(named.pop())
    key = "".join(named)
    rate = value * next((HERTZ[word] for word in units if word in HERTZ), 1.0)
    if RATE_NAME.fullmatch(key) or (key == "fs" and rate > FASTEST_SHAFT_HZ):
        return tidy(rate)
    if STEP_NAME.fullmatch(key) and not HERTZ.keys() & set(units):
        return tidy(1 / (value * (seconds_in(*units) or 1.0)))
    return None


def agreed(rates: Iterable[float | None]) -> float | None:
    known = [rate for rate in rates if rate is not None]
    return known[0] if known and all(same_rate(rate, known[0]) for rate in known) else None


def written_number(text: str) -> float | None:
    """A positive number in any locale's spelling. None if it is none, or could be two, as `12,000` could."""
    text = fold(text)
    if re.fullmatch(r"\d{1,3}([ '’]\d{3})+([.,]\d+)?", text):
        text = re.sub(r"[ '’]", "", text)
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        return None
    if grouped := re.fullmatch(r"\d{1,3}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", text):
        text = text.replace(grouped[1], "") if grouped[2] or grouped[3] else text
    text = text.replace(",", ".")
    return float(text) if re.fullmatch(r"\+?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text) else None
