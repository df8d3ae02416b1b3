"""Writes the figures of docs/leaderboard.md, docs/papers.md and docs/robust.md from stored results.

python tools/pages.py leaderboard LEADERBOARD
python tools/pages.py papers SA_PAPER SA_LOADS GIN_PAPER GIN_LOADS LONG_PAPER LONG_LOADS
python tools/pages.py robust CWRU_TRANSFER SIMULATED_SPEEDS

Each argument is a result folder. A page keeps its prose, and gets new text between its marks.
"""

import re
import sys
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple

from faultgraph.bench import StudyResults
from faultgraph.bench.results.grouping import grouped
from faultgraph.bench.statistics import Difference, holm_verdicts, paired_difference, summarise
from faultgraph.bench.tables.plain import to_markdown
from faultgraph.bench.tables.table import table_of

DOCS = Path(__file__).parents[1] / "docs"
CLEAN, NOISY = {"corruption": ""}, {"corruption": "white"}
PROTOCOLS = ["Papers' protocol", "Across loads"]
ABLATIONS = {
    "no_edges": "The graph's edges",
    "no_features": "The robust input, for fft",
    "no_speed": "Changes of speed",
    "no_gain": "Changes of gain",
    "no_noise": "Noise in training",
}
REPLACEMENTS = {"robust_mlp": "The network, for mlp", "robust_wdcnn": "Input and network, for wdcnn"}


class Claim(NamedTuple):
    """In `study`, the rows that `better` selects should beat those of `worse` by `paper` points."""

    text: str
    paper: str
    study: str
    better: dict[str, str]
    worse: dict[str, str]


def _sa_lgcn(text: str, paper: str, other: str) -> list[Claim]:
    return [
        Claim(
            f"{text}, {name} input",
            gain,
            "sa",
            *({"model": m, "input": name.lower()} for m in ("sa_lgcn", other)),
        )
        for name, gain in [("time", paper), ("FFT", "")]
    ]


def _gin_st(text: str, paper: str, study: str, scope: dict[str, str], **worse: str) -> Claim:
    return Claim(text, paper, study, scope | {"model": "gin_st", "input": "fft"}, scope | worse)


CLAIMS = [
    *_sa_lgcn("Legendre over Chebyshev", "+5.1", "cheb_sagpool"),
    *_sa_lgcn("Self-attention over Top-K", "+2.9", "lgcn_topk"),
    *_sa_lgcn("SA-LGCN over the CNN", "+13.0", "cnn"),
    *_sa_lgcn("SA-LGCN over no graph", "", "mlp"),
    _gin_st("Weighted over unweighted edges", "+5.1", "long", CLEAN, model="uwg_gin_st"),
    _gin_st("Attention readout over plain GIN", "+7.5", "long", CLEAN, model="wg_gin"),
    _gin_st("FFT over time input", "a plot", "gin", CLEAN, model="gin_st", input="time"),
    _gin_st("GIN-ST over the CNN", "+4.5", "gin", CLEAN, model="cnn"),
    _gin_st("GIN-ST over no graph", "", "long", CLEAN, model="mlp"),
    _gin_st("Under noise, GIN-ST over GIN", "a plot", "long", NOISY, model="gin"),
    _gin_st("Under noise, GIN-ST over the CNN", "a plot", "gin", NOISY, model="cnn"),
]


def leaderboard(results: StudyResults) -> dict[str, str]:
    models = [name for name in results.manifest.models if name not in ABLATIONS]
    parts = {"method": method(results)}
    for dataset, rows in grouped(results.manifest.rows, lambda row: row.dataset).items():
        columns = {
            scenario.split
            + ("" if scenario.snr_db is None else f", {scenario.snr_db:g} dB"): scenario._asdict()
            for scenario in grouped(rows, lambda row: row.scenario)
        }
        lines = [
            [model, *(score(results, **one, model=model) for one in columns.values())] for model in models
        ]
        sizes = [summarise(results, select(results, **one, model=models[0])) for one in columns.values()]
        lines.append(["Test samples", *(str(size.test_samples) for size in sizes)])
        lines.append(["Independent units", *(f"{size.units} {size.unit}s" for size in sizes)])
        parts[dataset] = table(["Model", *columns], lines)

    transfer, changed = {"dataset": "cwru", "split": "transfer"}, ABLATIONS | REPLACEMENTS
    changes = [
        difference(results, *(transfer | noise | {"model": model} for model in (name, "robust_lgcn")))
        for name in changed
        for noise in (CLEAN, NOISY)
    ]
    cells = judged(changes, "BETTER", "WORSE")
    lines = [[part, *cells[2 * i : 2 * i + 2]] for i, part in enumerate(changed.values())]
    return parts | {"ablation": table(["Taken away", "Change, clean", "Change, under noise"], lines)}


