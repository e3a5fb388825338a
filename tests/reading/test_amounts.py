import math
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reading.test_frames import lines as from_frame
from tests.support.saved_files import (
    FORMATS,
    LINES,
    NOVEMBER,
    TOTALS,
    cells,
    clean,
    read,
    reader,
    refusal,
    save,
)


def lines(*amounts):
    return [LINES, *([NOVEMBER, "IT", f"U{i}", amount] for i, amount in enumerate(amounts))]


def framed(amounts):
    frame = pd.DataFrame({"pool": "IT", "unit": range(len(amounts)), "amount": amounts})
    return from_frame(frame)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,234.56", 1234.56),
        ("1.234,56", 1234.56),
        ("1 234,56", 1234.56),
        ("1\xa0234,56", 1234.56),
        ("1\u202f234\u202f567", 1234567),
        ("1’234.56", 1234.56),
        ("12,34,567.89", 1234567.89),
        ("1,234,567", 1234567),
        ("1.234.567", 1234567),
        ("0,125", 0.125),
        ("1234,567", 1234.567),
        ("(17.31)", -17.31),
        ("17.31-", -17.31),
        ("−17.31", -17.31),
        ("+17.31", 17.31),
        ("$1,234.56", 1234.56),
        ("-$17.31", -17.31),
        (" $ (17.31) ", -17.31),
        ("($17.31)", -17.31),
        ("17,31 €", 17.31),
        ("USD 17.31", 17.31),
        ("Fr.50", 50),
        ("-", 0),
        (" $ -   ", 0),
        ("—", 0),
        ("1.2E+06", 1200000),
        ("1,2E+06", 1200000),
        ("1.234e3", 1234),
        (".5", 0.5),
        ("１２．５", 12.5),
        ("12.5%", 0.125),
    ],
)
def test_a_spelling_gives_its_value(tmp_path, text, value):
    assert clean(read(save(tmp_path / "a.csv", lines(text))), "amount") == [value]


@pytest.mark.parametrize(
    "text",
    [
        *["n/a", "about 12", "12 kg", "1.2M", "100²", "(-17.31)", "(17.31", "--5", "-17.31 CR"],
        *["1,23,4", "12,34.5", "1 23", "1.2.3", "2026-11", "$5 EUR", "#REF!", "1_000", "0x10"],
    ],
)
def test_what_is_not_a_number_is_refused_and_left_empty(tmp_path, text):
    table = read(save(tmp_path / "a.csv", lines("5", text)))
    assert refusal(table).startswith("a.csv, row 3: amount")
    assert table.problems[0].pool == "IT"
    assert cells(table, "amount") == [5, None]
    assert cells(table, "_unreadable") == [False, True]


def test_empty_and_infinite_amounts_are_passed_on_to_be_judged(tmp_path):
    table = read(save(tmp_path / "a.csv", lines("", " ", "NaN", "NA", "-inf")))
    assert clean(table, "amount") == [None, None, None, None, -math.inf]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_number_that_reads_both_ways_needs_the_setting(tmp_path, suffix):
    path = save(tmp_path / f"a.{suffix}", lines("1,234", "500"))
    assert 'decimal = "." or ","' in refusal(read(path))
    assert clean(read(path, decimal="."), "amount") == [1234, 500]
    assert clean(read(path, decimal=","), "amount") == [1.234, 500]


@pytest.mark.parametrize(("other", "value"), [("5.5", 1234), ("5,5", 1.234), ("1,000,000", 1234)])
def test_another_number_settles_the_mark(tmp_path, other, value):
    assert clean(read(save(tmp_path / "a.csv", lines("1,234", other))), "amount")[0] == value


@pytest.mark.parametrize("suffix", FORMATS)
def test_three_decimals_alone_need_the_setting_unless_the_currency_has_three(tmp_path, suffix):
    path = save(tmp_path / f"p.{suffix}", [TOTALS, [NOVEMBER, "IT", "7.004"]])
    assert "7004 with a decimal comma" in refusal(read(path, "pools"))
    assert clean(read(path, "pools", decimal="."), "total") == [7.004]
    assert clean(read(path, "pools", decimal=","), "total") == [7004]
    assert bool(read(path, "pools", currency="KWD").problems) == (suffix == "xlsx")


def test_three_decimals_are_usual_in_a_percentage_and_a_coefficient(tmp_path):
    assert clean(read(save(tmp_path / "a.csv", lines("33.333%"))), "amount") == [0.33333]
    text = "pool,identity,unit,coefficient,total\nIT,I,A,1.125,0\n"
    assert clean(read(save(tmp_path / "i.csv", text), "identities"), "coefficient") == [1.125]


