"""Titles and headers that say which period, scale or currency the figures are in."""

import pytest

from tests.support.misread import EXTRACT, charged, lines, refused, total
from tests.support.saved_files import FORMATS, LINES, NOVEMBER

TEXT_AND_WORKBOOK = ["csv", "xlsx"]


def titled(suffix, *titles, **settings):
    rows = [*([title] if isinstance(title, str) else title for title in titles)]
    return f"tb.{suffix}", [*rows, ["account", "total"], ["6100", 80]], EXTRACT | settings


@pytest.mark.parametrize("suffix", TEXT_AND_WORKBOOK)
@pytest.mark.parametrize(
    "title",
    [
        "Trial Balance as at 31 October 2026",
        "As of December 3, 2026",
        "Period: 2026-10",
        "Period 10/2026",
        "Costs for October",
        "Oct-26",
        "November 2025",
        "Balance 31.12.2026",
        "01/01/2026 - 30/11/2026",
        "January through November 2026",
        "1 Nov 2026 to 31 Dec 2026",
        "For the eleven months ended November 30, 2026",
        "Q3 2026",
        "Year to date",
        "Trial balance (YTD)",
        "Kumulierte Werte",
        ["From:", "Month 1, January 2026", "To:", "Month 11, November 2026"],
    ],
)
def test_a_title_of_another_period_is_refused_until_it_is_ignored(books, suffix, title):
    assert "ignore_titles" in refused(books, pools=titled(suffix, title))
    assert total(books, pools=titled(suffix, title, ignore_titles="*")) == 80


@pytest.mark.parametrize("suffix", TEXT_AND_WORKBOOK)
@pytest.mark.parametrize(
    "titles",
    [
        ["Trial Balance as at 30 November 2026", "Printed on 3 December 2026"],
        ["12/03/26", "Accrual Basis", "As of November 30, 2026"],
        [["Date:", "03/12/2026"], ["Period:", "01/11/2026 - 30/11/2026"]],
        ["Report generated 2026-10-28 09:15"],
        ["November 2026 (Q4)", "Fiscal year ending 31 December 2026"],
        ["May & March Holdings Ltd", "ALL DEPARTMENTS", "Accounts 6000 to 6999, in USD"],
        ["Nov 2026 vs Oct 2026"],
    ],
)
def test_ordinary_titles_pass(books, suffix, titles):
    assert total(books, pools=titled(suffix, *titles)) == 80


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("header", ["YTD balance", "amount_ytd", "Oct 2026", "2026-12"])
def test_a_header_of_another_period_is_refused_in_any_input(books, suffix, header):
    settings = {"period": NOVEMBER, "columns": {"amount": header}}
    model = f"a.{suffix}", [["pool", "unit", header], ["IT", "A", 5]], settings
    assert f'the header "{header}"' in refused(books, allocations=model)


def test_a_heading_over_other_columns_does_not_speak_of_ours(books):
    rows = [
        ["", "Period", "", "Year to date", ""],
        ["Account", "Debit", "Credit", "Debit", "Credit"],
        ["6100", 80, 5, 900, 5],
    ]
    month = EXTRACT | {"columns": {"debit": 2, "credit": 3}}
    assert total(books, pools=("tb.xlsx", rows, month)) == 75
    year = EXTRACT | {"columns": {"debit": 4, "credit": 5}}
    assert 'figures = "year_to_date"' in refused(books, pools=("tb.xlsx", rows, year))


@pytest.mark.parametrize("suffix", FORMATS)
def test_dates_in_an_unread_column_must_be_of_the_files_month(books, suffix):
    rows = [["Date", "account", "total"], ["2026-10-30", "6100", 5], ["2026-11-02", "6100", 7]]
    assert 'period = "Date"' in refused(books, pools=(f"gl.{suffix}", rows, EXTRACT))
    assert total(books, pools=(f"gl.{suffix}", rows, EXTRACT | {"ignore_columns": "Date"})) == 12


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("header", "scale"),
    [
        *((each, 1000) for each in ["Total ($000)", "USD '000", "kUSD", "total_thousands", "$k"]),
        *((each, 10**6) for each in ["Total ($m)", "USD millions", "Mio."]),
        ("total_cents", 0.01),
    ],
)
def test_a_scale_in_a_header_needs_the_setting(books, suffix, header, scale):
    def pools(**settings):
        rows = [["period", "pool", header], [NOVEMBER, "IT", 1234]]
        return f"p.{suffix}", rows, {"columns": {"total": header}, **settings}

    assert f"scale = {scale}" in refused(books, pools=pools())
    assert f"scale = {scale}" in refused(books, pools=pools(scale=10))
    assert total(books, pools=pools(scale=scale)) == 1234 * scale


def test_a_scale_applies_exactly_to_amounts_and_bounds(books):
    rows = [
        ["In thousands"],
        [*LINES, "max"],
        *([*r, m] for r, m in zip(lines(0.6001, 0.4)[1:], [0.59, None], strict=True)),
    ]
    assert "scale = 1000" in refused(books, stack="", allocations=("a.csv", rows))
    assert charged(books, stack="", allocations=("a.csv", rows, {"scale": 1000})) == [590, 410]
    pools = "p.csv", "period,pool,total\n2026-11,IT,98765432109.87654\n", {"scale": 1000}
    assert charged(books, allocations=("a.csv", lines(1)), pools=pools) == [98765432109876.54]


@pytest.mark.parametrize("title", ["Amounts in EUR", "Currency: eur", "€", "Costs (GBP)", "TEUR"])
def test_a_currency_in_a_title_must_fit(books, title):
    assert "the pool is in USD" in refused(books, pools=titled("xlsx", title, scale=1))
    model = "a.csv", [[title], *lines(3, 1)], {"scale": 1}
    assert "the pool IT is in USD" in refused(books, allocations=model)
