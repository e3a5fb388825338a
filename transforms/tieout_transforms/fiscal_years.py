"""Generates the periods of the usual fiscal years: twelve months, or 52 and 53 weeks."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate

from tieout_transforms.calendar import MONTHS, FiscalPeriod, add_months

WEEKS = {"4-4-5": (4, 4, 5) * 4, "4-5-4": (4, 5, 4) * 4, "5-4-4": (5, 4, 4) * 4, "13": (4,) * 13}


@dataclass(frozen=True)
class FiscalYears:
    pattern: str
    """`months`, or one of `WEEKS`. A 53rd week goes to the year's last period."""
    last_month: int
    weekday: int
    """The weekday on which a year of weeks ends. Monday is 0."""
    nearest: bool
    """Whether the year ends on that weekday nearest to the month's end, or else on the last one."""
    named_by_start: bool
    """Whether a fiscal year is named for the calendar year in which it starts."""
    adjustment: bool

    def periods(self, year: int) -> Iterator[tuple[str, FiscalPeriod]]:
        month = f"{year + (self.named_by_start and self.last_month < 12)}-{self.last_month:02d}"
        start = self._end(add_months(month, -12)) + timedelta(1)
        if self.pattern in WEEKS:
            ends = [start + timedelta(7 * weeks - 1) for weeks in accumulate(WEEKS[self.pattern])]
        else:
            ends = [MONTHS.end(add_months(month, step)) for step in range(-11, 1)]
        for number, end in enumerate([*ends[:-1], last := self._end(month)], 1):
            yield f"{year}-P{number:02d}", FiscalPeriod(start, end)
            start = end + timedelta(1)
        if self.adjustment:
            yield f"{year}-P{len(ends) + 1}", FiscalPeriod(last, last, adjustment=True)

    def _end(self, month: str) -> date:
        end = MONTHS.end(month)
        if self.pattern not in WEEKS:
            return end
        back = (end.weekday() - self.weekday) % 7
        return end - timedelta(back - 7 * (self.nearest and back > 3))
