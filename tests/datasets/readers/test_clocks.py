"""A clock is never a channel, in any format, and a sensor that drifts is one."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from faultgraph.datasets import DataError, read_recording

RNG = np.random.default_rng(0)
COUNT = 400
STEPS, X = np.arange(COUNT), RNG.normal(size=COUNT).round(3)
JITTERY_MS = 4 * STEPS + RNG.integers(-1, 2, COUNT)
WANDERING_MS = RNG.integers(3, 6, COUNT).cumsum()
MICROS = 980_000 + np.round(STEPS * 1e6 / 25600).astype(int)
SECONDS = 86_398 + STEPS // 100

# Each clock's columns and rate. Those whose names begin with `_` are tried without names too.
CLOCKS = {
    "two clocks": ({"time": 1700 * 10**15 + STEPS * 10**7, "seconds_elapsed": 0.03 + STEPS / 100}, 100),
    "_jittery epoch": ({"ts": 1700 * 10**9 + JITTERY_MS}, 250),
    "_wandering epoch": ({"received": 1700 * 10**9 + WANDERING_MS}, 250),
    "_epoch seconds": ({"logged": 1.7e9 + STEPS / 50}, 50),
    "_epoch coarser than the samples": ({"epoch": 1700 * 10**9 + STEPS // 4}, 4000),
    "_jittery seconds": ({"t": (JITTERY_MS - JITTERY_MS[0]) / 1000}, 250),
    "_ticks": ({"ticks": 70_000 + 32 * STEPS}, None),
    "_jittery ticks": ({"SampleTimeFine": 5000 + JITTERY_MS}, None),
    "_index and time": ({"index": STEPS, "elapsed": 12 + STEPS / 200}, 200),
    "ticks that wrap": ({"tick": 500 * STEPS % 2**16}, None),
    "millis": ({"millis": 1000 + JITTERY_MS}, 250),
    "camel case": ({"TimeUS": 81_000 + 2500 * STEPS}, 400),
    "simulink": ({"tout": STEPS / 500}, 500),
    "a name of its own": ({"Data1_time_motor": STEPS / 5000}, 5000),
    "another language": ({"Czas": 3 + STEPS / 500}, 500),
    "an unknown language": ({"wakati": STEPS / 500}, None),
    "from its first step": ({"wakati": (1 + STEPS) / 500}, None),
    "a count": ({"count": 1000 + STEPS}, None),
    "days of a spreadsheet": ({"Date": 45_000 + STEPS / 86_400}, None),
    "packets": ({"packet": STEPS % 256, "time_s": STEPS / 100}, 100),
    "_four columns": (
        {
            "hour": 9 + 0 * STEPS,
            "minute": 39 + 0 * STEPS,
            "second": 7 + MICROS // 10**6,
            "us": MICROS % 10**6,
        },
        25600,
    ),
    "_over midnight": (
        {"h": SECONDS // 3600 % 24, "m": SECONDS // 60 % 60, "s": SECONDS % 60, "ms": STEPS % 100 * 10},
        100,
    ),
    "_with a date": (
        {"year": 2024 + 0 * STEPS, "month": 3 + 0 * STEPS, "day": 9 + 0 * STEPS, "hour": 9 + 0 * STEPS}
        | {"minute": (5900 + STEPS) // 6000, "second": (5900 + STEPS) % 6000 / 100},
        100,
    ),
    "_no fraction": (
        {"hour": 9 + 0 * STEPS, "minute": (250 + STEPS) // 300, "second": (250 + STEPS) // 5 % 60},
        5,
    ),
    "_seconds and nanoseconds": ({"secs": 17 * 10**8 + STEPS // 200, "nsecs": STEPS % 200 * 5 * 10**6}, 200),
}
DRIFTING = {
    "temperature": 20 + STEPS / 100,
    "T": 20 + np.abs(X).cumsum() / 100,
    "T_motor": 20 + STEPS // 10 / 10,
    "velocity (mm/s)": 1 + STEPS / 100,
    "level": 2000 + RNG.integers(0, 9, COUNT).cumsum(),
    "": 20 + np.abs(X).cumsum() / 100,
}


NAMED = {
    "a.csv": lambda table, path: table.to_csv(path, index=False),
    "a.mat": lambda table, path: savemat(path, {name: column.to_numpy() for name, column in table.items()}),
    "a.parquet": lambda table, path: table.to_parquet(path),
    "a.npy": lambda table, path: np.save(path, table.to_records(index=False)),
}
UNNAMED = {
    "bare.csv": lambda table, path: table.to_csv(path, index=False, header=False),
    "bare.npy": lambda table, path: np.save(path, table.to_numpy(float)),
}


@pytest.mark.parametrize("kind", CLOCKS)
def test_a_clock_is_no_channel(tmp_path, kind):
    columns, rate = CLOCKS[kind]
    for name, write in (NAMED | UNNAMED if kind.startswith("_") else NAMED).items():
        write(pd.DataFrame(columns | {"acc": X}), tmp_path / name)
        recording = read_recording(tmp_path / name)
        np.testing.assert_array_equal(recording.samples, [X], name)
        assert recording.sample_rate == (rate and pytest.approx(rate, rel=0.02)), name


@pytest.mark.parametrize("sensor", DRIFTING)
@pytest.mark.parametrize("clock", [{}, {"time": STEPS / 100}])
def test_a_sensor_that_drifts_is_a_channel(tmp_path, sensor, clock):
    for name, write in (NAMED if sensor else UNNAMED).items():
        write(pd.DataFrame(clock | {sensor: DRIFTING[sensor], "acc": X}), tmp_path / name)
        np.testing.assert_allclose(read_recording(tmp_path / name, [0, 1]).samples, [DRIFTING[sensor], X])


def test_a_split_clock_may_count_tenths(tmp_path):
    np.save(tmp_path / "a.npy", np.c_[9 + 0 * STEPS, 3 + 0 * STEPS, STEPS // 10, STEPS % 10, X])
    assert read_recording(tmp_path / "a.npy").sample_rate == 10


def test_a_ramp_is_the_signal_if_nothing_else_is(tmp_path):
    for name, write in UNNAMED.items():
        write(pd.DataFrame(np.c_[STEPS / 100, STEPS / 8]), tmp_path / name)
        np.testing.assert_array_equal(read_recording(tmp_path / name).samples, [STEPS / 8])


@pytest.mark.parametrize("names", ["time_acc acc time_mic mic", "t1 acc t2 mic", "Time acc Time.1 mic"])
def test_each_signal_takes_the_rate_of_its_own_clock(tmp_path, names):
    table = pd.DataFrame(np.c_[STEPS / 100, X, STEPS / 800, -X], columns=names.split())
    for name, write in (NAMED | UNNAMED).items():
        write(table, tmp_path / name)
        assert [read_recording(tmp_path / name, place).sample_rate for place in (0, 1)] == [100, 800], name
        with pytest.raises(DataError, match="holds 2 signals"):
            read_recording(tmp_path / name)


@pytest.mark.parametrize(
    "times",
    [
        JITTERY_MS + 40 * (STEPS > 200),
        np.where(STEPS < 200, 4, 5).cumsum(),
        RNG.exponential(4, COUNT).cumsum(),
    ],
)
def test_jitter_excuses_no_gap_and_no_other_step(tmp_path, times):
    pd.DataFrame({"time_ms": times, "acc": X}).to_csv(tmp_path / "a.csv", index=False)
    assert read_recording(tmp_path / "a.csv").uneven


@pytest.mark.parametrize(
    ("column", "tags"),
    [
        ("kind", np.tile(["P:", "Q:", "R:", "S:"], 100)),
        ("from", RNG.choice(["acc", "gyro"], COUNT)),
        ("sensor", np.repeat(["left", "right"] * 10, 20)),
        ("sensor_id", RNG.choice([3, 7, 9], COUNT)),
        ("channel", np.tile([1, 2], 200)),
    ],
)
def test_sensors_that_take_turns_are_refused_with_their_column(tmp_path, column, tags):
    table = pd.DataFrame({"time": STEPS / 100, column: tags, "value": X})
    for name in ("a.csv", "a.parquet"):
        NAMED[name](table, tmp_path / name)
        with pytest.raises(DataError, match=f"several sensors, which column {column} tells apart"):
            read_recording(tmp_path / name, "value")
    if column == "kind":
        UNNAMED["bare.csv"](table, tmp_path / "bare.csv")
        with pytest.raises(DataError, match=r"column 2 tells apart \(P:, Q:, R:, S:\)"):
            read_recording(tmp_path / "bare.csv")
    np.savez(tmp_path / "a.npz", **{column: tags, "value": X})
    with pytest.raises(DataError, match=f"column {column} tells apart"):
        read_recording(tmp_path / "a.npz", "value")


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize(("column", "tags"), [("variable", ["x", "y", "z"]), ("channel", [1, 2, 3])])
def test_sensors_that_stand_below_each_other_are_refused(tmp_path, name, column, tags):
    table = pd.DataFrame({column: np.repeat(tags, 10 * COUNT), "value": np.tile(X, 30)})
    NAMED[name](table, tmp_path / name)
    with pytest.raises(DataError, match=rf"column {column} tells apart \({tags[0]}, {tags[1]}, {tags[2]}\)"):
        read_recording(tmp_path / name, "value")
    NAMED[name](table[: 10 * COUNT], tmp_path / name)
    assert read_recording(tmp_path / name, "value").samples.shape == (1, 10 * COUNT)


@pytest.mark.parametrize(
    "other", [np.where(STEPS % 50, "ok", "warn"), np.repeat(["off", "on"], 200), STEPS % 2]
)
def test_a_status_or_a_digital_channel_is_no_tag(tmp_path, other):
    for name in ("a.csv", "bare.csv"):
        (NAMED | UNNAMED)[name](pd.DataFrame({"acc": X, "status": other}), tmp_path / name)
        np.testing.assert_array_equal(read_recording(tmp_path / name, 0).samples, [X])
