"""Extracts as ledger systems print them: several tables, further columns, and grouped rows."""

import re
import tomllib

import pytest

from tests.support.misread import EXTRACT, charged, refused, total, warned
from tests.support.saved_files import save

HEADER, ROWS = (
    ["Account", "Name", "Total"],
    [["6100", "Licences", 1200.5], ["6130", "Cloud", 2300.25]],
)
MORE = [["6100", "Licences", 1100.1], ["6130", "Cloud", 2000.77]]
SUFFIXES = pytest.mark.parametrize("suffix", ["csv", "xlsx"])


def extract(rows, suffix="csv", **settings):
    return f"tb.{suffix}", rows, EXTRACT | settings


def with_column(name, *cells):
    rows = [["6100", 1000.11], ["6100", 1200.5], ["6130", 2300.25]]
    return [
        ["Account", "Total", name],
        *([*row, cell] for row, cell in zip(rows, cells, strict=True)),
    ]


@SUFFIXES
@pytest.mark.parametrize(
    ("below", "told"),
    [
        ([[], ["Trial balance October 2026"], HEADER, *MORE], "names 2026-10"),
        ([[], ["German company - amounts in EUR"], HEADER, *MORE], "names a currency"),
        ([[], ["Amounts in USD thousands"]], "units of 1,000"),
    ],
)
def test_titles_further_down_count_too(books, suffix, below, told):
    assert told in refused(
        books, pools=extract([["November 2026, in USD"], HEADER, *ROWS, *below], suffix)
    )


@SUFFIXES
def test_page_breaks_group_headings_and_idle_accounts_are_no_other_titles(books, suffix):
    top = [["Trial balance November 2026"], HEADER]
    rows = [
        *top,
        *ROWS,
        [],
        *top,
        [],
        ["Banks in EUR"],
        ["1000", "Cash", 5],
        *MORE,
        ["1010", "Loan May 2024"],
    ]
    rows += [[], ["Printed 3 December 2026"]]
    assert total(books, pools=extract(rows, suffix, ignore_accounts="1*")) == 6601.62


@pytest.mark.parametrize(
    "title",
    [
        "For the year ended 30 November 2026",
        "Periods 1 to 11",
        "Period: 2026/001 - 2026/011",
        "Periods 1-11",
    ],
)
def test_a_title_of_several_periods_is_refused(books, title):
    assert "more than a month" in refused(books, pools=extract([[title], HEADER, *ROWS]))


@pytest.mark.parametrize(
    "title",
    [
        "Period: 2026-11-01 - 2026-11-30",
        "Period 11 to 11",
        "Period: 1 to 30 November 2026",
        "Period 11-2026",
    ],
)
def test_a_title_of_one_period_passes(books, title):
    assert total(books, pools=extract([[title], HEADER, *ROWS])) == 3500.75


def test_the_setting_that_a_refusal_offers_can_be_pasted_in(books):
    rows = [
        ['The "Acme" group\\ and all its subsidiaries, consolidated, as at 31 October 2026'],
        HEADER,
        *ROWS,
    ]
    offered = re.search(r"ignore_titles = \[.*\]", refused(books, pools=extract(rows)))[0]
    assert total(books, pools=extract(rows, **tomllib.loads(offered))) == 3500.75


@pytest.mark.parametrize(
    "rows",
    [
        with_column("Buchungsdatum", "30.10.2026", "30.11.2026", "13.11.2026"),
        with_column("Posted", "2026-10-30", "2026-11-30", "2026-11-30"),
        with_column("Month", "Oct", "Nov", "Nov"),
        with_column("Fiscal Month", 4, 5, 5),
        with_column("Scenario", "Budget", "Actual", "Actual"),
    ],
    ids=lambda rows: rows[0][2],
)
def test_rows_of_another_month_or_scenario_are_not_added_in(books, rows):
    assert f'tb.csv, row 2: the column "{rows[0][2]}" says' in refused(books, pools=extract(rows))
    assert total(books, pools=extract(rows, ignore_columns=rows[0][2])) == 4500.86


