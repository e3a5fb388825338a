"""Lists of entries whose date column also has each account's heading."""

from datetime import datetime

import pytest

from tests.support.misread import EXTRACT, refused, total, warned, write
from tests.support.projects import said

HEADER = ["Date", "Description", "Debit", "Credit", "Running Balance"]
SETTINGS = {
    "columns": {"account": "Date", "debit": "Debit", "credit": "Credit"},
    "accounts": {"IT": ["6*", "Software"]},
}
SUFFIXES = pytest.mark.parametrize("suffix", ["csv", "xlsx"])


def day(number, suffix, month=11):
    moment = datetime(2026, month, number)
    return moment if suffix == "xlsx" else f"{moment.day} {moment:%b %Y}"


def report(suffix="csv", heading="6110 - Software"):
    return [
        ["Account Transactions"],
        HEADER,
        ["1200 - Bank"],
        ["Opening Balance", None, 900, 0, 900],
        [day(6, suffix), "Adobe", 0, 1200.37, -300.37],
        ["Total 1200 - Bank", None, 0, 1200.37, -300.37],
        ["Closing Balance", None, 0, 300.37, -300.37],
        [],
        [heading],
        ["Opening Balance", None, 5000, 0, 5000],
        [day(6, suffix), "Adobe", 1200.37, 0, 6200.37],
        [day(20, suffix), "Refund", 0, 50.25, 6150.12],
        [day(30, suffix), "Slack", 333.01, 0, 6483.13],
        [f"Total {heading}", None, 1533.38, 50.25, 6483.13],
        ["Closing Balance", None, 6483.13, 0, 6483.13],
    ]


def extract(rows, suffix="csv", **settings):
    return f"gl.{suffix}", rows, EXTRACT | SETTINGS | {"ignore_accounts": "1*"} | settings


@SUFFIXES
@pytest.mark.parametrize("heading", ["6110 - Software", "Software", 6110, "6110-10-01"])
@pytest.mark.parametrize("settings", [{}, {"period": None}, {"fill_down": "account"}])
def test_entries_belong_to_the_heading_above(books, suffix, heading, settings):
    pools = extract(report(suffix, heading), suffix, **settings)
    assert total(books, pools=pools) == 1483.13
    assert "no pool" not in warned(books, pools=pools)


@SUFFIXES
def test_the_dates_say_which_month_an_entry_is_in(books, suffix):
    rows = report(suffix)
    rows[10][0] = day(6, suffix, month=10)
    assert "period is 2026-10, but the file is for" in refused(books, pools=extract(rows, suffix))
    assert total(books, pools=extract(rows, suffix, period=None)) == 282.76


@SUFFIXES
@pytest.mark.parametrize(
    ("at", "rows", "told"),
    [
        (slice(11, 12), [], "A row is missing"),
        (slice(11, 12), [["31 Nov 2026", "Refund", 0, 50.25]], "not a month or a date"),
        (slice(11, 11), [["Checked"]], 'whose total is "Total 6110 - Software"'),
        (slice(9, 9), [["Checked"]], 'row 10: "Checked"'),
        (slice(8, 9), [["6110 - Software", "A note"]], "stands alone on its row"),
        (slice(8, 9), [], "account is empty"),
    ],
)
def test_an_entry_that_is_lost_or_misplaced_is_refused(books, suffix, at, rows, told):
    spoilt = report(suffix)
    spoilt[at] = rows
    assert told in refused(books, pools=extract(spoilt, suffix))


def test_an_opening_balance_is_not_passed_over_in_a_year_to_date(books):
    rows = report()
    pools = extract([HEADER, *rows[8:10], rows[12]], figures="year_to_date")
    assert '"Opening Balance" is not a month' in refused(books, pools=pools, top="year_starts = 11")


def test_accounts_that_no_pool_takes_are_named(books):
    rows = [["Account", "Total"], ["Software", 10], ["Rent", 20]]
    told = said(write(books, pools=("tb.csv", rows, EXTRACT)).preview().problems)
    assert 'tb.csv: no pool takes any of its accounts, which are "Software" and "Rent"' in told


@SUFFIXES
@pytest.mark.parametrize("totals", [True, False])
@pytest.mark.parametrize(
    "between",
    [
        [["Page 1 of 2"], [], ["Account Transactions"], HEADER],
        [["6110 - Software (continued)"]],
        [["November 2026"]],
    ],
)
def test_a_page_break_does_not_end_an_account(books, suffix, totals, between):
    rows = [row for row in report(suffix) if totals or "Total" not in str(row[:1])]
    rows[-3:-3] = between
    assert total(books, pools=extract(rows, suffix)) == 1483.13


@pytest.mark.parametrize("at", [1, 2])
@pytest.mark.parametrize("settings", [{"ignore_accounts": "*"}, {"ignore_rows": "Check*"}])
def test_a_note_takes_no_entries_where_nothing_else_would_show_it(books, at, settings):
    rows = [["Software"], [day(6, "csv"), "Adobe", 100.5], [day(7, "csv"), "Slack", 20.25]]
    rows = [HEADER, *rows[:at], ["Checked"], *rows[at:]]
    assert 'ignore_titles = ["Checked"]' in refused(books, pools=extract(rows, **settings))
    assert total(books, pools=extract(rows, ignore_titles="Checked")) == 120.75
    if at == 2:
        assert total(books, pools=extract(rows, ignore_accounts="Checked")) == 100.5


def test_a_heading_may_have_a_cell_in_a_column_that_is_ignored(books):
    rows = report()
    rows[8] += [None, None, None, 5000]
    assert total(books, pools=extract(rows, ignore_columns="Running Balance")) == 1483.13


def test_entries_are_not_taken_for_balances(books):
    rows = [row for row in report() if "Balance" not in str(row[:1])]
    told = refused(books, pools=extract(rows, figures="year_to_date"), top="year_starts = 1")
    assert "has rows of several days in 2026-11" in told


@pytest.mark.parametrize("account", ["7100/10", "7200 Landing page 2"])
def test_an_account_is_not_taken_for_a_page_number(books, account):
    rows = [HEADER, ["6110"], [day(6, "csv"), "Adobe", 100.5], [account], [day(7, "csv"), "Ad", 9]]
    assert total(books, pools=extract(rows)) == 100.5


def test_a_heading_with_a_note_does_not_give_its_entries_to_the_account_above(books):
    rows = [HEADER, ["1200 - Bank"], [day(6, "csv"), "Adobe", 0, 1200.37]]
    rows += [["6110 - Software", "A note"], [day(6, "csv"), "Adobe", 1200.37, 0]]
    assert "row 4" in refused(books, pools=extract(rows))
