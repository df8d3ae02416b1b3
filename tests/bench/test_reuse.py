"""What is computed again, and what never is: checkpoints, scores, and the files that a model reads."""

import importlib
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from faultgraph.bench import Study, StudyResults, UsageError, load_results, run
from faultgraph.bench.results import store
from faultgraph.bench.results.records import Record
from faultgraph.bench.study import keys
from faultgraph.bench.training import trained
from faultgraph.bench.training.checkpoints import Checkpoints
from faultgraph.datasets import from_arrays, load_dataset
from faultgraph.models import Input, Method, register_input

NET = """
import json, os, pathlib, functools
import torch
from safetensors.torch import load_file
from torch import nn

HERE = pathlib.Path(__file__).parent
def read():
    return json.loads((HERE / ("con" + "fig")).read_text())
{top}

class Net(nn.Module):
    def __init__(self, in_features, num_classes):
        super().__init__()
        self.first = nn.Linear(in_features, 8)
        self.last = nn.Linear(8, num_classes)
        {init}

    def forward(self, x):
        {forward}
        return self.last(self.first(x.mean(1)) * {scale})
"""


@pytest.fixture
def trainings(monkeypatch):
    """A list that gains an item for each training."""
    calls, train = [], trained.train_network
    monkeypatch.setattr(trained, "train_network", lambda *given: calls.append(1) or train(*given))
    return calls


@pytest.fixture
def study(tones, tiny, tmp_path):
    def complete(models=("mlp",), out="out", fresh=False, threads=None, data=tones, **settings):
        own = {"hidden": 8} if "mlp" in models else {}
        given = tiny | own | ({"conditions": "slow"} if data is tones else {}) | settings
        asked = Study(data, models, **given)
        return run(asked, tmp_path / out, jobs=0, threads=threads, fresh=fresh, report=False, progress=False)

    return complete


def write_net(folder, top="", init="", forward="", scale="1"):
    folder.mkdir(exist_ok=True)
    (folder / "net.py").write_text(NET.format(top=top, init=init, forward=forward, scale=scale))
    return [f"{folder / 'net.py'}:Net"]


def probabilities(folder):
    results = StudyResults(folder)
    return np.concatenate([results.predictions(row).probabilities for row in results.table.index])


def checkpoints():
    return sorted(Checkpoints().folder.glob("*.safetensors"), key=lambda path: -path.stat().st_size)


def test_new_tests_and_folders_train_nothing_and_give_what_a_fresh_study_does(study, trainings, tmp_path):
    more = {"snr": [0, -4], "corruptions": ["pink", "clipping"], "conditions": None, "split": "transfer"}
    study(conditions=None, split="transfer", snr=[0])
    assert len(trainings) == 2
    study(conditions=None, split="transfer")
    study(**more)
    study(**more, out="other")
    study(**more, out="halved", unlabelled=0.5)
    assert len(trainings) == 2
    study(**more, out="fresh", fresh=True)
    assert len(trainings) == 4
    for folder in ["out", "other"]:
        np.testing.assert_array_equal(probabilities(tmp_path / folder), probabilities(tmp_path / "fresh"))


def test_a_new_noise_level_is_all_that_is_scored(study, monkeypatch):
    study(snr=[0])
    scored, score = [], trained.Trained.score

    def counted(self, samples, corruption=None):
        scored.append(corruption and corruption.snr_db)
        return score(self, samples, corruption)

    monkeypatch.setattr(trained.Trained, "score", counted)
    study(snr=[0, 5])
    assert scored == [None, 5]  # the first is the check of the checkpoint


@pytest.mark.parametrize("harm", ["evicted", "cut", "flipped", "swapped"])
def test_a_lost_or_damaged_checkpoint_is_trained_again(study, trainings, tmp_path, harm):
    study(seeds=2, snr=[0], out="expected")
    first, second, *_ = checkpoints()
    content = first.read_bytes()
    first.unlink()
    changed = {
        "cut": content[:-5],
        "flipped": content[:-9] + b"?" + content[-8:],
        "swapped": second.read_bytes(),
    }
    if harm in changed:
        first.write_bytes(changed[harm])
    study(seeds=2, snr=[0])
    assert len(trainings) == 3
    np.testing.assert_array_equal(probabilities(tmp_path / "out"), probabilities(tmp_path / "expected"))


@pytest.mark.parametrize(
    ("init", "forward"),
    [
        ("self.gain = 1.0", "self.gain += 0.1 * self.training"),
        ("self.gain = 1.0", "self.gain = 1 + torch.rand(1)"),
        ("self.gain = 1.0; self.twin = nn.Linear(8, num_classes); self.twin.weight = self.last.weight", ""),
    ],
    ids=["hidden state", "draws as it predicts", "tied weights"],
)
def test_an_added_level_equals_a_fresh_one_for_unusual_models(study, tmp_path, init, forward):
    net = write_net(tmp_path, init=init, forward=forward, scale="self.gain")
    study(net)
    study(net, snr=[0])
    study(net, snr=[0], out="fresh", fresh=True)
    np.testing.assert_array_equal(probabilities(tmp_path / "out"), probabilities(tmp_path / "fresh"))


