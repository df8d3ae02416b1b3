"""Public sets of rolling bearings."""

from faultgraph.datasets.public.description import Fields, PublicSet, PublicTask

# The record at 0 hp of each class. The next three numbers are the same bearing at 1, 2 and 3 hp.
CWRU_FIRST_RECORDS = {
    **{97: ("Normal", "")},
    **{105: ("IR", "007"), 118: ("B", "007"), 130: ("OR", "007")},
    **{169: ("IR", "014"), 185: ("B", "014"), 197: ("OR", "014")},
    **{209: ("IR", "021"), 222: ("B", "021"), 234: ("OR", "021")},
}


def _cwru(fields: Fields) -> Fields | None:
    record = int(fields["record"])
    load = next((load for load in range(4) if record - load in CWRU_FIRST_RECORDS), None)
    if load is None:
        return None
    fault, size = CWRU_FIRST_RECORDS[record - load]
    return {
        "record": f"{record:03d}",
        "fault": fault,
        "size": size,
        "label": fault + size + ("@6" if fault == "OR" else ""),
        "condition": f"{load}hp",
        "bearing": f"DE_{fault}{size}" if size else "healthy",
        "rate": "12000" if size else "48000",
    }


CWRU = PublicSet(
    name="cwru",
    summary="Case Western Reserve drive-end bearing faults: 10 classes, 4 loads, 12 kHz",
    citation="Case Western Reserve University Bearing Data Center; Smith and Randall (2015), "
    "doi:10.1016/j.ymssp.2015.04.021",
    licence="none stated",
    homepage="https://engineering.case.edu/bearingdatacenter",
    pattern=r"(?P<record>[0-9]{2,3})(?:[_@][^/]*)?\.mat",
    example="105.mat",
    file_count=40,
    # Record 99 also holds the arrays of record 98, and some records hold theirs under another number.
    channels={end: f"X{{record}}_{end}_time|X*_{end}_time" for end in ("DE", "FE", "BA")},
    default_channels=("DE",),
    derive=_cwru,
    default_task=PublicTask(specimen="{bearing}"),
    tasks={
        "type": PublicTask(
            "inner race, ball or outer race, with the fault size as the specimen; "
            "no healthy class, as its one bearing cannot be held out",
            label="{fault}",
            specimen="{size}",
            where={"size": r"\d+"},
        )
    },
    base_url="https://engineering.case.edu/sites/default/files/",
    seen_real_files=True,
)

PADERBORN_REAL_DAMAGE = "KA04 KA15 KA16 KA22 KA30 KB23 KB24 KB27 KI04 KI14 KI16 KI17 KI18 KI21"


def _paderborn(fields: Fields) -> Fields:
    bearing = fields["bearing"].upper()
    # The healthy bearings are shared out, so that none is on both sides.
    real = bearing in PADERBORN_REAL_DAMAGE or bearing in ("K004", "K005", "K006")
    return {
        "bearing": bearing,
        "label": {"0": "healthy", "A": "outer", "I": "inner", "B": "both"}[bearing[1]],
        "condition": fields["condition"].upper(),
        "damage": "real" if real else "artificial",
    }


PADERBORN = PublicSet(
    name="paderborn",
    summary="Paderborn (KAt) bearings: 4 classes, 32 bearings, 4 conditions, 64 kHz",
    citation="Lessmeier, Kimotho, Zimmer and Sextro (2016), PHM Society European Conference 3(1)",
    licence="CC BY-NC 4.0",
    homepage="https://groups.uni-paderborn.de/kat/BearingDataCenter/",
    pattern=r"(?P<condition>N\d\d_M\d\d_F\d\d)_(?P<bearing>K[0AIB]\d\d)_(?P<take>\d+)\.mat",
    example="K001/N15_M07_F10_K001_1.mat",
    file_count=2560,
    channels={
        name: f"*.Y.{name}.Data"
        for name in ("vibration_1", "phase_current_1", "phase_current_2", "force", "speed", "torque")
    },
    default_channels=("vibration_1",),
    sample_rate=64000,
    channel_rates={"force": 4000, "speed": 4000, "torque": 4000},
    derive=_paderborn,
    default_task=PublicTask(specimen="{bearing}"),
    tasks={
        "13": PublicTask(
            "each of 13 bearings with real damage is a class",
            label="{bearing}",
            specimen="{bearing}",
            where={"bearing": PADERBORN_REAL_DAMAGE.replace(" KI04", "").replace(" ", "|")},
        ),
        "artificial_to_real": PublicTask(
            "healthy, inner or outer, with artificial and real damage as conditions for the transfer split",
            condition="{damage}",
            specimen="{bearing}",
            where={"label": "healthy|inner|outer"},
        ),
    },
    known_bad={"N15_M01_F10_KA08_2.mat": "it is corrupt in the official archive"},
    base_url="https://groups.uni-paderborn.de/kat/BearingDataCenter/",
)

JNU = PublicSet(
    name="jnu",
    summary="Jiangnan University bearings: 4 classes, 3 speeds, 50 kHz",
    citation="Li, Ping, Wang, Chen and Cao (2013), doi:10.3390/s130608013",
    licence="none stated",
    homepage="https://github.com/ClarkGableWang/JNU-Bearing-Dataset",
    pattern=r"(?P<code>n|ib|ob|tb)(?P<rpm>600|800|1000)(?:_3)?_2\.csv",
    example="ib600_2.csv",
    file_count=12,
    channels={"vibration": 0},
    default_channels=("vibration",),
    sample_rate=50000,
    derive=lambda fields: {
        "label": {"n": "normal", "ib": "inner", "ob": "outer", "tb": "roller"}[fields["code"]]
    },
    default_task=PublicTask(condition="{rpm}rpm"),
    base_url="https://raw.githubusercontent.com/ClarkGableWang/JNU-Bearing-Dataset/main/",
)

MFPT = PublicSet(
    name="mfpt",
    summary="MFPT rig bearings: 3 classes under various loads, 48,828 Hz",
    citation="Bechhoefer (2013), Condition Based Maintenance Fault Database, "
    "Society for Machinery Failure Prevention Technology",
    licence="CC BY-NC-SA 4.0 on the MathWorks copy",
    homepage="https://github.com/mathworks/RollingElementBearingFaultDiagnosis-Data",
    pattern=r"(?P<folder>5 - [^/]*/)?(?P<label>baseline|outer|inner)(?:RaceFault)?"
    r"(?P<vload>_vload)?_(?P<take>\d)\.mat",
    example="OuterRaceFault_vload_1.mat",
    file_count=20,
    channels={"gs": "bearing.gs"},
    default_channels=("gs",),
    # The folder of analyses repeats a recording.
    derive=lambda fields: None if fields["folder"] else {},
    default_task=PublicTask(condition="all"),
    base_url="https://web.archive.org/web/20250505045128id_/https://www.mfpt.org/wp-content/uploads/2020/02/",
    seen_real_files=True,
)
