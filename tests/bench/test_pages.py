"""tools/pages.py, on made-up results in the shape of the published studies."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from faultgraph.bench.results.store import Store
from faultgraph.bench.suites.references import load_references

ROOT = Path(__file__).parents[2]
TOOL = runpy.run_path(str(ROOT / "tools/pages.py"))


@pytest.fixture
def study(make_results):
    def make(accuracies, **options):
        results = make_results(accuracies, seeds=2, **{"snrs": [None, -4]} | options)
        results.manifest.environment["versions"]["torch"] = "2"
        return results

    return make


def marks(page):
    return set(re.findall(r"<!-- generated: (\S+) -->", (ROOT / f"docs/{page}.md").read_text("utf-8")))


def test_the_leaderboard_page_is_that_of_the_shipped_references():
    parts = TOOL["leaderboard_tables"]("v1", load_references("v1"))
    page = (ROOT / "docs/leaderboard.md").read_text("utf-8")
    assert set(parts) == marks("leaderboard")
    assert [name for name, text in parts.items() if text not in page] == []


def test_a_claim_is_judged_only_where_every_run_has_converged(study):
    def trained(accuracies):
        results = study(accuracies, recordings_per_class=25, snrs=[None])
        store = Store(results.folder)
        for row in results.manifest.rows:
            record, stuck = store.load(row.runs[0]), row.model == "mlp" and row.seed == 1
            record.arrays["curve/train_loss"] = np.geomspace(1.4, 0.2 if stuck else 0.01, 20)
            store.save(row.runs[0], record)
        return results

    sa = trained({"sa_lgcn": 1.0, "cheb_sagpool": 0.3, "lgcn_topk": 1.0, "mlp": 0.3})
    gin = trained({"gin_st": 0.3, "uwg_gin_st": 0.3, "wg_gin": 1.0, "mlp": 1.0})
    parts = TOOL["papers"](sa, gin)
    assert set(parts) == marks("papers")
    assert re.search(r"\+70.0 \(.*\): HOLDS \| +\+0.0 \([^:]*\) +\| +\+70.0: untested", parts["sa"])
    assert re.search(r"-70.0 \(.*\): REVERSED \| +-70.0: untested", parts["gin"])


def test_the_methods_page_marks_who_saw_the_target(study):
    results = study({"erm": 0.5, "mmd": 0.9}, snrs=[None])
    for row in results.manifest.rows:
        row.saw_target, row.method = row.model == "mmd", row.model
    parts = TOOL["methods"](results, results)
    assert set(parts) == marks("methods")
    assert re.search(r"\| erm \| 50.0 .*\n\| mmd§ \| 90.0 ", parts["main"])
    assert "| mmd§ | +40.0 | +40.0 | +40.0 |" in parts["others"]
