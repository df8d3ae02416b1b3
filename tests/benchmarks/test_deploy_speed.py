"""What deployment costs: latency and memory under onnxruntime, and the memory of a long recording.

Each figure comes from a process of its own. Run with -s to see them. Peak memory is read from Linux's /proc.
"""

import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv
from scipy.io import wavfile

from faultgraph.bench import export, train
from faultgraph.bench.hardware.environment import describe_environment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PEAK_MB = """
import json, sys, time
def peak_mb():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line) * 1024 / 1e6
"""
ON_THE_EDGE = """
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
times = []
for sample in 40 * list(numpy.random.default_rng(0).standard_normal((50, 1, 1, 10, 1024), "float32")):
    started = time.perf_counter()
    session.run(None, {"windows": sample})
    times.append(1e3 * (time.perf_counter() - started))
print(json.dumps([numpy.median(times), numpy.quantile(times, 0.99), peak_mb()]))
"""
IN_TURN = """
from faultgraph.bench import load_model, predict
model, figures = load_model(sys.argv[1]), []
for file in sys.argv[2:]:
    started = time.perf_counter()
    (diagnosis,) = predict(model, file, sample_rate=48000)
    figures.append([diagnosis.samples, time.perf_counter() - started, peak_mb()])
print(json.dumps(figures))
"""
BEARINGS = """
from faultgraph.bench import diagnose
figures = []
for file in sys.argv[1:]:
    started = time.perf_counter()
    (answer,) = diagnose(file, rpm=1797, bearing="6205")
    figures.append([answer.samples, time.perf_counter() - started, peak_mb()])
print(json.dumps(figures))
"""


def alone(script, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", PEAK_MB + script, *arguments], stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def gin_st(tmp_path_factory, real_data):
    folder = tmp_path_factory.mktemp("gin_st")
    train("cwru", "gin_st", folder, epochs=2)
    return folder


def test_gin_st_under_onnxruntime(gin_st):
    file = export(gin_st, gin_st / "model.onnx").file
    median_ms, slow_ms, peak_mb = alone(ON_THE_EDGE, file)
    print(f"\n{median_ms:.2f} ms (99%: {slow_ms:.2f} ms), {peak_mb:.0f} MB, {file.stat().st_size:,} bytes")
    print(describe_environment()["hardware"])
    assert median_ms < 1
    assert peak_mb < 120


@pytest.mark.parametrize("suffix", ["wav", "npy", "csv"])
def test_a_long_recording_streams(gin_st, tmp_path, suffix):
    minute = np.random.default_rng(0).normal(0, 3000, 60 * 48000).astype(np.int16)
    lengths = [3, 12] if suffix == "csv" else [3, 30]
    files = [tmp_path / f"{minutes}.{suffix}" for minutes in lengths]
    for minutes, file in zip(lengths, files, strict=True):
        signal = np.tile(minute, minutes)
        if suffix == "wav":
            wavfile.write(file, 48000, signal)
        elif suffix == "npy":
            np.save(file, signal)
        else:
            csv.write_csv(pa.table({"DE": signal}), file)
    figures = alone(IN_TURN, gin_st, *files)
    for minutes, (samples, seconds, peak_mb) in zip(lengths, figures, strict=True):
        print(f"\n{suffix}, {minutes} min at 48 kHz: {samples} samples in {seconds:.1f} s, {peak_mb:.0f} MB")
        assert samples == minutes * 60 * 12000 // 10240
    assert figures[1][2] < figures[0][2] + 40


def test_diagnose_is_quick_and_streams(tmp_path):
    noise = np.random.default_rng(0).normal(0, 3000, 10 * 48000).astype(np.int16)
    for seconds in (10, 360, 3600):
        wavfile.write(tmp_path / f"{seconds}.wav", 48000, np.tile(noise, seconds // 10))
    *short, minutes, hour = alone(
        BEARINGS, *(tmp_path / f"{seconds}.wav" for seconds in [10] * 6 + [360, 3600])
    )
    ten_seconds = np.median([seconds for _, seconds, _ in short[1:]])
    print(
        f"\n10 s at 48 kHz: {ten_seconds:.3f} s; an hour: {hour[1]:.0f} s, "
        f"{hour[2]:.0f} MB against {minutes[2]:.0f} MB for six minutes"
    )
    assert ten_seconds < 0.2
    assert hour[2] < minutes[2] + 40
