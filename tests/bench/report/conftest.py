import re
import tomllib
from contextlib import contextmanager
from itertools import permutations

import numpy as np
import pytest

from faultgraph.bench.report.build import update_report
from faultgraph.bench.results.manifest import ModelInfo
from faultgraph.bench.results.store import Store
from faultgraph.bench.results.study_results import StudyResults

ROLES = {
    "sa_lgcn": {"role": "paper", "source": "The SA-LGCN paper"},
    "gin_st": {"role": "paper", "source": "The GIN-ST paper"},
    "cheb_topk": {"role": "ablation", "ablates": "sa_lgcn", "source": "The SA-LGCN paper"},
    "ncgcn": {"role": "stand-in", "faithful": False},
    "no_edges": {"base": "sa_lgcn", "role": "paper", "ablates": "sa_lgcn"},
    "renamed": {"base": "sa_lgcn", "role": "paper"},
    "MyNet": {"role": "user"},
    "mlp": {"role": "control"},
    "level": {"role": "control"},
}
SETTINGS = {"window": 64, "nodes": 10, "stride": 128, "scaling": "sample"}
RECIPE = {"epochs": 8, "lr": 0.001, "batch_size": 64, "schedule": "cosine"}


@pytest.fixture(scope="session")
def make_study(make_results):
    """`make_results`, with the roles, settings and insides that real runs have.

    A variant's label gives its swept values, and the method `dann` sees the target. `class_names` rename the
    classes, `about` changes the `DatasetInfo`, `rewrite` maps a `Row` to changes to it, `facts` maps a model
    to more facts of its runs, and `insides=False` leaves out the curves, embeddings and attention.
    """

    def make(
        accuracies,
        class_names=None,
        about=(),
        rewrite=lambda row: {},
        facts=(),
        insides=True,
        nodes=10,
        **options,
    ):
        if class_names:
            options["classes"] = len(class_names)
        results = make_results(accuracies, **options)
        manifest, store = results.manifest, Store(results.folder)
        [dataset] = manifest.datasets.values()
        dataset.classes = class_names or dataset.classes
        for name, info in manifest.models.items():
            manifest.models[name] = ModelInfo(**info.model_dump() | ROLES.get(name, {}))
        for row in manifest.rows:
            row.swept = tomllib.loads(re.sub(r"=([a-z]+)", r'="\1"', row.variant).replace(", ", "\n"))
            row.variant_keys, row.input = list(row.swept), row.swept.get("input", row.input)
            row.method = row.swept.get("method", row.method)
            row.saw_target = row.method == "dann"
            row.settings = SETTINGS | ({} if row.model == "level" else RECIPE) | row.swept
            if manifest.models[row.model].base == "sa_lgcn":
                row.settings = {"graph": "none" if row.model == "no_edges" else "knn", "k": 5} | row.settings
            row.optimistic = row.split == "random"
        manifest.rows = [row.model_copy(update=rewrite(row)) for row in manifest.rows]
        manifest.datasets = {row.dataset: dataset.model_copy(update=dict(about)) for row in manifest.rows}
        told = {key: facts[r.model] for r in manifest.rows if r.model in facts for key in [*r.runs, r.cost]}
        models = {row.runs[0]: row.model for row in manifest.rows if row.runs and row.model != "level"}
        with store.locked():
            store.save_manifest(manifest)
            for key, more in told.items():
                record = store.load(key)
                record.facts.update(more)
                store.save(key, record)
            for index, (key, model) in enumerate(models.items() if insides else []):
                record = store.load(key)
                labels = np.arange(min(options.get("samples", 100), 200)) % len(dataset.classes)
                record.arrays.update(_insides(model, labels, nodes, np.random.default_rng(index)))
                record.facts["layers"] = ["input", "block1", "head"]
                store.save(key, record)
        return StudyResults(results.folder)

    return make


@pytest.fixture(scope="session")
def without_figures():
    """A context in which reports have no figures, which take most of the time and have their own tests."""

    @contextmanager
    def context():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("faultgraph.bench.report.contents.MOST_DRAWN", 0)
            patch.setattr("faultgraph.bench.report.contents.MOST_DETAILED", 0)
            patch.setattr("faultgraph.bench.report.drawing.SLOW_SECTIONS", ())
            yield

    return context


