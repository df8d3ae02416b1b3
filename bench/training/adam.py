"""Adam as one call of torch's fused operator."""

from collections.abc import Iterable

import torch
from torch import Tensor


class Adam:
    """The numbers of `torch.optim.Adam(fused=True)`, without its bookkeeping in every step.

    That class also imports torch's compiler, which takes longer than a small run. Here all state exists from
    the start and the rate is a tensor on the device, so a step can be captured as a CUDA graph.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        if not self.parameters:
            raise ValueError("the model has no parameter to train")
        device = self.parameters[0].device
        self.lr, self.weight_decay = torch.tensor(lr, device=device), weight_decay
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.counts = [torch.zeros((), device=device) for _ in self.parameters]

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        gradients = [parameter.grad for parameter in self.parameters]
        rows = zip(self.parameters, gradients, self.means, self.squares, self.counts, strict=True)
        *tensors, counts = map(list, zip(*(row for row in rows if row[1] is not None), strict=True))
        torch._foreach_add_(counts, 1)
        torch._fused_adam_(  # type: ignore[call-overload]
            *tensors,
            [],
            counts,
            lr=self.lr,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
