"""Node features of samples, computed once in a process and shared by its runs."""

import math
import shutil
import tempfile
import time
from dataclasses import dataclass

import numpy as np
import torch
import xxhash
from cachetools import LRUCache
from torch import Tensor

from faultgraph.bench.hardware.devices import synchronize
from faultgraph.bench.hardware.memory import free_bytes
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.memory import map_new_array
from faultgraph.datasets.samples import Samples
from faultgraph.models.errors import ModelError
from faultgraph.models.inputs.augmentation import Augmenter
from faultgraph.models.inputs.features import Features, create_features
from faultgraph.models.recipe import Recipe

CHUNK_POINTS = 1 << 20
# Larger features live in a mapped file, which the system pages in and out.
IN_MEMORY_BYTES = 128 << 20


@dataclass(frozen=True)
class Inputs:
    """How a raw sample becomes node features."""

    input: str
    window: int
    nodes: int
    channels: int
    sensors: str = "features"
    scaling: str = "sample"

    def features(self) -> Features:
        return create_features(
            self.input,
            window=self.window,
            nodes=self.nodes,
            channels=self.channels,
            sensors=self.sensors,
            scaling="sample" if self.scaling == "sample" else "none",
        )

    def windows(self, dataset: Dataset, samples: Samples, snr_db: float | None = None) -> Tensor:
        """Raw `[samples, channels, nodes, window]`."""
        by_recording = self.scaling == "recording" and self.input != "level"
        signals = samples.read(dataset, snr_db, scale_by_recording=by_recording)
        return torch.from_numpy(signals).unflatten(2, (self.nodes, self.window))


@dataclass(frozen=True, eq=False)
class Examples:
    """Packed features `[samples, nodes, F]`, their labels, and what computing them took."""

    x: Tensor
    y: Tensor
    seconds: float = 0.0


@dataclass(frozen=True)
class Variants:
    """Augmented copies in place of samples. Drawn once for a seed, they are shared like any features."""

    recipe: Recipe
    at_least: int
    seed: int

    def of(self, samples: Samples) -> Samples:
        """Each sample equally often, shuffled so that those which share a draw are of mixed classes."""
        copies = math.ceil(self.at_least / len(samples))
        return samples[np.random.default_rng(self.seed).permutation(copies * len(samples)) % len(samples)]


_features: LRUCache[tuple[object, ...], tuple[Tensor, float]] = LRUCache(
    maxsize=3 * IN_MEMORY_BYTES, getsizeof=lambda entry: min(entry[0].nbytes, IN_MEMORY_BYTES // 2)
)


def prepare(
    dataset: Dataset,
    samples: Samples,
    inputs: Inputs,
    device: torch.device,
    snr_db: float | None = None,
    variants: Variants | None = None,
) -> Examples:
    """Each sample is treated alone, so nothing here is fitted. The features stay on `device` if they fit."""
    drawn = None
    if variants:
        samples, drawn = variants.of(samples), (variants.recipe.augmentation, variants.seed)
    key = (xxhash.xxh3_128_digest(samples.ids(dataset).tobytes()), inputs, snr_db, device, drawn)
    if key not in _features:
        started = time.perf_counter()
        augment = Augmenter(variants.recipe, variants.seed, device) if variants else None
        x = _compute(dataset, samples, inputs, device, snr_db, augment)
        synchronize(device)
        _features[key] = x, time.perf_counter() - started
    x, seconds = _features[key]
    return Examples(x, torch.from_numpy(samples.labels(dataset)).to(x.device), seconds)


def require_room(samples: int, features: Features) -> None:
    """Refuses features that their temporary file could not hold."""
    size, folder = 4 * samples * features.nodes * features.width, tempfile.gettempdir()
    if size > IN_MEMORY_BYTES and size > (free := shutil.disk_usage(folder).free):
        raise ModelError(
            f"The features of {samples:,} training samples take {size / 1e9:,.1f} GB, and {folder} has "
            f"{free / 1e9:,.1f} GB free. Raise stride, lower variants, or point TMPDIR at a larger disk."
        )


def _compute(
    dataset: Dataset,
    samples: Samples,
    inputs: Inputs,
    device: torch.device,
    snr_db: float | None,
    augment: Augmenter | None,
) -> Tensor:
    features = inputs.features().to(device)
    x = _allocate((len(samples), features.nodes, features.width), device)
    step = max(1, CHUNK_POINTS // (samples.length * inputs.channels))
    for first in range(0, len(samples), step):
        windows = inputs.windows(dataset, samples[first : first + step], snr_db)
        windows = windows.to(device)
        if augment:
            groups = windows.flatten(2).split(augment.GROUP)
            windows = torch.cat([augment(group) for group in groups]).view(windows.shape)
        x[first : first + step] = features(windows)
    return x


def _allocate(shape: tuple[int, int, int], device: torch.device) -> Tensor:
    size = 4 * math.prod(shape)
    if size <= IN_MEMORY_BYTES or (device.type == "cuda" and size < free_bytes(device) // 4):
        return torch.empty(shape, device=device)
    with tempfile.TemporaryFile() as file:
        return torch.from_numpy(map_new_array(file, shape, np.float32))
