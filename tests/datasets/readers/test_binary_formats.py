import struct
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat, wavfile

from faultgraph.datasets import DataError, load_dataset, read_recording
from faultgraph.datasets.readers import containers

X, Y = np.random.default_rng(0).uniform(-1, 1, (2, 600)).astype(np.float32).astype(np.float64)
TIMES = np.arange(600) / 4000


def write_mat4(path):
    savemat(path, {"x": X, "y": Y, "Tinterval": 1 / 4000}, format="4")


def write_mat5(path):
    savemat(path, {"run": {"x": X, "inner": {"y": Y[:, None]}, "sr": np.uint16(4000), "note": "ok"}})


def write_mat73(path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w", userblock_size=512) as file:
        file["run/x"], file["run/y"], file["run/sample_rate"] = X[None], Y[:, None], [[4000.0]]
        file["run/note"] = np.array([[ord(letter)] for letter in "a long remark, as MATLAB stores it"], "u2")
        file["run/note"].attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def write_npz(path):
    np.savez_compressed(path, t=TIMES, x=X, y=Y)


def write_hdf5(path):
    with pytest.importorskip("h5py").File(path, "w") as file:
        file["rig/x"], file["rig/y"] = X, Y
        file.attrs["Sampling Rate"] = 4000


def write_parquet(path):
    index = pd.date_range("2024-01-01", periods=600, freq="250us", tz="UTC")
    pd.DataFrame({"x": X, "y": Y, "state": "ok"}, index).to_parquet(path, row_group_size=100)


def write_tdms(path, **properties):
    nptdms = pytest.importorskip("nptdms")
    properties = {"wf_increment": 1 / 4000} | properties
    with nptdms.TdmsWriter(path) as writer:
        for part in (slice(0, 300), slice(300, 600)):
            channels = [("x", X[part]), ("y", Y[part])]
            writer.write_segment([nptdms.ChannelObject("rig", *pair, properties) for pair in channels])


def write_uff(path, func_type=1):
    pyuff = pytest.importorskip("pyuff")
    place = {"rsp_node": 1, "rsp_dir": 1, "ref_node": 1, "ref_dir": 1, "abscissa_spacing": 1, "binary": 0}
    kinds = {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12, "orddenom_spec_data_type": 0}
    for name, values in (("x", X), ("y", Y)):
        function = {"type": 58, "func_type": func_type, "id1": name, "data": values, "x": TIMES}
        pyuff.UFF(str(path)).write_sets(function | place | kinds, "add")


def write_lvm(path, dimension="Time"):
    pytest.importorskip("lvm_read")
    lines = ["LabVIEW Measurement\t", "Separator\tTab", "X_Columns\tNo", "***End_of_Header***\t"]
    for part in (slice(0, 300), slice(300, 600)):
        lines += [
            "\t",
            "Channels\t2\t\t",
            f"X_Dimension\t{dimension}\t{dimension}\t",
            "Delta_X\t0.00025\t0.00025\t",
        ]
        lines += ["Samples\t300\t300\t", "***End_of_Header***\t\t\t", "X_Value\tx\ty\tComment"]
        lines += [f"\t{x}\t{y}" for x, y in zip(X[part], Y[part], strict=True)]
    path.write_text("\n".join(lines) + "\n")


def write_xlsx(path, **sheets):
    """The least that a workbook holds."""
    pytest.importorskip("python_calamine")
    sheets = sheets or {
        "about": [["Rig", 7]],
        "run": [["Rig 7"], [], ["time", "x", "y"], *zip(TIMES, X, Y, strict=True)],
    }

    def cell(value):
        return (
            f'<c t="inlineStr"><is><t>{value}</t></is></c>'
            if isinstance(value, str)
            else f"<c><v>{value}</v></c>"
        )

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(
        f'<Relationship Id="{s}" Type="{kind}/worksheet" Target="worksheets/{s}.xml"/>' for s in sheets
    )
    listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    with zipfile.ZipFile(path, "w") as book:
        start = f'<Relationship Id="book" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{start}</Relationships>")
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>')
        for name, rows in sheets.items():
            cells = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
            )


WRITERS = {
    "take.xlsx": write_xlsx,
    "v4.mat": write_mat4,
    "v5.MAT": write_mat5,
    "v73.mat": write_mat73,
    "take.npz": write_npz,
    "take.h5": write_hdf5,
    "take.parquet": write_parquet,
    "take.tdms": write_tdms,
    "take.uff": write_uff,
    "take.lvm": write_lvm,
}


