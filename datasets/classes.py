"""Choosing, merging and renaming the classes of a data set."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import fold, listing

Classes = dict[str, str | tuple[str, ...]] | tuple[str, ...]


def find_classes(dataset: Dataset, text: str) -> list[str]:
    """The classes that `text` names, in any letter case. `*` stands for any letters, and `+` joins names."""
    if text in dataset.classes:
        return [text]
    pattern = ".*".join(map(re.escape, fold(text).split("*")))
    if found := [label for label in dataset.classes if re.fullmatch(pattern, fold(label))]:
        return found
    if "+" in text:
        return [label for part in text.split("+") for label in find_classes(dataset, part)]
    raise DataError(f"{dataset.name} has no class {text.strip()!r}. Choose from: {listing(dataset.classes)}.")


def regroup(dataset: Dataset, classes: Mapping[str, str | Sequence[str]] | Sequence[str]) -> Dataset:
    """The data set with only these classes, in this order.

    A list keeps the classes that it names, and turns an item `NEW:OLD` into one class. A table maps each new
    name to its old ones.
    """
    renamed: dict[str, str] = {}
    for new, text in _pairs(dataset, classes):
        for old in find_classes(dataset, text):
            if renamed.setdefault(old, new or old) != (new or old):
                raise DataError(f"classes puts {old} into both {renamed[old]} and {new or old}. Keep one.")
    if not renamed:
        raise DataError(f"classes names no class. Choose from: {listing(dataset.classes)}.")
    recordings = tuple(
        replace(r, label=renamed[r.label], subclass=r.subclass or r.label)
        for r in dataset.recordings
        if r.label in renamed
    )
    left = {recording.condition for recording in recordings}
    return replace(
        dataset,
        recordings=recordings,
        classes=tuple(dict.fromkeys(renamed.values())),
        conditions=tuple(condition for condition in dataset.conditions if condition in left),
    )


def _pairs(
    dataset: Dataset, classes: Mapping[str, str | Sequence[str]] | Sequence[str]
) -> list[tuple[str, str]]:
    """Each new name, which is empty for a class that keeps its own, with a text that names old classes."""
    if isinstance(classes, Mapping):
        return [
            (new, text) for new, old in classes.items() for text in ([old] if isinstance(old, str) else old)
        ]
    parts = (text.partition(":") for text in ([classes] if isinstance(classes, str) else classes))
    return [
        (new.strip(), old) if old and new + colon + old not in dataset.classes else ("", new + colon + old)
        for new, colon, old in parts
    ]