def test_a_stray_mark_is_refused_rather_than_read_its_own_way(tmp_path):
    table = read(save(tmp_path / "a.csv", lines("10.50", "20.25", "1,23")))
    assert 'row 4: amount "1,23" needs a decimal comma' in refusal(table)
    table = read(save(tmp_path / "a.csv", lines("10.50")), decimal=",")
    assert 'the setting is decimal = ","' in refusal(table)


def test_each_period_has_its_own_mark_and_falls_back_on_the_files(tmp_path):
    rows = [TOTALS, ["2026-10", "IT", "5,5"], [NOVEMBER, "IT", "1.234"], ["2026-12", "IT", "5"]]
    path = save(tmp_path / "p.csv", rows)
    assert clean(read(path, "pools"), "total") == [1234]
    save(path, [*rows, ["2026-12", "HR", "7.25"]])
    assert clean(reader(path, "pools").read(["2026-10", "2026-12"]), "total") == [5.5, 5, 7.25]
    assert "decimal =" in refusal(read(path, "pools"))


@pytest.mark.parametrize(
    "text", ["4812599.9999999995", "0.30000000000000004", "0.10000000000000001"]
)
def test_a_float_printed_in_full_is_that_float(tmp_path, text):
    table = read(save(tmp_path / "a.csv", lines(text, "1")))
    assert table.rows["amount"].dtype == np.float64
    assert clean(table, "amount") == [float(text), 1]


@pytest.mark.parametrize(
    "text",
    ["1234567890123456.78", "99999999999999.9", "9007199254740993", "0.12345678901234567891"],
)
def test_a_long_exact_figure_keeps_every_digit(tmp_path, text):
    table = read(save(tmp_path / "a.csv", lines(text, "1.5", "")))
    assert table.rows["amount"].tolist() == [Decimal(text), 1.5, None]
    assert isinstance(table.rows["amount"][0], Decimal)


@settings(max_examples=20, deadline=None)
@given(st.lists(st.integers(-(10**19), 10**19), min_size=1, max_size=20), st.sampled_from(",. '"))
def test_cents_survive_any_grouping_at_any_size(cents, gap):
    exact = [Decimal(amount).scaleb(-2) for amount in cents]
    marks = str.maketrans({",": gap, ".": "," if gap == "." else "."})
    for texts in ([f"{d:,.2f}".translate(marks) for d in exact], [f"{d:.2f}" for d in exact]):
        assert [Decimal(str(amount)) for amount in clean(framed(texts), "amount")] == exact


@settings(max_examples=20, deadline=None)
@given(st.lists(st.floats(-1e11, 1e11), min_size=1, max_size=20))
def test_floats_survive_being_printed(floats):
    for form in ("{!r}", "{:.17g}", "{:.18e}"):
        amounts = clean(framed([*map(form.format, floats), "0.5"]), "amount")
        assert amounts == [*floats, 0.5]


@pytest.mark.parametrize("cell", [True, datetime(2026, 1, 2)])
def test_a_workbook_cell_of_another_type_is_not_an_amount(tmp_path, cell):
    assert "(cell D2)" in refusal(read(save(tmp_path / "a.xlsx", lines(cell))))


def test_a_dash_in_a_bound_is_not_taken_for_zero(tmp_path):
    path = save(tmp_path / "a.csv", [[*LINES, "max"], [NOVEMBER, "IT", "A", "5", "-"]])
    assert "max is a dash" in refusal(read(path))


def test_a_symbol_must_agree_with_the_rows_currency(tmp_path):
    rows = [[NOVEMBER, "A", "€5", "EUR"], [NOVEMBER, "B", "$6", "CAD"], [NOVEMBER, "C", "£7", ""]]
    path = save(tmp_path / "p.csv", [[*TOTALS, "currency"], *rows])
    assert clean(read(path, "pools", currency="GBP"), "total") == [5, 6, 7]
    assert 'row 4: total is written with "£", and the pool is in USD' in refusal(
        read(path, "pools")
    )


def test_percentages_do_not_mix_with_plain_numbers(tmp_path):
    assert clean(read(save(tmp_path / "a.csv", lines("25%", "75 %", "0"))), "amount")[1] == 0.75
    assert "row 3" in refusal(read(save(tmp_path / "a.csv", lines("25%", "75"))))


def test_many_faults_of_a_kind_are_counted(tmp_path):
    table = read(save(tmp_path / "a.csv", lines(*["tbd"] * 500)))
    (problem,) = table.problems
    assert (problem.code, problem.count) == ("not_a_number", 500)
    assert problem.message.endswith("499 more rows: 3, 4, 5, 6, 7, 8 and others.")
    assert table.rows["_unreadable"].all()
