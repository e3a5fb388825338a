"""What stops a lock or a late booking, and how the way through goes on the record."""

import pytest

from tests.support.projects import PERIOD, said
from tieout import UsageError
from tieout.ledger.details import LockDetail, PostingDetail

MONTH = {"HR": (10, {"a": 4, "b": 6}), "IT": (100, {"a": 60, "c": 40})}
ANYWAY = ("--incomplete", "--reason", "year end")
LATE = {"restate": True, "reason": "invoice", "book_in": "2027-01"}


def test_a_lock_is_refused_over_any_months_outstanding_pools(books):
    books.month(MONTH, "2026-10").close("2026-10", excepted=("IT",))
    books.month(MONTH).close()
    result = books.run("lock", PERIOD, "--reason", "a reason alone is not enough")
    assert (result.exit_code, "2026-10 lacks IT." in result.stderr) == (1, True)
    assert books.run("lock", PERIOD, "--incomplete").exit_code == 2
    assert books.project.ledger.history().locked_through is None

    assert books.run("lock", PERIOD, *ANYWAY).exit_code == 0
    assert LockDetail.of(books.entries[-1]) == LockDetail(lacking={"2026-10": ["IT"]})
    assert books.json("show", "--history")[-1]["passed_over"] == "2026-10 lacks IT."
    books.run("report", PERIOD)
    assert "2026-10 lacks IT" in (books.root / f"reports/{PERIOD}/report.html").read_text()

    books.month(MONTH, "2026-12").close("2026-12")
    assert books.run("lock", "2026-12").exit_code == 0
    books.run("unlock", "2026-10", "--reason", "audit")
    assert books.run("lock", "2026-12").exit_code == 1


@pytest.mark.parametrize("through", ["2026-10", "2026-11"])
@pytest.mark.parametrize("was_reversed", [False, True])
def test_a_lock_is_refused_over_a_month_between_two_posted_ones(books, through, was_reversed):
    for period in ("2026-09", "2026-11", *["2026-10"] * was_reversed):
        books.month(MONTH, period).close(period)
    books.run("reverse", "2026-10", "--reason", "wrong")
    assert books.run("lock", "2026-09").exit_code == 0
    result = books.run("lock", through)
    assert (result.exit_code, "Nothing stands posted for 2026-10" in result.stderr) == (1, True)
    assert books.run("lock", through, *ANYWAY).exit_code == 0
    assert LockDetail.of(books.entries[-1]).unposted == ["2026-10"]


def test_locking_ahead_of_the_last_posting_is_pointed_out(books):
    books.month(MONTH).close()
    assert books.run("lock", PERIOD).stderr == ""
    assert "Nothing has been posted for 2027-11" in books.run("lock", "2027-11").stderr


@pytest.fixture
def c_closes(books):
    (books.root / "units.csv").write_text(
        "unit,from,until\na,,\nb,,2026-11\nb,2027-01,\nc,,2026-12\n"
    )
    return books.configure(inputs='units = "units.csv"').month(MONTH)


def test_a_late_booking_to_a_closed_unit_is_refused(c_closes):
    assert "booked to c, closed by 2027-01" in said(c_closes.close(**LATE).problems)
    assert "booked to b, closed by 2026-12" in said(c_closes.preview(book_in="2026-12").obstacles)
    with pytest.raises(UsageError, match="--allow-closed goes on the record"):
        c_closes.close(book_in="2027-01", allow_closed=True)
    entry = c_closes.close(allow_closed=True, **LATE).entry
    assert (PostingDetail.of(entry).closed_units, entry.reason) == (["c"], "invoice")
    assert "had closed: c." in c_closes.json("show", "--history")[-1]["passed_over"]


def test_a_late_reversal_is_a_booking_too(c_closes):
    c_closes.close()
    other_pool = c_closes.month(MONTH | {"HR": (10.1, MONTH["HR"][1])}).close(**LATE)
    assert other_pool.status == "posted"
    assert "booked to c" in said(c_closes.month({"HR": MONTH["HR"]}).close(**LATE).problems)
    reverse = ("reverse", PERIOD, "--reason", "wrong", "--book-in", "2027-01")
    assert "booked to c" in c_closes.run(*reverse).stderr
    assert c_closes.run(*reverse, "--allow-closed").exit_code == 0
    assert PostingDetail.of(c_closes.entries[-1]).closed_units == ["c"]
