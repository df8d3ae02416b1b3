"""Writes the figures of docs/leaderboard.md and docs/papers.md from stored results.

python tools/pages.py leaderboard LEADERBOARD
python tools/pages.py papers SA_PAPER SA_LOADS GIN_PAPER GIN_LOADS LONG_PAPER LONG_LOADS
python tools/pages.py robust CWRU_TRANSFER SIMULATED_SPEEDS

Each argument is a result folder. A page keeps its prose, and gets new text between its marks.
"""

import re
import sys
from collections.abc import Iterable
from math import isnan
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from tabulate import tabulate

from faultgraph.bench import StudyResults
from faultgraph.bench.statistics import Difference, holm_verdicts, paired_difference, summarise

DOCS = Path(__file__).parents[1] / "docs"
CLEAN, NOISY = "snr_db.isna()", "snr_db.notna()"
ABLATIONS = {
    "no_edges": "The graph's edges",
    "no_features": "The `robust` input, for `fft`",
    "no_speed": "Changes of speed",
    "no_gain": "Changes of gain",
    "no_noise": "Noise in training",
}


class Claim(NamedTuple):
    """Within the rows of `study` that `scope` selects, `better` should beat `worse` by `paper` points."""

    text: str
    paper: str
    study: str
    scope: str
    better: str
    worse: str


def _sa_lgcn(text: str, paper: str, other: str) -> list[Claim]:
    sides = "model == 'sa_lgcn'", f"model == '{other}'"
    return [
        Claim(f"{text}, time input", paper, "sa", "input == 'time'", *sides),
        Claim(f"{text}, FFT input", "", "sa", "input == 'fft'", *sides),
    ]


def _gin_st(text: str, paper: str, scope: str, worse: str, study: str = "gin") -> Claim:
    return Claim(text, paper, study, scope, "model == 'gin_st' and input == 'fft'", worse)


CLAIMS = [
    *_sa_lgcn("Legendre over Chebyshev", "+5.1", "cheb_sagpool"),
    *_sa_lgcn("Self-attention over Top-K", "+2.9", "lgcn_topk"),
    *_sa_lgcn("SA-LGCN over the CNN", "+13.0", "cnn"),
    *_sa_lgcn("SA-LGCN over no graph", "", "mlp"),
    _gin_st("Weighted over unweighted edges", "+5.1", CLEAN, "model == 'uwg_gin_st'", "long"),
    _gin_st("Attention readout over plain GIN", "+7.5", CLEAN, "model == 'wg_gin'", "long"),
    _gin_st("FFT over time input", "a plot", CLEAN, "model == 'gin_st' and input == 'time'"),
    _gin_st("GIN-ST over the CNN", "+4.5", CLEAN, "model == 'cnn'"),
    _gin_st("GIN-ST over no graph", "", CLEAN, "model == 'mlp'", "long"),
    _gin_st("Under noise, GIN-ST over GIN", "a plot", NOISY, "model == 'gin'", "long"),
    _gin_st("Under noise, GIN-ST over the CNN", "a plot", NOISY, "model == 'cnn'"),
]


def leaderboard(folder: str) -> dict[str, str]:
    results = StudyResults(folder)
    models = [name for name in results.manifest.models if name not in ABLATIONS]
    parts = {"method": method([results])}
    for dataset, rows in results.table.groupby("dataset", sort=False):
        columns = {
            f"`{split}`{suffix}": by_split.query(noise)
            for split, by_split in rows.groupby("split", sort=False)
            for suffix, noise in [("", CLEAN), (f", {rows['snr_db'].min():g} dB", NOISY)]
        }
        lines = [[f"`{m}`", *(score(results, c[c["model"] == m]) for c in columns.values())] for m in models]
        lines.append(
            [
                "Test samples",
                *(summarise(results, c[c["model"] == models[0]]).test_samples for c in columns.values()),
            ]
        )
        parts[str(dataset)] = table(lines, ["Model", *columns])

    transfer = results.table.query("dataset == 'cwru' and split == 'transfer'")
    others = ABLATIONS | {
        "robust_mlp": "The network, for `mlp`",
        "robust_wdcnn": "Input and network, for `wdcnn`",
    }
    changes = [
        difference(results, transfer.query(noise), f"model == '{name}'", "model == 'robust_lgcn'")
        for name in others
        for noise in (CLEAN, NOISY)
    ]
    cells = judged(changes, "better", "worse")
    lines = [[part, *cells[2 * i : 2 * i + 2]] for i, part in enumerate(others.values())]
    return parts | {"ablation": table(lines, ["Taken away", "Change, clean", "Change, under noise"])}


