"""A model's first forward pass, which shows impossible settings before anything trains."""

import time
from dataclasses import dataclass

import torch

from faultgraph.bench.results.records import Record
from faultgraph.bench.training.inputs import require_room
from faultgraph.bench.training.setup import Context, Setup


@dataclass(frozen=True, eq=False)
class Probe:
    """`samples` is the most that one of the setup's runs trains on."""

    key: str
    setup: Setup
    samples: int

    def perform(self, context: Context) -> Record:
        features = self.setup.inputs.features()
        require_room(self.samples, features)
        if context.spec.estimator:
            return Record({"cpu_only": False, "seconds": 0.0})
        network, device = context.build(self.setup, seed=0)
        x = torch.rand(2, features.nodes, features.width, device=device)
        with torch.no_grad():
            network.eval()(x)
            started = time.perf_counter()
            network(x).logits.cpu()
        seconds = time.perf_counter() - started  # rough, and only for the order of runs
        return Record({"cpu_only": device.type != context.device.type, "seconds": seconds})
