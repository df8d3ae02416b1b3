import os
import shutil
import subprocess
import sys

import pytest

from faultgraph.bench.errors import UsageError
from faultgraph.bench.report import build, page
from faultgraph.bench.report.build import remove_report, update_report
from faultgraph.bench.report.choices import Choices
from faultgraph.bench.report.page import render_report
from faultgraph.bench.results.records import Record
from faultgraph.bench.results.store import Store
from faultgraph.bench.results.study_results import StudyResults


@pytest.fixture
def renders(monkeypatch):
    """Stands in for the rendering: the report's files are whatever `files` holds."""

    class Renders:
        count, files = 0, None

    def render(results, choices, place):
        Renders.count += 1
        return {place(name): text for name, text in (Renders.files | {"report.html": b"page"}).items()}

    Renders.files = {"tables/a.md": b"a", "figures/b.png": b"b", "figures/c.png": b"c"}
    monkeypatch.setattr(page, "render_report", render)
    return Renders


def test_writes_again_only_when_something_changed(make_results, renders):
    results = make_results({"a": 0.9})
    store, key = Store(results.folder), results.manifest.rows[0].runs[0]
    for name in ["runs", "study.json"]:
        os.utime(results.folder / name, (1, 1))  # the changes may come within one tick of the clock
    changes = [
        lambda: None,
        lambda: (results.folder / "tables/a.md").unlink(),
        lambda: store.save(key, Record({"train_s": 1.0})),
        lambda: store.save_manifest(results.manifest.model_copy(update={"name": "another"})),
        lambda: (results.folder / ".report.json").write_text("{"),
    ]
    for number, change in enumerate(changes, 1):
        change()
        for _ in range(2):
            assert update_report(results) == results.folder / "report.html"
            assert renders.count == number
    update_report(results, fresh=True)
    update_report(results, Choices(seed=1))
    assert renders.count == len(changes) + 2


def contents(folder):
    found = [
        path for pattern in ["*.html", "*.tex", "tables/*", "figures/*"] for path in folder.glob(pattern)
    ]
    return {path.relative_to(folder).as_posix(): path.read_text().partition("<!--")[0] for path in found}


def test_removes_its_stale_files_and_leaves_edited_ones_in_place(make_results, renders, caplog):
    results = make_results({"a": 0.9})
    update_report(results)
    mine = dict.fromkeys(["tables/mine.md", "tables/a.md", "figures/c.png"], "mine")
    for name in mine:
        (results.folder / name).write_text("mine")
    renders.files = {"tables/a.md": b"new"}
    for _ in range(2):
        update_report(results, fresh=True)
        assert contents(results.folder) == mine | {"tables/a.new.md": "new", "report.html": "page"}
    assert "c.png was edited" in caplog.text
    remove_report(results.folder)
    assert contents(results.folder) == mine


def test_files_that_were_there_first_stay_where_they_are(cli, make_study):
    folder = make_study({"a": 0.9}, insides=False, seeds=1).folder
    mine = ["report.html", "report.new.html", "tables/ranking.csv", "figures/ranking.png", "methods.tex"]
    for name in mine:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    status, output, _ = cli("report", folder)
    assert (status, "report.new.new.html" in output.replace("\n", "")) == (0, True)
    for name in [
        "tables/ranking.new.csv",
        "tables/ranking.tex",
        "figures/ranking.new.png",
        "methods.new.tex",
    ]:
        assert (folder / name).is_file()
    remove_report(folder)
    assert contents(folder) == dict.fromkeys(mine, "mine")


