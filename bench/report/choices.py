"""What a user may choose about a report."""

from collections.abc import Sequence
from dataclasses import dataclass

from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.manifest import Manifest


@dataclass(frozen=True)
class Choices:
    """The runs behind curves, confusion matrices, t-SNE and attention. `everything` draws every scenario."""

    models: tuple[str, ...] = ()
    condition: str | None = None
    seed: int | None = None
    everything: bool = False


def check_choices(choices: Choices, manifest: Manifest) -> None:
    asked: list[tuple[str, object, Sequence[object]]] = [
        *(("model", model, list(manifest.models)) for model in choices.models),
        ("test condition", choices.condition, list(dict.fromkeys(row.test_on for row in manifest.rows))),
        ("seed", choices.seed, sorted({row.seed for row in manifest.rows})),
    ]
    for noun, value, known in asked:
        if value is not None and value not in known:
            raise UsageError(f"The study has no {noun} {value!r}; choose from {', '.join(map(str, known))}.")
