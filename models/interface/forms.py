"""How a user's module wants to be called, and what its result means."""

import dis
import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from types import CodeType
from typing import Any

import torch
from torch import Tensor, nn

from faultgraph.models.errors import ModelError
from faultgraph.models.graphs.convert import to_dgl, to_pyg
from faultgraph.models.graphs.kinds import GraphSettings
from faultgraph.models.interface.base import GraphModel, Output, WindowModel
from faultgraph.models.settings import REQUIRED, settings_of, unknown_name

GRAPH_FORMS = ("dgl", "dense", "pyg")
_SIGNATURES = {
    "packed": "forward(x) on [batch, nodes, features]",
    "windows": "forward(x) on [windows, sensors, length]",
    "dgl": "forward(graph, x)",
    "dense": "forward(adjacency, x)",
    "pyg": "forward(data) or forward(x, edge_index, batch)",
}
_OTHER_FORMS = f"If it has another form, set the class's graph_format to one of {', '.join(_SIGNATURES)}."
_GRAPH_NAME = re.compile(r"b?g|(\w+_)?graphs?", re.IGNORECASE)
_PYG_FIELDS = ("x", "edge_index", "edge_weight", "edge_attr", "batch", "ptr")


@dataclass(frozen=True)
class UserGraphSettings(GraphSettings):
    self_loops: bool = False


@dataclass(frozen=True)
class Convention:
    """How a model's `forward` is called."""

    form: str  # "built-in", or one of _SIGNATURES
    # What `forward` gets: first by position, then under these same names.
    positional: tuple[str, ...] = ("x",)
    keywords: tuple[str, ...] = ()
    # PyG's layers with edge features take edge_attr as [edges, 1], and those with weights as [edges].
    flat_edge_attr: bool = False

    @classmethod
    def of(cls, model: nn.Module | type[nn.Module], settings: Collection[str] = ()) -> "Convention":
        """A model's convention, from its attribute `graph_format` or, without one, from its `forward`."""
        kind = model if isinstance(model, type) else type(model)
        # A user's subclass of a built-in network that has a forward of its own must be called through that.
        if kind.forward in (GraphModel.forward, WindowModel.forward):
            return cls("built-in")
        if kind.forward is nn.Module.forward:
            raise ModelError(f"{kind.__name__} has no forward method.")
        parameters = dict(list(settings_of(kind.forward).items())[1:])
        required = [name for name, default in parameters.items() if default is REQUIRED]
        form = str(getattr(model, "graph_format", None) or _guess_form(kind, required)).lower()
        if form not in _SIGNATURES:
            raise ModelError(unknown_name(f"graph_format of {kind.__name__}", form, _SIGNATURES))
        positional, keywords = _arguments(form, list(parameters))
        if form == "pyg":  # such as forward(data, pooltype), where the constructor has a pooltype too
            keywords += tuple(name for name in required[1:] if name in settings and name not in keywords)
        try:
            inspect.signature(kind.forward).bind(model, *positional, **dict.fromkeys(keywords))
        except TypeError:
            unfilled = " and ".join(name for name in required[len(positional) :] if name not in keywords)
            cure = f"Give {unfilled} a default. " if unfilled else ""
            raise ModelError(
                f"{kind.__name__}.forward({', '.join(parameters)}) cannot be called as a {form} model, which "
                f"has {_SIGNATURES[form]}. {cure}{_OTHER_FORMS}"
            ) from None
        return cls(form, positional, keywords)

    def __str__(self) -> str:
        return f"It was called as a {self.form} model, which has {_SIGNATURES[self.form]}. {_OTHER_FORMS}"

    def call(self, model: nn.Module, adjacency: Tensor, x: Tensor, settings: Mapping[str, Any]) -> Any:
        """Call a graph model on a packed batch."""
        if self.form == "dense":
            inputs = {"graph": adjacency, "x": x}
        elif self.form == "pyg":
            batch = to_pyg(adjacency, x)
            if self.flat_edge_attr:
                batch.edge_attr = batch.edge_weight
            inputs = {**settings, "graph": batch} | {name: batch[name] for name in _PYG_FIELDS}
        else:
            # DGL's stock layers refuse a node that receives nothing, so such a node hears itself.
            graph = to_dgl(adjacency + torch.diag_embed((adjacency == 0).all(-1)))
            graph.ndata["feat"] = x = x.flatten(0, 1)
            inputs = {"graph": graph, "x": x, "edge_weight": graph.edata["weight"]}
        return model(
            *(inputs[name] for name in self.positional), **{name: inputs[name] for name in self.keywords}
        )


