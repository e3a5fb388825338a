"""Each fault in a file has its code, its place and a remedy, and every code is listed."""

import ast
import os
import re
import zipfile
from datetime import UTC, date, datetime

import numpy as np
import openpyxl
import pytest

from tests.support.projects import ROOT
from tests.support.saved_files import LINES, NOVEMBER, TOTALS, read, save
from tieout_expectations import codes
from tieout_expectations.on_inputs import ON_INPUTS

POOLS = "period,pool,total\n"
ALLOCATIONS = "period,pool,unit,amount\n2026-11,IT,BU-1,60.00\n2026-11,IT,BU-2,40.00\n"
LEDGER = "Account,Debit,Credit\n6100-10,900.00,\n"
EXTRACT = {
    "period": NOVEMBER,
    "figures": "movement",
    "columns": {"debit": "Debit", "credit": "Credit"},
    "accounts": {"IT": "61*", "FAC": "*-20"},
}


def huge(path):
    os.truncate(save(path, POOLS), 2**31 + 1)


def overpacked(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.infolist()[0].file_size = 1_500_000_000


def without_a_year(path):
    book = openpyxl.load_workbook(save(path, [TOTALS, [date(2026, 1, 27), "IT", 5]]))
    book.active["A2"].number_format = "d-mmm"
    book.save(path)


def hidden(path):
    book = openpyxl.load_workbook(save(path, [TOTALS, [NOVEMBER, "IT", 5]]))
    book.active.row_dimensions[2].hidden = True
    book.save(path)


def two_copies(path):
    for name in ("tb (1).csv", "tb.csv"):
        save(path.with_name(name), LEDGER)


def marked(marker):
    return lambda path: (path / marker).mkdir(parents=True)


REFUSALS = {
    "No file": ("file_missing", "pools.csv", None),
    "A glob that matches nothing": ("file_missing", "allocations/*.parquet", None),
    "An empty file": ("file_unfinished", "pools.csv", ""),
    "Another kind of file": ("file_unreadable", "pools.xls", "rows"),
    "A half-written parquet file": ("file_unfinished", "allocations.parquet", b"PAR1\0\0"),
    "A half-written workbook": ("file_unfinished", "pools.xlsx", b"PK\3\4" + bytes(4092)),
    "A half-written text file": ("file_unfinished", "pools.csv", POOLS + "\0" * 64),
    "A text file cut off": ("file_unfinished", "pools.csv", POOLS + "2026-11,IT"),
    "A Spark job still writing": ("file_unfinished", "allocations", marked("_temporary")),
    "A Delta table": ("file_unreadable", "allocations", marked("_delta_log")),
    "A locked workbook": ("file_unreadable", "pools.xlsx", b"\xd0\xcf\x11\xe0" + bytes(60)),
    "Too many rows": ("too_large", "allocations.csv", ALLOCATIONS, {"max_rows": 1}),
    "Too large a file": ("too_large", "pools.csv", huge),
    "Too large a workbook": ("too_large", "pools.xlsx", overpacked),
    "Another encoding": ("encoding", "pools.csv", (POOLS + "2026-11,Zürich,5\n").encode("cp1252")),
    "No such sheet": ("sheet_unclear", "pools.xlsx", {"Oct": [TOTALS]}, {"sheet": "Nov"}),
    "Several sheets that fit": (
        "sheet_unclear",
        "pools.xlsx",
        {"Draft": [TOTALS], "Final": [TOTALS]},
    ),
    "A missing column": ("column_missing", "pools.csv", "Period,Pool,Total (USD)\n"),
    "A header nearly ours": (
        "column_unread",
        "pools.csv",
        "period,pool,total,Ccy\n2026-11,IT,5,EUR\n",
    ),
    "No period column": ("column_missing", "pools.csv", "pool,total\n"),
    "A column twice": ("column_repeated", "pools.csv", "period,pool,total,Total\n"),
    "An open quotation mark": ("quotation_marks", "pools.csv", POOLS + '2026-11,"IT,5\n'),
    "Quotation marks that swallow a row": (
        "quotation_marks",
        "pools.csv",
        'period,pool,memo,total\n2026-11,IT,"Pack,5\n2026-11,HR,24",7\n',
    ),
    "A number split at its comma": ("row_misaligned", "pools.csv", POOLS + "2026-11,IT,1,234.56\n"),
    "Too many cells": ("row_misaligned", "pools.csv", POOLS + "2026-11,IT,Europe,5\n"),
    "Two separators": ("row_misaligned", "pools.csv", POOLS + "2026-11;IT;5\n"),
    "A title with a scale": (
        "scale_stated",
        "pools.csv",
        "USD in thousands\n" + POOLS + "2026-11,IT,5\n",
    ),
    "A title of another month": (
        "title_period",
        "tb.csv",
        "As at 31 October 2026\n" + LEDGER,
        EXTRACT,
    ),
    "A title that says year to date": ("span_stated", "tb.csv", "Year to date\n" + LEDGER, EXTRACT),
    "An unread side column": (
        "column_unread",
        "pools.csv",
        "period,pool,total,S/H\n2026-11,IT,5,H\n",
    ),
    "A row of units": ("row_misaligned", "pools.csv", POOLS + ",,EUR\n2026-11,IT,5\n"),
    "Not a number": ("not_a_number", "pools.csv", POOLS + "2026-11,IT,about 900\n"),
    "Not stored as a number": (
        "not_a_number",
        "pools.xlsx",
        [TOTALS, [NOVEMBER, "IT", datetime(2026, 3, 1)]],
    ),
    "A number that reads both ways": ("decimal_mark", "pools.csv", POOLS + '2026-11,IT,"1,234"\n'),
    "Two decimal marks": (
        "decimal_mark",
        "pools.csv",
        POOLS + '2026-11,IT,10.50\n2026-11,HR,"1,23"\n',
    ),
    "A dash as a bound": ("bad_cell", "pools.csv", "period,pool,total,max\n2026-11,IT,5,-\n"),
    "Another currency": (
        "other_currency",
        "pools.csv",
        POOLS + "2026-11,IT,€900\n",
        {"currency": "USD"},
    ),
    "Two units in a pool": ("percentage", "allocations.csv", ALLOCATIONS.replace("60.00", "60%")),
    "A percentage as a total": ("percentage", "pools.csv", POOLS + "2026-11,IT,100%\n"),
    "A spreadsheet error": ("spreadsheet_error", "pools.xlsx", [TOTALS, [NOVEMBER, "IT", "#REF!"]]),
    "A formula never calculated": (
        "formula_not_calculated",
        "pools.xlsx",
        [TOTALS, [NOVEMBER, "IT", "=SUM(E1:E9)"]],
    ),
    "Not a period": ("not_a_period", "pools.csv", POOLS + "Q4,IT,5\n"),
    "A date as a number": ("not_a_period", "pools.xlsx", [TOTALS, [46356, "IT", 5]]),
    "No period": ("period_empty", "pools.csv", POOLS + ",IT,5\n"),
    "Day or month": ("date_order", "pools.csv", POOLS + "01/11/2026,IT,5\n"),
    "A date against the setting": (
        "date_order",
        "pools.csv",
        POOLS + "30/11/2026,IT,5\n",
        {"date_order": "MDY"},
    ),
    "A time that needs a zone": (
        "timezone_needed",
        "pools.parquet",
        [TOTALS, [datetime(2026, 10, 31, 23, tzinfo=UTC), "IT", 5]],
    ),
    "A month that became a day": ("not_a_period", "pools.xlsx", without_a_year),
    "Another month's file": (
        "other_period",
        "pools.csv",
        POOLS + "2026-10,IT,5\n",
        {"period": NOVEMBER},
    ),
    "A key that became a date": (
        "bad_cell",
        "pools.xlsx",
        [TOTALS, [NOVEMBER, date(2026, 3, 1), 5]],
    ),
    "A key that lost digits": (
        "bad_cell",
        "pools.xlsx",
        [TOTALS, [NOVEMBER, 12345678901234567890, 5]],
    ),
    "A control character": ("bad_cell", "pools.csv", POOLS + "2026-11,\x1b[1mIT,5\n"),
    "Not true or false": (
        "bad_cell",
        "allocations.csv",
        [[*LINES, "fixed"], [NOVEMBER, "IT", "A", 5, "?"]],
    ),
    "An unclear total row": (
        "total_mismatch",
        "allocations.csv",
        ALLOCATIONS + "2026-11,IT,Total,90.00\n",
    ),
    "An extract without `figures`": (
        "figures_unstated",
        "tb.csv",
        LEDGER,
        EXTRACT | {"figures": None},
    ),
    "No opening balances": (
        "opening_balance_missing",
        "tb.csv",
        LEDGER,
        EXTRACT | {"figures": "year_to_date", "year_starts": 1},
    ),
    "A pattern that nearly matches": (
        "pattern_nearly_matches",
        "tb.csv",
        LEDGER + "6200-20 Rent,5,\n",
        EXTRACT,
    ),
    "An account in a pool and ignored": (
        "account_pooled_and_ignored",
        "tb.csv",
        LEDGER,
        EXTRACT | {"ignore_accounts": "*-10"},
    ),
    "A parent account": ("sum_of_rows", "tb.csv", LEDGER + "6101-10,550,\n6102-10,350,\n", EXTRACT),
    "An account in two pools": (
        "account_in_two_pools",
        "tb.csv",
        LEDGER + "6100-20,5.00,\n",
        EXTRACT,
    ),
    "A balance with no account": ("account_empty", "tb.csv", LEDGER + ",5.00,\n", EXTRACT),
    "An account with no balance": (
        "balance_empty",
        "tb.csv",
        "account,total\n6100-10,\n",
        EXTRACT | {"columns": {}},
    ),
    "Credits with a sign": ("credit_sign", "tb.csv", LEDGER + "6110-10,,-5.00\n", EXTRACT),
    "Accounts in two currencies": (
        "pool_mixed",
        "tb.csv",
        "Account,Debit,Credit,Currency\n6100-10,9,,USD\n6110-10,5,,EUR\n",
        EXTRACT,
    ),
    "Two copies of an extract": ("rows_duplicated", "tb*.csv", two_copies, EXTRACT),
    "An extract in 32 bits": (
        "float32_amounts",
        "tb.parquet",
        [["Account", "Debit", "Credit"], ["6100-10", np.float32(9), None]],
        EXTRACT,
    ),
}
WARNINGS = {
    "A last number that may be cut": (
        "last_figure_short",
        "allocations.csv",
        ALLOCATIONS + "2026-11,IT,BU-3,48",
    ),
    "A hidden row": ("hidden_row", "pools.xlsx", hidden),
    "A pattern that matches nothing": ("pattern_matches_nothing", "tb.csv", LEDGER, EXTRACT),
    "Unmapped balances": (
        "account_unmapped",
        "tb.csv",
        LEDGER + "7-20,1,\n7000-10,12.50,\n7100-10,400.00,\n",
        EXTRACT,
    ),
}


def given_by(folder, name, content, settings=None):
    """The table read from a file with that content, or made by that function."""
    if callable(content):
        content(folder / name)
    elif content is not None:
        save(folder / name, content)
    kind = "allocations" if name.startswith("allocations") else "pools"
    return read(folder / name, kind, root=folder, **(settings or {}))


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_has_its_code_its_file_and_a_remedy(tmp_path, case):
    code, name, *rest = REFUSALS[case]
    problem = given_by(tmp_path, name, *rest).problems[0]
    assert problem.code == code
    assert name.replace("*.csv", ".csv") in problem.message
    assert re.search(r"\. [A-Z\[]", problem.message), "a second sentence gives the remedy"


@pytest.mark.parametrize("case", WARNINGS)
def test_a_warning_has_its_code_and_its_file(tmp_path, case):
    code, name, *rest = WARNINGS[case]
    table = given_by(tmp_path, name, *rest)
    assert (table.problems, [note.code for note in table.notes]) == ((), [code])
    assert table.notes[0].message.startswith(name)


def calls():
    """Each call in the source, with the name of what it calls."""
    for package in ("tieout", "flows", "expectations", "transforms"):
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Call):
                    yield package, ast.unparse(node.func).rpartition(".")[2], node


def test_every_code_that_the_source_gives_is_listed():
    given = {code for code, *_ in [*REFUSALS.values(), *WARNINGS.values()]}
    takes_a_code = ("UnreadableFile", "RowFault", "BadCell", "about_pools", "problems_from")
    for _, name, call in calls():
        values = [each.value for each in call.keywords if each.arg == "code"]
        values += call.args[1:3] if name in takes_a_code else []
        given |= {each.value for each in values if isinstance(each, ast.Constant)}
    used = {each for each in given if re.fullmatch(r"\w+", each)}
    listed = {code for name, table in vars(codes).items() if name.isupper() for code in table}
    assert used - {each.name for each in ON_INPUTS} <= listed
    assert {code for code, *_ in WARNINGS.values()} <= codes.ROW_WARNINGS.keys()


def test_no_problem_is_made_without_a_code():
    """What an expectation finds gets its name, and so does what the arithmetic refuses."""
    uncoded = [
        ast.unparse(call)
        for package, name, call in calls()
        if package in ("tieout", "flows") and name in ("Problem", "Refused")
        if name == "Problem" or isinstance(call.args[0], ast.Constant | ast.JoinedStr)
        if "code" not in [each.arg for each in call.keywords]
    ]
    assert uncoded == []
