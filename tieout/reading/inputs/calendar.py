"""A fiscal calendar from its file, or every fault in that."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise

import pandas as pd

from tieout.project.input_options import InputOptions
from tieout.reading.inputs.reader import Reader
from tieout.reading.spec import Conventions, Schema
from tieout_transforms.calendar import MONTHS, Calendar, FiscalPeriod, is_fiscal
from tieout_transforms.exact import keys
from tieout_transforms.exact.columns import FlagColumn
from tieout_transforms.inputs.tables import row_location
from tieout_transforms.problems import Refused, problems_from


class CalendarReader(Reader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        return replace(Schema.of(name, conventions), defines_periods=True)


def read_calendar(reader: Reader) -> Calendar:
    """The calendar that a reader's file gives. Raises `Refused`."""
    table = reader.read(reader.periods())
    if table.problems:
        raise Refused(table.problems)
    rows, periods, places, faults = table.rows, dict[str, FiscalPeriod](), dict[str, str](), []
    columns = (keys.text(rows, name).tolist() for name in ("period", "start", "end", "names"))
    adjustments = FlagColumn("adjustment").of(rows).tolist()
    for row, (period, start, end, names) in enumerate(zip(*columns, strict=True)):
        at = row_location(rows, row)
        if not is_fiscal(period):
            faults.append(f"{at}: write the period as its fiscal year and number, as in 2026-P11.")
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
