"""The docs' links, names, commands and snippets. deploy.md's walk-through is run in tests/bench/deploy."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import typer.main

from faultgraph.bench import Study
from faultgraph.bench.cli import app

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


@each_page
def test_commands_parse(page):
    text = "".join(fenced(page, "console", "sh", "bash")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?faultgraph (.+)", text, re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        assert not command.make_context("faultgraph", words).args, line


def test_the_example_study_plans(cli, tones, tmp_path):
    (tmp_path / "loads.toml").write_text(fenced(ROOT / "docs/studies.md", "toml")[0])
    assert list(Study.load(tmp_path / "loads.toml").models) == ["sa_lgcn", "narrow_gcn", "mlp"]
    status, printed, _ = cli(
        "run", tmp_path / "loads.toml", "--data", tones, "--set", "window=64", "--dry-run"
    )
    assert (status, "40 runs" in printed) == (0, True)


@pytest.mark.parametrize(
    "name", ["data", "kernel", "models", "own-model", "regression", "statistics", "studies"]
)
def test_snippets_run(name, tmp_path, monkeypatch, make_results):
    monkeypatch.chdir(tmp_path)
    registry = import_module("faultgraph.models.catalogue.registry")
    registry.list_models()
    monkeypatch.setattr(registry, "_models", dict(registry._models))
    rng = np.random.default_rng(0)
    for path in ["take1.csv", "rig/1500rpm/healthy/1.csv", "rig/1500rpm/cracked/1.csv"]:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, rng.normal(size=(99, 2)), delimiter=",", header="a,b", comments="")
    Path("results").symlink_to(make_results({"sa_lgcn": 0.9, "gcn": 0.8, "mlp": 0.7}).folder)

    scope = {"__name__": "snippet", "healthy": rng.normal(size=99), "cracked": rng.normal(size=99)}
    snippets = fenced(ROOT / "docs" / f"{name}.md", "python")
    assert snippets
    for snippet in snippets:
        exec(compile(snippet, f"{name}.md", "exec"), scope)
