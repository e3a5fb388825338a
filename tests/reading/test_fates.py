"""A row is used unless it is a checked total, or a rule names it."""

import openpyxl
import pytest

from tests.support.misread import MODEL, charged, codes, offered
from tests.support.monthly import NOVEMBER, OCTOBER, charges, cost, monthly, problem, warnings
from tests.support.saved_files import LINES, TOTALS, save

BY_DATE = {"columns": {"period": "Date"}}


@pytest.mark.parametrize("name", ["Consultants lump sum", "Total care plan", "Overall", "Summe"])
@pytest.mark.parametrize("in_one_cell", [True, False])
def test_an_account_with_a_code_of_its_own_is_no_total(books, name, in_one_cell):
    rows = [["6100", "Hosting", "2500.10"], ["6110", "Phones", "900.00"], ["6130", name, "410.00"]]
    rows = [[f"{a} {b}", None, c] for a, b, c in rows] if in_one_cell else rows
    tb = [["account", "Name", "total"], *rows, ["Total", None, "3810.10"]]
    assert cost(monthly(books, tb)) == 3810.10


def test_an_account_of_nothing_is_in_no_doubt(books):
    tb = "account,Name,total\n6100,A,70.00\n6110,B,-70.00\n6150,Total care,0.00\n6200,C,5.00\n"
    assert cost(monthly(books, tb)) == 5


def test_headings_and_footers_are_no_entry(books):
    tb = "account,total\nCosts,\n6100,70.00\nPremises,\n6200,30.00\n,\nPrinted by payroll,\n"
    assert (cost(monthly(books, tb)), warnings(books)) == (100, [])


def test_a_pooled_account_or_a_unit_with_no_figure_is_refused(books):
    assert (
        problem(monthly(books, "account,total\n6100,70\n6200,\n6300,9\n")).code == "balance_empty"
    )
    assert "row 3" in problem(monthly(books, heads="unit,value\nA,3\nB,\nC,4\n")).message


def test_a_drivers_total_must_add_up(books):
    found = problem(monthly(books, heads="unit,value\nA,31\nB,22\nTotal,75\n"))
    assert (found.code, "is 75, and its rows come to 53" in found.message) == (
        "total_mismatch",
        True,
    )


def test_a_table_ends_at_its_cell_and_that_row_is_checked(books):
    tb = "account,total\n6100,70.00\n6200,30.00\nTotal,{}\nLast year,\n6100,55.00\n"
    assert cost(monthly(books, tb.format("100.00"), pools={"ends_at": "Total"})) == 100
    assert [(each.rule, each.rows, each.amount) for each in books.preview().skipped] == [
        ("total", 1, "100.00"),
        ("ends_at", 2, "55.00"),
    ]
    for faulty, code in ((tb.format("99.00"), "total_mismatch"), (tb[:36], "end_missing")):
        assert problem(monthly(books, faulty, pools={"ends_at": "Total"})).code == code


def test_a_bare_pattern_may_not_take_a_dated_entry(books):
    tb = "Date,account,Name,total\n2026-11-03,6100,Orbit,70\n2026-11-09,6100,Total Fuel,30\n"
    found = problem(monthly(books, tb, pools=BY_DATE | {"ignore_rows": "Total*"}))
    assert (found.code, "Total Fuel" in found.message) == ("pattern_needs_column", True)
    assert cost(monthly(books, tb, pools=BY_DATE)) == 100
    assert cost(monthly(books, tb, pools=BY_DATE | {"ignore_rows": {"Name": "Total*"}})) == 70


WHOLE = "account,total\n1000,-{0}\n6100,{1}\n6200,30.00\n"


@pytest.mark.parametrize(
    ("october", "november"),
    [
        (WHOLE.format("100.00", "70.00"), "account,total\n1000,-110.00\n6100,80.00\n"),
        ("account,total\n6100,70.00\n6200,30.00\nTotal,100.00\n", "account,total\n6100,80.00\n"),
    ],
    ids=["it balanced", "it had a total"],
)
def test_a_file_that_is_cut_at_a_row_is_refused_until_it_is_accepted(books, october, november):
    heads = {OCTOBER: "unit,value\nA,1\n"}
    monthly(books, {OCTOBER: october, NOVEMBER: november}, heads, {"ignore_accounts": "1*"})
    assert problem(books).code == "file_cut_short"
    books.close(OCTOBER)
    (books.root / f"tb {OCTOBER}.csv").unlink()
    assert problem(books).code == "file_cut_short", "the ledger knows October's file"
    outcome = books.close(accept=("IT",), reason="Only the costs are exported now")
    assert outcome.status == "posted"
    assert "file_cut_short" in [each.code for each in outcome.warnings]
    assert books.close().status == "unchanged"


