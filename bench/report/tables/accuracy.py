"""Tables of how well the models of one scenario did."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from faultgraph.bench.report.evidence import Question, changes
from faultgraph.bench.report.scenarios import Contender, Scenario, Selection, marks, settings_text, task_name
from faultgraph.bench.report.tables.cells import (
    busy_notes,
    device_column,
    interval_cell,
    mean_cell,
    mean_column,
    model_column,
    points_cell,
    population_notes,
    spread_note,
    time_column,
)
from faultgraph.bench.results.grouping import TaskKey
from faultgraph.bench.statistics import too_small_to_rank
from faultgraph.bench.statistics.outcomes import HELD_OUT
from faultgraph.bench.tables.table import (
    MISSING,
    Cell,
    Column,
    Table,
    bold_best,
    number,
    percent,
    words,
)
from faultgraph.bench.tables.text import count

# A pair of conditions with a longer name than this is headed by keys, which the notes explain.
LONGEST_PAIR = 16
_HEADINGS = {
    "transfer": "training → test condition",
    "condition": "held-out condition",
    "specimen": "fold",
    "rig": "held-out rig",
}


def ranking_table(scenario: Scenario) -> Table:
    ranked = scenario.ranked
    # Equal means share a rank.
    ranks = pd.Series([round(c.accuracy.mean, 9) for c in ranked]).rank(method="min", ascending=False)
    columns = [
        model_column(ranked),
        Column("Rank", [number(rank, ".0f") for rank in ranks]),
        mean_column("Accuracy", ranked),
        Column("95% interval", [interval_cell(c.accuracy.low, c.accuracy.high) for c in ranked]),
        *_tested_on(ranked),
    ]
    notes = _notes(scenario, ranked)
    notes[1:1] = population_notes([ranked[0].accuracy])
    return Table(scenario.stem("ranking"), f"Ranking by accuracy (%): {scenario.title()}.", columns, notes)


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
        time_column("Train (s)", contenders, "train_s"),
        *device_column(contenders),
        *_tested_on(contenders),
    ]
    caption = f"Accuracy (%) over seeds, and the time to train one model: {scenario.title()}."
    return Table(
        scenario.stem("summary"), caption, columns, _notes(scenario, contenders) + busy_notes(contenders)
    )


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
    table = _by_task(scenario, family, scenario.stem("ablation", question.reference.name), caption)
    changed = [settings_text(changes(question.reference, contender)) for contender in family]
    differences = [Cell(MISSING), *(points_cell(answer.difference) for answer in question.answers.values())]
    names, *accuracies = table.columns
    described = [words("Change", (text or MISSING for text in changed))] if any(changed) else []
    columns = [names, *described, *accuracies, Column("Δ", differences)]
    return replace(
        table, columns=columns, notes=[f"Δ: points above {question.reference.label}.", *table.notes]
    )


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
        mean_column("AUROC", contenders, "auroc"),
        Column("Calibration", [mean_cell(c.summary("calibration_error")) for c in contenders]),
    ]
    notes = [
        spread_note(scenario),
        "AUROC: each class against the rest, averaged over classes.",
        "Calibration: expected calibration error, where lower is better.",
    ]
    if scenario.values("window_accuracy"):
        columns.append(mean_column("One window", contenders, "window_accuracy"))
        notes.append("One window: accuracy from a single window, for models that score each.")
    if not (leader := scenario.ranked[0]).failed:
        notes.append(
            f"Always naming the commonest class scores {leader.summary('majority_baseline').mean:.1%}."
        )
    caption = f"Balanced accuracy and other measures (%): {scenario.title()}."
    return Table(
        scenario.stem("measures"), caption, columns, notes + scenario.dataset.notes + marks(contenders)
    )


def recall_table(scenario: Scenario) -> Table:
    classes = scenario.dataset.classes
    columns = [words("Class", classes)]
    for contender in scenario.contenders:
        cells = [Cell("failed")] * len(classes)
        if not contender.failed:
            means = pd.DataFrame(scenario.results.scores(row).recall for row in contender.numbers).mean()
            cells = [percent(mean) for mean in means]
        columns.append(Column(contender.label, cells))
    caption = f"Recall (%) of each class on clean data, averaged over tasks and seeds: {scenario.title()}."
    return Table(
        scenario.stem("recall"), caption, columns, scenario.dataset.notes + marks(scenario.contenders)
    )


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


def _tested_on(contenders: Sequence[Contender]) -> list[Column]:
    """The number of test samples, after that of parts or rigs where the split holds those out."""
    summaries = [contender.accuracy for contender in contenders]
    units = [unit for unit in HELD_OUT.values() if any(summary.unit == unit for summary in summaries)]
    return [
        *(Column(f"Held-out {unit}s", [number(one.units, ",") for one in summaries]) for unit in units),
        Column("Test samples", [number(one.test_samples, ",") for one in summaries]),
    ]


def _notes(scenario: Scenario, shown: Sequence[Selection]) -> list[str]:
    notes = [spread_note(scenario)]
    if len(scenario.by_task) > 1:
        notes.append(f"Overall figures average a seed's {count(len(scenario.by_task), 'task')} first.")
    too_small = too_small_to_rank(scenario.results, scenario.numbers)
    return [*notes, *scenario.dataset.notes, *marks(shown), *([too_small] if too_small else [])]
