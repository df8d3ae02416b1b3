import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.datasets import DataError, from_arrays, parse_bearing
from faultgraph.datasets.samples import Samples, disjoint_samples

SKF_6205 = (3.5848, 5.4152, 4.7135 / 2, 0.39828)  # the Case Western Reserve table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, SKF_6205) for text in ["6205", 6205, "6205.0", "SKF 6205-2RS JEM", "6205zz"]),
        ("bpfo=3.585,bpfi=5.415,bsf=2.357,ftf=0.398", SKF_6205),
        ("FTF = 0,398; BSF = 2,357; BPFI = 5,415; BPFO = 3,585", SKF_6205),
        ("elements=9,diameter=7.94,pitch=39.04,angle=0", SKF_6205),
        ("elements=9 diameter=.3126 pitch=1.537", SKF_6205),
        ("6203", (3.0530, 4.9469, 3.9874 / 2, 0.3817)),
        ("za 2115", (7.092, 8.908, 4.197, 0.443)),
        ("elements=8,diameter=0.235,pitch=1.245", (3.245, 4.755, 2.555, 0.4056)),
    ],
)
def test_rates_agree_with_the_publishers(text, expected):
    assert parse_bearing(text) == pytest.approx(expected, rel=1e-3)


@given(elements=st.integers(5, 30), share=st.floats(0.3, 1), angle=st.floats(0, 45))
def test_a_geometry_and_its_rates_are_the_same_bearing(elements, share, angle):
    diameter = share * 50 * np.sin(np.pi / elements)
    bearing = parse_bearing(f"elements={elements},diameter={diameter},pitch=50,angle={angle}")
    assert bearing.bpfo + bearing.bpfi == pytest.approx(elements)
    assert parse_bearing(",".join(f"{name}={rate}" for name, rate in bearing._asdict().items())) == bearing


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "no known bearing. Choose from 6203.*bpfo=.*elements=") for text in ["", "9999", "62205"]),
        ("6205 or 6203", "several"),
        ("bpfo=3.585,bpfi=5.415", "it gives bpfo, bpfi. Give"),
        ("bpfo=3,bpfo=4,bpfi=5,bsf=2,ftf=0.4", "each once"),
        ("bpfo=107.4,bpfi=162.2,bsf=70.6,ftf=11.9", "not in Hz"),
        ("bpfo=5.415,bpfi=3.585,bsf=2.357,ftf=0.398", "Swap"),
        ("bpfo=3.585,bpfi=5.415,bsf=4.714,ftf=0.398", "Write bsf=2.357"),
        ("bpfo=-1,bpfi=5.415,bsf=2.357,ftf=0.398", "positive"),
        ("elements=9,diameter=0.3in,pitch=39mm", "without units"),
        ("elements=9,diameter=39,pitch=7.9", "below the pitch"),
        ("elements=9.5,diameter=7.9,pitch=39", "whole number"),
        ("elements=32,diameter=8.4,pitch=71.5", "do not fit"),
        ("elements=9,diameter=7.9,pitch=39,angle=120", "0 to 90"),
    ],
)
def test_a_bad_bearing_gets_its_cause(text, message):
    with pytest.raises(DataError, match=message):
        parse_bearing(text)


def metadata(names, **described):
    dataset = from_arrays(np.random.default_rng(0).normal(size=(2, 64)), ["a", "b"], **described)
    return Samples.join(disjoint_samples(dataset, index, 32) for index in (1, 0)).metadata(dataset, names)


def test_samples_carry_the_metadata_of_their_recordings():
    names = ["sample_rate", "speed_rpm", "fault_orders"]
    found = metadata(names, sample_rate=100, speed_rpm=[600, "1797,5 rpm"], bearing_type=["6205", "6203"])
    assert found["sample_rate"].tolist() == [100] * 4
    assert found["speed_rpm"].tolist() == [1797.5, 1797.5, 600, 600]
    assert found["fault_orders"][:, 0] == pytest.approx([3.053, 3.053, 3.585, 3.585], abs=1e-3)


def test_metadata_is_checked_only_when_it_is_read():
    assert metadata([], speed_rpm="fast", bearing_type="roller") == {}
    with pytest.raises(DataError, match="speed_rpm of signal 0 of arrays: '1,797' is not clearly"):
        metadata(["speed_rpm"], speed_rpm="1,797")
    with pytest.raises(DataError, match="needs bearing_type, and signal 0 of arrays has none"):
        metadata(["fault_orders"], speed_rpm=600)
