"""The catalogue in docs/input-messages.md holds exactly the messages that these files give."""

import os
import re
import zipfile
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from tests.support.saved_files import LINES, NOVEMBER, TOTALS, read, save

MANUAL = Path(__file__).parents[2] / "docs" / "input-messages.md"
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
    "No file": ("pools.csv", None),
    "A glob that matches nothing": ("allocations/*.parquet", None),
    "An empty file": ("pools.csv", ""),
    "Another kind of file": ("pools.xls", "rows"),
    "A half-written parquet file": ("allocations.parquet", b"PAR1\0\0"),
    "A half-written workbook": ("pools.xlsx", b"PK\3\4" + bytes(4092)),
    "A half-written text file": ("pools.csv", POOLS + "\0" * 64),
    "A text file cut off": ("pools.csv", POOLS + "2026-11,IT"),
    "A Spark job still writing": ("allocations", marked("_temporary")),
    "A Delta table": ("allocations", marked("_delta_log")),
    "A locked workbook": ("pools.xlsx", b"\xd0\xcf\x11\xe0" + bytes(60)),
    "Too many rows": ("allocations.csv", ALLOCATIONS, {"max_rows": 1}),
    "Too large a file": ("pools.csv", huge),
    "Too large a workbook": ("pools.xlsx", overpacked),
    "Another encoding": ("pools.csv", (POOLS + "2026-11,Zürich,5\n").encode("cp1252")),
    "No such sheet": ("pools.xlsx", {"Oct": [TOTALS]}, {"sheet": "Nov"}),
    "Several sheets that fit": ("pools.xlsx", {"Draft": [TOTALS], "Final": [TOTALS]}),
    "A missing column": ("pools.csv", "Period,Pool,Total (USD)\n"),
    "A header nearly ours": ("pools.csv", "period,pool,total,Ccy\n2026-11,IT,5,EUR\n"),
    "No period column": ("pools.csv", "pool,total\n"),
    "A column twice": ("pools.csv", "period,pool,total,Total\n"),
    "An open quotation mark": ("pools.csv", POOLS + '2026-11,"IT,5\n'),
    "Quotation marks that swallow a row": (
        "pools.csv",
        'period,pool,memo,total\n2026-11,IT,"Pack,5\n2026-11,HR,24",7\n',
    ),
    "A number split at its comma": ("pools.csv", POOLS + "2026-11,IT,1,234.56\n"),
    "Too many cells": ("pools.csv", POOLS + "2026-11,IT,Europe,5\n"),
    "Two separators": ("pools.csv", POOLS + "2026-11;IT;5\n"),
    "A title with a scale": ("pools.csv", "USD in thousands\n" + POOLS + "2026-11,IT,5\n"),
    "A title of another month": ("tb.csv", "As at 31 October 2026\n" + LEDGER, EXTRACT),
    "A title that says year to date": ("tb.csv", "Year to date\n" + LEDGER, EXTRACT),
    "An unread side column": ("pools.csv", "period,pool,total,S/H\n2026-11,IT,5,H\n"),
    "A row of units": ("pools.csv", POOLS + ",,EUR\n2026-11,IT,5\n"),
    "Not a number": ("pools.csv", POOLS + "2026-11,IT,about 900\n"),
    "Not stored as a number": ("pools.xlsx", [TOTALS, [NOVEMBER, "IT", datetime(2026, 3, 1)]]),
    "A number that reads both ways": ("pools.csv", POOLS + '2026-11,IT,"1,234"\n'),
    "Two decimal marks": ("pools.csv", POOLS + '2026-11,IT,10.50\n2026-11,HR,"1,23"\n'),
    "A dash as a bound": ("pools.csv", "period,pool,total,max\n2026-11,IT,5,-\n"),
    "Another currency": ("pools.csv", POOLS + "2026-11,IT,€900\n", {"currency": "USD"}),
    "Two units in a pool": ("allocations.csv", ALLOCATIONS.replace("60.00", "60%")),
    "A percentage as a total": ("pools.csv", POOLS + "2026-11,IT,100%\n"),
    "A spreadsheet error": ("pools.xlsx", [TOTALS, [NOVEMBER, "IT", "#REF!"]]),
    "A formula never calculated": ("pools.xlsx", [TOTALS, [NOVEMBER, "IT", "=SUM(E1:E9)"]]),
    "Not a period": ("pools.csv", POOLS + "Q4,IT,5\n"),
    "A date as a number": ("pools.xlsx", [TOTALS, [46356, "IT", 5]]),
    "No period": ("pools.csv", POOLS + ",IT,5\n"),
    "Day or month": ("pools.csv", POOLS + "01/11/2026,IT,5\n"),
    "A date against the setting": ("pools.csv", POOLS + "30/11/2026,IT,5\n", {"date_order": "MDY"}),
    "A time that needs a zone": (
        "pools.parquet",
        [TOTALS, [datetime(2026, 10, 31, 23, tzinfo=UTC), "IT", 5]],
    ),
    "A month that became a day": ("pools.xlsx", without_a_year),
    "Another month's file": ("pools.csv", POOLS + "2026-10,IT,5\n", {"period": NOVEMBER}),
    "A key that became a date": ("pools.xlsx", [TOTALS, [NOVEMBER, date(2026, 3, 1), 5]]),
    "A key that lost digits": ("pools.xlsx", [TOTALS, [NOVEMBER, 12345678901234567890, 5]]),
    "A control character": ("pools.csv", POOLS + "2026-11,\x1b[1mIT,5\n"),
    "Not true or false": ("allocations.csv", [[*LINES, "fixed"], [NOVEMBER, "IT", "A", 5, "?"]]),
    "An unclear total row": ("allocations.csv", ALLOCATIONS + "2026-11,IT,Total,90.00\n"),
    "An extract without `figures`": ("tb.csv", LEDGER, EXTRACT | {"figures": None}),
    "No opening balances": (
        "tb.csv",
        LEDGER,
        EXTRACT | {"figures": "year_to_date", "year_starts": 1},
    ),
    "A pattern that nearly matches": ("tb.csv", LEDGER + "6200-20 Rent,5,\n", EXTRACT),
    "An account in a pool and ignored": ("tb.csv", LEDGER, EXTRACT | {"ignore_accounts": "*-10"}),
    "A parent account": ("tb.csv", LEDGER + "6101-10,550,\n6102-10,350,\n", EXTRACT),
    "An account in two pools": ("tb.csv", LEDGER + "6100-20,5.00,\n", EXTRACT),
    "A balance with no account": ("tb.csv", LEDGER + ",5.00,\n", EXTRACT),
    "An account with no balance": (
        "tb.csv",
        "account,total\n6100-10,\n",
        EXTRACT | {"columns": {}},
    ),
    "Credits with a sign": ("tb.csv", LEDGER + "6110-10,,-5.00\n", EXTRACT),
    "Accounts in two currencies": (
        "tb.csv",
        "Account,Debit,Credit,Currency\n6100-10,9,,USD\n6110-10,5,,EUR\n",
        EXTRACT,
    ),
    "Two copies of an extract": ("tb*.csv", two_copies, EXTRACT),
    "An extract in 32 bits": (
        "tb.parquet",
        [["Account", "Debit", "Credit"], ["6100-10", np.float32(9), None]],
        EXTRACT,
    ),
}
WARNINGS = {
    "A total row": ("allocations.csv", ALLOCATIONS + "2026-11,IT,Total,100.00\n"),
    "A name like a total": ("allocations.csv", ALLOCATIONS + "2026-11,IT,Total Rewards,7.00\n"),
    "A caption": ("allocations.csv", ALLOCATIONS + "End of report\n"),
    "A last number that may be cut": ("allocations.csv", ALLOCATIONS + "2026-11,IT,BU-3,48"),
    "A hidden row": ("pools.xlsx", hidden),
    "A pattern that matches nothing": ("tb.csv", LEDGER, EXTRACT),
    "Unmapped balances": ("tb.csv", LEDGER + "7-20,1,\n7000-10,12.50,\n7100-10,400.00,\n", EXTRACT),
}


def given_by(folder, name, content, settings=None):
    """The table read from a file with that content, or made by that function."""
    if callable(content):
        content(folder / name)
    elif content is not None:
        save(folder / name, content)
    kind = "allocations" if name.startswith("allocations") else "pools"
    return read(folder / name, kind, root=folder, **(settings or {}))


def catalogue(heading):
    section = MANUAL.read_text(encoding="utf-8").split(f"## {heading}\n")[1].split("\n#")[0]
    return dict(re.findall(r"^\| (.+?) \| `(.+)` \|$", section, re.MULTILINE))


def test_the_manual_lists_these_cases_and_no_others():
    assert list(catalogue("Refusals")) == list(REFUSALS)
    assert list(catalogue("Warnings")) == list(WARNINGS)


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_is_worded_as_the_manual_says(tmp_path, case):
    problems = given_by(tmp_path, *REFUSALS[case]).problems
    assert problems[0].message == catalogue("Refusals")[case]


@pytest.mark.parametrize("case", WARNINGS)
def test_a_warning_is_worded_as_the_manual_says(tmp_path, case):
    table = given_by(tmp_path, *WARNINGS[case])
    assert table.problems == ()
    assert [note.message for note in table.notes] == [catalogue("Warnings")[case]]
