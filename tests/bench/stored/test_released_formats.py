"""What faultgraph 0.1.0 stored, from generated tones. These files must stay as they are, and keep opening."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from faultgraph.bench import load_model, load_results, write_report
from faultgraph.bench.gate import compare_results

V1 = Path(__file__).with_name("v1")


def test_a_result_folder_gives_its_table_and_a_report(tmp_path):
    written, read = pd.read_csv(V1 / "study/results.csv"), load_results(V1 / "study")
    columns = ["model", "seed", "snr_db", "accuracy", "macro_f1", "calibration_error", "train_s", "infer_ms"]
    pd.testing.assert_frame_equal(read[columns], written[columns])
    assert "sa_lgcn" in write_report(shutil.copytree(V1 / "study", tmp_path / "study")).read_text("utf-8")


def test_a_baseline_equals_its_study():
    findings = compare_results(V1 / "baseline.json", V1 / "study").findings
    assert [finding.verdict for finding in findings if finding.measure == "accuracy"] == ["identical"] * 4


def test_a_profile_can_be_compared():
    [finding] = compare_results(V1 / "profile.json", V1 / "profile.json").findings
    assert (finding.where, finding.verdict) == ("mlp inference batch=1", "within margin")


def test_a_saved_model_diagnoses():
    model, noise = load_model(V1 / "model"), np.random.default_rng(1).normal(0, 0.5, 960)
    labels = [model.diagnose(np.sin(2 * np.pi * f * np.arange(960)) + noise, 1000).label for f in (0.1, 0.3)]
    assert labels == ["healthy", "worn"]
