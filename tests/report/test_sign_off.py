import re

import pytest

import tieout
from tests.support.projects import FIVE_UNITS, PERIOD
from tests.support.report_files import Page, reported, sheet
from tieout.storage import storage_path

POOL = {"IT": ("4812600.00", FIVE_UNITS)}


@pytest.mark.parametrize(("login", "shared"), [("desk", True), ("laptop", False)])
def test_the_report_prints_both_people_and_says_if_they_shared_a_login(
    books, monkeypatch, login, shared
):
    def as_(user, login):
        monkeypatch.setenv("TIEOUT_USER", user)
        monkeypatch.setenv("LOGNAME", login)

    books.month(POOL).configure("[controls]\napproval = true")
    as_("preparer", "desk")
    draft = reported(books).path
    index = books.root / "reports" / "index.html"
    assert Page(index).row("main", "November 2026")[0] == "Awaiting approval"
    as_("reviewer", login)
    tieout.open(books.root).approve(PERIOD, draft.stem.removeprefix("draft-"))
    assert Page(index).row("main", "November 2026")[0] == "Approved, to be posted"
    as_("preparer", "desk")
    words = reported(books).text("sign-off")
    assert all(each in words for each in ("preparer (login desk)", f"reviewer (login {login})"))
    assert ("preparer and reviewer shared the login desk" in words) == shared
    assert Page(index).row("main", "November 2026")[4].startswith("reviewer")
    assert not draft.exists()


def test_holding_a_close_to_a_preview_is_on_the_record(books):
    page = reported(books.month(POOL), approved=books.preview().id)
    assert "held to a preview's id" in page.text("sign-off")


def test_a_preview_writes_a_marked_draft_and_nothing_else(books):
    result = books.month(POOL).run("preview", PERIOD, "--report")
    draft = books.root / "reports" / PERIOD / "draft.html"
    assert (result.exit_code, str(draft) in result.stderr) == (0, True)
    assert Page(draft).text("verdict").startswith("Draft · a preview")
    assert "<title>DRAFT, not posted" in draft.read_text()
    with pytest.raises(KeyError):
        sheet(draft.with_suffix(".xlsx"), "Journal")
    assert not (books.root / "ledger").exists()
    assert not draft.with_name("report.html").exists()


def test_the_first_pages_name_the_company_and_leave_the_method_to_an_appendix(example):
    page = reported(example)
    front, _, appendix = page.text().partition("Appendix A.")
    jargon = re.compile(r"algebraic|over the reals|\bsites?\b|\bstacks?\b", re.IGNORECASE)
    folded = re.search(r"\d+ checks passed.*", front)[0]
    assert front.startswith("Example Company")
    assert (jargon.findall(front.replace(folded, "")), bool(jargon.search(appendix))) == ([], True)
    assert "details" in page.tags


def test_reports_go_to_an_object_store(books, s3):
    books.month({"IT": (100, {"A": 500})}).configure(f'[reports]\npath = "{s3}"')
    opened = tieout.open(books.root)
    with pytest.raises(tieout.Refused):
        opened.close(PERIOD)
    books.month(POOL)
    assert b"November 2026 ties" in opened.close(PERIOD).report.read_bytes()
    opened.statement(PERIOD)
    opened.quality(PERIOD)
    opened.tables(s3)
    names = {each.place.name for each in storage_path(s3, books.root).listing(recursive=True)}
    assert names >= {"index.html", "report.xlsx", "quality.html", "BU-3.html", "journal.parquet"}
    assert not (books.root / "reports").exists()


def test_an_unset_variable_stops_a_close_before_it_posts_and_no_approval_after(
    books, monkeypatch, caplog
):
    books.month(POOL).configure('[controls]\napproval = true\n[reports]\npath = "${NOT_SET}"')
    with pytest.raises(tieout.UsageError, match="NOT_SET"):
        tieout.open(books.root).close(PERIOD)
    assert not books.project.ledger.runs.periods()
    id = books.close().id
    monkeypatch.setenv("TIEOUT_USER", "reviewer")
    assert books.run("approve", PERIOD, id).exit_code == 0
    assert "is on the record, but the reports could not" in caplog.text


def test_charges_and_each_pools_basis_follow_the_verdict(group):
    group.close("2026-P10")
    page = reported(group, "2026-P11")
    text = page.text()

    order = [
        text.index(words)
        for words in ("ties:", "Who was charged", page.text("tie-out"), "Appendix A.")
    ]
    assert order == sorted(order)
    assert order[1] < text.index(page.text("basis")) < order[2]
    basis = {row[0].split()[0]: " ".join(row) for row in page.rows("basis")[1:]}
    assert "110.00" in basis["LAB"] and "5%" in basis["LAB"]
    assert "revenue" in basis["FINANCE"]
    assert "5%" not in basis["INSURANCE"]
    assert "Fixed fee in its launch year" in page.text("basis")
    assert "Translated to USD" in text[: order[1]]


def test_no_table_has_a_column_that_is_empty_in_every_row(group, example):
    for page in (reported(group, "2026-P11"), reported(example)):
        for section in ("tie-out", "basis", "bridge", "cascade", "entities", "trial-balance"):
            header, *rows = page.rows(section) or [[]]
            rows = [row for row in rows if len(row) == len(header)]
            empty = [title for at, title in enumerate(header) if not any(row[at] for row in rows)]
            assert empty == [], section
