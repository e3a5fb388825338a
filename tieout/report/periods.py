"""The calendar as a report uses it. A fault in the calendar's file never stops a report."""

from contextlib import suppress
from datetime import date

from tieout.ledger.entries import History
from tieout.open_project import OpenProject
from tieout_transforms.calendar import Calendar, FiscalPeriod, is_fiscal
from tieout_transforms.problems import Refused, UsageError


def calendar_for(project: OpenProject, history: History) -> Calendar:
    """Returns the project's calendar, with the periods that only the ledger still knows.

    Among those, one that shares days with an ordinary period before it is an adjustment period.
    """
    periods: dict[str, FiscalPeriod] = {}
    with suppress(Refused, UsageError, OSError):
        periods |= project.calendar.periods
    kept = {
        period: entry.days_of(period)
        for entry in history.postings()
        for period in (entry.period, entry.booked_in)
        if is_fiscal(period)
    }
    reached = date.min
    for period in sorted({*periods, *kept}):
        known = periods.get(period)
        start, end = kept.get(period) or (periods[period].start, periods[period].end)
        periods[period] = FiscalPeriod(start, end, known.adjustment if known else start <= reached)
        reached = max(reached, end)
    return Calendar(dict(sorted(periods.items())), project.file.year_starts or 1)


def listed_periods(calendar: Calendar, known: set[str]) -> list[str]:
    """Returns the `known` periods and all that lie between them, including adjustment periods."""
    fiscal = sorted(filter(is_fiscal, known))
    between = calendar.between(fiscal[0], fiscal[-1], adjustments=True) if fiscal else []
    return calendar.spanning(known.union(between))
