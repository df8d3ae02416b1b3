import shutil
import subprocess
from itertools import product

import numpy as np
import pytest
from scipy.special import ndtri

from faultgraph.bench.results.manifest import DatasetInfo, Manifest, ModelInfo, Row
from faultgraph.bench.results.records import Record
from faultgraph.bench.results.store import Store
from faultgraph.bench.results.study_results import StudyResults


@pytest.fixture(scope="session")
def make_results(tmp_path_factory):
    """Writes a result folder without training; see `_write_results` for the options."""
    return lambda accuracies, **options: _write_results(
        tmp_path_factory.mktemp("results"), accuracies, **options
    )


def _write_results(
    folder,
    accuracies,
    *,
    seeds=3,
    samples=100,
    classes=4,
    recordings_per_class=1,
    tasks=(("a", "a"),),
    snrs=(None,),
    dataset="rig",
    split="time",
    data_seed=0,
    luck=0,
    train_s=10.0,
    infer_ms=1.0,
    cpu="Test CPU",
    jobs=1,
    load=0.9,
    baseline=None,
):
    """`accuracies` maps a model, or a (model, variant), to its accuracy: a number, a list with one per seed,
    or a function of the `Row`. None is a failed run, and a boolean array says which samples are right.

    An entry of `snrs` is the SNR of white noise, or a (corruption, SNR). `train_s` and `infer_ms` are numbers
    or map models to numbers. `data_seed` picks the test samples, and `luck` the ones that a run gets wrong.
    Tasks are (train_on, test_on), and share samples and trained models as in a study.
    """
    store, rng = Store(folder), np.random.default_rng(luck)
    environment = {"hardware": {"cpu": cpu, "cores": 2, "memory_gb": 8}, "versions": {"python": "3.12.0"}}
    environment["load"] = load
    conditions = sorted({condition for task in tasks for condition in task})
    labels = np.arange(samples) % classes
    tests = {
        condition: _test_set(
            np.random.default_rng([data_seed, place]), labels, classes * recordings_per_class
        )
        for place, condition in enumerate(conditions)
    }
    rows, records = [], {}
    for (place, (name, wanted)), (train_on, test_on), level, seed in product(
        enumerate(accuracies.items()), tasks, snrs, range(seeds)
    ):
        model, variant = (name, "") if isinstance(name, str) else name
        key, cost = f"{place}-{conditions.index(train_on)}-{seed}", f"{place}-cost"
        task = {"dataset": dataset, "split": split, "train_on": train_on, "test_on": test_on}
        kind, snr_db = level if isinstance(level, tuple) else ("white" * (level is not None), level)
        row = Row(
            **task, model=model, variant=variant, input="fft", corruption=kind, snr_db=snr_db, seed=seed
        )
        if kind:
            row.scored = f"{kind} {snr_db}"
        accuracy = wanted(row) if callable(wanted) else wanted[seed] if isinstance(wanted, list) else wanted
        if accuracy is None:
            rows.append(row.model_copy(update={"error": "the loss became NaN"}))
            continue
        rows.append(row.model_copy(update={"runs": [key], "tests": [test_on], "cost": cost}))
        if cost not in records:
            latencies = _of(infer_ms, model) * rng.lognormal(0, 0.02, 7)
            records[cost] = Record({"peak_memory_mb": 3.0}, {"infer_ms": latencies})
        facts = _facts(_of(train_s, model) * rng.lognormal(0, 0.02), jobs, environment)
        arrays = records.setdefault(key, Record(facts)).arrays
        test, difficulty = tests[test_on]
        arrays |= {f"test/{test_on}/{name}": array for name, array in test.items()}
        correct = accuracy
        if not isinstance(accuracy, np.ndarray):
            correct = (difficulty + rng.normal(size=samples)).argsort().argsort() < round(accuracy * samples)
        called = np.where(correct, labels, (labels + rng.integers(1, classes, samples)) % classes)
        probabilities = 0.9 * np.eye(classes)[called] + 0.1 / classes
        arrays[f"test/{test_on}/{row.scored}/probabilities"] = probabilities.astype(np.float32)

    about = DatasetInfo(
        classes=[f"class{label}" for label in range(classes)],
        conditions=conditions,
        channels=["x"],
        sample_rate=12000.0,
        recordings=len(conditions) * classes * recordings_per_class,
        simulated=True,
        citation="",
        fingerprint=f"data{data_seed}",
    )
    models = {
        r.model: ModelInfo(base=r.model, role="baseline", source="", faithful=True, ablates=None)
        for r in rows
    }
    study = {"name": "made-up", "study": {}, "command": "faultgraph run", "baseline": baseline, "rows": rows}
    with store.locked():
        for key, record in records.items():
            store.save(key, record)
        store.save_manifest(
            Manifest(**study, environment=environment, datasets={dataset: about}, models=models)
        )
    return StudyResults(folder)


def _test_set(rng, labels, recordings):
    ids = rng.integers(2**64, size=len(labels), dtype=np.uint64)
    sources = rng.integers(2**64, size=recordings, dtype=np.uint64)[np.arange(len(labels)) % recordings]
    return {"ids": ids, "recordings": sources, "labels": labels}, rng.normal(size=len(labels))


def _facts(train_s, jobs, environment):
    facts = {"parameters": 1000, "preprocess_s": 0.1, "train_s": train_s, "best_epoch": 3, "layers": []}
    facts |= {"validation_loss": 0.1, "validation_accuracy": 1.0, "backend": "avx2", "device": "cpu"}
    return facts | {"threads": 1, "jobs": jobs, "environment": environment}


def _of(setting, model):
    return setting[model] if isinstance(setting, dict) else setting


@pytest.fixture(scope="session")
def simulate_runs():
    return _simulate_runs


def _simulate_runs(rng, difficulty, seeds, accuracy, shared, spread):
    """Which samples each seed gets right, `[seeds, samples]`, with an expectation of exactly `accuracy`.

    `difficulty` is standard normal, and explains the share `shared` of what makes a sample go wrong. Seeds
    differ in skill by about `spread` in accuracy.
    """
    threshold = ndtri(accuracy)
    skill = spread * np.sqrt(2 * np.pi) * np.exp(threshold**2 / 2)
    hardness = np.sqrt(shared) * difficulty + np.sqrt(1 - shared) * rng.normal(size=(seeds, len(difficulty)))
    return hardness < threshold * np.hypot(1, skill) + skill * rng.normal(size=(seeds, 1))


@pytest.fixture
def compiled(tmp_path):
    """Gives the log and the text of a LaTeX document that holds some tables."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext")

    def compile_(sources, layout="onecolumn"):
        body = "\\clearpage\n".join(sources)
        preamble = f"\\documentclass[{layout}]{{article}}\\usepackage{{booktabs}}"
        (tmp_path / "paper.tex").write_text(
            f"{preamble}\\begin{{document}}\n{body}\\end{{document}}", "utf-8"
        )
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=tmp_path, text=True)
        return done.stdout, text

    return compile_
