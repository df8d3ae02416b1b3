"""Flags that several commands share, and the settings of a study that they stand for."""

import tomllib
from typing import Annotated, Any

import typer

from faultgraph.bench.errors import UsageError

# Their values are names, in which "010" and "10" differ.
NAMES = (
    "data",
    "models",
    "channels",
    "conditions",
    "name",
    "baseline",
    "method",
    "corruptions",
    "classes",
    "class_budget",
    "ablates",
)

Channels = Annotated[str | None, typer.Option(help="Sensors to read, such as a1,a2.", show_default=False)]
Device = Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N.", show_default="the GPUs, if any")]
Epochs = Annotated[str | None, typer.Option(metavar="N", help="Epochs of training.", show_default=False)]
Input = Annotated[
    str | None,
    typer.Option("--input", help="time, fft, envelope, robust, orders or level.", show_default="fft"),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Train everything again, stored or not.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the study and list its runs.")]
Report = Annotated[bool, typer.Option(help="Write report.html, tables and figures.")]
Jobs = Annotated[
    int | None, typer.Option(help="Runs at a time; 0 stays in this process.", show_default="one per core")
]
Threads = Annotated[int | None, typer.Option(help="Threads of a run.", show_default="cores / jobs")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
TimeLimit = Annotated[float | None, typer.Option(metavar="SECONDS", help="Fail a run that takes longer.")]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Any setting: k=3, gcn.hidden=64, or a sweep, lr=1e-3,1e-2."
    ),
]


def read_flags(flags: dict[str, str | None], assignments: list[str] | None) -> dict[str, Any]:
    """The settings that the named flags and each `--set` give. Commas make a list."""
    texts = {key: text for key, text in flags.items() if text is not None}
    for assignment in assignments or []:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not key or not text:
            raise UsageError(f"--set takes KEY=VALUE, such as k=3; got {assignment!r}.")
        if key in texts:
            raise UsageError(f"{key} is given twice; to sweep it, write {key}={texts[key]},{text}.")
        texts[key] = text
    return {key: _value(key, text) for key, text in texts.items()}


def names_in(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _value(key: str, text: str) -> Any:
    key = key.rpartition(".")[2] if key.endswith((".method", ".ablates")) else key
    if key not in NAMES and text.startswith("["):
        return _literal(text)
    parts = names_in(text) or []
    values = parts if key in NAMES else [_literal(part) for part in parts]
    return values[0] if len(values) == 1 else values


def _literal(text: str) -> Any:
    """A number, truth value or list as TOML writes it; anything else is a word."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text
