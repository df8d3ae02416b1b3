"""The reference results that ship with a suite: which samples each model got right under each seed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from faultgraph.bench.results.records import Record, read_record
from faultgraph.bench.suites.entries import SuiteEntry, TaskSamples

FOLDER = Path(__file__).parent
_ARRAYS = ("ids", "units", "weights", "strata")
_FACTS = ("name", "seeds", "unscored", "saw_target", "informed", "faithful", "developed_on")


def load_references(suite: str) -> list[SuiteEntry]:
    record = read_record(_path(suite))
    samples = {
        task: TaskSamples(**record.group(f"samples/{task}"), cross_validated=cross_validated)
        for task, cross_validated in record.facts["tasks"].items()
    }
    entries = []
    for number, facts in enumerate(record.facts["entries"]):
        bits = record.group(f"correct/{number}")
        correct = {
            task: np.unpackbits(bits[task], axis=1, count=len(own.ids)).astype(bool)
            for task, own in samples.items()
            if task in bits
        }
        entries.append(SuiteEntry(**facts, samples=samples, correct=correct))
    return entries


def save_references(suite: str, entries: Sequence[SuiteEntry], provenance: dict[str, Any]) -> None:
    """Replaces the suite's references. The first entry must have finished every task."""
    samples = entries[0].samples
    arrays = {
        f"samples/{task}/{name}": getattr(own, name) for task, own in samples.items() for name in _ARRAYS
    }
    for number, entry in enumerate(entries):
        arrays |= {f"correct/{number}/{task}": np.packbits(bits, 1) for task, bits in entry.correct.items()}
    facts = {
        "tasks": {task: own.cross_validated for task, own in samples.items()},
        "entries": [{name: getattr(entry, name) for name in _FACTS} for entry in entries],
    }
    _path(suite).write_bytes(Record(provenance | facts, arrays).to_bytes())


def _path(suite: str) -> Path:
    return FOLDER / f"{Path(suite).name}.safetensors"
