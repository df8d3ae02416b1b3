"""Every command and its Python call, on an input of the usual size and on one ten times as large.

pytest tests/benchmarks/test_command_speed.py -s
"""

import shlex
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from tabulate import tabulate

from faultgraph import bench
from faultgraph.bench import Study, gate

MODELS = ["sa_lgcn", "gin_st", "gcn", "gat", "gin", "mlp"]
SHORT = {"hidden": 8, "layers": 1, "epochs": 1}
SHORT_FLAGS = "--set hidden=8 --set layers=1 --epochs 1"


def record(folder, takes, points):
    """Ten classes under four conditions, like CWRU."""
    rng = np.random.default_rng(0)
    for condition, label, take in product(range(4), range(10), range(takes)):
        tone = np.sin(2 * np.pi * (0.05 + 0.03 * label + 0.002 * condition) * np.arange(points))
        (parent := Path(folder, f"load{condition}", f"class{label}")).mkdir(parents=True, exist_ok=True)
        np.save(parent / f"{take}.npy", np.float32(tone + rng.normal(size=points)))


def jobs(scale):
    """What grows, the command, and the same from Python. Each side writes into its own `{out}`."""
    study = Study("usual", MODELS, split="transfer", seeds=3 * scale, **SHORT)
    return {
        "inspect: 40 files": (
            "inspect files --out {out}/figures",
            lambda out: bench.inspect_dataset("files", f"{out}/figures"),
        ),
        "run: 40 files": (
            f"run --data files --models gcn --seeds 1 --snr 0 {SHORT_FLAGS} --no-report --out {{out}}/files",
            lambda out: bench.run(
                Study("files", "gcn", seeds=1, snr=0, **SHORT), f"{out}/files", report=False
            ),
        ),
        "run: 120,000 points a file": (
            f"run --data long --models gcn --seeds 1 --snr 0 {SHORT_FLAGS} --no-report --out {{out}}/long",
            lambda out: bench.run(Study("long", "gcn", seeds=1, snr=0, **SHORT), f"{out}/long", report=False),
        ),
        "run: 72 runs": (
            f"run --data usual --models {','.join(MODELS)} --split transfer "
            f"--seeds {3 * scale} {SHORT_FLAGS} --no-report --out {{out}}/study",
            lambda out: bench.run(study, f"{out}/study", report=False),
        ),
        "report: 72 runs": ("report {out}/study", lambda out: bench.write_report(f"{out}/study")),
        "baseline: 72 runs": (
            "baseline {out}/study --out {out}/base.json",
            lambda out: gate.write_baseline(f"{out}/study", f"{out}/base.json"),
        ),
        "compare: 72 runs": (
            "compare {out}/base.json {out}/study",
            lambda out: gate.compare_results(f"{out}/base.json", f"{out}/study"),
        ),
        "train: 40 files": (
            "train --data files --model gin_st --epochs 1 --out {out}/model",
            lambda out: bench.train("files", "gin_st", f"{out}/model", epochs=1),
        ),
        "predict: 40 files": (
            "predict {out}/model files",
            lambda out: bench.predict(f"{out}/model", "files"),
        ),
        "export": (
            "export {out}/model --out {out}/model.onnx",
            lambda out: bench.export(f"{out}/model", f"{out}/model.onnx"),
        ),
        "check: 10 nodes": (
            f"check gin_st --set nodes={10 * scale}",
            lambda _: bench.check_model("gin_st", nodes=10 * scale),
        ),
        "profile models: batch 64": (
            f"profile models --models gin_st --batch {64 * scale}",
            lambda _: bench.profile_models("gin_st", 64 * scale, progress=False),
        ),
        "profile kernel: batch 64": (
            f"profile kernel --shape {64 * scale}x10x512x2 --only ours,torch,dgl",
            lambda _: bench.profile_kernel(f"{64 * scale}x10x512x2", only="ours,torch,dgl", progress=False),
        ),
    }


def seconds(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return f"{time.perf_counter() - started:.1f}"


def test_every_command_at_two_sizes(tmp_path, monkeypatch):
    for name in bench.__all__:  # a Python call is timed in a process that has its libraries
        getattr(bench, name)
    rows = {}
    for scale in (1, 10):
        (tmp_path / str(scale)).mkdir()
        monkeypatch.chdir(tmp_path / str(scale))
        for folder, takes, length in [("usual", 1, 1), ("files", scale, 1), ("long", 1, scale)]:
            record(folder, takes, 120_000 * length)
        for name, (command, call) in jobs(scale).items():
            words = [
                sys.executable,
                "-m",
                "faultgraph.bench.cli",
                *shlex.split(command.format(out="command")),
            ]
            monkeypatch.setenv("FAULTGRAPH_CACHE", "command/cache")
            row = rows.setdefault(name, [name])
            row.append(seconds(subprocess.run, words, check=True, capture_output=True))
            monkeypatch.setenv("FAULTGRAPH_CACHE", "python/cache")
            row.append(seconds(call, "python"))
        tables = [bench.load_results(f"{out}/study")["accuracy"].tolist() for out in ("command", "python")]
        assert tables[0] == tables[1]
    headers = ["Usual size", "Command", "Python", "Command, 10x", "Python, 10x"]
    print(f"\n{tabulate(rows.values(), headers, 'github', disable_numparse=True)}")
