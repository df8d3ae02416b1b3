"""Tables of how well the models of one scenario did."""

import json
from collections.abc import Sequence

import pandas as pd

from faultgraph.bench.errors import UsageError
from faultgraph.bench.report.evidence import Question, compare
from faultgraph.bench.report.scenarios import Contender, Scenario, Selection, marks, task_name
from faultgraph.bench.report.series import Series
from faultgraph.bench.report.tables.cells import (
    comparison_columns,
    comparison_note,
    interval_cell,
    mean_cell,
    mean_column,
    model_column,
    spread_note,
)
from faultgraph.bench.results.grouping import TaskKey
from faultgraph.bench.statistics import too_small_to_rank
from faultgraph.bench.tables.table import (
    MISSING,
    Cell,
    Column,
    Table,
    bold_best,
    measured,
    number,
    percent,
    words,
)
from faultgraph.bench.tables.text import count

# A pair of conditions with a longer name than this is headed by keys, which the notes explain.
LONGEST_PAIR = 16
_COMPARED = {
    "differences": "all models from",
    "graph-free": "graph models from their graph-free control,",
    "ablation-differences": "ablations from",
}
_HEADINGS = {"transfer": "training → test condition", "condition": "held-out condition", "specimen": "fold"}


def ranking_table(scenario: Scenario) -> Table:
    ranked = scenario.ranked
    # Equal means share a rank.
    ranks = pd.Series([round(c.accuracy.mean, 9) for c in ranked]).rank(method="min", ascending=False)
    columns = [
        model_column(ranked),
        Column("Rank", [number(rank, ".0f") for rank in ranks]),
        mean_column("Accuracy", ranked),
        Column("95% interval", [interval_cell(c.accuracy.low, c.accuracy.high) for c in ranked]),
        _test_samples(ranked),
    ]
    notes = _notes(scenario, ranked)
    if population := ranked[0].accuracy.population:
        notes.insert(1, f"The interval is for the accuracy expected over {population}.")
    return Table(scenario.stem("ranking"), f"Ranking by accuracy (%): {scenario.title()}.", columns, notes)


def comparison_table(scenario: Scenario, question: Question, kind: str, *names: str) -> Table:
    reference, others = question.reference, list(question.answers)
    columns = [model_column(others), *comparison_columns(question.answers.values())]
    caption = f"Paired differences of {_COMPARED[kind]} {reference.label}: {scenario.title()}."
    notes = [comparison_note(f"of {reference.label}"), *marks([reference, *others])]
    return Table(scenario.stem(kind, *names), caption, columns, notes)


def conditions_table(scenario: Scenario) -> Table:
    heading = _HEADINGS.get(scenario.first.split, "condition")
    caption = f"Accuracy (%) by {heading}: {scenario.title()}."
    return _by_task(scenario, scenario.contenders, scenario.stem("conditions"), caption)


def summary_table(scenario: Scenario) -> Table:
    contenders = scenario.contenders
    columns = [
        model_column(contenders),
        Column("Max", bold_best([percent(c.accuracy.max) for c in contenders])),
        Column("Min", bold_best([percent(c.accuracy.min) for c in contenders])),
        mean_column("Mean", contenders),
        Column("Train (s)", [measured(c.summary("train_s").mean) for c in contenders]),
        *device_column(contenders),
        _test_samples(contenders),
    ]
    caption = f"Accuracy (%) over seeds, and the time to train one model: {scenario.title()}."
    return Table(scenario.stem("summary"), caption, columns, _notes(scenario, contenders))


def trials_table(scenario: Scenario, question: Question | None = None) -> Table:
    """The accuracy of each seed, for all contenders or for a model and its ablations."""
    contenders = [question.reference, *question.answers] if question else scenario.contenders
    columns = [model_column(contenders)]
    for seed in scenario.seeds:
        cells = [_trial_cell(contender.by_seed.get(seed)) for contender in contenders]
        columns.append(Column(f"Seed {seed}", bold_best(cells)))
    columns.append(mean_column("Mean", contenders))
    name, subject = scenario.stem("trials"), ""
    if question:
        name = scenario.stem("ablation-trials", question.reference.name)
        subject = f" of {question.reference.label} and its ablations"
    caption = f"Accuracy (%){subject} in each trial: {scenario.title()}."
    return Table(name, caption, columns, _notes(scenario, contenders))


def ablation_table(scenario: Scenario, question: Question) -> Table:
    family = [question.reference, *question.answers]
    caption = f"Accuracy (%) of {question.reference.label} and its ablations: {scenario.title()}."
    name = scenario.stem("ablation", question.reference.name)
    return _by_task(scenario, family, name, caption)


def transfer_table(scenario: Scenario) -> Table:
    sources, tested = scenario.values("train_on"), scenario.values("test_on")
    targets = [name for name in dict.fromkeys(sources + tested) if name in tested]
    rows = [(contender, source) for contender in scenario.contenders for source in sources]
    columns = [words("Model, trained on", (f"{contender.label}, {source}" for contender, source in rows))]
    for target in targets:
        found = [contender.by_task.get(TaskKey(source, target)) for contender, source in rows]
        columns.append(Column(target, [mean_cell(one.accuracy) if one else Cell(MISSING) for one in found]))
    caption = f"Transfer matrix of accuracy (%), with test conditions as columns: {scenario.title()}."
    return Table(scenario.stem("transfer"), caption, columns, _notes(scenario, scenario.contenders))


