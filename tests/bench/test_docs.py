"""The docs' links, names, commands and snippets. deploy.md's walk-through is run in tests/bench/deploy."""

import re
import shlex
import shutil
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.io import savemat

from faultgraph.bench import Study
from faultgraph.bench.profiling.kernel import cases
from faultgraph.bench.study.config import StudyConfig
from faultgraph.bench.study.plan import Plan
from faultgraph.datasets.public.bearings import CWRU_RECORDS
from faultgraph.models.catalogue.registry import _models
from faultgraph.models.inputs.registry import _inputs
from faultgraph.models.methods.registry import _methods

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def fenced(page, *languages):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [code for language, code in blocks if language in languages]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_the_api_reference_names_what_exists():
    rows = re.findall(
        r"^\| `(faultgraph[\w.]+)` \| (.+?) \|", (ROOT / "docs/api.md").read_text(), re.MULTILINE
    )
    listed = {(module, name) for module, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert all(hasattr(import_module(module), name) for module, name in listed)
    for package in ["faultgraph.bench", "faultgraph.models", "faultgraph.models.ops"]:
        assert {(package, name) for name in import_module(package).__all__} <= listed


def commands(page):
    """Each `faultgraph ...` of a page, also behind a profiler's own command."""
    text = "".join(fenced(page, "console", "sh")).replace("\\\n", " ")
    lines = re.findall(r"^(?:(?:nsys|ncu) .*?)?\bfaultgraph (.+)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Noise in the place of CWRU and of a user's folder."""
    folder, rng = tmp_path_factory.mktemp("docs"), np.random.default_rng(0)
    (folder / "cwru").mkdir()
    for first, load in product(CWRU_RECORDS["DE"].values(), range(4)):
        signal = rng.normal(size=(165_000 if first == 97 else 33_000, 1))
        savemat(folder / f"cwru/{first + load}.mat", {f"X{first + load:03}_DE_time": signal})
    for label in ["healthy", "cracked"]:
        (folder / "rig" / label).mkdir(parents=True)
        np.save(folder / "rig" / label / "take1.npy", rng.normal(size=52_000))
    return folder


@pytest.fixture
def files(recordings, tmp_path, monkeypatch):
    """A working folder with the files that the docs speak of."""
    monkeypatch.chdir(tmp_path)
    for name in ["rig", "my_recordings"]:
        Path(name).symlink_to(recordings / "rig")
    Path("examples").symlink_to(ROOT / "examples")
    Path("my_net.py").write_text((ROOT / "examples/dgl_model.py").read_text().replace("SageNet", "MyNet"))
    Path("loads.toml").write_text(fenced(ROOT / "docs/studies.md", "toml")[0])
    for name in ["study.toml", "model.py"]:
        shutil.copy(ROOT / "examples/regression" / name, name)


@pytest.fixture
def desk(files, recordings, monkeypatch):
    """That folder, with noise for CWRU. Studies are planned as typed, and then made small."""
    monkeypatch.setenv("FAULTGRAPH_DATA", str(recordings))

    def small_config(study):
        config = StudyConfig(study)
        Plan(config, torch.device("cpu"))
        small = {"epochs": 1, "seeds": 1, "variants": 8, "epoch_steps": 1}
        if any("hidden" in model.value.settings for model in config.models.models.values()):
            small["hidden"] = 8
        if any(model.recipe and model.recipe.simulated for model in config.data[0].models):
            small["simulated"] = 8
        return StudyConfig(study.override(**small))

    monkeypatch.setattr("faultgraph.bench.runner.StudyConfig", small_config)
    monkeypatch.setattr("faultgraph.bench.profiling.conditions.steady_allocator", lambda: None)
    for shapes in ["QUICK_SHAPES", "ALL_SHAPES"]:
        monkeypatch.setattr(cases, shapes, [cases.Shape(2, 6, 8, 2)])


# Appended to the docs' commands, for time. Pages of published studies are planned and not trained.
SHORTCUTS = {
    ("run",): ["--jobs", "0", "--no-report"],
    ("profile", "models"): ["--batch", "2", "--seconds", "0"],
    ("profile", "kernel"): ["--only", "ours,knn_legendre"],
    ("compare",): ["--time-margin", "1e9"],
}
PUBLISHED = ["bearings.md", "papers.md", "robust.md"]
# Commands with these words read public sets other than CWRU, and are planned where those are at hand.
NEEDS_REAL_DATA = {"benchmark", "pump_cavitation", "examples/adaptation.toml", "examples/bearings.toml"}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands(p) and p.name != "deploy.md"], ids=lambda p: p.name
)
def test_commands_run(page, cli, desk):
    if page.name == "report.md":
        assert cli("run", "--models", "sa_lgcn,gcn", "--set", "first_seed=2", *SHORTCUTS["run",])[0] == 0
    for words in commands(page):
        if NEEDS_REAL_DATA & {*words}:
            continue
        extra = [
            word for start, more in SHORTCUTS.items() if tuple(words[: len(start)]) == start for word in more
        ]
        if "--scheduler" in words:  # its address is an example, which nothing may call
            pytest.importorskip("distributed")
            extra = ["--dry-run"]
        elif page.name in PUBLISHED:
            extra = ["--dry-run"]
        if "cuda" in words:
            extra += ["--device", "cpu"]
        status, _, messages = cli(*words, *extra)
        assert status == 0, f"{shlex.join(words)}: {messages}"


def test_commands_on_the_public_sets_plan(cli, real_data, files):
    for words in {tuple(words) for page in PAGES for words in commands(page) if NEEDS_REAL_DATA & {*words}}:
        status, _, messages = cli(*words, "--dry-run")
        assert status == 0, f"{shlex.join(words)}: {messages}"


def test_the_example_study_plans(cli, tones, tmp_path):
    (tmp_path / "loads.toml").write_text(fenced(ROOT / "docs/studies.md", "toml")[0])
    assert list(Study.load(tmp_path / "loads.toml").models) == ["sa_lgcn", "narrow_gcn", "mlp"]
    status, printed, _ = cli(
        "run", tmp_path / "loads.toml", "--data", tones, "--set", "window=64", "--dry-run"
    )
    assert (status, "40 runs" in printed) == (0, True)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if fenced(p, "python") and p.name != "deploy.md"], ids=lambda p: p.name
)
def test_snippets_run(page, tmp_path, monkeypatch, make_results):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("faultgraph.bench.profiling.conditions.steady_allocator", lambda: None)
    for registry in (_models, _methods, _inputs):
        monkeypatch.setattr(registry, "_entries", dict(registry.entries))
    rng = np.random.default_rng(0)
    for path in ["take1.csv", "rig/1500rpm/healthy/1.csv", "rig/1500rpm/cracked/1.csv"]:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, rng.normal(size=(99, 2)), delimiter=",", header="a,b", comments="")
    Path("results").symlink_to(make_results({"sa_lgcn": 0.9, "gcn": 0.8, "mlp": 0.7}).folder)

    scope = {"__name__": "snippet", "healthy": rng.normal(size=99), "cracked": rng.normal(size=99)}
    for snippet in fenced(page, "python"):
        exec(compile(snippet, page.name, "exec"), scope)
