"""Where a general ledger has put each row: in which period, whose books and which unit."""

import re

import pandas as pd

from tieout.reading.cells import BadCell, Header
from tieout.reading.file_rows import FileRows, recoded
from tieout.reading.months import days_in, days_of, named_period, possible_orders
from tieout.reading.other_columns import BOOKING_DATES, BOOKING_PERIODS, names_books
from tieout.reading.shape import EntityNames, InputShape, folded
from tieout_transforms.exact import keys

DATED = "_dated"
"""A column: the periods that the row's date may be in, joined by " or "."""
BOOKS = "_books"
"""A column: the entity that a further column puts the row in."""
NAMED_KEY = "_named_key_"
"""Before a dimension's name, a column: the row's key, from a column that the settings name."""
LIKELY_KEY = "_likely_key_"
"""The same from a column that only has the dimension's name, and may hold other codes."""


def note_bookings(draft: FileRows, header: Header, layout: InputShape) -> None:
    spare = {n: draft.others[n] for n in layout.spare(header).values() if n in draft.others}
    named = {n: keys.text(draft.rows, n) for n in layout.booked_to if n in layout.source.columns}
    by_fold = {folded(name): column for name, column in spare.items()}
    dates = [by_fold[fold] for fold in BOOKING_DATES if fold in by_fold]
    if "date" in named or dates:
        _note_periods(draft, named["date"] if "date" in named else dates[0], layout)
    if periods := [by_fold[fold] for fold in BOOKING_PERIODS if fold in by_fold]:
        stated = recoded(
            periods[0].codes, [_period(cell, layout) for cell in periods[0].categories]
        )
        draft.rows[DATED] = keys.first_given(stated, keys.text(draft.rows, DATED))
    entities = layout.conventions.entities
    for dimension in layout.booked_to[1:]:
        if entities and dimension == entities.dimension:
            columns = [column for name, column in spare.items() if names_books(name, layout)]
            for column in [named[dimension]] if dimension in named else columns:
                books = _books(column, entities, sure=dimension in named)
                draft.rows[BOOKS] = keys.first_given(keys.text(draft.rows, BOOKS), books)
        elif dimension in named:
            draft.rows[NAMED_KEY + dimension] = named[dimension]
        elif folded(dimension) in by_fold:
            draft.rows[LIKELY_KEY + dimension] = by_fold[folded(dimension)]


def _books(column: pd.Categorical, entities: EntityNames, *, sure: bool) -> pd.Categorical:
    """Beside the name of one of the project's entities, any other is a stranger's."""
    known: dict[str, str | None] = {}
    for ours, name in [*entities.exported_as, *zip(entities.names, entities.names, strict=True)]:
        # A name that two entities share says nothing.
        known[name.casefold()] = ours if known.get(name.casefold(), ours) == ours else None
    sure |= any(each.casefold() in known for each in column.categories)
    found = [known.get(each.casefold(), each if sure else None) for each in column.categories]
    return recoded(column.codes, found)


def _period(cell: str, layout: InputShape) -> str | None:
    """By a name alone, since a ledger's own period 2027-05 may well be November 2026."""
    calendar = layout.calendar
    if (named := named_period(cell, layout)) and calendar.has(named):
        return calendar.of_day(calendar.end(named))
    days = days_in(cell, layout) if re.search("[A-Za-z]{3}", cell) else None
    return calendar.of_day(min(days.values())) if days else None


def _note_periods(draft: FileRows, dates: pd.Categorical, layout: InputShape) -> None:
    """Other people's rows help to settle whether the day or the month comes first."""
    days = [days_in(cell, layout) for cell in dates.categories]
    orders = possible_orders(days, layout)
    periods = [
        " or ".join(sorted({layout.calendar.of_day(day[each]) for each in orders & day.keys()}))
        for day in days
    ]
    draft.rows[DATED] = recoded(dates.codes, [each or None for each in periods])
    unread = [cell for cell, period in zip(dates.categories, periods, strict=True) if not period]
    way_out = (
        "take `date` out of columns" if "date" in layout.source.columns else "set ignore_columns"
    )
    faults = {
        cell: BadCell(f"{fault.reason} Or, in {layout.table}, {way_out} to compare no dates.")
        for cell, fault in zip(unread, days_of(unread, layout), strict=True)
        if isinstance(fault, BadCell)
    }
    draft.refuse_bad("date", dates.codes, [faults.get(cell) for cell in dates.categories])
