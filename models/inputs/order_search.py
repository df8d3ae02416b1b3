"""The search for the true shaft speed, and for the rate at which each bearing fault would strike.

A stated speed is often a set point, and rolling elements slip. Each fault gets the speed and slip that best
explain the shaft's harmonics and its own lines, so a fit at a speed that the shaft contradicts scores low.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from faultgraph.models.inputs.order_spectra import BandSpectra, Floats

HARMONICS = np.arange(1, 6)
SHAFT_HARMONICS = np.arange(1, 13)
STEP = 5e-4
# Logarithms of a rate over its stated value: 8% either way for the speed, and 2.5% more for slip.
SPEEDS = STEP * np.arange(-175, 176)
SLIPS = STEP * np.arange(-50, 51)
RATES = STEP * np.arange(-225, 226)
# Scores are in units of one clear line's evidence, about 2. Most stated speeds are within a percent or two.
SPEED_PRIOR = 2 * np.exp(-np.abs(SPEEDS) / 0.015)
SLIP_PRIOR = -np.abs(SLIPS) / 0.006


@dataclass(frozen=True)
class Match:
    """The best fit of the outer race, inner race, ball and cage, in that order.

    `speeds` and `rates` are over their stated values. `costs` is the shaft's evidence that each fit gives up,
    and `gains` what it wins in all. `shaft_speed` rests on the shaft's harmonics alone, and `shaft_lead` is
    how far it beats the best speed that is not near it.
    """

    speeds: Floats
    rates: Floats
    costs: Floats
    gains: Floats
    shaft_speed: float
    shaft_lead: float


def strike_orders(fault_orders: Floats) -> Floats:
    """The outer race, inner race, ball and cage rates per turn. A ball strikes both races in a spin."""
    return fault_orders * [1, 1, 2, 1]


def match_faults(spectra: BandSpectra, fault_orders: Floats) -> Match:
    lines, direct = spectra.envelopes, spectra.direct
    ratios = (lines.power / lines.floor).reshape(-1, lines.power.shape[-1])
    # A line counts if it stands out in one band, and more if it does in many. Noise scores near 0.
    evidence = np.log(np.maximum(ratios.max(0) / 5, 1)) / 2 + np.log(np.maximum(ratios.mean(0) / 1.5, 1)) / 2
    tones = np.log((direct.power / direct.floor / 2.5).clip(1, 200)) / 2

    orders = strike_orders(fault_orders)

    def at(orders: Floats, reach: int) -> NDArray[np.intp]:
        """Where lines lie, give or take `reach` half bins."""
        return (lines.index(orders)[:, None] + np.arange(-reach, reach + 1)).clip(0, len(evidence) - 1)

    centres = orders[:, None, None] * np.exp(RATES)[:, None] * HARMONICS
    # The harmonics of the clearest race fault are no evidence of the shaft's, though some lie near those.
    strongest = centres[:2].reshape(-1, len(HARMONICS))[evidence[lines.index(centres[:2])].sum(-1).argmax()]
    others = np.ones_like(evidence)
    others[at(strongest, 5)] = 0
    at_shaft = lines.index(np.exp(SPEEDS)[:, None] * SHAFT_HARMONICS)
    shaft = SPEED_PRIOR + (others * tones)[at_shaft] @ SHAFT_HARMONICS**-0.25
    # An inner race's sidebands are a turn apart too, so the envelope's high harmonics count for little.
    shaft += (others * evidence.clip(max=3))[at_shaft] @ SHAFT_HARMONICS**-0.6
    # A balanced shaft may be silent, but the load still hums as it passes from one element to the next.
    passing = tones[lines.index(np.exp(SPEEDS)[:, None] * orders[0] * HARMONICS[:2])].sum(-1)
    shaft += 0.7 * sliding_window_view(np.pad(passing, 6), 13).max(-1)
    best = shaft.argmax()
    lead = shaft[best] - shaft[np.abs(SPEEDS - SPEEDS[best]) > 0.015].max()

    # Nor is what all harmonics of the shaft have any evidence of a fault.
    comb = at(np.exp(SPEEDS[best]) * np.arange(1, len(evidence) / 2 / lines.turns), 1)
    evidence[comb] = np.maximum(evidence[comb] - np.median(evidence[at_shaft[best]]), 0)
    spacing = np.array([0, 1, orders[3], 0])[:, None, None] * np.exp(RATES)[:, None]
    sidebands = evidence[lines.index(centres - spacing)] + evidence[lines.index(centres + spacing)]
    faults = (evidence[lines.index(centres)] + 0.3 * sidebands * (spacing > 0)) @ HARMONICS**-0.5
    joint = sliding_window_view(faults, len(SLIPS), -1) + SLIP_PRIOR + shaft[:, None]
    speed, slip = np.unravel_index(joint.reshape(4, -1).argmax(-1), joint.shape[1:])
    return Match(
        np.exp(SPEEDS[speed]),
        np.exp(SPEEDS[speed] + SLIPS[slip]),
        shaft[best] - shaft[speed],
        joint[range(4), speed, slip] - shaft[best],
        float(np.exp(SPEEDS[best])),
        float(lead),
    )
