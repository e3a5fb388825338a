"""Text files and workbooks: their shapes, headers and keys."""

import unicodedata
import zipfile
from datetime import date

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from tests.support.saved_files import (
    FORMATS,
    LINES,
    NOVEMBER,
    TOTALS,
    clean,
    read,
    refusal,
    save,
    warning,
)
from tieout_transforms.inputs.tables import row_location

PLAIN = "period,pool,unit,amount\n2026-11,IT,Zürich,1380.25\n2026-11,IT,0070,-17.31\n"
EXPECTED = [("IT", "Zürich", 1380.25), ("IT", "0070", -17.31)]
HEADER, FIRST, SECOND = PLAIN.splitlines(keepends=True)
ROWS = [LINES, *([NOVEMBER, *row] for row in EXPECTED)]

SAVED_AGAIN = {
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "byte-order mark": "\ufeff" + PLAIN,
    "windows line ends": PLAIN.replace("\n", "\r\n"),
    "old mac line ends": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "title rows": 'Allocations; "final", v2\n\nPeriod:,2026-11\n' + PLAIN,
    "excel's separator line": "sep=;\n" + PLAIN.replace(",", ";"),
    "empty rows": HEADER + "\n" + FIRST + "  \n,,,\n" + SECOND + "\n\n",
    "header in capitals and spaces": " PERIOD ,Pool\xa0,UNIT, Amount\n" + FIRST + SECOND,
    "spaces around cells": PLAIN.replace(",", " , "),
    "quoted": '"' + PLAIN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "empty last column": PLAIN.replace("\n", ",\n"),
    "separator after each row": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "remark beside the table": HEADER.replace("\n", ",\n") + FIRST.replace("\n", ",ok\n") + SECOND,
    "two files joined": HEADER + FIRST + HEADER + SECOND,
    "footer": PLAIN + "End of report\n",
    "accents as macos stores them": unicodedata.normalize("NFD", PLAIN),
    "zeros protected from excel": PLAIN.replace("0070", '="0070"'),
    "padding": PLAIN.replace("0070", "\u200b0070\0"),
}


@pytest.mark.parametrize("text", SAVED_AGAIN.values(), ids=SAVED_AGAIN)
def test_an_ordinary_file_reads_as_the_clean_one(tmp_path, text):
    assert clean(read(save(tmp_path / "a.CSV", text)), "pool", "unit", "amount") == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(tmp_path, encoding):
    path = save(tmp_path / "a.csv", PLAIN.encode(encoding))
    assert "encoding =" in refusal(read(path))
    assert clean(read(path, encoding=encoding), "pool", "unit", "amount") == EXPECTED


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path, suffix):
    rows = [["Two\nlines"], [], [None, *LINES], [None, *ROWS[1]], [], [None, *ROWS[2]]]
    table = read(save(tmp_path / f"a.{suffix}", rows))
    assert clean(table, "_row") == [4, 6]
    assert row_location(table.rows, 1) == f"a.{suffix}, row 6"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + "2026-11,IT,A,1,234.56\n", "split at its comma"),
        (HEADER.replace("\n", ",\n") + "2026-11,IT,A,1,234.56\n", "split at its comma"),
        (HEADER.replace("\n", ",note\n") + "2026-11,IT,A,12,5,\n", "split at its comma"),
        ("period,pool,amount,unit\n2026-11,IT,5,Sales, North\n", "5 cells and the header has 4"),
        ("id," + HEADER + "1;2026-11;IT;A;5\n", "separated by semicolons"),
        (PLAIN + "2026-11 IT B 5\n", "is not a month"),
        (HEADER.replace("\n", ",note\n") + '2026-11,IT,A,5,"see\n' + FIRST, "quotation mark"),
        (PLAIN + "2026-11,I", "cut off"),
        (PLAIN + "\0" * 100, "half-written"),
    ],
)
def test_a_row_that_would_be_misread_or_lost_stops_every_pool(tmp_path, text, words):
    table = read(save(tmp_path / "a.csv", text))
    assert words in refusal(table)
    assert table.problems[0].pool is None


def test_a_file_that_stops_inside_its_last_number_is_doubted(tmp_path):
    assert "cut off" in warning(read(save(tmp_path / "a.csv", PLAIN + "2026-11,IT,B,481")))
    assert read(save(tmp_path / "a.csv", PLAIN + "2026-11,IT,B,481\n")).notes == ()


@pytest.mark.parametrize("suffix", FORMATS)
def test_keys_stay_as_typed(tmp_path, suffix):
    keys = ["0070", "070", "70", "70.0", "NA", "None", "nan", "NULL", "it", "IT", "*", "1E5", "㎡"]
    rows = [LINES, *([NOVEMBER, "IT", key, 1] for key in [*keys, None])]
    assert clean(read(save(tmp_path / f"a.{suffix}", rows)), "unit") == [*keys, None]


