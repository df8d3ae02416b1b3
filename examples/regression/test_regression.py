"""The regression gate as a test. It trains afresh, since a cached training is not timed again.

Write the baseline once, commit it, and write it again after a wanted change:

faultgraph run study.toml --out results --fresh
faultgraph baseline results --out baseline.json
"""

from pathlib import Path

from faultgraph.bench import run
from faultgraph.bench.gate import assert_no_regression

HERE = Path(__file__).parent


def test_no_model_got_worse(tmp_path):
    run(HERE / "study.toml", out=tmp_path, fresh=True, report=False)
    assert_no_regression(HERE / "baseline.json", tmp_path)