@pytest.fixture(scope="session")
def awkward(make_study):
    """A written report with every mark, and labels that are syntax in one format or another."""
    results = make_study(
        {
            "sa_lgcn": 0.95,
            "ncgcn": 0.8,
            "50%_a&b": [0.7, None],
            "=1+1": 0.6,
            "[red]<b>x</b>|$y$": 0.5,
            "_λ~^#{\\": 0.4,
        },
        class_names=["正常", "<script>alert(1)</script>", "=SUM(A1)", "$\\bad{$"],
        tasks=[("0 hp", "0 hp"), ("@1 & 2", "@1 & 2")],
        split="random",
        seeds=2,
        samples=40,
    )
    update_report(results)
    return results


@pytest.fixture(scope="session")
def crowded(make_study):
    """20 models, 20 classes and 12 transfer pairs."""
    names = [*ROLES, "gin", "a_model_with_a_very_long_name_indeed", *(f"model_{n}" for n in range(9))]
    return make_study(
        {
            name: lambda row, best=1 - place / 30: best - (row.snr_db is not None) / 4 - row.seed / 50
            for place, name in enumerate(names)
        },
        class_names=[*(f"fault {n}" for n in range(19)), "Rolling element damage of the front-end bearing"],
        tasks=list(permutations(["0hp", "1hp", "2hp", "3hp"], 2)),
        split="transfer",
        snrs=[None, -4],
        seeds=2,
        samples=60,
        infer_ms={name: 0.2 * 1.3**place for place, name in enumerate(names)},
    )


@pytest.fixture(scope="session")
def experiment_section(make_study):
    """Methods, an ablation, two swept settings and corruptions on two data sets, of which one has a trap."""
    best = {
        ("sa_lgcn", "method=erm"): 0.7,
        ("sa_lgcn", "method=dann"): 0.97,
        ("no_edges", "method=dann"): 0.9,
    }
    best |= {("mlp", "method=erm"): 0.75, ("mlp", "method=dann"): 0.45, "MyNet": 0.8}
    best |= {
        ("gin_st", f"k={k}, method={m}"): a + k / 50
        for k in (2, 4, 8)
        for m, a in [("erm", 0.5), ("dann", 0.7)]
    }
    return make_study(
        {name: lambda row, a=a: a - len(row.corruption) / 50 - row.seed / 100 for name, a in best.items()},
        about={"traps": ["Class <b> alone is clipped."], "notes": ["Rig c has no ball fault to test."]},
        rewrite=lambda row: {"dataset": "pump" if row.train_on == "c" else "cwru"},
        facts={"sa_lgcn": {"busy": True, "flops": 12_340_000}},
        tasks=[("a", "b"), ("b", "a"), ("c", "a")],
        recordings_per_class=25,
        split="transfer",
        snrs=[None, 0, ("pink", 0), ("pink", -4), ("dead_sensor:x", None)],
        infer_ms={"sa_lgcn": 2, "no_edges": 1.5, "mlp": 0.2, "MyNet": 1, "gin_st": 3},
        insides=False,
    )


def _insides(model, labels, nodes, rng):
    arrays = {"embedding_labels": labels}
    centres = rng.normal(size=(labels.max() + 1, 16))
    for depth, layer in enumerate(["input", "block1", "head"]):
        arrays[f"embedding/{layer}"] = (depth * centres[labels] + rng.normal(size=(len(labels), 16))).astype(
            "f2"
        )
    for side in ("train", "validation"):
        loss = np.exp(-np.arange(8) / 2) + 0.1 * rng.random(8)
        arrays |= {f"curve/{side}_loss": loss, f"curve/{side}_accuracy": 1 - loss / 1.2}
    example = {"signal": rng.normal(size=(nodes, 64)), "label": labels[-1:]}
    example["adjacency"] = rng.random((nodes, nodes)) * (rng.random((nodes, nodes)) < 0.4)
    if model == "sa_lgcn":
        scores = np.tanh(rng.normal(size=nodes))
        kept = scores.argsort()[::-1].argsort() < np.ceil(nodes / 2 ** np.arange(4))[:, None]
        example |= {"node_scores": np.where(kept[:3], scores, np.nan), "kept": kept[1:]}
    if model == "gin_st":
        example["spatial_attention"] = rng.random((4, nodes))
        example["temporal_attention"] = rng.dirichlet(np.ones(nodes), (4, nodes))
    return arrays | {f"example/{name}": array for name, array in example.items()}