def test_dates_that_agree_with_the_file_pass(books):
    assert total(books, pools=extract(with_column("Fiscal Month", 5, 5, 5))) == 4500.86
    invoiced = with_column("Invoiced", "2026-09-30", "2026-11-02", "2026-10-12")
    posted = [
        [*row, cell] for row, cell in zip(invoiced, ["Posted", *["2026-11-20"] * 3], strict=True)
    ]
    assert total(books, pools=extract(posted)) == 4500.86
    budgeted = with_column("Scenario", "Budget", "Actual", "Actual")
    assert total(books, pools=extract(budgeted, ignore_rows="Budget")) == 3500.75


@pytest.mark.parametrize(
    "words", ["B/Fwd", "Opening Bal", "Prior period balance", "Net change", "Saldovortrag"]
)
def test_a_balance_among_entries_is_refused(books, words):
    rows = with_column("Memo", words, "Invoice 2", "Invoice 3")
    assert "is called a balance" in refused(books, pools=extract(rows))


def test_a_parent_with_one_child_is_refused_unless_its_figure_is_round(books):
    def parented(amount):
        return extract(
            [HEADER, ["6100", "Software", amount], ["6101", "Licences", amount], ROWS[1]]
        )

    assert 'account "6100" is the sum of 1 row' in refused(books, pools=parented(1200.5))
    assert total(books, pools=parented(500)) == 3300.25


def test_a_thousands_comma_that_spills_into_the_next_column_is_refused(books):
    spilt = "Account,Total,Name\n6100,1,200.50\n6130,75.10,Cloud\n"
    assert "may be the end of the amount" in refused(books, pools=extract(spilt))
    assert (
        total(books, pools=extract("Account,Total,Rate\n6100,1,200.50\n6130,75.10,7.25\n")) == 76.1
    )


@SUFFIXES
def test_fill_down_reads_a_grouped_report_and_a_pivot_table(books, suffix):
    report = [
        HEADER,
        ["6100"],
        [None, "Invoice 1", 600.25],
        [None, "Invoice 2", 600.25],
        ["Total 6100", None, 1200.5],
    ]
    report += [
        ["7000", "Invoice 3", 5],
        [None, "Invoice 4", 7],
        ["6130"],
        [None, "Invoice 5", 99.5],
    ]
    pivot = [["period", "pool", "unit", "amount"], ["2026-11", "IT", "A", 3], [None, None, "B", 10]]
    assert "account is empty" in refused(books, pools=extract(report, suffix))
    assert charged(
        books,
        pools=extract(report, suffix, fill_down="account"),
        allocations=(f"a.{suffix}", pivot, {"fill_down": ["period", "pool"]}),
    ) == [300, 1000]


def test_ignoring_an_account_that_has_not_been_posted_to_yet_is_no_idle_pattern(books):
    found = warned(books, pools=extract([HEADER, *ROWS], ignore_accounts=["69*", "8*"]))
    assert 'matches "8*" of ignore_accounts' in found


@SUFFIXES
def test_a_parent_with_one_child_is_refused_though_its_figure_is_round(books, suffix):
    rows = [["Account", "Total"], ["6110", 4200.37], ["6200", 12000], ["6210", 12000], ["6310", 7]]
    assert 'account "6200" is the sum of 1 row' in refused(books, pools=extract(rows, suffix))
    assert total(books, pools=extract(rows, suffix, ignore_accounts="6200")) == 16207.37
    # It would be the parent of this one too.
    assert total(books, pools=extract([*rows[:4], ["6220", 7]], suffix)) == 28207.37


@pytest.mark.parametrize("year_starts", [1, 11])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_last_months_balances_under_this_months_name_are_refused(books, suffix, year_starts):
    save(books.root / f"tb 2026-10.{suffix}", [HEADER, *ROWS])
    save(books.root / f"tb 2026-11.{suffix}", [["Acme Ltd"], HEADER, *ROWS[::-1]])
    settings = {"figures": "year_to_date", "accounts": {"IT": "6*"}}
    path, top = f"tb {{period}}.{suffix}", f"year_starts = {year_starts}"
    told = refused(books, pools=(path, None, settings), top=top)
    assert f"Pool IT: tb 2026-11.{suffix} has for 2026-11 just the figures of tb 2026-10" in told
    charged = total(books, pools=(path, None, settings | {"dormant": "tb *"}), top=top)
    assert charged == (0 if year_starts == 1 else 3500.75)
    save(books.root / f"tb 2026-11.{suffix}", [["November 2026"], HEADER, *ROWS[::-1]])
    assert total(books, pools=(path, None, settings), top=top) == charged
