"""Each public set on synthetic files that follow its description, and the real sets where present."""

import shutil

import numpy as np
import pytest
from scipy.io import loadmat, savemat
from scipy.signal import hilbert

from faultgraph.datasets import DataError, list_datasets, load_dataset, parse_bearing
from faultgraph.datasets.public import PUBLIC_SETS, download
from faultgraph.datasets.public.origins import read_origins

BEARING_SETS = ["cwru_fan_end", "hit_sm", "mfpt_subset", "ims_test2"]
TABLE = np.random.default_rng(0).normal(size=(64, 13)).round(4)


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTGRAPH_DATA", str(tmp_path))
    monkeypatch.setenv("FAULTGRAPH_OFFLINE", "1")

    def place(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        savemat(path, content, long_field_names=True) if isinstance(content, dict) else path.write_text(
            content
        )

    return place


def rows(table, separator, end=""):
    return "".join(separator.join(map(str, row)) + end + "\n" for row in table)


def labels(dataset):
    return [(r.label, r.condition, r.specimen) for r in dataset.recordings]


def assert_columns(dataset, columns):
    for recording in dataset.recordings:
        np.testing.assert_array_equal(recording.samples, TABLE[:, columns].T.astype(np.float32))


def test_cwru_chooses_the_variable_by_record_number(place):
    place("cwru/99.mat", {"X098_DE_time": np.full(400, 98.0), "X099_DE_time": np.full(400, 99.0)})
    place("cwru/171.mat", {"X170_DE_time": np.full(100, 171.0), "X170_FE_time": np.zeros(100)})
    dataset = load_dataset("cwru")
    assert labels(dataset) == [("Normal", "2hp", "healthy"), ("IR014", "2hp", "DE_IR014")]
    assert [(r.length, r.samples.mean()) for r in dataset.recordings] == [(100, 99), (100, 171)]
    assert labels(load_dataset("CWRU:type")) == [("IR", "2hp", "DE_IR014")]

    place("cwru/171.mat", {"X170_DE_time": np.ones(100), "X173_DE_time": np.ones(100)})
    with pytest.raises(DataError, match=r"171.mat: .*X170_DE_time, X173_DE_time"):
        load_dataset("cwru")


def test_a_lone_cwru_array_is_the_drive_end_and_no_other_channel(place):
    place("cwru/98.mat", {"x": TABLE[:, 0]})
    assert_columns(load_dataset("cwru"), [0])
    with pytest.raises(DataError, match="has no channel"):
        load_dataset("cwru", channels="FE")
    place("cwru/98.mat", {"X098_FE_time": TABLE[:, 0]})
    with pytest.raises(DataError, match="has no channel"):
        load_dataset("cwru")


def test_seu(place, caplog):
    for name, separator in [
        ("bearingset/ball_20_0", ","),
        ("bearingset/health_30_2", "\t"),
        ("gearset/Health_20_0", "\t"),
    ]:
        header = [["Title:", "x"], [], ["Frequency Limit", 2000], ["Total Data Rows", 4194304], [], ["Data"]]
        place(f"seu/gearbox/{name}.csv", rows(header, separator) + rows(TABLE[:, :8], separator, separator))
    with caplog.at_level("INFO", "faultgraph"):
        dataset = load_dataset("seu")
    assert set(dataset.classes) == {"bearing_ball", "bearing_health", "gear_health"}
    assert (dataset.sample_rate, dataset.rate_inferred, "is inferred" in caplog.text) == (5120, True, True)
    assert_columns(dataset, [1])
    gear = load_dataset("seu:gear", channels=["torque", "motor"], sample_rate=2000)
    assert (labels(gear), gear.sample_rate, gear.rate_inferred) == (
        [("health", "20Hz_0V", "gear_health")],
        2000,
        False,
    )
    assert_columns(gear, [4, 0])
    with pytest.raises(DataError, match="seu:gear, seu:bearing"):
        load_dataset("seu:shaft")


def test_xjtu_gearbox(place):
    for folder in ("1ndBearing_mix(inner+outer+ball)", "2ndPlanetary_normalstate"):
        for channel in (0, 1):
            text = "Channel: 1\nRate: unknown\n" * 7 + rows(TABLE[:, [channel]], "")
            place(f"xjtu_gearbox/{folder}/Data_Chan{channel + 1}.txt", text)
    assert load_dataset("xjtu_gearbox").classes == ("bearing_mix", "planetary_normalstate")
    assert_columns(load_dataset("xjtu_gearbox"), [0])
    assert_columns(load_dataset("xjtu_gearbox", channels=["x", "y"]), [1, 0])


def test_xjtu_spurgear(place):
    for name in ("15Hz/spurgear00", "20Hz/spurgear14-20", "0-20-0Hz/spurgear02"):
        place(f"xjtu_spurgear/{name}.txt", rows(np.c_[np.arange(64) / 10000, TABLE], "\t"))
    dataset = load_dataset("xjtu_spurgear", channels=["a1", "a12"])
    assert (dataset.conditions, dataset.sample_rate) == (("0-20-0Hz", "15Hz", "20Hz"), 10000)
    assert_columns(dataset, [0, 11])
    assert load_dataset("xjtu_spurgear:10").classes == ("healthy_15Hz", "crack_1.4mm_20Hz")


def test_sdust(place):
    for name in (
        "NC/normal flu flu 1",
        "行星磨损/planetraywear 1500 0.35A 2",
        "太阳磨损/sunwear 2000 0-0.5A 0",
    ):
        place(f"sdust/齿轮数据集/{name}.mat", {"Signal": {"y_values": {"values": TABLE[:, :6]}}})
    dataset = load_dataset("sdust", channels="a6")
    assert [one[:2] for one in labels(dataset)] == [
        *[("normal", "fluctuating"), ("planet_wear", "1500rpm_0.35A"), ("sun_wear", "2000rpm_0-0.5A")]
    ]
    assert_columns(dataset, [5])
    assert load_dataset("sdust:steady").classes == ("planet_wear",)


def test_wt_planetary(place):
    place("wt_planetary/root_crack/2/R2_35.MAT", {"Data": TABLE[:, :4]})
    dataset = load_dataset("wt_planetary")
    assert (labels(dataset), dataset.sample_rate) == ([("root_crack", "35Hz", "installation2")], 48000)
    assert_columns(dataset, [0])


def test_paderborn(place, caplog):
    channels = np.array(
        [("force", TABLE[:20, 1]), ("vibration_1", TABLE[:, 0])], [("Name", "O"), ("Data", "O")]
    )
    for bearing in ("K001", "K004", "KA01", "KB23", "KI04", "KI14"):
        place(f"paderborn/{bearing}/N15_M07_F10_{bearing}_1.mat", {"renamed": {"Y": channels}})
    place("paderborn/KA08/N15_M01_F10_KA08_2.mat", "corrupt")
    dataset = load_dataset("paderborn")
    assert "Skipped KA08/N15_M01_F10_KA08_2.mat" in caplog.text
    assert (dataset.classes, dataset.conditions) == (("healthy", "outer", "both", "inner"), ("N15_M07_F10",))
    assert_columns(dataset, [0])
    assert (dataset.sample_rate, load_dataset("paderborn", channels="force").sample_rate) == (64000, 4000)
    with pytest.raises(DataError, match="differ in rate"):
        load_dataset("paderborn", channels=["force", "vibration_1"])
    assert load_dataset("paderborn:13").classes == ("KB23", "KI14")
    assert labels(load_dataset("paderborn:artificial_to_real")) == [
        *[("healthy", "artificial", "K001"), ("healthy", "real", "K004"), ("outer", "artificial", "KA01")],
        *[("inner", "real", "KI04"), ("inner", "real", "KI14")],
    ]


def test_jnu(place):
    for name in ("n1000_3_2", "tb600_2"):
        place(f"jnu/{name}.csv", rows(TABLE[:, :1], ""))
    dataset = load_dataset("jnu")
    assert (dataset.classes, dataset.conditions) == (("normal", "roller"), ("600rpm", "1000rpm"))
    assert_columns(dataset, [0])


def test_mfpt(place):
    for name, rate in [
        ("1 - a/baseline_1", 97656),
        ("4 - b/InnerRaceFault_vload_1", 48828),
        ("5 - c/OuterRaceFault_1", 1),
    ]:
        place(f"mfpt/{name}.mat", {"bearing": {"rate": 25, "load": "0", "gs": TABLE[:, 0], "sr": rate}})
    dataset = load_dataset("mfpt")
    assert (dataset.classes, dataset.sample_rate) == (("baseline", "inner"), 48828)
    assert [recording.length for recording in dataset.recordings] == [32, 64]


def test_mfpt_subset_is_the_same_from_the_publishers_folders_and_from_mathworks(place, tmp_path):
    def load(files, **more):
        for column, (folder, name) in enumerate(files):
            bearing = {"gs": TABLE[:, column], "sr": 48828}
            place(f"mfpt_subset/{folder}/{name}.mat", {"bearing": bearing, **more})
        dataset = load_dataset("mfpt_subset")
        shutil.rmtree(tmp_path / "mfpt_subset")
        return dataset

    names = ["InnerRaceFault_vload_1", "InnerRaceFault_vload_7", "OuterRaceFault_vload_1", "baseline_1"]
    published = load(zip(["4 - Inner", "4 - Inner", "3 - Outer", "1 - Baseline"], names, strict=True))
    copied = load(zip(["train_data", "test_data", "train_data", "train_data"], names, strict=True), BPFO=81.1)
    assert published.fingerprint == copied.fingerprint
    np.testing.assert_array_equal([r.samples[0] for r in copied.recordings], TABLE.T[:3].astype(np.float32))


def test_hit_sm_reads_any_variable_and_is_one_rig(place):
    place("hit_sm/Self-built dataset/Normal_600.mat", {"VarName6": TABLE[:, 0]})
    place("hit_sm/SpectraQuest MFS dataset/OR5_1200.mat", {"z20_1": TABLE[:, 0]})
    dataset = load_dataset("hit_sm:fault")
    assert labels(dataset) == [
        ("healthy", "self_built_600rpm", "Normal"),
        ("outer", "spectraquest_1200rpm", "OR5"),
    ]
    assert [(r.speed_rpm, r.rig) for r in dataset.recordings] == [(600, "hit_sm"), (1200, "hit_sm")]
    assert labels(load_dataset("hit_sm:spectraquest")) == [("OR5", "1200rpm", "OR5")]
    assert_columns(dataset, [0])


def test_the_folders_above_the_files_do_not_change_their_order(place):
    place("hit_sm/b/Self-built dataset/IR2_600.mat", {"x": TABLE[:, 0]})
    place("hit_sm/a/SpectraQuest MFS dataset/IR2_600.mat", {"x": TABLE[:, 1]})
    conditions = [recording.condition for recording in load_dataset("hit_sm").recordings]
    assert conditions == ["self_built_600rpm", "spectraquest_600rpm"]


def test_ims_has_a_recording_for_each_bearing(place):
    for name in ("2004.02.15.21.02.39", "2004.02.15.21.52.39", "2004.02.16.07.52.39"):
        place(f"ims_test2/{name}", rows(TABLE[:, :4], "\t"))
    dataset = load_dataset("ims_test2:fault")
    assert [r.label for r in dataset.recordings] == 4 * ["healthy"] + ["outer"]
    np.testing.assert_allclose(
        [r.samples[0] for r in dataset.recordings], TABLE.T[[0, 1, 2, 3, 0]], atol=1e-6
    )


def test_gearbox_broken_tooth_as_official_text_and_as_csv(place):
    place("gearbox_broken_tooth/Healthy Data/h30hz10.txt", rows(TABLE[:, :4], "\t", "\t"))
    place("gearbox_broken_tooth/h30hz0.csv", "a1,a2,a3,a4\n" + rows(TABLE[:, :4], ","))
    dataset = load_dataset("gearbox_broken_tooth")
    assert [recording.condition for recording in dataset.recordings] == ["load0", "load10"]
    assert_columns(dataset, [0, 1, 2, 3])


@pytest.mark.parametrize("known", PUBLIC_SETS.values(), ids=PUBLIC_SETS)
def test_an_absent_set_says_where_to_get_it_and_where_to_put_it(place, tmp_path, known):
    with pytest.raises(DataError) as caught:
        load_dataset(known.name)
    assert all(
        part in str(caught.value) for part in (known.homepage, known.example, str(tmp_path / known.name))
    )
    assert known.fields_of(known.example) is not None
    files = [name for name in read_origins(known.name) if not name.endswith(download.ARCHIVES)]
    assert len([name for name in files if known.fields_of(name)]) == (known.file_count if files else 0)


def test_the_list_says_which_readers_have_seen_real_files():
    infos = {info.name: info for info in list_datasets()}
    assert [name for name, info in infos.items() if info.simulated] == [
        "sim_gearbox",
        "sim_pump",
        "sim_bearing",
    ]
    seen = {name for name, info in infos.items() if info.seen_real_files}
    assert seen == {"cwru", "gearbox_broken_tooth", "pump_cavitation", "mfpt", *BEARING_SETS}
    assert list(infos["seu"].tasks) == ["seu:gear", "seu:bearing", "seu:fault"]


@pytest.mark.parametrize(
    ("name", "listing", "classes", "conditions"),
    [("sdust", "sdust-gear", 7, 36), ("wt_planetary", "wt-planetary", 5, 8)],
)
def test_every_real_file_name_is_understood(real_data, name, listing, classes, conditions):
    known = PUBLIC_SETS[name]
    paths = (real_data / "samples" / listing / "file-names.txt").read_text(encoding="utf-8").splitlines()
    files = [known.fields_of(path) for path in paths]
    assert len({tuple(fields.values()) for fields in files}) == known.file_count
    assert len({fields["label"] for fields in files}) == classes
    assert len({known.default_task.condition.format_map(fields) for fields in files}) == conditions


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("cwru", (40, 10, 4, 1, 12000)),
        ("gearbox_broken_tooth", (20, 2, 10, 4, None)),
        ("pump_cavitation", (45, 5, 3, 5, 6400)),
    ],
)
def test_a_real_set_is_the_same_by_name_and_by_manifest(real_data, name, shape):
    dataset = load_dataset(name)
    parts = (dataset.recordings, dataset.classes, dataset.conditions, dataset.channels)
    assert (*map(len, parts), dataset.sample_rate) == shape
    assert load_dataset(real_data / name / "manifest.csv").fingerprint == dataset.fingerprint


