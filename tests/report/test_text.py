"""Users' text stays text, and the pages work in a real browser with nothing from outside."""

import shutil

import openpyxl
import pytest

import tieout
from tests.support.projects import ScratchProject
from tests.support.report_files import reported, sheet

A4_WIDTH = 695
"""In pixels, inside the margins."""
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


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A restated month and a refused run, with such text wherever a user can put it."""
    books = ScratchProject(tmp_path_factory.mktemp("awkward"))
    books.configure(f"[stacks.'{AWKWARD[2]}']\npools = ['=*']")

    def month(total, amount):
        return books.month({name: (total, {name: amount}) for name in AWKWARD})

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIEOUT_USER", AWKWARD[0])
        month(99, 99.1).close()
        reason = f"{AWKWARD[1]}\nsecond line \u202e\x07"
        return reported(month(100, 100.1), restate=True, reason=reason), reported(month(1, 50))


def test_text_stays_text_in_the_pages_and_the_workbook(awkward):
    posted, refused = awkward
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
    written = {path.name for path in posted.path.parents[1].rglob("[!.]*")}
    names = {f"{stem}.{kind}" for stem in ("report", "refused") for kind in ("html", "xlsx")}
    assert written == {"index.html", "2026-11", *names}


@pytest.fixture(scope="module")
def visit():
    """Opens a page in Chromium, where it must load with no other request and no complaint."""
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        tab = browser.new_page(offline=True, viewport={"width": A4_WIDTH, "height": 600})
        events = []
        tab.on("request", lambda request: events.append(request.url))
        tab.on("console", lambda message: events.append(message.text))
        tab.on("pageerror", lambda error: events.append(str(error)))

        def opened(path, media="screen"):
            events.clear()
            tab.emulate_media(media=media)
            tab.goto(path.as_uri())
            assert events == [path.as_uri()]
            return tab

        yield opened
        browser.close()


LOOKED_AT = """() => ({
    verdict: document.querySelector("#verdict").innerText,
    bars: [".moves", "#trends", ".charges", "#accuracy"].map(
        chart => document.querySelector(chart + " rect").getBoundingClientRect().width),
    lost: [...document.querySelectorAll("a[href^='#']")].map(link => link.hash).filter(
        place => !document.querySelector(place)),
    width: document.documentElement.scrollWidth,
})"""


def test_the_example_opens_draws_and_fits_a_printed_page(visit, example):
    for period, verdict in (("2026-11", "November 2026 ties"), ("2026-12", "was refused")):
        seen = visit(reported(example, period).path, "print").evaluate(LOOKED_AT)
        assert verdict in seen["verdict"]
        assert min(seen["bars"]) > 1
        assert (seen["lost"], seen["width"]) == ([], A4_WIDTH)


def test_the_groups_diagram_keeps_its_words_in_their_boxes_on_a_printed_page(visit, group):
    width, texts, strays = visit(reported(group, "2026-P11").path, "print").evaluate("""() => {
        const texts = [...document.querySelectorAll(".flow text")];
        return [document.documentElement.scrollWidth, texts.length, texts.filter(text => {
            const own = text.getBBox(), box = text.parentNode.querySelector(".box").getBBox();
            return own.x < box.x || own.x + own.width > box.x + box.width;
        }).length];
    }""")
    assert (width, texts > 20, strays) == (A4_WIDTH, True, 0)


def test_the_browser_shows_awkward_text_as_written(visit, awkward):
    posted, refused = awkward
    for path in (posted.path, refused.path, posted.path.parents[1] / "index.html"):
        words, strangers = visit(path).evaluate(
            "[document.body.innerText, document.querySelectorAll('script, img, iframe').length]"
        )
        assert (AWKWARD[0] in words, strangers) == (True, 0)


FITS = """() => [
    document.body.innerText,
    document.querySelectorAll("script, img, iframe").length,
    [...document.querySelectorAll("a[href^='#']")].filter(
        link => !document.getElementById(link.hash.slice(1))).length,
    document.documentElement.scrollWidth,
]"""


def test_statements_quality_and_drafts_keep_text_as_text_and_fit_a_page(visit, awkward, tmp_path):
    books = ScratchProject(shutil.copytree(awkward[0].path.parents[2], tmp_path / "copy"))
    company = 'A "} </style><script>document.title = 1</script> \\'
    books.configure(top=f"company = '{company}'")
    opened = tieout.open(books.root)
    statements = opened.statement("2026-10", "2026-11")
    pages = [
        statements.index,
        *statements.pages.values(),
        opened.quality("2026-01", "2026-12").page,
    ]
    for path in [*pages, opened.preview("2026-11", report=True).report]:
        words, strangers, lost, width = visit(path, "print").evaluate(FITS)
        assert company.upper() in words
        assert (strangers, lost, width) == (0, 0, A4_WIDTH)
    assert sorted(statements.pages) == sorted(AWKWARD)
    assert {row["Unit"] for row in sheet(statements.workbook, "By pool")[0]} == {*AWKWARD}
