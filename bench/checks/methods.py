"""The checks of a method, which trains a small network in a study's own loop."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from faultgraph.bench.checks.faults import TOLERANCE, Fault, logit_change, some_names
from faultgraph.bench.checks.subject import CLASSES, SAMPLES, CheckedModel, predict
from faultgraph.bench.study.options import parse
from faultgraph.bench.training.batches import Batches
from faultgraph.bench.training.inference import CPU, embed
from faultgraph.bench.training.loop import train_network
from faultgraph.bench.training.step import Step, accuracy
from faultgraph.models.adapter.network import Network
from faultgraph.models.methods.base import Batch, Method, TrainingData
from faultgraph.models.methods.registry import build_method
from faultgraph.models.recipe import Recipe

LABELLED, DOMAINS, BATCH_SIZE = 4 * SAMPLES, 2, 2 * SAMPLES
LEAST_EPOCHS = 20


class MethodTraining(NamedTuple):
    network: Network
    data: TrainingData
    untouched: list[str]  # the method's parameters that no gradient reached
    moves_network: bool  # whether its loss ever pulled the network otherwise than the cross-entropy


class CheckedMethod:
    """A method under check, with labelled samples of two domains, and as many unlabelled ones."""

    def __init__(self, kind: type[Method], settings: Mapping[str, Any], model: CheckedModel) -> None:
        self.kind, self.settings, self.model = kind, settings, model
        parts = [model.inputs(model.signals(seed)) for seed in range(2 * LABELLED // SAMPLES)]
        self.x, self.target = torch.cat(parts).chunk(2)
        self.labels = model.labels.repeat(LABELLED // SAMPLES)

    def build(self, with_target: bool) -> tuple[Network, Method]:
        network = self.model.build()
        method = build_method(
            self.kind,
            self.settings,
            embedding_size=lambda: embed(network, self.x[:2], CPU).shape[1],
            num_classes=lambda: CLASSES,
            num_domains=lambda: DOMAINS,
            num_unlabelled=lambda: LABELLED * with_target,
        )
        method.require(network)
        return network, method

    def train(self, epochs: int, with_target: bool = True) -> MethodTraining:
        with_target &= self.kind.needs != "labels"
        network, method = self.build(with_target)
        recipe = parse(Recipe(), self.kind.recipe)
        recipe = replace(recipe, epochs=epochs, epoch_steps=None, batch_size=BATCH_SIZE, keep_epoch="last")
        x, labels, target = self.x.clone(), self.labels.clone(), self.target.clone() if with_target else None
        domains, embeddings = (
            torch.arange(LABELLED) * DOMAINS // LABELLED,
            partial(embed, network, device=CPU),
        )
        data = TrainingData(
            x, labels, domains, x[:SAMPLES], labels[:SAMPLES], target, recipe, CPU, embeddings
        )

        untouched = {name: each for name, each in method.named_parameters() if each.requires_grad}
        pulls: list[bool] = []

        def watched_loss(batch: Batch) -> Tensor:
            loss = self.kind.loss(method, batch)
            if isinstance(loss, Tensor) and loss.numel() == 1 and (untouched or not any(pulls)):
                pulls.append(any(_reaches(loss - batch.cross_entropy, list(network.parameters()))))
                for name, reached in zip(
                    list(untouched), _reaches(loss, list(untouched.values())), strict=True
                ):
                    if reached:
                        del untouched[name]
            return loss

        if method.overrides("fit"):
            method.fit(network.train(), data)
        else:
            method.loss = watched_loss  # type: ignore[method-assign]
            sides = [(x, [labels, domains])] + (
                [] if target is None else [(target, [torch.arange(LABELLED)])]
            )
            batches = [Batches(*side, BATCH_SIZE, LABELLED, seed, CPU) for seed, side in enumerate(sides)]
            train_network(network, method, data, batches)
        method.after_training(network, data)
        return MethodTraining(network, data, list(untouched), any(pulls))

    @cached_property
    def trained(self) -> MethodTraining:
        return self.train(max(LEAST_EPOCHS, self.model.trained.steps))

    @property
    def has_loss(self) -> bool:
        return self.kind.overrides("loss") and not self.kind.overrides("fit")


def _reaches(loss: Tensor, parameters: list[Any]) -> list[bool]:
    trained = [each for each in parameters if each.requires_grad]
    if not (trained and loss.requires_grad):
        return [False] * len(trained)
    gradients = torch.autograd.grad(loss, trained, retain_graph=True, allow_unused=True)
    return [each is not None and bool(each.any()) for each in gradients]


def method_runs(subject: CheckedMethod) -> str:
    data = subject.trained.data
    pairs = [(data.x, subject.x), (data.labels, subject.labels), (data.unlabelled, subject.target)]
    if not all(given is None or torch.equal(given, original) for given, original in pairs):
        raise Fault("It writes into its training data, which runs share. Clone a tensor before changing it.")
    if subject.kind.needs == "domains":
        subject.train(1, with_target=False)
        return "It trains with unlabelled samples, and with source domains alone."
    return f"It trains {'without' if data.unlabelled is None else 'with'} unlabelled samples."


def method_gradients(subject: CheckedMethod) -> str:
    if not subject.has_loss:
        return "It adds no loss to the study's loop."
    if untouched := subject.trained.untouched:
        raise Fault(
            f"No gradient reaches its {some_names(untouched)}. Look for an unused layer, or a detach()."
        )
    if not subject.trained.moves_network:
        raise Fault(
            "Its loss trains the network exactly as the cross-entropy does. Look for a detach(), an item() "
            "or a weight of 0."
        )
    return "Its loss reaches the network and its own parameters."


def method_batch(subject: CheckedMethod) -> str:
    if not subject.has_loss:
        return "It adds no loss to the study's loop."
    with_target, zeros = subject.kind.needs != "labels", torch.zeros(2, dtype=torch.long)
    sides = [[subject.target[:2], torch.arange(2)] if with_target else []] + [[]] * (
        subject.kind.needs == "domains"
    )
    for target in sides:
        for domains in (zeros, torch.arange(2)):
            network, method = subject.build(bool(target))
            step = Step(network.train(), Recipe(), None, method)
            step.progress.fill_(0.5)
            loss = step.forward(subject.x[[0, CLASSES]], zeros, domains, *target)
            loss.backward()
            if not all(
                each is None or each.isfinite().all() for each in [loss, *(p.grad for p in step.parameters)]
            ):
                raise Fault(
                    "Two samples of one class give a non-finite loss or gradient. A batch may lack a class "
                    "or a domain: look for a mean over no samples, or a variance over one."
                )
    return "A batch that lacks classes and domains gives a finite loss."


def method_learns(subject: CheckedMethod) -> str:
    share = accuracy(predict(subject.trained.network, subject.x), subject.labels).item()
    if (
        share < 2 / 3
        and accuracy(predict(subject.model.trained.network, subject.model.x), subject.model.labels) == 1
    ):
        raise Fault(
            f"It gets {share:.0%} of its easy training samples right. Look for a loss without "
            "batch.cross_entropy, a wrong sign, or a term that outweighs it."
        )
    return f"It gets {share:.0%} of its training samples right."


def method_seed(subject: CheckedMethod) -> str:
    if not torch.equal(*(predict(subject.train(2).network, subject.x) for _ in range(2))):
        raise Fault(
            "Two trainings from one seed differ. Look for a generator or a class attribute of its own."
        )
    return "Two trainings from one seed are identical."


def method_saving(subject: CheckedMethod) -> str:
    network, restored = subject.trained.network, subject.model.build(seed=1)
    restored.load_state_dict(network.state_dict())
    if not logit_change(predict(network, subject.x), predict(restored, subject.x)) <= TOLERANCE:
        raise Fault(
            "The network's weights do not hold what it learned. Change only its parameters and buffers."
        )
    return "The network's weights hold all that it learned."


METHOD_CHECKS: dict[str, Callable[[CheckedMethod], str]] = {
    "method runs": method_runs,
    "method gradients": method_gradients,
    "method batch": method_batch,
    "method learns": method_learns,
    "method seed": method_seed,
    "method saving": method_saving,
}
