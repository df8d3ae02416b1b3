"""What a report says of a benchmark run: its score, in words, tables and a figure."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

from faultgraph.bench import palette
from faultgraph.bench.report.answers import Answer
from faultgraph.bench.report.figures.sheet import COLUMN, GREY, Plot, Sheet, text_height, wrap
from faultgraph.bench.report.scenarios import STAND_IN, STAND_IN_NOTE
from faultgraph.bench.report.tables.cells import (
    comparison_columns,
    interval_cell,
    marked,
    mean_cell,
    points,
    population_notes,
)
from faultgraph.bench.results.grouping import SAW_TARGET, SAW_TARGET_NOTE, grouped
from faultgraph.bench.results.manifest import Manifest
from faultgraph.bench.statistics import NOT_ENOUGH_EVIDENCE
from faultgraph.bench.suites.entries import SuiteEntry
from faultgraph.bench.suites.standing import Standing, ranked
from faultgraph.bench.tables.table import MISSING, Cell, Column, Table, bold_best, percent, words
from faultgraph.bench.tables.text import count, listed

INFORMED, DEVELOPED = "¶", "*"
DIFFERENCE_NOTE = (
    "Δ: the score minus the reference's, in points on shared seeds, with its unadjusted interval."
)


def score_answers(standing: Standing) -> list[Answer]:
    own, score, suite = standing.own, standing.own.score(), standing.suite
    question = f"What does {label(own)} score on suite {suite.name}?"
    if not score:
        causes = " ".join(dict.fromkeys(f"{cause.rstrip('.')}." for cause in own.unscored.values()))
        return [Answer(question, f"Task scores only, since it lacks {listed(own.unscored)}.", "", causes)]
    detail = (
        f"That is the mean balanced accuracy of {count(len(suite.tasks), 'task')}, over "
        f"{count(score.seeds, 'seed')}. The 95% interval, {100 * score.low:.1f} to {100 * score.high:.1f}, "
        f"is for {score.population}."
    )
    return [
        Answer(question, f"{mean_cell(score).text}.", detail),
        Answer("Where does it stand?", *_standing(standing)),
    ]


def _standing(standing: Standing) -> tuple[str, str]:
    if not (place := standing.place()):
        return "Not known.", "The references had other test samples or seeds."
    differences = standing.differences()
    best, change = next(iter(differences.items()))
    detail = [
        f"It differs from the best reference, {label(best)}, by {points(change.difference)} points "
        f"(95% interval {points(change.low)} to {points(change.high)})."
    ]
    for verdict, start in [
        ("better", "Better than"),
        ("worse", "Worse than"),
        (NOT_ENOUGH_EVIDENCE, "Not enough evidence against"),
    ]:
        if names := [label(other) for other, found in differences.items() if found.verdict == verdict]:
            detail.append(f"{start} {listed(names)}.")
    return f"In place {place[0]} of {place[1]}.", " ".join(detail)


def scores_table(suite: str, entries: list[SuiteEntry], notes: Sequence[str] = ()) -> Table:
    """The leaderboard: each entry's score on every task, and overall."""
    entries = ranked(entries)
    tasks = dict.fromkeys(task for entry in entries for task in entry.correct)
    scores = [entry.score() for entry in entries]
    columns = [
        words("Model", map(label, entries)),
        Column("Score", bold_best([mean_cell(score) if score else Cell(MISSING) for score in scores])),
        *(Column(task, bold_best([_task_cell(entry, task) for entry in entries])) for task in tasks),
    ]
    caption = f"Balanced accuracy (%) on each task of the faultgraph benchmark, suite {suite}."
    developed = f"{DEVELOPED} The model was developed on some of this task's data."
    about = "Score: the mean of all tasks ± its deviation over seeds. The references are sized for a CPU."
    return Table("benchmark", caption, columns, [*notes, about, developed, *_marks(entries)])


