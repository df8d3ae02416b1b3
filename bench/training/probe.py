"""A model's first forward pass, which shows impossible settings before anything trains."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from faultgraph.bench.results.records import Record
from faultgraph.bench.timing import time_call
from faultgraph.bench.training.fit import Context, Fit, naming_missing_target
from faultgraph.bench.training.inputs import prepare, require_room
from faultgraph.bench.training.step import Step
from faultgraph.datasets.simulators.bearings import bearing_states
from faultgraph.models.adapter.network import Network
from faultgraph.models.methods.base import Method


@dataclass(frozen=True, eq=False)
class Probe:
    """A job that tries out the largest `fit` of a model, and gives a rough time of its forward pass."""

    key: str
    fit: Fit

    def perform(self, context: Context) -> Record:
        fit, features = self.fit, self.fit.inputs.features()
        require_room(fit.training_samples, features)
        if features.reads:  # each recording has metadata of its own, which the input may refuse
            _, firsts = np.unique(fit.task.train.recordings, return_index=True)
            prepare(context.dataset, fit.task.train[firsts], fit.inputs, context.device)
        if fit.recipe.simulated:
            bearing_states(context.dataset.classes)
        if context.spec.estimator:
            context.build_estimator(fit)
            return Record({"cpu_only": False, "seconds": 0.0})
        network, device = context.build_network(replace(fit, seed=0))
        seconds = time_call(network.try_out, device, least=1).median_ms / 1000
        _try_loss(fit, network, context.build_method(fit, network, device), device)
        return Record({"cpu_only": device.type != context.device.type, "seconds": seconds})


@torch.no_grad()
def _try_loss(fit: Fit, network: Network, method: Method, device: torch.device) -> None:
    if not method.overrides("loss") or method.overrides("fit"):
        return
    x = torch.randn(4, *network.shape).to(device)
    labels = torch.arange(4, device=device) % 2
    zeros, step = (
        torch.zeros_like(labels),
        Step(network, replace(fit.recipe, precision="float32"), None, method),
    )
    step.modules.eval()
    with naming_missing_target(fit):
        step.forward(x, labels, zeros, *([] if fit.unlabelled is None else [x, zeros]))
