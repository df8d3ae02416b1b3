"""One training step."""

from contextlib import nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor

from faultgraph.bench.training.precision import mixed_precision
from faultgraph.models.adapter.network import Network
from faultgraph.models.errors import ModelError
from faultgraph.models.methods.base import Batch, Method, Unlabelled
from faultgraph.models.methods.batch_norm import batch_norms, momentum
from faultgraph.models.recipe import Recipe


class Step:
    """Called with a batch's tensors, it trains on them, and adds their loss and accuracy to `totals`.

    It never synchronises, and its rate and progress are tensors, so it can be captured as a CUDA graph.
    """

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        class_weights: Tensor | None = None,
        method: Method | None = None,
    ) -> None:
        self.network, self.recipe, self.class_weights = network, recipe, class_weights
        self.method = method if method is not None and method.overrides("loss") else None
        self.modules = torch.nn.ModuleList([network, *([] if self.method is None else [self.method])])
        self.parameters = [parameter for parameter in self.modules.parameters() if parameter.requires_grad]
        if not self.parameters:
            raise ValueError("the model has no parameter to train")
        device = self.parameters[0].device
        self.lr, self.progress = torch.tensor(recipe.lr, device=device), torch.zeros((), device=device)
        self.totals = torch.zeros(2, device=device)
        self.optimizer = torch.optim.Adam(
            [{"params": self.parameters, "lr": self.lr}],
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        self._norms = batch_norms(network)

    def __call__(self, *batch: Tensor) -> None:
        self.forward(*batch).backward()
        self.optimizer.step()

    def forward(self, x: Tensor, y: Tensor, *more: Tensor) -> Tensor:
        """The loss to minimise. For a method, `more` are the domains, then any unlabelled batch and rows."""
        for parameter in self.parameters:
            parameter.grad = None
        logits, extra_loss, embeddings = self._through_network(x)
        loss = cross_entropy(logits, y, self.class_weights, self.recipe.label_smoothing)
        self.totals += torch.stack([loss.detach(), accuracy(logits.detach(), y)])
        loss = loss if extra_loss is None else loss + extra_loss
        if self.method is None:
            return loss
        domains, *target = more
        unlabelled = self._unlabelled(*target) if target else None
        scores = per_sample(logits)
        loss = self.method.loss(
            Batch(self.network, x, scores, embeddings, y, domains, loss, self.progress, unlabelled)
        )
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise ModelError(f"{type(self.method).__name__}.loss must return one number, as a tensor.")
        return loss

    def _unlabelled(self, x: Tensor, rows: Tensor) -> Unlabelled:
        with momentum(self._norms, 0.0):  # the running statistics stay the source's, for validation
            logits, _, embeddings = self._through_network(x)
        return Unlabelled(x, per_sample(logits), embeddings, rows)

    def _through_network(self, x: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        is_mixed = self.recipe.precision == "bfloat16"
        with mixed_precision(self.network, x.device.type) if is_mixed else nullcontext():
            output, embeddings = (self.network(x), x) if self.method is None else self.network.embed(x)
        return output.logits.float(), output.extra_loss, embeddings.float()


def cross_entropy(logits: Tensor, y: Tensor, weights: Tensor | None = None, smoothing: float = 0) -> Tensor:
    """The mean cross-entropy. Where a model scores each node, each is held to its sample's label."""
    if logits.ndim == 3:
        logits, y = logits.flatten(0, 1), y[:, None].expand(logits.shape[:2]).flatten()
    if weights is None or not smoothing:
        return F.cross_entropy(logits, y, weights, label_smoothing=smoothing)
    # With both, torch's own would synchronise.
    log_shares = logits.log_softmax(1)
    uniform = -(log_shares @ weights).sum() / weights[y].sum() / len(weights)
    return (1 - smoothing) * F.nll_loss(log_shares, y, weights) + smoothing * uniform


def per_sample(logits: Tensor) -> Tensor:
    return logits.mean(1) if logits.ndim == 3 else logits


def accuracy(logits: Tensor, y: Tensor) -> Tensor:
    return (per_sample(logits).argmax(1) == y).float().mean()
