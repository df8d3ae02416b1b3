"""Every command meets bad input with exit status 2 and one message, and harms nothing that is stored."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from faultgraph.bench import Study, run, train

SMALL = "--set window=64 --set nodes=6"
RUN = "run --data rig --models gcn --jobs 0 --out study"
TRAIN = f"train --data rig --model gcn {SMALL}"
HUGE = "--set variants=1000000 --set augment_shift=true --set window=1024 --set nodes=6"

CASES = {
    "run quik": "quick",
    "run missing.toml": "no study file",
    "run rig": "--data rig",
    "run junk": "not a TOML file",
    "run --data nowhere": "nowhere",
    "run --data cut_rig": "cut short",
    "run --models gnc": "gcn",
    "run --models missing.py:Net": "missing.py",
    f"{RUN} --split tiem": "time",
    f"{RUN} --snr loud": "snr",
    f"{RUN} --set k": "KEY=VALUE",
    f"{RUN} --set gnc.k=3": "gcn",
    f"{RUN} --set sedes=3": "seeds",
    f"{RUN} {SMALL} --set k=12": "k=12",
    f"{RUN} --set window=65537": "65536",
    f"{RUN} --set nodes=1025": "1024",
    f"{RUN} --seeds 1001": "1000",
    f"{RUN} {SMALL} --seeds 1000 --set hidden={','.join(map(str, range(4, 60)))}": "limit is 100,000",
    f"{RUN} --set batch_size=65536 --set epoch_steps=1000": "10,000,000",
    f"{RUN} --data sim_pump --set conditions=1500rpm_7MPa {HUGE}": "GB free",
    f"{RUN} --device gpu": "cuda",
    f"{RUN} --threads 0": "threads=0",
    f"{RUN} {SMALL} --out junk/results": "Cannot write",
    "report nowhere": "no finished study",
    "report cut_study": "damaged",
    "report study --models gnc": "no model 'gnc'",
    "compare nowhere study": "does not exist",
    "compare junk study": "not JSON",
    "compare study cut_study": "damaged",
    "compare study study --pair gnc=gcn": "NEW has no model 'gnc'",
    "compare study study --pair gcn=gnc": "BASE has no model 'gnc'",
    "compare study study --margin -1": "margin",
    "baseline cut_study": "damaged",
    "baseline study --out study/results.csv": "not a baseline",
    "baseline study --out junk/baseline.json": "Cannot write",
    "check gnc": "Unknown model",
    "check gcn --set hiden=3": "hidden",
    "check gcn --set nodes=8000 --set window=4": "1024",
    "inspect nowhere": "nowhere",
    "inspect cut_rig": "cut short",
    "inspect rig --conditions z": "no condition",
    "inspect rig --out junk": "Cannot write",
    f"{TRAIN} --out model": "--overwrite",
    f"{TRAIN} --out junk/model": "Cannot write",
    f"{TRAIN} --out model --overwrite --set k=12": "k=12",
    f"train --data sim_pump --set conditions=1500rpm_7MPa --model gcn --out new {HUGE}": "GB free",
    "predict study rig": "no saved model",
    "predict cut_model rig": "damaged",
    "predict model nowhere.npy": "does not exist",
    "predict model zeros.csv": "is binary",
    "export cut_model --out new.onnx": "damaged",
    "export model --out junk/new.onnx": "Cannot write",
    "export model --out model/model.json --overwrite": "no ONNX file",
    "profile kernel --shape 1x9000x2x2": "8192 nodes",
    "profile kernel --shape 1x4x2x65": "order 64",
    "profile kernel --out junk": "Cannot write",
    "profile models --models gcn --set hidden=8 --out junk": "Cannot write",
    "profile models --seconds nan": "seconds=nan",
}


@pytest.fixture(scope="module")
def desk(tmp_path_factory, tones, tiny):
    """Recordings, a study and a saved model, each beside a copy that is cut short."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(tones, folder / "rig")
    run(Study(tones, "gcn", hidden=8, **tiny), folder / "study", jobs=0, report=False, progress=False)
    train(tones, "gcn", folder / "model", hidden=8, window=64, nodes=6, epochs=1)
    for name, files in [("rig", "slow/ball/*"), ("study", "runs/*"), ("model", "*.safetensors")]:
        for file in shutil.copytree(folder / name, folder / f"cut_{name}").glob(files):
            file.write_bytes(file.read_bytes()[:200])
    (folder / "junk").write_bytes(bytes(range(256)))
    (folder / "zeros.csv").write_bytes(bytes(1 << 20))
    return folder


def contents():
    return {path: path.read_bytes() for path in Path().rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize(("command", "cause"), CASES.items(), ids=[command[:80] for command in CASES])
def test_bad_input(cli, desk, monkeypatch, command, cause):
    monkeypatch.chdir(desk)
    usage = shutil.disk_usage(desk)._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    before = contents()
    status, _, messages = cli(*shlex.split(command))
    assert (status, messages.count("Error:")) == (2, 1)
    assert cause in messages
    assert contents() == before


PYG_MODEL = """
import torch

class Net(torch.nn.Linear):
    def forward(self, x, edge_index):
        return super().forward(x)

def build(in_features, num_classes):
    return Net(in_features, num_classes)
"""


@pytest.mark.parametrize(
    ("command", "library", "cure"),
    [
        ("check {net}", "torch_geometric", "pip install torch_geometric"),
        (f"run --data rig --models {{net}} --jobs 0 {SMALL} --out study", "torch_geometric", "pyg extra"),
        (f"train --data rig --model {{net}} {SMALL} --out new", "torch_geometric", "pyg extra"),
        ("export model --out new.onnx", "onnxscript", "pip install onnx onnxruntime onnxscript"),
        (f"run --data rig {SMALL} --scheduler tcp://127.0.0.1:1", "distributed", "dask[distributed]"),
    ],
)
def test_a_missing_extra_says_what_to_install(cli, desk, monkeypatch, tmp_path, command, library, cure):
    monkeypatch.chdir(desk)
    monkeypatch.setitem(sys.modules, library, None)
    (tmp_path / "net.py").write_text(PYG_MODEL)
    status, _, messages = cli(*command.format(net=tmp_path / "net.py:build").split())
    assert (status, messages.count(cure)) == (2, 1)
