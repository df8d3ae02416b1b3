"""A run as a researcher would write it on PyG or DGL, as a job for our own workers.

It shares our features, initial weights, batch order and dropout masks, so it differs by rounding alone.
"""

import copy
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from unittest.mock import patch

import torch
import torch.nn.functional as F

from faultgraph.bench.results.records import Record
from faultgraph.bench.timing import take_turns
from faultgraph.bench.training import inputs
from faultgraph.bench.training.batches import Batches
from faultgraph.bench.training.fit import Fit
from faultgraph.bench.training.inputs import prepare
from faultgraph.bench.training.run import Run
from faultgraph.models.ops import fused, products
from faultgraph.models.ops.reference import knn_graph

from . import networks, with_dgl, with_pyg

LIBRARIES = {"pyg": with_pyg, "dgl": with_dgl}
EVALUATION_BATCH = 128
SUITS = fused.suits

_graphs = {}
_study = None


@dataclass(frozen=True)
class PeerRun:
    """`run` by "ours", "pyg" or "dgl". Each `study` starts without features or graphs, and pays for them.

    With `plain_products`, neither side replaces torch's usual matrix products.
    """

    contender: str
    run: Run
    study: object
    plain_products: bool = False

    @property
    def key(self):
        return self.run.key

    @property
    def fit(self):
        return self.run.fit

    def perform(self, context):
        global _study
        if self.study != _study:
            _study = self.study
            inputs._features.clear()
            _graphs.clear()
        if self.contender == "ours":
            with patch.object(products, "WORTHWHILE", products.WORTHWHILE and not self.plain_products):
                return self.run.perform(context)
        # The parts that the peers share with us then run as their formulas in plain torch.
        with (
            through_onednn(not self.plain_products and onednn_is_faster()),
            patch.object(fused, "suits", lambda *_: False),
        ):
            return train_and_test(LIBRARIES[self.contender], self.run, context)


@dataclass(frozen=True)
class Load:
    """A job that does nothing, so that a worker has loaded the model's code before the clock starts."""

    fit: Fit
    key: str = "load"

    def perform(self, context):
        return Record({})


@contextmanager
def through_onednn(enabled):
    """torch's switch that lets oneDNN multiply in bfloat16. Without AMX, oneDNN stays in float32."""
    torch.backends.mkldnn.matmul.fp32_precision = "bf16" if enabled else "none"
    try:
        yield
    finally:
        torch.backends.mkldnn.matmul.fp32_precision = "none"


@cache
def onednn_is_faster():
    """Whether that switch gains time here, and loses no precision."""
    x, weight = torch.randn(640, 512), torch.randn(128, 512)

    def product(enabled):
        with through_onednn(enabled):
            return F.linear(x, weight)

    timings = take_turns({"on": lambda: product(True), "off": lambda: product(False)})
    is_exact = (product(True) - product(False)).abs().max() < 1e-3
    return bool(is_exact) and min(timings["on"].samples_ms) < min(timings["off"].samples_ms)


def build_graphs(library, name, x, y, k):
    adjacency = knn_graph(x, k)
    is_edge, weights = networks.edge_weights(name, adjacency)
    _, target, source = is_edge.nonzero().T
    counts = is_edge.sum((1, 2)).tolist()
    raw = adjacency[is_edge].split(counts) if name == "sa_lgcn" else [None] * len(counts)
    columns = source.split(counts), target.split(counts), weights[is_edge].split(counts), raw
    return [library.example(*row) for row in zip(*columns, x, y, strict=True)]


def train_and_test(library, run, context):
    fit = run.fit
    ours, device = context.build_network(fit)
    name, recipe, task = context.spec.name, fit.recipe, fit.task
    with torch.random.fork_rng([]):
        model = networks.build(library, name, ours.model).to(device)

    def graphs_of(samples):
        if (key := samples.ids(context.dataset).tobytes()) not in _graphs:
            with patch.object(fused, "suits", SUITS):  # but they get our features
                x = prepare(context.dataset, samples, fit.inputs, device).x
            y = torch.from_numpy(samples.labels(context.dataset)).to(x.device)
            _graphs[key] = build_graphs(library, name, x, y, ours.graph_builder.k)
        return _graphs[key]

    def load(graphs, batches):
        with torch.random.fork_rng([]):  # a loader draws a seed, which would change the dropout masks
            loader = iter(library.loader(graphs, batches))
        return (library.unpack(batch, device) for batch in loader)

    def collated(samples):
        return list(
            load(
                graphs_of(samples),
                [rows.tolist() for rows in torch.arange(len(samples)).split(EVALUATION_BATCH)],
            )
        )

    @torch.no_grad()
    def predict(batches):
        model.eval()
        return torch.cat([model(graphs, x)[0] for graphs, x, _ in batches])

    train, validation = graphs_of(task.train), collated(task.validation)
    labels = torch.cat([y for _, _, y in validation])
    numbers = torch.zeros(len(train), 1, 1), [torch.arange(len(train))]
    order = Batches(*numbers, recipe.batch_size, task.epoch_samples, fit.seed, torch.device("cpu"))
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    best_loss = torch.inf
    for epoch in range(recipe.epochs):
        optimizer.param_groups[0]["lr"] = recipe.learning_rate(epoch)
        model.train()
        for graphs, x, y in load(train, [rows.tolist() for _, rows in order]):
            logits, extra_loss = model(graphs, x)
            optimizer.zero_grad()
            (F.cross_entropy(logits, y) + extra_loss).backward()
            optimizer.step()
        if (loss := F.cross_entropy(predict(validation), labels).item()) <= best_loss:
            best_loss, best_state = loss, copy.deepcopy(model.state_dict())
    model.load_state_dict(best_state)

    [score] = run.scores
    arrays = {
        f"test/{score.test}/labels": score.samples.labels(context.dataset),
        f"{score.group}/probabilities": predict(collated(score.samples)).softmax(1).cpu().numpy(),
    }
    return Record({"validation_loss": best_loss}, arrays)
