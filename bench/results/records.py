"""What one finished job leaves behind, and its file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import newer_format

RECORD_VERSION = 1


@dataclass(frozen=True, eq=False)
class Record:
    """Plain arrays, and facts that JSON can hold.

    A run has the facts `parameters`, `preprocess_s`, `train_s`, `busy`, `trained_at`, `best_epoch`,
    `validation_loss`, `validation_accuracy`, `backend`, `uses_graph`, `device`, `threads`, `jobs` and
    `environment`. `weights` is a digest of the trained model, and `reads` has one of each file and variable
    that the user's code read. Its arrays are:

    - `test/<test>/ids`, `/recordings` and `/labels`, one entry per test sample;
    - `test/<test>/<corruption>/probabilities`, and `/window_accuracy` if the model scores each window;
    - from a network, `curve/train_loss`, `/train_accuracy`, `/validation_loss` and `/validation_accuracy`;
    - `embedding/<layer>` of some clean test samples, with `embedding_labels`; the fact `layers` orders them;
    - `example/signal` `[nodes, window]` and `example/label` of one of them, with whichever of
      `example/adjacency`, `/node_scores`, `/kept`, `/spatial_attention` and `/temporal_attention` exist.

    A cost measurement has the facts `peak_memory_mb` and `flops`, and `infer_ms`, one median per round.
    """

    facts: dict[str, Any]
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def group(self, prefix: str) -> dict[str, NDArray[Any]]:
        """The arrays under `prefix/`, by the rest of their names."""
        start = f"{prefix}/"
        return {name.removeprefix(start): a for name, a in self.arrays.items() if name.startswith(start)}

    def to_bytes(self) -> bytes:
        facts = json.dumps(self.facts)
        arrays = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        header = {"version": str(RECORD_VERSION), "facts": facts, "checksum": _checksum(facts, arrays)}
        return safetensors.numpy.save(arrays, header)


def read_record(path: Path) -> Record:
    try:
        with safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, TypeError):
        header, arrays = {}, {}
    if header.get("checksum") != _checksum(header.get("facts", ""), arrays):
        raise UsageError(f"{path} is missing or damaged; repeat the study's command to run it again.")
    if header.get("version") != str(RECORD_VERSION):
        raise newer_format(path, header.get("version"))
    return Record(json.loads(header["facts"]), arrays)


def find_record(path: Path) -> Record | None:
    """The record in `path`, if it is there and whole."""
    try:
        return read_record(path)
    except UsageError:
        return None


def find_facts(path: Path) -> dict[str, Any]:
    """A record's facts, if it has any, without reading or checking its arrays."""
    try:
        with safe_open(path, framework="numpy") as file:
            return json.loads(file.metadata()["facts"])
    except (OSError, SafetensorError, TypeError, KeyError, ValueError):
        return {}


def _checksum(facts: str, arrays: dict[str, np.ndarray]) -> str:
    digest = xxhash.xxh3_64(facts.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}{arrays[name].dtype}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Predictions:
    """The test samples behind one row of results.

    `ids` identify samples by content and position, so rows with the same test samples can be paired,
    within a study and across studies. `recordings` identify in the same way where each was cut from, and
    `units` what the split holds out as one: a recording, a specimen or a rig.
    """

    ids: NDArray[np.uint64]
    recordings: NDArray[np.uint64]
    units: NDArray[np.uint64]
    labels: NDArray[np.int64]
    probabilities: NDArray[np.float32]
    window_accuracy: NDArray[np.float32] | None = None

    @property
    def correct(self) -> NDArray[np.bool_]:
        return self.probabilities.argmax(1) == self.labels
