"""Rebuild the weights of `faultgraph diagnose` from simulation alone: python tools/train_bearings.py"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from faultgraph.bench.training.inference import CPU
from faultgraph.bench.training.inputs import Inputs, prepare
from faultgraph.bench.training.step import Step
from faultgraph.datasets.samples import Samples
from faultgraph.datasets.simulators.bearings import random_bearings
from faultgraph.models.adapter.network import Network
from faultgraph.models.bearings.diagnosis import CLASSES, WEIGHTS, new_network
from faultgraph.models.networks.order_lgcn import RECIPE

MACHINES = 40_000
# Points and sample rate: with 15 to 80 turns, from about 60 to 4,300 points a turn.
RECORDERS = [(4096, 6400), (8192, 6400), (8192, 12_000), (16384, 12_000), (16384, 20_000), (16384, 25_600)]
RECORDERS += [(32768, 12_000), (32768, 48_000), (32768, 51_200), (65536, 96_000)]
# Healthy machines differ the most, and are the usual case.
STATES = ("healthy", *CLASSES)


def simulate(count: int, seed: int, folder: Path | None = None) -> tuple[Tensor, Tensor]:
    """The features and labels of random machines. They are kept in `folder`, if one is given."""
    file = folder and folder / f"machines_{count}_{seed}.npz"
    if file and file.exists():
        with np.load(file) as stored:
            return torch.from_numpy(stored["x"]), torch.from_numpy(stored["y"])
    each, features, labels = count // len(RECORDERS), [], []
    for index, (length, rate) in enumerate(RECORDERS):
        dataset = random_bearings(each, length, rate, seed * len(RECORDERS) + index, STATES)
        samples = Samples(np.arange(each), np.zeros(each, np.int64), length)
        features.append(prepare(dataset, samples, Inputs("orders", length, 1, 1), CPU).x)
        labels.append(torch.tensor([CLASSES.index(recording.label) for recording in dataset.recordings]))
    x, y = torch.cat(features), torch.cat(labels)
    if file:
        np.savez(file, x=x, y=y)
    return x, y


def train(x: Tensor, y: Tensor) -> Network:
    torch.manual_seed(0)
    network = new_network()
    recipe = replace(RECIPE, simulated=len(x))
    step = Step(network.train(), recipe)
    for epoch in range(recipe.epochs):
        step.lr.fill_(recipe.learning_rate(epoch))
        for rows in torch.randperm(len(x)).split(recipe.batch_size):
            step(x[rows], y[rows])
    return network.eval().requires_grad_(False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the simulated features")
    torch.set_num_threads(1)
    network = train(*simulate(MACHINES, 1, parser.parse_args().keep))
    save_file(network.state_dict(), WEIGHTS, {"version": "1"})
