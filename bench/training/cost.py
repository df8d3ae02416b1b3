"""Inference latency and peak memory, measured once per model while no other run is going."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from faultgraph.bench.hardware.devices import synchronize
from faultgraph.bench.hardware.memory import peak_tensor_bytes
from faultgraph.bench.results.records import Record
from faultgraph.bench.training.batches import Batches
from faultgraph.bench.training.inputs import prepare
from faultgraph.bench.training.run import Run
from faultgraph.bench.training.setup import Context, Setup
from faultgraph.bench.training.step import Step

ROUNDS = 7
ROUND_SECONDS = 0.01


@dataclass(frozen=True, eq=False)
class Cost:
    """Neither figure depends on a network's weights, so it takes two steps of `run`, not all of them."""

    key: str
    run: Run

    @property
    def setup(self) -> Setup:
        return self.run.setup

    def perform(self, context: Context) -> Record:
        if context.spec.estimator:
            trained = self.run.train(context)
            model, device, peak = trained.logits, trained.device, None
        else:
            network, device = context.build(self.setup, self.run.seed)
            model, peak = network.eval(), self._training_memory(context, device) / 2**20

        features = self.setup.inputs.features().to(device)
        sample = self.setup.inputs.windows(context.dataset, self.run.task.validation[:1]).to(device)
        with torch.no_grad():
            rounds = [_median_ms(lambda: model(features(sample)), device) for _ in range(1 + ROUNDS)]
        return Record({"peak_memory_mb": peak}, {"infer_ms": np.array(rounds[1:])})

    def _training_memory(self, context: Context, device: torch.device) -> int:
        """Bytes of tensors at the peak of training: weights, gradients, optimiser state and activations."""
        size = min(self.run.recipe.batch_size, self.run.task.epoch_samples)
        examples = prepare(context.dataset, self.run.task.train[:size], self.setup.inputs, device)

        def two_steps() -> None:
            network, _ = context.build(self.setup, self.run.seed)
            windows = self.run.batches(network, examples, device).windows
            step = Step(network, self.run.recipe)
            for x, y in Batches(examples, size, 2 * size, self.run.seed, device, windows):
                step(x, y)

        return peak_tensor_bytes(two_steps, device)


def _median_ms(call: Callable[[], object], device: torch.device) -> float:
    seconds: list[float] = []
    while len(seconds) < 3 or sum(seconds) < ROUND_SECONDS:
        started = time.perf_counter()
        call()
        synchronize(device)
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)
