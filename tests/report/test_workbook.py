"""The workbook, read back with another library than the one that wrote it."""

import math
from decimal import Decimal

import openpyxl
import pandas as pd
from openpyxl.utils.escape import unescape

import tieout
from tests.support.report_files import reported, sheet
from tieout.report import workbook
from tieout.report.contents import contents_of
from tieout.report.earlier_periods import ReadBudget
from tieout.report.sheets import Column, new_workbook
from tieout.report.subject import of_ledger

EXACT = "Exact figures, where Excel's 15 digits cannot hold them"


def written(books, **options):
    return reported(books, **options).path.with_suffix(".xlsx")


def added(rows, column, currency):
    return sum(Decimal(str(row[column] or 0)) for row in rows if row["Currency"] == currency)


def test_the_example_adds_up_again_in_each_currency(example):
    path = written(example)
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == [
        *("Summary", "By unit", "Units by pools", "Bridge", "Journal", "Checks", "Method"),
        "Evidence",
    ]
    assert book["Summary"]["D6"].number_format == "#,##0.00_);(#,##0.00)"

    totals = {"EUR": Decimal("164144.05"), "USD": Decimal("8832621.78")}
    for name, column in (("Summary", "Total"), ("Bridge", "Posted")):
        rows, sums = sheet(path, name)
        for currency, total in totals.items():
            assert added(rows, column, currency) == added(sums, column, currency) == total
    for line in sheet(path, "Bridge")[0]:
        steps = (Decimal(str(line[name])) for name in ("Model", "Reconciliation", "Rounding"))
        assert sum(steps) == Decimal(str(line["Posted"]))
    rows, sums = sheet(path, "Journal")
    assert (
        added(rows, "Debit", "USD") == added(rows, "Credit", "USD") == added(sums, "Debit", "USD")
    )
    last = len(rows) + 1
    formula = sheet(path, "Journal", formulas=True)[1][0]["Debit"]
    assert formula == f"=ROUND(SUMIF(B2:B{last},B{last + 2},I2:I{last}),2)"
    assert {row["Outcome"] for row in sheet(path, "Checks")[0]} == {"Passed"}


def test_journal_lines_carry_the_ledgers_references_after_a_restatement(books):
    books.month({"HR": (5, {"A": 5}), "IT": (7, {"A": 7})}).close()
    books.month({"HR": (6, {"A": 6}), "IT": (7, {"A": 7})})
    rows, _ = sheet(written(books, restate=True, reason="late bill"), "Journal")

    first, second = books.entries
    charges = [
        (row["Debit"] or -row["Credit"], row["Reference"])
        for row in rows
        if row["Kind"] == "Allocation"
    ]
    assert charges == [
        *((5, first.reference(1)), (7, first.reference(4))),
        *((-5, second.reference(1)), (6, second.reference(4))),
    ]


def test_the_journal_has_just_what_is_exported_corrections_of_earlier_months_included(books):
    books.month({"IT": (7, {"A": 7})}, "2026-10").close("2026-10")
    tieout.open(books.root).export("2026-10", "csv")
    books.month({"IT": (8, {"A": 8})}, "2026-10")
    books.close("2026-10", restate=True, reason="late bill", book_in="2026-11")
    rows, _ = sheet(written(books.month({"IT": (9, {"A": 4, "B": 5})})), "Journal")

    done = tieout.open(books.root).export("2026-11", "csv").new
    sent = pd.concat(pd.read_csv(books.root / "exports" / each.name) for each in done.files)
    assert {row["Reference"]: (row["Debit"] or 0) - (row["Credit"] or 0) for row in rows} == dict(
        zip(sent["ref"], sent["amount"], strict=True)
    )
    assert {row["For period"] for row in rows} == {"2026-10", "2026-11"}


def test_each_unit_has_its_year_to_date_from_the_start_of_the_fiscal_year(books):
    books.configure(top="year_starts = 10")
    for period, lines in {"2026-09": {"A": 100}, "2026-10": {"A": 3, "GONE": 20}}.items():
        books.month({"IT": (sum(lines.values()), lines)}, period).close(period)
    path = written(books.month({"HR": (1, {"A": 1}), "IT": (9, {"A": 4, "B": 5})}))

    rows, (total,) = sheet(path, "By unit")
    figures = ("November 2026", "October 2026", "Change", "Year to date")
    assert {row["Unit"]: [row[name] for name in figures] for row in rows} == {
        "A": [5, 3, 2, 8],
        "B": [5, 0, 5, 5],
        "GONE": [0, 20, -20, 20],
    }
    assert [total[name] for name in figures] == [10, 23, -13, 33]


def test_an_amount_of_more_than_fifteen_digits_is_marked_and_given_exactly(books):
    path = written(books.month({"BIG": ("999999999999999.99", {"A": 1e15}), "IT": (1, {"A": 1})}))
    (big, small), (total,) = sheet(path, "Summary")

    assert "Total: 999999999999999.99" in big[EXACT]
    assert small[EXACT] is None
    assert "Total: 1000000000000000.99" in total[EXACT]
    cells = openpyxl.load_workbook(path)["Summary"]
    assert (cells["D6"].fill.fill_type, cells["D7"].fill.fill_type) == ("solid", None)


def test_a_table_too_long_for_a_sheet_goes_on_in_the_next(books, tmp_path):
    books.month({"IT": (465, {f"U{n:02d}": n for n in range(1, 31)})}).close()
    ledger, path = books.project.ledger, tmp_path / "long.xlsx"
    subject = of_ledger(ledger.standing("2026-11"))
    workbook.write(contents_of(books.project, subject, ReadBudget(math.inf)), path, most_rows=25)

    assert max(each.max_row for each in openpyxl.load_workbook(path)) <= 25
    (first, (total, pointer)), (second, (rest,)) = sheet(path, "Bridge"), sheet(path, "Bridge 2")
    assert [row["Posted"] for row in first + second] == [*range(1, 31), 0]
    assert total["Posted"] + rest["Posted"] == 465
    assert pointer["Pool"] == "Continued on the sheet Bridge 2."


def test_text_too_long_for_a_cell_says_that_it_was_cut(books):
    rows, _ = sheet(written(books.month({"IT": (1, {"A": 1})}), reason="é" * 40_000), "Evidence")
    (reason,) = [row["Value"] for row in rows if row["Item"] == "Reason"]
    assert reason.endswith("Excel holds 32,767 of these 40,000 characters)")


def test_any_text_stays_that_text_in_its_own_column(tmp_path):
    texts = [
        "=1+1",
        "<r>a</r>",
        "a & <b>",
        " edges ",
        "two\nlines",
        "_x0041_",
        "a\x01\ufffeb",
        "😀",
    ]
    columns = [Column("Empty", 9, [None] * len(texts)), Column("Text", 9, texts)]
    with new_workbook(tmp_path / "a.xlsx", "A") as sheets:
        sheets.table("A", [*columns, Column("Count", 9, range(len(texts)), "count")])

    _, *rows = openpyxl.load_workbook(tmp_path / "a.xlsx", read_only=True)["A"].rows
    found = [(a.value, b.data_type, unescape(b.value), c.value) for a, b, c in rows]
    assert found == [(None, "s", each, n) for n, each in enumerate(texts)]
