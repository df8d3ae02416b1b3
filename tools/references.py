"""Rebuild the benchmark's reference results and docs/leaderboard.md: python tools/references.py [DIR]

DIR is the result folder, in which a stopped rebuild resumes.
"""

import logging
import sys
from dataclasses import replace

import pages
from rich.console import Console

from faultgraph.bench.execution.resources import Resources
from faultgraph.bench.suite_runner import SuiteRunner
from faultgraph.bench.suites.entries import entries_of
from faultgraph.bench.suites.references import save_references

NARROW = {"hidden": 128}
MODELS = {
    "sa_lgcn": NARROW | {"method": ["erm", "mmd"]},
    "gin_st": {},
    **dict.fromkeys(["gcn", "gat", "chebynet", "gin", "mlp"], NARROW),
    "cnn": {"hidden": 32},
    "wdcnn": {"input": "time"},
    "transformer": {"hidden": 32, "layers": 2},
    "forest": {},
    "level": {},
    "envelope_rule": {},
    "robust_lgcn": {},
    "robust_mlp": {"model": "mlp", "recipe": "robust_lgcn", "input": "robust"} | NARROW,
    "order_lgcn": {},
}
# The tasks with recordings that shaped a model. The model's own page in the docs says how.
ON_CWRU = ("loads", "noise", "labels", "bearings", "rigs")
DEVELOPED_ON = {
    "sa_lgcn + mmd": (*ON_CWRU, "speeds"),
    **dict.fromkeys(["gin_st", "robust_lgcn", "robust_mlp", "order_lgcn", "envelope_rule"], ON_CWRU),
}


def main(folder: str = "references") -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("faultgraph").setLevel(logging.INFO)
    runner = SuiteRunner(MODELS, {}, folder, Resources(device="cpu", threads=1))
    results = runner.complete("python tools/references.py", Console(stderr=True), report=False)
    suite = results.manifest.suite
    assert suite
    if suite.departures or runner.status.failures:
        sys.exit(
            f"These cannot be the references: {[*suite.departures, *runner.status.failures.values()][0]}"
        )
    entries = [
        replace(one, developed_on=DEVELOPED_ON.get(one.name, ())) for one in entries_of(results, suite)
    ]
    save_references(suite.name, entries, {"models": MODELS, "environment": results.manifest.environment})
    pages.main("leaderboard")


if __name__ == "__main__":
    main(*sys.argv[1:])
