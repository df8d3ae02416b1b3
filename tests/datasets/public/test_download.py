"""Downloads, from a server on this machine."""

import hashlib
import io
import shutil
import sys
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from faultgraph.datasets import DataError, load_dataset
from faultgraph.datasets.public import PUBLIC_SETS, download

FILES = {"ib600_2.csv": b"1.5\n" * 50, "ob600_2.csv": b"2.5\n" * 50, "ib800_2.csv": b"3.5\n" * 50}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        self.server.requests.append(name)
        content = self.server.files[name]
        self.send_response(404 if self.server.faults.get(name) == "gone" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        spoilt = {"altered": content[::-1], "broken": content[:20]}
        self.wfile.write(spoilt.get(self.server.faults.get(name), content))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stands in for the address and the checksums of `jnu`."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.requests = dict(FILES), {}, []
        server.folder = tmp_path / "cache/downloads/jnu"
        local = replace(PUBLIC_SETS["jnu"], base_url=f"http://127.0.0.1:{server.server_port}/", file_count=3)
        monkeypatch.setitem(PUBLIC_SETS, "jnu", local)
        monkeypatch.setattr(
            download,
            "checksums",
            lambda _: {name: hashlib.sha256(content).hexdigest() for name, content in server.files.items()},
        )
        monkeypatch.setenv("FAULTGRAPH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("FAULTGRAPH_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("FAULTGRAPH_OFFLINE", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def values():
    return sorted(recording.samples[0, 0] for recording in load_dataset("jnu").recordings)


def test_only_what_is_needed_is_fetched_and_only_once(server, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    load_dataset("jnu", conditions=["800rpm"])
    assert server.requests == ["ib800_2.csv"]
    assert "100%" in capsys.readouterr().err
    assert values() == values() == [1.5, 2.5, 3.5]
    assert sorted(server.requests) == sorted(FILES)


@pytest.mark.parametrize(
    ("fault", "message"), [("altered", "checksum"), ("broken", "failed"), ("gone", "404")]
)
def test_a_bad_transfer_leaves_nothing_and_the_next_try_goes_on(server, fault, message):
    server.faults["ob600_2.csv"] = fault
    with pytest.raises(DataError, match=f"ob600_2.csv .*{message}.*Get it from"):
        load_dataset("jnu")
    assert {path.name for path in server.folder.iterdir()} - {".lock"} == {"ib600_2.csv"}
    server.faults.clear()
    assert values() == [1.5, 2.5, 3.5]
    assert server.requests.count("ib600_2.csv") == 1


def test_files_that_the_user_placed_are_read_as_they_are(server, tmp_path, caplog):
    server.folder.mkdir(parents=True)
    (server.folder / "ib600_2.csv").write_text("7.5\n" * 50)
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
    server.files = {"all.zip": buffer.getvalue()}
    assert values() == values() == [1.5, 2.5, 3.5]
    assert server.requests == ["all.zip"]


@pytest.mark.skipif(not shutil.which("bsdtar"), reason="needs bsdtar")
def test_a_rar_goes_through_bsdtar(server):
    # Nothing free writes RAR, and bsdtar goes by content, so a tar stands in.
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in FILES.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    server.files = {"all.rar": buffer.getvalue()}
    assert values() == [1.5, 2.5, 3.5]


def test_a_missing_rar_tool_is_named_before_any_transfer(server, monkeypatch):
    server.files = {"all.rar": b"Rar!"}
    monkeypatch.setenv("PATH", "")
    with pytest.raises(DataError, match="bsdtar or unrar"):
        load_dataset("jnu")
    assert server.requests == []


def test_a_bad_address_is_not_blamed_on_the_checksum(server, monkeypatch):
    monkeypatch.setitem(PUBLIC_SETS, "jnu", replace(PUBLIC_SETS["jnu"], base_url="http://127.0.0.1:port/"))
    with pytest.raises(DataError, match="InvalidURL"):
        load_dataset("jnu")
