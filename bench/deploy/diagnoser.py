"""A trained model at work: from a raw recording to a diagnosis."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from faultgraph.bench.deploy.calibration import calibrated
from faultgraph.bench.deploy.card import Card
from faultgraph.bench.deploy.diagnosis import Diagnosis, Verdicts, conclude
from faultgraph.bench.deploy.familiarity import Familiarity, clipping, measure
from faultgraph.bench.deploy.files import Reader, recordings_in
from faultgraph.bench.deploy.stream import batches
from faultgraph.bench.training.fit import predict
from faultgraph.bench.training.run import CPU
from faultgraph.bench.training.step import per_sample
from faultgraph.datasets.arrays import as_samples
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import listing
from faultgraph.datasets.readers import READERS
from faultgraph.datasets.readers.request import Channels
from faultgraph.datasets.resampling import checked_rate, same_rate
from faultgraph.models.adapter.network import Network

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]


class Diagnoser:
    """What `train` and `load_model` return. It runs on the CPU, and `card` is the content of `model.json`."""

    def __init__(self, card: Card, network: Network, familiarity: Familiarity) -> None:
        self.card, self.network, self.familiarity = card, network.to(CPU).eval(), familiarity
        self.features = card.inputs.features().eval()
        self._warn_once = cache(log.warning)

    def logits(self, windows: Tensor) -> Tensor:
        """From raw `[samples, channels, nodes, window]`, by the code that scored the model in training."""
        return per_sample(predict(self.network, self.features(windows), CPU))

    def probabilities(self, windows: Tensor) -> Tensor:
        """Calibrated, in the order of `card.classes`."""
        return calibrated(self.logits(windows), self.card.calibration)

    def diagnose(
        self, signal: ArrayLike, sample_rate: float | None = None, *, timeline: bool = False
    ) -> Diagnosis:
        """Of `[time]`, or `[channels, time]` as in `card.channels`. Bad input raises `DataError`."""
        rate = checked_rate(sample_rate)
        try:
            samples = as_samples(signal, None)
            if len(samples) != len(self.card.channels):
                raise DataError(
                    f"has the shape {samples.shape}, and the model needs [channels, time] with "
                    f"{listing(self.card.channels)}."
                )
            return self._diagnose(samples, rate, timeline)
        except DataError as error:
            raise DataError(f"The signal {error}") from None

    def diagnose_files(
        self,
        paths: Location | Iterable[Location],
        channels: Channels | None = None,
        sample_rate: float | None = None,
        *,
        timeline: bool = False,
    ) -> Iterator[Diagnosis]:
        """Of each file, and of each recording in each folder. One that cannot be used gets an `error`."""
        reader = Reader(self.card, channels, sample_rate)
        for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
            try:
                if not (files := list(recordings_in(Path(path).expanduser()))):
                    raise DataError(f"holds no recording ({listing(READERS)}).")
            except (DataError, OSError) as error:
                yield Diagnosis(str(path), error=str(error))
                continue
            yield from (self._diagnose_file(file, reader, timeline) for file in files)

    def _diagnose_file(self, file: Path, reader: Reader, timeline: bool) -> Diagnosis:
        try:
            recording = reader.read(file)
            samples = recording.samples.astype(np.float32, copy=False)
            return replace(self._diagnose(samples, recording.sample_rate, timeline), file=str(file))
        except DataError as error:
            return Diagnosis(str(file), error=str(error))
        except MemoryError:
            return Diagnosis(str(file), error="does not fit into memory. Save it as NPY, HDF5 or Parquet.")

    def _diagnose(self, samples: NDArray[np.float32], stated_rate: float | None, timeline: bool) -> Diagnosis:
        rate = self._rate(stated_rate)
        return conclude(self._verdicts(samples, rate), self.card.classes, rate, timeline)

    def _verdicts(self, samples: NDArray[np.float32], rate: float | None) -> Iterator[Verdicts]:
        card = self.card
        for signals, edges in batches(samples, rate, card.sample_rate, card.sample_length):
            windows = torch.from_numpy(signals).unflatten(2, self.features.sample_shape[1:])
            measures = measure(windows)
            if not same_rate(rate, card.sample_rate):  # resampling rounds off what was clipped
                raw = [clipping(samples[:, a : max(b, a + 1)]) for a, b in pairwise(edges)]
                measures = measures._replace(clipping=torch.from_numpy(np.stack(raw)))
            shares = self.probabilities(windows)
            reasons = self.familiarity.reasons(measures, card.channels)
            for place in shares.isnan().any(1).nonzero()[:, 0].tolist():
                shares[place], reasons[place] = 1 / len(card.classes), reasons[place] or "the model gives NaN"
            yield edges[:-1], shares.numpy(), reasons

    def _rate(self, stated: float | None) -> float | None:
        target, recorded = self.card.sample_rate, self.card.recorded_rates
        if target is None:
            if stated:
                self._warn_once("The model's recordings had no sample rate, so nothing is resampled.")
            return stated
        if stated is None:
            if not all(same_rate(rate, target) for rate in recorded):
                raise DataError(
                    "has no sample rate, and the model's recordings were taken at several "
                    f"({listing(f'{rate:g} Hz' for rate in recorded)}). Give --sample-rate."
                )
            self._warn_once(
                "A recording that states no sample rate is taken to have the model's, %g Hz.", target
            )
            return target
        if stated < target and not same_rate(stated, target):
            self._warn_once(
                "A recording at %g Hz lacks the top of what the model knows at %g Hz.", stated, target
            )
        return stated
