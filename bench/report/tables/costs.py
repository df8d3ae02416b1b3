"""Tables of what the runs cost, and of those that failed."""

from faultgraph.bench.report.scenarios import Contender, Scenario, Selection, marks, task_name
from faultgraph.bench.report.tables.cells import busy_notes, device_column, model_column, time_column
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.tables.table import Column, Table, measured, number, words
from faultgraph.bench.tables.text import count

_TIMES = {"Prepare (s)": "preprocess_s", "Train (s)": "train_s", "Latency (ms)": "infer_ms"}


def cost_table(scenario: Scenario) -> Table:
    contenders = scenario.contenders
    columns = [
        model_column(contenders),
        Column("Parameters", [number(c.summary("parameters").mean, ",.0f") for c in contenders]),
        Column("MFLOPs", [measured(c.summary("flops").mean / 1e6) for c in contenders]),
        *(time_column(header, contenders, measure) for header, measure in _TIMES.items()),
        Column("Memory (MB)", [measured(c.summary("peak_memory_mb").mean) for c in contenders]),
        *device_column(contenders),
    ]
    notes = [
        "MFLOPs: millions of operations in the network's products and convolutions, for one sample.",
        "Latency: from one raw sample to its logits. Memory: tensors at the peak of training.",
        *busy_notes(contenders),
    ]
    if device_column(contenders):
        notes.append("Times on different devices cannot be compared.")
    if (jobs := max(scenario.values("jobs"), default=1)) > 1:
        notes.append(f"Up to {jobs} runs trained at once.")
    caption = f"Size and cost of one run: {scenario.title()}."
    return Table(scenario.stem("cost"), caption, columns, notes + marks(contenders))


def failures_table(results: StudyResults) -> Table | None:
    """One row per model and cause."""
    failed = Selection(results, [number for number, row in enumerate(results.manifest.rows) if row.error])
    if not failed.numbers:
        return None
    groups = failed.by(lambda row: (row.contender, row.error))
    contenders = [Contender(results, part.numbers, key) for (key, _), part in groups.items()]
    columns = [
        model_column(contenders),
        words("Where", map(_where, contenders)),
        words("Cause", (cause for _, cause in groups)),
    ]
    return Table("failures", "Failed runs and their causes.", columns, marks(contenders))


def _where(failed: Contender) -> str:
    scenarios = [Scenario(part.results, part.numbers) for part in failed.by(lambda r: r.scenario).values()]
    places = [scenario for scenario in scenarios if scenario.clean] or scenarios
    parts = [
        _few([scenario.title() for scenario in places], "scenario", "; "),
        _few([task_name(task.first) for task in failed.by_task.values()], "task"),
        ("seed " if len(failed.seeds) <= 3 else "") + _few([str(seed) for seed in failed.seeds], "seed"),
    ]
    return "; ".join(parts)


def _few(names: list[str], noun: str, separator: str = ", ") -> str:
    return separator.join(names) if len(names) <= 3 else count(len(names), noun)
