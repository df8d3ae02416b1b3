import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.bench import Study, run
from faultgraph.bench.errors import UsageError
from faultgraph.bench.study.options import PER_MODEL, STUDY_WIDE, UNSWEPT
from faultgraph.bench.study.study import list_studies
from faultgraph.datasets.errors import DataError
from faultgraph.models.errors import ModelError

BAD_INPUT = (UsageError, ModelError, DataError)


@pytest.fixture(scope="module")
def listed(tones, tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("dry") / "never"

    def listing(models=("gcn", "mlp"), **settings):
        runs = run(Study(tones, models, **tiny | settings), out, dry_run=True)
        assert not out.exists()
        return runs

    return listing


def test_lists_are_swept_and_a_model_without_the_setting_runs_once(listed):
    runs = listed(k=[2, 3], lr=[0.1, 0.01], seeds=2)
    assert runs["model"].value_counts().to_dict() == {"gcn": 16, "mlp": 8}
    assert "lr=0.1, k=2" in set(runs["sweep"])


def test_a_models_own_list_makes_variants(listed):
    runs = listed({"gcn": {"k": [2, 3, 3]}, "wide": {"model": "mlp", "hidden": 99}})
    assert set(zip(runs["model"], runs["variant"], strict=True)) == {
        ("gcn", "k=2"),
        ("gcn", "k=3"),
        ("wide", ""),
    }


def test_a_search_gives_every_model_the_same_number_of_trials(listed):
    runs = listed(search=3, k=[2, 3], lr=[0.1, 0.01, 0.001, 0.0001])
    assert runs["model"].value_counts().to_dict() == {"gcn": 6, "mlp": 6}


def test_one_model_serves_all_test_conditions_and_noise_levels(listed):
    assert len(listed(["gcn"], split="transfer", snr=[-4, 0])) == 2
    assert len(listed(["gcn"], split="transfer", snr=[-4, 0], noise="both")) == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 3}, "epochs"),
        ({"split": "valid"}, "split"),
        ({"snr": [float("nan")]}, "snr"),
        ({"lr": -1}, "lr"),
        ({"seeds": 0}, "seeds"),
        ({"k": []}, "k lists 0 values"),
        ({"models": ["sa_lgnc"]}, "sa_lgcn"),
        ({"models": ["gcn", "gcn"]}, "Two models are called gcn"),
        ({"models": {"gcn": {"hiden": 3}}}, "hidden"),
        ({"models": {"gcn": {"nodes": 3}}}, "same for all models"),
        ({"models": ["mlp"], "order": 3}, "order"),
        ({"baseline": "cnn"}, "baseline"),
        ({"noise": "both"}, "no effect"),
        ({"search": 4}, "nothing to choose from"),
        ({"conditions": ["medium"]}, "slow"),
        ({"nodes": 10**6}, "nodes"),
        ({"seeds": 1000, "hidden": list(range(4, 100))}, "limit is 100,000"),
        ({key: list(range(1, 100)) for key in ("k", "hidden", "epochs", "stride")}, "limit is 100,000"),
    ],
)
def test_mistakes_are_named_before_anything_trains(listed, settings, message):
    with pytest.raises(BAD_INPUT, match=message):
        listed(**settings)


def test_a_data_set_may_have_its_own_split_and_models(tones, tiny, tmp_path):
    data = [{"source": tones, "pooled": True}, {"source": tones, "split": "transfer", "without": ["mlp"]}]
    runs = run(Study(data, ["gcn", "mlp"], **tiny), tmp_path, dry_run=True)
    assert runs.groupby("split")["model"].agg(list).to_dict() == {
        "time": ["gcn", "mlp"],
        "transfer": ["gcn"] * 2,
    }
    with pytest.raises(UsageError, match="Two data sets are called tones"):
        run(Study([tones, tones], ["gcn"], **tiny), tmp_path, dry_run=True)


def test_overrides_reach_every_model_and_keep_the_rest():
    study = Study("cwru", {"gcn": {"hidden": 8, "k": 3}, "mlp": {"hidden": 8}}, seeds=5, baseline="mlp")
    changed = study.override(hidden=4, models=["gcn", "gat"], **{"gat.k": 2}).describe()
    assert changed["models"] == {"gcn": {"model": "gcn", "k": 3}, "gat": {"model": "gat", "k": 2}}
    assert (changed["hidden"], changed["seeds"], changed.get("baseline")) == (4, 5, None)
    assert study.models["gcn"]["hidden"] == 8


def test_paths_in_a_file_are_relative_to_it(tmp_path):
    (tmp_path / "rig").mkdir()
    (tmp_path / "net.py").touch()
    (tmp_path / "mine.toml").write_text(
        'data = ["rig", "cwru"]\r\nmodels = ["net.py:Net"]', encoding="utf-8-sig"
    )
    study = Study.load(tmp_path / "mine.toml")
    assert [entry["source"] for entry in study.data] == [str(tmp_path / "rig"), "cwru"]
    assert study.models == {"Net": {"model": f"{tmp_path / 'net.py'}:Net"}}


@pytest.mark.parametrize("name", list_studies())
def test_built_in_studies_plan_on_other_data(name, tones, tmp_path):
    study = Study.load(name).override(data=tones, window=128, nodes=8, split="time")
    assert set(run(study, tmp_path, dry_run=True)["model"]) == set(study.models)


VALUES = st.sampled_from(
    [
        *["0", "-1", "2", "1e99", "nan", "true", "99999999999999999999", "1979-05-27"],
        *['""', '"gcn"', '"a\\u0000b"', "[]", "[[]]", '[1, "a"]', "[{}]"],
        *["{}", "{a = 1}", "{source = 1}", "{gcn = {model = 3}}"],
    ]
)
KEYS = st.sampled_from(["data", "models", "k", "graph", "self", *UNSWEPT, *STUDY_WIDE, *PER_MODEL])


@pytest.mark.parametrize("batch", range(3))
@given(lines=st.dictionaries(KEYS, VALUES, min_size=1, max_size=2))
def test_any_study_file_plans_or_gives_one_error(tones, tmp_path_factory, lines, batch):
    valid = {
        "data": f'"{tones}"',
        "models": ['["gcn"]', '["level"]', '["mlp", "gcn"]'][batch],
        "window": "64",
    }
    path = tmp_path_factory.mktemp("fuzz") / "study.toml"
    path.write_text("\n".join(f"{key} = {value}" for key, value in (valid | lines).items()))
    try:
        assert len(run(path, path.parent, dry_run=True)) > 0
    except BAD_INPUT as error:
        assert str(error)