def test_the_cache_drops_the_least_recently_used(monkeypatch, tones, tmp_path):
    def record(key):
        return Record({"key": key, "threads": 1, "reads": {}}, {"weights": np.zeros(10_000, np.uint8)})

    monkeypatch.setenv("FAULTGRAPH_CACHE_GB", "3.5e-5")
    monkeypatch.setenv("FAULTGRAPH_CACHE", str(tmp_path))
    cache, in_use = Checkpoints(), load_dataset(tones)
    (unused := tmp_path / "recordings-v1/old.npy").write_bytes(bytes(1000))
    os.utime(unused, (0, 0))
    for age, key in enumerate("abc", 1):
        cache.save(key, record(key))
        os.utime(cache.folder / f"{key}.safetensors", (age, age))
    abandoned = cache.folder / ".faultgraph-1.partial"
    abandoned.touch()
    os.utime(abandoned, (0, 0))
    assert cache.find("a")
    cache.save("d", record("d"))
    assert sorted(path.stem for path in cache.folder.iterdir()) == ["a", "c", "d"]
    assert (unused.exists(), len(list(unused.parent.glob("*.npy")))) == (False, len(in_use.recordings))
    monkeypatch.setenv("FAULTGRAPH_CACHE_GB", "lots")
    with pytest.raises(UsageError, match="FAULTGRAPH_CACHE_GB=lots"):
        Checkpoints()


def test_a_study_needs_no_room_in_the_cache(study, monkeypatch):
    monkeypatch.setenv("FAULTGRAPH_CACHE_GB", "0")
    table = study(conditions=None, split="transfer", unlabelled=0.5, method=["erm", "adabn"])
    assert (set(table["status"]), checkpoints()) == ({"ok"}, [])


def test_the_cache_command_shows_and_clears(study, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTGRAPH_CACHE", str(tmp_path / "cache"))
    study()
    kept = [tmp_path / "cache" / name for name in ["downloads/cwru/97.mat", "notes", "recordings-vans/a.wav"]]
    for path in kept:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert cli("cache")[1].splitlines()[2].split()[:2] == ["checkpoints", "2"]
    kept[-1].write_text("mine")
    monkeypatch.setenv("FAULTGRAPH_CACHE_GB", "0")
    Checkpoints().save("key", Record({}))
    monkeypatch.delenv("FAULTGRAPH_CACHE_GB")
    study(out="again")
    assert cli("cache", "--clear")[0] == 0
    assert sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file()) == kept
    assert len(load_results(tmp_path / "out")) == 1


@pytest.mark.parametrize(
    "parts",
    [
        {"top": "CONFIG = read()", "scale": "CONFIG"},
        {"init": "self.scale = read()", "scale": "self.scale"},
        {"top": "read = functools.cache(read)", "scale": "(read() if self.training else 1)"},
        {"scale": "load_file(HERE / 'gain.safetensors')['gain']"},
        {"scale": "float(os.environ['NET_SCALE'])"},
        {"top": "SCALE = float(os.environ['NET_SCALE'])", "scale": "SCALE"},
        {"scale": "(2 if (HERE / 'late.txt').exists() else 1)"},
    ],
    ids=[
        "on import",
        "when built",
        "once in training",
        "natively",
        "a variable",
        "a variable on import",
        "a new file",
    ],
)
def test_a_change_to_what_a_model_reads_trains_it_again(study, trainings, tmp_path, monkeypatch, parts):
    def configure(scale):
        (tmp_path / "config").write_text(json.dumps(scale))
        save_file({"gain": torch.tensor(float(scale))}, tmp_path / "gain.safetensors")
        monkeypatch.setenv("NET_SCALE", str(scale))

    net = write_net(tmp_path, **parts)
    configure(1)
    before = study(net)["validation_loss"][0]
    study(net, snr=[0])
    assert len(trainings) == 1
    configure(2)
    (tmp_path / "late.txt").touch()
    assert study(net)["validation_loss"][0] != before
    assert len(trainings) == 2


def test_the_same_code_beside_other_settings_is_another_model(study, tmp_path):
    models = {}
    for scale in (1, 3):
        [file] = write_net(tmp_path / str(scale), init="self.scale = read()", scale="self.scale")
        (tmp_path / str(scale) / "config").write_text(str(scale))
        models[f"times {scale}"] = {"model": file}
    assert study(models)["validation_loss"].nunique() == 2


