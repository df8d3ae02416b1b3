"""All files of a report, as bytes: the page, and each table and figure in its formats."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from faultgraph.bench import palette
from faultgraph.bench.report import benchmark, methods
from faultgraph.bench.report.choices import Choices
from faultgraph.bench.report.contents import OTHER_TABLES
from faultgraph.bench.report.drawing import Drawn, Picture, draw_sections
from faultgraph.bench.report.scenarios import marks, scenarios_of
from faultgraph.bench.results.manifest import Manifest
from faultgraph.bench.results.study_results import StudyResults
from faultgraph.bench.suites.standing import standing_of
from faultgraph.bench.tables.formats import latex_text, to_csv, to_latex
from faultgraph.bench.tables.plain import to_markdown
from faultgraph.bench.tables.table import Table
from faultgraph.bench.tables.text import count, listed

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_report(
    results: StudyResults, choices: Choices, place: Callable[[str], str] = str
) -> dict[str, bytes]:
    """The files by their paths in the result folder, with the page last. `place` may change a path."""
    manifest = results.manifest
    files = _Files(place)
    sections = {
        title: [files.add(item) for item in items]
        for title, items in draw_sections(results, choices).items()
        if items
    }
    scenarios = scenarios_of(results)
    colours = {c.label: c.style["color"] for scenario in scenarios for c in scenario.contenders}
    if standing := standing_of(results):
        colours[benchmark.label(standing.own)] = palette.colour(0)
    paragraphs, sources = methods.methods(results), methods.sources(manifest)
    script = Path(__file__).with_name("report.js").read_text("utf-8")
    files.contents[methods_path := place("methods.tex")] = (
        "\n\n".join(map(latex_text, paragraphs)).encode() + b"\n"
    )
    page = _TEMPLATES.get_template("report.html.jinja").render(
        manifest=manifest,
        title=_title(manifest),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        extent=_extent(manifest),
        marks=marks(scenarios),
        colours=colours,
        sections=sections,
        folded=OTHER_TABLES,
        methods=paragraphs,
        methods_path=methods_path,
        sources=sources,
        environment=methods.environment(results),
        study=json.dumps(manifest.study, indent=2, ensure_ascii=False),
    )
    return files.contents | {place("report.html"): page.encode()}


class _Files:
    """The files of tables and figures, which are numbered as they are added."""

    def __init__(self, place: Callable[[str], str]) -> None:
        self._place = place
        self.contents: dict[str, bytes] = {}
        self._counts: Counter[str] = Counter()

    def add(self, item: Drawn) -> dict[str, Any]:
        """Keeps the item's files, and returns what the page needs to show it."""
        if not isinstance(item, Table | Picture):
            return {"kind": type(item).__name__, "item": item}
        folder = "tables" if isinstance(item, Table) else "figures"
        self._counts[folder] += 1
        item = replace(item, name=self._unused(folder, item.name))
        block = {
            "kind": type(item).__name__,
            "item": item,
            "number": self._counts[folder],
            "path": f"{folder}/{item.name}",
        }
        if isinstance(item, Picture):
            formats = {"pdf": item.pdf, "png": item.png}
        else:
            formats = {
                "tex": to_latex(item).encode(),
                "md": f"{to_markdown(item)}\n".encode(),
                "csv": to_csv(item),
            }
        paths = {suffix: self._place(f"{block['path']}.{suffix}") for suffix in formats}
        self.contents |= {paths[suffix]: content for suffix, content in formats.items()}
        return block | {"files": {suffix: (paths[suffix], _base64(formats[suffix])) for suffix in formats}}

    def _unused(self, folder: str, name: str) -> str:
        """The name, with a number if it repeats, as with labels that differ only in Chinese letters."""
        self._counts[path := f"{folder}/{name}"] += 1
        return name if self._counts[path] == 1 else f"{name}--{self._counts[path]}"


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _title(manifest: Manifest) -> str:
    """The study's name or, if it was given none, its models and data."""
    if manifest.suite and manifest.name == "benchmark":
        return f"{listed(manifest.models)} on the faultgraph benchmark"
    if manifest.name != "study":
        return manifest.name
    models = listed(manifest.models) if len(manifest.models) <= 3 else count(len(manifest.models), "model")
    return f"{models} on {listed(manifest.datasets)}"


def _extent(manifest: Manifest) -> str:
    seeds, runs = {row.seed for row in manifest.rows}, {key for row in manifest.rows for key in row.runs}
    parts = [count(len(manifest.models), "model"), count(len(seeds), "seed"), count(len(runs), "run")]
    return " · ".join(
        [f"Suite {manifest.suite.name}" if manifest.suite else ", ".join(manifest.datasets), *parts]
    )