def _guess_form(kind: type[nn.Module], required: list[str]) -> str:
    forwards = [vars(each).get("forward") for each in kind.mro()]
    if "edge_index" in required or (
        required and any(_reads_pyg_fields(each, required[0]) for each in forwards)
    ):
        return "pyg"
    if len(required) < 2:
        return "dgl" if required and _GRAPH_NAME.fullmatch(required[0]) else "packed"
    return "dense" if any(name.lower().startswith("adj") for name in required) else "dgl"


def _reads_pyg_fields(forward: Any, argument: str) -> bool:
    """Whether a method's code takes `.x` or `.edge_index` of an argument, before it assigns to that name."""
    code = getattr(inspect.unwrap(forward), "__code__", None)
    for step, following in pairwise(_instructions(code) if code else ()):
        if step == ("STORE", argument):
            break
        if step == ("LOAD", argument) and following in (("LOAD_ATTR", "x"), ("LOAD_ATTR", "edge_index")):
            return True
    return False


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Each operation and its operand. A variable gets a LOAD or a STORE, of which Python 3.13 fuses pairs."""
    for step in dis.get_instructions(code):
        kinds = re.findall("(LOAD|STORE)_(?:FAST|DEREF)", step.opname) or [step.opname]
        yield from zip(kinds, step.argval if len(kinds) == 2 else [step.argval], strict=True)


def _arguments(form: str, names: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    if form not in GRAPH_FORMS:
        return ("x",), ()
    if form == "pyg":
        if "edge_index" not in names:
            return ("graph",), ()
        return (names[0] if names[0] in _PYG_FIELDS else "x",), tuple(
            n for n in names[1:] if n in _PYG_FIELDS
        )
    keywords = ("edge_weight",) if form == "dgl" and "edge_weight" in names else ()
    if form == "dgl" and len(names) == 1 + len(keywords):
        return ("graph",), keywords
    # PyG's dense layers take (x, adj), and so do the models written with them.
    first, second = (name.lower() for name in [*names, "", ""][:2])
    features_first = first == "x" or _GRAPH_NAME.fullmatch(second) or second.startswith("adj")
    return (("x", "graph") if features_first else ("graph", "x")), keywords


def read_result(result: Any, x: Tensor, num_classes: int, name: str) -> Output:
    """A model's logits, per sample or per node, and the loss term that it may return beside them."""
    logits, extra_loss = result if isinstance(result, tuple | list) and len(result) == 2 else (result, None)
    if not isinstance(logits, Tensor) or not logits.is_floating_point():
        found = logits.dtype if isinstance(logits, Tensor) else type(logits).__name__
        raise ModelError(f"{name} returned {found}; return float logits, or (logits, extra_loss).")
    if isinstance(extra_loss, int | float):
        extra_loss = logits.new_full((), extra_loss)
    if extra_loss is not None:
        if not isinstance(extra_loss, Tensor) or extra_loss.numel() != 1:
            second = list(extra_loss.shape) if isinstance(extra_loss, Tensor) else type(extra_loss).__name__
            raise ModelError(f"{name} returned (logits, {second}); the second item must be a scalar loss.")
        extra_loss = extra_loss.reshape(())

    batch, nodes, _ = x.shape
    if logits.shape in ((batch, num_classes), (batch, nodes, num_classes)):
        return Output(logits, extra_loss)
    if logits.shape == (batch * nodes, num_classes):
        return Output(logits.unflatten(0, (batch, nodes)), extra_loss)
    hint = ""
    if logits.ndim > 1 and logits.shape[-1] != num_classes and len(logits) in (batch, batch * nodes):
        hint = " Its last layer must give one value for each class, as nn.Linear(width, num_classes) does."
    if logits.shape == (1, num_classes):
        hint = " The batch was merged, as dgl.add_self_loop does: remove that call, and set self_loops=true."
    raise ModelError(
        f"{name} returned logits of shape {list(logits.shape)} for {batch} samples of {nodes} nodes; "
        f"expected [{batch}, {num_classes}] or, per node, [{batch}, {nodes}, {num_classes}] or "
        f"[{batch * nodes}, {num_classes}].{hint}"
    )