def standing_tables(standing: Standing) -> list[Table]:
    own, notes = standing.own, standing.suite.notes
    tables = [scores_table(standing.suite.name, [own, *standing.references], notes)]
    if own.correct:
        tables.append(_tasks_table(standing))
    if differences := standing.differences():
        columns = [words("Reference", map(label, differences)), *comparison_columns(differences.values())]
        about = "h: Cohen's effect size. p and the verdict are after Holm's correction."
        notes = [
            *notes,
            DIFFERENCE_NOTE,
            about,
            *population_notes(differences.values()),
            *_marks([own, *differences]),
        ]
        caption = f"Paired differences of {label(own)} from the references."
        tables.append(Table("benchmark-differences", caption, columns, notes))
    return tables


def _tasks_table(standing: Standing) -> Table:
    own = standing.own
    scores = {task: score for task in own.correct if (score := own.score(task))}
    columns = [
        words("Task", scores),
        Column("Score", [mean_cell(score) for score in scores.values()]),
        Column("95% interval", [interval_cell(score.low, score.high) for score in scores.values()]),
    ]
    rivals = [next(iter(standing.differences(task).items()), None) for task in scores]
    notes = [*standing.suite.notes, *population_notes(scores.values())]
    if any(rivals):
        places = [standing.place(task) for task in scores]
        change, interval, *_ = comparison_columns(rival[1] for rival in rivals if rival)
        columns += [
            Column("Place", [Cell(f"{place[0]} of {place[1]}" if place else MISSING) for place in places]),
            words("Best reference", (label(rival[0]) if rival else MISSING for rival in rivals)),
        ]
        for column in (change, replace(interval, header="Δ interval")):
            cells = iter(column.cells)
            columns.append(
                Column(column.header, [next(cells) if rival else Cell(MISSING) for rival in rivals])
            )
        notes.append(DIFFERENCE_NOTE)
    notes += _marks([own, *(rival[0] for rival in rivals if rival)])
    return Table("benchmark-tasks", f"Balanced accuracy (%) of {label(own)} on each task.", columns, notes)


def scores_plot(
    suite: str, entries: list[SuiteEntry], own: SuiteEntry | None = None, notes: Sequence[str] = ()
) -> Plot:
    """Each overall score between the ends of its interval, with `own` in colour."""
    scores = {entry: score for entry in ranked(entries) if (score := entry.score())}
    labels = [wrap(label(entry), 1.4) for entry in scores]
    height = 0.55 + len(labels) * max(0.17, text_height(labels) - 0.01)
    sheet = Sheet(COLUMN, height, [*notes, *population_notes(scores.values()), *_marks(list(scores))])
    [axes] = sheet.grid()
    for row, (entry, score) in enumerate(scores.items()):
        colour = palette.colour(0) if own in (entry, None) else GREY
        axes.plot([100 * score.low, 100 * score.high], [row, row], color=colour, lw=1.6)
        axes.plot(100 * score.mean, row, "o", color=colour, markersize=5)
    axes.set_yticks(range(len(labels)), labels)
    for text, entry in zip(axes.get_yticklabels(), scores, strict=True):
        text.set_fontweight("bold" if entry is own else "normal")
    axes.set(ylim=(len(labels) - 0.4, -0.6), xlabel=f"Score on suite {suite}")
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return Plot("benchmark", "The overall scores, with their 95% intervals.", sheet)


def traps(manifest: Manifest) -> list[str]:
    """The traps of the suite's data, each once."""
    found = grouped(
        ((name, trap) for name, data in manifest.datasets.items() for trap in data.traps), itemgetter(1)
    )
    return [f"{listed(name for name, _ in places)}: {trap}" for trap, places in found.items()]


def label(entry: SuiteEntry) -> str:
    marks = STAND_IN * (not entry.faithful) + SAW_TARGET * entry.saw_target + INFORMED * entry.informed
    return entry.name + marks + " (unofficial)" * (not entry.official)


def _task_cell(entry: SuiteEntry, task: str) -> Cell:
    if not (score := entry.score(task)):
        return Cell(MISSING)
    return marked(percent(score.mean), DEVELOPED * (task in entry.developed_on), "developed on")


def _marks(entries: list[SuiteEntry]) -> list[str]:
    applies = {
        STAND_IN_NOTE: not all(entry.faithful for entry in entries),
        SAW_TARGET_NOTE: any(entry.saw_target for entry in entries),
        f"{INFORMED} Uses each machine's speed and bearing geometry.": any(
            entry.informed for entry in entries
        ),
    }
    return [note for note, true in applies.items() if true]