def papers(*studies: StudyResults) -> dict[str, str]:
    stored = {"sa": studies[:2], "gin": studies[2:4], "long": studies[4:]}
    changes = [difference(results, c.better, c.worse) for c in CLAIMS for results in stored[c.study]]
    cells = judged(changes, "HOLDS", "REVERSED")
    epochs = {study: pair[0].manifest.rows[0].settings["epochs"] for study, pair in stored.items()}
    lines = [[c.text, c.paper, epochs[c.study], *cells[2 * i : 2 * i + 2]] for i, c in enumerate(CLAIMS)]
    parts = {"method": method(*studies), "claims": table(["Claim", "Paper", "Epochs", *PROTOCOLS], lines)}
    inputs, noise = {"time": {"input": "time"}, "FFT": {"input": "fft"}}, {"clean": CLEAN, "noise": NOISY}
    return parts | {
        name: accuracies(pair, inputs if name == "sa" else noise) for name, pair in stored.items()
    }


def accuracies(pair: tuple[StudyResults, ...], scopes: dict[str, dict[str, str]]) -> str:
    manifest = pair[0].manifest
    lines = [
        [
            f"{contender}{'' if manifest.models[contender.model].faithful else ' (stand-in)'}",
            *(
                score(results, **scope, **contender._asdict())
                for results in pair
                for scope in scopes.values()
            ),
        ]
        for contender in grouped(manifest.rows, lambda row: row.contender)
    ]
    return table(["Model", *(f"{protocol}, {name}" for protocol in PROTOCOLS for name in scopes)], lines)


def robust(real: StudyResults, rig: StudyResults) -> dict[str, str]:
    pairs = {"All 12": {}, "The 6 that test on 2 hp or 3 hp": {"test_on": ["2hp", "3hp"]}}
    on_cwru = [
        [name, *(score(real, **scope, **noise, model="robust_lgcn") for noise in (CLEAN, NOISY))]
        for name, scope in pairs.items()
    ]
    speeds = sorted({row.test_on for row in rig.manifest.rows})
    on_rig = [
        [
            model,
            *(f"{100 * summarise(rig, select(rig, model=model, test_on=one)).mean:.1f}" for one in speeds),
            score(rig, model=model),
        ]
        for model in rig.manifest.models
    ]
    return {
        "method": method(real, rig),
        "cwru": table(["Pairs of loads", "Clean", "Test noise at -4 dB"], on_cwru),
        "simulated": table(["Model", *speeds, "Mean"], on_rig),
    }


def select(results: StudyResults, **wanted: Any) -> list[int]:
    """The rows whose fields, or swept values, are as wanted. A list allows any of its values."""
    return [
        number
        for number, row in enumerate(results.manifest.rows)
        if all(
            row.swept.get(key, getattr(row, key)) in (value if isinstance(value, list) else [value])
            for key, value in wanted.items()
        )
    ]


def score(results: StudyResults, **wanted: Any) -> str:
    found = summarise(results, select(results, **wanted))
    if isnan(found.mean):
        return f"{found.failed_seeds} of {found.seeds} seeds failed"
    mark = ", saw target data" * found.saw_target
    return f"{100 * found.mean:.1f} ({100 * found.low:.0f}–{100 * found.high:.0f}){mark}"


def difference(results: StudyResults, first: dict[str, str], second: dict[str, str]) -> Difference:
    return paired_difference(results, select(results, **first), select(results, **second))


def judged(changes: list[Difference], better: str, worse: str) -> list[str]:
    """Each difference with its interval, and a verdict after Holm's correction for all of them."""
    cells = []
    for change in holm_verdicts(changes):
        verdict = {"better": better, "worse": worse}.get(change.verdict, change.verdict)
        shown = f"{100 * change.difference:+.1f} ({100 * change.low:+.1f} to {100 * change.high:+.1f})"
        cells.append(verdict if isnan(change.difference) else f"{shown}: {verdict}")
    return cells


def method(*studies: StudyResults) -> str:
    environment = studies[0].manifest.environment
    hardware, versions = environment["hardware"], environment["versions"]
    seeds = " or ".join(map(str, sorted({results.table["seed"].nunique() for results in studies})))
    commands = "\n".join(results.manifest.command for results in studies)
    return (
        f"```console\n{commands}\n```\n\n{seeds} seeds, on {hardware.get('gpu') or hardware['cpu']} "
        f"({hardware['cores']} cores) with torch {versions['torch']}. Brackets hold "
        "[95% intervals](statistics.md)."
    )


def table(headers: list[str], lines: list[list[Any]]) -> str:
    return to_markdown(table_of(headers, lines))


def main(name: str, *folders: str) -> None:
    page = DOCS / f"{name}.md"
    pages: dict[str, Any] = {"leaderboard": leaderboard, "papers": papers, "robust": robust}
    parts = pages[name](*map(StudyResults, folders))
    marked = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
    text = marked.sub(lambda match: f"{match[1]}{parts[match[2]]}\n{match[3]}", page.read_text("utf-8"))
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
