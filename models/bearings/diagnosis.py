"""One answer for a signal of any length, from the shipped `order_lgcn`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from faultgraph.models.adapter.network import Network, build_network
from faultgraph.models.catalogue.registry import find_model
from faultgraph.models.inputs.features import create_features
from faultgraph.models.inputs.order_spectra import BANDS, Floats
from faultgraph.models.inputs.orders import OrderAnalysis, analyse, harmonic_scores, stretches

CLASSES = ("healthy", "outer", "inner", "ball")
WEIGHTS = Path(__file__).with_name("order_lgcn.safetensors")
# The mean probability that an answer needs. A false alarm stops a machine, so a fault needs more.
HEALTHY_FROM, FAULT_FROM = 0.5, 0.8
# A signal is not healthy if this share of its stretches are plainly faulty.
PLAIN, PLAIN_SHARE = 0.9, 0.1
# Where no speed leads the others by this much, the stated one stands.
CLEAR_SPEED = 1.5


@dataclass(frozen=True, eq=False)
class BearingDiagnosis:
    """The answer, and the evidence for the likeliest class from the stretch that shows it best.

    `confidence` is that class's mean probability over the `samples` stretches, and `reason` says why the
    label is `unclear`. `envelope` is the envelope spectrum of `band_hz` over its floor, at `orders` per turn.
    `fault_orders` are BPFO, BPFI, BSF and FTF on that axis, with the slip that was found.
    """

    label: str
    confidence: float
    probabilities: dict[str, float]
    speed_rpm: float
    band_hz: tuple[float, float]
    orders: Floats
    envelope: Floats
    fault_orders: tuple[float, ...]
    samples: int
    reason: str | None = None


def new_network() -> Network:
    return build_network(find_model("order_lgcn"), create_features("orders"), len(CLASSES))


@cache
def shipped_network() -> Network:
    with torch.random.fork_rng(devices=[]):
        network = new_network()
    network.load_state_dict(load_file(WEIGHTS))
    return network.eval().requires_grad_(False)


def verdict(probabilities: Floats) -> tuple[str, str | None]:
    """The label for the probabilities `[stretches, classes]`, and the reason if it is `unclear`."""
    mean = probabilities.mean(0)
    second, first = np.argsort(mean[1:])[-2:] + 1
    if mean[first] >= FAULT_FROM:
        return CLASSES[first], None
    plain = (probabilities[:, 1:] >= PLAIN).sum(0)
    if plain.sum() >= PLAIN_SHARE * len(probabilities):
        fault = CLASSES[1 + plain.argmax()]
        return "unclear", f"{plain.max()} of {len(probabilities)} stretches show the {fault} fault plainly"
    if mean[0] >= HEALTHY_FROM:
        return "healthy", None
    if mean[second] > mean[0]:
        return "unclear", f"the evidence fits both {CLASSES[first]} and {CLASSES[second]}"
    return "unclear", f"the evidence for {CLASSES[first]} is weak"


def diagnose_signal(
    signal: Floats,
    sample_rate: float,
    speed_rpm: float,
    fault_orders: Sequence[float],
    usable: Callable[[slice], bool] | None = None,
) -> BearingDiagnosis:
    """Diagnose one channel, which is read forwards a stretch at a time. `usable` can leave stretches out."""
    orders, network = np.array(fault_orders, float), shipped_network()
    rows, speeds = [], []
    clearest: dict[int, tuple[float, OrderAnalysis]] = {}
    for part in filter(usable, stretches(len(signal), sample_rate, speed_rpm, orders)):
        points = torch.tensor(np.ascontiguousarray(signal[part], np.float64))
        analysis = analyse(points, len(points) / sample_rate * speed_rpm / 60, orders)
        rows.append(network(torch.from_numpy(analysis.features)[None]).logits[0].softmax(0).numpy())
        match = analysis.match
        speeds.append([match.shaft_speed if match.shaft_lead >= CLEAR_SPEED else 1, *match.speeds[:3]])
        for index, probability in enumerate(rows[-1]):
            if index not in clearest or probability > clearest[index][0]:
                clearest[index] = probability, analysis
    if not rows:
        even, nothing = dict.fromkeys(CLASSES, 0.25), np.empty(0)
        return BearingDiagnosis(
            "unclear",
            0.25,
            even,
            speed_rpm,
            (0, 0),
            nothing,
            nothing,
            tuple(orders),
            0,
            "no stretch is usable",
        )
    mean = np.mean(rows, 0, dtype=float)
    label, reason = verdict(np.array(rows))
    likeliest = int(mean.argmax())
    # An unclear answer shows the fault that it suspects.
    shown = 1 + int(mean[1:].argmax()) if reason else likeliest
    band, axis, envelope, slips = _evidence(clearest[shown][1], shown)
    return BearingDiagnosis(
        label,
        float(mean[likeliest]),
        dict(zip(CLASSES, mean.tolist(), strict=True)),
        speed_rpm * float(np.median(speeds, 0)[0 if reason else likeliest]),
        tuple((BANDS[band] * sample_rate / 2).tolist()),
        axis,
        envelope,
        tuple((orders * slips).tolist()),
        len(rows),
        reason,
    )


def _evidence(analysis: OrderAnalysis, shown: int) -> tuple[int, Floats, Floats, Floats]:
    """The band with the clearest lines of a class, or of any fault; its axis and spectrum; and the slips."""
    scores, lines, match = harmonic_scores(analysis.features), analysis.spectra.envelopes, analysis.match
    band = int((scores[:, shown - 1] if shown else scores.max(1)).argmax())
    speed = match.speeds[shown - 1] if shown else match.shaft_speed
    envelope = np.trim_zeros(np.sqrt(lines.power[band] / lines.floor[band]).mean(0), "b")
    return band, np.arange(len(envelope)) / (2 * lines.turns * speed), envelope, match.rates / speed
