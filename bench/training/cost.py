"""Inference latency, operations and peak memory, measured once per model while no other run is going."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch

from faultgraph.bench.hardware.environment import Stopwatch, describe_environment
from faultgraph.bench.hardware.memory import peak_tensor_bytes
from faultgraph.bench.results.records import Record
from faultgraph.bench.timing import time_call
from faultgraph.bench.training.data import training_batches, training_data
from faultgraph.bench.training.fit import Context, Fit
from faultgraph.bench.training.step import Step
from faultgraph.bench.training.trained import train
from faultgraph.models.adapter.flops import count_flops
from faultgraph.models.adapter.seeding import same_weights
from faultgraph.models.ops.products import fast_products

ROUNDS = 7


@dataclass(frozen=True, eq=False)
class Cost:
    """A job that measures a model. No figure depends on a network's weights, so it does not train `fit`."""

    key: str
    fit: Fit

    @fast_products()
    def perform(self, context: Context) -> Record:
        fit, sample = self.fit, self.fit.task.train[:1]
        facts: dict[str, object] = {"key": self.key, "peak_memory_mb": None, "flops": None}
        if context.spec.estimator:
            trained = train(fit, context)
            model, device = trained.logits, trained.device
        else:
            model, device = context.build_network(fit)
            if context.model.owner:
                facts["same_start"] = same_weights(
                    model, context.build_network(replace(fit, seed=fit.seed + 1))[0]
                )
            facts["flops"] = count_flops(model.eval(), torch.randn(2, *model.shape).to(device))
            facts["peak_memory_mb"] = self._training_memory(context, device)

        features, windows = (
            fit.inputs.features().to(device),
            fit.inputs.windows(context.dataset, sample).to(device),
        )
        metadata = {
            name: each.to(device) for name, each in fit.inputs.metadata(context.dataset, sample).items()
        }
        stopwatch = Stopwatch()
        with torch.no_grad():
            timing = time_call(lambda: model(features(windows, metadata)), device, 3 * ROUNDS, ROUNDS / 100)
        facts |= {"busy": stopwatch.read()[1], "threads": torch.get_num_threads()}
        facts["environment"] = describe_environment(device)
        return Record(facts, {"infer_ms": np.array(timing.medians_ms(ROUNDS))})

    def _training_memory(self, context: Context, device: torch.device) -> float | None:
        """Megabytes of tensors at the peak of training: weights, gradients, optimiser state, activations."""
        if context.method.value.overrides("fit"):
            return None
        task, recipe = self.fit.task, self.fit.recipe
        size = min(recipe.batch_size, max(task.epoch_samples, recipe.batch_size * (recipe.epoch_steps or 0)))
        few = {name: getattr(task, name)[:size] for name in ["train", "train_labels", "train_domains"]}
        plain = {"augment_shift": False, "augment_speed": 1, "augment_gain_db": 0, "augment_snr_db": None}
        fit = replace(
            self.fit,
            task=replace(task, validation=task.validation[:0], epoch_samples=2 * size, **few),
            recipe=replace(recipe, batch_size=size, epoch_steps=2, simulated=0, **plain),  # type: ignore[arg-type]
            unlabelled=self.fit.unlabelled and self.fit.unlabelled[:size],
        )
        data, _ = training_data(fit, context.dataset, None, device)

        def two_steps() -> None:
            network, _ = context.build_network(fit)
            method = context.build_method(self.fit, network, device)
            step = Step(network.train(), recipe, None, method)
            for parts in zip(*training_batches(fit, data, network, method), strict=True):
                step(*chain(*parts))

        return peak_tensor_bytes(two_steps, device) / 2**20
