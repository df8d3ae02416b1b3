"""Writes the docs' tables from stored results.

python tools/pages.py leaderboard                 (from the references in the package)
python tools/pages.py papers GEARBOX SIMULATED_PUMP PUMP LOADS
python tools/pages.py methods ADAPTATION OTHER_METHODS
python tools/pages.py bearings BEARINGS

Each argument is a result folder. A page keeps its prose, and gets new text between its marks.
"""

import re
import sys
from collections.abc import Sequence
from math import isnan, log
from pathlib import Path
from typing import Any

from faultgraph.bench import StudyResults
from faultgraph.bench.report.benchmark import label, scores_plot, scores_table
from faultgraph.bench.report.figures.sheet import figure_style
from faultgraph.bench.report.tables.cells import mean_cell, points
from faultgraph.bench.results.grouping import SAW_TARGET, grouped
from faultgraph.bench.results.store import Store
from faultgraph.bench.statistics import (
    NOT_ENOUGH_EVIDENCE,
    Difference,
    holm_verdicts,
    paired_difference,
    summarise,
)
from faultgraph.bench.suites.entries import SuiteEntry
from faultgraph.bench.suites.references import load_references
from faultgraph.bench.suites.standing import ranked
from faultgraph.bench.suites.suite import Suite
from faultgraph.bench.tables.plain import to_markdown
from faultgraph.bench.tables.table import Cell, Column, Table, table_of, words

DOCS = Path(__file__).parents[1] / "docs"
# Each graph network among the references, with a graph-free network of its input and recipe.
CONTROLS = dict.fromkeys(["sa_lgcn", "gin_st", "gcn", "gat", "chebynet", "gin"], "mlp") | {
    "robust_lgcn": "robust_mlp"
}
# The rivals of each paper's model, with the points by which the paper puts it ahead of them.
SA_LGCN_LEADS = {"cheb_sagpool": "+5.1", "lgcn_topk": "+2.9", "mlp": ""}
GIN_ST_LEADS = {"uwg_gin_st": "+5.1", "wg_gin": "+7.5", "mlp": ""}
CONVERGED = 0.1


def leaderboard() -> dict[str, str]:
    suite = Suite.current().name
    entries = load_references(suite)
    with figure_style([]):
        (DOCS / "ranking.png").write_bytes(scores_plot(suite, entries).sheet.render()[0])
    return leaderboard_tables(suite, entries)


def leaderboard_tables(suite: str, entries: list[SuiteEntry]) -> dict[str, str]:
    named, tasks = {entry.name: entry for entry in entries}, [None, *entries[0].correct]
    leader, *others = (entry for entry in ranked(entries) if entry.score())
    # Any model might have led, so the correction counts all pairs.
    gaps = judged(
        [one.less(leader) for one in others], "better", "WORSE", len(others) * (len(others) - 1) // 2
    )
    pairs = {graph: control for graph, control in CONTROLS.items() if graph in named}
    gains = holm_verdicts([named[g].less(named[c], task) for g, c in pairs.items() for task in tasks])
    cells = iter(Cell(points(gain.difference), best=gain.verdict != NOT_ENOUGH_EVIDENCE) for gain in gains)
    lines = [[next(cells) for _ in tasks] for _ in pairs]
    columns = [
        Column(task or "Score", own) for task, own in zip(tasks, zip(*lines, strict=True), strict=True)
    ]
    return {
        "scores": compact(scores_table(suite, entries)),
        "leader": table(
            ["Model", f"Less {leader.name}"],
            [[label(one), gap] for one, gap in zip(others[:5], gaps, strict=False)],
        ),
        "graph": compact(Table("", "", [words("Model", (f"{g} − {c}" for g, c in pairs.items())), *columns])),
    }


def methods(main: StudyResults, others: StudyResults) -> dict[str, str]:
    datasets, lines = list(main.manifest.datasets), []
    for model, rows in grouped(main.manifest.rows, lambda row: row.model).items():
        scores = [score(main, dataset=data, model=model) for data in datasets]
        lines.append([model + SAW_TARGET * rows[0].saw_target, *scores])
    pairs = 100 * others.table.pivot_table("accuracy", ["train_on", "test_on"], "method", sort=False)
    gains = pairs.drop(columns="erm").sub(pairs["erm"], axis=0)
    changes = [
        [name + SAW_TARGET, *(f"{v:+.1f}" for v in (own.mean(), own.min(), own.max()))]
        for name, own in gains.items()
    ]
    return {
        "main": table(["", *datasets], lines),
        "others": table(["", "Mean", "Worst pair", "Best pair"], changes),
        "method": method(main, others),
    }


def bearings(results: StudyResults) -> dict[str, str]:
    rigs = dict.fromkeys(row.test_on for row in results.manifest.rows if row.split == "rig")
    columns = {rig: ({"test_on": rig}, "balanced_accuracy") for rig in rigs}
    columns |= {
        "Mean": ({"split": "rig"}, "balanced_accuracy"),
        "Unseen bearings": ({"split": "specimen"}, "auroc"),
    }
    lines = [
        [
            model,
            *(
                mean_cell(summarise(results, select(results, **scope, model=model), measure)).text
                for scope, measure in columns.values()
            ),
        ]
        for model in results.manifest.models
    ]
    return {"studies": table(["Model", *columns], lines), "method": method(results)}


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
    return f"{100 * found.mean:.1f} ({100 * found.low:.0f}–{100 * found.high:.0f})"


def difference(results: StudyResults, first: dict[str, str], second: dict[str, str]) -> Difference:
    return paired_difference(results, select(results, **first), select(results, **second))


def judged(changes: list[Difference], better: str, worse: str, unseen: int = 0) -> list[str]:
    """Each difference with its interval, and a verdict after Holm's correction for all of them."""
    cells = []
    for change in holm_verdicts(changes, unseen):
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
        f"with torch {versions['torch']}."
    )


def table(headers: list[str], lines: list[list[Any]]) -> str:
    return compact(table_of(headers, lines))


def compact(content: Table) -> str:
    """A table as Markdown without padding."""
    return re.sub(r"-{3,}", "--", re.sub(" {2,}", " ", to_markdown(content)))


def write(name: str, parts: dict[str, str]) -> None:
    """Puts `parts` between their marks in a page, and leaves its other marks as they are."""
    page = DOCS / f"{name}.md"
    text = page.read_text("utf-8")
    for mark, content in parts.items():
        before, start, rest = text.partition(f"<!-- generated: {mark} -->\n")
        text = f"{before}{start}{content}\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text, "utf-8")


def main(name: str, *folders: str) -> None:
    pages: dict[str, Any] = {page.__name__: page for page in [leaderboard, papers, methods, bearings]}
    write(name, pages[name](*map(StudyResults, folders)))


if __name__ == "__main__":
    main(*sys.argv[1:])
