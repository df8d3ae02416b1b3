"""How a public set is described: which files it has, and what their names mean."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

Fields = dict[str, str]
FAULT_PLACES = ("healthy", "outer", "inner", "ball")


@dataclass(frozen=True)
class PublicTask:
    """A way to label a set, such as `cwru:type`.

    The templates take a file's fields, which must fit the patterns in `where`. `subclass` tells apart what a
    label merges, and `classes` gives the labels an order other than that of the files.
    """

    summary: str = ""
    label: str = "{label}"
    condition: str = "{condition}"
    specimen: str = "{label}"
    where: Mapping[str, str] = field(default_factory=dict)
    subclass: str = ""
    classes: tuple[str, ...] = ()

    def includes(self, fields: Fields) -> bool:
        return all(re.fullmatch(pattern, fields[name]) for name, pattern in self.where.items())


def fault_task(task: PublicTask) -> PublicTask:
    """The task `:fault` of a bearing set: the files of `task` whose field `place` is in `FAULT_PLACES`."""
    return replace(
        task,
        summary="healthy, or a fault of the outer race, inner race or ball, as far as the set has them",
        label="{place}",
        where={**task.where, "place": "|".join(FAULT_PLACES)},
        subclass=task.subclass or task.label,
        classes=FAULT_PLACES,
    )


@dataclass(frozen=True)
class PublicSet:
    """A public data set: its files, channels and tasks, and where to get it.

    `pattern` fits the end of a file's path in any letter case, and its groups are the file's fields.
    `derive` adds fields that follow from those, or returns None for a file that is no part of the set. The
    rate comes from `channel_rates`, a `rate` field, `sample_rate` or the file, in that order. `channels` maps
    the names that users give to templates for the names or indices inside the files. The set
    downloads if it has a list `checksums/NAME.txt`, whose format `origins.py` describes.
    """

    name: str
    summary: str
    citation: str
    licence: str
    homepage: str
    pattern: str
    example: str
    file_count: int
    channels: Mapping[str, str | int]
    default_channels: tuple[str, ...]
    sample_rate: float | None = None
    rate_inferred: bool = False
    channel_rates: Mapping[str, float] = field(default_factory=dict)
    derive: Callable[[Fields], Fields | None] = lambda fields: {}
    default_task: PublicTask = field(default_factory=PublicTask)
    tasks: Mapping[str, PublicTask] = field(default_factory=dict)
    known_bad: Mapping[str, str] = field(default_factory=dict)
    # For a set that keeps each channel in a file of its own: the end of that file's name, by channel.
    channel_files: Mapping[str, str] = field(default_factory=dict)
    # For a set whose files each hold several recordings: the fields that tell these apart.
    parts: tuple[Fields, ...] = ()
    speed_rpm: str = ""  # a template
    bearing_type: str | None = None
    rig: str | None = None  # by default the set's name
    seen_real_files: bool = False

    def fields_of(self, path: str, part: Fields | None = None) -> Fields | None:
        match = re.search(rf"(?:^|/)(?:{self.pattern})$", path, re.IGNORECASE)
        if match is None:
            return None
        fields = {name: value.lower() for name, value in match.groupdict("").items()} | (part or {})
        derived = self.derive(fields)
        return None if derived is None else fields | derived
