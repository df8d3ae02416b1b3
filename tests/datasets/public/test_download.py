"""Downloads, from a server on this machine."""

import hashlib
import io
import re
import shutil
import socket
import sys
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pooch
import pytest
from scipy.io import loadmat, savemat

from faultgraph.datasets import DataError, load_dataset
from faultgraph.datasets.public import PUBLIC_SETS, download, origins

FILES = {"ib600_2.csv": b"1.5\n" * 50, "ob600_2.csv": b"2.5\n" * 50, "ib800_2.csv": b"3.5\n" * 50}
PINNED = [
    *("cwru", "cwru_fan_end", "hit_sm", "mfpt_subset"),
    *("pump_cavitation", "gearbox_broken_tooth", "ims_test2"),
]
LISTS = origins.LISTS
UNIVERSITY = "engineering.case.edu/sites/default/files/"


class Handler(BaseHTTPRequestHandler):
    """Answers with a file's faults in turn, and then with the file."""

    def do_GET(self):
        name = unquote(self.path[1:])
        self.server.requests.append(name)
        fault = (self.server.faults.get(name) or [None]).pop(0) if name in self.server.files else 404
        if isinstance(fault, int):
            self.send_error(fault)
        elif fault != "silent":
            content = self.server.files[name]
            content = content.read_bytes() if isinstance(content, Path) else content
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[::-1] if fault == "altered" else content[: 20 if fault else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stands in for the web. No set downloads until a test lists its files, so no other host is asked."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.requests, server.pauses = {}, {}, [], []
        server.url, server.downloads = f"http://127.0.0.1:{server.server_port}/", tmp_path / "cache/downloads"
        monkeypatch.setattr(origins, "LISTS", tmp_path)
        monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=server.pauses.append))
        monkeypatch.setitem(PUBLIC_SETS, "jnu", replace(PUBLIC_SETS["jnu"], file_count=3))
        monkeypatch.setenv("FAULTGRAPH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("FAULTGRAPH_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("FAULTGRAPH_OFFLINE", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        offer(server, FILES)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed():
    """The address of a port that is taken, and refuses connections."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{taken.getsockname()[1]}/"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def offer(server, files, *addresses):
    """Makes these the files of `jnu`, listed under each of the addresses."""
    server.files = dict(files)
    lines = "".join(f"{sha256(content)}  {name}\n" for name, content in files.items())
    listed = "".join(f"{address}\n{lines}" for address in addresses or [server.url])
    (origins.LISTS / "jnu.txt").write_text(listed)


def mirror(server, name, content_of):
    """Serves a set under the paths of its real list. Files that are made up get their own checksums."""
    text = (LISTS / f"{name}.txt").read_text().replace("https://", server.url)
    (origins.LISTS / f"{name}.txt").write_text(text)
    for file, copies in origins.read_origins(name).items():
        for copy in copies:
            content = server.files[unquote(copy.url.removeprefix(server.url))] = content_of(file, copy)
            if isinstance(content, bytes):
                text = text.replace(copy.sha256, sha256(content))
    (origins.LISTS / f"{name}.txt").write_text(text)


def mat(variables):
    savemat(buffer := io.BytesIO(), variables)
    return b"MATLAB 5.0 MAT-file".ljust(116) + buffer.getvalue()[116:]  # without the time of writing


def signal(record, end):
    return np.random.default_rng([record, ord(end[0])]).normal(size=(400, 1)).astype(np.float32)


def made_up_cwru(file, copy):
    """A record with the variables that this copy of it has."""
    record = int(file.removesuffix(".mat"))
    if copy.channels:
        return mat({"x": signal(record, "DE")})
    records = [98, 99] if copy.url.endswith(f"{UNIVERSITY}99.mat") else [record]
    return mat({f"X{one:03d}_{end}_time": signal(one, end) for one in records for end in ("DE", "FE")})


def assert_is_cwru(end):
    records = sorted(int(file.removesuffix(".mat")) for file in origins.read_origins("cwru"))
    np.testing.assert_array_equal(
        [recording.original.T for recording in load_dataset("cwru", channels=end).recordings],
        [signal(record, end) for record in records],
    )


def values():
    return sorted(recording.samples[0, 0] for recording in load_dataset("jnu").recordings)


def test_only_what_is_needed_is_fetched_and_only_once(server):
    load_dataset("jnu", conditions=["800rpm"])
    assert server.requests == ["ib800_2.csv"]
    assert values() == values() == [1.5, 2.5, 3.5]
    assert sorted(server.requests) == sorted(FILES)


def test_a_terminal_shows_a_bar_for_the_whole_set(server, monkeypatch, capsys, caplog):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with caplog.at_level("INFO", "faultgraph"):
        load_dataset("jnu")
    assert re.search(r"jnu: 100%.* 3/3 ", capsys.readouterr().err)
    assert "Downloaded" not in caplog.text


def test_a_log_gets_a_few_lines_and_no_bar(server, capsys, caplog):
    mirror(server, "cwru", made_up_cwru)
    with caplog.at_level("INFO", "faultgraph"):
        load_dataset("cwru")
    assert re.findall(r"Downloaded (\d+) of 40 files of cwru", caplog.text) == ["8", "16", "24", "32", "40"]
    assert "%" not in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["altered", "cut", "silent", 503, 429])
def test_a_passing_fault_is_retried(server, fault):
    server.faults["ob600_2.csv"] = [fault] * download.RETRIES
    assert values() == [1.5, 2.5, 3.5]
    assert server.requests.count("ob600_2.csv") == 1 + download.RETRIES


@pytest.mark.parametrize(
    ("fault", "message", "tries"),
    [("altered", "checksum", 4), ("cut", "failed", 4), (503, "503", 4), (404, "404 Not Found", 1)],
)
def test_a_lasting_fault_leaves_nothing_and_the_next_load_goes_on(server, fault, message, tries):
    server.faults["ob600_2.csv"] = [fault] * 10
    with pytest.raises(DataError, match=f"ob600_2.csv .*{message}.*Get it from"):
        load_dataset("jnu")
    assert server.requests.count("ob600_2.csv") == tries
    assert {path.name for path in (server.downloads / "jnu").iterdir()} - {".lock"} == {"ib600_2.csv"}
    server.faults.clear()
    assert values() == [1.5, 2.5, 3.5]
    assert server.requests.count("ib600_2.csv") == 1


@pytest.fixture
def tried(monkeypatch):
    """The addresses of all tries, whether or not a server got them."""
    urls, transfer = [], download._transfer
    monkeypatch.setattr(download, "_transfer", lambda *given: (urls.append(given[1]), transfer(*given)))
    return urls


def test_without_a_network_the_first_try_is_the_last(server, closed, tried):
    offer(server, FILES, closed)
    with pytest.raises(DataError, match=r"and 127.0.0.1:\d+ cannot be reached \(.{,30}refused\). Get it"):
        load_dataset("jnu")
    assert (len(tried), server.pauses) == (1, [])


def test_the_addresses_are_tried_in_turn_and_a_dead_host_only_once(server, closed, tried):
    offer(server, FILES, closed, f"{server.url}moved/", server.url)
    assert values() == [1.5, 2.5, 3.5]
    assert server.requests == [folder + name for name in FILES for folder in ("moved/", "")]
    assert [url for url in tried if url.startswith(closed)] == [f"{closed}ib600_2.csv"]


def test_a_cache_that_cannot_be_written_is_named(server):
    server.downloads.parent.mkdir()
    server.downloads.touch()
    with pytest.raises(DataError, match=r"storing ib600_2.csv failed .*downloads"):
        load_dataset("jnu")


def test_cwru_comes_from_the_pinned_copies_until_the_fan_end_is_asked_for(server, monkeypatch):
    mirror(server, "cwru", made_up_cwru)
    assert_is_cwru("DE")
    assert [name.partition("/")[0] for name in server.requests] == 40 * ["raw.githubusercontent.com"]
    with monkeypatch.context() as patch, pytest.raises(DataError, match=r"incomplete .* FAULTGRAPH_OFFLINE"):
        patch.setenv("FAULTGRAPH_OFFLINE", "1")
        load_dataset("cwru", channels="FE")
    assert_is_cwru("FE")
    assert_is_cwru("DE")
    assert sorted(server.requests[40:]) == [f"{UNIVERSITY}100.mat", f"{UNIVERSITY}98.mat"]


def test_cwru_comes_from_the_university_if_the_pinned_copies_are_gone(server):
    mirror(server, "cwru", made_up_cwru)
    server.files = {name: content for name, content in server.files.items() if name.startswith(UNIVERSITY)}
    assert_is_cwru("DE")


@pytest.mark.parametrize("place", ["data", "cache/downloads"])
@pytest.mark.parametrize(("host", "ends"), [(UNIVERSITY, ["DE", "FE"]), ("raw.", ["DE"])])
def test_cwru_files_load_alike_whoever_named_and_wrote_them(server, tmp_path, place, host, ends):
    mirror(server, "cwru", made_up_cwru)
    for name, content in server.files.items():
        if name.startswith(host):
            # Without the host, the owner and the commit, which would be too deep.
            path = tmp_path / place / "cwru" / re.sub(r"^[^/]+/[^/]+/|[0-9a-f]{40}/", "", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    for end in ends:
        assert_is_cwru(end)
    assert server.requests == []


def test_an_ims_file_is_fetched_if_any_of_its_bearings_is_in_the_task(server):
    table = "".join(f"{row % 3}.5\t{row % 5}.5\t{row % 7}.5\t{row % 4}.5\n" for row in range(64))
    mirror(server, "ims_test2", lambda file, copy: table.encode())
    labels = [recording.label for recording in load_dataset("ims_test2:fault").recordings]
    # Of every fifth file, 100 lie before the onset and 85 after it.
    assert (labels, len(server.requests)) == (400 * ["healthy"] + 85 * ["outer"], 185)


@pytest.mark.parametrize("name", PINNED)
def test_every_file_is_first_sought_at_a_pinned_commit(name):
    for first, *_ in origins.read_origins(name).values():
        assert re.fullmatch(
            r"https://raw.githubusercontent.com/[^/]+/[^/]+/[0-9a-f]{40}/[-\w./%]+", first.url
        )


@pytest.mark.parametrize("name", PINNED)
def test_a_real_set_downloads_to_the_same_recordings(real_data, server, monkeypatch, name):
    def content_of(file, copy):
        path = real_data / name / file
        if not copy.channels:
            return path
        # These two were written anew, so a file of the pinned copy's layout stands in.
        return mat({"x": loadmat(path)[f"X{int(path.stem):03d}_DE_time"]})

    mirror(server, name, content_of)
    downloaded = load_dataset(name)
    monkeypatch.setenv("FAULTGRAPH_DATA", str(real_data))
    placed = load_dataset(name)
    assert downloaded.fingerprint == placed.fingerprint
    assert [one.name for one in downloaded.recordings] == [one.name for one in placed.recordings]
    assert len(server.requests) == PUBLIC_SETS[name].file_count
    shutil.rmtree(server.downloads.parent)


def test_files_that_the_user_placed_are_read_as_they_are(server, tmp_path, caplog):
    (server.downloads / "jnu").mkdir(parents=True)
    (server.downloads / "jnu/ib600_2.csv").write_text("7.5\n" * 50)
    assert values() == [2.5, 3.5, 7.5]
    server.requests.clear()
    (tmp_path / "data/jnu").mkdir(parents=True)
    (tmp_path / "data/jnu/tb600_2.csv").write_text("9.5\n" * 50)
    assert (values(), server.requests) == ([9.5], [])
    assert "only 1 of the 3 files" in caplog.text


def test_offline_asks_for_nothing(server, monkeypatch):
    monkeypatch.setenv("FAULTGRAPH_OFFLINE", "1")
    with pytest.raises(DataError, match="FAULTGRAPH_OFFLINE"):
        load_dataset("jnu")
    assert server.requests == []


def test_a_zip_is_unpacked(server):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in FILES.items():
            archive.writestr(f"set/{name}", content)
    offer(server, {"all.zip": buffer.getvalue()})
    assert values() == values() == [1.5, 2.5, 3.5]
    assert server.requests == ["all.zip"]


@pytest.mark.skipif(not shutil.which("bsdtar"), reason="needs bsdtar")
def test_a_rar_goes_through_bsdtar(server):
    # Nothing free writes RAR, and bsdtar goes by content, so a tar stands in.
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in FILES.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    offer(server, {"all.rar": buffer.getvalue()})
    assert values() == [1.5, 2.5, 3.5]


def test_a_missing_rar_tool_is_named_before_any_transfer(server, monkeypatch):
    offer(server, {"all.rar": b"Rar!"})
    monkeypatch.setenv("PATH", "")
    with pytest.raises(DataError, match="bsdtar or unrar"):
        load_dataset("jnu")
    assert server.requests == []


def test_a_bad_address_is_not_blamed_on_the_checksum(server):
    offer(server, FILES, "http://127.0.0.1:port/")
    with pytest.raises(DataError, match="InvalidURL"):
        load_dataset("jnu")
