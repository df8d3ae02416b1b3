"""Public sets of rolling bearings."""

from dataclasses import replace

from faultgraph.datasets.public.description import Fields, PublicSet, PublicTask, fault_task

PLACES = {"IR": "inner", "OR": "outer", "B": "ball", "Normal": "healthy"}
CWRU_RPM = (1797, 1772, 1750, 1730)
# The records of each fault at 0, 1, 2 and 3 hp. A number stands for itself and the next three.
CWRU_RECORDS: dict[str, dict[str, int | tuple[int | None, ...]]] = {
    "DE": {
        "Normal": 97,
        **{"IR007": 105, "B007": 118, "OR007@6": 130},
        **{"IR014": 169, "B014": 185, "OR014@6": 197},
        **{"IR021": 209, "B021": 222, "OR021@6": 234},
    },
    "FE": {
        **{"IR021": 270, "IR014": 274, "IR007": 278, "B007": 282, "B014": 286, "B021": 290},
        **{"OR007@6": 294, "OR007@3": 298, "OR007@12": (302, 305, 306, 307)},
        **{"OR014@6": (313,), "OR014@3": (310, 309, 311, 312)},
        **{"OR021@6": (315,), "OR021@3": (None, 316, 317, 318)},
    },
}


def _cwru(end: str, record: int) -> Fields | None:
    for label, listed in CWRU_RECORDS[end].items():
        if record in (records := range(listed, listed + 4) if isinstance(listed, int) else listed):
            load, bearing = records.index(record), label.partition("@")[0]
            fault = bearing.rstrip("0123456789")
            return {
                "record": f"{record:03d}",
                "fault": fault,
                "place": PLACES[fault],
                "label": label,
                "condition": f"{load}hp",
                "rpm": str(CWRU_RPM[load]),
                "bearing": "healthy" if fault == "Normal" else f"{end}_{bearing}",
                "rate": "48000" if fault == "Normal" else "12000",
            }
    return None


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
    # The pinned copies of 98 and 100 hold the drive end alone, as `x`.
    channels={
        end: f"X{{record}}_{end}_time|X*_{end}_time" + "|x" * (end == "DE") for end in ("DE", "FE", "BA")
    },
    default_channels=("DE",),
    derive=lambda fields: _cwru("DE", int(fields["record"])),
    default_task=PublicTask(specimen="{bearing}"),
    tasks={
        "type": PublicTask(
            "inner race, ball or outer race, without the healthy class",
            label="{fault}",
            specimen="{bearing}",
            where={"fault": "IR|OR|B"},
        ),
        "fault": fault_task(PublicTask(specimen="{bearing}")),
    },
    speed_rpm="{rpm}",
    bearing_type="6205",
    rig="cwru",
    seen_real_files=True,
)

# The three positions of an outer-race fault are taken to be one bearing, turned.
CWRU_FAN_END = replace(
    CWRU,
    name="cwru_fan_end",
    summary="Case Western Reserve fan-end bearing faults: 3 classes, 9 bearings, 4 loads, 12 kHz",
    example="270.mat",
    file_count=45,
    default_channels=("FE",),
    derive=lambda fields: _cwru("FE", int(fields["record"])),
    default_task=PublicTask(label="{place}", specimen="{bearing}", subclass="{label}"),
    tasks={"fault": CWRU.tasks["fault"]},
    bearing_type="6203",
)


def _hit_sm(fields: Fields) -> Fields:
    label = "Normal" if fields["label"] == "normal" else fields["label"].upper()
    return {"label": label, "place": PLACES[label.rstrip("258")], "rig": fields["rig"].replace("-", "_")}


# Its two rigs may have shared bearings, so they count as one rig, and a class as one specimen. The publisher
# names the 6205 for the SpectraQuest rig only, and the other's fault lines fit it.
HIT_SM = PublicSet(
    name="hit_sm",
    summary="Harbin Institute of Technology bearings: 7 classes, 3 speeds on each of 2 rigs, 51.2 kHz",
    citation="Sensing and measurement laboratory, Harbin Institute of Technology: Multisource cross-domain "
    "fault diagnosis of rolling bearing based on subdomain adaptation network",
    licence="none stated; the authors allow use for classifying bearing faults",
    homepage="https://github.com/hitwzc/Bearing-datasets",
    pattern=r"(?P<rig>Self-built|SpectraQuest)[^/]*/(?P<label>Normal|[IO]R[258])_(?P<rpm>600|900|1200)\.mat",
    example="Self-built dataset/IR2_600.mat",
    file_count=42,
    channels={"vibration": 0},
    default_channels=("vibration",),
    sample_rate=51200,
    derive=_hit_sm,
    default_task=PublicTask(condition="{rig}_{rpm}rpm"),
    tasks={
        rig: PublicTask(f"the 3 speeds of the {name} rig", condition="{rpm}rpm", where={"rig": rig})
        for rig, name in [("self_built", "self-built"), ("spectraquest", "SpectraQuest")]
    }
    | {"fault": fault_task(PublicTask(condition="{rig}_{rpm}rpm"))},
    speed_rpm="{rpm}",
    bearing_type="6205",
    seen_real_files=True,
)

