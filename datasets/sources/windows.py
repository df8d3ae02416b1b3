"""Tables with a labelled window in each row, as the UCR archive and Kaggle hold them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from faultgraph.datasets import cache
from faultgraph.datasets.dataset import Dataset, LabelledRecording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import natural_key, words
from faultgraph.datasets.readers import read_file
from faultgraph.datasets.readers.axes import agreed
from faultgraph.datasets.readers.request import Request, WindowTableError
from faultgraph.datasets.sources.assembly import dataset_of, read_cached
from faultgraph.datasets.sources.entry import Entry
from faultgraph.datasets.sources.folder import refuse_near_twins
from faultgraph.datasets.sources.manifest import is_plain_cell


def is_window_table(path: Path) -> bool:
    try:
        read_file(path, Request((-1,)))  # no recording has this channel, so none is parsed
    except DataError as error:
        return isinstance(error, WindowTableError)
    return False


def load_windows(name: str, paths: Sequence[Path], sample_rate: float | None) -> Dataset:
    """A recording for each row. A table with `test` in its name comes last, where a split takes its tests."""
    recordings, rates = [], []
    for path in sorted(paths, key=lambda path: "test" in words(path.stem)):
        try:
            stored = read_cached(path, None, windows=True)
        except DataError as error:
            raise type(error)(f"{path}: {error}") from error
        rates.append(stored.notes["rate"])
        for row, label in enumerate(stored.notes["labels"]):
            if label in ("", "nan", "None") or not is_plain_cell(label):
                raise DataError(
                    f"{path}: window {row + 1} has no label ({label!r}). Correct or delete the row."
                )
            label = unicodedata.normalize("NFC", label)
            digest = cache.joint_digest(stored.row_digests[row : row + 1])
            window = stored.samples[row : row + 1]
            recordings.append(LabelledRecording(f"{path.name} row {row + 1}", window, digest, label))
    if len({recording.length for recording in recordings}) > 1 or (any(rates) and not agreed(rates)):
        raise DataError(f"The tables of {name} differ in their windows' length or rate. Give one of them.")
    refuse_near_twins(
        [Entry(paths[0], r.name, r.label) for r in {r.label: r for r in recordings}.values()], name
    )
    dataset = dataset_of(name, recordings, ["signal"], sample_rate or agreed(rates))
    return replace(dataset, classes=tuple(sorted(dataset.classes, key=natural_key)), windowed=True)
