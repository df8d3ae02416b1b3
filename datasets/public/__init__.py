"""Public data sets by name. Each is a description that the general readers follow."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from faultgraph.datasets.dataset import Dataset
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import cache_folder
from faultgraph.datasets.names import choose_conditions, listing, natural_key
from faultgraph.datasets.public import bearings, download, machines
from faultgraph.datasets.public.description import Fields, PublicSet, PublicTask
from faultgraph.datasets.public.origins import Origins, is_one_of, read_origins
from faultgraph.datasets.readers.request import Channel, Request
from faultgraph.datasets.sources.assembly import assemble
from faultgraph.datasets.sources.entry import Entry
from faultgraph.datasets.sources.folder import files_below

log = logging.getLogger(__name__)

PUBLIC_SETS = {
    known.name: known
    for known in (
        bearings.CWRU,
        bearings.CWRU_FAN_END,
        bearings.HIT_SM,
        bearings.MFPT_SUBSET,
        bearings.IMS_TEST2,
        machines.GEARBOX_BROKEN_TOOTH,
        machines.PUMP_CAVITATION,
        machines.SEU,
        machines.XJTU_GEARBOX,
        machines.XJTU_SPURGEAR,
        machines.SDUST,
        machines.WT_PLANETARY,
        bearings.PADERBORN,
        bearings.JNU,
        bearings.MFPT,
    )
}
SEARCH_DEPTH = 7


def load_public(
    known: PublicSet,
    task_name: str,
    channels: tuple[Channel, ...] | None,
    sample_rate: float | None,
    conditions: Iterable[str] | None,
    min_length: int,
) -> Dataset:
    if task_name and task_name not in known.tasks:
        choices = [known.name, *(f"{known.name}:{name}" for name in known.tasks)]
        raise DataError(f"{known.name} has no task {task_name!r}. Choose from: {listing(choices)}.")
    name = f"{known.name}:{task_name}" if task_name else known.name
    task = known.tasks.get(task_name, known.default_task)
    conditions = conditions if conditions is None or isinstance(conditions, str) else list(conditions)
    chosen = _choose_channels(known, channels)

    folder, files = _obtain(known, task, conditions, chosen, name)
    if known.parts:
        parts = ((path, known.fields_of(path.as_posix(), part)) for path, _ in files for part in known.parts)
        files = [(path, fields) for path, fields in parts if fields]
    entries = [
        _entry(known, task, folder, path, fields, chosen) for path, fields in files if task.includes(fields)
    ]
    if not entries:
        raise DataError(f"{folder} holds none of the files of {name}. Get them from {known.homepage}.")
    kept = choose_conditions(
        sorted((entry.condition for entry in entries), key=natural_key), conditions, name
    )
    entries = [entry for entry in entries if entry.condition in kept and not _is_known_bad(known, entry)]

    if not entries:
        raise DataError(f"{folder} holds no usable file of {name} under {listing(kept)}.")

    dataset = assemble(name, entries, sample_rate, min_length)
    kept = [condition for condition in kept if condition in dataset.conditions]
    inferred = known.rate_inferred and sample_rate is None
    if inferred:
        log.info("The rate of %s, %g Hz, is inferred; sample_rate overrides it.", name, dataset.sample_rate)
    if task.classes:
        dataset = replace(dataset, classes=tuple(sorted(dataset.classes, key=task.classes.index)))
    return replace(
        dataset, conditions=tuple(kept), channels=chosen, citation=known.citation, rate_inferred=inferred
    )


def public_entry(name: str, path: Path, channels: tuple[str, ...]) -> Entry | None:
    """How the set called `name` reads `channels` of `path`, if that is named like one of its files."""
    known = PUBLIC_SETS.get(name.partition(":")[0])
    if known is None or known.parts or not known.channels.keys() >= set(channels):
        return None
    fields = known.fields_of(path.absolute().as_posix())
    return (
        None
        if fields is None
        else _entry(known, PublicTask("", "", "", ""), path.parent, path, fields, channels)
    )


def _choose_channels(known: PublicSet, channels: tuple[Channel, ...] | None) -> tuple[str, ...]:
    names = list(known.channels)
    try:
        chosen = tuple(names[place] for place in Request(channels or known.default_channels).choose(names))
    except DataError as error:
        raise DataError(f"{known.name}: {error}") from error
    if len({known.channel_rates.get(name) for name in chosen}) > 1:
        raise DataError(
            f"{known.name}: the channels {listing(chosen)} differ in rate. Choose ones that agree."
        )
    return chosen


def _entry(
    known: PublicSet, task: PublicTask, folder: Path, path: Path, fields: Fields, chosen: tuple[str, ...]
) -> Entry:
    inside = [known.channels[name] for name in chosen]
    rate = known.channel_rates.get(chosen[0]) or fields.get("rate") or known.sample_rate
    name = path.relative_to(folder).as_posix()
    return Entry(
        path,
        f"{name} ({fields['part']})" if known.parts else name,
        task.label.format_map(fields),
        task.condition.format_map(fields),
        task.specimen.format_map(fields),
        float(rate) if rate else None,
        tuple(channel.format_map(fields) if isinstance(channel, str) else channel for channel in inside),
        tuple(path.with_name(known.channel_files[name]) for name in chosen if known.channel_files),
        speed_rpm=float(known.speed_rpm.format_map(fields)) if known.speed_rpm else None,
        bearing_type=known.bearing_type,
        rig=known.rig or known.name,
        subclass=task.subclass.format_map(fields) or None,
    )


def _is_known_bad(known: PublicSet, entry: Entry) -> bool:
    if reason := known.known_bad.get(entry.path.name):
        log.warning("Skipped %s: %s.", entry.name, reason)
    return reason is not None


def _obtain(
    known: PublicSet, task: PublicTask, conditions: Iterable[str] | None, channels: tuple[str, ...], name: str
) -> tuple[Path, list[tuple[Path, Fields]]]:
    """The set's folder and files: the user's own copy, or else the cache's, completed by download."""
    origins = read_origins(known.name)
    root = os.environ.get("FAULTGRAPH_DATA")
    own = Path(root).expanduser() / known.name if root else None
    if own is not None and (files := _find_files(known, origins, own)):
        _warn_if_incomplete(known, own, files)
        return own, files

    folder = cache_folder() / "downloads" / known.name
    files = _find_files(known, origins, folder)
    where = f"{own} or {folder}" if own else f"{folder}, or in $FAULTGRAPH_DATA/{known.name}"
    cure = (
        f"Get it from {known.homepage}, and put its {known.file_count} files "
        f"(such as {known.example}) in {where}."
    )
    needed = _needed(known, task, conditions, name, origins)
    if missing := _missing(known, needed, channels, folder, files):
        try:
            download.download(known, missing, folder)
        except DataError as error:
            state = "incomplete" if files else "not"
            raise DataError(f"{known.name} is {state} on this machine, and {error}. {cure}") from error
        files = _find_files(known, origins, folder)
    if not files:
        raise DataError(f"{known.name} is not on this machine. {cure}")
    if not origins:
        _warn_if_incomplete(known, folder, files)
    return folder, files


