"""The checks of a model. Each returns what it saw, or raises `Fault` with the bug and its usual cause."""

import math
from collections.abc import Callable
from itertools import islice

import safetensors.torch
import torch
from torch import Tensor

from faultgraph.bench.checks.subject import FITTED_LOSS, SAMPLES, CheckedModel, predict
from faultgraph.bench.training.fit import seed_everything
from faultgraph.models.adapter.seeding import same_weights

# Of the logits' spread. A batch of another size rounds differently, by far less than this.
TOLERANCE = 1e-3


class Fault(Exception):
    """A bug that a check found."""


def logit_change(logits: Tensor, others: Tensor) -> float:
    """The largest difference, relative to how far the logits lie from each other."""
    spread = (logits.max() - logits.min()).clamp_min(1e-3 * logits.abs().max()).clamp_min(1e-12)
    return ((logits - others).abs().max() / spread).item()


def some_names(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)


def _finite_prediction(subject: CheckedModel) -> Tensor:
    logits = predict(subject.trained.network, subject.x)
    if not logits.isfinite().all():
        raise Fault("The logits are not finite after training on ordinary signals.")
    return logits


def output_shape(subject: CheckedModel) -> str:
    network = subject.build()
    # The adapter refuses a wrong shape. A batch of one catches a careless squeeze().
    shapes = [network.train()(subject.x).logits.shape, predict(network, subject.x).shape]
    predict(network, subject.x[:1])
    if shapes[0] != shapes[1]:
        raise Fault(f"Logits have shape {list(shapes[0])} in training and {list(shapes[1])} in evaluation.")
    return f"Logits for each {'node' if len(shapes[0]) == 3 else 'sample'}, in a batch of {SAMPLES} and of 1."


def gradients(subject: CheckedModel) -> str:
    network, _, steps, untouched = subject.trained
    if not steps:
        raise Fault("There is no trainable parameter. Layers in a plain list need nn.ModuleList.")
    if untouched:
        raise Fault(f"No gradient reaches {some_names(untouched)}. Look for an unused layer, or a detach().")
    return f"All {sum(p.numel() for p in network.parameters() if p.requires_grad):,} parameters are reached."


def batch_mates(subject: CheckedModel) -> str:
    network, x = subject.trained.network, subject.x
    logits = _finite_prediction(subject)
    if logit_change(logits, predict(network, x)) > TOLERANCE:
        raise Fault("One batch gives two predictions. Look for dropout that ignores self.training.")
    strangers = subject.inputs(subject.signals(seed=1)).flip(0)
    trials = {
        "alone": torch.cat([predict(network, sample[None]) for sample in x]),
        "in another order": predict(network, x.roll(1, 0)).roll(-1, 0),
        "beside other samples": torch.cat(
            [predict(network, torch.cat([x[:1], strangers[1:]]))[:1], logits[1:]]
        ),
    }
    for trial, others in trials.items():
        if not (change := logit_change(logits, others)) <= TOLERANCE:
            raise Fault(
                f"A sample's logits move by {change:.1%} of their spread when it is {trial}. Look for a "
                "mean, norm, softmax or attention along the batch axis."
            )
    return "A sample's prediction is the same alone, reordered and beside others."


def constant_signal(subject: CheckedModel) -> str:
    network = subject.trained.network
    _finite_prediction(subject)
    cure = "Look for a division by a norm or deviation, a log or a square root."
    for value in (0.0, 1000.0):
        signals = subject.signals(seed=0)
        signals[0] = value
        x = subject.inputs(signals)
        if not predict(network, x[:1]).isfinite().all():
            raise Fault(f"A signal that stays at {value:g} gives non-finite logits. {cure}")
        # On a new network, since a NaN in training would stay in the running statistics.
        fresh = subject.build()
        loss = subject.losses(fresh, x)[1]
        if loss.requires_grad:
            loss.backward()
        values = [loss, *(each.grad for each in fresh.parameters() if each.grad is not None)]
        if not all(each.sum().isfinite() for each in values):
            raise Fault(f"A signal that stays at {value:g} gives a non-finite loss or gradient. {cure}")
    return "A dead sensor gives finite logits and gradients."


