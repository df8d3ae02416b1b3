"""Print the tables of docs/bearings.md: python tools/measure_bearings.py [--ablations] [--keep DIR]

It needs FAULTGRAPH_DATA. Every recording is read at its own rate, with the speed that its set states.
"""

import argparse
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pages import table
from scipy.io import loadmat
from train_bearings import MACHINES, simulate, train

from faultgraph.bench import evaluate
from faultgraph.datasets import load_dataset
from faultgraph.datasets.bearings import Bearing, parse_bearing, parse_speed
from faultgraph.datasets.simulators.bearings import random_geometry
from faultgraph.models.adapter.network import Network
from faultgraph.models.bearings.diagnosis import CLASSES, BearingDiagnosis, diagnose_signal, shipped_network
from faultgraph.models.inputs.orders import analyse
from faultgraph.models.networks.envelope_rule import EnvelopeRule, RuleSettings
from faultgraph.models.ops.products import fast_products

SAMPLE_TURNS, SEEDS = 30, 3
RIGS = ("cwru", "mfpt_subset", "SpectraQuest", "cwru_fan_end", "self-built")
IMS_DESIGN, IMS_TEST = "IMS 2 and 3", "IMS 1 and 4"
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
        faint = self.rig.startswith("cwru") and "OR014" in self.specimen
        return "outer, 0.014 in" if faint else self.label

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


def of_network(network: Network) -> Model:
    return lambda x: network(torch.from_numpy(x)).logits.softmax(1).numpy()


def sample_table(files: list[File], models: dict[str, list[Model]], keep: Path | None) -> str:
    """Balanced accuracy on each rig, and the share of healthy samples that are called so elsewhere."""
    sets = {}
    for rig in (*RIGS, IMS_DESIGN, IMS_TEST, "pump"):
        chosen = [file for file in files if file.rig == rig and (rig in RIGS or file.label == "healthy")]
        x, y = zip(*((x, CLASSES.index(f.label)) for f in chosen for x in f.samples()), strict=True)
        sets[rig] = np.stack(x), np.array(y)
    sets["simulated"] = tuple(each.numpy() for each in simulate(2000, 2, keep))
    rows = []
    for name, seeds in models.items():
        scores = np.array(
            [[evaluate(y, each(x)).balanced_accuracy for x, y in sets.values()] for each in seeds]
        )
        means = 100 * scores[:, : len(RIGS)].mean(1)
        spread = f" ({means.min():.1f} to {means.max():.1f})" * (len(seeds) > 1)
        cells = [f"{100 * score:.1f}" for score in scores.mean(0)]
        rows.append([name, *cells[: len(RIGS)], f"{means.mean():.1f}{spread}", *cells[len(RIGS) :]])
    return table(["Model", *RIGS, "Mean", *list(sets)[len(RIGS) :]], rows)


def file_table(files: list[File]) -> str:
    counts: dict[tuple[str, str], Counter[str]] = {}
    for index, file in enumerate(files):
        answer, misled = file.diagnose(), file.diagnose(1.07 if index % 2 else 0.93)
        count = counts.setdefault((file.group, file.rig), Counter())
        count.update([answer.label, *["right"] * (misled.label == file.label)])
        count["speed"] += abs(misled.speed_rpm / answer.speed_rpm - 1) < 0.01
    rows = [
        [*key, *(count[a] for a in (*ANSWERS, "right", "speed"))] for key, count in sorted(counts.items())
    ]
    return table(["Truth", "Rig", *ANSWERS, "7% off: right", "7% off: same speed"], rows)


def ims_table(folder: Path) -> str:
    manifest = pd.read_csv(folder / "manifest.csv").query("specimen == 'bearing1'")
    stages = pd.cut(manifest["index"], [0, 500, 530, 560, 700, 984], right=False)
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
        for reading, spin in (("spin", file.ball), ("defect rate", file.ball / 2)):
            orders = (file.outer, file.inner, spin, file.cage)
            found = diagnose_signal(signal, file.sample_rate_hz, file.speed_rpm, orders)
            shares = [f"{share:.2f}" for share in found.probabilities.values()]
            rows.append(
                [file.specimen, reading, found.label, *shares, f"{found.speed_rpm / file.speed_rpm:.3f}"]
            )
    return table(["Machine", "`ball` read as", "Answer", *CLASSES, "Speed over stated"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablations", action="store_true", help="also train the network's controls")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the simulated features")
    arguments, data = parser.parse_args(), Path(os.environ["FAULTGRAPH_DATA"])
    torch.set_num_threads(1)
    files = list(read_files())
    for text in (file_table(files), ims_table(data / "ims_test2"), field_table(data / "mfpt_field")):
        print(text, end="\n\n", flush=True)
    models = {
        "The shipped model": [of_network(shipped_network())],
        "`envelope_rule`": [EnvelopeRule(RuleSettings.threshold).verdicts],
    }
    if arguments.ablations:
        x, y = simulate(MACHINES, 1, arguments.keep)
        for name, model, settings in [
            ("`order_lgcn`", "order_lgcn", {}),
            ("without edges", "order_lgcn", {"graph": "none"}),
            ("as `mlp`", "mlp", {"hidden": 64, "layers": 2}),
        ]:
            with fast_products():
                models[name] = [of_network(train(x, y, model, settings, seed)) for seed in range(SEEDS)]
    print(sample_table(files, models, arguments.keep))
