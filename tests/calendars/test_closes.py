"""Closing by fiscal periods: reading, year-to-date balances, locks, dates and the schedule."""

from datetime import UTC, date, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import tieout
from tests.support.projects import ACCOUNTS, said
from tests.support.saved_files import FORMATS, save
from tieout_flows.cli import app
from tieout_flows.schedule.agenda import Agenda
from tieout_flows.schedule.timetable import Timetable

RETAIL = ["calendar", "2023", "2027", "--pattern", "4-5-4", "--year-ends", "1", "--adjustment"]
NAMES = {"2026-P09": "Oct-26; 009.2026", "2026-P10": "Nov-26;2026-10"}
"""2026-P08 ends on 3 October, P09 on 31 October and P10 on 28 November."""
EXTRACT = 'path = "tb {period}.csv"\nfigures = "year_to_date"\naccounts = { IT = "61*" }'


@pytest.fixture(scope="module")
def calendar():
    header, *rows = (
        line.split(",") for line in CliRunner().invoke(app, RETAIL).stdout.splitlines()
    )
    return [[*header, "names"], *([*row, NAMES.get(row[0])] for row in rows)]


@pytest.fixture
def project(books, calendar):
    def write(pools='path = "pools.csv"', tables="", top="", calendar=calendar, suffix="csv"):
        save(books.root / f"calendar.{suffix}", calendar)
        save(books.root / "heads.csv", [["unit", "value"], ["A", 1], ["B", 3]])
        save(
            books.root / "tieout.toml",
            f'currency = "USD"\n{top}\n{ACCOUNTS}\n[drivers]\nheads = "heads.csv"\n'
            f'[stacks.default]\ndriver = "heads"\n[inputs]\ncalendar = "calendar.{suffix}"\n'
            f"[inputs.pools]\n{pools}\n{tables}",
        )
        return books

    return write


def totals(books, *rows, name="pools.csv"):
    save(books.root / name, [["period", "pool", "total"], *([at, "IT", x] for at, x in rows)])
    return books


def total(result):
    assert result.status != "refused", said(result.problems)
    return result.pools["total_minor"].item() / 100


@pytest.mark.parametrize("suffix", FORMATS)
def test_dates_fall_in_their_periods_and_names_count_only_if_listed(project, suffix):
    books = project(suffix=suffix)
    rows = [("2026-10-03", 1), ("31/10/2026", 2), ("nov-26", 3), ("2026-p13", 4), ("2031-01-05", 5)]
    totals(books, *rows, ("2026-P11", 6))
    assert [total(books.preview(f"2026-P{n:02d}")) for n in (8, 9, 10, 13, 11)] == [1, 2, 3, 4, 6]
    assert total(totals(books, ("2026-10", 7)).preview("2026-P10")) == 7
    for month in ("2026-11", "Dec-26", "202611", "011.2026"):
        refusal = said(totals(books, (month, 1)).preview("2026-P10").problems)
        assert "pools.csv, row 2" in refusal and "`names` in the calendar" in refusal


def test_a_timestamp_that_the_zone_could_move_to_another_period_needs_the_zone(project):
    late = ("2026-10-03T23:30:00-05:00", 1)
    assert "time zone" in said(totals(project(), late).preview("2026-P08").problems)
    assert total(project(top='timezone = "America/Chicago"').preview("2026-P08")) == 1
    assert total(project(top='timezone = "UTC"').preview("2026-P09")) == 1


def test_a_path_may_name_a_period_either_way_and_its_titles_must_agree(project):
    books = project('path = "tb {period}.csv"')

    def closed(title):
        save(books.root / "tb Oct-26.csv", [[title], ["pool", "total"], ["IT", 5]])
        return books.preview("2026-P09")

    for title in ("4 October 2026 to 31 October 2026", "Period 009.2026", "November 2026"):
        assert total(closed(title)) == 5
    for title in (
        "As at 3 October 2026",
        "1 October 2026 to 31 October 2026",
        "Nov-26",
        "2026-P08",
    ):
        assert "the figures are read as those of 2026-P09" in said(closed(title).problems)


def test_year_to_date_goes_by_number_and_a_year_starts_from_nothing(project):
    books = project(EXTRACT)
    balances = {"2026-P11": 900, "2026-P12": 1000, "2026-P13": 1040, "2027-P01": 70}
    for period, balance in balances.items():
        title = ["As at 30 January 2027"] if period in ("2026-P12", "2026-P13") else []
        save(books.root / f"tb {period}.csv", [title, ["account", "total"], ["6100", balance]])
    assert [total(books.close(period)) for period in list(balances)[1:]] == [100, 40, 70]
    save(books.root / "tb 2026-P12.csv", [["account", "total"], ["6100", 1010]])
    restated = books.close("2026-P12", restate=True, reason="late invoice")
    assert "tieout close 2026-P13 --restate" in said(restated.warnings)


