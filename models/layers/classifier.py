"""The last layer of a network."""

import torch
from torch import nn


def quiet_classifier(width: int, num_classes: int) -> nn.Linear:
    """A linear layer with a quarter of torch's initial weights, which on unit features starts at chance."""
    layer = nn.Linear(width, num_classes)
    with torch.no_grad():
        layer.weight /= 4
        layer.bias.zero_()
    return layer
