"""Reads a fiscal calendar from its file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from tieout.project.input_options import InputOptions
from tieout.reading.cells.columns import as_list
from tieout.reading.cells.keys import key_of
from tieout.reading.inputs.reader import Reader
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.typed_columns import Given
from tieout.reading.text import as_table, folded
from tieout_transforms.calendar import MONTHS, Calendar, FiscalPeriod, is_fiscal
from tieout_transforms.exact import keys
from tieout_transforms.exact.columns import FlagColumn
from tieout_transforms.inputs.tables import row_location
from tieout_transforms.problems import Refused, problems_from


class CalendarReader(Reader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        return replace(
            Schema.of(name, conventions),
            defines_periods=True,
            further_columns=("year",),
            advice=_advice,
        )

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        if {"year", "period"} <= raw.columns.keys():
            cells = map(_period_of, as_list(raw.columns["year"]), as_list(raw.columns["period"]))
            raw = replace(raw, columns={**raw.columns, "period": list(cells)})
        return super().parse(raw, spec, given)


def _period_of(year: object, number: object) -> object:
    """Returns the period that a year such as FY2026 and a number such as P11 make, or else
    `number`."""
    both = f"{key_of(year)} {key_of(number)}"
    found = re.fullmatch(r"(?i)(?:FY ?)?(\d{4}) (?:P|Period )?0*(\d\d?)", both)
    return f"{found[1]}-P{found[2]:0>2}" if found else number


def _advice(lacking: Sequence[str], headers: Mapping[str, str]) -> Iterator[str]:
    def called(*words: str) -> str | None:
        """Returns the first header that ends in one of the words, a fiscal one if there is any."""
        found = [fold for word in words for fold in headers if fold.endswith(word)]
        return headers[min(found, key=lambda fold: "fiscal" not in fold)] if found else None

    day = headers.get("date") or called("date", "day")
    if day and {"start", "end"} <= set(lacking):
        columns = {"start": day, "end": day}
        if year := called("year", "fy"):
            columns["year"] = year
        if period := called("period", "month"):
            columns["period"] = period
        yield f"For a row for each day, write columns = {as_table(columns)}."


def read_calendar(reader: Reader) -> Calendar:
    """Returns the calendar that a reader's file gives. Raises `Refused`."""
    table = reader.read(reader.periods())
    if table.problems:
        raise Refused(table.problems)
    rows, periods, places, faults = table.rows, dict[str, FiscalPeriod](), dict[str, str](), []
    columns = (keys.text(rows, name).tolist() for name in ("period", "start", "end", "names"))
    adjustments = FlagColumn("adjustment").of(rows).tolist()
    entries = [
        _Entry(row, *cells) for row, cells in enumerate(zip(*columns, adjustments, strict=True))
    ]
    where = reader.spec.renamed
    is_by_day = folded(where.get("start", "start")) == folded(where.get("end", "end"))
    entries = _days_joined(entries) if is_by_day else _without_repeats(entries)
    for row, period, start, end, names, _ in entries:
        at = row_location(rows, row)
        if not is_fiscal(period):
            faults.append(f"{at}: write the period as its fiscal year and number, as in 2026-P11.")
        elif period in periods and is_by_day:
            faults.append(
                f"{at}: {start} is in {period}, but does not carry on from its days that end on "
                f"{periods[period].end}. Give a period all its days, with the same other cells."
            )
        elif period in periods:
            faults.append(f"{at}: {period} is already given at {places[period]}. Remove one row.")
        elif pd.isna(start) or pd.isna(end) or start > end:
            faults.append(f"{at}: {period} needs a `start`, and an `end` that is not before it.")
        else:
            spellings = filter(None, map(str.strip, ("" if pd.isna(names) else names).split(";")))
            days = date.fromisoformat(start), date.fromisoformat(end)
            periods[period] = FiscalPeriod(*days, adjustments[row], tuple(spellings))
            places[period] = at
    calendar = Calendar(dict(sorted(periods.items())))
    if not faults and all(each.adjustment for each in periods.values()):
        faults.append(f"{reader.spec.where} has no ordinary period. `tieout calendar` writes some.")
    faults = faults or [f"{places[period]}: {fault}" for period, fault in _faults(calendar)]
    if faults:
        raise Refused(problems_from(faults, "calendar_faulty"))
    return calendar


class _Entry(NamedTuple):
    """A row of the file, or several that were joined. An empty cell is NaN."""

    row: int
    period: str
    start: str
    end: str
    names: str
    adjustment: bool


def _without_repeats(entries: Sequence[_Entry]) -> list[_Entry]:
    """Leaves out rows that say just what an earlier one does, as each day of a period may."""
    first: dict[str, _Entry] = {}
    for each in entries:
        first.setdefault(str(each[1:]), each)
    return list(first.values())


def _days_joined(days: Sequence[_Entry]) -> list[_Entry]:
    """Makes one entry of each unbroken run of a period's days."""
    runs: list[_Entry] = []
    dated = (each for each in _without_repeats(days) if not pd.isna(each.start))
    for day in sorted(dated, key=lambda each: (each.period, each.start)):
        eve = str(date.fromisoformat(day.start) - timedelta(1))
        if runs and str((day.period, eve, *day[4:])) == str((runs[-1].period, *runs[-1][3:])):
            runs[-1] = runs[-1]._replace(end=day.end)
        else:
            runs.append(day)
    return [*(each for each in days if pd.isna(each.start)), *runs]


def _faults(calendar: Calendar) -> Iterator[tuple[str, str]]:
    periods = calendar.periods
    ordinary = [name for name, each in periods.items() if not each.adjustment]
    for before, name in pairwise(ordinary):
        start, due = periods[name].start, periods[before].end + timedelta(1)
        if start != due:
            what = "leaves a gap after" if start > due else "overlaps"
            also = "" if start > due else ", or set its `adjustment` to true"
            yield (
                name,
                (
                    f"{name} starts on {start}, which {what} {before}, ending on "
                    f"{periods[before].end}. Start it on {due}{also}."
                ),
            )
    seen: dict[str, str] = {}
    for name, each in periods.items():
        if each.adjustment and not all(
            map(calendar.has, map(calendar.of_day, (each.start, each.end)))
        ):
            yield name, f"{name} is an adjustment period, so give it days of an ordinary one."
        for spelling in each.names:
            other = MONTHS.named(spelling) or seen.setdefault(spelling.upper(), name)
            if other != name:
                yield name, f"{spelling!r} would name both {other} and {name}. Take it out of one."