@pytest.mark.parametrize("name", WRITERS)
def test_channels_by_name_with_their_rate(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    recording = read_recording(path, ["y", "X"])
    np.testing.assert_allclose(recording.samples, [Y, X], rtol=1e-9)
    assert recording.sample_rate == 4000
    assert read_recording(path, "x", sample_rate=10).sample_rate == 10
    with pytest.raises(DataError, match=r"holds 2 signals.*x, .*y\."):
        read_recording(path)
    assert [child.name for child in tmp_path.iterdir()] == [name]


def write_npy(path):
    np.save(path, X)


def write_wav(path):
    wavfile.write(path, 4000, (X * 30000).astype(np.int16))


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("name", [*WRITERS, "take.npy", "take.wav"])
def test_a_file_cut_short_is_refused(tmp_path, name, kept):
    (WRITERS | {"take.npy": write_npy, "take.wav": write_wav})[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(DataError, match=f"{name}: .*cut short"):
        read_recording(path, 0)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.uff", lambda path: write_uff(path, func_type=9)),
        ("a.tdms", lambda path: write_tdms(path, wf_xname="Frequency")),
        ("a.lvm", lambda path: write_lvm(path, "Frequency")),
        ("a.npy", lambda path: np.save(path, np.fft.rfft(X))),
        ("a.mat", lambda path: savemat(path, {"freq": np.arange(600.0), "psd": X**2})),
    ],
)
def test_a_spectrum_is_refused(tmp_path, name, write):
    write(tmp_path / name)
    with pytest.raises(DataError, match="is a spectrum"):
        read_recording(tmp_path / name, 0)


@pytest.mark.parametrize("array", [[X, Y], np.c_[X, Y], np.c_[TIMES, X, Y], np.c_[X, Y].astype(">f4")[None]])
def test_time_runs_along_the_longer_axis(tmp_path, array):
    np.save(path := tmp_path / "take.npy", array)
    np.testing.assert_array_equal(read_recording(path, [1, "0"]).samples, [Y, X])


@pytest.mark.parametrize(
    ("dtype", "full_scale", "zero"), [("i2", 2**15, 0), ("i4", 2**31, 0), ("u1", 128, 128)]
)
def test_wav_is_in_fractions_of_full_scale(tmp_path, dtype, full_scale, zero):
    wavfile.write(
        path := tmp_path / "take.wav", 8000, np.floor(np.c_[X, Y] * full_scale + zero).astype(dtype)
    )
    recording = read_recording(path, 1)
    np.testing.assert_allclose(recording.samples[0], Y, atol=1 / full_scale)
    assert recording.sample_rate == 8000


@pytest.mark.parametrize(
    ("settings", "rate"),
    [
        ({"fs": 12000}, 12000),
        ({"fs": 24.9}, None),
        ({"rate": 25, "sr": 48828}, 48828),
        ({"rate": 12000}, None),
        ({"sr": 8000, "sample_rate": 9000}, None),
        ({"position": [0.1, 0.2, 0.3], "dt": 0.001}, 1000),
    ],
)
def test_only_an_unambiguous_name_gives_the_rate(tmp_path, settings, rate):
    savemat(path := tmp_path / "take.mat", {"data": X} | settings)
    assert read_recording(path).sample_rate == rate


def test_each_signal_has_its_own_rate(tmp_path):
    savemat(
        path := tmp_path / "take.mat", {"a": {"x": X, "sr": 800}, "b": {"y": Y, "sr": 900}, "c": {"z": X}}
    )
    assert [read_recording(path, name).sample_rate for name in "xyz"] == [800, 900, None]
    with pytest.raises(DataError, match=r"differ in rate or length: a.x \(600 points at 800 Hz\)"):
        read_recording(path, ["x", "y"])


def test_a_rising_signal_is_no_clock(tmp_path):
    savemat(path := tmp_path / "97.mat", {"X097_DE_time": np.arange(600.0), "X097_FE_time": X})
    assert read_recording(path, "DE").samples[0, -1] == 599


def test_windows_cut_beforehand_are_no_recording(tmp_path):
    np.save(path := tmp_path / "take.npy", np.ones((300, 400), "f4"))
    with pytest.raises(DataError, match="300 x 400"):
        read_recording(path)


def test_a_workbook_with_two_tables_is_refused(tmp_path):
    write_xlsx(tmp_path / "a.xlsx", good=X[:, None], worn=Y[:, None])
    with pytest.raises(DataError, match="tables on the sheets good, worn"):
        read_recording(tmp_path / "a.xlsx")


def test_a_manifest_may_be_a_workbook(tmp_path):
    write_npy(tmp_path / "a.npy")
    write_xlsx(
        tmp_path / "manifest.xlsx", files=[["File", "Label", "Sample rate", "RPM"], ["a.npy", 1, 800, 1797.5]]
    )
    (one,) = load_dataset(tmp_path).recordings
    assert (one.label, one.original_rate, one.speed_rpm) == ("1", 800, "1797.5")


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000, 0x80000000, 0])
def test_a_streamed_wav_is_read_to_its_end(tmp_path, size):
    write_wav(path := tmp_path / "take.wav")
    expected, content = read_recording(path).samples, bytearray(path.read_bytes())
    content[4:8] = content[40:44] = struct.pack("<I", size)
    path.write_bytes(content)
    np.testing.assert_array_equal(read_recording(path).samples, expected)


