"""Corruptions of test signals, by name. Each is one file here, with one registered function."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import fold, listing

Signal = NDArray[np.float32]
Corrupt = Callable[..., Signal]
MIN_SNR_DB, MAX_SNR_DB = -60, 120

_functions: dict[str, Corrupt] = {}


@dataclass(frozen=True)
class Corruption:
    """A registered function with values for its parameters. `label` names it, and all values but the SNR."""

    label: str
    function: Corrupt
    settings: tuple[tuple[str, float], ...]

    @property
    def snr_db(self) -> float | None:
        return dict(self.settings).get("snr_db")

    def __call__(self, signal: Signal, seed: int) -> Signal:
        return self.function(signal, np.random.default_rng(seed), **dict(self.settings))


def register_corruption(function: Corrupt) -> Corrupt:
    """Register `function(signal, rng, ...)` under its name. It returns the corrupted `[channels, time]`.

    Its other parameters are numbers. Of these, `snr_db` follows the study's `snr`, `sensor` is the index of
    each channel in turn, and `share` lies between 0 and 1. The rest need defaults.
    """
    name = fold(function.__name__)
    if function.__module__.rpartition(".")[0] != __name__:
        _load_built_in()
    if name in _functions and _functions[name].__module__ != function.__module__:
        raise DataError(
            f"A corruption called {name} is defined in {_functions[name].__module__}; rename yours."
        )
    _functions[name] = function
    return function


def list_corruptions() -> dict[str, str]:
    """The name of each corruption, with the first line of its docstring."""
    _load_built_in()
    return {name: (inspect.getdoc(f) or "").partition("\n")[0] for name, f in sorted(_functions.items())}


def find_corruptions(texts: Iterable[str], snrs: Iterable[float], dataset: Dataset) -> list[Corruption]:
    """White noise at each of `snrs`, then the corruptions that `texts` name, each once.

    A text is a name and any values, as in `clipping:0.2`. Noise that is given no SNR takes `snrs`, or 0 dB.
    """
    levels = sorted(set(map(float, snrs)), reverse=True)
    found = (each for text in texts for each in _parse(text, levels or [0.0], dataset.channels))
    return list(dict.fromkeys([*map(white_noise, levels), *found]))


def white_noise(snr_db: float) -> Corruption:
    return _parse("white", [float(snr_db)], ())[0]


def add_noise(signal: Signal, noise: NDArray[np.floating], snr_db: float) -> Signal:
    """Adds `noise` of unit power, at `snr_db` below each channel's own power about its mean."""
    deviation = signal.std(1, keepdims=True, dtype=np.float64) * 10 ** (-snr_db / 20)
    return (signal + deviation * noise).astype(np.float32)


@cache
def _load_built_in() -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")


def _parse(text: str, snrs: list[float], channels: tuple[str, ...]) -> list[Corruption]:
    written, *values = (part.strip() for part in str(text).split(":"))
    name = fold(written).replace("-", "_").replace(" ", "_")
    if name not in (known := list_corruptions()):
        raise DataError(f"Unknown corruption {written!r}. Choose from: {listing(known)}.")
    _, _, *parameters = inspect.signature(_functions[name]).parameters.values()
    keys = [parameter.name for parameter in parameters]
    try:
        if len(values) > len(keys):
            raise DataError(f"write it as {':'.join([name, *map(str.upper, keys)])}")
        given = dict(zip(keys, values, strict=False))
        choices = [_choices(each, given.get(each.name, ""), snrs, channels) for each in parameters]
    except DataError as error:
        raise DataError(f"The corruption {text!r} cannot be used: {error}.") from None
    corruptions = []
    for chosen in product(*choices):
        settings = tuple(zip(keys, chosen, strict=True))
        shown = [channels[v] if key == "sensor" else f"{v:g}" for key, v in settings if key != "snr_db"]
        corruptions.append(Corruption(":".join([name, *shown]), _functions[name], settings))
    return corruptions


def _choices(
    parameter: inspect.Parameter, text: str, snrs: list[float], channels: tuple[str, ...]
) -> list[Any]:
    """The value that `text` gives a parameter or, if it is empty, all that the parameter goes through."""
    if parameter.name == "sensor":
        if len(channels) < 2:
            raise DataError(f"it needs several sensors, and only {channels[0]} is read; choose more channels")
        named = [i for i, channel in enumerate(channels) if fold(text) in ("", fold(channel))]
        if found := named or [i for i in range(len(channels)) if text == str(i)]:
            return found
        raise DataError(f"there is no sensor {text}. Choose from: {listing(channels)}")
    if not text:
        return snrs if parameter.name == "snr_db" else [parameter.default]
    try:
        value = float(fold(text).removesuffix("db"))
    except ValueError:
        raise DataError(f"its {parameter.name} must be a number") from None
    if parameter.name == "share" and not 0 < value < 1:
        raise DataError("its share must be above 0 and below 1")
    if parameter.name == "snr_db" and not MIN_SNR_DB <= value <= MAX_SNR_DB:
        raise DataError(f"its SNR must be from {MIN_SNR_DB} to {MAX_SNR_DB} dB")
    return [value]
