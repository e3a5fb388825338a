"""Reports by a fiscal calendar, whose period 13 adjusts the year."""

import pytest

from tests.support.report_files import Page, reported
from tests.support.saved_files import save
from tieout import report

CALENDAR = [
    ["period", "start", "end", "adjustment"],
    ["2026-P11", "2026-11-01", "2026-11-28", "false"],
    ["2026-P12", "2026-11-29", "2027-01-02", "false"],
    ["2026-P13", "2027-01-02", "2027-01-02", "true"],
    ["2027-P01", "2027-01-03", "2027-01-30", "false"],
]
TOTALS = {"2026-P11": 1, "2026-P12": 10, "2026-P13": 100, "2027-P01": 1000}


def closed(books, periods):
    save(books.root / "calendar.csv", CALENDAR)
    books.configure(
        '[stacks.default]\nsites = [{ site = "shares" }]', inputs='calendar = "calendar.csv"'
    )
    return [
        reported(books.month({"IT": (TOTALS[period], {"A": 1, "B": 2})}, period), period)
        for period in periods
    ]


@pytest.mark.parametrize("file_is_gone", [False, True])
def test_periods_have_their_days_and_comparisons_skip_the_adjustment(books, file_is_gone):
    first, last, adjustment, following = closed(books, TOTALS)
    if file_is_gone:
        (books.root / "calendar.csv").unlink()
        first, last, adjustment, following = (
            Page(report.write(books.project, period).page) for period in TOTALS
        )
    assert "Period 11 of 2026 ties" in first.text()
    assert "1 November to 28 November 2026" in first.text()
    assert "No period before this one is known." in first.text("charges")
    assert "29 November 2026 to 2 January 2027" in last.text()
    assert "Adjustment period, 2 January 2027" in adjustment.text()
    assert adjustment.row("charges", "A") == ["", "33.33"]
    assert adjustment.row("bridge", "A")[-1] == "−0.0100"
    assert following.rows("charges")[0][2] == "P12 2026"
    assert following.row("charges", "A")[1:3] == ["3.33", "333.33"]
    assert "2026-P11: miss" in following.text("trends")
    assert "2026-P13" not in following.text("trends")
    for section in ("verdict", "charges", "bridge"):
        assert "month" not in following.text(section) and "January" not in following.text("bridge")


def test_the_index_lists_an_adjustment_period_that_is_not_posted(books):
    closed(books, ["2026-P12", "2027-P01"])
    rows = Page(books.root / "reports" / "index.html").rows("main")
    assert [row[:2] for row in rows[1:3]] == [
        ["Period 1 of 2027 3 January to 30 January 2027", "Posted"],
        ["Period 13 of 2026 Adjustment period, 2 January 2027", "Open"],
    ]
