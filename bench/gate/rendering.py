"""A comparison as plain text, Markdown or JSON."""

from dataclasses import asdict
from math import isinf, isnan

from pydantic_core import to_json

from faultgraph.bench.gate.findings import Comparison, Finding
from faultgraph.bench.tables.plain import to_markdown, to_text
from faultgraph.bench.tables.table import table_of
from faultgraph.bench.tables.text import count

HEADERS = ["Model", "Where", "Measure", "BASE", "NEW", "Change", "Could show", "Verdict"]
UNITS = {"training": "s", "inference": "ms", "time": "ms"}


def render(found: Comparison, markdown: bool = False) -> str:
    """The findings, regressions first. Spreads and a study's times get a row only beyond the margin."""
    findings = sorted(found.findings, key=lambda finding: not finding.is_regression)
    rows = [
        _cells(finding)
        for finding in findings
        if finding.measure in ("score", "accuracy", "time") or finding.verdict != "within margin"
    ]
    details = [f"{one.model} [{one.where}]: {one.detail}" for one in findings if one.detail]
    remarks = [*details, *_sensitivity(found), *_quiet_checks(found), *found.notes, _margins(found)]
    table = table_of(HEADERS, rows, notes=[f"- {remark}" for remark in remarks], prose=(0, 1, 2, 7))
    if markdown:
        return f"**{_headline(found)}**\n\n{to_markdown(table)}"
    return f"{to_text(table)}\n\n{_headline(found)}"


def render_json(found: Comparison) -> str:
    """Every finding, in the units of `Finding`. A number that does not apply is null."""
    findings = [asdict(finding) | {"regression": finding.is_regression} for finding in found.findings]
    content = {"format": "faultgraph-comparison", "version": 1, "passed": not found.regressions}
    return to_json(content | asdict(found) | {"findings": findings}, indent=2, inf_nan_mode="null").decode()


def _headline(found: Comparison) -> str:
    if regressions := found.regressions:
        models = list(dict.fromkeys(finding.model for finding in regressions))
        return f"FAILED: {count(len(regressions), 'regression')} in {count(len(models), 'model')}."
    if unclear := sum(finding.verdict == "not enough evidence" for finding in found.findings):
        return f"PASSED, with not enough evidence on {count(unclear, 'change')} beyond the margin."
    return "PASSED: no regression."


def _cells(finding: Finding) -> list[str]:
    base, new, smallest = finding.base, finding.new, finding.smallest
    numbers = [""] * 4
    if unit := UNITS.get(finding.measure):
        numbers = [
            _duration(base, unit),
            _duration(new, unit),
            f"{new / base - 1:+.0%}",
            f"{smallest - 1:+.0%}",
        ]
    elif finding.measure != "runs":
        could_show = "" if isnan(smallest) else "no drop" if isinf(smallest) else f"{-100 * smallest:.1f}"
        numbers = [f"{base:.1%}", f"{new:.1%}", f"{100 * (new - base):+z.1f}", could_show]
    verdict = finding.verdict.upper() if finding.is_regression else finding.verdict
    return [finding.model, finding.where, finding.measure, *numbers, verdict]


def _sensitivity(found: Comparison) -> list[str]:
    drops = [finding.smallest for finding in found.findings if finding.measure == "accuracy"]
    visible = [100 * drop for drop in drops if not isinf(drop)]
    lines = []
    if visible:
        points = " to ".join(dict.fromkeys(f"{drop:.1f}" for drop in (min(visible), max(visible))))
        lines.append(f"The smallest drop in accuracy that this evidence could show is {points} points.")
    if blind := len(drops) - len(visible):
        lines.append(
            f"In {count(blind, 'row')} it could show no drop at all; use more seeds or test samples."
        )
    return lines


def _quiet_checks(found: Comparison) -> list[str]:
    quiet = [finding.measure for finding in found.findings if finding.verdict == "within margin"]
    counts = [
        count(quiet.count(measure), f"{measure} check")
        for measure in ("spread", "training", "inference")
        if measure in quiet
    ]
    return [f"Within the margin and not listed: {', '.join(counts)}."] if counts else []


def _margins(found: Comparison) -> str:
    margins = found.margins
    stated = []
    if all(finding.measure != "time" for finding in found.findings):
        stated += [f"accuracy {count(margins.accuracy_points, 'point')}"]
        stated += [f"spread (the deviation over seeds) {count(margins.spread_points, 'point')}"]
    if margins.time_percent is not None:
        stated += [f"time {margins.time_percent:g}%"]
    return f"Margins: {', '.join(stated)}."


def _duration(value: float, unit: str) -> str:
    return f"{value:.3g} {unit}" if value < 100 else f"{value:.0f} {unit}"
