"""Period cells: any spelling of a month, or any date in it. Day and month are never guessed."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import get_args

import pandas as pd

from tieout.month_names import MONTH_NAMES
from tieout.project.input_options import DateOrder
from tieout.reading.cells.columns import BadCell
from tieout.reading.cells.keys import key_of
from tieout.reading.spec import InputSpec
from tieout.reading.text import quoted
from tieout_transforms.calendar import MONTHS

Readings = dict[str, date]
"""The day that a cell means under each order of day, month and year that makes it a date. A month
is its first day."""

ORDERS = get_args(DateOrder)
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_CLOCK = re.compile(
    r"(?P<day>.+?)(?:t|,? )(?P<hour>\d{1,2}):(?P<minute>\d\d)(?P<second>:\d\d(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?"
)
_YEAR = r"(?P<y>\d{4})"
_SHORT_YEAR = r"(?P<y>\d{4}|\d\d)"
_NAME = r"(?P<m>[a-z]{3,9})\.?"
_DAY = r"(?P<d>\d{1,2})(?:st|nd|rd|th|\.)?"
_PLAIN = [
    re.compile(form, re.ASCII)
    for form in (
        rf"{_YEAR}[-/_ m](?P<m>\d{{1,2}})",
        # 2026.1 is left out: it may be October, once treated as a number.
        rf"{_YEAR}\.?(?P<m>\d\d)(?P<d>\d\d)?",
        rf"{_YEAR}[-/.](?P<m>\d{{1,2}})[-/.](?P<d>\d{{1,2}})",
        rf"{_YEAR}年(?P<m>\d{{1,2}})月(?:(?P<d>\d{{1,2}})日)?",
        rf"(?P<m>\d{{1,2}})[-/. ]{_YEAR}",
        rf"{_NAME},?[-/_ ]?'?{_SHORT_YEAR}",
        rf"{_YEAR}[-/ ]{_NAME}(?:[-/ ]{_DAY})?",
        rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?{_SHORT_YEAR}",
        rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_SHORT_YEAR}",
    )
]
_NUMERIC = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)", re.ASCII)
_MONTH_NAME = "|".join(sorted(MONTH_NAMES, key=len, reverse=True))
DATE_IN_TEXT = re.compile(
    r"(?<![\w./])(?:(?:19|20)\d\d(?:[-/.m]\d\d?(?:[-/.]\d\d?)?|\d\d(?:\d\d)?|年\d\d?月(?:\d\d?日)?)"
    r"|\d\d?[-/.](?:\d\d?[-/.](?:\d{4}|\d\d)|(?:19|20)\d\d)"
    rf"|(?:\d\d?(?:st|nd|rd|th|\.)?[- ]?)?(?P<name>{_MONTH_NAME})\.?"
    r"(?P<year>(?: \d\d?(?:st|nd|rd|th)?)?,? (?:19|20)\d\d| \d\d?, \d\d|(?:-| ?')(?:\d{4}|\d\d))?"
    r")(?![a-su-z\d])"
)
"""A date or a month inside other text, which is in lower case."""
_WEEKDAY = re.compile(r"^(mon|tues|wednes|thurs|fri|satur|sun)day,? ")


def periods_of(cells: Sequence[object], spec: InputSpec) -> list[str | BadCell | None]:
    """Returns the period of each of a column's distinct cells."""
    return [period_of(each, spec) for each in days_of(cells, spec)]


def period_of(day: date | str | BadCell | None, spec: InputSpec) -> str | BadCell | None:
    return spec.calendar.of_day(day) if isinstance(day, date) else day


def days_of(
    cells: Sequence[object], spec: InputSpec, *, exact: bool = False
) -> list[date | str | BadCell | None]:
    """Returns each cell's day, or the fiscal period that it names.

    If `exact` is false, any day in the right period will do. A date such as 30/11/2026 can be read
    in only one way, and so settles 01/12/2026 in the same column.
    """
    readings = [
        (not exact and named_period(cell, spec)) or readings_of(cell, spec, exact=exact)
        for cell in cells
    ]
    orders = possible_orders(readings, spec)
    return [
        _chosen(cell, reading, orders, spec, exact) if isinstance(reading, dict) else reading
        for cell, reading in zip(cells, readings, strict=True)
    ]


