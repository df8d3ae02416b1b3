"""Where each file of a public set can be downloaded, as `checksums/NAME.txt` lists it.

In such a list, a line that starts with `http` is the address of a folder, and the lines below it are that
folder's files. Their columns stand two spaces apart: the SHA-256, the name in the cache, the path below the
address if that differs, and the channels if the copy lacks some. A name may stand under several addresses,
which are tried from the top.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

LISTS = Path(__file__).parent / "checksums"


@dataclass(frozen=True)
class Origin:
    """One copy of a file on the web. `channels` is empty if the copy has all that the publisher's has."""

    url: str
    sha256: str
    channels: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        return unquote(self.url.rpartition("/")[2])

    def has(self, channels: Iterable[str]) -> bool:
        return not self.channels or set(channels) <= set(self.channels)


# The copies of each file or archive, by its name in the cache.
Origins = dict[str, list[Origin]]


def read_origins(set_name: str) -> Origins:
    """The copies of a set's files, of which there are none if it does not download."""
    path, address = LISTS / f"{set_name}.txt", ""
    origins: Origins = {}
    for line in path.read_text(encoding="utf-8").splitlines() if path.is_file() else ():
        if line.startswith("http"):
            address = line
        elif line and not line.startswith("#"):
            sha256, name, *rest = line.split("  ")
            remote, *channels = rest or [name]
            origins.setdefault(name, []).append(Origin(address + quote(remote), sha256, tuple(channels)))
    return origins


def is_one_of(path: Path, copies: list[Origin]) -> bool:
    """Whether the file has the bytes of one of these copies."""
    if not copies or not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() in {copy.sha256 for copy in copies}
