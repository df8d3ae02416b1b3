"""Shaft speeds, and bearing types: how often each kind of fault strikes in one turn of the shaft."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from faultgraph.datasets.errors import DataError
from faultgraph.datasets.names import fold, listing
from faultgraph.datasets.readers.axes import written_number

# Rolling elements, their diameter and the pitch diameter in mm, and the contact angle in degrees.
GEOMETRIES = {
    "6203": (8, 6.746, 28.5, 0.0),
    "6205": (9, 7.94, 39.04, 0.0),
    "6206": (9, 9.525, 46.0, 0.0),
    "ER-12K": (8, 7.938, 33.48, 0.0),
    "ER-16K": (9, 7.938, 38.52, 0.0),
    "UER204": (8, 7.92, 34.55, 0.0),
    "ZA-2115": (16, 8.407, 71.5, 15.17),
}
FORMS = (
    "its rates per turn, as in bpfo=3.585,bpfi=5.415,bsf=2.357,ftf=0.398, "
    "or its geometry, as in elements=9,diameter=7.94,pitch=39.04,angle=0"
)
_ASSIGNMENT = re.compile(r"([a-z_]+) ?= ?([-+]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d+)?)")


class Bearing(NamedTuple):
    """The outer race, inner race, ball spin and cage rates per turn. A ball's defect strikes at 2 `bsf`."""

    bpfo: float
    bpfi: float
    bsf: float
    ftf: float


def parse_speed(given: float | str) -> float:
    """A speed in rpm, from a number or from text such as `1797,5 rpm`."""
    speed = written_number(fold(given).removesuffix("rpm").strip()) if isinstance(given, str) else given
    if speed is None or not 0 < speed < 1e7:
        raise DataError(
            f"{given!r} is not clearly one positive speed. Write it in rpm without a thousands separator, "
            "as in 1797."
        )
    return float(speed)


@lru_cache(maxsize=4096)
def parse_bearing(text: str | int) -> Bearing:
    """The bearing that a designation, four rates or a geometry describes, with a turning inner race."""
    written = fold(str(text))
    if "=" not in written:
        return _from_geometry(*_look_up(str(text)))
    pairs = _ASSIGNMENT.findall(written)
    values = {name: float(number.replace(",", ".")) for name, number in pairs}
    try:
        if _ASSIGNMENT.sub("", written).strip(" ,;") or len(values) < len(pairs):
            raise DataError(f"it must be NAME=NUMBER pairs without units, each once. Give {FORMS}")
        if values.keys() == set(Bearing._fields):
            return _checked_rates(Bearing(**values))
        if values.keys() | {"angle"} == {"elements", "diameter", "pitch", "angle"}:
            return _from_geometry(**values)
        raise DataError(f"it gives {listing(values)}. Give {FORMS}")
    except DataError as error:
        raise DataError(f"The bearing {text!r} cannot be used: {error}.") from None


def _look_up(designation: str) -> tuple[float, float, float, float]:
    """The geometry of a designation. A maker or a seal, as in SKF 6205-2RS, changes nothing."""
    patterns = {name: "[- ]?".join(re.findall(r"[A-Z]+|\d+", name)) for name in GEOMETRIES}
    found = [name for name, p in patterns.items() if re.search(rf"(?<!\d){p}(?!\d)", designation.upper())]
    if len(found) != 1:
        cause = "names several bearings" if found else "is no known bearing"
        raise DataError(f"{designation!r} {cause}. Choose from {listing(GEOMETRIES)}, or give {FORMS}.")
    return GEOMETRIES[found[0]]


def _from_geometry(elements: float, diameter: float, pitch: float, angle: float = 0.0) -> Bearing:
    if elements % 1 or not 3 <= elements <= 1000:
        raise DataError(f"elements={elements:g} must be a whole number from 3 to 1000")
    if not 0 < diameter < pitch < math.inf:
        raise DataError("an element's diameter must be positive and below the pitch diameter, in one unit")
    if not 0 <= angle <= 90:
        raise DataError(f"angle={angle:g} must be from 0 to 90 degrees")
    # The allowance is for the rounded sizes of a bearing that is full of rollers.
    if diameter > 1.02 * pitch * math.sin(math.pi / elements):
        raise DataError(
            f"{elements:g} elements of diameter {diameter:g} do not fit on a pitch diameter of {pitch:g}. "
            "Count the elements of one row"
        )
    ratio = diameter / pitch * math.cos(math.radians(angle))
    cage = (1 - ratio) / 2
    return Bearing(elements * cage, elements * (1 - cage), pitch / (2 * diameter) * (1 - ratio**2), cage)


def _checked_rates(bearing: Bearing) -> Bearing:
    if not all(0 < rate < 1000 for rate in bearing) or bearing.ftf >= 1:
        raise DataError("its rates must be positive and per turn of the shaft, not in Hz, so ftf is below 1")
    if bearing.bpfo > bearing.bpfi:
        raise DataError("bpfo cannot be above bpfi. Swap them")
    # The race rates fix the spin but for the contact angle, which can only lower it.
    ratio = (bearing.bpfi - bearing.bpfo) / (bearing.bpfi + bearing.bpfo)
    if 1.85 < bearing.bsf * 2 * ratio / (1 - ratio**2) < 2.05:
        raise DataError(f"bsf is the spin, half of the ball defect rate. Write bsf={bearing.bsf / 2:g}")
    return bearing
