"""Scores and diagnoses as a table, CSV or JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from faultgraph.bench.deploy.card import Card
from faultgraph.bench.deploy.diagnosis import Diagnosis
from faultgraph.bench.tables.spreadsheet import csv_bytes
from faultgraph.bench.tables.text import one_line

FILE_COLUMNS = [
    "file",
    "label",
    "confidence",
    "reason",
    "samples",
    "unfamiliar_samples",
    "sample_rate",
    "error",
]
SAMPLE_COLUMNS = ["file", "start", "start_s", "label", "confidence", "reason", "error"]
CAVEATS = {
    "time": "These are later samples of the same parts and conditions; others may score far lower.",
    "random": "A random split is optimistic: its test samples lie between training samples.",
}


def training_summary(card: Card, folder: Path) -> str:
    data, lines = card.provenance["data"], []
    for score in card.held_out:
        noise = "" if score.snr_db is None else f" with noise at {score.snr_db:g} dB"
        lines.append(
            f"Held-out accuracy{noise}: {score.accuracy:.1%} on {score.samples} "
            f"{'simulated ' * data['simulated']}samples (balanced {score.balanced_accuracy:.1%}, "
            f"majority baseline {score.majority_baseline:.1%}); {score.unfamiliar:.1%} are called unfamiliar."
        )
    if caveat := CAVEATS.get(card.provenance["split"]):
        lines.append(caveat)
    rate = f"{card.sample_rate:g} Hz" if card.sample_rate else "an unknown rate"
    lines.append(
        f"Saved {card.model.name} in {folder}: {len(card.classes)} classes, "
        f"from {card.sample_length:,} points of {', '.join(card.channels)} at {rate}."
    )
    return "\n".join(lines)


def as_json(diagnoses: Sequence[Diagnosis], timeline: bool) -> str:
    entries = [
        {key: value for key, value in asdict(each).items() if timeline or key != "timeline"}
        for each in diagnoses
    ]
    return json.dumps(entries, indent=2, allow_nan=False)


def as_csv(diagnoses: Sequence[Diagnosis], timeline: bool) -> str:
    """A row per file or, with `timeline`, per sample."""

    def rows() -> Iterator[dict[str, Any]]:
        for each in diagnoses:
            yield from (
                (vars(each) | asdict(moment) for moment in each.timeline) if each.timeline else [vars(each)]
            )

    table = pd.DataFrame(rows(), columns=SAMPLE_COLUMNS if timeline else FILE_COLUMNS, dtype=object)
    return csv_bytes(table).decode("utf-8-sig").removesuffix("\n")


def as_table(diagnoses: Sequence[Diagnosis], timeline: bool) -> str:
    rows = []
    for each in diagnoses:
        rows.append(
            [each.file, each.label or "error", _percent(each.confidence), each.samples or "", _note(each)]
        )
        for moment in each.timeline or ():
            start = f"point {moment.start}" if moment.start_s is None else f"{moment.start_s:.2f} s"
            rows.append(
                [f"- from {start}", moment.label, _percent(moment.confidence), "", moment.reason or ""]
            )
    headers = ["file", "diagnosis", "confidence", "samples", "note"]
    printable = [[one_line(cell) for cell in row] for row in rows]
    return tabulate(
        printable, headers, disable_numparse=True, colalign=("left", "left", "right", "right", "left")
    )


def _percent(confidence: float | None) -> str:
    return f"{min(confidence, 0.999):.1%}" if confidence else ""


def _note(diagnosis: Diagnosis) -> str:
    some = diagnosis.unfamiliar_samples
    return diagnosis.reason or (f"{some} unfamiliar and left out" if some else "")
