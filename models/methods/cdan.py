"""The method `cdan`."""

from typing import Annotated

from annotated_types import Ge
from torch import Tensor

from faultgraph.models.methods.dann import Dann
from faultgraph.models.methods.registry import register_method


@register_method("cdan")
class Cdan(Dann):
    """A reversed domain classifier on the outer product of prediction and embedding (Long et al. 2018)."""

    def __init__(
        self,
        embedding_size: int,
        num_classes: int,
        num_domains: int,
        num_unlabelled: int,
        weight: Annotated[float, Ge(0)] = 1.0,
    ) -> None:
        super().__init__(embedding_size * num_classes, num_domains, num_unlabelled, weight)

    def features(self, embeddings: Tensor, logits: Tensor) -> Tensor:
        return (logits.detach().softmax(1)[:, :, None] * embeddings[:, None]).flatten(1)
