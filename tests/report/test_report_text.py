"""Users' text stays text, and the pages work in a real browser with nothing from outside."""

import shutil

import openpyxl
import pytest

from tests.report.reading import reported, sheet

AWKWARD = [
    "<script>document.title = 1</script>",
    '"><img src=x onerror="document.title = 1">',
    "</title></svg></style><iframe>",
    "=SUM(A1)",
    "{{ 7 * 7 }} [red] & 'co'",
    "<r><t>markup</t></r>",
    "../../outside",
    "mailto:accounts",
]


def awkward_pages(books, monkeypatch):
    """A restated month and a refused run, with such text wherever a user can put it."""
    monkeypatch.setenv("TIEOUT_USER", AWKWARD[0])
    books.configure(f"[stacks.'{AWKWARD[2]}']\npools = ['=*']")
    for period, amount in (("2026-10", 10), ("2026-11", 99)):
        books.month({name: (amount, {name: amount + 0.1}) for name in AWKWARD}, period).close(
            period
        )
    books.month({name: (100, {name: 100.1}) for name in AWKWARD})
    posted = reported(books, restate=True, reason=f"{AWKWARD[1]}\nsecond line \u202e\x07")
    return posted, reported(books.month({name: (1, {name: 50}) for name in AWKWARD}))


def test_text_stays_text_in_the_pages_and_the_workbook(books, monkeypatch):
    posted, refused = awkward_pages(books, monkeypatch)

    for page in (posted, refused):
        assert not page.tags & {"script", "img", "iframe", "r"}
        for name in AWKWARD:
            assert all(name in page.text(part) for part in ("tie-out", "trends", "bridge"))
    assert f"{AWKWARD[1]} second line \\u202e\\x07" in posted.text("verdict")
    path = posted.path.with_suffix(".xlsx")
    assert {row["Unit"] for row in sheet(path, "Bridge")[0]} == {*AWKWARD, None}
    cells = [cell for each in openpyxl.load_workbook(path) for row in each for cell in row]
    assert all(cell.value.startswith("=ROUND(SUMIF(") for cell in cells if cell.data_type == "f")
    assert not any(cell.hyperlink for cell in cells)
    written = {path.name for path in (books.root / "reports").rglob("[!.]*")}
    names = {f"{stem}.{kind}" for stem in ("report", "refused") for kind in ("html", "xlsx")}
    assert written == {"index.html", "2026-11", *names}


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield launched
        launched.close()


def opened(browser, path):
    """The page in a new tab, once it has loaded with no other request and no complaint."""
    tab, requests, complaints = browser.new_page(offline=True), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(str(error)))
    tab.goto(path.as_uri())
    assert (requests, complaints) == ([path.as_uri()], [])
    return tab


def test_the_example_opens_draws_and_fits_a_printed_page(browser, example):
    for period, verdict in (("2026-11", "November 2026 ties"), ("2026-12", "was refused")):
        tab = opened(browser, reported(example, period).path)
        assert verdict in tab.inner_text("#verdict")
        for chart in (".moves", "#trends", ".charges", "#accuracy"):
            assert tab.locator(f"{chart} rect").first.bounding_box()["width"] > 1
        for link in tab.locator("nav a[href^='#']").all():
            assert tab.locator(link.get_attribute("href")).count() == 1

        tab.emulate_media(media="print")
        tab.set_viewport_size({"width": 695, "height": 1000})  # A4 inside its margins
        assert tab.evaluate("document.documentElement.scrollWidth") <= 695

    tab = opened(browser, example.root / "reports/index.html")
    tab.click("[data-period='2026-11'] a")
    assert tab.title() == "Cost allocation, November 2026"


def test_the_browser_shows_awkward_text_as_written(browser, books, monkeypatch):
    posted, refused = awkward_pages(books, monkeypatch)
    for path in (posted.path, refused.path, books.root / "reports/index.html"):
        tab = opened(browser, path)
        assert AWKWARD[0] in tab.inner_text("main")
        assert tab.locator("script, img, iframe").count() == 0
