"""t-SNE of what the networks' layers make of test samples."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.markers import MarkerStyle
from numpy.typing import NDArray

from faultgraph.bench import palette
from faultgraph.bench.report.figures.panels import MOST_PANELS, Panels
from faultgraph.bench.report.figures.sheet import Plot, Sheet
from faultgraph.bench.report.figures.tsne import tsne
from faultgraph.bench.report.scenarios import Contender, marks
from faultgraph.bench.report.showcase import PanelRuns, Showcase
from faultgraph.bench.tables.text import count

MOST_LAYERS, MOST_POINTS, MOST_NAMED_CLASSES = 12, 300, 60

# The features of some samples in one layer, and their classes.
Cloud = tuple[NDArray[np.floating], NDArray[np.integer]]

# Takes a point of the cube to its place right, up and towards the viewer, who looks down on it at a slant.
_TURN, _TILT = np.radians(-32), np.radians(20)
_RIGHT, _AWAY = np.array([np.cos(_TURN), -np.sin(_TURN), 0]), np.array([np.sin(_TURN), np.cos(_TURN), 0])
_UP = np.array([0, 0, 1])
_VIEW = np.stack(
    [_RIGHT, np.cos(_TILT) * _UP + np.sin(_TILT) * _AWAY, np.sin(_TILT) * _UP - np.cos(_TILT) * _AWAY], axis=1
)


def layers_plot(showcase: Showcase, contender: Contender, dimensions: int) -> Plot | None:
    layers = _layers(showcase, contender)
    if not layers:
        return None
    names = list(layers)
    spaced = np.unique(np.linspace(0, len(names) - 1, MOST_LAYERS).round().astype(int))
    clouds = {names[index]: layers[names[index]] for index in spaced}
    notes = [f"{contender.label}, t-SNE.", *marks([contender])]
    sheet = _draw(clouds, showcase.scenario.dataset.classes, dimensions, notes)
    samples = count(len(layers[names[0]][1]), "test sample")
    caption = (
        f"{dimensions}-D t-SNE of {samples} at the input of {contender.label} and after its layers, for seed "
        f"{showcase.seed}: {showcase.title}."
    )
    return Plot(showcase.scenario.stem(f"tsne-{dimensions}d", contender.name), caption, sheet)


def last_layer_plot(name: str, subject: str, panels: PanelRuns) -> Plot | None:
    clouds, shown = {}, []
    for title, (showcase, contender) in list(panels.items())[:MOST_PANELS]:
        layers = _layers(showcase, contender)
        names = [layer for layer in layers if layer != "input"]
        # A user's model also records its classifier, which has one output per class.
        if len(names) > 1 and layers[names[-1]][0].shape[1] == len(showcase.scenario.dataset.classes):
            names.pop()
        if names:
            clouds[title] = layers[names[-1]]
            shown.append(contender)
    if len(clouds) < 2:
        return None
    sheet = _draw(clouds, showcase.scenario.dataset.classes, 2, ["t-SNE of the last layer.", *marks(shown)])
    return Plot(
        name, f"t-SNE of test samples in the last hidden layer, for seed {showcase.seed}: {subject}.", sheet
    )


def _layers(showcase: Showcase, contender: Contender) -> dict[str, Cloud]:
    if (row := showcase.row(contender)) is None:
        return {}
    record = contender.results.record(row)
    embeddings = record.group("embedding")
    if not embeddings:
        return {}
    labels = record.arrays["embedding_labels"]
    chosen = np.linspace(0, len(labels) - 1, min(len(labels), MOST_POINTS)).astype(int)
    return {layer: (embeddings[layer][chosen], labels[chosen]) for layer in record.facts["layers"]}


def _draw(clouds: Mapping[str, Cloud], classes: Sequence[str], dimensions: int, notes: list[str]) -> Sheet:
    legend = {
        name: {"color": palette.colour(index), "marker": palette.marker(index), "linestyle": ""}
        for index, name in enumerate(classes[:MOST_NAMED_CLASSES])
    }
    panels = Panels(list(clouds), notes, least=1.25 if dimensions == 2 else 1.55, legend=legend)
    shapes = [MarkerStyle(marker) for marker in palette.MARKERS]
    paths = [shape.get_path().transformed(shape.get_transform()) for shape in shapes]
    for axes, (features, labels) in zip(panels.axes, clouds.values(), strict=True):
        points = _in_unit_cube(tsne(features, dimensions))
        # Nearer points are drawn last. In the plane the order is shuffled, so that no class hides the others.
        order = np.random.default_rng(0).permutation(len(points))
        axes.set(xlim=(-1.12, 1.12), ylim=(-1.12, 1.12))
        if dimensions == 3:
            _draw_cube(axes)
            points = 0.9 * points @ _VIEW
            order = points[:, 2].argsort()
        x, y = points[order, :2].T
        colours = [palette.colour(label) for label in labels[order]]
        size = 9 if len(points) > 60 else 16
        dots = axes.scatter(x, y, s=size, c=colours, edgecolors="white", linewidths=0.2, zorder=3)
        dots.set_paths([paths[label % len(paths)] for label in labels[order]])
    return panels.sheet


def _in_unit_cube(points: NDArray[np.float32]) -> NDArray[np.float32]:
    centred = points - (points.min(0) + points.max(0)) / 2
    return centred / np.maximum(np.abs(centred).max(0), 1e-12)


def _draw_cube(axes: Axes) -> None:
    """The grid on the three far walls."""
    lines = []
    for wall, level, along in product(range(3), np.linspace(-1, 1, 5), range(3)):
        if along != wall:
            ends = np.full((2, 3), level)
            ends[:, wall], ends[:, along] = -np.sign(_VIEW[wall, 2]), (-1, 1)
            lines.append((ends @ _VIEW)[:, :2])
    axes.add_collection(LineCollection(lines, colors="#cccccc", linewidths=0.4), autolim=False)
    axes.set(xlim=(-1.45, 1.45), ylim=(-1.45, 1.45))
    axes.set_axis_off()
