from itertools import combinations

import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.text import Text
from scipy.spatial.distance import pdist
from sklearn.metrics import confusion_matrix

from faultgraph.bench import palette
from faultgraph.bench.report.choices import Choices
from faultgraph.bench.report.contents import Contents
from faultgraph.bench.report.drawing import figure_labels
from faultgraph.bench.report.figures.accuracy import series_plot
from faultgraph.bench.report.figures.attention import kept_nodes_plot
from faultgraph.bench.report.figures.curves import all_curves_plot, curves_plot
from faultgraph.bench.report.figures.heat_maps import sweep_maps
from faultgraph.bench.report.figures.matrices import confusion_plot, transfer_plot
from faultgraph.bench.report.figures.sheet import Plot, figure_style, fonts_for
from faultgraph.bench.report.scenarios import scenarios_of
from faultgraph.bench.report.series import sweep_series
from faultgraph.bench.report.showcase import Showcase

# Machado, Oliveira and Fernandes (2009), on linear RGB: protanopia, deuteranopia and tritanopia.
VISIONS = [
    [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
    [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.011820, 0.042940, 0.968881]],
    [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.303900]],
]


@pytest.fixture(scope="module")
def smallest(make_study):
    return make_study({"gin_st": 1.0}, classes=2, seeds=1, samples=6, nodes=2)


@pytest.fixture(scope="module")
def swept(make_study):
    accuracies = {("sa_lgcn", f"k={k}"): 0.5 + k / 200 for k in (1, 2, 4, 8, 16, 32, 64)}
    accuracies |= {("gin_st", "input=fft"): 0.9, ("gin_st", "input=time"): [0.5, None]}
    return make_study(accuracies, seeds=2, samples=20, nodes=100, snrs=[None, *range(-10, 11, 2)])


def misplaced(plot, monkeypatch):
    """Texts that are drawn over each other, or over the figure's edge."""
    figure, boxes = plot.sheet.figure, []
    plot.sheet.lay_out()

    def note(text, renderer):
        if text.get_visible() and text.get_text():
            # A text's box has room for accents and descenders, which neighbours may share.
            boxes.append((text.get_text(), text.get_window_extent(renderer).padded(-2)))

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", note)
        figure.draw(RendererAgg(1, 1, figure.dpi))
    assert boxes
    cut = [
        text for text, box in boxes if not all(figure.bbox.contains(*corner) for corner in box.get_points())
    ]
    low, high = np.array([box.min for _, box in boxes]), np.array([box.max for _, box in boxes])
    overlapping = np.triu(((low[:, None] < high) & (low < high[:, None])).all(2), 1)
    return cut + [(boxes[a][0], boxes[b][0]) for a, b in np.argwhere(overlapping)]


@pytest.mark.parametrize(
    ("study", "expected"),
    [
        ("smallest", "ranking curves-gin_st confusion-gin_st tsne-2d-gin_st tsne-3d-gin_st attention-gin_st"),
        ("awkward", "trials critical-difference curves confusion tsne-models kept-nodes-sa_lgcn"),
        ("crowded", "trials transfer critical-difference noise latency curves confusion tsne-models"),
        ("swept", "noise sweep-k sweep-input confusion-inputs-gin_st tsne-inputs-gin_st"),
        ("experiment_section", "methods-cwru corruptions-cwru noise-pink-cwru heat-map-k-method-cwru"),
    ],
)
def test_no_text_overlaps_or_is_cut_off(study, expected, request, monkeypatch):
    results = request.getfixturevalue(study)
    if study == "experiment_section":
        monkeypatch.setattr("faultgraph.bench.report.contents.MOST_DRAWN", 1)
        monkeypatch.setattr("faultgraph.bench.report.contents.MOST_DETAILED", 0)
    with figure_style(figure_labels(results.manifest)):
        items = (item for _, items in Contents(results, Choices()).sections() for item in items)
        faults = {item.name: misplaced(item, monkeypatch) for item in items if isinstance(item, Plot)}
    assert set(expected.split()) <= set(faults)
    assert {name: found for name, found in faults.items() if found} == {}


def written(axes):
    """The numbers in a matrix's cells, by row and column."""
    places = {text: np.floor(text.get_position()[::-1]).astype(int) for text in axes.texts}
    size = axes.get_xlim()[1]
    return {tuple(p): int(text.get_text()) for text, p in places.items() if p.min() >= 0 and p.max() < size}


