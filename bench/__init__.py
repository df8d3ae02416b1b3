"""Studies, results, statistics, reports, profiling and the command line.

The names below load on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faultgraph.bench.checks import check_model
    from faultgraph.bench.deploy.exporting import export
    from faultgraph.bench.deploy.saved import load_model, predict
    from faultgraph.bench.deploy.training import train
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
    "export": "deploy.exporting",
    "load_model": "deploy.saved",
    "load_results": "results.study_results",
    "load_tasks": "own_loop",
    "predict": "deploy.saved",
    "run": "runner",
    "train": "deploy.training",
}

__all__ = [
    "Study",
    "StudyResults",
    "check_model",
    "evaluate",
    "export",
    "load_model",
    "load_results",
    "load_tasks",
    "predict",
    "run",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
