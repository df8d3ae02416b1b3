"""Models that were saved as version 1, in the terms of today's networks."""

import re
from collections import defaultdict

import torch
from torch import Tensor

from faultgraph.bench.deploy.card import Card


def upgraded(card: Card, tensors: dict[str, Tensor]) -> tuple[Card, dict[str, Tensor]]:
    """Version 1's GIN-ST attended over nodes, summed them, and kept each layer's readout apart."""
    model = card.model
    if card.version > 1 or model is None or model.code or model.name not in ("gin_st", "uwg_gin_st"):
        return card, tensors
    model = model.model_copy(update={"settings": model.settings | {"attend": "nodes", "reduce": "sum"}})
    kept, layers = {}, defaultdict[str, dict[int, Tensor]](dict)
    for name, value in tensors.items():
        if found := re.fullmatch(r"(.+\.readout)s\.(\d+)(\..+)", name):
            layers[found[1] + found[3]][int(found[2])] = value
        else:
            kept[name] = value
    stacked = {name: torch.stack([each[at] for at in sorted(each)]) for name, each in layers.items()}
    return card.model_copy(update={"model": model}), kept | stacked
