import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultgraph.datasets import DataError, read_recording
from faultgraph.datasets.readers import rows

VALUES = np.random.default_rng(0).normal(size=(300, 2)).round(5)
TIMES = np.arange(300) / 2000
LINES = ["time,a,b", *(f"{t:.4f},{a:.5f},{b:.5f}" for t, (a, b) in zip(TIMES, VALUES, strict=True))]
CLEAN = "\n".join(LINES) + "\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "take.csv"

    def read(text, channel=None):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_recording(path, channel)

    return read


def with_line(number, line):
    return "\n".join([*LINES[: number - 1], line, *LINES[number:]]) + "\n"


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "".join("".join(f"{cell:>12}" for cell in line.split(",")) + "\n" for line in LINES),
    "comma and space": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": "".join(
        ",".join(f'"{cell.replace(".", ",")}"' for cell in line.split(",")) + "\n" for line in LINES
    ),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "two trailing separators": CLEAN.replace("\n", ",,\n"),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "excel unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "latin-1 title": ("Prüfstand 3, 20 °C\n" + CLEAN).encode("latin-1"),
    "titles": "Rig 7,,\n2024-03-01,,\nGain,10,10\n,,\n" + CLEAN,
    "unit row": with_line(1, "time,a,b\ns,m/s²,g"),
    "dashes for units": with_line(1, "time,a,b\n,-,-"),
    "units in names": with_line(1, "Time [s],a (g),b (g)"),
    "upper case": CLEAN.upper(),
    "numpy header": "# " + CLEAN.replace(",", " "),
    "empty rows": with_line(50, "\n,,\n   \n" + LINES[49]) + ",,\n\n",
    "comment": with_line(50, "# checked\n" + LINES[49]),
    "no final newline": CLEAN.strip(),
    "minus signs": CLEAN.replace("-", "−"),
    "remarks": with_line(7, LINES[6] + ",bump"),
    "label column": "".join(f"{'healthy' if n else 'state'},{line}\n" for n, line in enumerate(LINES)),
    "pandas index": pd.read_csv(io.StringIO(CLEAN)).to_csv(),
    "time last": pd.read_csv(io.StringIO(CLEAN))[["b", "a", "time"]].to_csv(index=False),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_every_way_of_saving_gives_the_same_recording(read, text):
    recording = read(text, ["a", "b"])
    np.testing.assert_array_equal(recording.samples, VALUES.T)
    assert recording.sample_rate == 2000


ONE_COLUMN = "".join(f"{value}\n" for value in VALUES[:, 0])
ONE_SIGNAL = {
    "bare": ONE_COLUMN,
    "byte-order mark": ONE_COLUMN.encode("utf-8-sig"),
    "decimal commas": ONE_COLUMN.replace(".", ","),
    "named, decimal commas": "a\n" + ONE_COLUMN.replace(".", ","),
    "numbers among the titles": "Logger\n2020-01-05\n20480\n1\nPoints: 300\nData\n" + ONE_COLUMN,
    "one row": ONE_COLUMN.strip().replace("\n", ",") + "\n",
    "pandas series": pd.Series(VALUES[:, 0]).to_csv(),
    "unnamed time": "".join(f"{t}\t{value}\n" for t, value in zip(TIMES, VALUES[:, 0], strict=True)),
}


@pytest.mark.parametrize("text", ONE_SIGNAL.values(), ids=ONE_SIGNAL)
def test_one_signal_needs_no_name(read, text):
    np.testing.assert_array_equal(read(text).samples, VALUES.T[:1])


def test_pandas_column_numbers_are_no_sample(read):
    np.testing.assert_array_equal(read(pd.DataFrame(VALUES).to_csv(index=False), [0, 1]).samples, VALUES.T)


def test_decimal_commas_after_a_long_silence(read):
    assert read("a;b\n" + "0;0\n" * 3000 + "0,5;1,5\n", "b").samples[0, -1] == 1.5


def test_whole_counts_in_two_columns(read):
    assert read("a,b\n12,345\n13,456\n11,300\n", "b").samples.tolist() == [[345, 456, 300]]


