"""Recordings, data sets, splits and samples.

The names below load on first use, so that the command line starts without NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from faultgraph.datasets.errors import DataError

if TYPE_CHECKING:
    from faultgraph.datasets.arrays import from_arrays
    from faultgraph.datasets.dataset import Dataset, LabelledRecording, Recording
    from faultgraph.datasets.loading import DatasetInfo, list_datasets, load_dataset
    from faultgraph.datasets.readers import read_recording

_HOMES = {
    "Dataset": "dataset",
    "DatasetInfo": "loading",
    "LabelledRecording": "dataset",
    "Recording": "dataset",
    "from_arrays": "arrays",
    "list_datasets": "loading",
    "load_dataset": "loading",
    "read_recording": "readers",
}

__all__ = [
    "DataError",
    "Dataset",
    "DatasetInfo",
    "LabelledRecording",
    "Recording",
    "from_arrays",
    "list_datasets",
    "load_dataset",
    "read_recording",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
