"""A finished study, read from its folder alone."""

import json
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray

from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.manifest import Row
from faultgraph.bench.results.metrics import Scores, evaluate
from faultgraph.bench.results.records import Predictions, Record
from faultgraph.bench.results.store import Store

COLUMNS = [
    *["dataset", "split", "train_on", "test_on", "model", "variant", "sweep", "input", "snr_db", "seed"],
    *["status", "test_samples", "accuracy", "balanced_accuracy", "macro_f1", "calibration_error"],
    *["majority_baseline", "window_accuracy", "validation_accuracy", "validation_loss", "best_epoch"],
    *["parameters", "preprocess_s", "train_s", "infer_ms", "peak_memory_mb"],
    *["backend", "device", "repeatable", "threads", "jobs", "recipe", "noise", "trained_with_noise"],
    *["simulated", "optimistic", "faithful", "error", "recall", "settings"],
    *["method", "corruption", "auroc", "flops", "saw_target", "uses_graph", "busy"],
]
_TYPES = {
    "float": ["snr_db", "window_accuracy", "auroc"],
    "Int64": ["test_samples", "best_epoch", "parameters", "threads", "jobs", "flops"],
    "boolean": ["uses_graph", "busy"],
}
_MEASURES = ["accuracy", "balanced_accuracy", "macro_f1", "auroc", "calibration_error", "majority_baseline"]
_FOLD_MEANS = ["validation_accuracy", "validation_loss", "preprocess_s", "train_s"]


