import shutil
import subprocess

import pytest
from sklearn.metrics import confusion_matrix

from faultgraph.bench.report.build import update_report

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Whatever sticks out of the window, and whatever blocks of a section cover each other.
MISPLACED = """() => {
    const box = element => element.getBoundingClientRect();
    const outside = [...document.querySelectorAll("body *:not(.scroll *)")]
        .filter(element => box(element).right > innerWidth || box(element).left < 0);
    const blocks = [...document.querySelectorAll(".blocks > *")];
    const covered = blocks.filter((a, i) => blocks.slice(i + 1).some(b =>
        box(a).left < box(b).right && box(b).left < box(a).right &&
        box(a).top < box(b).bottom && box(b).top < box(a).bottom));
    return [...outside, ...covered].map(element => element.outerHTML.slice(0, 80));
}"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


def test_the_page_alone_shows_everything_and_requests_nothing(browser, awkward, tmp_path):
    alone = shutil.copy(update_report(awkward), tmp_path / "report.html")
    # Without the page's own policy in the way, anything that it refers to would be requested.
    page, requests = browser.new_context(offline=True, bypass_csp=True).new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(alone.as_uri(), timeout=0)
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(list((awkward.folder / "figures").glob("*.png")))
    assert set(widths) == {1050, 2100}

    assert page.locator("script").count() == 1
    with page.expect_download() as download:
        page.click('a[download="ranking.tex"]')
    assert download.value.path().read_bytes() == (awkward.folder / "tables/ranking.tex").read_bytes()
    assert page.locator('a:not([href^="#"], [href^="data:"])').count() == 0
    assert page.locator("h2").first.inner_text() == "The answer"
    text = page.inner_text("main")
    for label in ["正常", "<script>alert(1)</script>", "[red]<b>x</b>|$y$", "50%_a&b‡"]:
        assert label in text


@pytest.mark.parametrize("width", [360, 800, 1400])
def test_nothing_overlaps_or_leaves_the_window(browser, awkward, width):
    page = browser.new_page(viewport={"width": width, "height": 900})
    page.goto(update_report(awkward).as_uri(), timeout=0)
    assert page.evaluate(MISPLACED) == []


@pytest.fixture(scope="module")
def noisy(make_study):
    accuracies = {"a": 0.9, "b": lambda row: None if row.corruption and row.test_on == "x" else 0.6}
    return make_study(accuracies, tasks=["xx", "yy"], snrs=[None, -4], seeds=2, insides=False)


@pytest.fixture(scope="module")
def tables_page(browser, noisy, without_figures):
    with without_figures():
        path = update_report(noisy)
    page = browser.new_page()
    page.goto(path.as_uri(), timeout=0)
    return page


def test_the_reader_picks_the_confusion_of_any_test_model_and_task(tables_page, noisy):
    for menu, choice in [("Model", "b"), ("Task", "y"), ("Test", "rig, time split, SNR −4 dB")]:
        tables_page.get_by_label(menu).select_option(choice)
    rows = noisy.table.query("model == 'b' and test_on == 'y' and snr_db == -4").index
    expected = sum(
        confusion_matrix(p.labels, p.probabilities.argmax(1)) for p in map(noisy.predictions, rows)
    )
    shown = [row.split("\t")[1:] for row in tables_page.locator("#explorer tbody tr").all_inner_texts()]
    assert [[int(cell or 0) for cell in row[1:]] for row in shown] == expected.tolist()
    assert [float(row[0]) for row in shown] == pytest.approx(100 * expected.diagonal() / expected.sum(1))
    tables_page.get_by_label("Task").select_option("all tasks")
    assert "Runs failed here." in tables_page.inner_text("#explorer")


def test_print_has_the_folded_tables_and_strands_no_heading(tables_page, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    tables_page.pdf(path=tmp_path / "page.pdf")
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "page.pdf", "-"], text=True)
    assert text.count("Table ") == tables_page.locator("figcaption b").count()
    last_lines = {sheet.strip().rpartition("\n")[2].strip() for sheet in text.split("\f")}
    assert last_lines.isdisjoint(tables_page.locator("h2, h3").all_inner_texts())
