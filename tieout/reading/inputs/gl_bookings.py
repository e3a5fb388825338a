"""Finds the period, entity and unit in which a general ledger has booked each row."""

import re

import pandas as pd

from tieout.reading.cells.columns import BadCell, recoded
from tieout.reading.cells.dates import days_in, days_of, named_period, possible_orders
from tieout.reading.inputs.trial_balance.entities import ENTITY_HEADER
from tieout.reading.spec import Conventions, EntityNames, InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.header import spare_columns
from tieout.reading.text import folded
from tieout.spreadsheet_text import escape_formula
from tieout_transforms.exact import keys
from tieout_transforms.exact.columns import TextColumn

DATED = TextColumn("_dated")
"""A column: the periods that the row's date may be in, joined by " or "."""
BOOKED_ENTITY = TextColumn("_books")
"""A column: the entity that a further column puts the row in."""
NAMED_KEY = "_named_key_"
"""Before a dimension's name, a column: the row's key, from a column that the settings name."""
LIKELY_KEY = "_likely_key_"
"""Before a dimension's name, a column: the row's key, from a column that only has the dimension's
name and may hold other codes."""

BOOKING_DATES = [
    f"{word}date" for word in ("posting", "accounting", "gl", "journal", "transaction", "trans", "")
]
"""The folded headers of the date that puts a general ledger's row in a period, the surest first."""
BOOKING_PERIODS = [
    "bookedin",
    *(f"{w}period" for w in ("posting", "accounting", "gl", "fiscal", "")),
]
"""The folded headers of the period that a row is booked in.

In Tieout's own CSV, `period` is that of the costs.
"""


def names_entity(header: str, conventions: Conventions) -> bool:
    """Returns whether a further column's header suggests that it holds each row's entity."""
    entities, fold = conventions.entities, folded(header)
    return bool(entities and (ENTITY_HEADER.fullmatch(fold) or fold == folded(entities.dimension)))


def note_bookings(file: FileRows, spec: InputSpec) -> None:
    spare = {
        n: file.others[n] for n in spare_columns(spec, file.header).values() if n in file.others
    }
    named = {
        n: keys.text(file.rows, n) for n in spec.schema.further_columns if n in spec.options.columns
    }
    by_fold = {folded(name): column for name, column in spare.items()}
    dates = [by_fold[fold] for fold in BOOKING_DATES if fold in by_fold]
    if "date" in named or dates:
        _note_periods(file, named["date"] if "date" in named else dates[0], spec)
    if periods := [by_fold[fold] for fold in BOOKING_PERIODS if fold in by_fold]:
        stated = recoded(periods[0].codes, [_period(cell, spec) for cell in periods[0].categories])
        file.rows[DATED] = keys.coalesce(stated, keys.text(file.rows, DATED))
    entities = spec.conventions.entities
    for dimension in spec.schema.further_columns[1:]:
        if entities and dimension == entities.dimension:
            columns = [
                column for name, column in spare.items() if names_entity(name, spec.conventions)
            ]
            for column in [named[dimension]] if dimension in named else columns:
                books = _entities_in(column, entities, sure=dimension in named)
                file.rows[BOOKED_ENTITY] = keys.coalesce(keys.text(file.rows, BOOKED_ENTITY), books)
        elif dimension in named:
            file.rows[NAMED_KEY + dimension] = named[dimension]
        elif folded(dimension) in by_fold:
            file.rows[LIKELY_KEY + dimension] = by_fold[folded(dimension)]


def _entities_in(column: pd.Categorical, entities: EntityNames, *, sure: bool) -> pd.Categorical:
    """Reads a column as entities.

    If any cell names one of the project's, every other cell is taken for a foreign entity.
    """
    known: dict[str, str | None] = {}
    own = [(name, spelling) for name in entities.names for spelling in (name, escape_formula(name))]
    for ours, name in [*entities.exported_as, *own]:
        # A name that two entities share says nothing.
        known[name.casefold()] = ours if known.get(name.casefold(), ours) == ours else None
    sure |= any(each.casefold() in known for each in column.categories)
    found = [known.get(each.casefold(), each if sure else None) for each in column.categories]
    return recoded(column.codes, found)


def _period(cell: str, spec: InputSpec) -> str | None:
    """Returns the fiscal period that a cell names.

    A month is not used, since a ledger's own period 2027-05 may well be November 2026.
    """
    calendar = spec.calendar
    if (named := named_period(cell, spec)) and calendar.has(named):
        return calendar.of_day(calendar.end(named))
    days = days_in(cell, spec) if re.search("[A-Za-z]{3}", cell) else None
    return calendar.of_day(min(days.values())) if days else None


def _note_periods(file: FileRows, dates: pd.Categorical, spec: InputSpec) -> None:
    """Stores each row's period.

    Rows that Tieout did not post also help to infer the order of day and month.
    """
    days = [days_in(cell, spec) for cell in dates.categories]
    orders = possible_orders(days, spec)
    periods = [
        " or ".join(sorted({spec.calendar.of_day(day[each]) for each in orders & day.keys()}))
        for day in days
    ]
    file.rows[DATED] = recoded(dates.codes, [each or None for each in periods])
    unread = [cell for cell, period in zip(dates.categories, periods, strict=True) if not period]
    way_out = (
        "take `date` out of columns" if "date" in spec.options.columns else "set ignore_columns"
    )
    faults = {
        cell: BadCell(
            f"{fault.reason} Or, in {spec.table}, {way_out} to compare no dates.", fault.code
        )
        for cell, fault in zip(unread, days_of(unread, spec), strict=True)
        if isinstance(fault, BadCell)
    }
    file.refuse_bad("date", dates.codes, [faults.get(cell) for cell in dates.categories])
