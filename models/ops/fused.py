"""Layers in one pass of a CPU kernel, where torch would take many small operators.

Each has its formula in plain torch beside it. That serves whatever `suits` refuses, and second derivatives.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from faultgraph.models import torch_private
from faultgraph.models.ops import native

ATTENTION_SLOPE = 0.2


def suits(*tensors: Any) -> bool:
    """Whether kernels may take these: plain float32 on the CPU, while nothing traces or counts operators."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.is_autocast_enabled("cpu"):
        return False
    for each in tensors:
        is_plain = type(each) is Tensor or type(each) is nn.Parameter
        if not (is_plain and each.is_cpu and each.dtype is torch.float32 and each.is_contiguous()):
            return False
    return tensors[0].numel() > 0 and not (torch_private.is_transforming() or torch_private.has_mode())


def _by_formula(ctx: Any, formula: Callable[..., tuple], count: int, *gradients: Tensor | None) -> tuple:
    """The gradients of the first `count` inputs, in a form that can be differentiated again."""
    # Through views, so that an input that was computed from another adds nothing to that one's gradient.
    inputs = [each.view_as(each) for each in ctx.saved_tensors[:count]]
    pairs = [pair for pair in zip(formula(*inputs), gradients, strict=False) if pair[1] is not None]
    outputs, given = zip(*pairs, strict=True)
    wanted = [each for each in inputs if each.requires_grad]
    found = iter(torch.autograd.grad(outputs, wanted, given, create_graph=True))
    return tuple(next(found) if each.requires_grad else None for each in inputs)


def node_means(x: Tensor) -> Tensor:
    return x.sum(1) / x.shape[1]  # the gradient of `mean` would divide every node's copy


