"""Colours and markers. A model keeps its own in every figure and on the page."""

# Okabe and Ito's colours, then each time the one furthest from all before it under normal vision and
# simulated protanopia, deuteranopia and tritanopia. The later ones are close, hence the markers.
COLOURS = [
    *["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#692D00"],
    *["#A5D278", "#2D2D96", "#693C69", "#9687FF", "#E1B4B4", "#4B5A4B", "#A55A2D", "#4B2D78"],
    *["#78A55A", "#786978", "#96C3E1", "#C3C396", "#87694B", "#B4963C", "#871E2D", "#5A6996"],
]
MARKERS = "os^DvP<X>hp"


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]
