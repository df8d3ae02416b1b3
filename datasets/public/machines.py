"""Public sets of gearboxes and pumps."""

from faultgraph.datasets.public.description import PublicSet, PublicTask, fault_task

XJTU_CITATION = "The PHMGNNBenchmark study, doi:10.1016/j.ymssp.2021.108653"
XJTU_HOMEPAGE = "https://drive.google.com/drive/folders/1ejGZu9oeL1D9nKN07Q7z72O8eFrWQTay"
SEU_COLUMNS = "motor planetary_x planetary_y planetary_z torque parallel_x parallel_y parallel_z"
WT_CLASSES = {"n": "healthy", "b": "broken", "m": "missing_tooth", "r": "root_crack", "w": "wear"}

GEARBOX_BROKEN_TOOTH = PublicSet(
    name="gearbox_broken_tooth",
    summary="SpectraQuest gearbox, healthy or with a broken tooth: 10 loads, 4 channels, rate unknown",
    citation="Pandya and Parey, Gearbox Fault Diagnosis Data, OpenEI submission 623",
    licence="CC BY 4.0, as others report it",
    homepage="https://data.openei.org/submissions/623",
    pattern=r"(?P<code>[hb])30hz(?P<load>\d+)\.(?:csv|txt)",
    example="h30hz0.csv",
    file_count=20,
    # The official text files have no header, so columns go by position.
    channels={f"a{place + 1}": place for place in range(4)},
    default_channels=("a1", "a2", "a3", "a4"),
    derive=lambda fields: (
        {"label": "healthy", "gear": "healthy_gear"}
        if fields["code"] == "h"
        else {"label": "broken_tooth", "gear": "broken_gear"}
    ),
    default_task=PublicTask(condition="load{load}", specimen="{gear}"),
    seen_real_files=True,
)

PUMP_CAVITATION = PublicSet(
    name="pump_cavitation",
    summary="Centrifugal pump, healthy or at 4 cavitation settings: 3 speeds, 5 channels, 6.4 kHz",
    citation="Goncalo981 (2026), https://github.com/Goncalo981/centrifugal-pump-cavitation-data",
    licence="none stated",
    homepage="https://github.com/Goncalo981/centrifugal-pump-cavitation-data",
    pattern=r"(?P<run>\d+) (?P<take>\d) (?P<condition>s(?P<rpm>\d+)) (?P<label>healthy|cavitation\d+)\.dat",
    example="01 1 s700 healthy.dat",
    file_count=45,
    channels={f"ch {place}": f"ch {place}" for place in range(5)},
    default_channels=tuple(f"ch {place}" for place in range(5)),
    default_task=PublicTask(specimen="pump"),
    speed_rpm="{rpm}",
    seen_real_files=True,
)

SEU = PublicSet(
    name="seu",
    summary="Southeast University rig: 10 gear and bearing classes, 2 conditions, 5,120 Hz (inferred)",
    citation="Shao, McAleer, Yan and Baldi (2019), doi:10.1109/TII.2018.2864759",
    licence="none stated",
    homepage="https://github.com/cathysiyu/Mechanical-datasets",
    pattern=r"(?P<part>bearing|gear)set/(?P<fault>[a-z]+)_(?P<speed>\d+)_(?P<load>\d)\.csv",
    example="gearset/Chipped_20_0.csv",
    file_count=20,
    channels={name: place for place, name in enumerate(SEU_COLUMNS.split())},
    default_channels=("planetary_x",),
    # The header's "Frequency Limit" of 2000 Hz is a bandwidth; such analysers sample 2.56 times as fast.
    sample_rate=5120,
    rate_inferred=True,
    derive=lambda fields: {
        "label": "{part}_{fault}".format_map(fields),
        "condition": "{speed}Hz_{load}V".format_map(fields),
        "place": fields["fault"].replace("health", "healthy"),
        "rpm": str(60 * int(fields["speed"])),
    },
    tasks={
        "gear": PublicTask("the 5 gear classes", label="{fault}", where={"part": "gear"}),
        "bearing": PublicTask("the 5 bearing classes", label="{fault}", where={"part": "bearing"}),
        "fault": fault_task(PublicTask(where={"part": "bearing"})),
    },
    speed_rpm="{rpm}",
)

