"""What one finished job leaves behind."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Record:
    """Plain arrays, and facts that JSON can hold.

    A training run has the facts `parameters`, `preprocess_s`, `train_s`, `best_epoch`, `validation_loss`,
    `validation_accuracy`, `backend`, `device`, `threads`, `jobs` and `environment`, and these arrays:

    - `test/<name>/ids`, `/recordings` and `/labels`, one entry per test sample;
    - `test/<name>/<snr>/probabilities`, and `/window_accuracy` per sample if the model scores each window;
    - from a network, `curve/train_loss`, `/train_accuracy`, `/validation_loss` and `/validation_accuracy`;
    - `embedding/<layer>` of some clean test samples, with `embedding_labels`; the fact `layers` orders them;
    - `example/signal` `[nodes, window]` and `example/label` of one of them, with whichever of
      `example/adjacency`, `/node_scores`, `/kept`, `/spatial_attention` and `/temporal_attention` exist.

    A cost measurement has the fact `peak_memory_mb` and the array `infer_ms`, one median per round.
    """

    facts: dict[str, Any]
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def group(self, prefix: str) -> dict[str, NDArray[Any]]:
        """The arrays under `prefix/`, by the rest of their names."""
        start = f"{prefix}/"
        return {name.removeprefix(start): a for name, a in self.arrays.items() if name.startswith(start)}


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


def scored_group(test: str, snr_db: float | None) -> str:
    """Where a run keeps its predictions for one test set and noise level."""
    return f"test/{test}/{'clean' if snr_db is None else repr(float(snr_db))}"
