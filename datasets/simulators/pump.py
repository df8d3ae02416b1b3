"""Outlet pressure of a swash-plate axial piston pump, in MPa, after the rig of the GIN-ST paper.

The paper gives the states, the displacement, the sample rate and 1500 rpm at 21 MPa. The piston count, line,
bearings, fault sizes and other conditions are ours. Each piston adds its flow while it faces the outlet, and
the line's impedance turns the ripple of their sum into pressure.
"""

import numpy as np

from faultgraph.datasets.simulators.rig import (
    Rig,
    RollerSet,
    Turns,
    Wave,
    cosine,
    generator,
    impulses,
    passages,
    ring,
    shaft_turns,
)

SAMPLE_RATE = 65536.0
PISTONS = 9
RATED_SPEED_HZ, RATED_MPA = 25.0, 21.0
# Pressure per flow, with the flow in units of the mean delivery at the rated speed (40 mL a turn, 60 L/min).
LINE_IMPEDANCE_MPA = 4.0
# Standing waves of the outlet line, and the oil volume at the transducer: Hz, damping ratio, amplification.
LINE_MODES = ((620, 0.08, 2.0), (1860, 0.05, 1.5), (3100, 0.04, 1.0))
CAVITATION_MODES = ((9000, 0.15, 1.0), (16000, 0.15, 0.7))
BEARINGS = {
    "RDFB": (RollerSet(rollers=14, roller_to_pitch=0.17), ((4200, 0.03, 1.0), (7400, 0.03, 0.5))),
    "RDRB": (RollerSet(rollers=12, roller_to_pitch=0.21), ((5100, 0.03, 1.0), (7400, 0.03, 0.5))),
}
CLASSES = ("NOR", "CDV", "SWF", "PWF", *BEARINGS)
POINTS_PER_TURN = 2304


def simulate(label: str, speed: float, load: float, specimen: int, take: int, length: int) -> Wave:
    part = generator("pump", label, specimen)
    run = generator("pump", label, specimen, speed, load, take)
    severity = part.uniform(0.75, 1.25)
    turns = shaft_turns(speed * (1 + run.normal(0, 5e-4)), length, SAMPLE_RATE, run)
    pressure, pace = load / RATED_MPA, speed / RATED_SPEED_HZ

    angle = np.arange(POINTS_PER_TURN) / POINTS_PER_TURN
    one_turn = _flow(label, angle, pace, pressure, severity, part)
    flow = np.interp(turns % 1, angle, one_turn - one_turn.mean(), period=1).astype(np.float32)
    flow += 0.02 * pace * run.standard_normal(length, np.float32)  # turbulence

    extra = _cavitation(turns, severity if label == "CDV" else 0.0, pace * pressure, run)
    if label in BEARINGS:
        # A damaged roller jolts the shaft, which rocks the cylinder block and so modulates its delivery.
        bearing, modes = BEARINGS[label]
        positions = passages(bearing.roller * turns, 0.01, run)
        in_load_zone = 0.6 + 0.4 * cosine(bearing.cage * turns)
        jolts = in_load_zone * impulses(positions, run.lognormal(0, 0.2, len(positions)), length)
        mounted = [(hertz * part.normal(1, 0.03), damping, gain) for hertz, damping, gain in modes]
        extra += 0.25 * severity * pressure * pace * ring(jolts, mounted, SAMPLE_RATE)
        flow *= 1 + 0.12 * severity * in_load_zone * cosine(bearing.roller * turns)

    # The speed of sound in the oil changes with its temperature and air, from one recording to the next.
    sound = part.normal(1, 0.02) * run.normal(1, 0.01)
    line = [
        (hertz * sound, damping, amplification * 4 * np.pi * hertz * damping / SAMPLE_RATE)
        for hertz, damping, amplification in LINE_MODES
    ]
    ripple = LINE_IMPEDANCE_MPA * (0.5 * flow + ring(flow, line, SAMPLE_RATE)) + extra
    ripple += 0.02 * run.standard_normal(length, np.float32)
    # The relief valve is set by hand, and air in the transducer's stub changes its response to ripple.
    gain = part.lognormal(0, 0.15) * run.lognormal(0, 0.15)
    return (load * run.normal(1, 0.01) + gain * ripple).astype(np.float32)


def _flow(
    label: str, angle: Turns, pace: float, pressure: float, severity: float, part: np.random.Generator
) -> Turns:
    """Delivery over one turn: the strokes, less leaks and the backflow that compresses each chamber."""
    gaps = 0.004 * part.lognormal(0, 0.3, PISTONS)
    backflows = 0.22 * part.lognormal(0, 0.1) * part.lognormal(0, 0.03, PISTONS)
    flow = np.zeros_like(angle)
    for piston in range(PISTONS):
        phase = (angle - piston / PISTONS) % 1
        delivering = 0.5 * (
            np.tanh(phase / 0.004) - np.tanh((phase - 0.5) / 0.004) + np.tanh((phase - 1) / 0.004) + 1
        )
        stroke = np.pi / PISTONS * np.sin(2 * np.pi * phase).clip(min=0)
        opening, leak = 0.007, gaps[piston] * delivering
        if piston == 0 and label == "PWF":
            # Flow through the annular gap grows as the piston withdraws from its bore and the seal shortens.
            leak += 0.05 * severity * delivering * (1 + 0.4 * np.cos(2 * np.pi * phase))
        elif piston == 0 and label == "SWF":
            # A thin slipper leaks under its pad, and its play delays the start of the stroke.
            leak += 0.03 * severity * delivering * (1 + 0.6 * np.sin(4 * np.pi * phase))
            stroke *= 1 - np.exp(-((phase / (0.04 * severity)) ** 2))
        elif piston < 2 and label == "CDV":
            # The eroded land joins two neighbouring bores while one is at the outlet and the other is not.
            leak += 0.04 * severity * np.exp(-(((phase - 0.055 - 0.39 * (piston == 1)) / 0.03) ** 2))
        backflow = backflows[piston] * phase / opening * np.exp(1 - phase / opening)
        flow += pace * stroke - pressure * (backflow + leak)
    return flow


def _cavitation(turns: Turns, erosion: float, intensity: float, run: np.random.Generator) -> Wave:
    """Bubbles collapse as each chamber opens to the outlet, and far more in the jet at an eroded land."""
    every_piston = (0.5 + 0.5 * cosine(PISTONS * turns - 0.06)) ** 16
    eroded = (0.5 + 0.5 * cosine(turns - 0.055)) ** 128
    bursts = (0.004 * every_piston + 0.1 * erosion * eroded) * run.standard_normal(len(turns), np.float32)
    return intensity * ring(bursts, CAVITATION_MODES, SAMPLE_RATE)


PUMP = Rig(
    name="sim_pump",
    summary="Simulated axial piston pump, outlet pressure: 6 classes, 5 conditions, 65,536 Hz",
    sample_rate=SAMPLE_RATE,
    channel="pressure",
    classes=CLASSES,
    conditions={
        f"{rpm}rpm_{mpa}MPa": (rpm / 60, mpa)
        for rpm, mpa in [(1500, 21), (1500, 14), (1500, 7), (1200, 21), (1800, 21)]
    },
    simulate=simulate,
)
