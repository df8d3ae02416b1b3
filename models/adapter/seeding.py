"""Initial weights that follow the caller's seed, even where a model seeds torch itself."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
import xxhash
from torch import nn
from torch.overrides import TorchFunctionMode

Built = TypeVar("Built", bound=nn.Module)


def build_from_global_seed(build: Callable[[], Built]) -> Built:
    """What `build` makes, with its parameters drawn from the state of torch's global generator."""
    with _MixedSeeds() as seeds:
        model = build()
        seeds.mix(torch.default_generator)
    if not seeds.changed:
        return model
    # Only parameters may vary. Whatever else the author fixed, such as a random projection that is not
    # saved with the weights, has to be the same when they are loaded.
    as_written = build()
    with torch.no_grad():
        for fixed, drawn in zip(as_written.parameters(), model.parameters(), strict=False):
            if fixed.shape == drawn.shape:
                fixed.copy_(drawn)
    torch.manual_seed(min(seeds.changed))
    return as_written


def same_weights(first: nn.Module, second: nn.Module) -> bool:
    """Whether two networks have the same weight matrices. Biases that differ make no other start."""
    pairs = list(zip(first.parameters(), second.parameters(), strict=False))
    pairs = [pair for pair in pairs if pair[0].ndim > 1] or pairs
    return bool(pairs) and all(torch.equal(*pair) for pair in pairs)


class _MixedSeeds(TorchFunctionMode):
    """A mode that, before each torch call, mixes the caller's state into a generator that was reseeded."""

    def __init__(self) -> None:
        self.salt = xxhash.xxh3_64_intdigest(torch.get_rng_state().numpy())  # type: ignore[arg-type]
        self.callers_seed = torch.initial_seed()
        self.changed: set[int] = set()

    def mix(self, generator: torch.Generator) -> None:
        seed = generator.initial_seed()
        if seed != self.callers_seed and seed not in self.changed:
            self.changed.add(mixed := xxhash.xxh3_64_intdigest(seed.to_bytes(8), self.salt))
            generator.manual_seed(mixed)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.mix((kwargs or {}).get("generator") or torch.default_generator)
        return func(*args, **(kwargs or {}))
