"""Fetching a public set's files, each checked against its known SHA-256."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from tqdm import tqdm  # type: ignore[import-untyped]

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.public.description import PublicSet
from faultgraph.datasets.public.origins import Origin, Origins, is_one_of

log = logging.getLogger(__name__)

ARCHIVES = (".zip", ".rar")
CONNECT_TIMEOUT_S, READ_TIMEOUT_S = 5, 30
RETRIES = 3
LOG_LINES = 5
PASSING_REFUSALS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class LastingError(OSError):
    """A failure that another try would repeat. pooch retries only requests' errors and wrong checksums."""


class UnreachableError(LastingError):
    """No connection to the host could be made."""


def is_unpacked(name: str, folder: Path) -> bool:
    return name.endswith(ARCHIVES) and (folder / name).with_suffix("").is_dir()


def download(known: PublicSet, files: Origins, folder: Path) -> None:
    """Downloads `files` into `folder`. A file, or an archive's folder, appears only once it is verified."""
    from filelock import FileLock

    if os.environ.get("FAULTGRAPH_OFFLINE", "0") not in ("", "0"):
        raise DataError("FAULTGRAPH_OFFLINE forbids downloading it")
    if any(name.endswith(".rar") for name in files):
        _rar_command()
    log.info(
        "Downloading %s (licence: %s) to %s. Cite: %s", known.name, known.licence, folder, known.citation
    )
    total, terminal = len(files), sys.stderr.isatty()
    unreachable: set[str] = set()
    with tqdm(desc=known.name, total=total, unit="file", disable=not terminal) as bar:
        for done, (name, copies) in enumerate(files.items(), 1):
            try:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with FileLock(folder / ".lock"):
                    # Another process may have fetched it while this one waited.
                    if not (is_unpacked(name, folder) or is_one_of(folder / name, copies)):
                        _fetch_any(folder / name, copies, unreachable)
                    if name.endswith(ARCHIVES) and not is_unpacked(name, folder):
                        _unpack(folder / name)
            except (OSError, subprocess.CalledProcessError) as error:
                raise DataError(f"storing {name} failed ({_cause(error)})") from error
            bar.update()
            if not terminal and done * LOG_LINES // total > (done - 1) * LOG_LINES // total:
                log.info("Downloaded %d of %d files of %s.", done, total, known.name)


def _fetch_any(target: Path, copies: list[Origin], unreachable: set[str]) -> None:
    """Fetches the first copy that can be had. `unreachable` gathers the hosts not to wait for again."""
    failures = []
    # Such hosts go last rather than not at all, since they may be back when the others fail.
    for copy in sorted(copies, key=lambda copy: urlsplit(copy.url).netloc in unreachable):
        try:
            return _fetch(target, copy)
        except UnreachableError as error:
            unreachable.add(host := urlsplit(copy.url).netloc)
            failures.append(f"{host} cannot be reached ({error})")
        except OSError as error:
            failures.append(f"fetching {copy.url} failed ({_cause(error)})")
        # Last, because requests' errors for a bad proxy or address are of both kinds.
        except ValueError:
            failures.append(f"what came from {copy.url} has a wrong checksum and was deleted")
    raise DataError(", and ".join(failures))


def _fetch(target: Path, copy: Origin) -> None:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    registry, urls = {target.name: f"sha256:{copy.sha256}"}, {target.name: copy.url}
    fetcher = pooch.Pooch(target.parent, "", registry, urls, retry_if_failed=RETRIES)
    fetcher.fetch(target.name, downloader=partial(_transfer, target.name))


def _transfer(name: str, url: str, output: str, fetcher: object) -> None:
    """One try at a file: pooch's downloader, but without retries for a missing network or file."""
    import pooch
    import requests
    from urllib3.exceptions import MaxRetryError

    # pooch sets the real total, but takes a bar without one for no bar.
    with tqdm(desc=name, total=1, unit="B", unit_scale=True, leave=False, disable=None) as bar:
        downloader = pooch.HTTPDownloader(bar, 1 << 16, timeout=(CONNECT_TIMEOUT_S, READ_TIMEOUT_S))
        try:
            downloader(url, output, fetcher)
        except requests.ConnectionError as error:
            # This is how requests tells a connection that was never made from one that was cut.
            if isinstance(failure := error.args[0], MaxRetryError):
                reason = failure.reason and (failure.reason.__cause__ or failure.reason)
                raise UnreachableError(str(reason)[:200]) from error
            raise
        except requests.HTTPError as error:
            answer = error.response
            if answer is not None and answer.status_code < 500 and answer.status_code not in PASSING_REFUSALS:
                raise LastingError(f"{answer.status_code} {answer.reason}") from error
            raise


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, LastingError) else f"{type(error).__name__}: {str(error)[:200]}"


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
