"""Debits, credits, currencies and percentages, in columns, beside amounts and in cell formats."""

import openpyxl
import pandas as pd
import pytest

import tieout
from tests.support.misread import EXTRACT, charged, lines, refused, total
from tests.support.saved_files import FORMATS, LINES, NOVEMBER, TOTALS, save


def formatted(books, name, rows):
    """A workbook in which a cell given as (value, format) has that format."""
    path = save(books.root / name, [[c[0] if isinstance(c, tuple) else c for c in r] for r in rows])
    book = openpyxl.load_workbook(path)
    for row, cells in zip(rows, book.active.iter_rows(), strict=True):
        for given, cell in zip(row, cells, strict=False):
            if isinstance(given, tuple):
                cell.number_format = given[1]
    book.save(path)
    return name, None


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("marks", ["D C", "S H", "Dr Cr", "debit CREDIT", "Débit Crédit", "+ -"])
def test_a_side_column_is_read_or_refused(books, suffix, marks):
    debit, credit = marks.split()
    rows = [["account", "total", "Way"], ["6100", 900, debit], ["6200", 150, credit]]
    assert 'side = "Way"' in refused(books, pools=(f"tb.{suffix}", rows, EXTRACT))
    for side in ("Way", 3):
        settings = EXTRACT | {"columns": {"side": side}}
        assert total(books, pools=(f"tb.{suffix}", rows, settings)) == 750
    assert total(books, pools=(f"tb.{suffix}", rows, EXTRACT | {"ignore_columns": "Way"})) == 1050


@pytest.mark.parametrize("suffix", FORMATS)
def test_sides_count_in_the_models_output_too(books, suffix):
    rows = [[*LINES, "dc"], [NOVEMBER, "IT", "A", 1200, "D"], [NOVEMBER, "IT", "B", 200, "C"]]
    assert '"dc" is not read' in refused(books, stack="", allocations=(f"a.{suffix}", rows))
    model = f"a.{suffix}", rows, {"columns": {"side": "dc"}}
    assert charged(books, stack="", allocations=model) == [1200, -200]


def test_a_side_column_without_a_header_is_seen(books):
    assert "side = 3" in refused(
        books, pools=("tb.csv", "account,total,\n61,9,D\n62,2,C\n", EXTRACT)
    )


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("61,9,D\n62,2,", "neither debit nor credit"),
        ("61,9,D\n62,2,X", 'side "X"'),
        ("61,9,D\n62,-2,C", "credits ="),
        ("61,9 Cr,D", "contradicts"),
    ],
)
def test_a_side_in_doubt_is_refused(books, rows, words):
    assert words in refused(books, pools=("tb.csv", f"account,total,side\n{rows}\n", EXTRACT))


def test_amounts_may_carry_their_sign_beside_a_side(books):
    text = "account,total,side\n61,9,S\n62,-2,H\n"
    assert total(books, pools=("tb.csv", text, EXTRACT | {"credits": "negative"})) == 7


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "pair",
    [("900 Dr", "150 Cr"), ("900.00DR", "150.00CR"), ("900", "$150 cr."), ("Dr 900", "Cr 150")],
)
def test_dr_and_cr_beside_an_amount(books, suffix, pair):
    rows = [["account", "total"], ["6100", pair[0]], ["6200", pair[1]]]
    assert total(books, pools=(f"tb.{suffix}", rows, EXTRACT)) == 750


def test_cr_in_a_credit_column_is_not_a_second_minus(books):
    text = "account,D,C\n61,900 Dr,\n62,,150 Cr\n63,20 Cr,\n"
    settings = EXTRACT | {"columns": {"debit": "D", "credit": "C"}}
    assert total(books, pools=("tb.csv", text, settings)) == 730


@pytest.mark.parametrize(
    ("debit", "credit"),
    [
        ((900, '#,##0.00" Dr"'), (150, '#,##0.00" Cr"')),
        ((900, '0" Dr";0" Cr"'), (-150, '0" Dr";0" Cr"')),
        ((-900, "0 \\C\\R;0 \\D\\R"), (150, "0 \\C\\R;0 \\D\\R")),
        ((900, '_($* #,##0_);_($* (#,##0);_($* "-"_)'), (-150, "[$$-409]0.00;[Red]-[$$-409]0.00")),
    ],
)
def test_a_cell_has_the_side_that_it_shows(books, debit, credit):
    rows = [["account", "total"], ["6100", debit], ["6200", credit]]
    assert total(books, pools=(*formatted(books, "tb.xlsx", rows), EXTRACT)) == 750


