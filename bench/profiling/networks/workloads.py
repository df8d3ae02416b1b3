"""A training step and an inference call on random signals, whole and in stages."""

from collections.abc import Callable
from functools import partial

import torch

from faultgraph.bench.errors import UsageError
from faultgraph.bench.hardware.memory import free_bytes, peak_tensor_bytes
from faultgraph.bench.profiling.networks.stages import Stages
from faultgraph.bench.profiling.networks.subjects import ProfiledModel
from faultgraph.bench.training.capture import CapturedStep
from faultgraph.bench.training.step import Step


class InferenceCall:
    """A prediction, from raw samples on the host to logits."""

    kind = "inference"

    def __init__(self, subject: ProfiledModel, batch: int, device: torch.device) -> None:
        self.subject, self.batch, self.name = subject, batch, f"{subject.name} {self.kind} batch={batch}"
        network = subject.build()
        self.device = torch.device("cpu") if network.cpu_only else device
        self.network = network.to(self.device).eval()
        features = subject.inputs.features().to(self.device)
        metadata = {name: each.to(self.device) for name, each in features.example_metadata(batch).items()}
        self.features = partial(features, metadata=metadata)
        self.samples = torch.randn(batch, *features.sample_shape)
        self.order = torch.randperm(batch)

    @torch.no_grad()
    def whole(self) -> None:
        self.network(self.features(self.samples.index_select(0, self.order).to(self.device)))

    @torch.no_grad()
    def in_stages(self, stage: Stages) -> None:
        with stage("batching"):
            samples = self.samples.index_select(0, self.order).to(self.device)
        with stage("features"):
            x = self.features(samples)
        with stage("layers"):
            self.network(x)

    def peak_bytes(self) -> int:
        return sum(p.nbytes for p in self.network.parameters()) + peak_tensor_bytes(self.whole, self.device)


class TrainingStep(InferenceCall):
    """A study's step. That starts from stored features, so `whole` leaves their stage out."""

    kind = "training"

    def __init__(self, subject: ProfiledModel, batch: int, device: torch.device) -> None:
        super().__init__(subject, batch, device)
        self.samples, self.order = self.samples.to(self.device), self.order.to(self.device)
        self.x, self.y = self.features(self.samples), self.order % subject.classes
        self.step = Step(self.network.train(), subject.recipe)
        self.fastest_step = CapturedStep(self.step) if self.device.type == "cuda" else self.step

    def whole(self) -> None:
        self._train_with(self.fastest_step)

    def in_stages(self, stage: Stages) -> None:
        with stage("features"):
            self.features(self.samples)
        with stage("batching"):
            x, y = self.x.index_select(0, self.order), self.y[self.order]
        with stage("layers"):
            loss = self.step.forward(x, y)
        with stage("backward"):
            loss.backward()
        with stage("optimiser"):
            self.step.optimizer.step()

    def peak_bytes(self) -> int:
        adam = self.step.optimizer
        adam.zero_grad()
        state = [tensor for tensors in adam.state.values() for tensor in tensors.values()]
        held = sum(tensor.nbytes for tensor in [*self.network.parameters(), *state])
        return held + peak_tensor_bytes(lambda: self._train_with(self.step), self.device)

    def _train_with(self, step: Callable[..., None]) -> None:
        step(self.x.index_select(0, self.order), self.y[self.order])


def require_room(subject: ProfiledModel, batch: int, device: torch.device) -> None:
    """Refuses a batch whose activations, judged from those of two samples, would not fit."""
    small = InferenceCall(subject, 2, device)

    def forward() -> None:
        small.network(small.features(small.samples.to(small.device, copy=True)))

    needed = peak_tensor_bytes(forward, small.device) * batch // 2
    free = free_bytes(small.device)
    if needed > free / 2:  # the backward pass needs room too
        raise UsageError(
            f"{subject.name} needs {needed / 1e9:.1f} GB for a batch of {batch:,}, over half of the "
            f"{free / 1e9:.1f} GB that are free; lower --batch."
        )
