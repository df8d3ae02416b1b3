"""Commands and their Python calls, on an input of the usual size and on one ten times as large.

pytest tests/benchmarks/test_command_speed.py -s -k every_command
pytest tests/benchmarks/test_command_speed.py -s -k single_steps
pytest tests/benchmarks/test_command_speed.py -s -k busy_cores
"""

import os
import resource
import shlex
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile
from tabulate import tabulate

from faultgraph import bench
from faultgraph.bench import Study, gate
from faultgraph.datasets import load_dataset
from faultgraph.datasets.copies import shared_signals

MODELS = ["sa_lgcn", "gin_st", "gcn", "gat", "gin", "mlp"]
METHODS = ["erm", "coral", "mmd", "dann", "cdan"]
RANDOM = np.random.default_rng(0)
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


def seconds(call, *arguments):
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def python(*arguments, **options):
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL, **options)


def command(line, **options):
    python("-m", "faultgraph.bench.cli", *shlex.split(line), **options)


class Table(dict):
    """Rows of times, each with the command's and Python's at one size after the other."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch

    def scales(self):
        for name in bench.__all__:  # a Python call is timed in a process that has its libraries
            getattr(bench, name)
        for scale in (1, 10):
            (self.folder / str(scale)).mkdir()
            self.monkeypatch.chdir(self.folder / str(scale))
            yield scale
        headers = ["Usual size", "Command", "Python", "Command, 10x", "Python, 10x"]
        print(
            f"\n{tabulate([[name, *row] for name, row in self.items()], headers, 'github', floatfmt='.2f')}"
        )

    def both(self, line, call):
        """The seconds of a command and of a call, each with its own `{out}` and cache."""
        self.monkeypatch.setenv("FAULTGRAPH_CACHE", str(Path("command/cache").absolute()))
        first = seconds(command, line.format(out="command"))
        self.monkeypatch.setenv("FAULTGRAPH_CACHE", str(Path("python/cache").absolute()))
        return [first, seconds(call, "python")]

    def add(self, name, values):
        self.setdefault(name, []).extend(values)


@pytest.fixture
def table(tmp_path, monkeypatch):
    return Table(tmp_path, monkeypatch)


def results(name):
    return [bench.load_results(f"{out}/{name}") for out in ("command", "python")]


def test_every_command(table):
    for scale in table.scales():
        for folder, takes, length in [("usual", 1, 1), ("files", scale, 1), ("long", 1, scale)]:
            record(folder, takes, 120_000 * length)
        for name, job in jobs(scale).items():
            table.add(name, table.both(*job))
        first, second = (rows["accuracy"].tolist() for rows in results("study"))
        assert first == second


def noise(*shape):
    return RANDOM.normal(0, 3000, shape).astype(np.int16)


def study_job(name, **settings):
    settings = {"hidden": 128, "epochs": 1} | settings
    flags = [f"--set {key}={','.join(map(str, np.atleast_1d(value)))}" for key, value in settings.items()]
    return (
        f"run --data usual --models sa_lgcn {' '.join(flags)} --no-report --out {{out}}/{name}",
        lambda out: bench.run(Study("usual", "sa_lgcn", **settings), f"{out}/{name}", report=False),
    )


def time_studies(table, scale):
    record("usual", 1, 120_000)
    table.both(*study_job("noise", seeds=scale))
    before = [set(rows["train_s"]) for rows in results("noise")]
    table.add("Adding a noise level: 4 runs", table.both(*study_job("noise", seeds=scale, snr=0)))
    assert [set(rows["train_s"]) for rows in results("noise")] == before

    steps = 100 // scale
    task = {"split": "transfer", "conditions": ["load0", "load1"], "unlabelled": 0.5, "seeds": 1}
    table.both(*study_job("methods", **task, method=METHODS, batch_size=64 * scale, epoch_steps=steps))
    step_ms = [1e3 * rows.groupby("method")["train_s"].min() / steps for rows in results("methods")]
    table.add("A plain step in ms: batch 64", [each["erm"] for each in step_ms])
    for method in METHODS[1:]:
        table.add(f"A step of `{method}` over a plain one", [each[method] / each["erm"] for each in step_ms])


def time_data(table, scale):
    """The command is `inspect`, which takes each of these steps among others. Python takes the step alone."""
    record("files", scale, 121_000)  # not the study's files, whose result is in the cache
    files = load_dataset("files")
    table.add("Copy guard: 40 files", table.both("inspect files", lambda _: shared_signals(files)))

    for label, take in product(range(10), range(4 * scale)):
        rate = 12_000 if label else 48_000
        Path(f"rates/class{label}").mkdir(parents=True, exist_ok=True)
        wavfile.write(f"rates/class{label}/{take}.wav", rate, noise(10 * rate))
    table.add("Band filter: 40 files of 10 s", table.both("inspect rates", lambda _: read("rates")))

    rows = np.column_stack([noise(1000 * scale, 1024) / 1000, np.arange(1000 * scale) % 10])
    names = ",".join([*(f"x{point}" for point in range(1024)), "label"])
    np.savetxt("windows.csv", rows, "%g", ",", header=names, comments="")
    table.add("Table of 1,000 windows", table.both("inspect windows.csv", lambda _: read("windows.csv")))


def read(data):
    return [recording.samples.sum() for recording in load_dataset(data).recordings]


def test_single_steps(table):
    for scale in table.scales():
        time_studies(table, scale)
        wavfile.write("bearing.wav", 48_000, noise(480_000 * scale))
        job = (
            "diagnose bearing.wav --rpm 1797 --bearing 6205",
            lambda _: bench.diagnose("bearing.wav", rpm=1797, bearing="6205"),
        )
        table.add("`diagnose`: 10 s at 48 kHz", table.both(*job))
        time_data(table, scale)


def test_busy_cores(tmp_path, monkeypatch):
    """CPU seconds with the default threads and with one, while other processes keep every core busy."""
    monkeypatch.chdir(tmp_path)
    record("files", 1, 120_000)
    wavfile.write("bearing.wav", 48_000, noise(48_000 * 60))
    model, cli = "--set hidden=128 --epochs 5", "-m faultgraph.bench.cli"
    program = "import torch; from faultgraph import bench; bench.check_model('gin_st')"
    lines = {
        "run": f"{cli} run --data files --models sa_lgcn {model} --seeds 1 --set conditions=load0 --fresh",
        "train": f"{cli} train --data files --model sa_lgcn {model} --out model --overwrite",
        "predict": f"{cli} predict model files",
        "diagnose": f"{cli} diagnose bearing.wav --rpm 1797 --bearing 6205",
        "check": f"{cli} check sa_lgcn --set hidden=128",
        "Python, after `import torch`": f"-c {shlex.quote(program)}",
    }
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"], "1")
    default = {name: value for name, value in os.environ.items() if name not in limits}

    def cpu_seconds(line, environment, cache):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        python(*shlex.split(line), env=environment | {"FAULTGRAPH_CACHE": str(tmp_path / cache)})
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        rows = [
            [name, cpu_seconds(line, default, "default"), cpu_seconds(line, default | limits, "one")]
            for name, line in lines.items()
        ]
    finally:
        for other in others:
            other.kill()
            other.wait()
    print(f"\n{tabulate(rows, ['', 'Default threads', 'One thread'], 'github', floatfmt='.1f')}")
    assert all(many < 2 * one for _, many, one in rows)
