import random
from itertools import product

import pytest

from faultgraph.bench.errors import UsageError
from faultgraph.bench.results.grouping import RowKey, group_rows, pair_rows


def rows_of(models, seeds=(0, 1), **fields):
    return [
        RowKey(dataset="d", split="time", train_on=task, test_on=task, model=model, seed=seed, **fields)
        for model, task, seed in product(models, "ab", seeds)
    ]


def test_corruptions_at_one_snr_are_scenarios_of_their_own():
    kinds = [{}, {"corruption": "white", "snr_db": 0}, {"corruption": "pink", "snr_db": 0}]
    groups = group_rows([row for kind in kinds for row in rows_of("mn", **kind)])
    assert list(map(str, groups)) == ["d, time", "d, time, 0 dB", "d, time, pink, 0 dB"]
    assert list(groups.values())[1] == {("m", ""): [8, 9, 10, 11], ("n", ""): [12, 13, 14, 15]}


def test_rows_are_paired_by_task_and_seed_in_any_order():
    first, second = rows_of("m"), rows_of("n", corruption="pink", snr_db=0)
    shuffled = random.Random(0).sample(second, len(second))
    assert pair_rows(first[::-1], shuffled, lambda row: row) == list(zip(first, second, strict=True))
    with pytest.raises(UsageError, match="same tasks and seeds"):
        pair_rows(first, rows_of("n", seeds=(0, 2)), lambda row: row)
