"""`faultgraph diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

from faultgraph.bench.cli.deploy import BearingType, Csv, Files, Json, Rpm, SampleRate, chosen_form, show
from faultgraph.bench.cli.flags import Channels, names_in


def diagnose(
    files: Files,
    rpm: Rpm = None,
    bearing: BearingType = None,
    sample_rate: SampleRate = None,
    channels: Channels = None,
    as_json: Json = False,
    as_csv: Csv = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw each answer's evidence here.")] = None,
) -> None:
    """Find a rolling bearing's fault, on any machine and without training: healthy, outer, inner or ball."""
    form = chosen_form(as_json, as_csv)

    from faultgraph.bench.deploy.bearings import diagnose_each
    from faultgraph.bench.deploy.files import overrides
    from faultgraph.bench.deploy.printing import bearing_answers

    answers = diagnose_each(files, overrides(names_in(channels), sample_rate, rpm, bearing), out)
    show(answers, form, lambda found: bearing_answers(found, form))
