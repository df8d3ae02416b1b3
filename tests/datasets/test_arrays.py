import numpy as np
import pytest

from faultgraph.datasets import DataError, from_arrays


def test_arrays_become_a_data_set_of_their_own():
    signals = np.random.default_rng(0).normal(size=(3, 2, 400)).astype(np.float32)
    dataset = from_arrays(
        signals, np.array([1, 0, 1]), conditions=["a", "b", "a"], sample_rate=[800, 800, 1600]
    )
    assert (dataset.classes, dataset.conditions, dataset.sample_rate) == (("1", "0"), ("a", "b"), 800)
    assert [recording.samples.shape for recording in dataset.recordings] == [(2, 400), (2, 400), (2, 200)]
    first = signals[0].copy()
    signals[:] = 0
    np.testing.assert_array_equal(dataset.recordings[0].original, first)


@pytest.mark.parametrize(
    ("signals", "labels", "message"),
    [
        ([], [], "no signals"),
        ([np.ones(9)], ["a", "b"], "1 signals but 2 labels"),
        ([np.ones(9)] * 2, "ab", "must be a list"),
        ([np.ones(9)], [np.nan], "Signal 0 has nan"),
        ([np.ones((900, 2))], ["a"], "Transpose"),
        ([np.ones(9), np.ones((2, 9))], ["a", "b"], "signal 1: has 2 channels"),
        ([[1, np.nan], [1, 1e300]], ["a", "b"], "signal 0: point 2 .*\n.*signal 1: point 2 .*too large"),
        ([np.ma.masked_equal([1, 2, 3], 2)], ["a"], "point 2 .* NaN"),
        ([["x", "y"]], ["a"], "not numbers"),
    ],
)
def test_bad_arrays_are_refused(signals, labels, message):
    with pytest.raises(DataError, match=message):
        from_arrays(signals, labels)
