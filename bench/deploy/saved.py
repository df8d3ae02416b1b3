"""Saving a model and bringing it back.

A folder can select a model that is already installed, by its name, and nothing else. A user's own class comes
only from the caller. Whether the code at hand is the code that was trained is settled by trial: the folder
keeps a few synthetic samples, the witnesses, with their logits, which the rebuilt model must reproduce.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from faultgraph.bench.deploy.card import Card, Component
from faultgraph.bench.deploy.diagnoser import Diagnoser, Scale
from faultgraph.bench.deploy.diagnosis import Diagnosis
from faultgraph.bench.deploy.familiarity import Familiarity, References
from faultgraph.bench.deploy.files import Location
from faultgraph.bench.deploy.folder import WEIGHTS, damaged, read_model, write_model
from faultgraph.bench.deploy.released import upgraded
from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.study import plain
from faultgraph.bench.training.fit import seed_everything
from faultgraph.datasets.readers.request import Channels
from faultgraph.models.adapter.network import build_network
from faultgraph.models.catalogue.registry import ModelSpec, find_model, list_models
from faultgraph.models.errors import ModelError, describe

NETWORK, WITNESS = "network.", "witness."
WITNESSES = 3


def load_model(folder: Location, model: Any = None) -> Diagnoser:
    """The model that `train` saved. One of your own also needs its `model`: the class, or `file.py:Class`."""
    folder = Path(folder).expanduser()
    card, tensors = upgraded(*read_model(folder))
    familiarity = Familiarity(card.limits, _references(folder, card, tensors))
    if card.model is None:
        return Diagnoser(card, None, familiarity)
    spec = _installed(card.model, folder) if model is None else find_model(model)
    try:
        return _rebuild(card, tensors, spec, familiarity)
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
    scale: Scale = 1.0,
    rpm: float | None = None,
    bearing: str | None = None,
) -> list[Diagnosis]:
    """What `faultgraph predict` prints. A file that cannot be used gets an `error`.

    `scale` turns the files' values into the units of training, or is "unknown". `rpm` and `bearing` are for
    a model whose input reads them. For an array, see `Diagnoser.diagnose`.
    """
    diagnoser = model if isinstance(model, Diagnoser) else load_model(model)
    stated: dict[str, Any] = {"timeline": timeline, "scale": scale, "rpm": rpm, "bearing": bearing}
    return list(diagnoser.diagnose_files(files, channels, sample_rate, **stated))


def save_model(folder: Path, diagnoser: Diagnoser, spec: ModelSpec | None) -> None:
    """Writes nothing that would not come back as it is. A healthy-only model has no `spec`."""
    card, familiarity = diagnoser.card, diagnoser.familiarity
    tensors = {
        f"{kind}.{place}": value
        for place, references in enumerate(familiarity.references)
        for kind, value in references._asdict().items()
    }
    if spec and diagnoser.network:
        witnesses = diagnoser.features.example_metadata(WITNESSES)
        witnesses["windows"] = familiarity.imitations(WITNESSES, *diagnoser.features.sample_shape[1:])
        witnesses["logits"] = _witness_logits(diagnoser, witnesses)
        tensors |= {NETWORK + name: value for name, value in diagnoser.network.state_dict().items()}
        tensors |= {WITNESS + name: value for name, value in witnesses.items()}
        seed_everything(
            card.provenance["seed"] + 1
        )  # or a draw that the weights lack would come out the same
        try:
            _rebuild(card, tensors, spec, familiarity)
        except ModelError as error:
            raise ModelError(
                f"{spec.name} cannot be saved, because it does not come back from its weights: {error} "
                "Keep whatever it draws or learns in parameters and persistent buffers."
            ) from error
    diagnoser.card = write_model(folder, card, tensors)


def _references(folder: Path, card: Card, tensors: dict[str, Tensor]) -> list[References]:
    try:
        if card.version == 1:
            spectra = [tensors["references.clean"], *tensors["references.noisy"]]
            references = [References(each, torch.zeros(each.shape[:2])) for each in spectra]
        else:
            places = range(len(_under("spectra.", tensors)))
            references = [References(tensors[f"spectra.{at}"], tensors[f"levels.{at}"]) for at in places]
    except KeyError as missing:
        raise damaged(folder, f"{WEIGHTS} has no {missing}") from None
    if len(references) != 1 + len(card.limits.noisy_distances):
        raise damaged(folder, "its limits are for another number of noise levels")
    return references


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


def _installed(model: Component, folder: Path) -> ModelSpec:
    name, code = model.name, model.code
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


def _rebuild(card: Card, tensors: dict[str, Tensor], spec: ModelSpec, familiarity: Familiarity) -> Diagnoser:
    assert card.model is not None
    # Settings at their defaults are left out, as they were in training: some defaults adapt to the data.
    defaults = plain(spec.settings)
    settings = {k: v for k, v in card.model.settings.items() if k not in defaults or v != defaults[k]}
    with torch.random.fork_rng(devices=[]):
        network = build_network(spec, card.inputs.features(), len(card.classes), settings)
    try:
        network.load_state_dict(_under(NETWORK, tensors))
    except RuntimeError as error:
        raise ModelError(
            f"its weights differ in name or shape ({str(error).splitlines()[1].strip()[:200]})"
        ) from None
    diagnoser, witnesses = Diagnoser(card, network, familiarity), _under(WITNESS, tensors)
    try:
        found, expected = _witness_logits(diagnoser, witnesses), witnesses["logits"]
        agree = torch.isclose(found, expected, rtol=1e-3, atol=1e-3, equal_nan=True).all(1)
    except Exception as error:
        raise ModelError(f"it fails with {describe(error, spec.file)}.") from error
    # On other hardware, rounding may break a near tie between neighbours the other way in one sample.
    if agree.sum() < len(agree) - 1:
        raise ModelError("it gives other logits than it did in training.")
    return diagnoser


def _witness_logits(diagnoser: Diagnoser, witnesses: dict[str, Tensor]) -> Tensor:
    with torch.random.fork_rng(devices=[]):  # a user's model may draw even in evaluation
        torch.default_generator.manual_seed(0)
        return diagnoser.logits(witnesses["windows"], witnesses)
