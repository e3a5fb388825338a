"""An extract must come to its own totals."""

from decimal import Decimal

import pytest

from tests.support.misread import EXTRACT, codes, offered, refused, total, warned

SIDES = EXTRACT | {"columns": {"debit": "Debit", "credit": "Credit"}, "ignore_accounts": "[14]*"}
HEADER = ["Account", "Debit", "Credit"]
ROWS = [["1000", 70.25, None], ["4000", None, 100.5], ["6100", 20.25, None], ["6110", 10, None]]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "label",
    [["TOTAL"], [None, "Grand total"], ["Report Total"], [None, "Total for Acme Ltd"]],
    ids=str,
)
def test_a_missing_or_mistyped_row_is_refused(books, suffix, label):
    def pools(rows, **settings):
        named = [[account, "Its name", *sides] for account, *sides in rows]
        last = [*[*label, None][:2], 100.5, 100.5]
        return f"tb.{suffix}", [["Account", "Name", *HEADER[1:]], *named, last], SIDES | settings

    assert warned(books, pools=pools(ROWS)) == ""
    assert total(books, pools=pools(ROWS)) == 30.25
    assert "come to 90.50 debit and 100.50 credit" in refused(books, pools=pools(ROWS[:3]))
    mistyped = [*ROWS[:3], ["6110", 10.1, None]]
    assert "come to 100.60 debit and" in refused(books, pools=pools(mistyped))
    assert total(books, pools=pools(ROWS[2:], ignore_rows=label[-1])) == 30.25


@pytest.mark.parametrize(
    ("stated", "settings"),
    [(60, {}), (61, {}), (60, {"ignore_rows": "4000"}), (100, {"ignore_rows": "4000"})],
    ids=["net", "rounded for display", "with a row that is skipped", "without it"],
)
def test_totals_that_the_rows_explain(books, stated, settings):
    rows = [["account", "total"], ["6100", 70], ["4000", -40], ["6110", 30], ["Total", stated]]
    assert total(books, pools=("tb.csv", rows, EXTRACT | settings)) == 100


@pytest.mark.parametrize("stated", [100, 140, -60], ids=["one side", "sizes", "other sign"])
def test_a_total_is_the_net(books, stated):
    rows = [["account", "total"], ["6100", 70], ["4000", -40], ["6110", 30], ["Total", stated]]
    assert codes(books, pools=("tb.csv", rows, EXTRACT)) == ["total_mismatch"]


def test_two_errors_that_cancel_show_in_debits_and_credits(books):
    rows = [HEADER, *ROWS, ["6120", 5, None], ["4010", None, 5], ["Total", 100.5, 100.5]]
    assert codes(books, pools=("tb.csv", rows, SIDES)) == ["total_mismatch"]


def test_a_cent_shows_among_billions(books):
    cents = [987_654_321_099 + n**3 for n in range(300)]
    rows = [["account", "total"], *([f"6{n:03d}1", Decimal(c) / 100] for n, c in enumerate(cents))]
    stated = Decimal(sum(cents)) / 100
    assert total(books, pools=("tb.csv", [*rows, ["Total", stated]], EXTRACT)) == float(stated)
    wrong = "tb.csv", [*rows, ["Total", stated + Decimal("0.01")]], EXTRACT
    assert codes(books, pools=wrong) == ["total_mismatch"]


def test_each_period_of_a_file_has_its_own_total(books):
    rows = [["period", "account", "total"]]
    for period, stated in (("2026-10", 99), ("2026-11", 30)):
        rows += [[period, "6100", 20.5], [period, "6110", 9.5], [period, "Total", stated]]
    assert total(books, pools=("tb.csv", rows, EXTRACT | {"period": None})) == 30
    assert books.preview("2026-10").problems[0].code == "total_mismatch"


def test_equal_sides_at_the_foot_need_no_label(books):
    foot = [None, 100.5, 100.5]
    assert total(books, pools=("tb.csv", [HEADER, *ROWS, foot], SIDES)) == 30.25
    short = ("tb.csv", [HEADER, *ROWS[:3], foot], SIDES)
    assert codes(books, pools=short) == ["total_mismatch"]


@pytest.mark.parametrize("first", [[["US Total", 100.5, 100.5]], [[None] * 3]], ids=str)
def test_a_later_balanced_part_does_not_vouch_for_an_earlier_one(books, first):
    later = [["1000", 5.25, None], ["4000", None, 5.25], ["Grand Total", 105.75, 105.75]]
    assert total(books, pools=("tb.csv", [HEADER, *ROWS, *first, *later], SIDES)) == 30.25
    short = ("tb.csv", [HEADER, *ROWS[:3], *first, *later], SIDES)
    assert set(codes(books, pools=short)) == {"total_mismatch"}


