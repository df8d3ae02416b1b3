"""Which of a constructor's parameters take the size of the input and the number of classes."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from faultgraph.models.errors import ModelError
from faultgraph.models.settings import REQUIRED

_COUNT = r"(n|num|nb|d|dim)?_?"
_CLASSES = re.compile(rf"{_COUNT}(class(es)?|cls|labels)|class(es)?_?(num|count)", re.IGNORECASE)
_OUTPUTS = re.compile(rf"{_COUNT}out(puts?)?(_\w+|dim|size)?", re.IGNORECASE)
_INPUTS = re.compile(
    rf"{_COUNT}in(puts?)?_?(feat\w*|dims?|size|ch\w*|c|len\w*)?|\w*node_?feat\w*", re.IGNORECASE
)
_MAYBE_INPUTS = re.compile(r"\w*(feat|chan|len)\w*", re.IGNORECASE)
_CHANNELS = re.compile(r"\w*(chan\w*|_ch?)", re.IGNORECASE)
_OTHERS = re.compile(
    r"\w*(hid|layer|depth|drop|head|kernel|stride|block|pretrain)\w*|h(_\w+)?|args|cfg|configs?",
    re.IGNORECASE,
)

RENAME_ADVICE = (
    "Name them in_features and num_classes, or call it from a function `def build(in_features, num_classes)` "
    "and give that as the model."
)


class Sizes(NamedTuple):
    """The names of the parameters that get the sizes. A model with lazy layers may have no `inputs`."""

    inputs: str | None
    classes: str
    guessed: tuple[str, ...]  # those whose names leave doubt, so that the built model has to confirm them

    @property
    def counts_channels(self) -> bool:
        return bool(_CHANNELS.fullmatch(self.inputs or ""))


def find_sizes(model: str, defaults: Mapping[str, Any]) -> Sizes:
    """A constructor's size parameters, by name or else by their place in `(in_features, num_classes)`."""
    names = [
        name
        for name, default in defaults.items()
        if (default is REQUIRED or default is None or type(default) is int) and not _OTHERS.fullmatch(name)
    ]

    def named(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in names if pattern.fullmatch(name)]

    first, second = [*defaults, "", ""][:2]
    outputs = named(_OUTPUTS)
    by_place = [second] if second in names and second not in named(_INPUTS) else []
    # A parameter without a default has to be given something, so it goes first.
    likely = sorted(outputs + by_place, key=lambda name: defaults[name] is not REQUIRED)
    classes = next(iter(named(_CLASSES) + likely), None)
    if classes is None:
        raise ModelError(
            f"{model}({', '.join(defaults)}) has no parameters that are named for the size of its input and "
            f"the number of classes. {RENAME_ADVICE}"
        )
    sure_of_classes = _CLASSES.fullmatch(classes) or (
        defaults[classes] is REQUIRED and set(outputs) <= {classes}
    )

    earlier = [name for name in named(_INPUTS) if names.index(name) < names.index(classes)]
    by_place = [first] if first in names and not _OUTPUTS.fullmatch(first) else []
    if by_place and defaults[first] is not REQUIRED and not _MAYBE_INPUTS.fullmatch(first):
        earlier += [name for name in named(_INPUTS) if not _CHANNELS.fullmatch(name)]
    options = earlier + by_place + named(_INPUTS) + named(_MAYBE_INPUTS)
    inputs = next((name for name in options if name not in (classes, *outputs)), None)
    guessed = [inputs] if inputs and not _INPUTS.fullmatch(inputs) else []
    guessed += [] if sure_of_classes else [classes]
    return Sizes(inputs, classes, tuple(guessed))
