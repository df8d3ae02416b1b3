"""The training batches of an epoch."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor


class Batches:
    """Shuffled batches of `x` and of its `columns`, in an order that depends on the seed and not the model.

    An epoch shows `epoch_samples` samples, and a few twice to fill its last batch: a remainder of one would
    break batch normalisation. With `windows`, each sample shows only that many of its windows, drawn afresh.
    """

    def __init__(
        self,
        x: Tensor,
        columns: list[Tensor],
        batch_size: int,
        epoch_samples: int,
        seed: int,
        device: torch.device,
        windows: int | None = None,
    ) -> None:
        self.x, self.columns = x, [column.to(x.device) for column in columns]
        self.device, self.windows = device, windows
        self.steps = math.ceil(epoch_samples / batch_size)
        self.size = math.ceil(epoch_samples / self.steps)
        self._order = torch.Generator().manual_seed(seed)
        self._choice = torch.Generator().manual_seed(seed + 1)

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        x, needed = self.x, self.steps * self.size
        passes = [torch.randperm(len(x), generator=self._order) for _ in range(math.ceil(needed / len(x)))]
        order = torch.cat(passes)[:needed].view(self.steps, self.size).to(x.device)
        if self.windows:
            ranks = torch.rand(self.steps, self.size, x.shape[1], generator=self._choice).argsort(2)
            rows = (order[..., None] * x.shape[1] + ranks[..., : self.windows].to(x.device)).flatten(1)
            x = x.flatten(0, 1)
        else:
            rows = order
        for samples, chosen in zip(order, rows, strict=True):
            batch = x.index_select(0, chosen).view(self.size, -1, x.shape[-1])
            yield batch.to(self.device), *(column[samples].to(self.device) for column in self.columns)
