"""`faultgraph check`."""

from typing import Annotated

import typer

from faultgraph.bench.cli.flags import Input, read_flags


def check(
    model: Annotated[str, typer.Argument(help="A model's or a method's name, or my_net.py:MyNet.")],
    input: Input = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="method, a setting of the model or method, or window, nodes or sensors. Repeatable.",
        ),
    ] = None,
    channels: Annotated[
        int | None, typer.Option(metavar="N", help="How many sensors.", show_default="1")
    ] = None,
) -> None:
    """Look for the usual bugs in a model or method, on synthetic signals: exit 0 if it passes, 1 if not."""
    from faultgraph.bench.checks import run_checks

    settings = read_flags(
        {"input": input, "channels": None if channels is None else str(channels)}, assignments
    )
    report = run_checks(model, **settings)
    typer.echo(str(report))
    if report.failed:
        raise typer.Exit(1)