class StudyResults:
    """The results in a study's folder. Row `i` of `table` is `manifest.rows[i]`, and the methods take `i`."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = result_folder(Path(folder))
        store = Store(self.folder)
        self.manifest = store.load_manifest()
        self._load = lru_cache(maxsize=64)(store.load)
        self._predictions: dict[int, Predictions] = {}
        self._scores: dict[int, Scores] = {}

    @cached_property
    def table(self) -> pd.DataFrame:
        """`COLUMNS`, then one column per swept setting. A failed row has its `error` and no measures."""
        rows = self.manifest.rows
        swept = list(dict.fromkeys(key for row in rows for key in row.swept if key not in COLUMNS))
        try:
            table = pd.DataFrame([self._cells(i, row) for i, row in enumerate(rows)], columns=COLUMNS + swept)
        except (KeyError, IndexError) as error:
            raise UsageError(f"{self.folder}/study.json does not match its runs: no {error}.") from None
        if self.manifest.suite:
            table["official"] = not self.manifest.suite.departures
        return table.astype({name: kind for kind, names in _TYPES.items() for name in names})

    def record(self, row: int) -> Record:
        """The run behind a row that has not failed; with folds, the first of them."""
        return self._load(self.manifest.rows[row].runs[0])

    def predictions(self, row: int) -> Predictions:
        """The test samples of a row that has not failed, over all of its folds."""
        if row not in self._predictions:
            about = self.manifest.rows[row]
            stored = zip(about.runs, about.tests, strict=True)
            folds = [_fold_predictions(self._load(key), test, about.scored) for key, test in stored]
            joined = {name: np.concatenate([fold[name] for fold in folds]) for name in folds[0]}
            self._predictions[row] = Predictions(units=self._units(about, joined), **joined)
        return self._predictions[row]

    def scores(self, row: int) -> Scores:
        """The measures of a row that has not failed, with its confusion matrix."""
        if row not in self._scores:
            predictions = self.predictions(row)
            self._scores[row] = evaluate(predictions.labels, predictions.probabilities)
        return self._scores[row]

    def _units(self, row: Row, samples: dict[str, NDArray[Any]]) -> NDArray[np.uint64]:
        dataset = self.manifest.datasets[row.dataset]
        named = {"specimen": dataset.specimens, "rig": dataset.rigs}.get(row.split)
        if named is None:
            return samples["recordings"]
        if named:
            # A part that the split cut in time has no name, and its recordings are the units.
            names = [named.get(recording) for recording in samples["recordings"].tolist()]
        else:  # version 1 kept no specimens, but those of one class in one fold were held out together
            names = [f"{row.test_on.rpartition('fold')[2]}/{label}" for label in samples["labels"]]
        ids = np.array([xxhash.xxh3_64_intdigest((name or "").encode()) for name in names], dtype=np.uint64)
        return np.where([name is None for name in names], samples["recordings"], ids)

    def cost(self, row: int) -> Record | None:
        """The measurement of latency and memory behind a row, if there is one."""
        key = self.manifest.rows[row].cost
        return self._load(key) if key else None

    def latencies(self, row: int) -> NDArray[np.float64]:
        """Milliseconds from one raw sample to its logits, one median per round; empty if not measured."""
        cost = self.cost(row)
        return cost.arrays["infer_ms"] if cost else np.empty(0)

    def _cells(self, index: int, row: Row) -> dict[str, Any]:
        dataset = self.manifest.datasets[row.dataset]
        cells = row.swept | row.model_dump(include=set(COLUMNS))
        cells |= {
            "status": "failed" if row.error else "ok",
            "simulated": dataset.simulated,
            "faithful": self.manifest.models[row.model].faithful,
            "uses_graph": _declares_graph(row, self.manifest.models[row.model].role),
            "settings": json.dumps(row.settings, ensure_ascii=False),
        }
        if row.error:
            return cells

        predictions, scores = self.predictions(index), self.scores(index)
        recall = dict(zip(dataset.classes, scores.recall.round(6).tolist(), strict=False))
        cells |= {name: getattr(scores, name) for name in _MEASURES}
        cells |= {"test_samples": len(predictions.labels), "recall": json.dumps(recall, ensure_ascii=False)}
        if predictions.window_accuracy is not None:
            cells["window_accuracy"] = float(predictions.window_accuracy.mean())

        folds = [self._load(key).facts for key in row.runs]
        cells |= {name: np.array([fold[name] for fold in folds], float).mean() for name in _FOLD_MEANS}
        cells |= {
            name: folds[0][name] for name in ["best_epoch", "parameters", "backend", "device", "threads"]
        }
        cells["jobs"] = max(fold["jobs"] for fold in folds)
        # Some of torch's GPU kernels add in no fixed order, so one seed may give other numbers next time.
        cells["repeatable"] = cells["device"] == "cpu"
        cells["uses_graph"] = folds[0].get("uses_graph", cells["uses_graph"])
        if cost := self.cost(index):
            folds.append(cost.facts)
            cells |= {"peak_memory_mb": cost.facts["peak_memory_mb"], "flops": cost.facts.get("flops")}
            cells["infer_ms"] = float(np.median(self.latencies(index)))
        cells["busy"] = any(facts.get("busy") for facts in folds)
        return cells


def result_folder(path: Path) -> Path:
    """The result folder that `path` names, which may be its results.csv or study.json."""
    inside = path.name in ("results.csv", "study.json") and (path.parent / "runs").is_dir()
    return path.parent if inside else path


def _declares_graph(row: Row, role: str) -> bool | None:
    """What the settings say, for runs that failed or were stored before networks were asked."""
    if "graph" in row.settings:
        return bool(row.settings["graph"] != "none")
    return None if role == "user" else role in ("paper", "ours", "ablation", "stand-in")


def _fold_predictions(record: Record, test: str, scored: str) -> dict[str, NDArray[Any]]:
    samples = {name: record.arrays[f"test/{test}/{name}"] for name in ["ids", "recordings", "labels"]}
    predicted = record.group(f"test/{test}/{scored}")
    return samples | {"probabilities": predicted["probabilities"]} | predicted


def load_results(folder: str | Path) -> pd.DataFrame:
    """The rows of `results.csv`, with their types, rebuilt from the stored predictions."""
    return StudyResults(folder).table
