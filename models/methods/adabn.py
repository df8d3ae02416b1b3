"""The method `adabn`."""

from faultgraph.models.adapter.network import Network
from faultgraph.models.errors import ModelError
from faultgraph.models.methods.base import Method, TrainingData
from faultgraph.models.methods.batch_norm import batch_norms, use_target_statistics
from faultgraph.models.methods.registry import register_method


@register_method("adabn")
class AdaBN(Method):
    """Plain training, then batch-norm statistics from the target (Li et al. 2016)."""

    needs = "unlabelled"

    def require(self, network: Network) -> None:
        if not batch_norms(network):
            raise ModelError(
                "adabn replaces batch-norm statistics, and this network has none; use another method."
            )

    def after_training(self, network: Network, data: TrainingData) -> None:
        use_target_statistics(network, data)