def sections(*rows, subtotal=30.75):
    head = [["account", "name", "total"], ["4000", "Sales", -100.5], [None, "Total income", -100.5]]
    costs = [["6100", "Software", 20.25], *rows, [None, "Total IT costs", subtotal]]
    return "tb.csv", [*head, *costs], EXTRACT | {"ignore_accounts": "4*"}


@pytest.mark.parametrize("name", ["Hardware", "Total Rewards"])
def test_a_section_that_has_a_pools_account_must_come_to_its_total(books, name):
    assert warned(books, pools=sections(["6110", name, 10.5])) == ""
    assert total(books, pools=sections(["6110", name, 10.5])) == 30.75
    assert '"Total IT costs" is 30.75, and its rows come to 20.25' in refused(
        books, pools=sections()
    )


def test_a_profit_with_no_account_is_refused_with_the_way_out(books):
    rows = [["account", "name", "total"], ["4000", "Sales", -100.5], ["6100", "Software", 20.25]]
    rows += [[None, "Net profit", 80.25], [None, "Grand total", 0]]
    way_out = offered(refused(books, pools=("tb.csv", rows, EXTRACT)), "ignore_rows")
    assert way_out == {"ignore_rows": [{"name": "Net profit"}]}
    assert total(books, pools=("tb.csv", rows, EXTRACT | way_out)) == 20.25


def test_a_heading_is_known_by_its_total_whatever_joins_the_words(books):
    rows = [["account", "total"], ["6100 IT", None], ["6110", 20.25], ["6120", 10]]
    assert total(books, pools=("tb.csv", [*rows, ["Total - 6100 - IT", 30.25]], EXTRACT)) == 30.25


def test_a_closing_balance_is_no_movement(books):
    rows = [["account", "Closing balance"], ["6100", 70]]
    pools = "tb.csv", rows, EXTRACT | {"columns": {"total": "Closing balance"}}
    assert 'figures = "year_to_date"' in refused(books, pools=pools)


def entries(header, first, second, **settings):
    rows = [["account", "total", header], ["6100", 70, first], ["6110", 30, second]]
    return "gl.csv", rows, EXTRACT | settings


@pytest.mark.parametrize(
    "cells",
    [
        ("Status", "Posted", "VOID"),
        ("Status", "Posted", "On hold"),
        ("Doc. status", "Approved", "Draft - awaiting approval"),
        ("Posted?", "Yes", "No"),
        ("Voided", "N", "Y"),
    ],
    ids=str,
)
def test_an_entry_that_is_not_booked_is_not_added_in(books, cells):
    told = refused(books, pools=entries(*cells))
    assert f'row 3: the column "{cells[0]}" says "{cells[2]}"' in told and "row 2" not in told
    assert offered(told, "ignore_rows") == {"ignore_rows": [{cells[0]: cells[2]}]}
    assert total(books, pools=entries(*cells, **offered(told, "ignore_rows"))) == 70


@pytest.mark.parametrize(
    "cells", [("Status", "Posted", "Reversed"), ("Status", "Active", "Open"), ("State", "NY", "CA")]
)
def test_a_status_that_is_no_obstacle(books, cells):
    assert total(books, pools=entries(*cells)) == 100


def test_a_rounded_total_may_begin_after_a_line_of_profit(books):
    rows = [["account", "total"], ["4010", 6610], ["Total Income", 6610], ["Gross Profit", 6610]]
    rows += [["6110", 1980], ["6120", 991], ["6130", 422], ["Total Expenses", 3394]]
    assert total(books, pools=("pl.csv", rows, EXTRACT)) == 3393
    del rows[-2]
    assert '"Total Expenses" is 3,394' in refused(books, pools=("pl.csv", rows, EXTRACT))


def test_a_column_of_balances_is_not_taken_for_months(books):
    rows = [["account", "total", "Balance"], ["6110", 70, "6251.12"], ["6120", 30, "6051.01"]]
    assert total(books, pools=("tb.csv", rows, EXTRACT)) == 100


def test_a_total_of_nothing_may_have_no_rows_above_it(books):
    top = ("tb.csv", [HEADER, ["Total", 100.5, 100.5], *ROWS], SIDES)
    assert warned(books, pools=top) == ""
    assert total(books, pools=top) == 30.25


def test_words_of_a_row_with_no_account_are_not_offered_if_an_entry_has_them(books):
    rows = [["account", "name", "total"], ["6100", "Adobe", 20.25], [None, "Adobe", 7.5]]
    told = refused(books, pools=("gl.csv", rows, EXTRACT))
    assert "account is empty" in told and "ignore_rows" not in told


def test_a_profit_and_the_equal_sides_below_it_are_results(books):
    rows = [
        ["account", "Name", "Debit", "Credit"],
        ["4000", "Sales", None, 100.5],
        ["6100", "Rent", 20.25, None],
    ]
    rows += [
        [None, "Totals", 20.25, 100.5],
        [None, "Net profit", 80.25, None],
        [None, None, 100.5, 100.5],
    ]
    assert total(books, pools=("tb.csv", rows, SIDES)) == 20.25
