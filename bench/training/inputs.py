"""Node features of samples, computed once in a process and shared by its runs."""

import math
import shutil
import tempfile
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import xxhash
from cachetools import LRUCache
from numpy.typing import NDArray
from scipy.fft import next_fast_len
from torch import Tensor

from faultgraph.bench.hardware.devices import synchronize
from faultgraph.bench.hardware.memory import free_bytes
from faultgraph.bench.hardware.threads import share_busy_cores
from faultgraph.bench.training.progress import note_progress
from faultgraph.datasets.corruptions import Corruption
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.memory import map_new_array
from faultgraph.datasets.resampling import band_filter
from faultgraph.datasets.samples import Samples
from faultgraph.models.errors import ModelError
from faultgraph.models.inputs.augmentation import Augmenter
from faultgraph.models.inputs.features import Features, create_features
from faultgraph.models.inputs.registry import find_input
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

    def windows(self, dataset: Dataset, samples: Samples, corruption: Corruption | None = None) -> Tensor:
        """The raw signals, `[samples, channels, nodes, window]`."""
        by_recording = self.scaling == "recording" and find_input(self.input).scaled
        signals = samples.read(dataset, corruption, scale_by_recording=by_recording)
        return torch.from_numpy(signals).unflatten(2, (self.nodes, self.window))

    def metadata(self, dataset: Dataset, samples: Samples) -> dict[str, Tensor]:
        """What the input reads of each sample's recording."""
        found = samples.metadata(dataset, find_input(self.input).reads)
        return {name: torch.from_numpy(values).float() for name, values in found.items()}

    def digest(self, dataset: Dataset, samples: Samples) -> str:
        """A digest of all that the features of `samples` are computed from."""
        columns = [samples.ids(dataset), *(each.numpy() for each in self.metadata(dataset, samples).values())]
        return xxhash.xxh3_128_hexdigest(b"".join(column.tobytes() for column in columns))


class Prepared(NamedTuple):
    """Packed features `[samples, nodes, F]`, and the seconds that computing them took."""

    x: Tensor
    seconds: float


@dataclass(frozen=True)
class Variants:
    """Augmented copies in place of samples. Drawn once for a seed, they are shared like any features."""

    recipe: Recipe
    at_least: int
    seed: int

    def rows(self, count: int) -> NDArray[np.int64]:
        """The sample behind each copy: all equally often, and shuffled, so that a draw mixes classes."""
        return np.random.default_rng(self.seed).permutation(math.ceil(self.at_least / count) * count) % count


_features: LRUCache[tuple[object, ...], Prepared] = LRUCache(
    maxsize=3 * IN_MEMORY_BYTES, getsizeof=lambda entry: min(entry.x.nbytes, IN_MEMORY_BYTES // 2)
)


def prepare(
    dataset: Dataset,
    samples: Samples,
    inputs: Inputs,
    device: torch.device,
    corruption: Corruption | None = None,
    variants: Variants | None = None,
) -> Prepared:
    """The features of samples, on `device` if they fit. Each is treated alone, so nothing here is fitted."""
    share_busy_cores()
    drawn = None
    if variants:
        samples, drawn = samples[variants.rows(len(samples))], (variants.recipe.augmentation, variants.seed)
    key = (inputs.digest(dataset, samples), inputs, find_input(inputs.input), corruption, device, drawn)
    if key not in _features:
        started = time.perf_counter()
        augmenter = Augmenter(variants.recipe, variants.seed, device) if variants else None
        x = _compute(dataset, samples, inputs, device, corruption, augmenter)
        synchronize(device)
        _features[key] = Prepared(x, time.perf_counter() - started)
    return _features[key]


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
    corruption: Corruption | None,
    augmenter: Augmenter | None,
) -> Tensor:
    features = inputs.features().to(device)
    x = _allocate((len(samples), features.nodes, features.width), device)
    step = max(1, CHUNK_POINTS // (samples.length * inputs.channels))
    for first in range(0, len(samples), step):
        note_progress()
        chunk = samples[first : first + step]
        windows = inputs.windows(dataset, chunk, corruption).to(device)
        metadata = {name: values.to(device) for name, values in inputs.metadata(dataset, chunk).items()}
        if augmenter:
            groups, factors = zip(
                *map(augmenter.vary, windows.flatten(2).split(augmenter.GROUP)), strict=True
            )
            windows = torch.cat(groups).view(windows.shape)
            # A test's noise fills the band that a set's filter emptied, and a noisy machine's does not.
            if dataset.band_limited and len(half := windows[first % 2 :: 2]):
                half[:] = band_limit(half)
            if "speed_rpm" in metadata:
                faster = torch.tensor(factors, device=device).repeat_interleave(augmenter.GROUP)
                metadata["speed_rpm"] = metadata["speed_rpm"] * faster[: len(chunk)]
        x[first : first + step] = features(windows, metadata)
    return x


def band_limit(windows: Tensor) -> Tensor:
    """Samples filtered as a set of mixed rates is, with their mirror images in place of their neighbours."""
    taps, length = band_filter(), windows.shape[2] * windows.shape[3]
    reach, size = len(taps) // 2, next_fast_len(length + len(taps), real=True)
    mirrored = torch.from_numpy(np.pad(np.arange(length), (reach, size - length - reach), "symmetric"))
    gains = torch.from_numpy(np.abs(np.fft.rfft(taps, size))).to(windows)
    offset = windows[:, :, :1, :1]  # which would drown a small signal in rounding
    spectrum = torch.fft.rfft((windows - offset).flatten(2).index_select(2, mirrored.to(windows.device)))
    filtered = torch.view_as_complex(torch.view_as_real(spectrum) * gains[:, None])
    return (
        torch.fft.irfft(filtered, size)[..., reach : reach + length].unflatten(2, windows.shape[2:]) + offset
    )


def _allocate(shape: tuple[int, int, int], device: torch.device) -> Tensor:
    size = 4 * math.prod(shape)
    if size <= IN_MEMORY_BYTES or (device.type == "cuda" and size < free_bytes(device) // 4):
        return torch.empty(shape, device=device)
    with tempfile.TemporaryFile() as file:
        try:
            return torch.from_numpy(map_new_array(file, shape, np.float32))
        except OSError as error:
            raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from None
