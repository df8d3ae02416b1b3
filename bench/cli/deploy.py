"""`faultgraph train`, `predict` and `export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from faultgraph.bench.cli.flags import Channels, Device, Epochs, Input, names_in, read_flags
from faultgraph.bench.errors import UsageError

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `faultgraph train` saved.")]
OwnCode = Annotated[
    str | None,
    typer.Option("--model", help="For a model of your own, its code: my_net.py:MyNet.", show_default=False),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is at --out.")]


def train(
    data: Annotated[str, typer.Option(help="A data set's name, or a folder of recordings.")],
    model: Annotated[str, typer.Option(help="A model's name, or my_net.py:MyNet.")],
    out: Annotated[Path, typer.Option(help="The folder to save the model in.")],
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
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", readable=False, help="Recordings, or folders of them.")
    ],
    channels: Annotated[
        str | None,
        typer.Option(help="The files' names for the model's channels, in its order.", show_default=False),
    ] = None,
    sample_rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="The files' rate.", show_default="what each states")
    ] = None,
    timeline: Annotated[bool, typer.Option("--timeline", help="Also diagnose each sample.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    model: OwnCode = None,
) -> None:
    """Diagnose recordings with a saved model. A file that cannot be used is reported, with exit status 2."""
    if as_json and as_csv:
        raise UsageError("Choose one of --json and --csv.")
    names = names_in(channels)

    from faultgraph.bench.deploy import printing
    from faultgraph.bench.deploy.saved import load_model

    diagnoses = []
    for diagnosis in load_model(folder, model).diagnose_files(files, names, sample_rate, timeline=timeline):
        diagnoses.append(diagnosis)
        if diagnosis.error:
            print(f"Error: {diagnosis.file}: {diagnosis.error}", file=sys.stderr)
    render = printing.as_json if as_json else printing.as_csv if as_csv else printing.as_table
    if as_json or as_csv or not all(diagnosis.error for diagnosis in diagnoses):
        print(render(diagnoses, timeline))
    if any(diagnosis.error for diagnosis in diagnoses):
        raise typer.Exit(2)


def export(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The ONNX file to write.")],
    model: OwnCode = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a saved model as one ONNX file, from raw windows to probabilities, checked against torch."""
    from faultgraph.bench.deploy import exporting
    from faultgraph.bench.deploy.saved import load_model

    diagnoser = load_model(folder, model)
    exported = exporting.export(diagnoser, out, overwrite=overwrite)
    shape = ", ".join(map(str, diagnoser.features.sample_shape))
    print(
        f"Wrote {out} ({exported.file.stat().st_size / 1e6:.2g} MB): {exporting.INPUT} [batch, {shape}] to "
        f"{exporting.OUTPUT} [batch, {len(diagnoser.card.classes)}].\n"
        f"On {exported.samples} synthetic samples, "
        f"onnxruntime and torch differ by at most {exported.difference:.1e}."
    )
