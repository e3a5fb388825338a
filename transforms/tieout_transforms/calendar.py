"""Accounting periods, and the calendar that gives their days and their order.

A month is written `2026-11` and a fiscal period `2026-P11`, so that periods sort as text.
"""

import re
from calendar import monthrange
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

from tieout_transforms.problems import UsageError

PATTERN = r"[1-9][0-9]{3}-(0[1-9]|1[0-2]|P0[1-9]|P1[0-6])"
_TOO_EARLY, _TOO_LATE = "0001-P01", "9999-P16"


def checked_period(text: str) -> str:
    """Returns `text` if it is written as a month or a fiscal period, and else raises
    `UsageError`."""
    if not (isinstance(text, str) and re.fullmatch(PATTERN, text)):
        raise UsageError(
            f"{text!r} is not a period; write the year and month, as in 2026-11, or with a fiscal "
            "calendar the year and number, as in 2026-P11"
        )
    return text


def is_fiscal(period: str) -> bool:
    return period[5:6] == "P"


def add_months(month: str, months: int) -> str:
    year, number = divmod(int(month[:4]) * 12 + int(month[5:]) - 1 + months, 12)
    return f"{year:04d}-{number + 1:02d}"


@dataclass(frozen=True)
class FiscalPeriod:
    start: date
    end: date
    adjustment: bool = False
    """Whether it is an adjustment period, which shares its days with an ordinary one."""
    names: tuple[str, ...] = ()
    """Its other spellings in files."""


