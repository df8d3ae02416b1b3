"""Ordering, comparing and listing the names that people give to files, classes and channels."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from faultgraph.datasets.errors import DataError


def natural_key(name: str) -> list[str | int]:
    """A key that sorts `take2` before `take10`."""
    parts = re.split(r"([0-9]{1,30})", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def fold(name: str) -> str:
    """A name without its letter case, spacing and Unicode form, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(name))


def listing(names: Iterable[object], limit: int = 40) -> str:
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def problem_list(heading: str, problems: list[str], limit: int = 12) -> str:
    """A message with a line for each of the first problems."""
    rest = [f"and {len(problems) - limit} more problems."] * (len(problems) > limit)
    return "\n  ".join([heading, *problems[:limit], *rest])


def choose_conditions(
    available: Iterable[str], wanted: Iterable[str] | None, source: str | Path
) -> list[str]:
    """The wanted conditions, in the set's own order and spelling."""
    known = list(dict.fromkeys(available))
    if wanted is None:
        return known
    asked = {fold(str(name)): name for name in ([wanted] if isinstance(wanted, str) else wanted)}
    unknown = [repr(name) for key, name in asked.items() if key not in map(fold, known)]
    if unknown or not asked:
        cause = f"{source} has no condition {listing(unknown)}" if unknown else "No condition is selected"
        raise DataError(f"{cause}. Choose from: {listing(known)}.")
    return [name for name in known if fold(name) in asked]
