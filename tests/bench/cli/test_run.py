import json
import subprocess
import sys

import pandas as pd

from faultgraph.bench.cli.flags import read_flags
from faultgraph.models.ops import backend

COLUMNS = (
    "dataset split train_on test_on model input snr_db seed status test_samples accuracy balanced_accuracy "
    "macro_f1 parameters train_s infer_ms backend"
)
TINY = ["--seeds", 1, "--epochs", 2, "--set", "window=64", "--set", "nodes=6", "--jobs", 0]


def test_run_prints_the_table_and_writes_results_and_report(cli, tones, tmp_path):
    import torch

    out = tmp_path / "a" / "b" / "c"
    status, printed, _ = cli(
        "run", "--data", tones, "--models", "gcn,gin_st", "--snr=-4", *TINY, "--out", out
    )
    assert status == 0
    assert all(word in printed for word in ["gcn", "gin_st", "slow", "fast"])
    table = pd.read_csv(out / "results.csv")
    assert set(COLUMNS.split()) <= set(table)
    assert table["snr_db"].isna().sum() == (table["snr_db"] == -4).sum() == 4
    assert set(table["backend"]) == {backend(torch.empty(0))}
    assert json.loads(table["settings"][0])["hidden"] == 1024
    assert (out / "report.html").is_file()


def test_a_failed_run_exits_1(cli, tones, tmp_path):
    arguments = ["--data", tones, "--models", "mlp", "--set", "lr=1e30", "--no-report", "--out", tmp_path]
    status, printed, messages = cli("run", *arguments, *TINY)
    assert status == 1
    assert "failed" in printed
    assert "Diverged" in messages


def test_dry_run_lists_the_runs(cli, tones, tmp_path):
    status, printed, _ = cli("run", "--data", tones, "--models", "gcn", "--set", "k=2,3", *TINY, "--dry-run")
    assert status == 0
    assert "4 runs, of which 0 are stored" in printed


def test_flags_keep_names_as_text_and_read_numbers():
    assignments = ["conditions=010,1.50", "lr = 1e-3, .01", "weighted=false", "sizes=[[1, 2]]"]
    assert read_flags({"snr": "-4,0", "data": None}, assignments) == {
        "snr": [-4, 0],
        "conditions": ["010", "1.50"],
        "lr": [0.001, ".01"],
        "weighted": False,
        "sizes": [[1, 2]],
    }


def test_list_shows_models_data_and_studies(cli):
    status, printed, _ = cli("list")
    assert status == 0
    assert all(word in printed for word in ["sa_lgcn", "stand-in", "cwru", "simulated", "quick"])


def test_help_loads_nothing_heavy():
    script = "import sys, faultgraph.bench.cli; print({'torch', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
