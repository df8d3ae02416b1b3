import gc

import pytest
import torch

from faultgraph.bench.timing import Timing, take_turns, time_call, wall_clock


def test_median_and_spread():
    timing = Timing((1.0, 2.0, 4.0, 5.0, 100.0))
    assert (timing.median_ms, timing.spread) == (4, 0.75)


def test_turns_rotate_and_samples_are_per_call():
    seconds, timed = {"quick": 0.001, "slow": 0.5}, []

    def clock(call, repeats):
        timed.append((call(), repeats))
        return seconds[call()] * repeats

    timings = take_turns({name: name.lower for name in seconds}, rounds=3, turn_s=0.01, clock=clock)
    assert timings["quick"].samples_ms == pytest.approx([1, 1, 1])
    assert timings["slow"].samples_ms == pytest.approx([500, 500, 500])
    quick, slow = ("quick", 10), ("slow", 1)
    assert timed[-6:] == [quick, slow, slow, quick, quick, slow]
    assert gc.isenabled()


def test_the_wall_clock_repeats_the_call():
    calls = []
    assert wall_clock()(lambda: calls.append(0), 7) > 0
    assert len(calls) == 7


def test_single_calls_are_timed_after_a_warm_up():
    calls = []
    timing = time_call(lambda: calls.append(gc.isenabled()), torch.device("cpu"), least=21)
    assert calls[-21:] == [False] * 21 and len(calls) > len(timing.samples_ms) == 21
    assert Timing((1.0, 2.0, 9.0, 4.0, 5.0, 6.0)).medians_ms(2) == [2, 5]
