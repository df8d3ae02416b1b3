"""Whether a sample is like those that a model was trained on.

The rule reads the signal and not the network, which is as sure of a strange signal as of a known one. None of
its measures depends on gain or offset. In this order, a sample is unfamiliar if

- a channel is flat: its quietest window, relative to the sample, is ten times quieter than any in training;
- a channel is clipped: twice as many points sit at its extreme values as in any training sample, plus 0.2%;
- its spectrum is further from every training sample's than the limit (see `_survey`).

A model that was trained with added noise also knows its training samples under that noise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from faultgraph.bench.deploy.card import Limits
from faultgraph.bench.training.inputs import CHUNK_POINTS, Inputs
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.tasks import Task
from faultgraph.models.inputs.signals import centre

BANDS = 64
# 40 dB below the mean band. What is quieter tells more of the recorder than of the machine.
POWER_FLOOR = 1e-4
MAX_REFERENCES, MAX_NOISY_REFERENCES = 2048, 256
FAINTEST_NOISE_DB, NOISE_STEP_DB = 35, 3
LEAST_DISTANCE = 0.05


class Measures(NamedTuple):
    steadiness: Tensor  # [samples, channels]: the quietest window's deviation over the sample's
    clipping: Tensor  # [samples, channels]
    spectra: Tensor  # [samples, channels, bands] of log power


def measure(windows: Tensor) -> Measures:
    """Of raw `[samples, channels, nodes, window]`."""
    signals, window = windows.flatten(2), windows.shape[3]
    scaled = centre(signals)[0].view_as(windows)
    scaled = scaled - scaled.mean(3, keepdim=True)
    taper = torch.hann_window(window)
    parts = torch.fft.rfft(scaled * taper / taper.norm())[..., 1:]
    power = (parts.real.square() + parts.imag.square()).mean(2)
    bands = torch.nn.functional.adaptive_avg_pool1d(power, min(BANDS, window // 2))
    steadiness = scaled.square().mean(3).amin(2).sqrt()
    return Measures(steadiness, torch.from_numpy(clipping(signals.numpy())), (bands + POWER_FLOOR).log())


def clipping(signals: NDArray[np.float32]) -> NDArray[np.float32]:
    """The share of points, along the last axis, that repeat the highest or the lowest value."""
    extreme = (signals == signals.max(-1, keepdims=True)) | (signals == signals.min(-1, keepdims=True))
    return ((np.count_nonzero(extreme, -1) - 2) / signals.shape[-1]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Familiarity:
    """`references` are the spectra of training samples, and `noisy_references` some at each noise level."""

    limits: Limits
    references: Tensor
    noisy_references: Tensor

    def reasons(self, measures: Measures, channels: Sequence[str]) -> list[str | None]:
        """Why each sample is unfamiliar, or None."""
        flat = measures.steadiness < torch.tensor(self.limits.steadiness)
        clipped = measures.clipping > torch.tensor(self.limits.clipping)
        distant = ~self._is_near(measures.spectra)
        silent = (measures.spectra.amax((1, 2)) < np.log(1.01 * POWER_FLOOR)) & flat.any(1)
        failed = torch.cat([silent[:, None], flat, clipped, distant[:, None]], 1).tolist()
        names = [
            "silence",
            *(f"{channel} is flat" for channel in channels),
            *(f"{channel} is clipped" for channel in channels),
            "its spectrum is unlike any in training",
        ]
        return [names[row.index(True)] if any(row) else None for row in failed]

    def _is_near(self, spectra: Tensor) -> Tensor:
        near = _distances(spectra, self.references).amin(1) <= self.limits.distance
        # Under strong noise every machine nears white noise, which is also what a dead sensor gives.
        from_white = spectra.square().mean(2).sqrt().T[:, :, None]
        for references, limit in zip(self.noisy_references, self.limits.noisy_distances, strict=True):
            distances = torch.stack([*_by_channel(spectra, references)])
            near |= (distances <= from_white.clamp_max(limit)).all(0).any(1)
        return near

    def imitations(self, count: int, nodes: int, window: int) -> Tensor:
        """Raw samples of noise with blends of the training spectra: lifelike, but nobody's recording."""
        generator = torch.Generator().manual_seed(0)
        first, second = self.references[torch.randint(len(self.references), (2, count), generator=generator)]
        blends = first.lerp(second, torch.rand(count, 1, 1, generator=generator))
        noise = torch.fft.rfft(torch.randn(count, blends.shape[1], nodes * window, generator=generator))
        gains = torch.nn.functional.interpolate((blends / 2).exp(), noise.shape[2])
        return torch.fft.irfft(noise * gains, nodes * window).unflatten(2, (nodes, window))


