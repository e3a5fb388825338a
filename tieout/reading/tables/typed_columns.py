"""Gives a raw table's columns their types: the first step of every input, in any format."""

import re
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import pandas as pd

from tieout.project.input_options import Split
from tieout.reading.cells.columns import BadCell, Column, Positions, coded, recoded, rows_with
from tieout.reading.cells.dates import days_of, is_day, period_of
from tieout.reading.cells.keys import flag_of, key_of, plain_keys
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import MISALIGNED, Fate, FileRows, RowFault
from tieout.reading.tables.header import unread_columns
from tieout.reading.tables.number_columns import add_numbers
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.split_keys import split_keys
from tieout.reading.text import cleaned, folded
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.kept_columns import KEPT
from tieout_transforms.inputs.tables import ROW_NUMBER, SOURCE_FILE

_OTHER_FILE = (
    "Check that it is the right file; one with several months needs a path without {period}, and "
    "no period setting."
)
_BY_COMMA = re.compile(r"[-+]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?([eE][-+]?\d+)?")

Given = Mapping[str, str | None]
"""What a file's path or settings say of every row, such as its period."""


def typed_rows(raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
    """Returns the rows with every cell parsed. Only the empty ones are left out so far."""
    length = len(raw.rows)
    # pandas is slow to add columns one by one, so those that need no parsing are there at once.
    plain = {
        name: own
        for name, column in raw.columns.items()
        if spec.types[name] == "text" and not (spec.options.split and name in spec.dimensions)
        if (own := plain_keys(column)) is not None
    }
    places = {SOURCE_FILE: keys.constant(raw.label, length), ROW_NUMBER: raw.rows}
    rows, fates = pd.DataFrame(places | plain, copy=False), np.zeros(length, np.int8)
    file = FileRows(raw.label, raw.header, rows, fates, raw.letters, "period" in raw.columns)
    file.notes += raw.notes
    file.warnings += [RowFault(at, each.code, each.message) for at, each in raw.warnings.items()]
    file.decimals_written = raw.formatted_decimals
    file.fates[list(raw.headings)], file.fates[list(raw.balances)] = Fate.NO_ENTRY, Fate.TOTAL
    _add_columns(file, raw, spec)
    for position, text in raw.misaligned.items():
        file.refuse(position, MISALIGNED, text)
    _add_unread_columns(file, raw, spec)
    _mark_empty_rows(file, list(raw.columns), spec)
    _fill_down(file, spec, given)
    if file.has_periods:
        file.undated = file.codes("period") < 0
    _add_given(file, given, spec)
    return file


def _add_columns(file: FileRows, raw: RawTable, spec: InputSpec) -> None:
    numbers: dict[str, Column] = {}
    if split := spec.options.split:
        _add_split(file, raw.columns[spec.dimensions[0]], split, spec.dimensions)
    for name, column in raw.columns.items():
        if name in file.rows:
            continue
        if spec.types[name] == "number":
            numbers[name] = column
            continue
        codes, values = coded(column)
        if spec.types[name] == "flag":
            flags = list(map(flag_of, values))
            file.rows[name] = np.array([flag is True for flag in flags], dtype=bool)[codes]
            file.refuse_bad(name, codes, flags)
        elif spec.types[name] == "text":
            _add_text(file, name, codes, list(map(key_of, values)))
        elif spec.types[name] == "day":
            days = days_of(values, spec, exact=True)
            _add_text(file, name, codes, [str(d) if isinstance(d, date) else d for d in days])
        else:
            days = days_of([*values, *raw.other_dates], spec)[: len(values)]
            _add_text(file, name, codes, [period_of(day, spec) for day in days])
            if name == "period":
                _note_days(file, codes, values, days, spec)
    add_numbers(file, numbers, spec, favours_point=raw.favours_point)


def _add_text(file: FileRows, name: str, codes: Positions, values: Sequence[object]) -> None:
    file.rows[name] = recoded(codes, values)
    file.refuse_bad(name, codes, values)


def _add_split(file: FileRows, column: Column, split: Split, dimensions: Sequence[str]) -> None:
    codes, values = coded(column)
    paths = split_keys(values, split, dimensions)
    for level, name in enumerate(dimensions):
        _add_text(file, name, codes, [p[level] if isinstance(p, list) else None for p in paths])
    file.refuse_bad(split.column, codes, paths, dimensions[0])


def _note_days(
    file: FileRows, codes: Positions, cells: list[object], days: Sequence[object], spec: InputSpec
) -> None:
    """Keeps the period cells that are no period, such as labels, and the days of the others."""
    strays = {
        code: cleaned(cell)
        for code, cell in enumerate(cells)
        if isinstance(cell, str) and isinstance(days[code], BadCell)
    }
    if strays:
        file.stray_text["period"] = {at: strays[codes[at]] for at in rows_with(codes, list(strays))}
    if spec.schema.keeps_days:
        own = zip(cells, days, strict=True)
        ordinals = [d.toordinal() if isinstance(d, date) and is_day(c, spec) else 0 for c, d in own]
        file.days = np.array(ordinals, np.int32)[codes]


def _add_unread_columns(file: FileRows, raw: RawTable, spec: InputSpec) -> None:
    header = raw.header
    for position, column in raw.others.items():
        kept = spec.kept.get(folded(header.name(position)))
        if kept or (text := plain_keys(column)) is None:
            codes, values = coded(column)
            texts = [_as_kept(v, file.decimal_comma) if kept else key_of(v) for v in values]
            text = recoded(codes, texts)
        if len(text.categories):
            file.others[header.key(position)] = text
        if kept:
            file.rows[KEPT + kept] = text
            file.refuse_bad(kept, codes, texts)
    file.unread = tuple(
        name
        for name in map(header.key, unread_columns(spec, header))
        if (name in header.names or name in file.others) and folded(name) not in spec.kept
    )


def _as_kept(cell: object, decimal_comma: bool) -> str | BadCell | None:
    """Returns a cell of a kept column as text.

    A float keeps all its digits, as pandas would write it.
    """
    if decimal_comma and isinstance(cell, str) and _BY_COMMA.fullmatch(cell.strip()):
        return cell.strip().replace(".", "").replace(",", ".")
    return str(cell) if isinstance(cell, float | bool) and cell == cell else key_of(cell)


def _mark_empty_rows(file: FileRows, names: list[str], spec: InputSpec) -> None:
    """Leaves out rows with nothing in our columns, or nothing but words where the period goes."""
    empty: Mask = np.ones(len(file.rows), dtype=bool)
    for name in names:
        column = file.rows[name].values
        empty &= ~np.asarray(column) if spec.types[name] == "flag" else pd.isna(column)
        if not empty.any():
            return
    if spec.options.aggregate == "count":  # a person with no team is still a row
        for cells in file.others.values():
            empty &= cells.isna()
    strays = file.stray_text.get("period", {})
    for fault in file.faults:
        # Text that begins with a digit is more likely a row that has run together.
        if fault.column != "period" or strays.get(fault.position, "0")[:1].isdigit():
            empty[fault.position] = False
    file.leave_out(empty, Fate.NO_ENTRY)


def _fill_down(file: FileRows, spec: InputSpec, given: Given) -> None:
    """Gives the empty cells of the `fill_down` columns the key above, as a grouped report means.
    A row without the date that the others need gets none: it is their subtotal, or a footer."""
    is_dated = file.has_periods and "period" not in (*given, *spec.options.fill_down)
    undated = (file.codes("period") < 0) & is_dated if spec.options.fill_down else False
    for name in spec.options.fill_down:
        codes, rows = file.codes(name), np.arange(len(file.rows))
        passed = ~file.used | ((codes < 0) & undated & ~file.faulty(name))
        empty = (codes < 0) & ~passed & ~file.faulty()
        # A key that cannot be read stands for its rows too, so that they do not join the last one.
        above = np.maximum.accumulate(np.where(empty | passed, 0, rows))
        if name in file.rows and empty.any():
            heads = np.isin(rows, above[empty]) & (codes >= 0)
            numbers = [each for each in spec.required if spec.types[each] == "number"]
            bare = file.rows[numbers].isna().all(axis=1).to_numpy()
            file.leave_out(heads & bare & ~file.faulty(), Fate.NO_ENTRY)
            file.rows[name] = keys.text(file.rows, name).take(np.where(empty, above, rows))


def _add_given(file: FileRows, given: Given, spec: InputSpec) -> None:
    source = "query" if spec.options.query else "file"
    remedies = {"period": "Select only that period's rows." if spec.options.query else _OTHER_FILE}
    if spec.options.pool:
        remedies["pool"] = f"Correct `pool` in {spec.table}, or take it out."
    remedies |= dict.fromkeys(spec.options.constants, f"Correct `constants` in {spec.table}.")
    for name, text in given.items():
        is_number = spec.types.get(name) == "number"
        value = float(str(text)) if is_number else text
        if name in remedies and name in file.rows:
            stated = file.rows[name]
            code = f"other_{name}" if name in ("period", "pool") else "other_constant"
            for position in np.flatnonzero(stated.notna() & (stated != value)).tolist():
                fault = f"{name} is {stated.iloc[position]}, but the {source} is for {text}."
                file.refuse(position, code, f"{fault} {remedies[name]}", name)
        if name == "period" or name not in file.rows or name in spec.options.constants or is_number:
            file.rows[name] = value if is_number else keys.constant(text, len(file.rows))