def named_period(cell: object, spec: InputSpec) -> str | None:
    """Returns the fiscal period that a cell names. A project of months has none."""
    if not spec.reads_fiscal_periods and spec.conventions.has_settings:
        return None
    text = str(cell) if isinstance(cell, pd.Period) else key_of(cell)
    return spec.calendar.named(text) if isinstance(text, str) else None


def possible_orders(readings: Sequence[object], spec: InputSpec) -> set[str]:
    if spec.options.date_order:
        return {spec.options.date_order}
    dated = [reading for reading in readings if isinstance(reading, dict) and reading]
    return set(ORDERS).intersection(*dated) or set(ORDERS)


def _chosen(
    cell: object, readings: Readings, orders: Collection[str], spec: InputSpec, exact: bool
) -> date | BadCell:
    possible = {order: day for order, day in readings.items() if order in orders}
    periods = sorted(set(map(str if exact else spec.calendar.of_day, possible.values())))
    if len(periods) == 1:
        return min(possible.values())
    shown = quoted(key_of(cell))
    if periods:
        setting = "date_order = " + " or ".join(f'"{order}"' for order in possible)
        remedy = spec.remedy(setting, "write the year first")
        return BadCell(f"{shown} could be in {' or '.join(periods)}. {remedy}", "date_order")
    if readings:
        return BadCell(
            f'{shown} is not a date under date_order = "{spec.options.date_order}". '
            "Correct the date or the setting.",
            "date_order",
        )
    return BadCell(f"{shown} {_why_no_period(str(key_of(cell)), spec, exact)}", "not_a_period")


def _why_no_period(text: str, spec: InputSpec, exact: bool) -> str:
    # Not read as that day: 42026 may as well be April 2026 that has lost its zero.
    if serial := re.fullmatch(r"([3-6]\d{4})(\.\d+)?", text):
        day = _SPREADSHEET_EPOCH + timedelta(int(serial[1]))
        return (
            f"may be a spreadsheet's number for {day}. Format the column as dates, or write the "
            "year and month."
        )
    if exact:
        return "is not a day. Write it as in 2026-11-28."
    if spec.reads_fiscal_periods:
        return (
            "is no date, and no name of a period. Write the fiscal year and number, as in "
            "2026-P11, or add this spelling to that period's `names` in the calendar."
        )
    if MONTHS.named(text):
        return "is a fiscal period. Name the `calendar` under [inputs]."
    return "is not a month or a date. Write the year and month, as in 2026-11."


def readings_of(cell: object, spec: InputSpec, *, exact: bool = False) -> Readings | BadCell | None:
    """Returns the days that a cell could mean, by order of day, month and year.

    In a fiscal calendar a bare month means no day, because period 11 is often not November.
    """
    exact = exact or spec.calendar.is_fiscal
    if isinstance(cell, pd.Period):
        fits = cell.start_time.date() == cell.end_time.date() if exact else _within_a_month(cell)
        return _whatever_the_order(cell.start_time) if fits else {}
    if isinstance(cell, datetime) and cell.tzinfo and 1 < cell.year < 9999:
        cell = _in_zone(cell, spec) or _needs_zone(cell, spec)
    if isinstance(cell, date):
        return _whatever_the_order(cell)
    text = key_of(cell)
    if not isinstance(text, str):
        return text
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    text = _WEEKDAY.sub("", re.sub("[‐-–−]", "-", text))
    clock = _CLOCK.fullmatch(text)
    readings = {}
    for order, (year, month, day) in _dates(clock["day"] if clock else text).items():
        if exact and not day:
            continue
        try:
            moment = datetime(_year(year), MONTH_NAMES.get(month) or int(month), int(day or 1))
            local = _in_zone(_at(moment, clock), spec) if clock and clock["zone"] else moment
        except (ValueError, OverflowError):
            continue
        if local is None:
            return _needs_zone(cell, spec)
        if local.year >= 1900:
            readings[order] = local.date()
    return readings