@dataclass(frozen=True)
class Calendar:
    """The project's periods: calendar months, or the given fiscal `periods`.

    A fiscal calendar also handles months, because the ledger may hold some from before it was
    adopted.
    """

    periods: Mapping[str, FiscalPeriod] = field(default_factory=dict)
    """In order."""
    year_starts: int = 1
    """The first month of the fiscal year, where the periods are months."""

    @property
    def is_fiscal(self) -> bool:
        return bool(self.periods)

    def has(self, period: str) -> bool:
        return period in self.periods if self.is_fiscal else not is_fiscal(period)

    def checked(self, text: str, posted: Collection[str] = ()) -> str:
        """Returns `text` if it is a period of this calendar or among those `posted`, and else
        raises `UsageError`."""
        if self.has(checked_period(text)) or text in posted:
            return text
        if not self.is_fiscal:
            raise UsageError(f"{text} is a fiscal period. Name the `calendar` under [inputs].")
        first, last = min(self.periods), max(self.periods)
        remedy = "Add it there" if is_fiscal(text) else "Give a period's year and number"
        raise UsageError(f"The calendar has {first} to {last}, and no {text}. {remedy}.")

    def is_adjustment(self, period: str) -> bool:
        return period in self.periods and self.periods[period].adjustment

    def start(self, period: str) -> date:
        if is_fiscal(period):
            return self.periods[self.checked(period)].start
        return date(int(period[:4]), int(period[5:]), 1)

    def end(self, period: str) -> date:
        if is_fiscal(period):
            return self.periods[self.checked(period)].end
        return (first := self.start(period)).replace(day=monthrange(first.year, first.month)[1])

    def of_day(self, day: date) -> str:
        """Returns the ordinary period that a day falls in.

        A day outside a fiscal calendar gets a placeholder that sorts before or after every period.
        """
        if not self.is_fiscal:
            return f"{day.year}-{day.month:02d}"
        early = day < self.periods[self._ordinary[0]].start
        return self._by_day.get(day) or (_TOO_EARLY if early else _TOO_LATE)

    def named(self, text: str) -> str | None:
        """Returns the fiscal period that has this spelling."""
        own = text.strip().upper()
        return own if is_fiscal(own) and re.fullmatch(PATTERN, own) else self.spellings.get(own)

    def before(self, period: str) -> str | None:
        """Returns the previous ordinary period, or None for an adjustment period or the first."""
        return self._neighbour(period, -1)

    def after(self, period: str) -> str | None:
        return self._neighbour(period, 1)

    def between(self, first: str, last: str, *, adjustments: bool = False) -> list[str]:
        """Returns `first`, `last` and the ordinary periods between them, in order."""
        if first > last:
            return []
        if is_fiscal(first) or is_fiscal(last):
            known = self.periods if adjustments else self._ordinary
            return sorted({first, last, *(each for each in known if first < each < last)})
        count = (int(last[:4]) - int(first[:4])) * 12 + int(last[5:]) - int(first[5:])
        return [add_months(first, step) for step in range(count + 1)]

    def span(self, first: str, last: str, posted: Collection[str] = ()) -> list[str]:
        """Checks a range that the user gave, and returns its periods with any `posted` ones inside
        it."""
        if self.checked(last, posted) < self.checked(first, posted):
            raise UsageError(f"{first} is after {last}. Name the earlier period first.")
        return sorted({*self.between(first, last), *(p for p in posted if first <= p <= last)})

    def spanning(self, periods: set[str]) -> list[str]:
        """Returns the given periods, with the ordinary periods that fill the gaps between them."""
        kinds = [[each for each in periods if is_fiscal(each) == kind] for kind in (False, True)]
        gaps = [self.between(min(kind), max(kind)) for kind in kinds if kind]
        if all(kinds):
            end, first = self.end(max(kinds[0])), min(kinds[1])
            gaps.append([each for each in self._ordinary if each < first and self.end(each) > end])
        return sorted(periods.union(*gaps))

    def latest(self, period: str, count: int) -> list[str]:
        """Returns up to `count` periods that end with `period`, oldest first."""
        found = [period]
        while len(found) < count and (earlier := self.before(found[-1])):
            found.append(earlier)
        return found[::-1]

    def year_to(self, period: str) -> list[str]:
        """Returns the fiscal year's periods up to `period`, adjustment periods included."""
        if is_fiscal(period):
            return [*(p for p in self.periods if p[:4] == period[:4] and p < period), period]
        return self.between(
            add_months(period, -((int(period[5:]) - self.year_starts) % 12)), period
        )

    def whole_year(self, period: str) -> list[str]:
        """Returns all the periods of a period's fiscal year, adjustment periods included."""
        if is_fiscal(period):
            return sorted({period, *(each for each in self.periods if each[:4] == period[:4])})
        return self.between(first := self.year_to(period)[0], add_months(first, 11))

    def ends_span(self, period: str, span: Literal["period", "quarter", "year"]) -> bool:
        """Returns whether a period is the last of its quarter or year, or an adjustment period.

        A quarter is three ordinary periods, and the last takes any thirteenth.
        """
        if span == "period" or self.is_adjustment(period):
            return True
        year, following = self.year_to(period), self.after(period)
        adjustments = sum(map(self.is_adjustment, year))
        number = int(period[-2:]) - adjustments if is_fiscal(period) else len(year)
        # A calendar that stops in mid-year has not reached the year's end.
        ends_year = following not in self.whole_year(period) if following else number >= 12
        return ends_year or (span == "quarter" and number in (3, 6, 9))

    def window(self, period: str, length: int | Literal["year"], lag: int) -> list[str] | None:
        """Returns the ordinary periods of a window that ends `lag` periods back, oldest first.

        An adjustment period has the window of the period whose days it shares. None if the window
        begins before the calendar.
        """
        own = self.of_day(self.end(period)) if self.is_adjustment(period) else period
        if len(back := self.latest(own, lag + 1)) <= lag:
            return None
        if length == "year":
            return [each for each in self.year_to(back[0]) if not self.is_adjustment(each)]
        return found if len(found := self.latest(back[0], length)) == length else None

    def numbered_before(self, period: str) -> str | None:
        """Returns the previous period by number, which may be an adjustment period."""
        if is_fiscal(period):
            return max((each for each in self.periods if each < period), default=None)
        return add_months(period, -1)

    def numbered_after(self, period: str) -> str | None:
        if is_fiscal(period):
            return min((each for each in self.periods if each > period), default=None)
        return add_months(period, 1)

    def last_ended(self, day: date) -> str:
        """Returns the latest ordinary period that was over when this day began."""
        if not self.is_fiscal:
            return add_months(self.of_day(day), -1)
        ended = [each for each in self._ordinary if self.periods[each].end < day]
        if not ended or day - self.periods[ended[-1]].end > timedelta(weeks=6):
            raise UsageError(f"The calendar has no period that ends just before {day}. Extend it.")
        return ended[-1]

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The period that each alternative name stands for, with the names in capitals."""
        return {name.upper(): p for p, each in self.periods.items() for name in each.names}

    def _neighbour(self, period: str, step: int) -> str | None:
        if not is_fiscal(period):
            return add_months(period, step)
        at = self._ordinary.index(period) + step if period in self._ordinary else -1
        return self._ordinary[at] if 0 <= at < len(self._ordinary) else None

    @cached_property
    def _ordinary(self) -> list[str]:
        return [period for period, each in self.periods.items() if not each.adjustment]

    @cached_property
    def _by_day(self) -> dict[date, str]:
        return {
            self.start(period) + timedelta(step): period
            for period in self._ordinary
            for step in range((self.end(period) - self.start(period)).days + 1)
        }


MONTHS = Calendar()