def test_confusion_has_true_classes_as_rows_for_the_chosen_run(awkward):
    [scenario] = scenarios_of(awkward)
    showcase, contender = Showcase(scenario, Choices(condition="@1 & 2", seed=1)), scenario.contenders[3]
    [row] = awkward.table.query("model == '=1+1' and test_on == '@1 & 2' and seed == 1").index
    predictions = awkward.predictions(row)
    expected = confusion_matrix(predictions.labels, predictions.probabilities.argmax(1))
    with figure_style(["正常"]):
        plot = confusion_plot("c", "", {"": (showcase, contender)})
    assert written(plot.sheet.figure.axes[0]) == {
        tuple(at): expected[tuple(at)] for at in np.argwhere(expected)
    }


def test_transfer_has_training_conditions_as_rows(make_study):
    accuracies = {"m": lambda row: 0.9 if row.train_on == "a" else 0.4}
    results = make_study(accuracies, tasks=[("a", "b"), ("b", "a")], split="transfer", insides=False)
    with figure_style([]):
        assert written(transfer_plot(scenarios_of(results)[0]).sheet.figure.axes[0]) == {
            (0, 1): 90,
            (1, 0): 40,
        }


def test_a_heat_map_has_one_setting_as_rows_and_the_other_as_columns(make_study):
    accuracies = {("m", f"k={k}, hidden={h}"): (10 * k + h) / 100 for k in (3, 5) for h in (8, 16, 32)}
    with figure_style([]):
        [plot] = sweep_maps(scenarios_of(make_study(accuracies, insides=False, seeds=1)))
    axes = plot.sheet.figure.axes[0]
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("k", "hidden")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["8", "16", "32"]
    assert np.allclose(axes.collections[0].get_array(), [[38, 46, 62], [58, 66, 82]])


def test_the_variants_in_a_sweeps_figure_differ_in_colour_and_marker(make_study):
    accuracies = {("m", f"k={k}, hidden={h}"): 0.9 for k in (3, 5) for h in range(1, 9)}
    series = next(sweep_series(scenarios_of(make_study(accuracies, insides=False, seeds=1))))
    with figure_style([]):
        lines = series_plot(series).sheet.figure.axes[0].lines
    for look in (Line2D.get_color, Line2D.get_marker, lambda line: line.get_xdata()[0]):
        assert len(set(map(look, lines))) == 8


def test_curves_do_without_a_validation_side(make_study):
    results = make_study({"a": 0.9, "b": 0.8}, seeds=1)
    for row in (0, 1):
        del (
            results.record(row).arrays["curve/validation_loss"],
            results.record(row).arrays["curve/validation_accuracy"],
        )
    showcase = Showcase(scenarios_of(results)[0], Choices())
    with figure_style([]):
        for plot, lines in [(curves_plot(showcase, showcase.models[0]), 1), (all_curves_plot(showcase), 2)]:
            assert [len(axes.lines) for axes in plot.sheet.figure.axes] == [lines, lines]


def test_nodes_that_are_bands_shade_no_stretch_of_the_signal(make_study, monkeypatch):
    results = make_study({("sa_lgcn", "input=orders"): 0.9}, nodes=19, seeds=1)
    results.record(0).arrays["example/signal"] = np.ones((10, 64))
    showcase = Showcase(scenarios_of(results)[0], Choices())
    with figure_style([]):
        plot = kept_nodes_plot(showcase, showcase.models[0])
        assert misplaced(plot, monkeypatch) == []
    assert not plot.sheet.figure.axes[1].patches


def test_a_model_keeps_its_own_look_in_every_scenario(crowded):
    clean, noisy = ([c.style for c in scenario.contenders] for scenario in scenarios_of(crowded))
    assert clean == noisy
    assert all(a["color"] != b["color"] for a, b in combinations(clean, 2))


@pytest.mark.parametrize("vision", [np.eye(3), *VISIONS])
def test_colours_stay_apart_for_the_colour_blind(vision):
    srgb = np.array([to_rgb(colour) for colour in palette.COLOURS])
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    x, y, z = np.cbrt((linear @ np.transpose(vision)).clip(0, 1) @ to_xyz.T / to_xyz.sum(1)).T
    assert pdist(np.stack([116 * y, 500 * (x - y), 200 * (y - z)], 1)).min() > 10


def test_chinese_labels_get_a_font_that_draws_them(caplog):
    fonts = {font.name: font.fname for font in font_manager.fontManager.ttflist}
    if not any(word in name for name in fonts for word in ("CJK", "Fallback", "YaHei", "PingFang")):
        pytest.skip("needs a CJK font")
    assert font_manager.get_font(fonts[fonts_for("内圈")[-1]]).get_char_index(ord("内"))
    assert not caplog.records


def test_characters_that_no_font_draws_give_one_warning(caplog):
    fonts_for("\U0003134a")
    assert ["No font" in record.message for record in caplog.records] == [True]
