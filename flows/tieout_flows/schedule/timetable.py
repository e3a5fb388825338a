"""When a project's schedule runs, and from which month it answers for the books."""

import asyncio
import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from prefect import schedules

from tieout.project.file import FILE_NAME, Project
from tieout.project.operations import Schedule, period_closed
from tieout.storage import make_folder, share, sync, sync_folder
from tieout_transforms.config import calendar
from tieout_transforms.problems import UsageError

_MONTHS_AHEAD = 240
"""No rule of Prefect's knows holidays, so it is given dates. They are renewed at every start."""


@dataclass(frozen=True)
class Served:
    """The schedule's first serving. It is kept in the ledger's folder, to outlive Prefect's."""

    at: datetime
    period: str
    """The month that its first run closes."""


@dataclass(frozen=True)
class Timetable:
    schedule: Schedule
    zone: ZoneInfo
    root: Path

    @classmethod
    def of(cls, project: Project) -> Self:
        file = project.file
        if file.schedule is None:
            raise UsageError(
                f"{project.root / FILE_NAME} has no schedule. Add one, as in:\n[schedule]\n"
                'timezone = "Europe/London"\nworking_day = 3\nholidays = "GB-ENG"'
            )
        stated = file.timezone if "timezone" in file.model_fields_set else None
        return cls(file.schedule, file.schedule.zone(stated), project.root)

    def period(self, scheduled: datetime) -> str:
        return period_closed(scheduled, self.zone)

    def runs(self, start: datetime, most: int, end: datetime | None = None) -> list[datetime]:
        """The scheduled times from `start` on, in UTC."""
        if self.schedule.cron is None:
            times = self.schedule.working_day_runs(start, self.zone)
            return list(islice(takewhile(lambda each: not end or each <= end, times), most))
        from prefect.server.schemas.schedules import CronSchedule

        try:
            rule = CronSchedule(cron=self.schedule.cron, timezone=self.zone.key)
            found = asyncio.run(rule.get_dates(most, start, end))
        except ValueError:
            raise UsageError(
                f"{self.root / FILE_NAME}: schedule.cron: {self.schedule.cron!r} is not a cron "
                'line that ever runs. Write minute, hour, day, month and weekday: "0 6 3 * *".'
            ) from None
        return [datetime.fromtimestamp(each.timestamp(), UTC) for each in found]

    def latest(self, since: datetime, now: datetime) -> datetime | None:
        """The last scheduled time between the two."""
        # Looking back by ever longer steps is quick for a frequent rule and a rare one alike.
        for power in range(2, 10):
            start = max(since, now - timedelta(seconds=10**power))
            if found := self.runs(start, 1000, now):
                return found[-1]
        return None

    def last_run(self, now: datetime) -> datetime | None:
        """The last scheduled time since the schedule was first served."""
        return self.latest(self.served(now).at, now)

    def for_prefect(self, now: datetime, active: bool = True) -> schedules.Schedule:
        if self.schedule.cron is not None:
            return schedules.Cron(self.schedule.cron, timezone=self.zone.key, active=active)
        dates = ",".join(f"{each:%Y%m%dT%H%M%SZ}" for each in self.runs(now, _MONTHS_AHEAD))
        return schedules.RRule(f"RDATE:{dates}", timezone="UTC", active=active)

    def served(self, now: datetime) -> Served:
        """When it was first served, which is `now` if it never has been."""
        path = self.root / "ledger" / "schedule.json"
        if not path.exists():
            first = self.period(self.runs(now, 1)[0])
            replace_file(path, json.dumps({"first_served": now.isoformat(), "first_month": first}))
        try:
            kept = json.loads(path.read_text(encoding="utf-8"))
            at = datetime.fromisoformat(kept["first_served"]).astimezone(UTC)
            return Served(at, calendar.checked(kept["first_month"]))
        except (ValueError, KeyError, TypeError):
            raise UsageError(
                f"{path} cannot be read. Restore it from a backup, or delete it and close any "
                "missed months with `tieout backfill`."
            ) from None


def replace_file(path: Path, text: str) -> None:
    make_folder(path.parent)
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    with draft.open("w", encoding="utf-8") as file:
        file.write(text + "\n")
        file.flush()
        sync(file.fileno())
    share(draft)
    draft.replace(path)
    sync_folder(path.parent)