def test_a_copy_without_hidden_files_keeps_no_outdated_report(make_results, renders, tmp_path):
    results = make_results({"a": 0.9})
    update_report(results)
    copy = shutil.copytree(results.folder, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    build.remove_outdated_report(StudyResults(copy))
    assert contents(copy) == {}


def test_an_interrupted_report_is_not_taken_for_the_users(make_results, renders, monkeypatch):
    results, write = make_results({"a": 0.9}), build.write_atomically
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(build, "write_atomically", lambda p, c: 1 / 0 if p.name == "c.png" else write(p, c))
        update_report(results)
    update_report(results)
    assert set(contents(results.folder)) == {*renders.files, "report.html"}


def test_a_folder_that_cannot_be_written_is_named(make_results, renders):
    results = make_results({"a": 0.9})
    (results.folder / "tables").touch()
    with pytest.raises(UsageError, match=r"Cannot write the report to .*tables"):
        update_report(results)


def test_every_table_and_figure_has_its_formats_and_marks(awkward):
    tables, figures = awkward.folder / "tables", awkward.folder / "figures"
    for folder, suffixes in [(tables, {".md", ".csv", ".tex"}), (figures, {".pdf", ".png"})]:
        for stem in {path.stem for path in folder.iterdir()}:
            assert {path.suffix for path in folder.glob(f"{stem}.*")} == suffixes
    for path in tables.iterdir():
        text = path.read_text(encoding="utf-8-sig")
        assert "Simulated data" in text
        assert "Optimistic split" in text
        assert ("ncgcn" in text) == ("Stand-in" in text)
        assert ("50" + ("\\%" if path.suffix == ".tex" else "%") in text) == ("failed runs" in text)
    assert all("正常" in path.read_text(encoding="utf-8") for path in tables.glob("recall.*"))


def test_pdf_figures_carry_the_marks_as_text(awkward):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    for path in (awkward.folder / "figures").glob("*.pdf"):
        text = " ".join(subprocess.check_output(["pdftotext", path, "-"], text=True).split())
        assert "Simulated data. Optimistic split" in text, path.name
        assert b"/Type3" not in path.read_bytes()


def test_names_that_differ_only_in_chinese_get_files_of_their_own(make_study):
    results = make_study({"甲": 0.9, "乙": 0.8}, insides=False, seeds=1, samples=8, classes=2)
    update_report(results, Choices(models=("甲", "乙")))
    assert len({path.read_bytes() for path in results.folder.glob("figures/confusion*.png")}) == 3


def test_a_study_whose_runs_all_failed_still_gets_its_report(make_study):
    results = make_study(
        {"sa_lgcn": None, "mlp": None}, seeds=2, snrs=[None, 0], tasks=[("a", "a"), ("b", "b")]
    )
    assert "the loss became NaN" in update_report(results).read_text(encoding="utf-8")


def test_the_command_needs_no_torch(make_study):
    folder = make_study({"a": 0.9}, insides=False, seeds=1).folder
    script = (
        "import sys; from faultgraph.bench.cli import app; app(standalone_mode=False); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, "report", folder], text=True)
    assert "report.html" in output
    assert "torch" not in output.split()
    assert StudyResults(folder).manifest.command in (folder / "report.html").read_text(encoding="utf-8")


def test_the_command_names_what_is_wrong(cli, make_results, tmp_path):
    status, _, error = cli("report", str(tmp_path / "typo"))
    assert (status, "holds no finished study" in error) == (2, True)
    assert not (tmp_path / "typo").exists()
    folder = str(make_results({"a": 0.9}).folder)
    for flag, value, cure in [("--models", "b", "a"), ("--condition", "z", "a"), ("--seed", "7", "0, 1, 2")]:
        status, _, error = cli("report", folder, flag, value)
        assert (status, f"choose from {cure}." in error) == (2, True)


@pytest.mark.parametrize("layout", ["onecolumn", "twocolumn"])
def test_its_latex_tables_fit_a_paper(awkward, compiled, layout):
    sources = [path.read_text(encoding="utf-8") for path in (awkward.folder / "tables").glob("*.tex")]
    latin = [source for source in sources if "正常" not in source]
    assert len(latin) == len(sources) - 1 >= 8
    log, _ = compiled(latin, layout)
    assert "Overfull" not in log


def test_other_cores_draw_the_same_report(make_study, monkeypatch):
    results, pages = make_study({"sa_lgcn": 0.9}), []
    for cores in (1, 3):
        monkeypatch.setattr("faultgraph.bench.report.drawing.usable_cores", lambda cores=cores: cores)
        pages.append(render_report(results, Choices()))
    assert list(pages[0]) == list(pages[1])
    assert "figures/tsne-2d-sa_lgcn.png" in pages[1]
    assert pages[0]["figures/confusion-sa_lgcn.png"] == pages[1]["figures/confusion-sa_lgcn.png"]