def test_real_cwru_values(real_data):
    healthy, inner = load_dataset("cwru", conditions=["2hp"]).recordings[:2]
    for recording, record in ((healthy, 99), (inner, 107)):
        expected = loadmat(real_data / f"cwru/{record}.mat")[f"X{record:03d}_DE_time"]
        np.testing.assert_allclose(recording.original.T, expected, rtol=1e-6)


@pytest.mark.parametrize("name", BEARING_SETS)
def test_a_real_bearing_set_agrees_with_its_manifest(real_data, name):
    named, listed = load_dataset(name), load_dataset(real_data / name / "manifest.csv")
    by_digest = {recording.digest: recording for recording in listed.recordings}
    assert (len(named.recordings), named.sample_rate) == (len(listed.recordings), listed.sample_rate)
    for recording in named.recordings:
        twin = by_digest[recording.digest]
        assert recording.label == twin.label
        assert recording.condition == twin.condition or name == "mfpt_subset"
        assert twin.specimen.endswith(recording.specimen)
        assert recording.speed_rpm == pytest.approx(float(twin.speed_rpm), rel=0.025)


@pytest.mark.parametrize("name", ["cwru", *BEARING_SETS])
def test_a_real_outer_race_fault_strikes_at_the_stated_rate(real_data, name):
    dataset = load_dataset(f"{name}:fault")
    assert dataset.classes == tuple(c for c in ("healthy", "outer", "inner", "ball") if c in dataset.classes)
    recording = [r for r in dataset.recordings if r.label == "outer"][40 if name == "ims_test2" else 0]
    envelope = np.abs(hilbert(np.diff(recording.samples[0])))
    orders = np.fft.rfftfreq(len(envelope), 1 / dataset.sample_rate) / (recording.speed_rpm / 60)
    rate = parse_bearing(recording.bearing_type).bpfo
    near = np.abs(orders / rate - 1) < 0.2
    assert orders[near][np.abs(np.fft.rfft(envelope))[near].argmax()] == pytest.approx(rate, rel=0.015)
