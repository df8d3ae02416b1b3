"""What a user may choose about a report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Choices:
    """The runs behind curves, confusion matrices, t-SNE and attention. `everything` draws every scenario."""

    models: tuple[str, ...] = ()
    condition: str | None = None
    seed: int | None = None
    everything: bool = False
