"""A model folder: `model.json` and `weights.safetensors`. Reading one runs nothing that it holds or names."""

import hashlib
import json
from pathlib import Path

import safetensors.torch
from pydantic import ValidationError
from safetensors import SafetensorError
from torch import Tensor

from faultgraph.bench.deploy.card import FORMAT, VERSION, Card
from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.files import write_atomically

CARD, WEIGHTS = "model.json", "weights.safetensors"
MAX_CARD_BYTES = 16 << 20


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
    card = _read_card(folder)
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
    return UsageError(f"The model in {folder} is damaged: {cause}. Copy the folder again, or train again.")


def _read_card(folder: Path) -> Card:
    path = folder / CARD
    if not path.is_file():
        raise damaged(folder, f"{CARD} is missing")
    if path.stat().st_size > MAX_CARD_BYTES:
        raise damaged(folder, f"{CARD} is larger than the limit of {MAX_CARD_BYTES >> 20} MB")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{CARD} is not JSON ({error})") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise damaged(folder, f"{CARD} does not describe a faultgraph model")
    if isinstance(version := content.get("version"), int) and version > VERSION:
        raise UsageError(
            f"The model in {folder} has format version {version}, and this faultgraph reads up to version "
            f"{VERSION}. Upgrade faultgraph."
        )
    try:
        return Card.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its content"
        raise damaged(folder, f"in {CARD}, {place}: {first['msg']}") from None
