"""Files written by acquisition software, against the values that their own libraries give."""

import numpy as np
import pytest

from faultgraph.datasets import DataError, read_recording

EXPECTED = [
    ("raw1.tdms", "First  Channel", 50000, 2000, [-0.184026612, 0.148014771, -0.245063631]),
    ("raw1.tdms", "Seventh Cha", 50000, 2000, [5.043183691, 4.55854976, 4.621112705]),
    ("big_endian.tdms", "Phase sweep", 1000, 3500, [0, 0.063417586, 0.126579862]),
    ("Digital_Input.tdms", "All Data", 2000, 20000, [0, 1, 0]),
    ("Digital_Input.tdms", "Level1", 40, 400, [0, 1, 0]),
    ("Digital_Input.tdms", "Level2", 0.8, 8, [0, 1, 0]),
    ("Sample_UFF58b_bin.uff", None, 65535.95, 79292, [-0.01475526, -0.017295705, -0.016610062]),
    ("time-history-not-all-columns-filled.uff", None, 20000, 13, [-3.81956, -3.56616, -2.98987]),
    ("short.lvm", "Response (Trigger)", 25600, 10, [1.204792, 1.208403, 1.213915]),
    ("long_single_header_multi_ch.lvm", "m_1", 1 / 0.000977, 16384, [0.234571, 0.236806, 0.232709]),
    ("with_comments.lvm", "Pressão ABS. (MPa)", None, 9, [1.833787, 1.522167, 1.682756]),
    ("STE-000.wav", 1, 48000, 242624, np.array([0, -1, -2]) / 2**15),
    ("A101_3.WAV", 0, 48000, 48044, np.array([-189141504, -201118464, -209623808]) / 2**31),
    ("test-44100Hz-le-1ch-4bytes.wav", None, 44100, 4410, np.array([9538171, 211394107, 428130516]) / 2**31),
    ("test-44100Hz-2ch-32bit-float-le.wav", 1, 44100, 441, [0, 0.050118685, 0.100040436]),
    ("picoscope_4ch.mat", "D", 39992.32, 200, [-0.5423843, -0.5012303, -0.4602916]),
    ("testhdf5_7.4_GLNX86.mat", None, None, 9, [0, 0.785398163, 1.570796327]),
    ("picoscope_8ch_ger_comma_decimal.csv", "Kanal B", 89985.86, 15, [2.250641, 2.25644, 2.25644]),
    ("picoscope_4ch_ger.csv", "Kanal A", 39992.32, 204, [0.7630721, 0.7162278, 0.6516055]),
    ("DS1054Z-A.csv", "CH3", 2e9, 1200, [-0.16, -0.16, -0.08]),
    ("DS1052E.csv", 0, 5e8, 8192, [1.72, -4.52, -4.6]),
    ("DS1052E.csv", 1, 5e8, 8192, [9.92, 9.92, 9.92]),
    ("../samples/mfpt/InnerRaceFault_vload_1.mat", None, 48828, 16384, [-0.1762558, -0.5284473, 0.1484201]),
]


@pytest.mark.parametrize(("name", "channel", "rate", "length", "first"), EXPECTED)
def test_values(real_data, name, channel, rate, length, first):
    recording = read_recording(real_data / "formats" / name, channel)
    assert recording.samples.shape == (1, length)
    assert recording.sample_rate == (rate and pytest.approx(rate, rel=1e-6))
    np.testing.assert_allclose(recording.samples[0, :3], first, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "channel", "message"),
    [
        ("sample_dataset58_psd.uff", None, "is a spectrum"),
        ("teststructarr_7.4_GLNX86.mat", None, r"holds no signal.*teststructarr\[0\].one.*two"),
        ("Digital_Input.tdms", "Dev1_port3_line7 - line 0", "several signals.*All Data.*Level1.*Level2"),
        ("picoscope_4ch.mat", None, r": A, B, C, D\.$"),
        ("short.lvm", None, r": Excitation \(Trigger\), Response \(Trigger\)\.$"),
        ("DS1052E.csv", "Voltage (V)", "several signals"),
        ("../samples/wt-planetary/B1_20.MAT", None, "Git LFS pointer"),
    ],
)
def test_refusals(real_data, name, channel, message):
    with pytest.raises(DataError, match=message):
        read_recording(real_data / "formats" / name, channel)