def days_in(cell: object, spec: InputSpec) -> Readings:
    """Returns the days that a cell could mean, or none if it is not a date."""
    return found if isinstance(found := readings_of(cell, spec), dict) else {}


def is_plausible(days: Readings) -> bool:
    """Returns whether any reading is before the year 2100.

    An amount such as 6251.12, or an account such as 6100-10-01, also parses as a date.
    """
    return any(day.year < 2100 for day in days.values())


def is_date(text: str, spec: InputSpec) -> bool:
    """Returns whether text that need not be a date is one, or a month. A plain number is not."""
    return not text.replace(".", "", 1).isdigit() and is_plausible(days_in(text, spec))


def is_day(cell: object, spec: InputSpec) -> bool:
    """Returns whether a cell names a day, and not just a month or a fiscal period."""
    days = readings_of(cell, spec, exact=True)
    return isinstance(days, dict) and is_plausible(days)


def _in_zone(moment: datetime, spec: InputSpec) -> datetime | None:
    """Returns the local time that decides a timestamp's period, or None if that depends on a time
    zone that the project has not stated.

    Midnight on a period's first day is taken as written, since it labels the period.
    """

    def period(each: datetime) -> str:
        return spec.calendar.of_day(each.date())

    if moment.time() == time() and period(moment) != period(moment - timedelta(1)):
        return moment
    if spec.zone:
        return moment.astimezone(spec.zone)
    utc = moment.astimezone(UTC)
    # Zones are whole quarters of an hour, up to 14 hours ahead of UTC.
    on_a_quarter = not (utc.minute % 15 or utc.second or utc.microsecond)
    ahead = utc + timedelta(hours=14 * on_a_quarter)
    return utc if period(utc) == period(moment) == period(ahead) else None


def _needs_zone(cell: object, spec: InputSpec) -> BadCell:
    where = "at the top of the project file" if spec.conventions.has_settings else "in the call"
    return BadCell(
        f"{quoted(cell)} is in one month or the next, depending on the time zone. State the "
        f'business\'s {where}, as in timezone = "Europe/Berlin"; or write the month.',
        "timezone_needed",
    )


def _within_a_month(span: pd.Period) -> bool:
    return bool(span.asfreq("M", "start") == span.asfreq("M", "end"))


def _whatever_the_order(day: date) -> Readings:
    return dict.fromkeys(ORDERS, date(day.year, day.month, day.day)) if day.year >= 1900 else {}


def _dates(text: str) -> dict[str, tuple[str, str, str]]:
    """Splits text into year, month and day, under each order that its form allows."""
    for form in _PLAIN:
        if match := form.fullmatch(text):
            parts = match.groupdict()
            return dict.fromkeys(ORDERS, (parts["y"], parts["m"], parts.get("d") or ""))
    if match := _NUMERIC.fullmatch(text):
        a, b, c = match.groups()
        dates = {"DMY": (c, b, a), "MDY": (c, a, b)}
        return dates | {"YMD": (a, b, c)} if len(a) == len(c) == 2 else dates
    return {}


def _year(digits: str) -> int:
    if len(digits) == 4:
        return int(digits)
    return int(digits) + (2000 if int(digits) < 69 else 1900)  # POSIX's rule


def _at(day: datetime, clock: re.Match[str]) -> datetime:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "pm" else 0)
    offset = "Z" if clock["zone"].isalpha() else clock["zone"]
    rest = f"{clock['minute']}{clock['second'] or ''}{offset}"
    return datetime.fromisoformat(f"{day.date()}T{hour:02d}:{rest}")
