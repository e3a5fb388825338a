"""Cells to typed rows: the one path that every format takes."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd

from tieout.project.input_table import Split
from tieout.reading.cells import BadCell, Cells, Column, Mask, Positions, coded, quoted
from tieout.reading.entity_accounts import name_entities
from tieout.reading.extract import OTHER
from tieout.reading.file_rows import WHOLE_ROW, FileRows, recoded, row_currencies, rows_with
from tieout.reading.general_ledger import of_tieout_alone
from tieout.reading.grouped_reports import under_headings
from tieout.reading.headings import check_headings
from tieout.reading.month_columns import by_month
from tieout.reading.months import days_of, period_of
from tieout.reading.number_columns import add_numbers
from tieout.reading.other_columns import add_other_columns, check_other_columns, currency_marks
from tieout.reading.row_settings import apply_row_settings
from tieout.reading.shape import InputShape
from tieout.reading.sides import apply_signs
from tieout.reading.split_keys import split_keys
from tieout.reading.text_cells import flag_of, key_of, plain_keys
from tieout.reading.total_rows import skip_totals
from tieout_transforms.exact import keys

_OTHER_FILE = (
    "Check that it is the right file; one with several months needs a path without {period}, and "
    "no period setting."
)


def parsed(cells: Cells, layout: InputShape, given: Mapping[str, str | None]) -> FileRows:
    """`given` holds what the file's path or settings say of every row, such as its period.

    Raises `UnreadableFile` if a title or a further column puts the whole file in doubt.
    """
    cells = under_headings(by_month(cells, layout), layout)
    length, dated = len(cells.rows), "period" in cells.columns
    # pandas is slow to add columns one by one, so those that need no parsing are there at once.
    plain = {
        name: own
        for name, column in cells.columns.items()
        if layout.types[name] == "text" and not (layout.source.split and name in layout.dimensions)
        if (own := plain_keys(column)) is not None
    }
    places = {"_source": keys.constant(cells.label, length), "_row": cells.rows}
    rows = pd.DataFrame(places | plain, copy=False)
    draft = FileRows(cells.label, rows, cells.letters, np.zeros(length, dtype=bool))
    draft.file_notes += cells.notes
    draft.skipped[list(cells.skipped)] = True
    not_periods = _add_columns(draft, cells, layout)
    for position, text in cells.faults.items():
        draft.refuse(position, WHOLE_ROW, text)

    _skip_empty_rows(draft, list(cells.columns), not_periods, layout)
    _refuse_units_row(draft, list(cells.columns), layout)
    _fill_down(draft, layout)
    _add_given(draft, given, layout)
    add_other_columns(draft, cells, layout)
    apply_row_settings(draft, cells.header, not_periods, layout)
    if layout.name == "general_ledger":
        return of_tieout_alone(draft, cells.header, layout)
    apply_signs(draft, layout)
    skip_totals(draft, layout, not_periods, dated=dated)
    check_other_columns(draft, cells.header, layout, dated=dated)
    check_headings(draft, cells.header, layout, dated=dated)
    _check_currencies(draft, layout)
    if dated and "period" in layout.required:
        _refuse_undated(draft)
    for position, text in cells.doubts.items():
        if not draft.skipped[position]:
            draft.warn(position, text[:12], text)
    name_entities(draft, cells.header, layout)
    if layout.source.accounts:
        draft.rows = draft.rows.assign(**{OTHER + n: text for n, text in draft.others.items()})
    return draft


def _add_columns(draft: FileRows, cells: Cells, layout: InputShape) -> dict[int, str]:
    """Returns the text of the period cells that are no period: captions, or total labels."""
    numbers: dict[str, Column] = {}
    not_periods: dict[int, str] = {}
    if split := layout.source.split:
        _add_split(draft, cells.columns[layout.dimensions[0]], split, layout.dimensions)
    for name, column in cells.columns.items():
        if name in draft.rows:
            continue
        if layout.types[name] == "number":
            numbers[name] = column
            continue
        codes, values = coded(column)
        if layout.types[name] == "flag":
            flags = list(map(flag_of, values))
            draft.rows[name] = np.array([flag is True for flag in flags], dtype=bool)[codes]
            draft.refuse_bad(name, codes, flags)
        elif layout.types[name] == "text":
            _add_text(draft, name, codes, list(map(key_of, values)))
        elif layout.types[name] == "day":
            days = days_of(values, layout, exact=True)
            _add_text(draft, name, codes, [str(d) if isinstance(d, date) else d for d in days])
        else:
            days = days_of([*values, *cells.other_dates], layout)[: len(values)]
            _add_text(draft, name, codes, [period_of(day, layout) for day in days])
            if layout.source.accounts:
                draft.rows["_day"] = np.array(list(map(_day_of_entry, days)), np.int8)[codes]
            not_periods = _captions(codes, values, days) if name == "period" else not_periods
    add_numbers(draft, numbers, layout, favours_point=cells.favours_point)
    return not_periods


def _add_text(draft: FileRows, name: str, codes: Positions, values: Sequence[object]) -> None:
    draft.rows[name] = recoded(codes, values)
    draft.refuse_bad(name, codes, values)


def _add_split(draft: FileRows, column: Column, split: Split, dimensions: Sequence[str]) -> None:
    codes, values = coded(column)
    paths = split_keys(values, split, dimensions)
    for level, name in enumerate(dimensions):
        _add_text(draft, name, codes, [p[level] if isinstance(p, list) else None for p in paths])
    draft.refuse_bad(split.column, codes, paths, dimensions[0])


def _captions(codes: Positions, values: list[object], days: Sequence[object]) -> dict[int, str]:
    texts = {
        code: value.strip()
        for code, value in enumerate(values)
        if isinstance(value, str) and isinstance(days[code], BadCell)
    }
    return {position: texts[codes[position]] for position in rows_with(codes, list(texts))}


def _day_of_entry(day: object) -> int:
    """The day of the month, or 0 for its first and last, which may stand for all of it."""
    return day.day if isinstance(day, date) and day.day > 1 and (day + timedelta(1)).day > 1 else 0


def _skip_empty_rows(
    draft: FileRows, names: list[str], not_periods: Mapping[int, str], layout: InputShape
) -> None:
    """Skip rows with nothing in our columns, or nothing but a caption where the period goes."""
    empty: Mask = np.ones(len(draft.rows), dtype=bool)
    for name in names:
        column = draft.rows[name].values
        empty &= ~np.asarray(column) if layout.types[name] == "flag" else pd.isna(column)
        if not empty.any():
            return
    for fault in draft.faults:
        # Text that begins with a digit is more likely a row that has run together.
        if fault.column != "period" or not_periods.get(fault.position, "0")[:1].isdigit():
            empty[fault.position] = False
    draft.skipped |= empty
    for position, text in not_periods.items():
        if empty[position]:
            draft.warn(position, "caption", f"{quoted(text)} stands alone, so the row is skipped.")


def _refuse_units_row(draft: FileRows, names: list[str], layout: InputShape) -> None:
    """A second header row is not skipped: it may say "EUR" or "thousands"."""
    if draft.skipped.all() or "number" not in layout.required.values():
        return
    first = int(np.argmin(draft.skipped))
    cells = (draft.rows[name].values[first] for name in names)
    faulty = {fault.column for fault in draft.faults if fault.position == first}
    if all(pd.isna(cell) or cell == 0 for cell in cells) and all(
        column and layout.types[column] == "number" for column in faulty
    ):
        text = "the row has no keys and no figure. If it gives the columns' units, delete it."
        draft.refuse(first, WHOLE_ROW, text)


def _fill_down(draft: FileRows, layout: InputShape) -> None:
    """Gives the empty cells of the `fill_down` columns the key above, as a grouped report means."""
    for name in layout.source.fill_down:
        codes, rows = draft.codes(name), np.arange(len(draft.rows))
        empty = (codes < 0) & ~draft.skipped & ~draft.faulty()
        # A key that cannot be read stands for its rows too, so that they do not join the last one.
        above = np.maximum.accumulate(np.where(empty | draft.skipped, 0, rows))
        if name in draft.rows and empty.any():
            heads = np.isin(rows, above[empty]) & (codes >= 0)
            numbers = [each for each in layout.required if layout.types[each] == "number"]
            bare = draft.rows[numbers].isna().all(axis=1).to_numpy()
            draft.skipped |= heads & bare & ~draft.faulty()
            draft.rows[name] = keys.text(draft.rows, name).take(np.where(empty, above, rows))


def _add_given(draft: FileRows, given: Mapping[str, str | None], layout: InputShape) -> None:
    source = "query" if layout.source.query else "file"
    remedies = {"period": "Select only that period's rows." if layout.source.query else _OTHER_FILE}
    if layout.source.pool:
        remedies["pool"] = f"Correct `pool` in {layout.table}, or take it out."
    for name, value in given.items():
        if name in remedies and name in draft.rows:
            stated = draft.rows[name]
            for position in np.flatnonzero(stated.notna() & (stated != value)).tolist():
                text = f"{name} is {stated.iloc[position]}, but the {source} is for {value}."
                draft.refuse(position, f"other {name}", f"{text} {remedies[name]}", name)
        if name == "period" or name not in draft.rows:
            draft.rows[name] = keys.constant(value, len(draft.rows))


def _check_currencies(draft: FileRows, layout: InputShape) -> None:
    """A row of the pools has its currency, so its marks are judged now. Other inputs keep theirs
    until their pools' currencies are known, and so do pools that belong to entities."""
    if not draft.marks and "currency" not in draft.rows:
        return
    if layout.name != "pools":
        remedy = "Give the amount in the pool's currency, or correct that in the pools."
        draft.marks += currency_marks(keys.text(draft.rows, "currency"), "currency", remedy)
        return
    if layout.conventions.entities:
        return
    own = row_currencies(draft.rows, layout.currency)
    for mark in draft.marks:
        misfits = mark.rows & ~own.categories.isin(mark.codes)[own.codes] & ~draft.faulty()
        for position in np.flatnonzero(misfits).tolist():
            text = f"{mark.what}, and the pool is in {own[position]}. {mark.remedy}"
            draft.refuse(position, "currency", text, mark.column)
    draft.marks = []


def _refuse_undated(draft: FileRows) -> None:
    text = "period is empty. Write the row's month, as in 2026-11, or delete the row."
    for position in np.flatnonzero((draft.codes("period") < 0) & ~draft.faulty("period")).tolist():
        draft.refuse(position, "undated", text, "period")
