"""What a run keeps of a network's insides, for the report's figures."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from faultgraph.bench.training.inference import in_batches
from faultgraph.bench.training.inputs import Inputs, prepare
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.samples import Samples
from faultgraph.models.adapter.network import Network

MAX_SAMPLES = 200


@torch.no_grad()
def explain(
    network: Network, dataset: Dataset, samples: Samples, inputs: Inputs, device: torch.device
) -> dict[str, NDArray[Any]]:
    """Each layer's embedding of evenly spaced samples, and the graph and attention of the last of them."""
    samples = samples[np.linspace(0, len(samples) - 1, min(len(samples), MAX_SAMPLES)).astype(int)]
    embeddings = defaultdict(list)
    for batch in in_batches(network, prepare(dataset, samples, inputs, device).x, device):
        insides = network.explain(batch)
        for name in filter(lambda name: name.startswith("embedding/"), insides):
            embeddings[name].append(insides[name])
    insides |= {name: torch.cat(parts) for name, parts in embeddings.items()}
    arrays = {"embedding_labels": samples.labels(dataset)}
    for name, values in insides.items():
        if name.startswith("embedding/"):
            # Only distances are drawn, so a common scale is free, and it keeps half precision in range.
            scale = values.abs().max().clamp_min(1e-30)
            arrays[name] = (values / scale).half().cpu().numpy()
        else:
            arrays[f"example/{name}"] = values[-1].float().cpu().numpy()
    if any(name.startswith("example/") for name in arrays):
        windows = inputs.windows(dataset, samples[-1:])[0]
        arrays["example/signal"] = (windows.flatten(1) if inputs.sensors == "nodes" else windows[0]).numpy()
        arrays["example/label"] = arrays["embedding_labels"][-1:]
    return arrays