def test_a_class_of_a_script_follows_the_scripts_variables(study, trainings):
    script = {"__name__": "__main__"}
    exec(NET.format(top="", init="", forward="", scale="SCALE").replace("__file__", "''"), script)
    losses = []
    for script["SCALE"] in (1, 2, 1):
        losses.append(study([script["Net"]])["validation_loss"][0])
    assert (losses[0] == losses[2] != losses[1], len(trainings)) == (True, 2)


def test_code_that_was_edited_but_not_reloaded_is_not_stored_as_the_new(study, tmp_path, monkeypatch, caplog):
    def edit(scale):
        (tmp_path / "edited_net.py").write_text(NET.format(top="", init="", forward="", scale=scale))

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "edited_net", None)
    del sys.modules["edited_net"]
    edit("1")
    module = importlib.import_module("edited_net")
    before = study([module.Net])["validation_loss"][0]
    edit("2.5")
    study([module.Net])
    assert "edited_net.py was edited" in caplog.text
    assert study([importlib.reload(module).Net])["validation_loss"][0] != before


def test_another_version_of_a_library_that_a_model_uses_trains_it_again(
    study, trainings, tmp_path, monkeypatch
):
    net = write_net(tmp_path, top="import scipy", scale="scipy.constants.pi")
    study([*net, "mlp"])
    monkeypatch.setattr(keys, "version", lambda name, real=keys.version: real(name) + "1" * (name == "scipy"))
    study([*net, "mlp"])
    assert len(trainings) == 3


def test_an_outdated_checkpoint_is_announced_as_a_training(study, tmp_path, caplog):
    net = write_net(tmp_path, init="self.scale = read()", scale="self.scale")
    for scale in "12":
        (tmp_path / "config").write_text(scale)
        with caplog.at_level("INFO", "faultgraph"):
            study(net)
    assert (caplog.text.count("Training 1 run"), "from the cache" in caplog.text) == (2, False)


def test_a_method_with_a_function_among_its_defaults_is_trained_once(study, trainings, tmp_path, monkeypatch):
    from faultgraph.models.methods.registry import _methods

    monkeypatch.setattr(_methods, "_entries", dict(_methods.entries))
    source = """
from faultgraph.models import Method, register_method
@register_method("MyTerm")
class Term(Method):
    def __init__(self, size=lambda x: x.norm()):
        super().__init__()
        self.size = size
    def loss(self, batch):
        return batch.cross_entropy + self.size(batch.embeddings)
"""
    for comment, name in [("#", "term.py:Term"), ("##", "term.py:Term"), ("##", "term.py:MyTerm")]:
        (tmp_path / "term.py").write_text(source + comment)
        assert study(method=str(tmp_path / name))["status"][0] == "ok"
    assert len(trainings) == 1
    assert study(method="MyTerm")["status"][0] == "ok"


def test_a_method_that_writes_into_its_data_spoils_no_other_run(study):
    class Careless(Method):
        def fit(self, network, data):
            data.x[:].zero_()
            data.labels.zero_()

    plain = study(fresh=True)["validation_loss"][0]
    assert study(method=[Careless, "erm"], fresh=True)["validation_loss"][1] == plain


def test_a_study_goes_on_after_its_manifest_could_not_be_written(study, monkeypatch):
    def full(path, content, write=store.write_atomically):
        if path.name == "study.json":
            raise OSError(28, "No space left on device")
        write(path, content)

    study()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(store, "write_atomically", full)
        study(snr=[0])
    assert len(study(snr=[0])) == 2


def test_a_models_own_log_does_not_train_it_again(study, trainings, tmp_path):
    net = write_net(tmp_path, init="with (HERE / 'built.log').open('a') as log: log.write('built')")
    study(net)
    study(net, snr=[0])
    assert len(trainings) == 1


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_old_runs_never_return_after_a_broken_fresh(study, trainings, tmp_path, monkeypatch, error):
    study(seeds=3)
    counted = trained.train_network

    def break_the_second(*given):
        if len(trainings) > 3:
            raise error
        return counted(*given)

    with monkeypatch.context() as patch:
        patch.setattr(trained, "train_network", break_the_second)
        if error is KeyboardInterrupt:
            with pytest.raises(KeyboardInterrupt):
                study(seeds=3, fresh=True)
            with pytest.raises(UsageError, match="no finished study"):
                load_results(tmp_path / "out")
        else:
            study(seeds=3, fresh=True)
            assert study(seeds=3)["status"].tolist() == ["ok", "failed", "failed"]
    study(seeds=3)
    assert len(trainings) == 6


