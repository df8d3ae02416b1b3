"""A trained model at work: from a raw recording to a diagnosis."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from faultgraph.bench.deploy.calibration import calibrated
from faultgraph.bench.deploy.card import Card
from faultgraph.bench.deploy.diagnosis import Diagnosis, Verdicts, conclude
from faultgraph.bench.deploy.familiarity import Familiarity, clipping_at, first_reasons, measure
from faultgraph.bench.deploy.files import (
    Location,
    ModelReader,
    bearing_of,
    overrides,
    paths_in,
    recordings_in,
    speed_of,
)
from faultgraph.bench.deploy.stream import batches
from faultgraph.bench.errors import UsageError
from faultgraph.bench.hardware.threads import share_busy_cores
from faultgraph.bench.training.inference import CPU, predict
from faultgraph.bench.training.step import per_sample
from faultgraph.datasets.arrays import as_samples
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import listing
from faultgraph.datasets.readers.instruments import FullScale
from faultgraph.datasets.readers.request import Channels
from faultgraph.datasets.resampling import same_clock, same_rate
from faultgraph.datasets.sources.entry import Entry
from faultgraph.models.adapter.network import Network
from faultgraph.models.errors import ModelError

log = logging.getLogger(__name__)

# What a recording's values are multiplied by to get training's units: for all channels, or for each.
Scale = float | Sequence[float] | Literal["unknown"]


class Diagnoser:
    """A saved model, as `train` and `load_model` return it. It runs on the CPU.

    `card` is the content of `model.json`. A healthy-only model has no `network`.
    """

    def __init__(self, card: Card, network: Network | None, familiarity: Familiarity) -> None:
        share_busy_cores()
        self.card, self.familiarity = card, familiarity
        self.network = None if network is None else network.to(CPU).eval()
        self.features = card.inputs.features().eval()
        self._warn_once = cache(log.warning)

    def logits(self, windows: Tensor, metadata: Mapping[str, Tensor] | None = None) -> Tensor:
        """The logits of `[samples, channels, nodes, window]`, by the code that scores a model in a study."""
        if self.network is None:
            return torch.zeros(len(windows), 1)
        return per_sample(predict(self.network, self.features(windows, metadata), CPU))

    def probabilities(self, windows: Tensor, metadata: Mapping[str, Tensor] | None = None) -> Tensor:
        """Calibrated probabilities, in the order of `card.classes`."""
        return calibrated(self.logits(windows, metadata), self.card.calibration)

    def diagnose(
        self,
        signal: ArrayLike,
        sample_rate: float | None = None,
        *,
        timeline: bool = False,
        scale: Scale = 1.0,
        rpm: float | None = None,
        bearing: str | None = None,
    ) -> Diagnosis:
        """The diagnosis of `[time]`, or `[channels, time]` as in `card.channels`. See `predict`."""
        entry, gains = Entry(Path(), "", "", **overrides(None, sample_rate, rpm, bearing)), self.gains(scale)
        if self.card.full_scale and isinstance(signal, np.ndarray) and signal.dtype.kind in "iu":
            signal = FullScale(signal)[:]
        try:
            samples = as_samples(signal, None)
            if len(samples) != len(self.card.channels):
                raise DataError(
                    f"has the shape {samples.shape}, and the model needs [channels, time] with "
                    f"{listing(self.card.channels)}."
                )
            return self._diagnose(samples, entry, gains, timeline)
        except DataError as error:
            raise DataError(f"The signal {error}") from None

    def diagnose_files(
        self,
        paths: Location | Iterable[Location],
        channels: Channels | None = None,
        sample_rate: float | None = None,
        *,
        timeline: bool = False,
        scale: Scale = 1.0,
        rpm: float | str | None = None,
        bearing: str | None = None,
    ) -> Iterator[Diagnosis]:
        """The diagnosis of each file, and of each recording in each folder. See `predict`."""
        reader, gains = (
            ModelReader(self.card, overrides(channels, sample_rate, rpm, bearing)),
            self.gains(scale),
        )
        for path in paths_in(paths):
            try:
                files = recordings_in(path)
            except (DataError, OSError) as error:
                files = []
                yield Diagnosis(str(path), error=str(error))
            for file in files:
                try:
                    yield replace(self._diagnose(*reader.read(file), gains, timeline), file=str(file))
                except (DataError, ModelError) as error:
                    yield Diagnosis(str(file), error=str(error))

    def gains(self, scale: Scale) -> Tensor | None:
        """`scale` as a factor for `[samples, channels, nodes, window]`, or None if it is unknown."""
        if isinstance(scale, str) and scale == "unknown":
            if self.network is None or self.features.scaled:
                return None
            raise UsageError(f"This model's {self.features.input} input needs the units, so give a scale.")
        gains = np.ravel(scale)
        fits = gains.dtype.kind in "iuf" and len(gains) in (1, len(self.card.channels))
        if not fits or not ((gains > 1e-30) & (gains < 1e30)).all():
            raise UsageError(
                f"The scale must be a positive number, or one per channel ({listing(self.card.channels)}), "
                f"or 'unknown'; got {scale!r}."
            )
        if self.card.limits.level_ratio is None:
            self._warn_once("This model of format version 1 cannot tell a change of level. Train it again.")
        return torch.tensor(gains, dtype=torch.float32)[:, None, None]

    def _diagnose(
        self, samples: NDArray[np.float32], entry: Entry, gains: Tensor | None, timeline: bool
    ) -> Diagnosis:
        entry = replace(entry, sample_rate=self._rate(entry.sample_rate))
        return conclude(self._verdicts(samples, entry, gains), self.card.classes, entry.sample_rate, timeline)

    def _verdicts(
        self, samples: NDArray[np.float32], entry: Entry, gains: Tensor | None
    ) -> Iterator[Verdicts]:
        card, rate, metadata = self.card, entry.sample_rate, self._metadata(entry)
        if card.version > 1 and same_clock(rate, card.sample_rate):  # as a data set takes a clock that drifts
            rate = card.sample_rate
        filtered = card.band_limited or not same_rate(rate, card.sample_rate)
        for signals, starts, span, new in batches(
            samples, rate, card.sample_rate, card.sample_length, card.band_limited
        ):
            windows = torch.from_numpy(signals).unflatten(2, self.features.sample_shape[1:])
            windows = windows if gains is None else windows * gains
            clipped = clipping_at(samples, starts, span) if filtered else None
            scores, failed = self.familiarity.examine(
                measure(windows, card.limits.bands, clipped), gains is None
            )
            rows = {name: value.expand(len(windows), *value.shape) for name, value in metadata.items()}
            shares = self.probabilities(windows, rows)
            reasons = first_reasons(
                torch.cat([failed, shares.isnan().any(1, keepdim=True)], 1),
                [*self.familiarity.reasons(card.channels), "the model gives NaN"],
            )
            yield Verdicts(
                starts.round().astype(np.int64),
                np.full(len(starts), new),
                shares.nan_to_num(1 / len(card.classes)).numpy(),
                scores.nan_to_num(1e30, 1e30).numpy(),
                np.array(reasons, object),
            )

    def _metadata(self, entry: Entry) -> dict[str, Tensor]:
        """What the model's input reads of a recording besides its signal."""
        readers = {
            "sample_rate": lambda _: self.card.sample_rate,
            "speed_rpm": speed_of,
            "fault_orders": bearing_of,
        }
        return {name: torch.tensor(readers[name](entry), dtype=torch.float32) for name in self.features.reads}

    def _rate(self, stated: float | None) -> float | None:
        target, recorded = self.card.sample_rate, self.card.recorded_rates
        if target is None:
            if stated:
                self._warn_once("The model's recordings had no sample rate, so nothing is resampled.")
            return stated
        if stated is None:
            if not all(same_clock(rate, target) for rate in recorded):
                raise DataError(
                    "has no sample rate, and the model's recordings were taken at several "
                    f"({listing(f'{rate:g} Hz' for rate in recorded)}). Give --sample-rate."
                )
            self._warn_once(
                "A recording that states no sample rate is taken to have the model's, %g Hz.", target
            )
            return target
        if stated < target and not same_clock(stated, target):
            self._warn_once(
                "A recording at %g Hz lacks the top of what the model knows at %g Hz.", stated, target
            )
        return stated
