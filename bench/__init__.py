"""Studies, results, statistics, reports, profiling and the command line.

The names below load on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faultgraph.bench.checks import check_model
    from faultgraph.bench.own_loop import load_tasks
    from faultgraph.bench.results.metrics import evaluate
    from faultgraph.bench.results.study_results import StudyResults, load_results
    from faultgraph.bench.runner import run
    from faultgraph.bench.study.study import Study

_HOMES = {
    "Study": "study.study",
    "StudyResults": "results.study_results",
    "check_model": "checks",
    "evaluate": "results.metrics",
    "load_results": "results.study_results",
    "load_tasks": "own_loop",
    "run": "runner",
}

__all__ = ["Study", "StudyResults", "check_model", "evaluate", "load_results", "load_tasks", "run"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