XJTU_GEARBOX = PublicSet(
    name="xjtu_gearbox",
    summary="Xi'an Jiaotong planetary gearbox: 9 gear and bearing classes, 1 condition, 20,480 Hz",
    citation=XJTU_CITATION,
    licence="none stated; the authors invite use with a citation",
    homepage=XJTU_HOMEPAGE,
    pattern=r"[12]nd(?P<part>Bearing|Planetary)_(?P<fault>[a-z]+)(?:\([a-z+]*\))?/Data_Chan1\.txt",
    example="2ndPlanetary_normalstate/Data_Chan1.txt",
    file_count=9,
    channels={"y": 0, "x": 0},
    channel_files={"y": "Data_Chan1.txt", "x": "Data_Chan2.txt"},
    default_channels=("y",),
    sample_rate=20480,
    derive=lambda fields: {"label": "{part}_{fault}".format_map(fields)},
    default_task=PublicTask(condition="1800rpm"),
)

XJTU_SPURGEAR = PublicSet(
    name="xjtu_spurgear",
    summary="Xi'an Jiaotong spur gear: 5 root crack sizes, 2 speeds and a run-up, 10 kHz",
    citation=XJTU_CITATION,
    licence="none stated; the authors invite use with a citation",
    homepage=XJTU_HOMEPAGE,
    pattern=r"(?P<speed>15|20|0-20-0)Hz/spurgear(?P<crack>\d\d)(?:-[-\d]+)?\.txt",
    example="15Hz/spurgear02.txt",
    file_count=15,
    channels={f"a{number}": f"column {number + 1}" for number in range(1, 13)} | {"speed_pulse": "column 14"},
    default_channels=("a1",),
    sample_rate=10000,
    derive=lambda fields: {
        "label": f"crack_{int(fields['crack']) / 10}mm" if int(fields["crack"]) else "healthy",
        "condition": f"{fields['speed']}Hz",
    },
    tasks={
        "10": PublicTask(
            "each pair of crack size and steady speed is a class",
            label="{label}_{condition}",
            condition="all",
            where={"speed": "15|20"},
        )
    },
)

SDUST = PublicSet(
    name="sdust",
    summary="SDUST planetary gearbox: 7 classes, 36 conditions, 25.6 kHz",
    citation="SDUST data set, https://github.com/JRWang-SDUST/SDUST-Dataset",
    licence="none stated; the authors invite use with a citation",
    homepage="https://github.com/JRWang-SDUST/SDUST-Dataset",
    pattern=r"(?P<fault>normal|(?:sun|planetray)[a-z]+) "
    r"(?P<rpm>\d+|flu) (?P<load>[-\d.]+A|flu) (?P<take>\d)\.mat",
    example="NC/normal 1000 0A 1.mat",
    file_count=486,
    channels={f"a{place + 1}": f"Signal.y_values.values[{place}]" for place in range(6)},
    default_channels=("a1",),
    sample_rate=25600,
    derive=lambda fields: {
        "label": fields["fault"].replace("planetray", "planet_").replace("sun", "sun_"),
        "condition": "fluctuating"
        if fields["rpm"] == "flu"
        else f"{fields['rpm']}rpm_{fields['load'].upper()}",
    },
    tasks={
        "steady": PublicTask(
            "the 12 conditions of constant speed and load from 1500 to 2000 rpm, which have every class",
            where={"rpm": "1500|1800|2000", "load": r"[\d.]+a"},
        )
    },
)

WT_PLANETARY = PublicSet(
    name="wt_planetary",
    summary="Wind turbine planetary gearbox: 5 classes, 8 speeds, 2 installations, 48 kHz",
    citation="Liu, Cui and Cheng, doi:10.1088/1361-6501/acf390",
    licence="none stated; the authors ask for a citation",
    homepage="https://github.com/Liudd-BJUT/WT-planetary-gearbox-dataset",
    pattern=r"(?P<code>[NBMRW])(?P<installation>[12])_(?P<speed>\d\d)\.mat",
    example="broken/1/B1_20.MAT",
    file_count=80,
    channels={
        name: f"Data[{place}]" for place, name in enumerate(["vibration_1", "vibration_2", "aux_1", "aux_2"])
    },
    default_channels=("vibration_1",),
    sample_rate=48000,
    derive=lambda fields: {"label": WT_CLASSES[fields["code"]]},
    default_task=PublicTask(condition="{speed}Hz", specimen="installation{installation}"),
)
