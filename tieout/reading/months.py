"""Period cells: any spelling of a month, or any date in it. Day and month are never guessed."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from typing import get_args
from zoneinfo import ZoneInfo

import pandas as pd

from tieout.reading.cells import BadCell, quoted
from tieout.reading.keys import key_of
from tieout.reading.layout import Layout
from tieout.reading.source import DateOrder

Readings = dict[str, str]
"""The period that a cell means under each order of day, month and year that makes it a date."""

_ORDERS = get_args(DateOrder)
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_ENGLISH = "january february march april may june july august september october november december"
_NAMES = {
    name[:length]: number
    for number, name in enumerate(_ENGLISH.split(), 1)
    for length in (3, 4, len(name))
}
_CLOCK = re.compile(
    r"(?P<day>.+?)(?:t|,? )(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)?"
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
        rf"{_NAME},?[-/ ]?'?{_SHORT_YEAR}",
        rf"{_YEAR}[-/ ]{_NAME}(?:[-/ ]{_DAY})?",
        rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?{_SHORT_YEAR}",
        rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_SHORT_YEAR}",
    )
]
_NUMERIC = re.compile(r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)", re.ASCII)
_WEEKDAY = re.compile(r"^(mon|tues|wednes|thurs|fri|satur|sun)day,? ")


def periods_of(cells: Sequence[object], layout: Layout) -> list[str | BadCell | None]:
    """The period of each of a column's distinct cells.

    30/11/2026 can be read one way only, and so settles 01/12/2026 in the same column.
    """
    readings = [_readings(cell, layout.zone) for cell in cells]
    if layout.source.date_order:
        orders = {layout.source.date_order}
    else:
        dated = [reading for reading in readings if isinstance(reading, dict) and reading]
        orders = set(_ORDERS).intersection(*dated) or set(_ORDERS)
    return [
        _chosen(cell, reading, orders, layout) if isinstance(reading, dict) else reading
        for cell, reading in zip(cells, readings, strict=True)
    ]


def slips_a_month(cell: object, zone: ZoneInfo) -> bool:
    """Whether this is midnight UTC on the 1st, often a month's label, but falls before it here."""
    if isinstance(cell, str):
        try:
            cell = datetime.fromisoformat(cell.strip())
        except ValueError:
            return False
    return (
        isinstance(cell, datetime)
        and cell.utcoffset() == timedelta(0)
        and (cell.day, cell.time()) == (1, time())
        and cell.year > 1
        and cell.astimezone(zone).month != cell.month
    )


def _chosen(
    cell: object, readings: Readings, orders: Collection[str], layout: Layout
) -> str | BadCell:
    possible = {order: period for order, period in readings.items() if order in orders}
    periods = sorted(set(possible.values()))
    if len(periods) == 1:
        return periods[0]
    shown = quoted(key_of(cell))
    if periods:
        setting = "date_order = " + " or ".join(f'"{order}"' for order in possible)
        remedy = layout.remedy(setting, "write the year first")
        return BadCell(f"{shown} could be in {' or '.join(periods)}. {remedy}")
    if readings:
        return BadCell(
            f'{shown} is not a date under date_order = "{layout.source.date_order}". '
            "Correct the date or the setting."
        )
    # Not read as that day: 42026 may as well be April 2026 that has lost its zero.
    if serial := re.fullmatch(r"([3-6]\d{4})(\.\d+)?", str(key_of(cell))):
        day = _SPREADSHEET_EPOCH + timedelta(int(serial[1]))
        return BadCell(
            f"{shown} may be a spreadsheet's number for {day}. Format the column as dates, or "
            "write the year and month."
        )
    return BadCell(f"{shown} is not a month or a date. Write the year and month, as in 2026-11.")


def _readings(cell: object, zone: ZoneInfo) -> Readings | BadCell | None:
    if isinstance(cell, pd.Period):
        return _whatever_the_order(cell.start_time) if _within_a_month(cell) else {}
    if isinstance(cell, datetime) and cell.tzinfo and 1 < cell.year < 9999:
        cell = cell.astimezone(zone)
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
        try:
            moment = datetime(_year(year), _NAMES.get(month) or int(month), int(day))
            if clock and clock["zone"]:
                moment = _at(moment, clock).astimezone(zone)
        except (ValueError, OverflowError):
            continue
        if moment.year >= 1900:
            readings[order] = f"{moment:%Y-%m}"
    return readings


def _within_a_month(span: pd.Period) -> bool:
    return bool(span.asfreq("M", "start") == span.asfreq("M", "end"))


def _whatever_the_order(day: date) -> Readings:
    return dict.fromkeys(_ORDERS, f"{day.year}-{day.month:02d}") if day.year >= 1900 else {}


def _dates(text: str) -> dict[str, tuple[str, str, str]]:
    """Year, month and day under each order."""
    for form in _PLAIN:
        if match := form.fullmatch(text):
            parts = match.groupdict()
            return dict.fromkeys(_ORDERS, (parts["y"], parts["m"], parts.get("d") or "1"))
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
    return datetime.fromisoformat(f"{day.date()}T{hour:02d}:{clock['minute']}{offset}")
