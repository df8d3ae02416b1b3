"""A trained model: how it is fitted, how it scores samples, and how it becomes a checkpoint and back."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
import xxhash
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook

from faultgraph.bench.hardware.devices import synchronize
from faultgraph.bench.hardware.environment import Stopwatch, describe_environment
from faultgraph.bench.results.metrics import evaluate
from faultgraph.bench.results.records import Record
from faultgraph.bench.training.data import own_copy, training_batches, training_data
from faultgraph.bench.training.fit import Context, Fit, naming_missing_target, seed_everything
from faultgraph.bench.training.inference import CPU, predict
from faultgraph.bench.training.inputs import prepare
from faultgraph.bench.training.loop import Diverged, History, train_network
from faultgraph.bench.training.progress import note_progress
from faultgraph.bench.training.step import per_sample
from faultgraph.datasets.corruptions import Corruption
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.samples import Samples
from faultgraph.models.adapter.estimator import Estimator
from faultgraph.models.adapter.network import Network
from faultgraph.models.methods.base import TrainingData
from faultgraph.models.ops import backend


@dataclass(eq=False)
class Trained:
    """A fitted network or estimator, with the `facts` and `curves` of its training.

    `checkpoint` is there if it was trained just now, and its weights can be stored without a pickle.
    """

    fit: Fit
    dataset: Dataset
    model: Network | Estimator
    device: torch.device
    facts: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, Any] = field(default_factory=dict)
    checkpoint: Record | None = None

    @classmethod
    def restore(cls, fit: Fit, context: Context, checkpoint: Record) -> Self | None:
        """The network in a checkpoint, unless it no longer computes what it did when it was trained.

        That happens to a model that keeps some of its state outside its parameters and buffers.
        """
        network, device = context.build_network(fit)
        try:
            network.load_state_dict(safetensors.torch.load(checkpoint.arrays["weights"].tobytes()))
        except RuntimeError:
            return None
        trained = cls(
            fit, context.dataset, network, device, dict(checkpoint.facts), checkpoint.group("curve")
        )
        then, now = checkpoint.arrays["logits"], trained._sample_logits()
        return trained if np.abs(now - then).max() <= 1e-4 * np.abs(then).max() else None

    def logits(self, x: Tensor) -> Tensor:
        """Logits on the CPU for packed features, per node if the model scores each."""
        seed_everything(self.fit.seed)  # a model that draws as it predicts must not depend on earlier calls
        if isinstance(self.model, Network):
            logits = predict(self.model, x, self.device)
        else:
            shares = np.concatenate([self.model.predict_proba(part.numpy()) for part in x.split(1024)])
            logits = torch.from_numpy(shares).float().clamp_min(1e-7).log()
        if not logits.isfinite().all():
            raise Diverged("the trained model gives NaN or infinity for some samples")
        return logits

    def score(self, samples: Samples, corruption: Corruption | None = None) -> Tensor:
        """The logits of samples of the fit's data set."""
        return self.logits(prepare(self.dataset, samples, self.fit.inputs, self.device, corruption).x)

    def _sample_logits(self) -> np.ndarray:
        return self.score(self.fit.task.train[[0, -1]]).numpy()  # type: ignore[index]

    def _seal(self) -> None:
        """Gives the model its digest and, if it can have one, its checkpoint."""
        logits, weights = self._sample_logits(), b""
        state = self.model.state_dict() if isinstance(self.model, Network) else {}
        if state and all(
            isinstance(each, Tensor) and each.layout is torch.strided for each in state.values()
        ):
            # Copies, because safetensors refuses tensors that share memory, as tied weights do.
            weights = safetensors.torch.save({k: v.to(CPU, copy=True).contiguous() for k, v in state.items()})
        self.facts["weights"] = xxhash.xxh3_128_hexdigest(weights or logits.tobytes())
        if weights:
            curves = {f"curve/{name}": np.array(values) for name, values in self.curves.items()}
            arrays = {"weights": np.frombuffer(weights, np.uint8), "logits": logits}
            self.checkpoint = Record(self.facts, arrays | curves)


def train(fit: Fit, context: Context, base: Record | None = None) -> Trained:
    """Trains a model from the start or, if the fit has a base, from that one's checkpoint."""
    earlier = Trained.restore(fit, context, base) if base else None
    model: Network | Estimator
    if earlier:
        model, device = earlier.model, earlier.device
    elif context.spec.estimator:
        model, device = context.build_estimator(fit), CPU
    else:
        model, device = context.build_network(fit)
    data, preprocess_s = training_data(
        fit, context.dataset, model if isinstance(model, Network) else None, device
    )
    if context.method.owner or (context.spec.estimator and context.model.owner):
        data = own_copy(data)
    trained = Trained(fit, context.dataset, model, device)
    if isinstance(model, Network):
        with naming_missing_target(fit):
            facts = _fit_network(trained, model, context, data, earlier)
    else:
        stopwatch = Stopwatch()
        model.fit(data.x.numpy(), data.labels.numpy())
        facts = dict(zip(["train_s", "busy"], stopwatch.read(), strict=True)) | _validate(trained)
        facts |= {"parameters": model.parameters, "best_epoch": None, "backend": "scikit-learn"}
        facts["uses_graph"] = False
    trained.facts = facts | {
        "key": fit.key,
        "preprocess_s": preprocess_s,
        "trained_at": datetime.now(UTC).isoformat(),
        "device": device.type,
        "threads": torch.get_num_threads(),
        "jobs": context.jobs,
        "environment": describe_environment(device),
    }
    trained._seal()
    return trained


def _fit_network(
    trained: Trained, network: Network, context: Context, data: TrainingData, earlier: Trained | None
) -> dict[str, Any]:
    fit, device = trained.fit, trained.device
    method = context.build_method(fit, network, device)
    if earlier:
        facts, trained.curves = dict(earlier.facts), earlier.curves
    else:
        if method.overrides("fit"):
            stopwatch, history = Stopwatch(), History()
            with register_optimizer_step_post_hook(note_progress):
                method.fit(network.train(), data)
        else:
            torch.optim.SGD(
                [torch.empty(0)]
            )  # torch's first optimiser loads its compiler, which is no training
            stopwatch = Stopwatch()
            history = train_network(network, method, data, training_batches(fit, data, network, method))
        synchronize(device)
        facts = dict(zip(["train_s", "busy"], stopwatch.read(), strict=True))
        facts |= _validate(trained, None if fit.recipe.augmentation else history.validation_logits)
        facts |= {"best_epoch": history.kept_epoch, "captured": history.captured}
        trained.curves = history.curves

    seed_everything(fit.seed)  # so that it makes no difference whether the base was restored or trained
    stopwatch = Stopwatch()
    method.after_training(network, data)
    synchronize(device)
    return facts | {
        "train_s": facts["train_s"] + stopwatch.read()[0],
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "uses_graph": network.uses_graph,
        "backend": backend(torch.empty(0, device=device)) if network.uses_graph else "torch",
    }


def _validate(trained: Trained, logits: Tensor | None = None) -> dict[str, Any]:
    task = trained.fit.task
    if not task.validation:
        return {"validation_loss": None, "validation_accuracy": None}
    if logits is None:
        logits = per_sample(trained.score(task.validation, trained.fit.noise))
    return {
        "validation_loss": F.cross_entropy(logits, torch.from_numpy(task.validation_labels)).item(),
        "validation_accuracy": evaluate(task.validation_labels, logits.softmax(1).numpy()).accuracy,
    }
