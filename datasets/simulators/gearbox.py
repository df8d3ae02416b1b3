"""Housing acceleration of a planetary gearbox, after the rig of the SA-LGCN paper.

The paper gives the classes, speeds, loads and sample rate. The teeth, bearing, resonances and fault sizes are
ours. The motor drives the sun, the ring is fixed, and the accelerometer sits on the ring, so it hears each
planet swell and fade as the carrier turns.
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

SAMPLE_RATE = 10240.0
SUN_TEETH, PLANET_TEETH, RING_TEETH, PLANETS = 21, 30, 81, 3
BEARING = RollerSet(rollers=9, roller_to_pitch=0.2)

# Events per turn of the sun.
CARRIER = SUN_TEETH / (SUN_TEETH + RING_TEETH)
MESH = RING_TEETH * CARRIER
SUN_FAULT = PLANETS * MESH / SUN_TEETH
PLANET_FAULT = MESH / PLANET_TEETH

# Frequency in Hz, damping ratio and gain, on the path from the gears and on that from the input bearing.
GEAR_MODES = ((780, 0.05, 0.5), (1650, 0.04, 1.0), (2700, 0.035, 0.7), (3900, 0.03, 0.3))
BEARING_MODES = ((1650, 0.04, 0.2), (3300, 0.025, 1.0), (4300, 0.025, 0.6))
HARMONICS = 8

WEAR = {"wear_1": 0.3, "wear_2": 0.6, "wear_3": 1.0}
BROKEN_SUN_TOOTH = {"sun_broken_1": 0.5, "sun_broken_2": 1.0}
CLASSES = ("normal", "pitting", "crack", *WEAR, *BROKEN_SUN_TOOTH, "inner_race", "outer_race")


def simulate(label: str, speed: float, load: float, specimen: int, take: int, length: int) -> Wave:
    part = generator("gearbox", label, specimen)
    run = generator("gearbox", label, specimen, speed, load, take)
    severity = part.uniform(0.85, 1.15)
    stiffness = 1 + 0.02 * part.standard_normal()
    gear_modes, bearing_modes = (
        [(hertz * stiffness, damping, gain * part.lognormal(0, 0.15)) for hertz, damping, gain in modes]
        for modes in (GEAR_MODES, BEARING_MODES)
    )
    # Induction motors slip under load. Tooth forces follow the torque, and impacts also the sliding speed.
    turns = shaft_turns(speed * (1 - 0.004 * load + run.normal(0, 5e-4)), length, SAMPLE_RATE, run)
    torque = 0.4 + 1.2 * load
    impact = torque * speed / 30
    wear = severity * WEAR.get(label, 0.0)

    # The planets mesh in phase, as the ring's teeth divide by their number. They share load unevenly.
    shares = 1 + 0.06 * part.standard_normal(PLANETS)
    paths = [share * _nearness(CARRIER * turns + planet / PLANETS) for planet, share in enumerate(shares)]
    passing = sum(paths[1:], paths[0])
    gear_force, softening = _tooth_faults(label, turns, paths, run)
    mesh = _mesh(turns, speed, wear, severity * softening, gear_modes, part)

    friction = (0.03 + 0.06 * wear) * passing * run.standard_normal(length, np.float32)
    signal = torque * (speed / 30) ** 0.5 * passing * mesh
    signal += impact * ring(severity * gear_force + friction, gear_modes, SAMPLE_RATE)
    rolling = 0.02 * run.standard_normal(length, np.float32)
    signal += impact * ring(
        severity * _bearing_faults(label, turns, run) + rolling, bearing_modes, SAMPLE_RATE
    )
    signal += (speed / 30) ** 2 * (
        part.uniform(0.03, 0.1) * cosine(turns) + part.uniform(0.01, 0.05) * cosine(2 * turns)
    )
    signal += 0.15 * run.standard_normal(length, np.float32)
    # The sensor is mounted anew for every recording.
    return (signal * part.lognormal(0, 0.25) * run.lognormal(0, 0.25)).astype(np.float32)


def _nearness(carrier_turns: Turns) -> Wave:
    """How well the sensor hears a planet: 1 as it passes, 0.15 opposite."""
    return 0.15 + 0.85 * (0.5 + 0.5 * cosine(carrier_turns)) ** 4


def _mesh(
    turns: Turns,
    speed: float,
    wear: float,
    softening: Wave,
    modes: list[tuple[float, float, float]],
    part: np.random.Generator,
) -> Wave:
    """Transmission error. Worn flanks enrich its upper harmonics; a soft tooth deepens and delays it."""
    sizes = part.lognormal(0, 0.15, HARMONICS)
    phases = part.uniform(0, 1, HARMONICS)
    cycles = MESH * turns - 0.08 * softening
    wave = np.zeros(len(turns), np.float32)
    for order, (size, phase) in enumerate(zip(sizes, phases, strict=True), start=1):
        hertz = order * MESH * speed
        if hertz < 0.45 * SAMPLE_RATE:  # the recorder's anti-aliasing filter removes the rest
            resonance = sum(gain / np.hypot(1, (hertz / mode - 1) / damping) for mode, damping, gain in modes)
            amplitude = 0.5 * size * order**-1.5 * (1 + wear * (order - 0.7)) * (1 + resonance)
            wave += float(amplitude) * cosine(order * cycles + phase)
    return wave * (1 + softening)


def _tooth_faults(label: str, turns: Turns, paths: list[Wave], run: np.random.Generator) -> tuple[Wave, Wave]:
    """The impacts of damaged teeth, and the loss of mesh stiffness while they are engaged."""
    length = len(turns)
    force, softening = np.zeros(length, np.float32), np.zeros(length, np.float32)

    def strike(cycles: Turns, size: float, path: Wave) -> Wave:
        positions = passages(cycles, 0.0, run)
        return path * impulses(positions, size * run.lognormal(0, 0.15, len(positions)), length)

    def engaged(cycles: Turns, teeth: int) -> Wave:
        return np.exp(-((((cycles + 0.5) % 1 - 0.5).astype(np.float32) * teeth) ** 2).clip(max=50))

    if label == "pitting":  # three neighbouring teeth of one planet, each meeting the sun and then the ring
        for tooth in range(3):
            cycles = PLANET_FAULT * turns - tooth / PLANET_TEETH
            force += strike(cycles, 2.5, paths[0]) + strike(cycles + 0.5, 1.5, paths[0])
    elif label == "crack":  # one tooth of one planet, which opens under the sun's push
        softening += 2.0 * engaged(PLANET_FAULT * turns, PLANET_TEETH)
        force += strike(PLANET_FAULT * turns, 2.0, paths[0])
    elif label in BROKEN_SUN_TOOTH:  # it meets each planet in turn
        lost = BROKEN_SUN_TOOTH[label]
        for planet, path in enumerate(paths):
            cycles = (SUN_FAULT * turns - planet) / PLANETS
            softening += lost * path * engaged(cycles, SUN_TEETH)
            force += strike(cycles, 6.0 * lost, path)
    return force, softening


def _bearing_faults(label: str, turns: Turns, run: np.random.Generator) -> Wave:
    """Rollers strike a defect on the input bearing. One on the inner race turns through the load zone."""
    if label not in ("inner_race", "outer_race"):
        return np.zeros(len(turns), np.float32)
    positions = passages(getattr(BEARING, label) * turns, 0.01, run)
    force = impulses(positions, run.lognormal(0, 0.2, len(positions)), len(turns))
    return force * (0.9 + 0.7 * cosine(turns)) if label == "inner_race" else 0.8 * force


GEARBOX = Rig(
    name="sim_gearbox",
    summary="Simulated planetary gearbox: 10 classes, 5 conditions, 10,240 Hz",
    sample_rate=SAMPLE_RATE,
    channel="acceleration",
    classes=CLASSES,
    conditions={
        f"{speed}Hz_{load}A": (speed, load)
        for speed, load in [(20, 0.3), (20, 0.5), (30, 0.3), (30, 0.5), (50, 0.5)]
    },
    simulate=simulate,
)
