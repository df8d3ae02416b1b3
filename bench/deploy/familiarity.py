"""The test of whether a sample is like those that a model was trained on.

It reads the signal and not the network, which is as sure of a strange signal as of a known one. In this
order, a sample is unfamiliar if

- a channel is flat: its quietest window, relative to the sample, is ten times quieter than any in training;
- a channel is clipped: twice as many points sit at its extreme values as in any training sample, plus 0.2%;
- its spectrum is further from every training sample's than the limit (see `_distance_limit`);
- it is far louder or quieter than every training sample whose spectrum is that near.

A model that was trained with added noise also knows its training samples under that noise. `measure` and
`Familiarity.examine` are plain torch, so the ONNX file holds the very same rule.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from faultgraph.bench.deploy.card import Bands, Limits
from faultgraph.bench.training.inputs import CHUNK_POINTS, Inputs
from faultgraph.datasets.corruptions import Corruption, white_noise
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.resampling import PASS_BAND
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.tasks import Task
from faultgraph.models.inputs.signals import centre, power

# 40 dB below the mean band. What is quieter tells more of the recorder than of the machine.
POWER_FLOOR = 1e-4
MAX_REFERENCES, MAX_NOISY_REFERENCES = 2048, 256
FAINTEST_NOISE_DB, NOISE_STEP_DB = 35, 3
LEAST_DISTANCE = 0.05
SILENCE = 1e-36
# With healthy data only, the test is the whole model, and is stricter. Wider bands vary less by chance.
BANDS, LEVEL_RATIO = 64, 3.0
HEALTHY_BANDS, HEALTHY_LEVEL_RATIO = 16, 2.0


class Measures(NamedTuple):
    """What the test reads of each sample and channel. Only `levels` depends on the units."""

    steadiness: Tensor  # the quietest window's deviation over the sample's
    clipping: Tensor
    spectra: Tensor  # [samples, channels, bands] of log power
    levels: Tensor  # the log of the RMS about the mean


class References(NamedTuple):
    """The spectra and levels of training samples, under one level of added noise or none."""

    spectra: Tensor
    levels: Tensor


def measure(windows: Tensor, bands: Bands | None, clipped: Tensor | None = None) -> Measures:
    """The measures of `[samples, channels, nodes, window]`. `clipped` is from before a filter hid it."""
    signals = windows.flatten(2)
    scaled, deviation, _ = centre(signals)
    scaled = scaled.view_as(windows)
    scaled = scaled - scaled.mean(3, keepdim=True)
    return Measures(
        scaled.square().mean(3).amin(2).sqrt(),
        clipping(signals) if clipped is None else clipped,
        _spectra(scaled, bands) if bands else torch.empty(0),
        deviation[..., 0].clamp_min(SILENCE / 10).log(),
    )


def _spectra(windows: Tensor, bands: Bands) -> Tensor:
    taper = torch.from_numpy(np.hanning(windows.shape[3] + 1)[:-1]).float()
    lines = power(torch.fft.rfft(windows * (taper / taper.norm())))[..., 1:].mean(2)
    powers = torch.nn.functional.adaptive_avg_pool1d(lines, count := min(bands.count, lines.shape[2]))
    if bands.kept < 1:  # training's added noise fills what the filter emptied, and a noisy machine's does not
        kept = powers[..., : int(bands.kept * count)]
        kept = kept / (kept.mean(2, keepdim=True) + POWER_FLOOR)
        powers = torch.nn.functional.pad(kept, (0, count - kept.shape[2]), value=1.0)
    return (powers + POWER_FLOOR).log()


def clipping(signals: Tensor) -> Tensor:
    """The share of points, along the last axis, that repeat the highest or the lowest value."""
    extreme = (signals == signals.amax(-1, keepdim=True)) | (signals == signals.amin(-1, keepdim=True))
    return (extreme.sum(-1, dtype=torch.float32) - 2) / signals.shape[-1]


def clipping_at(recording: NDArray[np.float32], starts: Iterable[float], length: float) -> Tensor:
    """`clipping` of the stretches of `[channels, time]` that begin at `starts`."""
    stretches = (recording[:, int(start) : math.ceil(start + length)] for start in starts)
    return torch.stack([clipping(torch.tensor(stretch)) for stretch in stretches])


def sensor_faults(measures: Measures, steadiness: Sequence[float], clipped: Sequence[float]) -> Tensor:
    """`[samples, tests]`: which limits each sample breaks, in the order of `sensor_reasons`."""
    flat = measures.steadiness < torch.tensor(steadiness)
    silent = (measures.levels.amax(1) < math.log(SILENCE)) & flat.any(1)
    return torch.cat([silent[:, None], flat, measures.clipping > torch.tensor(clipped)], 1)


def sensor_reasons(channels: Sequence[str]) -> list[str]:
    return ["silence", *(f"{name} is {fault}" for fault in ("flat", "clipped") for name in channels)]


def first_reasons(failed: Tensor, reasons: Sequence[str]) -> list[str | None]:
    """For each sample, the reason of the first test that it failed, or None."""
    return [reasons[row.index(True)] if any(row) else None for row in failed.tolist()]


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The limits, the clean references, and after them one set for each of `limits.noisy_distances`."""

    limits: Limits
    references: list[References]

    def examine(self, measures: Measures, any_level: bool = False) -> tuple[Tensor, Tensor]:
        """Each sample's score, and `[samples, tests]` of what it failed, in the order of `reasons`.

        The score is the distance to the nearest reference, in spectrum or level, where 1 is the limit.
        """
        limits, by_spectrum, by_both = self.limits, [], []
        # Under strong noise every machine nears white noise, which is also what a dead sensor gives.
        from_white = measures.spectra.square().mean(2).sqrt().T[:, :, None].clamp_min(1e-6)
        reaches: list[float | Tensor] = [
            limits.distance,
            *(from_white.clamp_max(limit) for limit in limits.noisy_distances),
        ]
        for references, reach in zip(self.references, reaches, strict=True):
            apart = (_distances(measures.spectra, references.spectra) / reach).amax(0)
            by_spectrum.append(apart.amin(1))
            if limits.level_ratio and not any_level:
                louder = (measures.levels[:, None] - references.levels).abs().amax(2)
                apart = apart.maximum(louder / math.log(limits.level_ratio))
            by_both.append(apart.amin(1))
        scores = torch.stack([torch.stack(each).amin(0) for each in (by_spectrum, by_both)], 1)
        faults = sensor_faults(measures, limits.steadiness, limits.clipping)
        return scores[:, 1], torch.cat([faults, ~(scores <= 1)], 1)  # NaN fails too

    @staticmethod
    def reasons(channels: Sequence[str]) -> list[str]:
        return [
            *sensor_reasons(channels),
            "its spectrum is unlike any in training",
            "far louder or quieter than in training; for other units, give --scale",
        ]

    def imitations(self, count: int, nodes: int, window: int) -> Tensor:
        """Raw samples of noise with blends of the training spectra: lifelike, but nobody's recording."""
        generator, (spectra, levels) = torch.Generator().manual_seed(0), self.references[0]
        first, second = torch.randint(len(spectra), (2, count), generator=generator)
        blends = spectra[first].lerp(spectra[second], torch.rand(count, 1, 1, generator=generator))
        noise = torch.fft.rfft(torch.randn(count, blends.shape[1], nodes * window, generator=generator))
        gains = torch.nn.functional.interpolate((blends / 2 + levels[first, :, None]).exp(), noise.shape[2])
        return torch.fft.irfft(noise * gains, nodes * window).unflatten(2, (nodes, window))