# The times of files 500 and 560 of the 984, counted from 0. The first bearing's fault shows between them.
IMS_ONSET, IMS_FAULT = "2004.02.15.21.52.39", "2004.02.16.07.52.39"


def _ims(fields: Fields) -> Fields:
    if fields["time"] < IMS_ONSET:
        label = "healthy"
    elif fields.get("part") == "bearing1":
        label = "onset" if fields["time"] < IMS_FAULT else "outer"
    else:
        label = "healthy_beside_fault"
    return {"label": label, "place": label, "condition": "2000rpm_6000lb"}


IMS_TEST2 = PublicSet(
    name="ims_test2",
    summary="IMS run to failure, test 2: 4 bearings on one shaft, of which the first fails, 20,480 Hz",
    citation="Qiu, Lee, Lin and Yu (2006), Journal of Sound and Vibration 289, 1066-1090",
    licence="none stated",
    homepage="https://github.com/RicardoPSLopes/IMS-DATASET",
    pattern=r"(?P<time>2004\.02(?:\.\d\d){4})",
    example="2004.02.12.10.32.39",
    file_count=197,
    channels={"vibration": "{column}"},
    default_channels=("vibration",),
    sample_rate=20480,  # the publisher says 20 kHz, but at this rate the fault line fits the geometry
    parts=tuple({"part": f"bearing{column + 1}", "column": str(column)} for column in range(4)),
    derive=_ims,
    default_task=PublicTask(specimen="{part}"),
    tasks={"fault": fault_task(PublicTask(specimen="{part}"))},
    speed_rpm="2000",
    bearing_type="ZA-2115",
    seen_real_files=True,
)

PADERBORN_REAL_DAMAGE = "KA04 KA15 KA16 KA22 KA30 KB23 KB24 KB27 KI04 KI14 KI16 KI17 KI18 KI21"


def _paderborn(fields: Fields) -> Fields:
    bearing = fields["bearing"].upper()
    # The healthy bearings are shared out, so that none is on both sides.
    real = bearing in PADERBORN_REAL_DAMAGE or bearing in ("K004", "K005", "K006")
    label = {"0": "healthy", "A": "outer", "I": "inner", "B": "both"}[bearing[1]]
    return {
        "bearing": bearing,
        "label": label,
        "place": label,
        "rpm": fields["condition"][1:3] + "00",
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
        "fault": fault_task(PublicTask(specimen="{bearing}")),
    },
    speed_rpm="{rpm}",
    bearing_type="6203",
    known_bad={"N15_M01_F10_KA08_2.mat": "it is corrupt in the official archive"},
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
        "label": {"n": "normal", "ib": "inner", "ob": "outer", "tb": "roller"}[fields["code"]],
        "place": {"n": "healthy", "ib": "inner", "ob": "outer", "tb": "ball"}[fields["code"]],
    },
    default_task=PublicTask(condition="{rpm}rpm"),
    tasks={"fault": fault_task(PublicTask(condition="{rpm}rpm"))},
    speed_rpm="{rpm}",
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
    derive=lambda fields: (
        None if fields["folder"] else {"place": fields["label"].replace("baseline", "healthy")}
    ),
    default_task=PublicTask(condition="all"),
    tasks={"fault": fault_task(PublicTask(condition="all", specimen="{place}"))},
    speed_rpm="1500",
    bearing_type="elements=8,diameter=0.235,pitch=1.245,angle=0",
    rig="mfpt",
    seen_real_files=True,
)

MFPT_SUBSET = replace(
    MFPT,
    name="mfpt_subset",
    summary="MFPT's 14 faults under varied loads, and its 3 healthy records as text at the same 48,828 Hz",
    pattern=r"(?P<fault>outer|inner)RaceFault_vload_(?P<take>\d)\.mat|MFPT_normal_data_270lbs_(?P<text>\d\d)\.txt",
    file_count=17,
    channels={"gs": "{variable}"},
    sample_rate=48828,
    derive=lambda fields: (
        dict.fromkeys(["label", "place"], fields["fault"] or "healthy")
        | {"variable": "0" if fields["text"] else "bearing.gs"}
    ),
)
