"""A period is a calendar month, written `2026-11`, so that text order is time order."""

import calendar
import re
from datetime import date

from tieout_transforms.problems import UsageError

PATTERN = r"[1-9][0-9]{3}-(0[1-9]|1[0-2])"


def checked(text: str) -> str:
    if not (isinstance(text, str) and re.fullmatch(PATTERN, text)):
        raise UsageError(f"{text!r} is not a period; write the year and month, as in 2026-11")
    return text


def shifted(period: str, months: int) -> str:
    year, month = divmod(_ordinal(period) + months, 12)
    return f"{year:04d}-{month + 1:02d}"


def between(first: str, last: str) -> list[str]:
    """Every period from `first` to `last`, both included."""
    return [shifted(first, step) for step in range(_ordinal(last) - _ordinal(first) + 1)]


def first_of_year(period: str, year_starts: int) -> str:
    """The first period of the fiscal year that `period` is in."""
    return shifted(period, -((int(period[5:]) - year_starts) % 12))


def last_day(period: str) -> date:
    year, month = int(period[:4]), int(period[5:])
    return date(year, month, calendar.monthrange(year, month)[1])


def _ordinal(period: str) -> int:
    return int(period[:4]) * 12 + int(period[5:]) - 1