def test_locks_and_ranges_go_by_number_and_an_adjustment_is_reached_by_name(project):
    periods = ["2026-P11", "2026-P12", "2026-P13", "2027-P01"]
    books = totals(project(), *zip(periods, (100, 101, 9000, 102), strict=True))
    opened = tieout.open(books.root)
    assert [each.period for each in opened.backfill("2026-P11", "2027-P01")] == [
        *periods[:2],
        periods[3],
    ]
    assert not opened.lock("2026-P12").warnings
    adjusted = opened.close("2026-P13")
    assert (adjusted.entry.dated, adjusted.warnings) == (date(2027, 1, 30), ())
    assert [each.period for each in opened.show()] == periods
    opened.lock("2027-P01")
    opened.unlock("2027-P01", reason="reopened")
    assert opened.project.ledger.history().locked_through == "2026-P13"
    reversal = opened.reverse("2026-P11", reason="wrong", book_in="2027-P01")
    assert reversal.dated == date(2027, 2, 27)
    file = opened.export("2026-P12", "csv").new
    assert set(pd.read_csv(file.folder / file.files[0].name)["date"]) == {"2027-01-30"}
    assert "2026-P13" in (books.root / "reports/index.html").read_text()
    assert {each.result for each in opened.verify().reperformed} == {"same"}


def test_an_edited_calendar_redates_nothing_and_is_refused(project, calendar):
    books = totals(project(), ("2026-P08", 1), ("2026-P10", 2))
    opened = tieout.open(books.root)
    opened.close("2026-P08")
    moved = {"2026-10-03": "2026-10-04", "2026-10-04": "2026-10-05"}
    project(calendar=[[moved.get(cell, cell) for cell in row] for row in calendar])
    with pytest.raises(
        tieout.Refused, match="2026-P08 was posted as 2026-08-30 to 2026-10-03, and"
    ):
        opened.close("2026-P10")
    assert books.entries[0].dated == date(2026, 10, 3)


def test_months_that_were_posted_stay_and_their_days_are_not_charged_again(project, books):
    books.month({"IT": (5, {"A": 5})}, "2026-10").close("2026-10")
    opened = tieout.open(totals(project(), ("2026-P09", 1), ("2026-P10", 2)).root)
    with pytest.raises(tieout.Refused, match="shares days with 2026-P09"):
        opened.close("2026-P09")
    assert opened.close("2026-P10").status == "posted"
    assert [each.period for each in opened.show()] == ["2026-10", "2026-P10"]
    assert opened.report("2026-10").page.exists()
    opened.reverse("2026-10", reason="by periods now")
    assert opened.close("2026-P09").status == "posted"


@pytest.mark.parametrize(
    ("row", "told"),
    [
        (
            ["2026-P02", "2026-02-03", "2026-02-28"],
            "row 3: 2026-P02 starts on 2026-02-03, which leaves a gap",
        ),
        (["2026-P02", "2026-01-31", "2026-02-28"], "which overlaps 2026-P01.*`adjustment`"),
        (["2026-P01", "2026-02-01", "2026-02-28"], "already given at calendar.csv, row 2"),
        (["2026-P02", "2026-02-28", "2026-02-01"], "an `end` that is not before it"),
        (["2026-P02", "2026-02", "2026-02-28"], "is not a day"),
        (["2026-P02", "01/02/2026", "2026-02-28"], "date_order"),
        (["2026-02", "2026-02-01", "2026-02-28"], "as in 2026-P11"),
        (["2026-P17", "2026-02-01", "2026-02-28"], "row 3"),
        (["2026-P13", "2026-02-01", "2026-02-01", "true"], "give it days of an ordinary one"),
        (["2026-P02", "2026-02-01", "2026-02-28", None, "jan"], "would name both"),
    ],
)
def test_a_faulty_calendar_is_refused(project, row, told):
    rows = [
        ["period", "start", "end", "adjustment", "names"],
        ["2026-P01", "2026-01-01", "2026-01-31", None, "Jan"],
        row,
    ]
    with pytest.raises(tieout.Refused, match=told):
        project(calendar=rows).close("2026-P01")


@pytest.mark.parametrize(
    ("given", "period", "told"),
    [
        ({}, "2026-11", "Give a period's year and number"),
        ({}, "2031-P01", "has 2023-P01 to 2027-P13, and no 2031-P01"),
        ({"top": 'first_period = "2026-01"'}, "2026-P01", "first_period: write a fiscal period"),
        ({"top": "year_starts = 2"}, "2026-P01", "take `year_starts` out"),
        ({"pools": 'path = "{year}/{month}.csv"'}, "2026-P01", "use {period}"),
    ],
)
def test_months_are_slips_beside_a_calendar(project, given, period, told):
    with pytest.raises(tieout.UsageError, match=told):
        project(**given).close(period)