def same_seed(subject: CheckedModel) -> str:
    results = []
    for _ in range(2):
        network = subject.build()
        losses = list(islice(subject.steps(network), 3)) if subject.trained.steps else []
        results.append(torch.cat([torch.tensor(losses), predict(network, subject.x).flatten()]))
    if not torch.allclose(results[0], results[1], rtol=0, atol=0, equal_nan=True):
        raise Fault(
            "Two trainings from one seed differ. Look for a generator of the model's own, such as "
            "np.random.default_rng(), or for state that is shared between instances."
        )
    return "Two trainings from one seed are identical."


def other_seed(subject: CheckedModel) -> str:
    if same_weights(subject.build(seed=0), subject.build(seed=1)):
        raise Fault(
            "Two seeds give the same initial weights, so a study would understate their spread. Look for "
            "weights that are constant, loaded, or drawn from a NumPy or Python generator with a fixed seed."
        )
    return "Another seed gives other initial weights."


def tiny_batch(subject: CheckedModel) -> str:
    _, loss, steps, _ = subject.trained
    if not math.isfinite(loss):
        raise Fault(f"The loss is {loss} at step {steps}.")
    if loss >= FITTED_LOSS:
        raise Fault(
            f"After {steps} steps on {SAMPLES} easy samples the loss is {loss:.2f}, and should be below "
            f"{FITTED_LOSS}. Look for a softmax, sigmoid or ReLU after the last layer, or an ignored input."
        )
    return f"Fits {SAMPLES} samples in {steps} steps."


def saving(subject: CheckedModel) -> str:
    network = subject.trained.network
    state = {name: each.clone().contiguous() for name, each in network.state_dict().items()}
    restored = subject.build(seed=1)
    if changed := sorted(network.model.state_dict().keys() ^ restored.model.state_dict().keys()):
        raise Fault(
            f"The model's state gains or loses {some_names(changed)} as it runs, so a new one cannot load "
            "it. Look for a layer or buffer that forward assigns to self, and use a local variable."
        )
    restored.load_state_dict(safetensors.torch.load(safetensors.torch.save(state)))
    # One seed for both, so that randomness in evaluation is not blamed on saving.
    seed_everything(0)
    logits = _finite_prediction(subject)
    seed_everything(0)
    if not (change := logit_change(logits, predict(restored, subject.x))) <= TOLERANCE:
        raise Fault(
            f"Saved and reloaded, the logits move by {change:.1%} of their spread. Look for layers in a "
            "plain list, or a tensor that is neither an nn.Parameter nor a buffer."
        )
    return "Saved and reloaded weights give the same logits."


def edges(subject: CheckedModel) -> tuple[bool | None, str]:
    """Whether the output depends on the edges; None for a model that is given no graph."""
    network = subject.trained.network
    if network.graph_builder is None or not network.uses_graph:
        return (
            None,
            "The model builds its own graph." if network.uses_graph else "The model is given no graph.",
        )
    adjacency = network.graph_builder(subject.x)

    def logits(adjacency: Tensor) -> Tensor:
        seed_everything(0)
        return predict(network, subject.x, adjacency)

    usual = logits(adjacency)
    # Without any edge, and with others: a model may be alike on two graphs by chance or by symmetry.
    path = torch.diag_embed(adjacency.new_ones(SAMPLES, adjacency.shape[1] - 1), offset=1)
    others = (torch.zeros_like(adjacency), path + path.mT)
    if not any(logit_change(usual, logits(other)) > 1e-5 for other in others):
        return False, "The output does NOT depend on the edges: this is no graph model."
    binary = adjacency.sign()
    if torch.equal(binary, adjacency):
        return True, "The output depends on the edges, which are unweighted."
    weighted = logit_change(usual, logits(binary)) > 1e-6
    return True, f"The output depends on the edges{' and' if weighted else ', but not'} on their weights."


CHECKS: dict[str, Callable[[CheckedModel], str]] = {
    "output shape": output_shape,
    "gradients": gradients,
    "batch mates": batch_mates,
    "constant signal": constant_signal,
    "same seed": same_seed,
    "other seed": other_seed,
    "tiny batch": tiny_batch,
    "saving": saving,
}
