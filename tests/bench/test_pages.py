"""tools/pages.py, on made-up results in the shape of the published studies."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOL = runpy.run_path(str(ROOT / "tools/pages.py"))


@pytest.fixture
def study(make_results):
    def make(accuracies, swept=False, **options):
        """With `swept`, the noisy rows stand for the time input."""
        results = make_results(accuracies, seeds=2, **{"snrs": [None, -4]} | options)
        results.manifest.environment["versions"]["torch"] = "2"
        for row in results.manifest.rows:
            row.settings = {"epochs": 30}
            row.swept = {"input": "time" if row.variant == "input=time" or (swept and row.snr_db) else "fft"}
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


def test_the_papers_and_robust_pages_get_every_part(study):
    sa = study({"sa_lgcn": 1.0} | dict.fromkeys(["cheb_sagpool", "lgcn_topk", "cnn", "mlp"], 0.3), swept=True)
    rivals = dict.fromkeys(["uwg_gin_st", "wg_gin", "cnn", "mlp", "gin"], 1.0)
    gin = study({("gin_st", "input=fft"): 0.3, ("gin_st", "input=time"): 0.3} | rivals)
    parts = TOOL["papers"](sa, sa, gin, gin, gin, gin)
    assert set(parts) == marks("papers")
    assert re.search(r"FFT over time input .* \+0.0 ", parts["claims"])
    assert re.search(r"SA-LGCN over the CNN, time input .* \+70.0 ", parts["claims"])
    assert re.search(r"GIN-ST over the CNN .* -70.0 ", parts["claims"])
    loads = study({"robust_lgcn": 0.9}, tasks=[("0hp", "2hp"), ("2hp", "0hp")])
    assert set(TOOL["robust"](loads, loads)) == marks("robust")
