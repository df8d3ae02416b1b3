"""Scores and diagnoses as a table, CSV or JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from faultgraph.bench.deploy.card import Card
from faultgraph.bench.deploy.diagnosis import UNCLEAR, BearingAnswer, Diagnosis, Moment
from faultgraph.bench.tables.plain import to_text
from faultgraph.bench.tables.table import table_of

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
SCORE_COLUMNS = ["score", "threshold"]


def training_summary(card: Card, folder: Path) -> str:
    lines = []
    for score in card.held_out:
        noise = f" under the corruption {score.corruption}" if score.corruption else ""
        noise += "" if score.snr_db is None else f" at {score.snr_db:g} dB"
        samples = f"{score.samples} {'simulated ' * card.provenance['data']['simulated']}samples"
        lines.append(
            f"Held-out accuracy{noise}: {score.accuracy:.1%} on {samples} (balanced "
            f"{score.balanced_accuracy:.1%}, majority baseline {score.majority_baseline:.1%}), counting as "
            f"wrong the {score.unfamiliar:.1%} that are called unfamiliar."
            if card.model
            else f"False alarms{noise}: {score.unfamiliar:.1%} of {samples} that were held out."
        )
    rate = f"{card.sample_rate:g} Hz" if card.sample_rate else "an unknown rate"
    classes = f"{len(card.classes)} classes" if card.model else "a score against the threshold 1"
    lines += [
        card.held_out[0].description,
        f"Saved {card.name} in {folder}: {classes}, "
        f"from {card.sample_length:,} points of {', '.join(card.channels)} at {rate}.",
    ]
    return "\n".join(lines)


def as_json(records: Sequence[dict[str, Any]]) -> str:
    return json.dumps(records, indent=2, allow_nan=False)


def as_csv(records: Sequence[dict[str, Any]], columns: Sequence[str]) -> str:
    import pandas as pd

    from faultgraph.bench.tables.spreadsheet import csv_bytes

    return (
        csv_bytes(pd.DataFrame(records, columns=columns, dtype=object)).decode("utf-8-sig").removesuffix("\n")
    )


def predictions(diagnoses: Sequence[Diagnosis], form: str, timeline: bool, scored: bool) -> str:
    """What `predict` prints in the `form` json, csv or table. A healthy-only model's answers are `scored`."""
    if form == "table":
        return _prediction_table(diagnoses, scored)
    unused = ["timeline"] * (not timeline) + SCORE_COLUMNS * (not scored)
    records = [{key: value for key, value in asdict(each).items() if key not in unused} for each in diagnoses]
    if form == "json":
        return as_json(records)
    rows = [record | moment for record in records for moment in record.get("timeline") or [{}]]
    return as_csv(rows, (SAMPLE_COLUMNS if timeline else FILE_COLUMNS) + SCORE_COLUMNS * scored)


def _prediction_table(diagnoses: Sequence[Diagnosis], scored: bool) -> str:
    def figure(answer: Diagnosis | Moment) -> str:
        return confidence_text(answer.confidence) if answer.score is None else f"{answer.score:.2f}"

    rows = []
    for each in diagnoses:
        left_out = f"{each.unfamiliar_samples} unfamiliar and left out" if each.unfamiliar_samples else ""
        rows.append(
            [each.file, each.label or "error", figure(each), each.samples or "", each.reason or left_out]
        )
        for moment in each.timeline or ():
            start = f"point {moment.start}" if moment.start_s is None else f"{moment.start_s:.2f} s"
            rows.append([f"- from {start}", moment.label, figure(moment), "", moment.reason or ""])
    headers = ["file", "diagnosis", "score" if scored else "confidence", "samples", "note"]
    notes = ["A score above the threshold 1 is unlike the machine in training."] * scored
    return to_text(table_of(headers, rows, notes=notes, prose=(0, 1, 4)))


def bearing_answers(answers: Sequence[BearingAnswer], form: str) -> str:
    """What `diagnose` prints in the `form` json, csv or table."""
    records = [asdict(each) for each in answers]
    if form == "json":
        return as_json(records)
    if form == "csv":
        return as_csv(
            records, [f.name for f in fields(BearingAnswer) if f.name not in ("probabilities", "band_hz")]
        )
    rows = []
    for each in answers:
        confidence = "" if each.label == UNCLEAR else confidence_text(each.confidence)
        left_out = f"{each.unusable_samples} of {each.samples} stretches are flat or clipped, and left out"
        note = each.reason or left_out * bool(each.unusable_samples)
        speed = f"{each.speed_rpm:.0f}" if each.speed_rpm else ""
        rows.append([each.file, each.channel or "", each.label or "error", confidence, speed, note])
    notes = ["Healthy means that no bearing fault was found. The machine may have others."]
    if figures := [each.figure for each in answers if each.figure]:
        notes.append(f"The evidence is in {figures[0] if len(figures) == 1 else Path(figures[0]).parent}.")
    headers = ["file", "channel", "diagnosis", "confidence", "rpm found", "note"]
    return to_text(table_of(headers, rows, notes=notes, prose=(0, 1, 2, 5)))


def confidence_text(confidence: float | None) -> str:
    return f"{min(confidence, 0.999):.1%}" if confidence else ""
