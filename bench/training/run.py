"""A run: a fit, trained or taken from its checkpoint, and the scores that it still lacks."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultgraph.bench.hardware.devices import without_tf32
from faultgraph.bench.results.records import Record
from faultgraph.bench.training.checkpoints import Checkpoints
from faultgraph.bench.training.explain import explain
from faultgraph.bench.training.fit import Context, Fit
from faultgraph.bench.training.step import per_sample
from faultgraph.bench.training.trained import Trained, train
from faultgraph.datasets.corruptions import Corruption
from faultgraph.datasets.samples import Samples
from faultgraph.models.adapter.network import Network
from faultgraph.models.catalogue.opened_files import watching
from faultgraph.models.ops.products import fast_products


@dataclass(frozen=True, eq=False)
class Score:
    """One test set under one corruption. `test` and `scored` are their keys in a run's record."""

    samples: Samples
    test: str
    corruption: Corruption | None
    scored: str

    @property
    def group(self) -> str:
        return f"test/{self.test}/{self.scored}"


@dataclass(frozen=True, eq=False)
class Run:
    """A job for a worker. `checkpoint` is that of the fit, and `base` that of the fit's base.

    The scores in `stored` were made with the weights whose digest is `weights`, and are left out if the model
    turns out to have them. The record has any new checkpoint under `checkpoint/`.
    """

    fit: Fit
    scores: list[Score] = field(default_factory=list)
    checkpoint: Record | None = None
    base: Record | None = None
    stored: frozenset[str] = frozenset()
    weights: str = ""

    @property
    def key(self) -> str:
        return self.fit.key

    @fast_products()
    def perform(self, context: Context) -> Record:
        trained = self.trained(context)
        stored = self.stored if trained.facts["weights"] == self.weights else frozenset()
        arrays: dict[str, NDArray[Any]] = {f"curve/{k}": np.array(v) for k, v in trained.curves.items()}
        for score in self.scores:
            if score.group not in stored:
                arrays |= predictions(trained, score)
        facts = {}
        if self.scores and not stored and isinstance(trained.model, Network):
            shown = explain(
                trained.model, context.dataset, self.scores[0].samples, self.fit.inputs, trained.device
            )
            facts["layers"] = [
                name.removeprefix("embedding/") for name in shown if name.startswith("embedding/")
            ]
            arrays |= shown
        if trained.checkpoint:
            arrays |= {f"checkpoint/{name}": array for name, array in trained.checkpoint.arrays.items()}
        return Record(trained.facts | {"layers": []} | facts, arrays)

    def trained(self, context: Context) -> Trained:
        restored = self.checkpoint and Trained.restore(self.fit, context, self.checkpoint)
        return restored or train(self.fit, context, self.base)


def predictions(trained: Trained, score: Score) -> dict[str, NDArray[Any]]:
    """What a record holds of one score."""
    samples, dataset = score.samples, trained.dataset
    labels, logits = samples.labels(dataset), trained.score(samples, score.corruption)
    arrays = {
        f"test/{score.test}/labels": labels,
        f"test/{score.test}/ids": samples.ids(dataset),
        f"test/{score.test}/recordings": samples.recording_ids(dataset),
        f"{score.group}/probabilities": per_sample(logits).softmax(1).numpy(),
    }
    if logits.ndim == 3:
        hits = logits.argmax(2).numpy() == labels[:, None]
        arrays[f"{score.group}/window_accuracy"] = hits.mean(1, dtype=np.float32)
    return arrays


@without_tf32()
@fast_products()
def fit_here(fit: Fit, context: Context, fresh: bool = False) -> Trained:
    """The fit's model in this process: from the cache, or else trained and put there."""
    cache = Checkpoints()
    checkpoint, base = (None if fresh or each is None else cache.find(each.key) for each in (fit, fit.base))
    with watching(context.model.owner or context.method.owner):
        trained = Run(fit, checkpoint=checkpoint, base=base).trained(context)
    if trained.checkpoint:
        trained.facts["reads"] = trained.facts.get("reads", {}) | context.reads(fit)
        cache.save(fit.key, trained.checkpoint)
    return trained
