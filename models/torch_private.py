"""Every use of a private name of torch. A test calls each, so that a new torch cannot drop one unnoticed."""

from torch.utils._python_dispatch import TorchDispatchMode


class DispatchMode(TorchDispatchMode):
    """A mode that sees every operator. torch's own first imports its compiler, which takes a second."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False
