"""Large text files against pyarrow's own CSV reader, and loading from the cache.

pytest tests/benchmarks/test_data_speed.py -s
"""

import shutil
import time
from statistics import median

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

from faultgraph.datasets import load_dataset, read_recording

ROWS, REPEATS, ROUNDS = 50_000, 60, 5
# Separator, decimal mark, columns, the columns read, and what ends each row.
TABLES = {
    "commas, all of 8 columns": (",", ".", 8, range(8), "\n"),
    "tabs, 1 of 8 columns, trailing tab": ("\t", ".", 8, [1], "\t\r\n"),
    "semicolons and decimal commas, 4 columns": (";", ",", 4, range(4), "\n"),
    "one column": (",", ".", 1, [0], "\n"),
}


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTGRAPH_CACHE", str(tmp_path / "cache"))
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(("separator", "decimal", "width", "columns", "end"), TABLES.values(), ids=TABLES)
def test_text(benchmark, scratch, request, separator, decimal, width, columns, end):
    values = np.random.default_rng(0).normal(size=(ROWS, width))
    rows = "".join(separator.join(f"{value:.6f}" for value in row) + end for row in values).replace(
        ".", decimal
    )
    path = scratch / "rig/healthy/take.csv"
    path.parent.mkdir(parents=True)
    header = separator.join(f"c{column}" for column in range(width)) + end
    path.write_bytes((header + rows * (REPEATS * 8 // width)).encode())
    names = [f"c{column}" for column in columns]

    def arrow():
        # It is told the layout and the types, and converts only the same columns.
        types = dict.fromkeys(names, pa.float64())
        convert = csv.ConvertOptions(column_types=types, include_columns=names, decimal_point=decimal)
        return csv.read_csv(
            path, parse_options=csv.ParseOptions(delimiter=separator), convert_options=convert
        )

    def read():
        return read_recording(path, names)

    def first_load():
        return load_dataset(scratch / "rig", channels=names)

    np.testing.assert_array_equal(read().samples[-1], arrow()[names[-1]])
    rounds = []
    for _ in range(ROUNDS):
        shutil.rmtree(scratch / "cache", ignore_errors=True)
        rounds.append([seconds(function) for function in (arrow, read, first_load)])
    peer, reading, loading = map(median, zip(*rounds, strict=True))
    benchmark.extra_info.update(pyarrow_s=peer, read_ratio=reading / peer, first_load_ratio=loading / peer)
    print(
        f"\n{request.node.callspec.id}: {path.stat().st_size / 1e6:.0f} MB, pyarrow {peer:.2f} s, "
        f"read_recording {reading / peer:.2f}x, first load_dataset {loading / peer:.2f}x"
    )
    benchmark.pedantic(first_load, rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("name", ["cwru", "pump_cavitation"])
def test_second_load(benchmark, real_data, name):
    load_dataset(name)
    assert benchmark.pedantic(load_dataset, [name], rounds=20).recordings