REFUSED = {
    "NaN": (with_line(9, "0.0035,nan,0.1"), "point 8 of a is NaN"),
    "NaN in the first row": (with_line(2, "0.0000,NaN,0.1"), "point 1 of a is NaN"),
    "infinity": (with_line(9, "0.0035,inf,0.1"), "point 8 of a is infinite"),
    "empty cell": (with_line(9, "0.0035,,0.1"), r"line 9 has no value \(NaN\) in column 2"),
    "spreadsheet error": (with_line(200, "0.0990,#DIV/0!,0.1"), "line 200 has no value"),
    "text": (with_line(3, "0.0005,oops,0.1"), "line 3 has 'oops' in column 2"),
    "cut between cells": (CLEAN[: CLEAN.rindex(",")], "line 301 has 2 of 3 values.*cut short"),
    "cut within a number": (CLEAN[:-3], "line 301 is cut short"),
    "spoilt first row": (with_line(2, "about 0.0,0.5,0.1"), "line 2 has 'about 0.0'"),
    "spoilt first row beside a label": (
        "a,b,state\nabout 0.5,0.1,ok\n" + "0.5,0.1,ok\n" * 5,
        "line 2 has 'about",
    ),
    "totals": (CLEAN + "Total,1.5,2.5\n", "line 302 has 'Total'"),
    "extra value": (with_line(9, "0.0035,0,5,0.1"), "line 9 has 4 values"),
    "other decimal mark": (
        with_line(9, "0.0035,1!234,0.1").translate(str.maketrans(",.!", ";,.")),
        "'1.234'",
    ),
    "thousands": ("a;b\n999;1\n1,234;2\n2,500;3\n", "thousands separator"),
    "commas for both": ("a,b\n1,25,3,05\n1,75,3,15\n2,25,3,25\n", "both its separator and its decimal"),
    "one number or two": ("12,345\n17,456\n11,300\n", "one number or two"),
    "spectrum": (with_line(1, "Frequency (Hz),a,b"), "is a spectrum"),
    "header only": ("time,a,b\n", "no rows of numbers"),
    "empty": ("", "is empty"),
    "binary": (bytes(4000), "is binary"),
    "segments in rows": ("\n".join([",".join(["0.5"] * 1024)] * 5), "one column per channel"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_faults_are_refused_with_their_cause(read, text, message):
    with pytest.raises(DataError, match=f"take.csv: .*{message}"):
        read(text, "a")


def test_several_signals_are_listed(read):
    with pytest.raises(DataError, match=r"holds 2 signals.*: a, b\."):
        read(CLEAN)
    with pytest.raises(DataError, match=r"no channel 'c'. It has: a, b\."):
        read(CLEAN, "c")


def timed(header, times):
    return header + "\n" + "".join(f"{time},{np.sin(n):.3f}\n" for n, time in enumerate(times))


STEPS = np.arange(2400)
MOMENTS = pd.date_range("2024-03-01 23:59:59", periods=2400, freq="500us")


@pytest.mark.parametrize(
    ("header", "times", "rate"),
    [
        ("Zeit (ms),a", STEPS / 12.8, 12800),
        ("time_us,a", STEPS * 125, 8000),
        ("t,a\nms,g", STEPS * 2, 500),
        ("time,a", (STEPS / 12000).round(4), 12000),
        ("time,a", (7 + STEPS / 65536).round(12), 65536),
        ("timestamp,a", 1_700_000_000_000 + 2 * STEPS, 500),
        ("when,a", MOMENTS.strftime("%Y-%m-%d %H:%M:%S.%f"), 2000),
        ("time,a", STEPS, None),
        ("index,a", STEPS, None),
        ("# Sample rate: 25.6 kHz\nindex,a", STEPS, 25600),
        ("# fs = 12000\nindex,a", STEPS, 12000),
        ("Sample rate,12000,12000\nindex,a", STEPS, 12000),
        ("Sample rate: 12,000 Hz\nindex,a", STEPS, None),
        ("Sample rate: 25.600 kHz\nindex,a", STEPS, 25600),
        ("dt,0.0001\nindex,a", STEPS, 10000),
        ("Frequency Limit,2000\nindex,a", STEPS, None),
    ],
)
def test_rate(read, header, times, rate):
    recording = read(timed(header, times))
    assert (recording.sample_rate, recording.uneven) == (rate, False)


@pytest.mark.parametrize("times", [STEPS / 1000 + 0.5 * (STEPS > 900), STEPS % 1200 / 1000])
def test_times_with_a_gap_or_a_restart_give_no_rate(read, times):
    recording = read(timed("time,a", times))
    assert (recording.sample_rate, recording.uneven) == (None, True)


def test_pieces_join_up_and_keep_line_numbers(read, monkeypatch):
    monkeypatch.setattr(rows, "PIECE_BYTES", 700)
    monkeypatch.setattr(rows, "IRREGULAR_PIECE_BYTES", 101)
    monkeypatch.setattr(rows, "BY_LINE_BYTES", 20)
    monkeypatch.setattr(rows, "HEAP_BYTES", 0)
    for name in ("windows", "old mac", "empty rows", "aligned", "remarks"):
        recording = read(SAME[name], ["a", "b"])
        np.testing.assert_array_equal(recording.samples, VALUES.T)
        assert recording.sample_rate == 2000
    for number in range(250, 260):
        with pytest.raises(DataError, match=f"line {number} has 'x'"):
            read(with_line(number, "0.1,x,0.1").replace("\n", "\r\n"), "a")


@settings(max_examples=150)
@given(
    shape=st.tuples(st.integers(3, 40), st.integers(1, 4)),
    scale=st.sampled_from([1e-6, 1.0, 1e4]),
    style=st.sampled_from([".6f", ".4e", "+.5E", ".9g"]),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    titles=st.lists(st.sampled_from(["Rig B", "", "% by hand", "Speed: 1500 rpm", "Gain = 2.5"]), max_size=3),
    units=st.booleans(),
    trailing=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_table_reads_back(
    read, shape, scale, style, dialect, titles, units, trailing, line_end, encoding
):
    separator, decimal = dialect
    values = np.random.default_rng(shape).normal(0, scale, shape)
    cells = [[format(value, style) for value in row] for row in values]
    names = [f"é{column}" for column in range(shape[1])]
    table = [
        names,
        *[["m/s²"] * shape[1]] * units,
        *([cell.replace(".", decimal) for cell in row] for row in cells),
    ]
    lines = [*titles, *(separator.join(row) + separator * trailing for row in table)]
    recording = read(line_end.join([*lines, ""]).encode(encoding), names)
    np.testing.assert_array_equal(recording.samples, np.array(cells, float).T)


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from([*',;\t "\n\r.-e#%:/\0', "1", "0", "25", "0.5", "time", "nan", "x", "é"]), max_size=40
    ),
    st.sampled_from(["", "time,a\n0,1.5\n", "1.5\n2.5\n"]),
)
def test_any_text_is_read_or_refused_for_a_reason(read, pieces, start):
    try:
        recording = read(start + "".join(pieces), 0)
    except DataError as error:
        assert "damaged or not a" not in str(error)
    else:
        assert recording.samples.size and np.isfinite(recording.samples).all()
