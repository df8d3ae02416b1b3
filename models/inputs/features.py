"""From raw samples to node features. These are torch modules: they run on a GPU and export with a model."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from faultgraph.models.errors import ModelError
from faultgraph.models.inputs.registry import find_input
from faultgraph.models.inputs.signals import centre
from faultgraph.models.settings import unknown_name


class Features(nn.Module):
    """Raw samples `[batch, channels, nodes, window]` to node features `[batch, self.nodes, self.width]`.

    With `sensors="features"` a node holds `self.channels` equal blocks, one per sensor. With
    `sensors="nodes"` a node is a sensor, and holds its features averaged over the windows or, for time input,
    its whole waveform. `reads` names the metadata that a call needs, each a tensor with a row per sample.
    """

    def __init__(
        self, input: str, window: int, nodes: int, channels: int, sensors: str, scaling: str
    ) -> None:
        super().__init__()
        self.input, self.sensors = input, sensors
        self.sample_shape = (channels, nodes, window)
        self.transform = transform = find_input(input)(window, nodes)
        self.reads, self.scaled = transform.reads, scaling == "sample" and transform.scaled
        self.example_metadata = transform.example_metadata
        if sensors == "features":
            self.nodes, self.channels, self.width = transform.nodes, channels, channels * transform.width
        else:
            self.nodes, self.channels = channels, 1
            self.width = transform.per_sensor(torch.empty(0, 1, transform.nodes, transform.width)).shape[-1]

    def forward(self, samples: Tensor, metadata: Mapping[str, Tensor] | None = None) -> Tensor:
        if tuple(samples.shape[1:]) != self.sample_shape:
            raise ModelError(
                "These features take samples of shape [batch, channels, nodes, window] = "
                f"[batch, {', '.join(map(str, self.sample_shape))}], got {list(samples.shape)}."
            )
        metadata = metadata or {}
        if missing := [name for name in self.reads if name not in metadata]:
            raise ModelError(f"{self.input} input needs each sample's {' and '.join(missing)} as metadata.")
        if samples.shape[0] == 0:  # the FFT refuses an empty batch
            return samples.new_zeros(0, self.nodes, self.width)
        if self.scaled:
            samples = centre(samples.flatten(2))[0].unflatten(2, self.sample_shape[1:])
        values = self.transform(samples, **{name: metadata[name] for name in self.reads})
        if self.sensors == "features":
            return values.transpose(1, 2).flatten(2).contiguous()
        return self.transform.per_sensor(values)


def create_features(
    input: str = "fft",
    *,
    window: int = 1024,
    nodes: int = 10,
    channels: int = 1,
    sensors: str = "features",
    scaling: str = "sample",
) -> Features:
    """Features for samples of `nodes` windows of `window` points from each of `channels` sensors.

    `scaling="sample"` gives each sensor's part of a sample zero mean and unit deviation first. `level` input
    is never scaled.
    """
    for setting, name, choices in (
        ("place for sensors", sensors, ("features", "nodes")),
        ("scaling", scaling, ("sample", "none")),
    ):
        if name not in choices:
            raise ModelError(unknown_name(setting, name, choices))
    kind = find_input(input)
    shortest = max(kind.min_window, -(-kind.min_points // max(nodes, 1)))
    for name, value, least in (("window", window, shortest), ("nodes", nodes, 1), ("channels", channels, 1)):
        if value < least:
            raise ModelError(f"{input} input needs {name} of at least {least}, got {name}={value}.")
    if sensors == "nodes" and channels < 2:
        raise ModelError(
            "sensors='nodes' needs at least 2 channels, got 1; name more with --channels, "
            "or set sensors=features."
        )
    return Features(input, window, nodes, channels, sensors, scaling)