def _needed(
    known: PublicSet, task: PublicTask, conditions: Iterable[str] | None, name: str, origins: Origins
) -> Origins:
    """The files of this task and these conditions, or else the set's archives."""
    recordings = [
        (file, task.condition.format_map(fields))
        for file in origins
        for part in known.parts or [None]
        if (fields := known.fields_of(file, part)) and task.includes(fields)
    ]
    if not recordings:
        return {file: copies for file, copies in origins.items() if file.endswith(download.ARCHIVES)}
    kept = choose_conditions((condition for _, condition in recordings), conditions, name)
    return {file: origins[file] for file, condition in recordings if condition in kept}


def _missing(
    known: PublicSet,
    needed: Origins,
    channels: tuple[str, ...],
    folder: Path,
    files: list[tuple[Path, Fields]],
) -> Origins:
    """What must still be downloaded, each with those of its copies that have the channels."""
    present = {tuple(fields.items()): path for path, fields in files}

    def is_missing(file: str) -> bool:
        if (fields := known.fields_of(file)) is None:
            return len(files) < known.file_count and not download.is_unpacked(file, folder)
        path = present.get(tuple(fields.items()))
        return path is None or is_one_of(path, [copy for copy in needed[file] if not copy.has(channels)])

    return {
        file: [copy for copy in needed[file] if copy.has(channels)] for file in filter(is_missing, needed)
    }


def _find_files(known: PublicSet, origins: Origins, folder: Path) -> list[tuple[Path, Fields]]:
    """The set's files in the natural order of their names, whichever subfolders hold them."""
    found: dict[object, tuple[str, Path, Fields]] = {}
    for path in files_below(folder, SEARCH_DEPTH) if folder.is_dir() else ():
        name = path.relative_to(folder).as_posix()
        if known.fields_of(name) is None:
            name = _name_by_content(path, origins) or name
        if (fields := known.fields_of(name)) is not None:
            _, first, _ = found.setdefault(tuple(fields.items()), (Path(name).name, path, fields))
            if first != path:
                log.warning("Skipped %s, which is a second copy of %s.", path, first)
    # Equal names go by their fields, so that the folders above them cannot change the order.
    ordered = sorted(found.values(), key=lambda one: [*map(natural_key, [one[0], *one[2].values()])])
    return [(path, fields) for _, path, fields in ordered]


def _name_by_content(path: Path, origins: Origins) -> str | None:
    """The set's name for a file that a mirror calls otherwise.

    The mirror's name alone would not do: `Normal_2.mat` is CWRU's record 98 in one and 99 in another.
    """
    for name, copies in origins.items():
        if is_one_of(path, [copy for copy in copies if copy.file_name.lower() == path.name.lower()]):
            return name
    return None


def _warn_if_incomplete(known: PublicSet, folder: Path, files: list[tuple[Path, Fields]]) -> None:
    if len(files) < known.file_count:
        log.warning(
            "%s holds only %d of the %d files of %s.", folder, len(files), known.file_count, known.name
        )