def test_threads_that_are_asked_for_are_those_of_the_result(study, trainings, monkeypatch):
    monkeypatch.setattr("faultgraph.bench.execution.resources.usable_cores", lambda: 3)
    assert [study(threads=threads)["threads"][0] for threads in (None, 1, 2, 1)] == [3, 1, 2, 1]
    assert len(trainings) == 3


@pytest.fixture
def speed_input(monkeypatch):
    from faultgraph.models.inputs.registry import _inputs

    monkeypatch.setattr(_inputs, "_entries", dict(_inputs.entries))

    @register_input("speed")
    class Speed(Input):
        reads, width = ("speed_rpm",), 1

        def forward(self, windows, speed_rpm):
            return windows[..., :1] * 0 + speed_rpm[:, None, None, None] / 1000


def test_a_speed_trains_again_only_where_an_input_reads_it(study, trainings, speed_input):
    signals = np.random.default_rng(0).normal(size=(2, 3840))
    for speeds in ([900, 1200], [900, 1500]):
        data = from_arrays(signals, ["a", "b"], sample_rate=1000, speed_rpm=speeds)
        assert set(study(data=data, input=["fft", "speed"])["status"]) == {"ok"}
    assert len(trainings) == 3


def test_an_augmented_sample_gets_its_new_speed(speed_input):
    from faultgraph.bench.training.inputs import Inputs, Variants, prepare
    from faultgraph.datasets.samples import disjoint_samples
    from faultgraph.models import Recipe
    from faultgraph.models.inputs.augmentation import Augmenter

    data = from_arrays([np.random.default_rng(0).normal(size=4096)], ["a"], sample_rate=1000, speed_rpm=1000)
    recipe, cpu = Recipe(augment_speed=2), torch.device("cpu")
    samples, variants = disjoint_samples(data, 0, 1024), Variants(recipe, 4 * Augmenter.GROUP, 0)
    speeds = prepare(data, samples, Inputs("speed", 1024, 1, 1), cpu, variants=variants).x.view(4, -1)
    augmenter = Augmenter(recipe, 0, cpu)
    factors = torch.tensor([augmenter.vary(torch.randn(Augmenter.GROUP, 1, 1024))[1] for _ in range(4)])
    assert len(set(factors.tolist())) == 4
    torch.testing.assert_close(speeds, factors[:, None].expand_as(speeds))


@pytest.mark.parametrize("name", ["results.csv", "study.json"])
def test_a_users_file_in_the_result_folder_is_never_replaced(study, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    for _ in range(2):
        with pytest.raises(UsageError, match=f"{name} was not written by faultgraph"):
            study()
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]


def test_a_users_other_files_are_left_alone(study, tmp_path):
    names = [".notes.partial", ".thesis.tex.123.partial", "runs/.a.1.partial", ".lock", "search.csv"]
    (tmp_path / "out/runs").mkdir(parents=True)
    for name in names:
        (tmp_path / "out" / name).write_text("mine")
    study()
    study(lr=0.02)
    assert [(tmp_path / "out" / name).read_text() for name in names] == ["mine"] * len(names)


def test_a_study_in_its_own_data_folder_resumes(study, trainings, tones, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(tones / "slow", tmp_path / "rig"))
    assert study(data=".", out="rig/results").equals(study(data=".", out="rig/results"))
    assert (len(trainings), Path("results/history").exists()) == (1, False)


@pytest.mark.parametrize("text", ["", "\ufeff# to do\n\n"])
def test_an_empty_study_file_is_an_error(cli, tmp_path, text):
    (tmp_path / "empty.toml").write_text(text, "utf-8")
    status, _, messages = cli("run", tmp_path / "empty.toml", "--dry-run")
    assert (status, "is empty" in messages) == (2, True)


def test_the_traps_of_a_data_set_stand_beside_its_results(cli, tmp_path):
    for label, level in [("good", 1), ("worn", 5)]:
        (tmp_path / "rig" / label).mkdir(parents=True)
        for take in range(5):
            signal = np.random.default_rng([level, take]).normal(0, level, 41_000)
            np.save(tmp_path / "rig" / label / f"{take}.npy", signal)
    options = ["--models", "level", "--seeds", 1, "--jobs", 0, "--out", tmp_path / "out"]
    printed = " ".join(cli("run", "--data", tmp_path / "rig", *options)[1].split())
    trap, *_ = StudyResults(tmp_path / "out").manifest.datasets["rig"].traps
    assert trap[:30] in printed
    assert trap[:30] in (tmp_path / "out/report.html").read_text("utf-8")


def test_seeds_that_cannot_change_the_weights_are_named(study, tmp_path):
    net = write_net(tmp_path, init="[nn.init.constant_(each, 0.1) for each in self.parameters()]")
    study([*net, "mlp"], seeds=2)
    [note] = StudyResults(tmp_path / "out").manifest.datasets["tones"].notes
    assert note.startswith("Net starts from the same weights")
