"""Write the shipped model's tables into docs/bearings.md: python tools/measure_bearings.py

It needs FAULTGRAPH_DATA. Every recording is read at its own rate, with the speed that its set states.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pages import table, write
from scipy.io import loadmat

from faultgraph.bench import evaluate
from faultgraph.datasets import load_dataset
from faultgraph.datasets.bearings import Bearing, parse_bearing, parse_speed
from faultgraph.datasets.simulators.bearings import random_geometry
from faultgraph.models.bearings.diagnosis import CLASSES, BearingDiagnosis, diagnose_signal, shipped_network
from faultgraph.models.inputs.orders import analyse
from faultgraph.models.networks.envelope_rule import EnvelopeRule, RuleSettings

SAMPLE_TURNS = 30
RIGS = ("cwru", "mfpt_subset", "SpectraQuest", "cwru_fan_end", "self-built")
IMS_DESIGN, IMS_TEST = "IMS 2 and 3", "IMS 1 and 4"
TEST_RIGS = ("cwru_fan_end", "self-built", IMS_TEST)
ANSWERS = (*CLASSES, "unclear")
Model = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class File:
    rig: str
    specimen: str
    label: str
    signal: np.ndarray
    rate: float
    rpm: float
    bearing: Bearing

    @property
    def group(self) -> str:
        if self.rig.startswith("cwru") and "OR014" in self.specimen:
            return "CWRU outer, 0.014 in"
        return {"healthy": "Pump" if self.rig == "pump" else "Healthy", "ball": "CWRU ball"}.get(
            self.label, "Race faults"
        )

    def diagnose(self, stated: float = 1.0) -> BearingDiagnosis:
        return diagnose_signal(self.signal, self.rate, self.rpm * stated, self.bearing)

    def samples(self) -> list[np.ndarray]:
        length, orders = int(SAMPLE_TURNS * 60 / self.rpm * self.rate), np.array(self.bearing)
        parts = torch.tensor(self.signal).unfold(0, length, length)
        return [analyse(part, SAMPLE_TURNS, orders).features for part in parts]


def read_files() -> Iterator[File]:
    rng = np.random.default_rng(0)
    for name in ("cwru", "mfpt_subset", "cwru_fan_end", "hit_sm", "ims_test2", "pump_cavitation"):
        pump = name == "pump_cavitation"
        dataset = load_dataset(name, channels=[0, 1, 2, 3]) if pump else load_dataset(f"{name}:fault")
        for each in dataset.recordings:
            specimen, rig = each.specimen or "", "pump" if pump else name
            if name == "hit_sm":
                rig = "self-built" if each.condition.startswith("self") else "SpectraQuest"
            elif name == "ims_test2":
                rig = IMS_DESIGN if specimen[-1] in "23" else IMS_TEST
            for signal in each.samples if each.original is None else each.original:
                # The pump's bearings are not known, and it has no bearing fault, so any geometry must pass.
                bearing = parse_bearing(each.bearing_type or random_geometry(rng))
                rate, rpm = each.original_rate or dataset.sample_rate, parse_speed(each.speed_rpm)
                yield File(rig, specimen, "healthy" if pump else each.label, signal, rate, rpm, bearing)


def sample_table(files: list[File], models: dict[str, Model]) -> str:
    """Each model's balanced accuracy on each rig."""
    sets = []
    for rig in RIGS:
        chosen = [file for file in files if file.rig == rig]
        x, y = zip(*((x, CLASSES.index(f.label)) for f in chosen for x in f.samples()), strict=True)
        sets.append((np.stack(x), np.array(y)))
    rows = []
    for name, model in models.items():
        scores = [100 * evaluate(y, model(x)).balanced_accuracy for x, y in sets]
        rows.append([name, *(f"{score:.1f}" for score in [*scores, np.mean(scores)])])
    return table(["Model", *RIGS, "Mean"], rows)


def file_table(files: list[File]) -> str:
    counts: dict[tuple[str, str], Counter[str]] = {}
    for index, file in enumerate(files):
        if file.rig.startswith("IMS") and file.label != "healthy":
            continue  # one bearing, which has its own table
        answer, misled = file.diagnose().label, file.diagnose(1.07 if index % 2 else 0.93).label
        kind = (
            "Right"
            if answer == file.label
            else {"healthy": "Missed", "unclear": "Unclear"}.get(answer, "Wrong fault")
        )
        count = counts.setdefault((file.group, "test" if file.rig in TEST_RIGS else "design"), Counter())
        count.update(["Signals", kind, *["Right at 7% off"] * (misled == file.label)])
    headers = ["Signals", "Right", "Unclear", "Missed", "Wrong fault", "Right at 7% off"]
    rows = [[", ".join(key), *(count[each] for each in headers)] for key, count in sorted(counts.items())]
    return table(["", *headers], rows)


def ims_table(folder: Path) -> str:
    manifest = pd.read_csv(folder / "manifest.csv").query("specimen == 'bearing1'")
    stages = pd.cut(manifest["index"], [0, 500, 560, 984], right=False)
    labels = [
        diagnose_signal(np.loadtxt(folder / file, usecols=0), 20480, 2000, parse_bearing("ZA-2115")).label
        for file in manifest["file"]
    ]
    counts = pd.crosstab(stages.to_numpy(), np.array(labels)).reindex(columns=ANSWERS, fill_value=0)
    return table(
        ["Index", *ANSWERS], [[f"{at.left} to {at.right - 1}", *row] for at, row in counts.iterrows()]
    )


def field_table(folder: Path) -> str:
    rows = []
    for file in pd.read_csv(folder / "manifest.csv").itertuples():
        signal = loadmat(folder / file.file, simplify_cells=True)["bearing"]["gs"]
        answers = [
            diagnose_signal(
                signal, file.sample_rate_hz, file.speed_rpm, (file.outer, file.inner, spin, file.cage)
            )
            for spin in (file.ball, file.ball / 2)
        ]
        rows.append([file.specimen, *(f"{each.label}, {each.confidence:.2f}" for each in answers)])
    return table(["Machine", "With ball as the spin", "As the defect rate"], rows)


if __name__ == "__main__":
    torch.set_num_threads(1)
    data, files = Path(os.environ["FAULTGRAPH_DATA"]), list(read_files())
    models: dict[str, Model] = {
        "Shipped model": lambda x: shipped_network()(torch.from_numpy(x)).logits.softmax(1).numpy(),
        "envelope_rule": EnvelopeRule(RuleSettings.threshold).verdicts,
    }
    parts = {"samples": sample_table(files, models), "files": file_table(files)}
    write(
        "bearings", parts | {"ims": ims_table(data / "ims_test2"), "field": field_table(data / "mfpt_field")}
    )
