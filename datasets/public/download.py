"""Fetching a public set's files, each checked against its known SHA-256."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.public.description import PublicSet

log = logging.getLogger(__name__)

ARCHIVES = (".zip", ".rar")
TIMEOUT_S = 30


def checksums(known: PublicSet) -> dict[str, str]:
    """The SHA-256 of each file or archive at the set's address."""
    if known.base_url is None:
        return {}
    lines = (
        (Path(__file__).parent / "checksums" / f"{known.name}.txt").read_text(encoding="utf-8").splitlines()
    )
    return {name: digest for digest, name in (line.split(maxsplit=1) for line in lines if line[0] != "#")}


def is_fetched(name: str, folder: Path) -> bool:
    return (folder / name).with_suffix("").is_dir() if name.endswith(ARCHIVES) else (folder / name).is_file()


def download(known: PublicSet, names: list[str], folder: Path) -> None:
    """Each file, and each archive's folder, appears only once it is verified and complete."""
    import pooch
    from filelock import FileLock

    if os.environ.get("FAULTGRAPH_OFFLINE", "0") not in ("", "0"):
        raise DataError("FAULTGRAPH_OFFLINE forbids downloading it")
    if any(name.endswith(".rar") for name in names):
        _rar_command()
    pooch.get_logger().setLevel(logging.WARNING)
    digests = checksums(known)
    log.info(
        "Downloading %s (licence: %s) to %s. Cite: %s", known.name, known.licence, folder, known.citation
    )
    for name in names:
        url, target = f"{known.base_url}{name}", folder / name
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock"):
                if is_fetched(name, folder):
                    continue
                downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_S)
                pooch.retrieve(
                    url, f"sha256:{digests[name]}", target.name, target.parent, downloader=downloader
                )
                if name.endswith(ARCHIVES):
                    _unpack(target)
        except (OSError, subprocess.CalledProcessError) as error:
            raise DataError(f"fetching {url} failed ({type(error).__name__}: {str(error)[:200]})") from error
        # Second, because requests' errors for a bad proxy or address are of both kinds.
        except ValueError as error:
            raise DataError(
                f"what came from {url} does not have the known checksum, and was deleted"
            ) from error


def _unpack(archive: Path) -> None:
    with tempfile.TemporaryDirectory(prefix=".", dir=archive.parent) as scratch:
        contents = Path(scratch) / "contents"
        contents.mkdir()
        if archive.suffix == ".zip":
            shutil.unpack_archive(archive, contents)
        else:
            subprocess.run([*_rar_command(), str(archive)], cwd=contents, check=True, capture_output=True)
        contents.rename(archive.with_suffix(""))
    archive.unlink()


def _rar_command() -> list[str]:
    for command in (["bsdtar", "-xf"], ["unrar", "x", "-y"]):
        if shutil.which(command[0]):
            return command
    raise DataError(
        "its RAR archives need bsdtar or unrar (on Debian or Ubuntu: apt install libarchive-tools)"
    )