@pytest.mark.parametrize("shown", ["[$€-407] #,##0.00", '#,##0 "EUR"', "£0.00", "0\\ [$CHF]"])
def test_a_cells_currency_must_fit_in_any_input(books, shown):
    pools = formatted(books, "p.xlsx", [TOTALS, [NOVEMBER, "IT", (1000, shown)]])
    assert "the pool is in USD" in refused(books, pools=pools)
    model = formatted(books, "a.xlsx", lines((600, shown), (400, shown)))
    assert "a.xlsx, row 2: amount is written with" in refused(books, allocations=model)


def test_a_cell_that_shows_thousands_is_not_scaled_twice(books):
    rows = [["$000"], TOTALS, [NOVEMBER, "IT", (1250400, "#,##0,")]]
    assert total(books, pools=(*formatted(books, "p.xlsx", rows), {"scale": 1000})) == 1250400
    rows = [TOTALS, [NOVEMBER, "IT", (1250, '0"k"')]]
    assert "scale = 1000" in refused(books, pools=formatted(books, "p.xlsx", rows))


@pytest.mark.parametrize("cells", [[(0.6, "0%"), (0.4, "0.0%")], [(60, '0"%"'), "40%"]])
def test_percentages_are_shares_and_never_money(books, cells):
    model = formatted(books, "a.xlsx", lines(*cells))
    for whole in (1, 100):
        stack = f'sites = [{{ site = "shares", sum_to = {whole} }}]'
        assert charged(books, stack=stack, allocations=model) == [600, 400]
    assert "does not read shares" in refused(books, stack='total = "predicted"', allocations=model)
    capped = [[*LINES, "max"], [NOVEMBER, "IT", "A", 1, cells[0]]]
    assert "not money" in refused(books, allocations=formatted(books, "a.xlsx", capped))


def test_percentages_that_lack_a_line_miss_their_sum(books):
    stack = 'sites = [{ site = "shares", sum_to = 100 }]'
    assert "add up to 90," in refused(
        books, stack=stack, allocations=("a.csv", lines("60%", "30%"))
    )


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("header", ["currency", "Währung"])
def test_a_column_of_currencies_must_fit_in_any_input(books, suffix, header):
    def model(code):
        rows = [[NOVEMBER, "IT", "A", 3, "usd"], [NOVEMBER, "IT", "B", 1, code]]
        return f"a.{suffix}", [[*LINES, header], *rows]

    assert charged(books, allocations=model("USD")) == [750, 250]
    assert 'says "JPY", and the pool IT is in USD' in refused(books, allocations=model("JPY"))


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_unread_column_of_currencies_in_the_pools_is_named(books, suffix):
    rows = [[*TOTALS, "Devise", "Region"], [NOVEMBER, "IT", 1000, "EUR", "ALL"]]
    assert 'add currency = "Devise"' in refused(books, pools=(f"p.{suffix}", rows))
    assert total(books, top='currency = "EUR"', pools=(f"p.{suffix}", rows)) == 1000


def test_symbols_are_held_to_each_pools_own_currency(books):
    pools = "p.csv", "period,pool,total,currency\n2026-11,IT,5,\n2026-11,HR,7,EUR\n"
    rows = [*lines("$5"), [NOVEMBER, "HR", "A", "€7"]]
    assert charged(books, pools=pools, allocations=("a.csv", rows)) == [7, 5]
    rules = "i.csv", "pool,identity,unit,coefficient,total\nHR,all,*,1,$7\n"
    assert "HR is in EUR" in refused(
        books, pools=pools, allocations=("a.csv", rows), identities=rules
    )


@pytest.mark.parametrize(
    ("columns", "words"),
    [({"fx": "EUR"}, 'says "EUR"'), ({"way": ["D", "C"]}, "debit and credit"), ({"Cap": 5}, "max")],
)
def test_frames_are_held_to_the_same_rules(columns, words):
    model = pd.DataFrame({"pool": "IT", "unit": ["A", "B"], "amount": [6.0, 4.0], **columns})
    with pytest.raises(tieout.Refused, match=words):
        tieout.reconcile(model, pd.DataFrame({"pool": ["IT"], "total": 10}), currency="USD")
