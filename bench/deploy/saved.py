"""Saving a model and bringing it back.

A folder can select a model that is already installed, by its name, and nothing else. A user's own class comes
only from the caller. Whether the code at hand is the code that was trained is settled by trial: the folder
keeps a few synthetic samples with their logits, which the rebuilt model must reproduce.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from faultgraph.bench.deploy.card import Card
from faultgraph.bench.deploy.diagnoser import Diagnoser, Location
from faultgraph.bench.deploy.diagnosis import Diagnosis
from faultgraph.bench.deploy.familiarity import Familiarity
from faultgraph.bench.deploy.folder import WEIGHTS, damaged, read_model, write_model
from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.study import plain
from faultgraph.datasets.readers.request import Channels
from faultgraph.models.adapter.network import build_network
from faultgraph.models.catalogue.registry import ModelSpec, find_model, list_models
from faultgraph.models.errors import ModelError, describe

NETWORK = "network."
REFERENCES, NOISY_REFERENCES = "references.clean", "references.noisy"
WITNESS_IN, WITNESS_OUT = "witness.windows", "witness.logits"
WITNESSES = 3


def load_model(folder: Location, model: Any = None) -> Diagnoser:
    """The model that `train` saved. One of your own also needs its `model`: the class, or `file.py:Class`."""
    folder = Path(folder).expanduser()
    card, tensors = read_model(folder)
    if missing := sorted({REFERENCES, NOISY_REFERENCES, WITNESS_IN, WITNESS_OUT} - tensors.keys()):
        raise damaged(folder, f"{WEIGHTS} has no {missing[0]}")
    if len(tensors[NOISY_REFERENCES]) != len(card.limits.noisy_distances):
        raise damaged(folder, "its limits are for another number of noise levels")
    spec = _installed(card, folder) if model is None else find_model(model)
    try:
        return _rebuild(card, tensors, spec)
    except ModelError as error:
        raise ModelError(
            f"The model in {folder} does not fit the code of {spec.name}: {error} Either the folder is "
            "damaged, or the code has changed since training. Use the files of that time, or train again."
        ) from error


def predict(
    model: Diagnoser | Location,
    files: Location | Iterable[Location],
    *,
    channels: Channels | None = None,
    sample_rate: float | None = None,
    timeline: bool = False,
) -> list[Diagnosis]:
    """What `faultgraph predict` prints. For an array, see `Diagnoser.diagnose`."""
    diagnoser = model if isinstance(model, Diagnoser) else load_model(model)
    return list(diagnoser.diagnose_files(files, channels, sample_rate, timeline=timeline))


def save_model(folder: Path, diagnoser: Diagnoser, spec: ModelSpec) -> None:
    """Writes nothing that would not come back as it is."""
    card, familiarity = diagnoser.card, diagnoser.familiarity
    windows = familiarity.imitations(WITNESSES, card.preprocessing.nodes, card.preprocessing.window)
    tensors = {NETWORK + name: value for name, value in diagnoser.network.state_dict().items()}
    tensors |= {REFERENCES: familiarity.references, NOISY_REFERENCES: familiarity.noisy_references}
    tensors |= {WITNESS_IN: windows, WITNESS_OUT: _testimony(diagnoser, windows)}
    try:
        _rebuild(card, tensors, spec)
    except ModelError as error:
        raise ModelError(
            f"{spec.name} cannot be saved, because it does not come back from its weights: {error} "
            "Keep whatever it draws or learns in parameters and persistent buffers."
        ) from error
    diagnoser.card = write_model(folder, card, tensors)


def _installed(card: Card, folder: Path) -> ModelSpec:
    name, code = card.model.name, card.model.code
    if code is not None:
        raise UsageError(
            f"The model in {folder} was built by code that is no part of faultgraph ({code!r}), and a "
            "model folder never runs code. If you trust that code, name it: --model my_net.py:MyNet, "
            "or load_model(folder, MyNet) in Python."
        )
    if name not in list_models():  # find_model would also take it for a file to import
        raise UsageError(
            f"The model in {folder} is a {name!r}, which is not installed here. Install the package that "
            "has it, or name its code with --model my_net.py:MyNet."
        )
    return find_model(name)


def _rebuild(card: Card, tensors: dict[str, Tensor], spec: ModelSpec) -> Diagnoser:
    # Settings at their defaults are left out, as they were in training: some defaults adapt to the data.
    defaults = plain(spec.settings)
    settings = {k: v for k, v in card.model.settings.items() if k not in defaults or v != defaults[k]}
    state = {name.removeprefix(NETWORK): value for name, value in tensors.items() if name.startswith(NETWORK)}
    with torch.random.fork_rng(devices=[]):
        network = build_network(spec, card.inputs.features(), len(card.classes), settings)
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise ModelError(
            f"its weights differ in name or shape ({str(error).splitlines()[1].strip()[:200]})"
        ) from None
    diagnoser = Diagnoser(
        card, network, Familiarity(card.limits, tensors[REFERENCES], tensors[NOISY_REFERENCES])
    )
    try:
        found, expected = _testimony(diagnoser, tensors[WITNESS_IN]), tensors[WITNESS_OUT]
        agree = torch.isclose(found, expected, rtol=1e-3, atol=1e-3, equal_nan=True).all(1)
    except Exception as error:
        raise ModelError(f"it fails with {describe(error, spec.file)}.") from error
    # On other hardware, rounding may break a near tie between neighbours the other way in one sample.
    if agree.sum() < len(agree) - 1:
        raise ModelError("it gives other logits than it did in training.")
    return diagnoser


def _testimony(diagnoser: Diagnoser, windows: Tensor) -> Tensor:
    with torch.random.fork_rng(devices=[]):  # a user's model may draw even in evaluation
        torch.default_generator.manual_seed(0)
        return diagnoser.logits(windows)
