"""A method of one's own: faultgraph run --set method=examples/own_method.py:CentreLoss"""

import torch
from torch import nn

from faultgraph.models import Method


class CentreLoss(Method):
    """Draws each embedding to a learned centre of its class, or of the class that it is taken for."""

    def __init__(self, embedding_size, num_classes, pull: float = 0.1):
        super().__init__()
        self.centres = nn.Parameter(torch.zeros(num_classes, embedding_size))
        self.pull = pull

    def loss(self, batch):
        spread = (batch.embeddings - self.centres[batch.labels]).square().mean()
        if target := batch.unlabelled:
            guessed = self.centres[target.logits.argmax(1)]
            spread = spread + batch.progress * (target.embeddings - guessed).square().mean()
        return batch.cross_entropy + self.pull * spread
