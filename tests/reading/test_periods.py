from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import openpyxl
import pandas as pd
import pytest

from tests.support.saved_files import (
    FORMATS,
    NOVEMBER,
    TOTALS,
    cells,
    clean,
    read,
    reader,
    refusal,
    save,
)


def totals(*periods):
    return [TOTALS, *([period, f"P{i}", 5] for i, period in enumerate(periods))]


@pytest.mark.parametrize(
    "text",
    [
        *["2026-11", "202611", "2026/11", "2026.11", "2026M11", "11/2026", "11.2026", " 2026–11 "],
        *["Nov-26", "NOV-2026", "November 2026", "Nov. 2026", "Nov '26", "2026-Nov", "2026年11月"],
        *["2026-11-30", "20261130", "2026/11/1", "30/11/2026", "11/30/2026", "30.11.2026"],
        *["11/11/2026", "11/30/26", "1-Nov-26", "1st November 2026", "November 1, 2026"],
        *["2026-11-30 23:59:59", "2026-11-01T00:00:00.000Z", "11/30/2026 11:59 PM"],
        "Monday, November 30, 2026",
    ],
)
def test_a_spelling_gives_its_month(tmp_path, text):
    assert clean(read(save(tmp_path / "p.csv", totals(text)), "pools"), "period") == [NOVEMBER]


@pytest.mark.parametrize(
    "text",
    ["2026-13", "2026.1", "2026", "Nov", "26-Nov", "11/26", "2026-11-31", "2026-Q4"],
)
def test_what_names_no_one_month_is_refused_in_every_period(tmp_path, text):
    path = save(tmp_path / "p.csv", totals(text))
    table = reader(path, "pools").read(["2020-01"])
    assert "is not a month or a date" in refusal(table)
    assert (cells(table, "period"), cells(table, "_unreadable")) == ([None], [True])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
@pytest.mark.parametrize("cell", [202611, 202611.0, date(2026, 11, 30), datetime(2026, 11, 1, 9)])
def test_typed_cells(tmp_path, suffix, cell):
    table = read(save(tmp_path / f"p.{suffix}", totals(cell)), "pools")
    assert clean(table, "period") == [NOVEMBER]


@pytest.mark.parametrize("suffix", FORMATS)
def test_day_and_month_come_from_the_setting_or_from_another_date(tmp_path, suffix):
    path = save(tmp_path / f"p.{suffix}", totals("01/11/2026"))
    assert "could be in 2026-01 or 2026-11" in refusal(read(path, "pools"))
    assert reader(path, "pools", date_order="DMY").periods() == [NOVEMBER]
    assert reader(path, "pools", date_order="MDY").periods() == ["2026-01"]
    save(path, totals("01/11/2026", "31/10/2026"))
    assert clean(read(path, "pools"), "pool") == ["P0"]
    assert 'not a date under date_order = "MDY"' in refusal(read(path, "pools", date_order="MDY"))


def test_dates_that_contradict_each_other_settle_nothing(tmp_path):
    path = save(tmp_path / "p.csv", totals("01/11/2026", "31/10/2026", "10/31/2026"))
    assert "row 2" in refusal(read(path, "pools"))


def test_a_two_digit_year_may_come_first(tmp_path):
    assert "2026-11 or 2030-11" in refusal(
        read(save(tmp_path / "p.csv", totals("30/11/26")), "pools")
    )


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("p.parquet", datetime(2026, 10, 31, 13, 30, tzinfo=UTC)),
        ("p.csv", "2026-10-31T13:30:00Z"),
        ("p.csv", "2026-10-31 09:30:00-04"),
    ],
)
def test_a_timestamp_with_a_zone_is_read_in_the_projects(tmp_path, name, cell):
    path = save(tmp_path / name, totals(cell))
    assert "State the business's" in refusal(read(path, "pools"))
    assert reader(path, "pools", timezone="UTC").periods() == ["2026-10"]
    assert clean(read(path, "pools", timezone="Pacific/Auckland"), "period") == [NOVEMBER]


@pytest.mark.parametrize("zone", [None, "America/New_York", "Pacific/Auckland"])
@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("p.parquet", datetime(2026, 11, 1, tzinfo=UTC)),
        ("p.parquet", datetime(2026, 11, 1, tzinfo=ZoneInfo("Asia/Tokyo"))),
        ("p.csv", "2026-11-01T00:00:00.000+05:30"),
        ("p.xlsx", "2026-11-01 00:00 UTC"),
    ],
)
def test_midnight_on_the_first_as_written_is_that_month_anywhere(tmp_path, name, cell, zone):
    path = save(tmp_path / name, totals(cell))
    assert clean(read(path, "pools", timezone=zone), "period") == [NOVEMBER]


def test_a_time_needs_a_zone_only_where_its_month_depends_on_one(tmp_path):
    path = save(tmp_path / "p.csv", totals("2026-11-30T23:59:59-06:00"))
    assert "timezone =" in refusal(read(path, "pools"))
    assert clean(read(path, "pools", timezone="America/Chicago"), "period") == [NOVEMBER]
    for cell in ("2026-11-15T23:00:00Z", "2026-11-01T05:00:00Z", "2026-11-30T23:59:59Z"):
        assert clean(read(save(path, totals(cell)), "pools"), "period") == [NOVEMBER]


@pytest.mark.parametrize(("frequency", "found"), [("M", [NOVEMBER]), ("D", [NOVEMBER]), ("Q", [])])
def test_pandas_periods(tmp_path, frequency, found):
    period = pd.PeriodIndex(["2026-11-05"], freq=frequency)
    pd.DataFrame({"period": period, "pool": "IT", "total": 5}).to_parquet(tmp_path / "p.parquet")
    assert reader(tmp_path / "p.parquet", "pools").periods() == found
    assert bool(read(tmp_path / "p.parquet", "pools").problems) == (not found)


def test_a_month_that_excel_took_for_a_day_is_refused(tmp_path):
    path = save(tmp_path / "p.xlsx", totals(date(2026, 1, 27), date(2026, 11, 26)))
    book = openpyxl.load_workbook(path)
    book.active["A2"].number_format = book.active["A3"].number_format = "d-mmm"
    book.save(path)
    assert "row 2 (cell A2): period is the date 2026-01-27" in refusal(read(path, "pools"))


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_empty_period_is_refused_where_it_is_required(tmp_path, suffix):
    table = read(save(tmp_path / f"p.{suffix}", totals(NOVEMBER, None)), "pools")
    assert "period is empty" in refusal(table)


@pytest.mark.parametrize("suffix", FORMATS)
def test_rows_without_their_optional_period_apply_to_every_period(tmp_path, suffix):
    rows = [
        ["period", "pool", "identity", "unit", "coefficient", "total"],
        *([period, "IT", "x", unit, 1, 0] for period, unit in [(None, "A"), ("2026-10", "B")]),
    ]
    path = save(tmp_path / f"i.{suffix}", rows)
    assert clean(read(path, "identities"), "period", "unit") == [(None, "A")]
    assert reader(path, "identities").missing(NOVEMBER) is None
    save(path, [row[1:] for row in rows])
    assert clean(read(path, "identities"), "unit") == ["A", "B"]


def test_a_units_dates_are_periods(tmp_path):
    path = save(tmp_path / "u.csv", "Unit,From,Until\nA,Jan-26,\nB,,2026-06-30\n")
    assert clean(read(path, "units"), "from", "until") == [("2026-01", None), (None, "2026-06")]
