"""Which month a run closes, when runs fall, and what the project file may say of them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr

from tests.flows.conftest import SOUND
from tieout.close.locking import lock
from tieout.open_project import OpenProject
from tieout.project.operations import period_closed
from tieout_flows.notify import notices
from tieout_flows.schedule.agenda import periods_due
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms.problems import UsageError

AUCKLAND, LONDON, LIMA = "Pacific/Auckland", "Europe/London", "America/Lima"
MONTHLY = f'[schedule]\ntimezone = "{LONDON}"\ncron = "0 6 3 * *"'


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def timetable(books, rule, zone=LONDON):
    return Timetable.of(books.configure(f'[schedule]\ntimezone = "{zone}"\n{rule}').project)


@pytest.mark.parametrize(
    ("zone", "moment", "period"),
    [
        (AUCKLAND, "2025-06-30T13:30", "2025-06"),
        (AUCKLAND, "2025-06-30T11:59:59", "2025-05"),
        (AUCKLAND, "2025-06-30T12:00", "2025-06"),
        (AUCKLAND, "2025-12-31T10:59:59", "2025-11"),
        (AUCKLAND, "2025-12-31T11:00", "2025-12"),
        # The clocks go back on 1 April 2029, three hours after the month has turned.
        (AUCKLAND, "2029-03-31T10:59:59", "2029-02"),
        (AUCKLAND, "2029-03-31T11:00", "2029-03"),
        # They went forward on 31 March 2024, so April began an hour before it did in UTC.
        (LONDON, "2024-03-31T22:59:59", "2024-02"),
        (LONDON, "2024-03-31T23:00", "2024-03"),
        # They go back on 31 October 2027, so November begins with UTC's.
        (LONDON, "2027-10-31T23:30", "2027-09"),
        (LONDON, "2027-11-01T00:00", "2027-10"),
        (LONDON, "2026-01-01T00:00", "2025-12"),
        (LIMA, "2026-01-01T04:59:59", "2025-11"),
        (LIMA, "2026-01-01T05:00", "2025-12"),
    ],
)
def test_a_run_closes_the_month_before_its_time_where_the_business_is(zone, moment, period):
    assert period_closed(utc(moment), ZoneInfo(zone)) == period


@pytest.mark.parametrize(
    ("zone", "rule", "after", "runs"),
    [
        (LONDON, "working_day = 3", "2026-01-01", ["2026-01-05T06:00", "2026-02-04T06:00"]),
        (LONDON, 'working_day = 3\nholidays = "GB-ENG"', "2026-01-01", ["2026-01-06T06:00"]),
        (LONDON, 'working_day = 3\nholidays = "GB-SCT"', "2026-01-01", ["2026-01-07T06:00"]),
        # Good Friday and Easter Monday, in summer time.
        (LONDON, 'working_day = 3\nholidays = "GB-ENG"', "2026-03-05", ["2026-04-07T05:00"]),
        (LONDON, "working_day = 1\ndays_off = [2026-06-01]", "2026-05-02", ["2026-06-02T05:00"]),
        (LONDON, "working_day = 23", "2026-02-01", ["2026-02-27T06:00"]),
        (AUCKLAND, 'working_day = 1\nholidays = "NZ"', "2025-12-15", ["2026-01-04T17:00"]),
        (
            LIMA,
            'working_day = 1\nholidays = "PE"\nat = "22:30"',
            "2026-04-30",
            ["2026-05-05T03:30"],
        ),
        # Saudi Arabia works on Sundays.
        ("Asia/Riyadh", 'working_day = 1\nholidays = "SA"', "2026-01-15", ["2026-02-01T03:00"]),
        (AUCKLAND, 'cron = "30 1 1 * *"', "2025-06-15", ["2025-06-30T13:30"]),
        # Prefect runs this on each first Monday, and other parsers only if that is the third.
        (LONDON, 'cron = "0 6 3 * 1#1"', "2027-01-02", ["2027-01-04T06:00", "2027-02-01T06:00"]),
        (LONDON, 'cron = "0 6 * mar fri"', "2027-01-02", ["2027-03-05T06:00"]),
        # Half past one never comes that night.
        (LONDON, 'cron = "30 1 28 * *"', "2027-03-28T01:10", ["2027-03-28T01:30"]),
        # Half past two comes twice that night.
        (AUCKLAND, 'cron = "30 2 1 * *"', "2029-03-15", ["2029-03-31T13:30", "2029-04-30T14:30"]),
    ],
)
def test_runs_follow_the_local_calendar_and_clock(books, zone, rule, after, runs):
    assert timetable(books, rule, zone).runs(utc(after), len(runs)) == list(map(utc, runs))


def test_prefect_is_given_the_working_days_for_years_ahead(books):
    rule = timetable(books, 'working_day = 3\nholidays = "GB-ENG"').for_prefect(utc("2026-03-05"))
    dates = list(rrulestr(rule.rrule))
    assert (rule.timezone, dates[0], dates[-1].year) == ("UTC", utc("2026-04-07T05:00"), 2046)


@pytest.mark.parametrize("rule", ['cron = "0 6 3 * *"', "working_day = 3"])
def test_the_latest_run_is_never_one_from_before_the_first_serving(books, rule):
    latest = timetable(books, rule).latest
    assert latest(utc("2025-01-01"), utc("2025-12-31")) == utc("2025-12-03T06:00")
    assert latest(utc("2025-12-04"), utc("2025-12-31")) is None


def test_the_zone_is_the_projects_only_if_that_was_stated(books):
    table = "[schedule]\nworking_day = 3"
    assert Timetable.of(books.configure(table, f'timezone = "{LIMA}"').project).zone.key == LIMA
    with pytest.raises(UsageError, match=r"needs the business's time zone"):
        Timetable.of(books.configure(table).project)


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ("", "has no schedule"),
        ("[schedule]", "give one of working_day"),
        (f"{MONTHLY}\nworking_day = 3", "give one of working_day"),
        (f'{MONTHLY}\nholidays = "GB"', "holidays goes with working_day"),
        (f'{MONTHLY}\nwait = "soon"', "not a length of time"),
        (f'{MONTHLY}\ncheck_every = "0s"', "schedule.check_every"),
        (MONTHLY.replace(LONDON, "London"), "not a time zone"),
        (MONTHLY.replace("0 6 3 * *", "monthly"), "not a cron line"),
        (MONTHLY.replace("0 6 3 * *", ""), "not a cron line that Prefect can run"),
        (MONTHLY.replace("3 * *", "3W * *"), "'0 6 3W * *' is not a cron line that Prefect can"),
        (MONTHLY.replace("0 6", "R(0-30) 6"), "has a random field"),
        (MONTHLY.replace("3 * *", "3 * * 0 2020"), "its runs come to an end"),
        (MONTHLY.replace("3 * *", "31 2 *"), "not a cron line that ever runs"),
        ('[schedule]\nworking_day = 3\nat = "25:00"', "not a time of day"),
        ('[schedule]\nworking_day = 3\ntimezone = "UTC"\nholidays = "GB-EN"', "mean 'GB-ENG'"),
        ("[notify]", "give webhook or block"),
        ('[notify]\nwebhook = "hooks.example/s3cr3t"', "begins with https://"),
        ('[notify]\nblock = "s3cr3t"', "type and name"),
    ],
)
def test_serve_reports_a_slip_in_the_project_file_before_it_starts_anything(books, tables, words):
    result = books.configure(tables).run("serve")
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr
    assert "s3cr3t" not in result.stderr
    assert not (books.root / "ledger").exists()


def test_months_are_due_from_the_first_serving_which_outlasts_restarts(books):
    books.configure(MONTHLY)
    Timetable.of(books.project).served(utc("2026-01-15"))
    assert Timetable.of(books.project).served(utc("2026-03-15")).at == utc("2026-01-15")
    assert periods_due(books.project, utc("2026-04-03T05:00")) == ["2026-01", "2026-02", "2026-03"]
    books.configure(MONTHLY, 'first_period = "2026-03"')
    assert periods_due(books.project, utc("2026-04-03T05:00")) == ["2026-03"]
    assert periods_due(books.project, utc("2026-03-03T06:00")) == []


def test_locked_posted_and_reversed_months_are_not_due_but_a_partial_one_is(books):
    books.configure(MONTHLY)
    Timetable.of(books.project).served(utc("2026-01-15"))
    for period in ("2026-02", "2026-03"):
        books.month(SOUND, period).close(period)
    books.month(SOUND | {"HR": (5, {"A": 5})}, "2026-04").close("2026-04", excepted=("HR",))
    books.reverse("2026-03", "wrong model")
    lock(books.project, "2026-01")
    assert periods_due(books.project, utc("2026-06-03T05:00")) == ["2026-04", "2026-05"]


def test_a_month_whose_run_came_before_the_first_serving_is_pointed_out(books):
    books.configure(MONTHLY)
    now = utc("2026-01-15")
    assert Timetable.of(books.project).left_before(now) == "2025-12"
    books.month({"IT": (1, {"A": 1})}, "2025-12").close("2025-12")
    assert Timetable.of(books.project).left_before(now) is None


def test_a_project_file_of_another_name_is_named_where_a_command_needs_it(books, webhook):
    books.configure(webhook.table).project.path.rename(named := books.root / "prod.toml")
    notices.send(named, notices.Notice("2026-01", "changed", "Run `tieout show`."))
    assert f"`--project {named}`" in webhook.received[0]["text"]
    with pytest.raises(UsageError, match=r"That folder has prod\.toml"):
        OpenProject.load(books.root)