def measure_samples(
    dataset: Dataset, samples: Samples, inputs: Inputs, bands: Bands, corruption: Corruption | None = None
) -> Measures:
    """The measures of a data set's samples, as `predict` would take them from their files."""

    def as_recorded(index: int, start: int) -> Tensor:
        recording = dataset.recordings[index]
        original = recording.samples if recording.original is None else recording.original
        ratio = original.shape[1] / recording.length
        return clipping_at(original, [start * ratio], samples.length * ratio)

    parts, step = [], max(1, CHUNK_POINTS // (samples.length * inputs.channels))
    for first in range(0, len(samples), step):
        some, filtered = samples[first : first + step], dataset.band_limited and not corruption
        clipped = torch.cat([*map(as_recorded, some.recordings, some.starts)]) if filtered else None
        parts.append(measure(inputs.windows(dataset, some, corruption), bands, clipped))
    return Measures(*map(torch.cat, zip(*parts, strict=True)))


def fit_familiarity(
    dataset: Dataset, task: Task, inputs: Inputs, lowest_snr_db: float | None = None
) -> Familiarity:
    """Reads the training side only. `lowest_snr_db` is the strongest noise that training added."""
    snrs = (
        [] if lowest_snr_db is None else np.arange(lowest_snr_db, FAINTEST_NOISE_DB, NOISE_STEP_DB).tolist()
    )
    count, ratio = (BANDS, LEVEL_RATIO) if len(dataset.classes) > 1 else (HEALTHY_BANDS, HEALTHY_LEVEL_RATIO)
    bands = Bands(count=count, kept=PASS_BAND if dataset.band_limited else 1)
    references, distances = [], []
    for noise in [None, *map(white_noise, snrs)]:
        most = MAX_NOISY_REFERENCES if noise else MAX_REFERENCES
        sides = [side[_spread(dataset, side, most)] for side in (task.train, task.validation)]
        train, validation = (measure_samples(dataset, side, inputs, bands, noise) for side in sides)
        references.append(References(train.spectra, train.levels))
        distances.append(_distance_limit(train.spectra, sides[0].labels(dataset), validation.spectra))
        if not noise:
            steadiness = torch.cat([train.steadiness, validation.steadiness]).amin(0)
            clipped = torch.cat([train.clipping, validation.clipping]).amax(0)
    limits = Limits(
        steadiness=(steadiness / 10).tolist(),
        # In a short sample, a coarse converter repeats an extreme value a few times by chance.
        clipping=(2 * clipped + max(0.002, 4 / task.train.length)).tolist(),
        distance=distances[0],
        noisy_distances=distances[1:],
        level_ratio=ratio,
        bands=bands,
    )
    return Familiarity(limits, references)


def _distance_limit(train: Tensor, labels: NDArray[np.int64], validation: Tensor) -> float:
    """Twice the distance from training spectra that 95% of validation spectra stay within.

    They often come from the very recordings of training, so the limit is also at least half the usual
    distance to another class, if there is one.
    """
    within = _distances(validation, train).amax(0).amin(1).quantile(0.95).item()
    same_class = torch.from_numpy(labels[:, None] == labels)
    between = _distances(train, train).amax(0).masked_fill(same_class, math.inf).amin(1).median()
    return max(2 * within, between.nan_to_num(posinf=0).item() / 2, LEAST_DISTANCE)


def _spread(dataset: Dataset, samples: Samples, most: int) -> NDArray[np.int64]:
    """Up to `most` samples evenly over the classes and as many over the recordings, so that none is lost."""

    def evenly(rows: NDArray[np.int64], count: int) -> NDArray[np.int64]:
        return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]

    labels, firsts = samples.labels(dataset), np.unique(samples.recordings, return_index=True)[1]
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    chosen = [evenly(rows, max(1, most // len(members))) for rows in members]
    return np.unique(np.concatenate([*chosen, evenly(firsts, most)]))


def _distances(spectra: Tensor, references: Tensor) -> Tensor:
    """The RMS difference of log power, `[channels, samples, references]`. ONNX has no `cdist`."""
    own, theirs = spectra.transpose(0, 1), references.permute(1, 2, 0)
    squares = own.square().sum(2, keepdim=True) + theirs.square().sum(1, keepdim=True) - 2 * own @ theirs
    return (squares.clamp_min(0) / spectra.shape[2]).sqrt()
