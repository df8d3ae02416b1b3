"""Drawing a report's figures, which takes most of its time, on several cores."""

import logging
from dataclasses import dataclass
from pathlib import Path

from faultgraph.bench.hardware.environment import usable_cores
from faultgraph.bench.hardware.processes import start_process
from faultgraph.bench.report.choices import Choices
from faultgraph.bench.report.contents import SLOW_SECTIONS, Contents, Item, Overview, Remark
from faultgraph.bench.report.explorer import Explorer
from faultgraph.bench.report.figures.sheet import Plot, figure_style
from faultgraph.bench.results.manifest import Manifest
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.tables.table import Table


@dataclass(frozen=True)
class Picture:
    """A rendered figure."""

    name: str
    caption: str
    png: bytes
    pdf: bytes
    inches: tuple[float, float]


Drawn = Overview | Remark | Explorer | Table | Picture


def draw_sections(results: StudyResults, choices: Choices) -> dict[str, list[Drawn]]:
    """The items of each section. Each spare core draws one of the slow ones, and this process the rest."""
    sections = dict(Contents(results, choices).sections())
    helpers = {title: start_process() for title in SLOW_SECTIONS[: usable_cores() - 1]}
    try:
        folder = results.folder.absolute()
        away = {
            title: helper.submit(_draw_apart, folder, choices, title) for title, helper in helpers.items()
        }
        with figure_style(figure_labels(results.manifest)):
            here = {title: list(map(_draw, items)) for title, items in sections.items() if title not in away}
        return {title: away[title].result() if title in away else here[title] for title in sections}
    finally:
        for helper in helpers.values():
            helper.shutdown(kill_workers=True)


def _draw_apart(folder: Path, choices: Choices, title: str) -> list[Drawn]:
    logging.disable(logging.WARNING)  # the parent has the same to say about fonts
    results = StudyResults(folder)
    with figure_style(figure_labels(results.manifest)):
        return list(map(_draw, dict(Contents(results, choices).sections())[title]))


def _draw(item: Item) -> Drawn:
    if not isinstance(item, Plot):
        return item
    png, pdf = item.sheet.render()
    return Picture(item.name, item.caption, png, pdf, (item.sheet.width, item.sheet.height))


def figure_labels(manifest: Manifest) -> list[str]:
    """The user's texts that a figure may have to draw."""
    labels = {
        text
        for row in manifest.rows
        for text in (
            row.model,
            row.variant,
            row.sweep,
            row.corruption,
            row.method,
            row.dataset,
            row.train_on,
            row.test_on,
        )
    }
    return [
        *labels,
        *(name for data in manifest.datasets.values() for name in (*data.classes, *data.channels)),
    ]
