import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from scipy import stats
from scipy.signal import periodogram

from faultgraph.bench.inspection import figures, views
from faultgraph.bench.inspection import traps as traps_module
from faultgraph.bench.inspection.measures import measure
from faultgraph.bench.inspection.summary import inspect_dataset, summarise
from faultgraph.bench.inspection.traps import result_traps
from faultgraph.datasets import from_arrays, load_dataset

LABELS = ["a", "a", "b", "b"]


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=(4, 102_400))


def traps(dataset):
    return {trap["kind"]: trap["subjects"] for trap in summarise(dataset)["traps"]}


def traps_in(signals, **options):
    return traps(from_arrays(signals, LABELS, **{"specimens": range(4)} | options))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-15, 0), (1e15, 0), (1, 1e4)])
def test_measures_agree_with_scipy(scale, offset):
    signal = (offset + scale * np.random.default_rng(0).laplace(size=300_000).cumsum() / 100).astype(
        np.float32
    )
    segments = signal.astype(float).reshape(-1, 1000)
    frequencies, power = periodogram(segments)
    found = measure(signal, 1000)
    np.testing.assert_allclose(found.rms, segments.std(axis=1), rtol=1e-5)
    np.testing.assert_allclose(found.kurtosis, stats.kurtosis(segments, axis=1, fisher=False), rtol=1e-4)
    np.testing.assert_allclose(found.centroid, power @ frequencies / power.sum(axis=1), rtol=5e-3)


@pytest.mark.parametrize("seed", range(3))
def test_sound_data_has_no_traps(seed):
    assert traps_in(noise(seed)) == traps_in(noise(seed).round()) == {}


def test_level():
    assert traps_in(noise() * [[1], [1], [2], [2]]) == {"level": ["channel 0"]}


def test_sample_rate_only_if_it_follows_the_class():
    assert traps_in(noise(), sample_rate=[2000, 2000, 1000, 1000])["sample_rate"] in (["a"], ["b"])
    assert "sample_rate" not in traps_in(noise(), sample_rate=[2000, 1000, 2000, 1000])


def test_clipping():
    signals = noise()
    signals[2] = signals[2].clip(max=3)
    assert traps_in(signals) == {"clipping": ["signal 2"]}


def test_clipping_is_found_although_the_recordings_were_filtered():
    signals = noise()
    signals[2] = signals[2].clip(max=3)
    assert traps_in(signals, sample_rate=[2000, 1000, 2000, 1000])["clipping"] == ["signal 2"]


def test_peaks_that_tie_by_chance_are_no_clipping():
    rng = np.random.default_rng(0)
    signals = (100 * np.sin(np.arange(200) / 3) + rng.normal(0, 12, (400, 200))).round()
    signals[0, signals[0].argsort()[:4]] = np.sort(signals[0])[3] - 5
    assert "clipping" not in traps(from_arrays(signals, LABELS * 100))


def test_clocks_that_drift_are_one_rate():
    dataset = from_arrays(noise(), LABELS, sample_rate=[100, 100, 100.05, 100.07], specimens=range(4))
    summary = summarise(dataset)
    assert (summary["traps"], summary["by_class"][1]["recorded_at_hz"]) == ([], [100])


def test_a_result_gets_the_traps_that_its_split_leaves_and_measures_once(monkeypatch):
    dataset = from_arrays(noise() * [[1], [1], [2], [2]], LABELS, specimens=[1, 1, 2, 3])
    level, specimen = result_traps(dataset, "time")
    assert level.startswith("Level alone") and specimen.startswith("One specimen per class (a)")
    monkeypatch.setattr(traps_module, "measure_dataset", None)
    assert result_traps(dataset, "rig") == [level]
    assert "cut beforehand" in result_traps(replace(dataset, windowed=True), "time")[1]


def test_rare_clipping_at_one_limit():
    signals = noise()
    signals[1:, 500] = 9
    assert traps_in(signals) == {"clipping": ["signal 1", "signal 2", "signal 3"]}


@pytest.mark.parametrize("cut", [slice(None), slice(12_345, 60_000)])
def test_duplicates_and_excerpts(cut):
    signals = list(noise())
    signals[3] = signals[0][cut]
    assert traps_in(signals) == {"duplicates": ["signal 0", "signal 3"]}


def test_missing_class():
    assert traps_in(noise(), conditions=["x", "y", "x", "x"]) == {"missing_class": ["b under y"]}


def test_specimens():
    assert traps_in(noise(), specimens=[1, 1, 2, 3]) == {"one_specimen": ["a"]}
    assert traps_in(noise(), specimens=None) == {"unknown_specimens": ["a", "b"]}


def test_flat():
    assert traps_in(noise() * [[1], [1], [1], [0]])["flat"] == ["signal 3"]


