"""The data sets and models that a study names, found and loaded."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import xxhash

from faultgraph.bench.errors import UsageError
from faultgraph.bench.study import code
from faultgraph.bench.study.options import Reading, pick
from faultgraph.datasets import load_dataset
from faultgraph.datasets.dataset import Dataset
from faultgraph.models.catalogue.registry import ModelSpec, find_model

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


def load_data(source: Any, settings: dict[str, Any], min_length: int) -> Dataset:
    reading = pick(Reading, settings)
    if not isinstance(source, Dataset):
        return load_dataset(source, min_length=min_length, **reading)
    if reading:
        raise UsageError(f"{', '.join(reading)} cannot apply to a Dataset that is already loaded.")
    return source