@pytest.mark.parametrize("suffix", FORMATS)
def test_spellings_of_one_key_are_one_category(tmp_path, suffix):
    rows = [LINES, *([NOVEMBER, pool, "A", 1] for pool in ["Zürich", " Zu\u0308rich\xa0"])]
    table = read(save(tmp_path / f"a.{suffix}", [*rows, ["2026-10", "Bern", "A", 1]]))
    assert table.rows["pool"].cat.categories.tolist() == ["Zürich"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_optional_columns_are_matched_loosely_and_others_left(tmp_path, suffix):
    header = [*LINES, "MAX", "Model Version ", "Fixed", "comment"]
    rows = [header, [*ROWS[1], 9, "v2", "Yes", "x"], [*ROWS[2], None, "v2", None, "y"]]
    table = read(save(tmp_path / f"a.{suffix}", rows))
    assert clean(table, "max", "model_version", "fixed") == [(9, "v2", True), (None, "v2", False)]
    assert "comment" not in table.rows
    assert table.notes == ()


@pytest.mark.parametrize("header", ["Ccy", "curency"])
def test_a_misspelt_optional_header_is_pointed_out(tmp_path, header):
    path = save(tmp_path / "p.csv", [[*TOTALS, header], [NOVEMBER, "IT", 5, "EUR"]])
    assert "looks like currency" in refusal(read(path, "pools"))
    assert read(path, "pools", ignore_columns=[header]).problems == ()
    assert clean(read(path, "pools", columns={"currency": header}), "currency") == ["EUR"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_inputs_own_column_names(tmp_path, suffix):
    rows = [["Month", "Account", "Total", "Balance", "Unit"], [NOVEMBER, "IT", 1, 2, "each"]]
    path = save(tmp_path / f"p.{suffix}", rows)
    columns = {"period": "month", "pool": "Account", "total": "Balance"}
    table = read(path, "pools", columns=columns, ignore_columns="Unit")
    assert clean(table, "pool", "total") == [("IT", 2)]
    assert not {"account", "unit"} & set(table.rows)
    assert '"Ccy"' in refusal(read(path, "pools", columns={**columns, "currency": "Ccy"}))


def test_two_headers_for_one_column_are_refused_unless_one_is_named(tmp_path):
    path = save(tmp_path / "a.csv", [[*LINES, "Amount"], [*ROWS[1], 7]])
    assert "could each be amount" in refusal(read(path))
    assert clean(read(path, columns={"amount": "Amount"}), "amount") == [7]


def test_a_workbooks_numbers_as_keys_are_what_it_shows(tmp_path):
    rows = [LINES, *([NOVEMBER, "IT", key, 1] for key in [70, 70.0, 1.5, 70, 12345])]
    book = openpyxl.load_workbook(save(tmp_path / "a.xlsx", rows))
    book.active["C5"].number_format, book.active["C6"].number_format = "0000", r"000\-000"
    book.save(tmp_path / "a.xlsx")
    assert clean(read(tmp_path / "a.xlsx"), "unit") == ["70", "70", "1.5", "0070", "012-345"]


@pytest.mark.parametrize("key", [date(2026, 3, 1), 1234567890123456789, "#N/A"])
def test_a_key_that_excel_has_destroyed_is_refused(tmp_path, key):
    path = save(tmp_path / "a.xlsx", [LINES, [NOVEMBER, "IT", key, 1]])
    assert refusal(read(path)).startswith("a.xlsx, row 2 (cell C2): unit")


def test_the_sheet_is_the_named_one_or_the_only_one_that_fits(tmp_path):
    path = save(tmp_path / "a.xlsx", {"Notes": [["Read me"]], "Nov": ROWS})
    assert clean(read(path), "_source") == ["a.xlsx, sheet Nov"] * 2
    save(path, {"Draft": ROWS, "Final": ROWS[:2]})
    assert "sheet =" in refusal(read(path))
    assert clean(read(path, sheet="final"), "unit") == ["Zürich"]
    save(path, {"Allocations": ROWS, "Actuals": ROWS[:2]})
    assert clean(read(path, "actuals"), "unit") == ["Zürich"]


def formula_book(path, *stored):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, LINES)
        sheet.write_row(1, 0, [NOVEMBER, "IT", "A"])
        sheet.write_formula(1, 3, "=2+3", None, *stored)
    return path


def rewritten(path, member, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[member]
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data.replace(old, new) if name == member else data)
    return path


def test_a_formula_is_read_only_by_a_result_that_was_calculated(tmp_path):
    path = tmp_path / "a.xlsx"
    assert clean(read(formula_book(path, 5)), "amount") == [5]
    assert "#DIV/0!" in refusal(read(formula_book(path, "#DIV/0!")))
    assert "no stored result" in refusal(read(save(path, [LINES, [NOVEMBER, "IT", "A", "=2+3"]])))
    assert "no stored result" in refusal(read(formula_book(path)))
    as_excel_saves_it = rewritten(path, "xl/workbook.xml", b' fullCalcOnLoad="1"', b"")
    assert clean(read(as_excel_saves_it), "amount") == [0]


def test_rows_beyond_a_sheets_recorded_size_are_read(tmp_path):
    path = rewritten(
        save(tmp_path / "a.xlsx", ROWS), "xl/worksheets/sheet1.xml", b"A1:D3", b"A1:D2"
    )
    assert clean(read(path), "pool", "unit", "amount") == EXPECTED


def test_merged_keys_cover_their_rows_and_merged_amounts_do_not(tmp_path):
    path = tmp_path / "a.xlsx"
    pd.DataFrame(ROWS[1:], columns=LINES).set_index(LINES[:3]).to_excel(path)
    assert clean(read(path), "pool", "unit", "amount") == EXPECTED
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("D2:D3")
    book.save(path)
    assert clean(read(path), "amount") == [1380.25, None]