@pytest.mark.parametrize(("name", "condition"), [("sim_gearbox", "30Hz_0.5A"), ("sim_pump", "1500rpm_21MPa")])
def test_the_simulators_have_no_traps(name, condition):
    assert traps(load_dataset(name, conditions=[condition])) == {}


def test_the_traps_of_the_real_sets(real_data):
    cwru = traps(load_dataset("cwru"))
    assert set(cwru) == {"level", "sample_rate", "clipping", "one_specimen"}
    assert (cwru["sample_rate"], cwru["clipping"]) == (
        ["Normal"],
        ["200.mat", "234.mat", "236.mat", "237.mat"],
    )
    gearbox = traps(load_dataset("gearbox_broken_tooth"))
    assert (set(gearbox), gearbox["level"][0]) == ({"level", "one_specimen"}, "a1")
    assert set(traps(load_dataset("pump_cavitation"))) == {"level", "one_specimen"}


def test_views_find_a_carrier_and_its_modulation():
    time = np.arange(4096)
    signal = 5 + 2 * (1 + 0.5 * np.cos(2 * np.pi * time / 256)) * np.cos(2 * np.pi * time / 4)
    for view, frequency, amplitude in [(views.spectrum, 1 / 4, 2), (views.envelope_spectrum, 1 / 256, 1)]:
        frequencies, amplitudes = view(signal)
        assert (frequencies[amplitudes.argmax()], amplitudes.max()) == pytest.approx(
            (frequency, amplitude), rel=1e-3
        )
    magnitudes = views.scalogram(signal, np.array([1 / 16, 1 / 4]))
    np.testing.assert_allclose(magnitudes[:, [2048, 2048 + 128]], [[0, 0], [3, 1]], atol=0.02)


@pytest.fixture
def folder(tmp_path):
    """Names that are markup to rich and to matplotlib, one flat recording, and no rate."""
    for label, signal in [("[bold]x", noise()[0, :3000]), ("$\\bad{$", np.zeros(3000))]:
        (tmp_path / "rig" / label).mkdir(parents=True)
        np.save(tmp_path / "rig" / label / "take.npy", signal)
    return tmp_path / "rig"


def test_the_command_prints_and_draws(cli, folder, tmp_path):
    status, output, _ = cli("inspect", folder, "--out", tmp_path / "a/b/c")
    assert status == 0
    assert all(part in output for part in ("[bold]x", "rate unknown", "kurtosis", "One specimen per class"))
    assert (tmp_path / "a/b/c/rig.png").read_bytes().startswith(b"\x89PNG")


def test_only_our_own_unedited_picture_is_replaced(tmp_path):
    dataset = from_arrays(noise()[:2, :500], ["a", "b"], name="rig")
    Image.new("RGB", (4, 4)).save(photo := tmp_path / "rig.png")
    content = photo.read_bytes()
    for _ in range(2):
        assert inspect_dataset(dataset, tmp_path)["figures"] == [str(tmp_path / "rig.1.png")]
    assert photo.read_bytes() == content
    with Image.open(tmp_path / "rig.1.png") as image:
        (kept := PngImagePlugin.PngInfo()).add_text("faultgraph", image.info["faultgraph"])
        image.putpixel((0, 0), (255, 0, 0, 255))
        image.save(tmp_path / "rig.1.png", pnginfo=kept)
    assert inspect_dataset(dataset, tmp_path)["figures"] == [str(tmp_path / "rig.2.png")]


def test_fault_rates_are_marked_where_speed_and_bearing_are_known(caplog):
    bearings = ["6205", None, "a good one"]
    dataset = from_arrays(
        noise()[:3, :4000], list("abc"), sample_rate=12000, speed_rpm=1797, bearing_type=bearings
    )
    known, *unknown = figures._page(dataset, list(dataset.recordings)).axes[2:12:4]
    cage, outer, ball, inner = sorted(line.get_xdata()[0] for line in known.lines[1:])
    assert (cage, outer, ball, inner) == pytest.approx((11.93, 107.36, 141.17, 162.19), abs=0.02)
    assert [len(plot.lines) for plot in unknown] == [1, 1]
    assert "signal 2: 'a good one' is no known bearing" in caplog.text


def test_json_is_all_that_is_printed(cli, folder):
    status, output, _ = cli("inspect", folder, "--json", "--sample-rate", 1000)
    summary = json.loads(output)
    assert (status, summary["seconds"], summary["figures"]) == (0, 6, [])
    assert summary["by_class"][1]["channels"]["signal"]["rms"]["median"] == pytest.approx(1, abs=0.05)


def test_bad_data_is_one_message(cli, tmp_path):
    status, output, message = cli("inspect", tmp_path)
    assert (status, output) == (2, "") and "manifest.csv" in message
