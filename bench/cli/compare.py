"""`faultgraph compare` and `faultgraph baseline`."""

from pathlib import Path
from typing import Annotated

import typer

from faultgraph.bench.errors import UsageError


def compare(
    base: Annotated[
        Path, typer.Argument(help="The reference: a result folder, a baseline file or a profile.")
    ],
    new: Annotated[Path, typer.Argument(help="The results or profile under test.")],
    pair: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NEW=OLD", help="Compare only this model of NEW with that one of BASE. Repeatable."
        ),
    ] = None,
    margin: Annotated[
        float, typer.Option(metavar="POINTS", help="The drop in accuracy that still passes.")
    ] = 1,
    spread_margin: Annotated[
        float, typer.Option(metavar="POINTS", help="The rise in the deviation over seeds that still passes.")
    ] = 2,
    time_margin: Annotated[
        float,
        typer.Option(
            metavar="PERCENT", help="The slowdown, on top of the timings' scatter, that still passes."
        ),
    ] = 50,
    time: Annotated[bool, typer.Option(help="Judge times where the hardware matches.")] = True,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print every finding as JSON.")] = False,
) -> None:
    """Check NEW against BASE: exit 0 if it holds up, 1 on a regression, 2 if they are not comparable."""
    from faultgraph.bench.gate import Margins, compare_results
    from faultgraph.bench.gate.rendering import render, render_json

    if json and markdown:
        raise UsageError("Choose one of --json and --markdown.")
    margins = Margins(margin, spread_margin, time_margin if time else None)
    found = compare_results(base, new, _pairs(pair or []), margins)
    typer.echo(render_json(found) if json else render(found, markdown))
    if found.regressions:
        raise typer.Exit(1)


def baseline(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of `faultgraph run`.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it.")] = Path("baseline.json"),
) -> None:
    """Save a study as one small file, to keep in git as the BASE of `faultgraph compare`."""
    from faultgraph.bench.gate import write_baseline

    write_baseline(folder, out)
    typer.echo(f"Wrote {out} ({out.stat().st_size / 1000:.1f} kB).")


def _pairs(texts: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        successor, _, incumbent = (part.strip() for part in text.partition("="))
        if not successor or not incumbent:
            raise UsageError(f"--pair needs two model names as NEW=OLD, got {text!r}.")
        if pairs.setdefault(successor, incumbent) != incumbent:
            raise UsageError(f"--pair sets {successor} against two models; run one command for each.")
    return pairs
