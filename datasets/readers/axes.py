"""Telling axes from signals, and finding the sample rate."""

import re
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.names import fold, words
from faultgraph.datasets.resampling import same_rate

Axis = Literal["time", "counter", "frequency"]

SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "sek"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "μs", "usec", "micros", "microsecond", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nanosecond", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minutes"], 60.0),
}
HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ks": 1e3, "ksps": 1e3, "ksa": 1e3, "msa": 1e6, "gsa": 1e9}
TIME_WORDS = {
    "time",
    "times",
    "timestamp",
    "timestamps",
    "datetime",
    "zeit",
    "temps",
    "tempo",
    "tiempo",
    "时间",
}
TIME_QUALIFIERS = {"elapsed", "relative", "rel", "absolute", "abs", "sample", "unix", "run", "test"}
COUNTER_WORDS = {
    "x",
    "n",
    "i",
    "index",
    "idx",
    "id",
    "no",
    "nr",
    "sample",
    "samples",
    "row",
    "unnamed",
    "point",
}
FREQUENCY_WORDS = {"freq", "freqs", "frequency", "frequencies", "frequenz", "fréquence", "frecuencia", "频率"}
RATE_NAME = re.compile(r"(sampl(e|ing)(rate|freq|frequency)|sr|srate|fsample|abtastrate|采样(频)?率)(in)?")
STEP_NAME = re.compile(r"dt|deltat|tinterval|timestep|(wf|x|time)?increment|sampl(e|ing)(interval|period)")
# `fs` is the sample rate to most people, but some public sets store the shaft frequency under that name.
FASTEST_SHAFT_HZ = 500
PROBES = 4096


def axis_of(name: str, head: NDArray[np.float64], unit: str = "") -> Axis | None:
    """What a column is if it is no signal, going by its name (which may be empty) and its first values."""
    steps = np.diff(head[np.isfinite(head)])
    named = words(name)
    plain = [word for word in named if word not in SECONDS and word not in HERTZ and word != "in"]
    # Signals have names such as `X097_DE_time` too, so the values must agree with the name.
    if len(plain) == 1 and plain[0] in TIME_WORDS and (len(steps) < 1 or np.mean(steps >= 0) > 0.9):
        return "time"
    if len(steps) < 1 or steps.min() < 0:
        return None
    rising = steps.max() > 0
    in_hertz = bool({"hz", "khz"} & {*named, *words(unit)})
    if steps.min() > 0 and (FREQUENCY_WORDS & set(named) or plain == ["f"] or (in_hertz and len(plain) < 2)):
        return "frequency"
    plain = [word for word in plain if word not in TIME_QUALIFIERS]
    if rising and (TIME_WORDS & set(plain[:1]) or plain == ["t"] or named == ["x", "value"]):
        return "time"
    if not rising or steps.max() > 1.5 * steps.min():
        return None
    if seconds_in(name, unit) is not None:
        return "time"
    if not named or named[0] in COUNTER_WORDS:
        return "counter" if np.all(head == np.round(head)) else "time" if len(steps) > 1 else None
    return None


def seconds_in(*labels: str) -> float | None:
    """The time unit that ends a label such as `Time (ms)`, in seconds."""
    return next((SECONDS[found[-1]] for found in map(words, labels) if found and found[-1] in SECONDS), None)


def probe(times: Any) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Evenly spread positions, the first and last among them, and the times there."""
    positions = np.unique(np.linspace(0, len(times) - 1, min(len(times), PROBES)).astype(np.intp))
    if not hasattr(times, "chunks"):
        return positions, np.asarray(times[positions])
    # Arrow's own `take` would first join the column's chunks into one copy.
    starts = np.cumsum([0, *map(len, times.chunks)])[:-1]
    groups = np.split(positions, np.searchsorted(positions, starts[1:]))
    parts = zip(times.chunks, groups, starts, strict=True)
    return positions, np.concatenate([np.asarray(chunk)[group - start] for chunk, group, start in parts])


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
    if np.abs(elapsed - positions * step).max() > max(0.25 * step, 0.002 * span, 1.01 * resolution):
        return None, True
    if unit is None:
        # Unix time shows its unit by its size. Other whole numbers could count anything.
        unit = next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 5e8 < start * unit < 5e9), None)
        if unit is None and resolution >= 1:
            return None, False
    rate = 1 / (step * (unit or 1.0))
    round_rate = float(f"{rate:.3g}")
    if abs(round_rate / rate - 1) <= min(resolution / span, 1e-3):
        return round_rate, False
    return tidy(rate), False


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


def rate_named(name: str, value: float, unit: str = "") -> float | None:
    """The rate in Hz, if `name` can only mean a sample rate or a time step."""
    if not 1e-30 < value < 1e30:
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
