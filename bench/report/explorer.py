"""The data of the page's confusion matrix, whose test, model and task the reader picks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from faultgraph.bench.report.scenarios import Scenario, Selection, marks, task_name


@dataclass(frozen=True)
class Explorer:
    """By each scenario's title: its classes, its notes, and the confusion of each model in each task."""

    tests: list[tuple[str, dict[str, Any]]]


def explorer(scenarios: list[Scenario]) -> Explorer:
    return Explorer([(one.title() + ", clean data" * one.clean, _test(one)) for one in scenarios])


def _test(scenario: Scenario) -> dict[str, Any]:
    models = [(one.name, {"marks": one.marks, "tasks": _tasks(one)}) for one in scenario.contenders]
    return {"classes": scenario.dataset.classes, "notes": " ".join(marks([scenario])), "models": models}


def _tasks(contender: Selection) -> list[tuple[str, Any]]:
    return [(task_name(task.first), _cells(task)) for task in contender.by_task.values()]


def _cells(task: Selection) -> list[list[int]] | None:
    """(true class, predicted class, samples) for each cell that is not empty; None if a run failed."""
    if task.failed:
        return None
    counts = task.confusion
    return np.column_stack([*counts.nonzero(), counts[counts > 0]]).tolist()
