"""The data sets and models that a study names, found and loaded."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle
import xxhash

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study import code
from faultgraph.bench.study.options import Reading, pick
from faultgraph.datasets import load_dataset
from faultgraph.datasets.dataset import Dataset
from faultgraph.models.registry import ModelSpec, find_model
from faultgraph.models.settings import settings_of, unknown_name

# cloudpickle gives each class a random 32-digit name, which says nothing about its code.
_RANDOM_NAME = re.compile(rb"\x8c\x20[0-9a-f]{32}")


@dataclass(frozen=True)
class StudyModel:
    """`address` lets another process get the model: a reference, or the model itself if it was made here."""

    spec: ModelSpec
    address: str | bytes
    files: list[Path]
    digest: str


def load_model(reference: Any) -> StudyModel:
    spec = find_model(reference)
    files = code.model_files(spec.file) if spec.file and spec.file.is_file() else []
    digest = code.digest(files)
    if isinstance(reference, str) and ":" in reference:
        file, _, name = reference.rpartition(":")
        return StudyModel(spec, f"{Path(file).expanduser().resolve()}:{name}", files, digest)
    if files and code.is_ours(spec.file):
        return StudyModel(spec, spec.name, files, digest)
    # A builder made in a script or a notebook may depend on values that no file shows.
    builder = _RANDOM_NAME.sub(b"", cloudpickle.dumps(spec.builder))
    return StudyModel(spec, cloudpickle.dumps(spec), files, digest + xxhash.xxh3_64_hexdigest(builder))


def load_data(entries: list[dict[str, Any]], settings: dict[str, Any], min_length: int) -> dict[str, Dataset]:
    datasets: dict[str, Dataset] = {}
    known = ["source", "name", *settings_of(Reading)]
    for entry in entries:
        for key in entry.keys() - set(known):
            raise UsageError(unknown_name("setting of a data set", key, known))
        source, reading = entry["source"], pick(Reading, settings | entry)
        if not isinstance(source, Dataset):
            dataset = load_dataset(source, min_length=min_length, **reading)
        elif reading:
            raise UsageError(f"{', '.join(reading)} cannot apply to a Dataset that is already loaded.")
        else:
            dataset = source
        name = str(entry.get("name", dataset.name))
        if name in datasets:
            raise UsageError(f"Two data sets are called {name}; give one of them a name of its own.")
        datasets[name] = replace(dataset, name=name)
    return datasets
