"""`load_dataset`: a public set, a simulator or a user's files, by name or by path."""

import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import choose_conditions, listing
from faultgraph.datasets.public import PUBLIC_SETS, load_public
from faultgraph.datasets.readers.request import Channel, Channels, Request, as_channels
from faultgraph.datasets.resampling import checked_rate
from faultgraph.datasets.rigs import join_rigs
from faultgraph.datasets.simulators import SIMULATORS, load_simulated
from faultgraph.datasets.sources.assembly import assemble
from faultgraph.datasets.sources.folder import log_passed_over, read_folder, recordings_below
from faultgraph.datasets.sources.manifest import find_manifest, read_manifest
from faultgraph.datasets.sources.windows import is_window_table, load_windows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NamedSet:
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


def list_datasets() -> list[NamedSet]:
    infos = [NamedSet(rig.name, rig.summary, True, False, {}) for rig in SIMULATORS.values()]
    for known in PUBLIC_SETS.values():
        tasks = {f"{known.name}:{name}": task.summary for name, task in known.tasks.items()}
        credit = (known.licence, known.citation)
        infos.append(NamedSet(known.name, known.summary, False, known.seen_real_files, tasks, *credit))
    return infos


def load_dataset(
    source: str | os.PathLike[str],
    *,
    channels: Channels | None = None,
    sample_rate: float | None = None,
    conditions: Iterable[str] | None = None,
    min_length: int = 0,
) -> Dataset:
    """Load a set by name (`cwru`, `seu:gear`, `sim_pump`), a folder, a manifest or a table of windows.

    `channels` replaces the set's own choice, and only `conditions` are read. `sample_rate` declares the rate
    of recording: it fills in unknown rates or, if none is unknown, replaces their common one. Mixed rates are
    resampled to the lowest. One `DataError` lists the files that cannot be used, among them recordings with
    fewer than `min_length` points. Named sets may be joined, as in `cwru:fault+cwru_fan_end:fault`.
    """
    wanted, rate = as_channels(channels), checked_rate(sample_rate)
    known = [*SIMULATORS, *PUBLIC_SETS]
    parts = source.lower().split("+") if isinstance(source, str) else [""]
    if len(parts) > 1 and all(part.strip().partition(":")[0] in known for part in parts):
        conditions = conditions if conditions is None or isinstance(conditions, str) else list(conditions)
        load = partial(load_dataset, channels=wanted, sample_rate=rate, conditions=conditions)
        return join_rigs([load(part, min_length=min_length) for part in parts])
    name, _, task = "+".join(parts).strip().partition(":")
    if name in known:
        if not task and Path(name).is_dir() and Path.cwd() != Path(os.environ.get("FAULTGRAPH_DATA", "/")):
            log.warning("%s names the built-in set. For the folder here, write ./%s.", name, name)
        if name in PUBLIC_SETS:
            return load_public(PUBLIC_SETS[name], task, wanted, rate, conditions, min_length)
        if task and not (task == "fault" and SIMULATORS[name].bearing_type):
            raise DataError(f"{name} has no task {task!r}. Write {name} without :{task}.")
        return load_simulated(SIMULATORS[name], wanted, rate, conditions, min_length)

    path = Path(source).expanduser()
    if not os.fspath(source) or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a long name)
        hint = "".join(f" Did you mean {close}?" for close in get_close_matches(name, known, 1, 0.75))
        raise DataError(
            f"{str(source)!r} is no folder, manifest or known set.{hint} The sets are: {listing(known)}."
        )
    return _load_files(path, wanted, rate, conditions, min_length)


def _load_files(
    path: Path,
    wanted: tuple[Channel, ...] | None,
    rate: float | None,
    conditions: Iterable[str] | None,
    min_length: int,
) -> Dataset:
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    name = folder.name if path.is_dir() or path.stem.lower() == "manifest" else path.stem
    manifest = find_manifest(path) if path.is_dir() else path
    files = recordings_below(path, manifest) if path.is_dir() else [path]
    all_loose = not path.is_dir() or (manifest is None and all(file.parent == path for file in files))
    if files and all_loose and path.stem.lower() != "manifest" and all(map(is_window_table, files)):
        choose_conditions(["all"], conditions, name)
        try:
            Request(wanted).choose(["signal"])
        except DataError as error:
            raise DataError(f"{name}: {error}") from error
        return load_windows(name, files, rate)

    entries = read_folder(path, files) if manifest is None else read_manifest(manifest)
    if manifest is not None and path.is_dir():
        listed = {entry.path for entry in entries}
        unlisted = [file.relative_to(path) for file in files if file.resolve() not in listed]
        log_passed_over(unlisted, f"not listed in {manifest.name}")
    kept = set(choose_conditions((entry.condition for entry in entries), conditions, name))
    entries = [
        replace(entry, channels=wanted or entry.channels) for entry in entries if entry.condition in kept
    ]
    return assemble(name, list(dict.fromkeys(entries)), rate, min_length, compare_names=True)
