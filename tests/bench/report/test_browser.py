import shutil

import pytest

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

    assert page.locator("script").count() == 0
    assert page.locator("h2").first.inner_text() == "The answer"
    text = page.inner_text("main")
    for label in ["正常", "<script>alert(1)</script>", "[red]<b>x</b>|$y$", "50%_a&b‡"]:
        assert label in text


@pytest.mark.parametrize("width", [360, 800, 1400])
def test_nothing_overlaps_or_leaves_the_window(browser, awkward, width):
    page = browser.new_page(viewport={"width": width, "height": 900})
    page.goto(update_report(awkward).as_uri(), timeout=0)
    assert page.evaluate(MISPLACED) == []
