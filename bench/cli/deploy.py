"""`faultgraph train`, `predict` and `export`."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from faultgraph.bench.cli.flags import Channels, Device, Epochs, Input, names_in, read_flags
from faultgraph.bench.errors import UsageError
from faultgraph.datasets.names import listing

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `faultgraph train` saved.")]
OwnCode = Annotated[
    str | None,
    typer.Option("--model", help="For a model of your own, its code: my_net.py:MyNet.", show_default=False),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is at --out.")]
Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", readable=False, help="Recordings, or folders of them.")
]
SampleRate = Annotated[
    float | None, typer.Option(metavar="HZ", help="The files' rate.", show_default="what each states")
]
Rpm = Annotated[str | None, typer.Option(metavar="N", help="The shaft's speed.", show_default="a manifest's")]
BearingType = Annotated[
    str | None,
    typer.Option(
        metavar="TYPE",
        help="A designation such as 6205; bpfo=3.585,bpfi=5.415,bsf=2.357,ftf=0.398 per turn; or "
        "elements=9,diameter=7.94,pitch=39.04,angle=0.",
        show_default="a manifest's",
    ),
]
Scale = Annotated[
    str,
    typer.Option(
        metavar="FACTOR",
        help="What turns the signals' values into training's units: one factor, or one per channel. "
        "With unknown, their level is not tested.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]


def chosen_form(as_json: bool, as_csv: bool) -> str:
    if as_json and as_csv:
        raise UsageError("Choose one of --json and --csv.")
    return "json" if as_json else "csv" if as_csv else "table"


def show(answers: Iterable[Any], form: str, render: Callable[[list[Any]], str]) -> None:
    """Prints the answers for files, and the error of each that could not be used, with exit status 2."""
    found, failed = list(answers), defaultdict(list)
    for answer in found:
        if answer.error:
            failed[answer.error].append(answer.file)
    for error, files in failed.items():
        print(f"Error: {listing(dict.fromkeys(files), 3)}: {error}", file=sys.stderr)
    if form != "table" or not all(answer.error for answer in found):
        print(render(found))
    if failed:
        raise typer.Exit(2)


def _scale(text: str) -> Any:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        return text.strip().lower()


def train(
    data: Annotated[str, typer.Option(help="A data set's name, or a folder of recordings.")],
    out: Annotated[Path, typer.Option(help="The folder to save the model in.")],
    model: Annotated[
        str | None, typer.Option(help="A model's name, or my_net.py:MyNet. Data of one class need none.")
    ] = None,
    input_: Input = None,
    channels: Channels = None,
    epochs: Epochs = None,
    seed: Annotated[int, typer.Option(help="Of the first weights and the batches.")] = 0,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any setting of a study: k=3, sample_rate=12000."),
    ] = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit one model on all conditions, score it on held-out samples, and save it."""
    settings = read_flags({"input": input_, "channels": channels, "epochs": epochs}, assignments)

    from faultgraph.bench.deploy.printing import training_summary
    from faultgraph.bench.deploy.training import train_one

    diagnoser = train_one(data, model, settings, out, seed, overwrite, device)
    print(training_summary(diagnoser.card, out))


def predict(
    folder: Folder,
    files: Files,
    channels: Annotated[
        str | None,
        typer.Option(help="The files' names for the model's channels, in its order.", show_default=False),
    ] = None,
    sample_rate: SampleRate = None,
    scale: Scale = "1",
    rpm: Rpm = None,
    bearing: BearingType = None,
    timeline: Annotated[bool, typer.Option("--timeline", help="Also diagnose each sample.")] = False,
    as_json: Json = False,
    as_csv: Csv = False,
    model: OwnCode = None,
) -> None:
    """Diagnose recordings with a saved model. A file that cannot be used is reported, with exit status 2."""
    form = chosen_form(as_json, as_csv)

    from faultgraph.bench.deploy.printing import predictions
    from faultgraph.bench.deploy.saved import load_model

    diagnoser = load_model(folder, model)
    diagnoses = diagnoser.diagnose_files(
        files,
        names_in(channels),
        sample_rate,
        timeline=timeline,
        scale=_scale(scale),
        rpm=rpm,
        bearing=bearing,
    )
    show(diagnoses, form, lambda found: predictions(found, form, timeline, diagnoser.network is None))


def export(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The ONNX file to write.")],
    scale: Scale = "1",
    model: OwnCode = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a saved model as one ONNX file, from raw windows to probabilities, checked against torch."""
    from faultgraph.bench.deploy import exporting
    from faultgraph.bench.deploy.saved import load_model

    diagnoser = load_model(folder, model)
    exported = exporting.export(diagnoser, out, overwrite=overwrite, scale=_scale(scale))
    shape = ", ".join(map(str, diagnoser.features.sample_shape))
    print(
        f"Wrote {out} ({exported.file.stat().st_size / 1e6:.2g} MB): {exporting.INPUT} [batch, {shape}] to "
        f"{exported.outputs[0]} [batch, {len(diagnoser.card.classes)}] and {exported.outputs[1]} [batch].\n"
        f"On {exported.samples} synthetic samples, "
        f"onnxruntime and torch differ by at most {exported.difference:.1e}."
    )
