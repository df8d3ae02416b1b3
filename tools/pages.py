"""Writes the figures of docs/leaderboard.md, docs/papers.md and docs/robust.md from stored results.

python tools/pages.py leaderboard LEADERBOARD
python tools/pages.py papers GEARBOX SIMULATED_PUMP PUMP LOADS
python tools/pages.py robust CWRU_TRANSFER SIMULATED_SPEEDS

Each argument is a result folder. A page keeps its prose, and gets new text between its marks.
"""

import re
import sys
from collections.abc import Sequence
from math import isnan, log
from pathlib import Path
from typing import Any

from faultgraph.bench import StudyResults
from faultgraph.bench.results.grouping import grouped
from faultgraph.bench.results.store import Store
from faultgraph.bench.statistics import (
    NOT_ENOUGH_EVIDENCE,
    Difference,
    holm_verdicts,
    paired_difference,
    summarise,
)
from faultgraph.bench.tables.plain import to_markdown
from faultgraph.bench.tables.table import table_of

DOCS = Path(__file__).parents[1] / "docs"
CLEAN, NOISY = {"corruption": ""}, {"corruption": "white"}
ABLATIONS = {
    "no_edges": "The graph's edges",
    "no_features": "The robust input, for fft",
    "no_speed": "Changes of speed",
    "no_gain": "Changes of gain",
    "no_noise": "Noise in training",
}
REPLACEMENTS = {"robust_mlp": "The network, for mlp", "robust_wdcnn": "Input and network, for wdcnn"}


# The rivals of each paper's model, with the points by which the paper puts it ahead of them.
SA_LGCN_LEADS = {"cheb_sagpool": "+5.1", "lgcn_topk": "+2.9", "mlp": ""}
GIN_ST_LEADS = {"uwg_gin_st": "+5.1", "wg_gin": "+7.5", "mlp": ""}
CONVERGED = 0.1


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


def papers(gearbox: StudyResults, *others: StudyResults) -> dict[str, str]:
    return {
        "sa": trial("sa_lgcn", SA_LGCN_LEADS, [gearbox]),
        "gin": trial("gin_st", GIN_ST_LEADS, others),
        "method": method(gearbox, *others),
    }


def trial(model: str, leads: dict[str, str], studies: Sequence[StudyResults]) -> str:
    """The model's accuracy in each scenario and its lead over each rival, judged if both have converged."""
    lines, fair = [["The paper's", "", *leads.values()]], {}
    for results in studies:
        for data, input, snr_db in grouped(results.manifest.rows, lambda r: (r.dataset, r.input, r.snr_db)):
            scope = {"dataset": data, "input": input, "snr_db": snr_db}
            noise = "" if snr_db is None else f", {snr_db:g} dB"
            lines.append([f"{data}, {input}{noise}", score(results, **scope, model=model)])
            for rival in leads:
                change = difference(results, scope | {"model": model}, scope | {"model": rival})
                if converged(results, select(results, **scope, model=[model, rival])):
                    fair[len(lines) - 1, len(lines[-1])] = change
                lines[-1].append(f"{100 * change.difference:+.1f}: untested")
    for (line, place), cell in zip(fair, judged(list(fair.values()), "HOLDS", "REVERSED"), strict=True):
        lines[line][place] = cell.removesuffix(f": {NOT_ENOUGH_EVIDENCE}")
    return table(["Data", model, *(f"Over {rival}" for rival in leads)], lines)


def converged(results: StudyResults, rows: list[int]) -> bool:
    """Whether every run's training loss, over its last tenth, is below `CONVERGED` times that of chance."""
    for row in (results.manifest.rows[number] for number in rows):
        chance = log(len(results.manifest.datasets[row.dataset].classes))
        curves = [Store(results.folder).load(key).arrays["curve/train_loss"] for key in row.runs]
        if not curves or any(c[-max(len(c) // 10, 1) :].mean() > CONVERGED * chance for c in curves):
            return False
    return True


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
        f"with torch {versions['torch']}. Brackets hold "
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