def measures_table(scenario: Scenario) -> Table:
    contenders = scenario.contenders
    columns = [
        model_column(contenders),
        mean_column("Balanced", contenders, "balanced_accuracy"),
        mean_column("Macro F1", contenders, "macro_f1"),
        Column("Calibration", [mean_cell(c.summary("calibration_error")) for c in contenders]),
    ]
    notes = [spread_note(scenario), "Calibration: expected calibration error, where lower is better."]
    if scenario.values("window_accuracy"):
        columns.append(mean_column("One window", contenders, "window_accuracy"))
        notes.append("One window: accuracy from a single window, for models that score each.")
    if not (leader := scenario.ranked[0]).failed:
        notes.append(
            f"Always naming the commonest class scores {leader.summary('majority_baseline').mean:.1%}."
        )
    caption = f"Balanced accuracy and other measures (%): {scenario.title()}."
    return Table(scenario.stem("measures"), caption, columns, notes + marks(contenders))


def recall_table(scenario: Scenario) -> Table:
    classes, recalls = scenario.dataset.classes, scenario.results.table["recall"]
    columns = [words("Class", classes)]
    for contender in scenario.contenders:
        cells = [Cell("failed")] * len(classes)
        if not contender.failed:
            means = pd.DataFrame(map(json.loads, recalls.take(contender.numbers)), columns=classes).mean()
            cells = [percent(mean) for mean in means]
        columns.append(Column(contender.label, cells))
    caption = f"Recall (%) of each class, averaged over all runs: {scenario.title()}."
    return Table(scenario.stem("recall"), caption, columns, marks(scenario.contenders))


def series_table(series: Series) -> Table:
    lines = series.lines
    columns = [model_column(lines)]
    columns += [
        mean_column(value, [line.get(value) for line in lines.values()]) for value in series.positions
    ]
    caption = f"Accuracy (%) against {series.axis}: {series.title}."
    return Table(series.name, caption, columns, [spread_note(next(iter(lines))), *series.notes])


def two_value_table(series: Series) -> Table | None:
    """The differences between the two values of a setting that leaves the test samples alone."""
    if len(series.positions) != 2 or any(len(line) != 2 for line in series.lines.values()):
        return None
    first, second = series.positions
    try:
        comparisons = compare([(line[second], line[first]) for line in series.lines.values()])
    except UsageError:  # the setting changes the samples, so nothing can be paired
        return None
    columns = [model_column(series.lines), *comparison_columns(comparisons)]
    caption = f"Paired differences of {series.axis}={second} from {series.axis}={first}: {series.title}."
    notes = [comparison_note(f"with {series.axis}={first}"), *series.notes]
    return Table(f"{series.name}-differences", caption, columns, notes)


def device_column(contenders: Sequence[Contender]) -> list[Column]:
    """A column of devices if there are several, since their times cannot be compared."""
    devices = [", ".join(contender.values("device")) for contender in contenders]
    return [words("Device", (d or MISSING for d in devices))] if len(set(devices) - {""}) > 1 else []


def _by_task(scenario: Scenario, contenders: Sequence[Contender], name: str, caption: str) -> Table:
    headers, notes = (
        [task_name(task.first) for task in scenario.by_task.values()],
        _notes(scenario, contenders),
    )
    if scenario.first.split == "transfer" and max(map(len, headers)) > LONGEST_PAIR:
        conditions = dict.fromkeys(condition for task in scenario.by_task for condition in task)
        keys = {condition: f"C{place}" for place, condition in enumerate(conditions, 1)}
        headers = [f"{keys[train_on]} → {keys[test_on]}" for train_on, test_on in scenario.by_task]
        notes.insert(0, "; ".join(f"{key}: {condition}" for condition, key in keys.items()) + ".")
    columns = [model_column(contenders)]
    for header, task in zip(headers, scenario.by_task, strict=True):
        columns.append(mean_column(header, [contender.by_task.get(task) for contender in contenders]))
    if len(headers) > 1:
        columns.append(mean_column("Mean", contenders))
    return Table(name, caption, columns, notes)


def _trial_cell(accuracy: float | None) -> Cell:
    if accuracy is None:
        return Cell(MISSING)
    return Cell("failed") if pd.isna(accuracy) else percent(accuracy)


def _test_samples(contenders: Sequence[Contender]) -> Column:
    return Column("Test samples", [number(c.accuracy.test_samples, ",") for c in contenders])


def _notes(scenario: Scenario, shown: Sequence[Selection]) -> list[str]:
    notes = [spread_note(scenario)]
    if len(scenario.by_task) > 1:
        notes.append(f"Overall figures average a seed's {count(len(scenario.by_task), 'task')} first.")
    too_small = too_small_to_rank(scenario.results, scenario.numbers)
    return [*notes, *marks(shown), *([too_small] if too_small else [])]