def measure_samples(
    dataset: Dataset, samples: Samples, inputs: Inputs, snr_db: float | None = None
) -> Iterator[Measures]:
    step = max(1, CHUNK_POINTS // (samples.length * inputs.channels))
    for first in range(0, len(samples), step):
        yield measure(inputs.windows(dataset, samples[first : first + step], snr_db))


def fit_familiarity(
    dataset: Dataset, task: Task, inputs: Inputs, lowest_snr_db: float | None = None
) -> Familiarity:
    """Reads the training side only. `lowest_snr_db` is the strongest noise that training added."""
    train, validation, distance = _survey(dataset, task, inputs, None)
    levels = (
        [] if lowest_snr_db is None else np.arange(lowest_snr_db, FAINTEST_NOISE_DB, NOISE_STEP_DB).tolist()
    )
    noisy = [_survey(dataset, task, inputs, level) for level in levels]
    limits = Limits(
        steadiness=(torch.cat([train.steadiness, validation.steadiness]).amin(0) / 10).tolist(),
        clipping=(2 * torch.cat([train.clipping, validation.clipping]).amax(0) + _slack(task)).tolist(),
        distance=distance,
        noisy_distances=[limit for _, _, limit in noisy],
    )
    spectra = torch.stack([measures.spectra for measures, _, _ in noisy]) if noisy else torch.empty(0)
    return Familiarity(limits, train.spectra, spectra)


def _survey(
    dataset: Dataset, task: Task, inputs: Inputs, snr_db: float | None
) -> tuple[Measures, Measures, float]:
    """The measures of training and of validation samples, and the limit of distance that follows.

    That is twice what 95% of validation samples stay within. They often come from the very recordings of
    training, so the limit is also at least half the usual distance to another class.
    """
    most = MAX_REFERENCES if snr_db is None else MAX_NOISY_REFERENCES
    sides = [side[_spread(side.labels(dataset), most)] for side in (task.train, task.validation)]
    train, validation = (
        Measures(*map(torch.cat, zip(*measure_samples(dataset, side, inputs, snr_db), strict=True)))
        for side in sides
    )
    labels = torch.from_numpy(sides[0].labels(dataset))
    to_other_class = _distances(train.spectra, train.spectra).masked_fill(labels[:, None] == labels, np.inf)
    within = _distances(validation.spectra, train.spectra).amin(1).quantile(0.95).item()
    return train, validation, max(2 * within, to_other_class.amin(1).median().item() / 2, LEAST_DISTANCE)


def _slack(task: Task) -> float:
    """In a short sample, a coarse converter repeats an extreme value a few times by chance."""
    return max(0.002, 4 / task.train.length)


def _spread(labels: NDArray[np.int64], most: int) -> NDArray[np.int64]:
    """Evenly spaced samples of each class, so that a rare class keeps its references."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    each = max(1, most // len(members))
    return np.concatenate([m[np.linspace(0, len(m) - 1, min(each, len(m))).astype(int)] for m in members])


def _distances(spectra: Tensor, references: Tensor) -> Tensor:
    """`[samples, references]`, in the channel where they differ most."""
    return reduce(torch.maximum, _by_channel(spectra, references))


def _by_channel(spectra: Tensor, references: Tensor) -> Iterator[Tensor]:
    """The RMS difference of log power."""
    for own, theirs in zip(spectra.unbind(1), references.unbind(1), strict=True):
        yield torch.cdist(own, theirs) / spectra.shape[2] ** 0.5
