"""The times of a cron line, worked out by the code that Prefect's scheduler runs."""

import re
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from prefect.server.schemas.schedules import CronSchedule
from prefect.utilities.asyncutils import run_coro_as_sync

_RANDOM = re.compile(r"(?i)(^|[\s,])r\b")


def cron_runs(
    line: str, zone: ZoneInfo, start: datetime, most: int, end: datetime | None
) -> list[datetime]:
    """Returns the line's first times from `start`, in UTC. Raises `ValueError` if Prefect cannot
    run it."""
    if _RANDOM.search(line):
        raise ValueError("has a random field, so its runs cannot be foreseen")
    try:
        schedule = CronSchedule(cron=line, timezone=zone.key)
    except ValueError:
        raise ValueError("is not a cron line that Prefect can run") from None
    try:
        found: Any = run_coro_as_sync(schedule.get_dates(most, start, end))
    except ValueError:
        raise ValueError("is not a cron line that ever runs, or its runs come to an end") from None
    # Prefect's own kind of datetime loses its zone in sums with the standard library's.
    return sorted(datetime.fromtimestamp(each.timestamp(), UTC) for each in found)
