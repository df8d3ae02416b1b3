"""What a network attends to in one test sample, drawn under its signal and its graph."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb, to_rgba
from numpy.typing import NDArray

from faultgraph.bench.report.figures.matrices import COLOUR_MAP, colour_bar, write_in_cell
from faultgraph.bench.report.figures.panels import framed
from faultgraph.bench.report.figures.sheet import LINE, PAGE, SMALL, Plot, Sheet, text_width, wrap
from faultgraph.bench.report.scenarios import Contender, marks
from faultgraph.bench.report.showcase import Showcase

# Inches.
_LEFT, _WIDTH, _GRAPH, _SIGNAL, _STRIP, _SQUARE = 0.8, 5.6, 0.75, 0.8, 0.17, 1.2
_TOP = 0.22
_STRIPS_TOP = _TOP + _GRAPH + _SIGNAL + 0.08
MOST_LAYERS, MOST_EDGES, MOST_POINTS, MOST_NAMED_NODES = 8, 600, 4000, 20

# The kinds of node that stand over their own stretch of the drawn signal.
_STRETCHES = _SENSOR, _WINDOW = "Node (sensor)", "Node (window, in time order)"

Example = dict[str, NDArray[Any]]


def example_of(showcase: Showcase, contender: Contender) -> Example:
    row = showcase.row(contender)
    return {} if row is None else contender.results.record(row).group("example")


def kept_nodes_plot(showcase: Showcase, contender: Contender) -> Plot | None:
    example = example_of(showcase, contender)
    if "kept" not in example or "node_scores" not in example:
        return None
    kept, scores = example["kept"][:MOST_LAYERS].astype(bool), example["node_scores"][:MOST_LAYERS]
    colour = contender.style["color"]
    legend = {
        "kept, with its score": {"color": colour, "marker": "s", "linestyle": "", "markersize": 6},
        "dropped here": {"color": "#e4e4e4", "marker": "s", "linestyle": "", "markersize": 6},
    }
    sheet = Sheet(PAGE, _STRIPS_TOP + _STRIP * len(kept) + 2 * LINE + 0.1, marks([contender]), legend)
    _draw_sample(sheet, showcase, contender, example, kept.sum(0) / len(kept))
    axes = _strips(
        sheet, showcase, contender, [f"Block {block + 1}" for block in range(len(kept))], kept.shape[1]
    )
    for block, node in np.argwhere(np.isfinite(scores)):
        fill = colour if kept[block, node] else "#e4e4e4"
        axes.fill(
            [node, node + 1, node + 1, node],
            [block, block, block + 1, block + 1],
            fc=fill,
            ec="white",
            lw=0.5,
        )
    _write_values(axes, scores, kept & _is_dark(colour))
    caption = (
        f"The nodes that each pooling block of {contender.label} keeps, under one test sample and its graph. "
        f"Darker nodes are kept longer. Seed {showcase.seed}: {showcase.title}."
    )
    return Plot(showcase.scenario.stem("kept-nodes", contender.name), caption, sheet)


def attention_plot(showcase: Showcase, contender: Contender) -> Plot | None:
    example = example_of(showcase, contender)
    if "spatial_attention" not in example:
        return None
    spatial = example["spatial_attention"][:MOST_LAYERS]
    temporal = example.get("temporal_attention", np.empty(0))[:MOST_LAYERS]
    layers, nodes = spatial.shape
    square = min(_SQUARE, (_WIDTH - 0.15 * (layers - 1)) / layers)
    squares_top = _STRIPS_TOP + _STRIP * layers + 4 * LINE + 0.1
    height = squares_top + square + 2 * LINE + 0.1 if len(temporal) else squares_top - 2 * LINE
    sheet = Sheet(PAGE, height, marks([contender]))
    _draw_sample(sheet, showcase, contender, example, _spread(spatial.mean(0)))

    axes = _strips(
        sheet, showcase, contender, [f"Spatial, layer {layer + 1}" for layer in range(layers)], nodes
    )
    top = max(1.0, float(np.nanmax(spatial)))
    axes.pcolormesh(
        spatial, cmap=COLOUR_MAP, vmin=0, vmax=top, edgecolors="white", linewidth=0.3 * (nodes <= 64)
    )
    _write_values(axes, spatial, spatial > 0.6 * top)
    colour_bar(sheet, (_LEFT + _WIDTH + 0.07, _STRIPS_TOP, _STRIP * layers), (0, top), "Gate")
    if len(temporal):
        _draw_temporal(
            sheet, temporal, "node" if temporal.shape[1] == nodes else "graph", squares_top, square
        )
    caption = (
        f"Spatial and temporal attention of {contender.label}, under one test sample and its graph. Darker "
        f"nodes get more spatial attention than the others. Seed {showcase.seed}: {showcase.title}."
    )
    return Plot(showcase.scenario.stem("attention", contender.name), caption, sheet)


def _draw_temporal(sheet: Sheet, attention: NDArray[Any], step_name: str, top: float, size: float) -> None:
    layers, nodes, _ = attention.shape
    step = (_WIDTH - size) / max(layers - 1, 1)
    least, most = np.floor(100 * attention.min()) / 100, np.floor(100 * attention.max() + 1) / 100
    for layer, weights in enumerate(attention):
        left = _LEFT + layer * step
        axes = framed(sheet.place(left, top, size, size))
        axes.pcolormesh(weights, cmap=COLOUR_MAP, vmin=least, vmax=most, rasterized=nodes > 64)
        axes.invert_yaxis()
        title = f"Temporal, layer {layer + 1}" if size > 0.9 else f"Layer {layer + 1}"
        sheet.write(left + size / 2, top - 0.03, title, ha="center", va="bottom")
        for node in {0, nodes - 1}:
            axes.text(node + 0.5, 1.03 * nodes, str(node + 1), size=SMALL, ha="center", va="top")
            if layer == 0:
                axes.text(-0.03 * nodes, node + 0.5, str(node + 1), size=SMALL, ha="right", va="center")
    sheet.write(_LEFT - 0.25, top + size / 2, f"Attending {step_name}", rotation=90, ha="right", va="center")
    sheet.write(
        _LEFT + _WIDTH / 2,
        top + size + LINE + 0.04,
        f"{step_name.title()} attended to",
        ha="center",
        va="top",
    )
    colour_bar(sheet, (_LEFT + _WIDTH + 0.07, top, size), (least, most), "Weight")


def _draw_sample(
    sheet: Sheet, showcase: Showcase, contender: Contender, example: Example, weights: NDArray[Any]
) -> None:
    """The graph as arcs over the signal. `weights` of 0 to 1 shade the nodes, and any stretch of theirs."""
    signal, colour = example["signal"], contender.style["color"]
    nodes = len(weights)
    label = showcase.scenario.dataset.classes[int(example["label"].flat[0])]
    title = wrap(f"{contender.label} on a test sample of {label}", _WIDTH + 0.8)
    sheet.write(_LEFT + _WIDTH / 2, 0.05, title, ha="center", va="top")

    graph = sheet.place(_LEFT, _TOP + LINE * title.count("\n"), _WIDTH, _GRAPH - LINE * title.count("\n"))
    graph.set(xlim=(0, nodes), ylim=(-0.12, 1.02))
    graph.set_axis_off()
    if "adjacency" in example:
        graph.add_collection(_arcs(example["adjacency"]), autolim=False)
    size = min(45.0, (0.7 * 72 * _WIDTH / nodes) ** 2)
    centres = np.arange(nodes) + 0.5, np.zeros(nodes)
    graph.scatter(*centres, s=size, c="white", edgecolors=colour, linewidths=0.7, zorder=3)
    graph.scatter(*centres, s=size, c=[to_rgba(colour, float(w)) for w in weights], linewidths=0, zorder=4)

    axes = framed(sheet.place(_LEFT, _TOP + _GRAPH, _WIDTH, _SIGNAL))
    values = _extremes(signal.astype(float))
    axes.plot((np.arange(len(values)) + 0.5) * nodes / len(values), values, color="#333333", linewidth=0.3)
    stretches = _node_meaning(contender, nodes) in _STRETCHES
    for node in np.flatnonzero(weights).tolist() if stretches else []:
        axes.axvspan(node, node + 1, facecolor=colour, alpha=0.4 * float(weights[node]), linewidth=0)
    axes.set_xlim(0, nodes)
    sheet.write(_LEFT - 0.05, _TOP + 0.7 * _GRAPH, "Graph", size=SMALL, ha="right", va="center")
    name = "Signal" if stretches else "Signal, of which\nevery node\nsees all"
    sheet.write(_LEFT - 0.05, _TOP + _GRAPH + _SIGNAL / 2, name, size=SMALL, ha="right", va="center")


def _arcs(adjacency: NDArray[Any]) -> LineCollection:
    """Heavier edges are drawn darker, and longer ones higher."""
    weights = np.triu(np.nan_to_num(np.maximum(adjacency, adjacency.T)), 1)
    edges = np.argwhere(weights > 0)
    edges = edges[np.argsort(weights[weights > 0], kind="stable")[-MOST_EDGES:]]
    angles = np.linspace(0, np.pi, 33)
    longest = np.ptp(edges, axis=1).max(initial=1)
    arcs = [
        np.stack([(a + b + 1 + (b - a) * np.cos(angles)) / 2, np.sin(angles) * ((b - a) / longest) ** 0.7], 1)
        for a, b in edges
    ]
    strengths = weights[edges[:, 0], edges[:, 1]] / (weights.max() or 1)
    colours = [(0, 0, 0, 0.1 + 0.55 * float(strength) ** 2) for strength in strengths]
    return LineCollection(arcs, colors=colours, linewidths=0.6)


def _extremes(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """The extremes of each short stretch, which look like the whole signal and keep a PDF small."""
    flat = signal.ravel()
    if len(flat) <= MOST_POINTS:
        return flat
    starts = np.linspace(0, len(flat), MOST_POINTS // 2, endpoint=False).astype(int)
    return np.stack([np.minimum.reduceat(flat, starts), np.maximum.reduceat(flat, starts)], 1).ravel()


def _strips(sheet: Sheet, showcase: Showcase, contender: Contender, rows: list[str], nodes: int) -> Axes:
    axes = framed(sheet.place(_LEFT, _STRIPS_TOP, _WIDTH, _STRIP * len(rows)))
    axes.set(xlim=(0, nodes), ylim=(len(rows), 0))
    for row, name in enumerate(rows):
        sheet.write(
            _LEFT - 0.05, _STRIPS_TOP + _STRIP * (row + 0.5), name, size=SMALL, ha="right", va="center"
        )
    meaning = _node_meaning(contender, nodes)
    names = [wrap(channel, PAGE) for channel in showcase.scenario.dataset.channels]
    if meaning != _SENSOR or len(names) != nodes or text_width(names, SMALL) > 0.9 * _WIDTH / nodes:
        names = [str(node + 1) for node in range(nodes)]
    bottom = _STRIPS_TOP + _STRIP * len(rows) + 0.03
    for node in range(0, nodes, -(-nodes // MOST_NAMED_NODES)):
        sheet.write(
            _LEFT + _WIDTH * (node + 0.5) / nodes, bottom, names[node], size=SMALL, ha="center", va="top"
        )
    sheet.write(_LEFT + _WIDTH / 2, bottom + LINE, meaning, ha="center", va="top")
    return axes


def _node_meaning(contender: Contender, nodes: int) -> str:
    settings = contender.settings
    if settings["input"] == "orders":
        return "Node (frequency band)"
    return (
        _SENSOR
        if settings.get("sensors") == "nodes"
        else _WINDOW
        if settings.get("nodes") == nodes
        else "Node"
    )


def _write_values(axes: Axes, values: NDArray[Any], dark: NDArray[np.bool_]) -> None:
    for row, node in np.argwhere(np.isfinite(values)) if values.shape[1] <= 16 else []:
        value = values[row, node]
        text = format(value, "z.2f" if abs(value) < 100 else ".0f" if abs(value) < 1e5 else ".0e")
        write_in_cell(axes, row, node, text.replace("-", "−"), dark[row, node])


def _spread(values: NDArray[Any]) -> NDArray[Any]:
    return np.nan_to_num((values - values.min()) / (np.ptp(values) or 1))


def _is_dark(colour: str) -> bool:
    return bool(np.dot(to_rgb(colour), [0.3, 0.59, 0.11]) < 0.55)