def papers(*folders: str) -> dict[str, str]:
    loaded = [StudyResults(folder) for folder in folders]
    stored = {"sa": loaded[:2], "gin": loaded[2:4], "long": loaded[4:]}
    changes = [
        difference(results, results.table.query(scope), better, worse)
        for _, _, study, scope, better, worse in CLAIMS
        for results in stored[study]
    ]
    cells = judged(changes, "holds", "reversed")
    epochs = {study: pair[0].manifest.rows[0].settings["epochs"] for study, pair in stored.items()}
    lines = [[c.text, c.paper, epochs[c.study], *cells[2 * i : 2 * i + 2]] for i, c in enumerate(CLAIMS)]
    parts = {
        "method": method(loaded),
        "claims": table(lines, ["Claim", "Paper", "Epochs", "Papers' protocol", "Across loads"]),
    }
    scopes = {
        "sa": {"time": "sweep == 'input=time'", "FFT": "sweep == 'input=fft'"},
        "gin": {"clean": CLEAN, "noise": NOISY},
        "long": {"clean": CLEAN, "noise": NOISY},
    }
    return parts | {study: accuracies(pair, scopes[study]) for study, pair in stored.items()}


def accuracies(pair: list[StudyResults], scopes: dict[str, str]) -> str:
    columns = {
        f"{protocol}, {name}": (results, results.table.query(scope))
        for protocol, results in zip(["Papers' protocol", "Across loads"], pair, strict=True)
        for name, scope in scopes.items()
    }
    lines = []
    for model, variant, faithful in pair[0].table[["model", "variant", "faithful"]].drop_duplicates().values:
        name = f"`{model}`{'' if faithful else ' (stand-in)'} {variant}".strip()
        scores = [score(r, t[(t["model"] == model) & (t["variant"] == variant)]) for r, t in columns.values()]
        lines.append([name, *scores])
    return table(lines, ["Model", *columns])


def robust(cwru: str, simulated: str) -> dict[str, str]:
    real, rig = StudyResults(cwru), StudyResults(simulated)
    pairs = {
        "All 12": "model == 'robust_lgcn'",
        "The 6 that test on 2 hp or 3 hp": "test_on in ['2hp', '3hp']",
    }
    on_cwru = [
        [name, *(score(real, real.table.query(f"{scope} and {noise}")) for noise in (CLEAN, NOISY))]
        for name, scope in pairs.items()
    ]
    on_rig = [
        [
            f"`{model}`",
            *(f"{100 * a:.1f}" for a in rows.groupby("test_on")["accuracy"].mean()),
            score(rig, rows),
        ]
        for model, rows in rig.table.groupby("model", sort=False)
    ]
    return {
        "method": method([real, rig]),
        "cwru": table(on_cwru, ["Pairs of loads", "Clean", "Test noise at -4 dB"]),
        "simulated": table(on_rig, ["Model", *sorted(set(rig.table["test_on"])), "Mean"]),
    }


def score(results: StudyResults, rows: pd.DataFrame) -> str:
    found = summarise(results, rows)
    if isnan(found.mean):
        return f"{found.failed_seeds} of {found.seeds} seeds failed"
    return f"{100 * found.mean:.1f} ({100 * found.low:.0f}–{100 * found.high:.0f})"


def difference(results: StudyResults, rows: pd.DataFrame, first: str, second: str) -> Difference:
    return paired_difference(results, rows.query(first), rows.query(second))


def judged(changes: list[Difference], above: str, below: str) -> list[str]:
    """Each difference with its interval, and a verdict after Holm's correction for all of them."""
    cells = []
    for change in holm_verdicts(changes):
        verdict = {"better": f"**{above}**", "worse": f"**{below}**"}.get(change.verdict, change.verdict)
        shown = f"{100 * change.difference:+.1f} ({100 * change.low:+.1f} to {100 * change.high:+.1f})"
        cells.append(change.verdict if isnan(change.difference) else f"{shown}: {verdict}")
    return cells


def method(studies: list[StudyResults]) -> str:
    environment = studies[0].manifest.environment
    hardware, versions = environment["hardware"], environment["versions"]
    seeds = " or ".join(map(str, sorted({results.table["seed"].nunique() for results in studies})))
    commands = "\n".join(results.manifest.command for results in studies)
    return (
        f"```console\n{commands}\n```\n\n{seeds} seeds, on {hardware.get('gpu') or hardware['cpu']} "
        f"({hardware['cores']} cores) with torch {versions['torch']}. Brackets hold "
        "[95% intervals](statistics.md)."
    )


def table(lines: Iterable[list[object]], headings: list[str]) -> str:
    return str(tabulate(lines, headings, tablefmt="github", disable_numparse=True))


def main(name: str, *folders: str) -> None:
    page = DOCS / f"{name}.md"
    parts = {"leaderboard": leaderboard, "papers": papers, "robust": robust}[name](*folders)
    marked = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
    text = marked.sub(lambda match: f"{match[1]}{parts[match[2]]}\n{match[3]}", page.read_text("utf-8"))
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