def test_a_project_of_months_has_no_fiscal_periods(books):
    with pytest.raises(tieout.UsageError, match="Name the `calendar`"):
        books.month({"IT": (5, {"A": 5})}).close("2026-P11")


def test_a_drivers_age_is_in_ordinary_periods(project):
    books = totals(project(), ("2027-P01", 4))
    save(books.root / "heads.csv", [["period", "unit", "value"], ["2026-P01", "A", 1]])
    assert total(books.preview("2027-P01")) == 4
    save(books.root / "heads.csv", [["period", "unit", "value"], ["2026-01-31", "A", 1]])
    assert "as of 2025-P12, 13 periods before" in said(books.preview("2027-P01").problems)


def test_the_schedule_follows_a_year_of_53_weeks(project):
    schedule = '[schedule]\ntimezone = "America/New_York"\nworking_day = 3'
    books = totals(project(tables=schedule), ("2023-P12", 1), ("2023-P13", 1))
    timetable, now = Timetable.of(books.project), datetime(2024, 1, 2, tzinfo=UTC)
    runs = timetable.runs(now, 3)
    assert [(f"{run:%F}", timetable.period(run)) for run in runs] == [
        ("2024-01-03", "2023-P11"),
        ("2024-02-07", "2023-P12"),
        ("2024-03-06", "2024-P01"),
    ]
    # It is still 3 February in New York, the last day of the 53rd week.
    assert timetable.period(datetime(2024, 2, 4, 3, tzinfo=UTC)) == "2023-P11"
    timetable.served(now)
    books.close("2023-P13")
    assert Agenda(books.project, runs[2], runs[2]).periods() == [
        "2023-P11",
        "2023-P12",
        "2023-P13",
        "2024-P01",
    ]
    with pytest.raises(tieout.UsageError, match="Extend it"):
        timetable.runs(datetime(2028, 6, 1, tzinfo=UTC), 1)


def test_a_workbooks_date_that_shows_no_day_is_the_text_that_it_shows(project):
    books = project('path = "pools.xlsx"')
    rows = (date(2026, 10, 1), 1), (date(2026, 11, 1), 2)
    book = openpyxl.load_workbook(totals(books, *rows, name="pools.xlsx").root / "pools.xlsx")
    for cell in book.active["A"][1:]:
        cell.number_format = "[$-409]mmm\\-yy;@"
    book.save(books.root / "pools.xlsx")
    assert [total(books.preview(period)) for period in ("2026-P09", "2026-P10")] == [1, 2]


def test_days_between_the_last_month_and_the_first_period_are_not_locked_over(project, books):
    books.month({"IT": (5, {"A": 5})}, "2026-09").close("2026-09")
    opened = tieout.open(totals(project(), ("2026-P09", 1)).root)
    opened.close("2026-P09")
    with pytest.raises(tieout.Refused, match="Nothing stands posted for 2026-P08"):
        opened.lock("2026-P09")


def test_the_first_period_opens_on_the_last_months_balance(project):
    file = project(EXTRACT).root / "tieout.toml"
    fiscal, books = file.read_text(), project(EXTRACT, top="year_starts = 10")
    file.write_text(file.read_text().replace('calendar = "calendar.csv"', ""))
    for period, balance in {"2026-10": 100, "2026-P09": 150, "2026-P10": 330}.items():
        save(books.root / f"tb {period}.csv", [["account", "total"], ["6100", balance]])
    books.close("2026-10")
    (books.root / "tb 2026-10.csv").unlink()
    file.write_text(fiscal)
    assert "150.00, and 2026-10 closes on 100.00" in said(books.close("2026-P10").problems)


def test_a_longer_period_is_no_move(project):
    books = totals(project(), ("2026-P07", 400), ("2026-P08", 520), ("2026-P09", 700))
    assert not books.preview("2026-P08").warnings
    assert "grew by more than 25%" in said(books.preview("2026-P09").warnings)


def test_the_commands_close_backfill_and_export_a_fiscal_period(project, prefect_server):
    books = totals(project(), ("2026-P07", 400), ("2026-P08", 500))
    assert books.json("close", "2026-P07")["status"] == "posted"
    rows = books.json("backfill", "2026-P07", "2026-P08")
    assert [each["status"] for each in rows] == ["unchanged", "posted"]
    (file,) = books.json("export", "2026-P08", "--to", "xero")["files"]
    assert "Allocations for 2026-P08" in Path(file["file"]).read_text(encoding="utf-8-sig")
