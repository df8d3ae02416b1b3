import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from faultgraph.bench import predict
from faultgraph.bench.deploy import files, stream
from faultgraph.datasets import from_arrays, resampling
from faultgraph.datasets.readers import rows


@given(st.integers(900, 4000), st.sampled_from([1000, 1600, 4000, 2205]), st.integers(32, 200))
def test_batches_hold_the_points_that_training_would_read(points, rate, length):
    signal = np.random.default_rng(points).normal(3, 1, (2, points)).astype(np.float32)
    expected = from_arrays([signal] * 3, [*"abc"], sample_rate=[rate, 1000, 2000]).recordings[0].samples
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resampling, "BLOCK", 700)
        patch.setattr(stream, "BATCH_POINTS", 500)
        batches = list(stream.batches(signal, rate, 1000, length, band_limited=True))
    found = np.hstack([sample for batch in batches if batch.new == 1 for sample in batch.signals])
    assert found.shape[1] == expected.shape[1] // length * length
    np.testing.assert_allclose(found, expected[:, : found.shape[1]], atol=1e-6)
    np.testing.assert_allclose(batches[-1].signals[-1], expected[:, -length:], atol=1e-6)
    assert batches[-1].starts[-1] + batches[-1].span == pytest.approx(expected.shape[1] * rate / 1000)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(rows, "ON_DISK_PIECE_BYTES", 10_000)
    monkeypatch.setattr(resampling, "BLOCK", 1 << 16)
    monkeypatch.setattr(stream, "BATCH_POINTS", 1 << 15)


def test_reading_through_the_disk_changes_nothing(model, record, write_csv, tmp_path, request):
    file = write_csv(tmp_path / "a.csv", record("ball", 3, rate=2000), rate=2000)
    expected = predict(model, file, timeline=True)
    request.getfixturevalue("small_blocks")
    assert predict(model, file, timeline=True) == expected


def test_a_longer_recording_takes_no_more_memory(model, record, tmp_path, small_blocks):
    """The heap only: tests/benchmarks/test_deploy_speed.py measures the whole process."""

    def peak(repeats):
        wavfile.write(
            tmp_path / "a.wav", 4000, np.tile(record("ball", 10, 4000), repeats).T.astype(np.float32)
        )
        tracemalloc.start()
        try:
            assert predict(model, tmp_path / "a.wav")[0].label == "ball"
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    short = peak(30)
    assert peak(90) < 1.2 * short
