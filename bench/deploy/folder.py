"""A model folder: `model.json` and `weights.safetensors`. Reading one runs nothing that it holds or names."""

import hashlib
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from faultgraph.bench.deploy.card import Card
from faultgraph.bench.errors import UsageError
from faultgraph.bench.files import read_document, write_atomically

CARD, WEIGHTS = "model.json", "weights.safetensors"
CURE = "copy the folder again, or train again"


def require_free(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, and a model needs a folder; choose another --out.")
    if not overwrite and any((folder / name).exists() for name in (CARD, WEIGHTS)):
        raise UsageError(f"{folder} already holds a model. Choose another --out, or add --overwrite.")


def write_model(folder: Path, card: Card, tensors: dict[str, Tensor]) -> Card:
    weights = safetensors.torch.save({name: value.contiguous().clone() for name, value in tensors.items()})
    card = card.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()})
    folder.mkdir(parents=True, exist_ok=True)
    # Both are complete before either replaces its predecessor, so a full disk costs no earlier model.
    contents = {WEIGHTS: weights, CARD: card.model_dump_json(indent=2).encode() + b"\n"}
    staged = {name: folder / f".{name}.{card.weights_sha256[:16]}.new" for name in contents}
    try:
        for name, path in staged.items():
            write_atomically(path, contents[name])
        for name, path in staged.items():
            path.replace(folder / name)
    finally:
        for path in staged.values():
            path.unlink(missing_ok=True)
    return card


def read_model(folder: Path) -> tuple[Card, dict[str, Tensor]]:
    if not any((folder / name).is_file() for name in (CARD, WEIGHTS)):
        found = f"it has no {CARD}" if folder.is_dir() else "there is no such folder"
        raise UsageError(f"{folder} is no saved model: {found}. `faultgraph train --out DIR` makes one.")
    card = read_document(folder / CARD, Card, cure=CURE)
    if not (folder / WEIGHTS).is_file():
        raise damaged(folder, f"{WEIGHTS} is missing")
    weights = (folder / WEIGHTS).read_bytes()
    if hashlib.sha256(weights).hexdigest() != card.weights_sha256:
        raise damaged(folder, f"{WEIGHTS} is cut short, altered, or from another model")
    try:
        return card, safetensors.torch.load(weights)
    except SafetensorError as error:
        raise damaged(folder, f"{WEIGHTS} cannot be read ({error})") from None


def damaged(folder: Path, cause: str) -> UsageError:
    return UsageError(f"The model in {folder} is damaged: {cause}; {CURE}.")
