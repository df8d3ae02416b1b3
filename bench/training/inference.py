"""A network's logits and embeddings for any number of samples."""

from collections.abc import Iterator

import torch
from torch import Tensor

from faultgraph.bench.training.progress import note_progress
from faultgraph.models.adapter.network import Network

CPU = torch.device("cpu")
# Input values of one call. A convolutional network blows them up sixty times, so it gets fewer.
PREDICTION_VALUES, WINDOW_PREDICTION_VALUES = 1 << 19, 1 << 16


@torch.no_grad()
def predict(network: Network, x: Tensor, device: torch.device) -> Tensor:
    """Logits on the CPU: `[samples, classes]`, or `[samples, nodes, classes]` if each node is scored."""
    network.eval()
    return torch.cat([network(batch).logits.float() for batch in in_batches(network, x, device)]).cpu()


@torch.no_grad()
def embed(network: Network, x: Tensor, device: torch.device) -> Tensor:
    """Embeddings on `device`: `[samples, width]`."""
    training = network.training
    network.eval()
    embeddings = torch.cat([network.embed(batch)[1].float() for batch in in_batches(network, x, device)])
    network.train(training)
    return embeddings


def in_batches(network: Network, x: Tensor, device: torch.device) -> Iterator[Tensor]:
    """Batches of `x`, copied, because a model that writes into its input must not spoil shared features."""
    values = WINDOW_PREDICTION_VALUES if network.per_window else PREDICTION_VALUES
    nodes, width = x.shape[1:]
    # A graph of many short windows is larger than its features.
    for batch in x.split(max(1, values // (nodes * max(width, 1 if network.per_window else nodes)))):
        note_progress()
        yield batch.to(device, copy=True)
