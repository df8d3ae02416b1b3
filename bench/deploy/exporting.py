"""`export`: one ONNX file from raw windows to calibrated probabilities and the test of familiarity."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import faultgraph
from faultgraph.bench.deploy.calibration import calibrated
from faultgraph.bench.deploy.diagnoser import Diagnoser, Scale
from faultgraph.bench.deploy.familiarity import clipping, measure
from faultgraph.bench.deploy.files import Location
from faultgraph.bench.deploy.fourier import FourierByProducts
from faultgraph.bench.deploy.saved import load_model
from faultgraph.bench.errors import FailedError, UsageError
from faultgraph.bench.files import require_writable, write_atomically
from faultgraph.bench.training.inputs import band_limit
from faultgraph.bench.training.step import per_sample
from faultgraph.models.errors import ModelError, describe

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
OPSET = 18
INPUT = "windows"
TOLERANCE = 1e-3
CHECKED_SAMPLES = 24


@dataclass(frozen=True)
class Exported:
    """A written file. `difference` is the largest between onnxruntime's outputs and torch's on `samples`."""

    file: Path
    samples: int
    difference: float
    outputs: tuple[str, ...]


class _Pipeline(nn.Module):
    """What `predict` does to one sample at the model's rate."""

    def __init__(self, diagnoser: Diagnoser, scale: Scale) -> None:
        super().__init__()
        self.card, self.familiarity, self.gains = (
            diagnoser.card,
            diagnoser.familiarity,
            diagnoser.gains(scale),
        )
        self.features, self.network = diagnoser.features, diagnoser.network
        self.outputs = ("score" if self.network is None else "probabilities", "unfamiliar")

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        with FourierByProducts():
            windows, scores, unfamiliar = self.examine(windows)
            if self.network is None:
                return scores[:, None], unfamiliar
            logits = self.network(self.features(windows)).logits
        shares = calibrated(per_sample(logits).float(), self.card.calibration)
        return shares, unfamiliar | shares.isnan().any(1)

    def examine(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The windows as the network gets them, their scores, and whether each is unfamiliar."""
        clipped = clipping(windows.flatten(2))
        windows = band_limit(windows) if self.card.band_limited else windows
        windows = windows if self.gains is None else windows * self.gains
        measures = measure(windows, self.card.limits.bands, clipped)
        scores, failed = self.familiarity.examine(measures, self.gains is None)
        return windows, scores, failed.any(1)


def export(
    model: Diagnoser | Location, out: Location, *, overwrite: bool = False, scale: Scale = 1.0
) -> Exported:
    """Writes `out` only if onnxruntime gives torch's outputs from it. `scale` is that of `predict`."""
    out = Path(out).expanduser()
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise UsageError("Export needs faultgraph's onnx extra: pip install onnx onnxruntime onnxscript")
    if out.is_dir():
        raise UsageError(f"{out} is a folder; name the file, such as {out / 'model.onnx'}.")
    if out.exists() and not overwrite:
        raise UsageError(f"{out} already exists. Choose another --out, or add --overwrite.")
    if out.exists() and out.suffix.lower() != ".onnx":
        raise UsageError(f"{out} is no ONNX file, so it is not overwritten. Choose another --out.")
    require_writable(out.parent)
    diagnoser = model if isinstance(model, Diagnoser) else load_model(model)
    name = diagnoser.card.name
    if diagnoser.features.reads:
        raise ModelError(
            f"{name} cannot be exported: its {diagnoser.features.input} input is computed from each "
            "recording's speed and bearing type, by steps that ONNX cannot hold. Use `faultgraph predict`."
        )
    if diagnoser.network and (form := diagnoser.network.convention.form) in ("dgl", "pyg"):
        raise ModelError(
            f"{name} takes a {form.upper()} graph, which ONNX cannot hold. "
            "A model with forward(x), or with graph_format = 'dense', can be exported."
        )
    pipeline = _Pipeline(diagnoser, scale).eval()
    windows = diagnoser.familiarity.imitations(CHECKED_SAMPLES, *diagnoser.features.sample_shape[1:])
    windows[-1] = 0  # silence meets every guard against division by zero
    log.info("Converting %s, which can take a minute.", name)
    content = _convert(pipeline, windows[:3].clone())
    difference = _check(diagnoser, pipeline, content, windows)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content)
    return Exported(out, len(windows), difference, pipeline.outputs)


def _convert(pipeline: _Pipeline, example: Tensor) -> bytes:
    import onnx

    card = pipeline.card
    try:
        with _quietly(), torch.no_grad():
            batch = {0: torch.export.Dim("batch")}
            traced = torch.export.export(pipeline, (example,), dynamic_shapes=(batch,), strict=False)
            program = torch.onnx.export(
                traced,
                input_names=[INPUT],
                output_names=pipeline.outputs,
                dynamic_shapes=(batch,),
                opset_version=OPSET,
                verbose=False,
            )
    except Exception as error:
        cause = describe(error.__cause__ or error, Path())
        raise ModelError(f"{card.name} cannot be exported to ONNX: {cause[:500]}") from error
    assert program is not None
    proto = program.model_proto
    if foreign := sorted({node.op_type for node in proto.graph.node if node.domain not in ("", "ai.onnx")}):
        raise ModelError(f"{card.name} needs operators that are not standard: {', '.join(foreign)}.")
    graph = proto.graph
    # The exporter notes stack traces, with this machine's paths, on every part.
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]:
        part.ClearField("metadata_props")
    facts: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "faultgraph": faultgraph.__version__,
        "model": card.name,
        "classes": card.classes,
        "channels": card.channels,
        "sample_rate": card.sample_rate,
        "scale": None if pipeline.gains is None else pipeline.gains.flatten().tolist(),
        "weights_sha256": card.weights_sha256,
    }
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in facts.items()}
    onnx.helper.set_model_props(proto, texts)
    return proto.SerializeToString()


def _check(diagnoser: Diagnoser, pipeline: _Pipeline, content: bytes, windows: Tensor) -> float:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    name = diagnoser.card.name

    def differences(samples: Tensor) -> Tensor:
        try:
            found = [
                session.run(None, {INPUT: part.numpy()}) for part in samples.tensor_split([1, 3]) if len(part)
            ]
        except Exception as error:
            raise FailedError(f"onnxruntime cannot run the export of {name}: {error}") from error
        values, flags = (torch.from_numpy(np.concatenate(output)) for output in zip(*found, strict=True))
        prepared, scores, unfamiliar = pipeline.examine(samples)
        expected = diagnoser.probabilities(prepared) if diagnoser.network else scores[:, None]
        wrong_flag = flags != (unfamiliar | expected.isnan().any(1))
        return ((values - expected).abs() / expected.clamp_min(1)).amax(1) + wrong_flag

    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise FailedError(f"onnxruntime cannot load the export of {name}: {error}") from error
    errors = differences(windows)
    if (suspect := errors > TOLERANCE).sum() == 1:
        # Rounding can settle a near tie, as between two neighbours, either way. A slightly changed sample
        # has no such tie, and would still show a real error.
        errors[suspect] = differences(windows[suspect] + 0.01 * windows[suspect].roll(1, 2))
    if not (errors <= TOLERANCE).all():
        raise FailedError(
            f"The export of {name} differs from torch by {errors.max():.2g} in an output, and the limit is "
            f"{TOLERANCE:g}. Nothing was written."
        )
    return errors.max().item()


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns at length about matters that no user can act on."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
