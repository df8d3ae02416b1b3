"""The `faultgraph` command. Its modules import heavy libraries only inside their commands."""

import atexit
import gc
import logging
import sys
from typing import Annotated

import typer

import faultgraph
from faultgraph.bench.cli import (
    benchmark,
    cache,
    check,
    compare,
    deploy,
    diagnose,
    inspect,
    listing,
    profile,
    report,
    run,
)
from faultgraph.bench.errors import FailedError, UsageError
from faultgraph.datasets.errors import DataError
from faultgraph.models.errors import ModelError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(run.run)
app.command()(benchmark.benchmark)
app.command()(report.report)
app.command()(compare.compare)
app.command()(compare.baseline)
app.command()(check.check)
app.command()(inspect.inspect)
app.command("list")(listing.listing)
app.command()(cache.cache)
app.command()(deploy.train)
app.command()(deploy.predict)
app.command()(deploy.export)
app.command()(diagnose.diagnose)
app.add_typer(profile.app, name="profile")


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """A benchmark suite for graph neural networks in machine fault diagnosis.

    Exit status: 0 done, 1 a failed run, check or regression, 2 bad usage or bad input.
    """
    if version:
        print(f"faultgraph {faultgraph.__version__}")
        raise typer.Exit


class _Messages(logging.Handler):
    """Prints each message once, since a study may read one data set several times."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = "Warning: " * (record.levelno >= logging.WARNING) + record.getMessage()
        if message not in self._printed:
            self._printed.add(message)
            # Looked up each time, because a progress bar redirects it.
            print(message, file=sys.stderr)


def main() -> None:
    # Else Python begins and ends with half a second of searching torch's objects for garbage.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    logger = logging.getLogger("faultgraph")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.INFO)
    try:
        app()
    except (UsageError, DataError, ModelError, OSError, FailedError) as error:
        cause = (
            f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else error
        )
        print(f"Error: {cause}", file=sys.stderr)
        sys.exit(1 if isinstance(error, FailedError) else 2)
