"""What no training step can avoid: its large matrix products, and the fused optimiser step."""

from dataclasses import dataclass
from functools import partial

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from faultgraph.bench.results.records import Record
from faultgraph.bench.timing import take_turns, wall_clock
from faultgraph.bench.training.capture import CapturedStep
from faultgraph.bench.training.data import training_batches, training_data
from faultgraph.bench.training.fit import Fit
from faultgraph.bench.training.step import Step
from faultgraph.models import Method
from faultgraph.models.ops.products import fast_products


class Products(TorchDispatchMode):
    """Keeps the operands of each product with a weight. The small ones within each graph do not count."""

    def __init__(self):
        super().__init__()
        self.operands = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default):
            self.operands.append([operand.detach() for operand in args[-2:]])
        return operator(*args, **kwargs or {})


@dataclass(frozen=True)
class Floor:
    """A job that times one step of `fit` in turns with its floor."""

    fit: Fit
    key: str = "floor"

    @fast_products()
    def perform(self, context):
        network, device = context.build_network(self.fit)
        data, _ = training_data(self.fit, context.dataset, network, device)
        x, y = next(iter(training_batches(self.fit, data, network, Method())[0]))
        step = Step(network, self.fit.recipe)
        with Products() as products:
            step(x, y)

        def floor():
            for left, right in products.operands:
                torch.mm(left, right)
            step.optimizer.step()

        calls = {"step": partial(CapturedStep(step) if x.is_cuda else step, x, y), "floor": floor}
        timings = take_turns(calls, rounds=3, turn_s=0.05, clock=wall_clock(device))
        return Record({name: timing.median_ms for name, timing in timings.items()})
