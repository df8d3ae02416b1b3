"""Recordings, data sets, splits and samples."""

from faultgraph.datasets.arrays import from_arrays
from faultgraph.datasets.dataset import Dataset, LabelledRecording, Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.loading import DatasetInfo, list_datasets, load_dataset
from faultgraph.datasets.readers import read_recording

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
