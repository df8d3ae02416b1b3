"""tools/pages.py, on made-up results in the shape of the published studies."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from faultgraph.bench.results.store import Store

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


def test_the_leaderboard_gives_intervals_units_and_verdicts(study):
    models = dict.fromkeys(["robust_lgcn", *TOOL["ABLATIONS"], *TOOL["REPLACEMENTS"]], 1.0)
    models["no_noise"] = lambda row: 1.0 if row.snr_db is None else 0.3
    parts = TOOL["leaderboard"](study(models, dataset="cwru", split="transfer", recordings_per_class=25))
    assert re.search(r"robust_lgcn +\| +100.0 \(96–100\) \| +100.0 \(96–100\)", parts["cwru"])
    assert "100 recordings" in parts["cwru"]
    assert re.search(r"Noise in training .* not enough evidence \| +-70.0 .*: WORSE", parts["ablation"])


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


def test_the_robust_page_gets_every_part(study):
    loads = study({"robust_lgcn": 0.9}, tasks=[("0hp", "2hp"), ("2hp", "0hp")])
    assert set(TOOL["robust"](loads, loads)) == marks("robust")
