"""Which report is written where, as a period is refused, posted, restated and reversed."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from tests.support.report_files import Page, reported
from tieout import report
from tieout.close.locking import lock

IT = {"IT": ("100.00", {"A": 60, "B": 40})}
HR = {"HR": ("50.00", {"A": 25, "B": 25})}
MORE = {"IT": ("101.00", {"A": 60, "B": 40})}
BROKEN = {"IT": ("100.00", {"A": 160, "B": 40})}


def index(books):
    return Page(books.root / "reports" / "index.html")


def files(page):
    return sorted(path.name for path in page.path.parent.glob("[!.]*"))


def test_a_first_refusal_is_the_report_until_the_month_posts(books):
    page = reported(books.month(BROKEN | HR))
    assert page.path == books.root / "reports/2026-11/report.html"
    assert "was refused, and posted nothing" in page.text("verdict")
    assert "Pool IT: reconciliation had to move 100.00, which is 50.00%" in page.text("verdict")
    assert page.rows("checks")[1][0] == "Failed"
    assert page.row("tie-out", "IT refused")[-1] == "50.00% / 5%"
    assert "Journal" not in openpyxl.load_workbook(page.path.with_suffix(".xlsx")).sheetnames
    assert index(books).row("main", "November 2026")[0] == "Refused"
    assert f"refused, and {page.path} says why" in books.run("report", "2026-11").stderr

    assert "November 2026 ties" in reported(books.month(IT | HR)).text("verdict")
    assert index(books).row("main", "November 2026")[:2] == ["Posted", "USD 150.00"]


def test_a_refused_rerun_goes_beside_what_stands_and_shows_what_would_change(books):
    posted = reported(books.month(IT))
    before = [path.read_bytes() for path in (posted.path, posted.path.with_suffix(".xlsx"))]

    refused = reported(books.month(MORE))
    assert refused.path.name == "refused.html"
    assert [path.read_bytes() for path in (posted.path, posted.path.with_suffix(".xlsx"))] == before
    assert "--restate" in refused.text("verdict")
    assert refused.rows("proposed")[1] == ["IT", "A", "6900", "USD", "60.00", "60.60", "+0.60"]
    assert "It was a control of the ledger" in refused.text("checks")
    assert "2026-11/refused.html" in index(books).links

    assert files(reported(books.month(IT))) == ["report.html", "report.xlsx"]
    assert "2026-11/refused.html" not in index(books).links


def test_refused_inputs_have_no_figures_and_say_which_checks_did_not_run(books):
    twice = [{"pool": "IT", "unit": "A", "amount": 1.0}] * 2
    page = reported(books.rows(twice, [{"pool": "IT", "total": 2}]))
    assert "allocations/2026-11.parquet, row 2" in page.text("verdict")
    assert "Not runEach pool's lines add up to its total." in page.text("checks")
    assert not page.rows("tie-out")


def test_a_month_without_rows_is_reported_too(books):
    assert "2026-12" in reported(books.month(IT), "2026-12").text("verdict")


def test_a_pool_that_its_sites_refuse_is_named_and_no_total_passes_for_the_whole(books):
    books.configure('[stacks.hr]\npools = ["HR"]\nsites = [{ site = "shares" }]')
    page = reported(books.month(IT | {"HR": (50, {"A": -1, "B": 2})}))
    assert "It lacks HR" in page.text("tie-out")
    assert "USD 100.00" not in page.text("verdict")


def test_a_month_that_stands_from_two_postings_shows_the_settings_of_each(books):
    partial = reported(books.month(IT | HR), excepted=("HR",))
    assert "partly posted, with HR still to come: USD 100.00" in partial.text("verdict")
    assert index(books).row("main", "November 2026")[0] == "Partial awaits HR"

    books.configure('[stacks.default]\nsites = [{ site = "plug" }]')
    page = reported(books, pools=("HR",))
    assert "ties: USD 150.00 in 2 pools" in page.text("verdict")
    assert page.row("holdings", "IT")[1].startswith("project")
    assert page.row("holdings", "HR")[1].startswith("plug")
    assert all(entry.hash in page.text("evidence") for entry in books.entries)


def test_a_restatement_gives_its_reason_and_retires_the_old_exception_and_warning(books):
    books.month(IT | HR, "2026-10").close("2026-10")
    first = reported(books.month(BROKEN | HR), accept=("IT",), reason="one-off licence")
    assert "IT went past the adjustment limit" in first.text("verdict")
    assert "Warning: Pool IT: since 2026-10, the share of" in first.text("verdict")

    page = reported(books.month(IT | HR), restate=True, reason="model re-run")
    assert "Reason given: model re-run" in page.text("verdict")
    assert "went past" not in page.text("verdict")
    assert "Warned" not in page.text("checks")
    assert "one-off licence" in page.text("postings")
    assert "IT: model output" in page.text("postings")
    assert page.rows("postings")[1][-3:] == ["80.00", "60.00", "−20.00"]


def test_a_correction_shows_in_the_month_that_it_is_dated_in(books):
    books.month(IT, "2026-10").close("2026-10")
    november = reported(books.month(IT))
    lock(books.project, "2026-10")
    books.month(MORE, "2026-10")
    october = reported(books, "2026-10", restate=True, reason="late bill", book_in="2026-11")

    assert "dated in November 2026" in october.text("verdict")
    page = Page(november.path)
    assert "USD 100.00" in page.text("verdict")
    for words in ("Correction of October 2026", "late bill", "USD +1.00"):
        assert words in page.text("postings")
    assert index(books).row("main", "October 2026")[0] == "Posted Locked 1 restatement"


def test_a_reversed_month_has_no_figures_left(books):
    page = reported(books.month(IT))
    books.reverse("2026-11", "wrong entity")
    report.refresh(books.project)
    assert "Out of date: run tieout report 2026-11" in index(books).text()

    assert books.run("report", "2026-11").exit_code == 0
    page = Page(page.path)
    assert "nothing stands posted" in page.text("verdict")
    assert "USD −100.00" in page.text("postings")
    assert not page.rows("tie-out")
    assert index(books).row("main", "November 2026")[0] == "Reversed"
    assert "Out of date" not in index(books).text()


def test_the_same_report_comes_back_from_the_ledger_alone(books):
    page = reported(books.month(IT))
    paths = [page.path, page.path.with_suffix(".xlsx")]
    before = [path.read_bytes() for path in paths]
    for name in ("allocations", "pools", "reports"):
        shutil.rmtree(books.root / name)

    assert books.run("report", "2026-11").stdout.split() == list(map(str, paths))
    assert [path.read_bytes() for path in paths] == before


def test_an_earlier_postings_report_goes_beside_the_current_one(books):
    first = books.month(IT).close().id
    current = reported(books.month(MORE), restate=True, reason="late bill")

    assert books.run("report", "2026-11", "--posting", first).exit_code == 0
    earlier = Page(current.path.with_name(f"report-{first}.html"))
    assert "superseded" in earlier.text("verdict")
    assert "USD 100.00" in earlier.text("verdict")
    assert "late bill" not in earlier.text()
    assert "USD 101.00" in Page(current.path).text("verdict")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["2026-10"], 1, "Nothing has been posted for 2026-10. `tieout close 2026-10`"),
        (["2026-11", "--posting", "../x"], 1, "2026-11 has no posting '../x'"),
        (["../2026-11"], 2, "is not a period"),
    ],
)
def test_the_command_refuses_what_the_ledger_lacks_and_writes_nothing(books, words, status, said):
    books.month(IT).close()
    result = books.run("report", *words)
    assert (result.exit_code, said in result.stderr) == (status, True)
    assert not (books.root / "reports").exists()


def test_damage_refuses_its_own_month_and_is_named_in_the_next(books):
    entry = books.month(IT, "2026-10").close("2026-10").entry
    books.month(IT).close()
    with (books.root / "ledger" / entry.folder / "journal.parquet").open("ab") as file:
        file.write(b" ")

    result = books.run("report", "2026-10")
    assert (result.exit_code, "does not match its hash" in result.stderr) == (1, True)
    page = Page(report.write(books.project, "2026-11")[0])
    assert "2026-10 is left out" in page.text("verdict")
    assert "The year's rounding is left out" in page.text("bridge")


def test_runs_that_report_at_once_leave_what_stands_and_a_whole_index(books):
    refusal = books.month(BROKEN).close()
    runs = [refusal, books.month(IT).close(), books.month(IT, "2026-09").close("2026-09"), refusal]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda outcome: report.write_for(books.project, outcome), runs))

    assert "ties" in Page(books.root / "reports/2026-11/report.html").text("verdict")
    assert [row[1] for row in index(books).rows("main")[1:]] == ["Posted", "Open", "Posted"]
    assert "tieout report" not in index(books).text()
    assert not list(books.root.glob("reports/**/*.part"))


def test_restatements_that_move_no_line_or_drop_a_pool_say_so(books):
    books.month(IT | HR).close()
    books.configure('[stacks.it]\npools = ["IT"]\nrounding = "half_up"')
    books.close(restate=True, reason="new policy")
    page = reported(books.month(IT), restate=True, reason="HR is recharged elsewhere")

    assert "What changed in IT: settings." in page.text("postings")
    assert "No line moves." in page.text("postings")
    assert "HR: no longer in the inputs" in page.text("postings")
    assert "USD 100.00 in 1 pool" in page.text("verdict")