class Normalize(torch.autograd.Function):
    """Batch normalisation of `[graphs, nodes, F]`, any ReLU and, if asked, the mean of each graph's nodes."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any, momentum: float, averages: bool
    ) -> tuple[Tensor, Tensor | None]:
        graphs, nodes, features = x.shape
        y, statistics = torch.empty_like(x), x.new_empty(2, features)
        means = x.new_empty(graphs, features) if averages else None
        ctx.call = graphs, nodes, features, norm.training, norm.relu
        call = *ctx.call, x, weight, bias, statistics
        native.run_dense("normalize", call, norm.running_mean, norm.running_var, momentum, norm.eps, y, means)
        ctx.save_for_backward(x, weight, bias, statistics)
        ctx.set_materialize_grads(False)
        ctx.eps = norm.eps
        return y, means

    @staticmethod
    def backward(ctx: Any, *given: Tensor | None) -> tuple:
        saved = ctx.saved_tensors
        if torch.is_grad_enabled():
            return *_by_formula(ctx, partial(Normalize.formula, ctx), 3, *given), None, None, None
        found = [torch.empty_like(each) for each in saved[:3]]
        contiguous = [None if each is None else each.contiguous() for each in given]
        native.run_dense("normalize_backward", (*ctx.call, *saved), *contiguous, *found)
        return *found, None, None, None

    @staticmethod
    def formula(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        (training, relu), (mean, inverse_deviation) = ctx.call[3:], ctx.saved_tensors[3]
        if training:
            y = F.batch_norm(x.flatten(0, 1), None, None, weight, bias, True, eps=ctx.eps).view_as(x)
        else:
            y = (x - mean) * inverse_deviation * weight + bias
        y = y.relu() if relu else y
        return y, node_means(y)


class KeepBest(torch.autograd.Function):
    """The `size` nodes of highest score, each times the tanh of its score, their edges, and their indices."""

    @staticmethod
    def formula(x: Tensor, scores: Tensor, adjacency: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
        nodes = x.shape[1]
        # Ranks by counting: topk leaves the order of ties open, and a stable sort does not export to ONNX.
        index, own, other = torch.arange(nodes, device=x.device), scores[:, :, None], scores[:, None]
        rank = ((other > own) | ((other == own) & (index < index[:, None]))).sum(-1)
        chosen = (rank[:, None] == index[:size, None]).to(x.dtype)
        kept = chosen.argmax(-1)
        # One small product selects and gates, and its backward pass needs no scatter.
        y = (chosen * scores.tanh()[:, None]) @ x
        rows = adjacency.gather(1, kept[..., None].expand(-1, -1, nodes))
        return y, rows.gather(2, kept[:, None].expand(-1, size, -1)), kept

    @staticmethod
    def forward(ctx: Any, x: Tensor, scores: Tensor, adjacency: Tensor, size: int) -> tuple[Tensor, ...]:
        graphs, nodes, features = x.shape
        y, edges = x.new_empty(graphs, size, features), x.new_empty(graphs, size, size)
        kept = x.new_empty(graphs, size, dtype=torch.int64)
        ctx.call = graphs, nodes, size, features
        native.run_dense("pool", (*ctx.call, x, scores, kept), adjacency, y, edges)
        ctx.save_for_backward(x, scores, kept, adjacency)
        ctx.mark_non_differentiable(edges, kept)
        return y, edges, kept

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple:
        x, scores, kept, adjacency = ctx.saved_tensors
        if torch.is_grad_enabled():
            formula = partial(KeepBest.formula, adjacency=adjacency, size=kept.shape[1])
            return *_by_formula(ctx, formula, 2, given[0]), None, None
        found = torch.empty_like(x), torch.empty_like(scores)
        native.run_dense("pool_backward", (*ctx.call, x, scores, kept), given[0].contiguous(), *found)
        return *found, None, None


def keep_best(x: Tensor, scores: Tensor, adjacency: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    fits = (
        suits(x, scores, adjacency)
        and _is_graph_of(adjacency, x)
        and scores.shape == x.shape[:2]
        and 0 < size <= x.shape[1]
    )
    return (KeepBest.apply if fits else KeepBest.formula)(x, scores, adjacency, size)


class Attend(torch.autograd.Function):
    """Graph attention over `values`, with vectors `[1, heads, width]` that score senders and receivers."""

    @staticmethod
    def formula(values: Tensor, sender: Tensor, receiver: Tensor, adjacency: Tensor) -> Tensor:
        heads, loops = sender.shape[1], torch.eye(values.shape[1], dtype=torch.bool, device=values.device)
        # Each head's two vectors, padded with zeros to the full width, give all scores in one product.
        own_head = torch.eye(heads, dtype=sender.dtype, device=sender.device)[..., None]
        directions = (torch.cat([sender, receiver])[:, None] * own_head).flatten(2).flatten(0, 1)
        sending, receiving = F.linear(values, directions).mT.chunk(2, 1)
        scores = F.leaky_relu(receiving[..., None] + sending[..., None, :], ATTENTION_SLOPE)
        weights = adjacency.masked_fill(loops, 1)[:, None]
        attention = scores.masked_fill(weights == 0, -torch.inf).softmax(-1) * weights
        return (attention @ values.unflatten(-1, (heads, -1)).transpose(1, 2)).transpose(1, 2).flatten(2)

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        (graphs, nodes, _), (_, heads, width) = inputs[0].shape, inputs[1].shape
        y, shares = torch.empty_like(inputs[0]), inputs[0].new_empty(graphs, heads, nodes + 2, nodes)
        ctx.call = graphs, nodes, heads, width, ATTENTION_SLOPE
        native.run_dense("attend", (*ctx.call, *inputs, shares), y)
        ctx.save_for_backward(*inputs, shares)
        return y

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple:
        values, sender, _, adjacency, _ = saved = ctx.saved_tensors
        if torch.is_grad_enabled():
            return *_by_formula(ctx, lambda x, a, b: (Attend.formula(x, a, b, adjacency),), 3, *given), None
        found, by_graph = torch.empty_like(values), values.new_empty(2, len(values), *sender.shape)
        native.run_dense("attend_backward", (*ctx.call, *saved), given[0].contiguous(), found, by_graph)
        return found, *by_graph.sum(1), None


def attend(values: Tensor, sender: Tensor, receiver: Tensor, adjacency: Tensor) -> Tensor:
    inputs = values, sender, receiver, adjacency
    fits = (
        suits(*inputs)
        and _is_graph_of(adjacency, values)
        and values.shape[2] == sender.numel() == receiver.numel()
    )
    return (Attend.apply if fits else Attend.formula)(*inputs)


def _is_graph_of(adjacency: Tensor, x: Tensor) -> bool:
    return x.ndim == 3 and adjacency.shape == (*x.shape[:2], x.shape[1]) and not adjacency.requires_grad