def test_movements_that_are_last_months_are_refused_unless_the_file_names_its_month(books):
    tb = "account,total\n6100,70.10\n6200,30.00\n"
    found = problem(monthly(books, {OCTOBER: tb, NOVEMBER: tb}))
    assert found.code == "file_copied"
    assert cost(monthly(books, tb, pools=offered(found.message, "dormant"))) == 100.10
    assert cost(monthly(books, f"Costs for November 2026\n{tb}")) == 100.10


def test_one_name_under_two_headings_needs_its_heading(books):
    tb = "account,total\nIncome,\nHosting,800.00\nTotal Income,800.00\n"
    tb += "Expenses,\nHosting,120.00\nRent,50.00\nTotal Expenses,170.00\n"
    found = problem(monthly(books, tb, pools={"accounts": {"IT": "Hosting"}}))
    assert (found.code, '"Expenses:Hosting"' in found.message) == (
        "account_under_two_headings",
        True,
    )
    assert cost(monthly(books, tb, pools={"accounts": {"IT": "Expenses:Hosting"}})) == 120


def test_a_formula_that_is_only_a_number_is_that_number(books):
    rows = [TOTALS, [NOVEMBER, "IT", "=1250.75"]]
    assert charged(books, pools=("p.xlsx", rows)) == [938.06, 312.69]
    assert openpyxl.load_workbook(books.root / "p.xlsx").active["C2"].data_type == "f"
    rows[1][2] = "=1250+1"
    assert codes(books, pools=("p.xlsx", rows)) == ["formula_not_calculated"]


def test_sktimes_total_is_a_subtotal(books):
    rows = [*MODEL, [NOVEMBER, "IT", "__total", 4]]
    assert charged(books, allocations=("a.csv", rows)) == [750, 250]


@pytest.mark.parametrize("title", ["Thousand Oaks Dental", "French Quarter Hotel", "Million Air"])
def test_a_name_states_no_scale_or_quarter(books, title):
    assert cost(monthly(books, f"{title}\naccount,total\n6100,70.00\n")) == 70


def test_percentages_come_to_100_or_say_that_they_need_not(books):
    heads = "unit,value\nA,45%\nB,30%\n"
    found = problem(monthly(books, heads=heads))
    assert (found.code, "75%" in found.message) == ("percentages_not_100", True)
    assert charges(monthly(books, heads=heads, driver=offered(found.message, "sum_to"))) == {
        "A": 720,
        "B": 480,
    }
    assert cost(monthly(books, heads="unit,value\nA,33.3%\nB,33.3%\nC,33.3%\n")) == 1200


@pytest.mark.parametrize("header", ["max", "Min", "Cap (USD)"])
def test_a_drivers_bounds_are_not_passed_over(books, header):
    assert (
        problem(monthly(books, heads=f"unit,value,{header}\nA,3,90\nB,1,\n")).code
        == "column_unread"
    )


def test_a_source_that_had_lines_and_has_none_is_late(books):
    books.month({"IT": (100, {"A": 60})}, OCTOBER).month({"IT": (100, {"A": 60})})
    text = (books.root / "tieout.toml").read_text()
    text = text.replace('"allocations/*.parquet"', '["allocations/*.parquet", "west.csv"]')
    save(books.root / "tieout.toml", text + '[stacks.default]\nsites = [{ site = "shares" }]')
    save(books.root / "west.csv", [LINES, [OCTOBER, "IT", "W", 40]])
    found = problem(books)
    assert (found.code, found.pool, "west.csv" in found.message) == ("source_late", "IT", True)
    save(books.root / "west.csv", [LINES, [OCTOBER, "IT", "W", 40], [NOVEMBER, "IT", "W", 0]])
    assert charges(books) == {"A": 100, "W": 0}


NAMED = "account,total\nHosting,70.00\nPremises,30.00\n"


@pytest.mark.parametrize(
    ("tables", "pools"),
    [
        ('[stacks.other]\npools = ["PROPERTI"]\ndriver = "heads"', {}),
        ('[pools.PROPERYT]\nsource = { unit = "Finance" }', {}),
        ('exclude = { unit = ["Finanse"] }', {}),
        ("", {"accounts": {"PROPERTY": ["Hosting", "Premisses"]}}),
        ("", {"ignore_rows": "Hostng"}),
    ],
    ids=["a stack's pool", "a pool", "a filter", "an account", "a row"],
)
def test_a_name_that_misses_a_key_by_a_letter_is_refused(books, tables, pools):
    pools = {"accounts": {"PROPERTY": ["Hosting", "Premises"]}} | pools
    monthly(books, NAMED, "unit,value\nFinance,3\nSales,1\n", pools, tables=tables)
    assert problem(books).code == "misspelt_name"


def test_a_short_word_or_a_number_is_no_slip(books):
    tables = 'exclude = { unit = ["BU-7", "East"] }'
    assert cost(monthly(books, heads="unit,value\nBU-1,3\nWest,1\nEasy,1\n", tables=tables)) == 1200
