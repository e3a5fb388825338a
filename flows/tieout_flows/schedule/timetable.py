"""When a project's schedule runs, and the first period that it is responsible for."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Self
from zoneinfo import ZoneInfo

from prefect import schedules

from tieout.open_project import OpenProject
from tieout.project.operations import Schedule, period_closed
from tieout_flows.schedule.cron import cron_runs
from tieout_transforms.calendar import Calendar, checked_period
from tieout_transforms.problems import UsageError

_SERVED = "schedule.json"
SCHEDULE_SLUG = "tieout"
"""The name in Prefect that tells this schedule from any that people add to its deployment."""
_MONTHS_AHEAD = 240
"""How many run dates Prefect is given, as none of its rules knows holidays.

Each start renews them.
"""


@dataclass(frozen=True)
class FirstServed:
    """When the schedule was first served.

    The ledger keeps it, so that it outlives Prefect's database.
    """

    at: datetime
    period: str
    """The month that its first run closes."""


@dataclass(frozen=True)
class Timetable:
    schedule: Schedule
    zone: ZoneInfo
    project: OpenProject
    calendar: Calendar

    @classmethod
    def of(cls, project: OpenProject) -> Self:
        file = project.file
        if file.schedule is None:
            raise UsageError(
                f"{project.path} has no schedule. Add one, as in:\n[schedule]\n"
                'working_day = 3\nholidays = "GB-ENG"'
            )
        # For some hours of each month, a default of UTC would close the wrong period.
        if file.stated_timezone is None:
            raise UsageError(
                f"{project.path}: a schedule needs the business's time zone. Add it at the top of "
                'the file, as in timezone = "Europe/London".'
            )
        return cls(file.schedule, ZoneInfo(file.stated_timezone), project, project.calendar)

    def period(self, scheduled: datetime) -> str:
        return period_closed(scheduled, self.zone, self.calendar)

    def runs(self, start: datetime, most: int, end: datetime | None = None) -> list[datetime]:
        """Returns the scheduled times from `start` on, in UTC."""
        if (line := self.schedule.cron) is not None:
            try:
                return cron_runs(line, self.zone, start, most, end)
            except ValueError as fault:
                raise UsageError(
                    f"{self.project.path}: schedule.cron: {line!r} {fault}. Write minute, hour, "
                    'day, month and weekday, as in "0 6 3 * *", or use working_day = 3 instead.'
                ) from None
        times = self.schedule.working_day_runs(start, self.zone, self.calendar)
        found = list(islice(takewhile(lambda each: not end or each <= end, times), most))
        if not (found or end):
            raise UsageError(
                f"The calendar has no period left to close after {start:%F}. Extend it."
            )
        return found

    def latest(self, since: datetime, now: datetime) -> datetime | None:
        """Returns the last scheduled time from `since` to `now`."""
        # Looking back by ever longer steps is quick for a frequent rule and a rare one alike.
        for power in range(2, 10):
            start = max(since, now - timedelta(seconds=10**power))
            if found := self.runs(start, 1000, now):
                return found[-1]
        return None

    def last_run(self, now: datetime) -> datetime | None:
        """Returns the last scheduled time since the schedule was first served."""
        return self.latest(self.served(now).at, now)

    def left_before(self, now: datetime) -> str | None:
        """Returns the period before the schedule's first, if it has ended and is still not
        posted."""
        period = self.calendar.before(self.served(now).period) or ""
        if not period or self.calendar.end(period) >= now.astimezone(self.zone).date():
            return None
        history = self.project.ledger.history()
        is_history = period < (self.project.file.first_period or "")
        return (
            None if is_history or history.postings(period) or history.is_locked(period) else period
        )

    def for_prefect(self, now: datetime, active: bool = True) -> schedules.Schedule:
        if self.schedule.cron is not None:
            return schedules.Cron(
                self.schedule.cron, timezone=self.zone.key, active=active, slug=SCHEDULE_SLUG
            )
        dates = ",".join(f"{each:%Y%m%dT%H%M%SZ}" for each in self.runs(now, _MONTHS_AHEAD))
        return schedules.RRule(f"RDATE:{dates}", timezone="UTC", active=active, slug=SCHEDULE_SLUG)

    def served(self, now: datetime) -> FirstServed:
        """Returns when the schedule was first served, and records `now` if it never has been."""
        ledger = self.project.ledger
        if (content := ledger.notes.read(_SERVED)) is None:
            first = self.period(self.runs(now, 1)[0])
            about = json.dumps({"first_served": now.isoformat(), "first_month": first}).encode()
            content = ledger.notes.update(_SERVED, lambda before: before or about)
        try:
            kept = json.loads(content)
            at = datetime.fromisoformat(kept["first_served"]).astimezone(UTC)
            return FirstServed(at, checked_period(kept["first_month"]))
        except (ValueError, KeyError, TypeError):
            raise UsageError(
                f"{_SERVED} in {ledger.folder} cannot be read. Restore it from a backup, or delete "
                "it and close any missed months with `tieout backfill`."
            ) from None
