"""`load_dataset`: a public set, a simulator or a user's files, by name or by path."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import choose_conditions, listing
from faultgraph.datasets.public import PUBLIC_SETS, load_public
from faultgraph.datasets.readers.request import Channels, as_channels
from faultgraph.datasets.resampling import checked_rate
from faultgraph.datasets.simulators import SIMULATORS, load_simulated
from faultgraph.datasets.sources.assembly import assemble
from faultgraph.datasets.sources.folder import read_folder
from faultgraph.datasets.sources.manifest import find_manifest, read_manifest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DatasetInfo:
    """A set that loads by name.

    `seen_real_files` is false for a simulator, and for a set whose reader has seen only files generated
    from its description. `tasks` maps full names such as `seu:gear` to their summaries.
    """

    name: str
    summary: str
    simulated: bool
    seen_real_files: bool
    tasks: dict[str, str]
    licence: str = ""
    citation: str = ""


def list_datasets() -> list[DatasetInfo]:
    infos = [DatasetInfo(rig.name, rig.summary, True, False, {}) for rig in SIMULATORS.values()]
    for known in PUBLIC_SETS.values():
        tasks = {f"{known.name}:{name}": task.summary for name, task in known.tasks.items()}
        credit = (known.licence, known.citation)
        infos.append(DatasetInfo(known.name, known.summary, False, known.seen_real_files, tasks, *credit))
    return infos


def load_dataset(
    source: str | os.PathLike[str],
    *,
    channels: Channels | None = None,
    sample_rate: float | None = None,
    conditions: Iterable[str] | None = None,
    min_length: int = 0,
) -> Dataset:
    """Load a set by name (`cwru`, `seu:gear`, `sim_pump`), a folder, or a manifest.

    `channels` replaces the set's own choice, and only `conditions` are read. `sample_rate` declares the rate
    of recording: it fills in unknown rates or, if none is unknown, replaces their common one. Mixed rates are
    resampled to the lowest. One `DataError` names every file that cannot be used, among them those with fewer
    than `min_length` points.
    """
    wanted, rate = as_channels(channels), checked_rate(sample_rate)
    name, _, task = source.strip().lower().partition(":") if isinstance(source, str) else ("", "", "")
    if name in SIMULATORS or name in PUBLIC_SETS:
        if not task and Path(name).is_dir() and Path.cwd() != Path(os.environ.get("FAULTGRAPH_DATA", "/")):
            log.warning("%s names the built-in set. For the folder here, write ./%s.", name, name)
        if name in PUBLIC_SETS:
            return load_public(PUBLIC_SETS[name], task, wanted, rate, conditions, min_length)
        if task:
            raise DataError(f"{name} has no tasks. Write {name} without :{task}.")
        return load_simulated(SIMULATORS[name], wanted, rate, conditions, min_length)

    path = Path(source).expanduser()
    if not os.fspath(source) or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a long name)
        names = [*SIMULATORS, *PUBLIC_SETS]
        hint = "".join(f" Did you mean {close}?" for close in get_close_matches(name, names, n=1))
        raise DataError(
            f"{str(source)!r} is no folder, manifest or known set.{hint} The sets are: {listing(names)}."
        )
    manifest = find_manifest(path) if path.is_dir() else path
    entries = read_folder(path) if manifest is None else read_manifest(manifest)
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    name = folder.name if path.is_dir() or path.stem.lower() == "manifest" else path.stem
    kept = set(choose_conditions((entry.condition for entry in entries), conditions, name))
    entries = [
        replace(entry, channels=wanted or entry.channels) for entry in entries if entry.condition in kept
    ]
    return assemble(name, list(dict.fromkeys(entries)), rate, min_length)