@pytest.mark.parametrize(("code", "name"), [(7, "µ-law"), (6, "A-law"), (2, "ADPCM")])
def test_a_compressed_wav_is_not_called_damaged(tmp_path, code, name):
    write_wav(path := tmp_path / "take.wav")
    path.write_bytes(path.read_bytes()[:20] + struct.pack("<H", code) + path.read_bytes()[22:])
    with pytest.raises(DataError, match=f"is compressed as {name}"):
        read_recording(path)


@pytest.mark.parametrize("rate", [np.bytes_("12000"), "12 kHz", np.array([b"12000.0"])])
def test_hdf5_with_links_to_nowhere_and_a_rate_as_text(tmp_path, rate):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path := tmp_path / "take.h5", "w") as file:
        file["x"], file["latest"], file["other"] = (
            X,
            h5py.SoftLink("/gone"),
            h5py.ExternalLink("gone.h5", "/"),
        )
        file.create_dataset("refs", (2,), h5py.ref_dtype)
        file["x"].attrs["sample_rate"] = rate
    recording = read_recording(path)
    assert (recording.samples.tolist(), recording.sample_rate) == ([X.tolist()], 12000)


def test_an_hdf5_filter_that_is_not_installed_is_named(tmp_path):
    with pytest.importorskip("h5py").File(path := tmp_path / "take.h5", "w") as file:
        packed = file.create_dataset(
            "x", (600,), "f8", chunks=(600,), compression=32015, allow_unknown_filter=True
        )
        packed.id.write_direct_chunk((0,), b"packed")
        file["y"] = Y
    with pytest.raises(DataError, match="x is compressed with the HDF5 filter 32015, which is not installed"):
        read_recording(path, "x")
    np.testing.assert_array_equal(read_recording(path, "y").samples, [Y])


def write_timetable_v73(path):
    write_mat73(path)
    with pytest.importorskip("h5py").File(path, "r+") as file:
        del file["run"]
        file["shaft"] = np.array([[0xDD000000, 2, 1, 1, 1, 1]], "u4")
        file["shaft"].attrs.update(MATLAB_class=np.bytes_("timetable"), MATLAB_object_decode=3)


def write_timetable_v5(path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    handle = [element(6, struct.pack("<II", 13, 0)), element(5, struct.pack("<ii", 6, 1)), element(1, b"")]
    handle = element(14, b"".join(handle) + element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1)))
    names = b"".join(element(1, text) for text in (b"shaft", b"MCOS", b"timetable"))
    savemat(path, {})
    path.write_bytes(path.read_bytes() + element(14, element(6, struct.pack("<II", 17, 0)) + names + handle))


@pytest.mark.parametrize("write", [write_timetable_v73, write_timetable_v5])
def test_a_matlab_object_is_refused_with_how_to_save_it(tmp_path, write):
    write(path := tmp_path / "take.mat")
    for channel in (None, 0, "shaft"):
        with pytest.raises(DataError, match=r"shaft \(a MATLAB timetable.*writetable"):
            read_recording(path, channel)


def test_a_time_step_that_changes_midway_is_refused(tmp_path):
    nptdms = pytest.importorskip("nptdms")
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        for step in (0.001, 0.01):
            steps = {"x": step, "y": 0.002}
            writer.write_segment(
                [nptdms.ChannelObject("rig", n, X, {"wf_increment": steps[n]}) for n in "xy"]
            )
    write_lvm(lvm := tmp_path / "a.lvm")
    lvm.write_text(lvm.read_text().replace("0.00025", "0.001", 1))
    for path in (tmp_path / "a.tdms", lvm):
        with pytest.raises(DataError, match="x changes its time step midway"):
            read_recording(path, "x")
        assert read_recording(path, "y").sample_rate in (500, 4000)


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_nothing_is_unpickled(tmp_path, name, save):
    save(tmp_path / name, np.array([Planted(tmp_path / "ran")]))
    with pytest.raises(DataError, match="Python objects"):
        read_recording(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_large_parquet_goes_through_a_scratch_file(tmp_path, monkeypatch):
    monkeypatch.setattr(containers, "HEAP_BYTES", 0)
    write_parquet(path := tmp_path / "take.parquet")
    np.testing.assert_array_equal(read_recording(path, "y").samples[0], Y)


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nptdms", None)
    (path := tmp_path / "take.tdms").write_bytes(b"TDSm")
    with pytest.raises(DataError, match=r"formats extra: pip install nptdms"):
        read_recording(path)


@pytest.mark.parametrize(
    "options",
    [{"sample_rate": 0}, {"sample_rate": np.nan}, {"channel": []}, {"channel": 0.5}, {"channel": [0, 0]}],
)
def test_bad_options_are_refused(tmp_path, options):
    write_npy(path := tmp_path / "take.npy")
    with pytest.raises(DataError, match=r"positive number|name or an index|twice"):
        read_recording(path, **options)
