"""The method `erm`."""

from faultgraph.models.methods.base import Method
from faultgraph.models.methods.registry import register_method


@register_method("erm")
class Erm(Method):
    """Plain training: the cross-entropy of the labelled samples."""

    needs = "labels"
