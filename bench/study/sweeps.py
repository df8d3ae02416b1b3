"""From settings with lists to the settings of each run."""

import math
import random
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeVar

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.options import MAX_RUNS
from faultgraph.bench.tables.text import setting_text

T = TypeVar("T")


@dataclass(frozen=True)
class Point:
    """One combination: all `settings`, and those among them that were `swept`."""

    settings: dict[str, Any]
    swept: dict[str, Any]


def label(swept: dict[str, Any]) -> str:
    return ", ".join(f"{key}={setting_text(value)}" for key, value in swept.items())


def expand(settings: dict[str, Any]) -> list[Point]:
    """Every combination of the values that are given as lists."""
    axes = {key: _distinct(key, value) for key, value in settings.items() if isinstance(value, list | range)}
    if (size := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise UsageError(f"The lists make {size:,} combinations; the limit is {MAX_RUNS:,} runs in a study.")
    combinations = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return [
        Point(settings | chosen, {key: value for key, value in chosen.items() if len(axes[key]) > 1})
        for chosen in combinations
    ]


def draw(candidates: list[T], trials: int) -> list[T]:
    """At most `trials` of a search's candidates. Models with the same lists get the same ones."""
    chosen = random.Random(0).sample(range(len(candidates)), min(trials, len(candidates)))
    return [candidates[index] for index in sorted(chosen)]


def _distinct(key: str, values: list[Any] | range) -> list[Any]:
    if not 0 < len(values) <= MAX_RUNS:
        raise UsageError(f"{key} lists {len(values):,} values; give from 1 to {MAX_RUNS:,}.")
    return list({repr(value): value for value in values}.values())
