"""Several data sets as one, so that a split can hold out a rig or a part of any of them."""

import math
from collections.abc import Sequence
from dataclasses import replace

from faultgraph.datasets.bearings import parse_speed
from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import fold, listing
from faultgraph.datasets.sources.assembly import at_one_rate

# Order features need 15 true turns, and a stated speed may be too high.
TURNS = 20


def join_rigs(datasets: Sequence[Dataset]) -> Dataset:
    """One data set at the lowest of the rates. Classes and rigs are joined by name, and channels by position.

    A set is a rig unless its recordings name theirs.
    """
    _require_alike(datasets)
    rigs = _spellings([r.rig or dataset.name for dataset in datasets for r in dataset.recordings])
    classes = _spellings([label for dataset in datasets for label in dataset.classes])
    several = len(datasets) > 1
    apart = several and len(set(rigs.values())) > 1
    recordings = []
    for dataset in datasets:
        for r in dataset.recordings:
            rig = rigs[r.rig or dataset.name]
            prefix = f"{rig} " if apart else ""  # two rigs may each have a "bearing 1" and a "full load"
            recordings.append(
                replace(
                    r,
                    name=f"{dataset.name}/{r.name}" if several else r.name,
                    label=classes[r.label],
                    condition=prefix + r.condition,
                    specimen=r.specimen and prefix + r.specimen,
                    original_rate=r.original_rate or dataset.sample_rate,
                    rig=rig,
                    subclass=f"{dataset.name}/{r.subclass}" if several else r.subclass,
                )
            )
    joined = Dataset(
        "+".join(dataset.name for dataset in datasets),
        tuple(recordings),
        tuple(dict.fromkeys(classes.values())),
        tuple(dict.fromkeys(recording.condition for recording in recordings)),
        tuple("/".join(dict.fromkeys(names)) for names in zip(*(d.channels for d in datasets), strict=True)),
        None,
        simulated=any(dataset.simulated for dataset in datasets),
        citation="; ".join(dict.fromkeys(dataset.citation for dataset in datasets if dataset.citation)),
        rate_inferred=any(dataset.rate_inferred for dataset in datasets),
        windowed=any(dataset.windowed for dataset in datasets),
    )
    return at_one_rate(joined)


def window_for_turns(dataset: Dataset, nodes: int, window: int) -> int:
    """`window`, lengthened until a sample holds `TURNS` of the slowest shaft, or a whole recording."""
    try:
        slowest = min(parse_speed(recording.speed_rpm or "") for recording in dataset.recordings)
    except DataError:
        return window  # an input that needs the speeds will say what is wrong with them
    wanted = 256 * math.ceil(TURNS * 60 / slowest * (dataset.sample_rate or 0) / nodes / 256)
    return max(
        window, min(wanted, min(recording.length for recording in dataset.recordings) // nodes, 65_536)
    )


def _spellings(names: list[str]) -> dict[str, str]:
    """The first spelling of each name, among those that differ only in letter case or spacing."""
    first = {fold(name): name for name in reversed(dict.fromkeys(names))}
    return {name: first[fold(name)] for name in dict.fromkeys(names)}


def _require_alike(datasets: Sequence[Dataset]) -> None:
    if len({len(dataset.channels) for dataset in datasets}) > 1:
        counts = listing(f"{dataset.name} has {len(dataset.channels)}" for dataset in datasets)
        raise DataError(
            f"Joined data sets need equally many channels, and {counts}. Choose channels for each."
        )
    for dataset in datasets:
        if dataset.sample_rate is None and any(other.sample_rate for other in datasets):
            raise DataError(
                f"{dataset.name} has no sample rate, and the sets joined to it do. Set its sample_rate."
            )
        without = [recording.name for recording in dataset.recordings if not recording.rig]
        if 0 < len(without) < len(dataset.recordings):
            raise DataError(
                f"Some recordings of {dataset.name} have a rig, but not {listing(without, 5)}. Fill it in."
            )
