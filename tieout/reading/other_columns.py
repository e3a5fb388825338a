"""The columns that are none of ours. What they hold may still bear on the figures."""

import re
from collections.abc import Iterable, Mapping
from datetime import date

import numpy as np
import pandas as pd

from tieout.reading.cells import Cells, Column, Header, UnreadableFile, coded, quoted
from tieout.reading.currency_signs import currencies_of, is_plain_currency
from tieout.reading.file_rows import CurrencyMark, FileRows, categorical
from tieout.reading.months import period_of, readings_of
from tieout.reading.shape import InputShape, folded
from tieout.reading.sides import are_side_marks, side_of
from tieout.reading.text_cells import key_of
from tieout_transforms.exact import keys
from tieout_transforms.problems import listed

SAMPLE = 50
"""How many of a column's first cells show whether it needs a closer look."""

_DATE_HEADER = re.compile(
    r"(posting|accounting|fiscal|gl|entry|effective)?(date|month|period)(end)?"
)


def may_matter(name: str, sample: Iterable[object], layout: InputShape) -> bool:
    """Whether a further column must be loaded, going by its header and some of its cells."""
    if layout.source.accounts or layout.source.ignore_rows:
        return True
    if not layout.money:
        return False
    texts = [cell.strip() for cell in sample if isinstance(cell, str) and cell.strip()]
    telling = (side_of(text) or is_plain_currency(text) for text in texts)
    return bool(_DATE_HEADER.fullmatch(folded(name))) or not texts or any(telling)


def add_other_columns(draft: FileRows, cells: Cells, layout: InputShape) -> None:
    header = cells.header
    for position, column in cells.others.items():
        codes, values = coded(column)
        texts = [key if isinstance(key := key_of(value), str) else None for value in values]
        recoded, distinct = pd.factorize(pd.Index(texts, dtype="str"))
        if len(distinct):
            draft.others[_name(header, position)] = categorical(recoded[codes], distinct)
    unread = (_name(header, at) for at in layout.unread(header))
    draft.unread = tuple(n for n in unread if n in header.names or n in draft.others)


def check_other_columns(
    draft: FileRows, header: Header, layout: InputShape, *, dated: bool
) -> None:
    """Judges the columns that hold nothing but sides, currencies or other periods' dates."""
    for position, name in layout.spare(header).items() if layout.money else ():
        column = draft.others.get(_name(header, position))
        if column is None:
            continue
        values = keys.used(column[~draft.skipped]).tolist()
        where = quoted(name) if header.names.count(name) == 1 else str(position + 1)
        told = f"the column {quoted(name)}" if name in header.names else name
        if layout.reads_sides and "side" not in header.found and are_side_marks(values):
            marks = listed(list(map(quoted, values)))
            raise UnreadableFile(
                f"{draft.label}: {told} is not read, and holds only {marks}, "
                f"which may be debit and credit. {layout.read_or_ignore('side', name, where)}"
            )
        ignore = f"ignore_columns = [{quoted(name)}] if it is not about these figures"
        if any(map(is_plain_currency, values)) and all(currencies_of(v.upper()) for v in values):
            remedy = layout.remedy(ignore, "correct the amounts or the pool's currency")
            if layout.name == "pools" and "currency" not in header.found:
                remedy = layout.read_or_ignore("currency", name, where)
            draft.marks += currency_marks(column, told, remedy)
        if not dated and "period" in draft.rows and _DATE_HEADER.fullmatch(folded(name)):
            _check_dates(draft, column, told, layout.read_or_ignore("period", name, where), layout)


def currency_marks(column: pd.Categorical, name: str, remedy: str) -> list[CurrencyMark]:
    return [
        CurrencyMark(
            np.asarray(column.codes == code),
            currencies_of(text) | {text.upper()},
            f"{name} says {quoted(text)}",
            remedy,
        )
        for code, text in enumerate(column.categories)
    ]


def _check_dates(
    draft: FileRows, column: pd.Categorical, name: str, remedy: str, layout: InputShape
) -> None:
    period = draft.rows["period"].iloc[0]
    for code, text in enumerate(column.categories if isinstance(period, str) else ()):
        days = readings_of(text, layout)
        if isinstance(days, dict) and days and period not in map(period_of, days.values()):
            fault = f"{name} says {quoted(text)}, but the file is for {period}. {remedy}"
            for position in np.flatnonzero(column.codes == code).tolist():
                draft.refuse(position, "other month", fault)


def dated_rows(draft: FileRows, layout: InputShape) -> np.typing.NDArray[np.bool_]:
    """The rows that have a date in some further column."""
    dated = np.zeros(len(draft.rows), dtype=bool)
    for column in draft.others.values():
        first = column.categories[0]
        if not first.isdigit() and isinstance(days := readings_of(first, layout), dict):
            dated |= (column.codes >= 0) & any(isinstance(day, date) for day in days.values())
    return dated


def unindented(columns: Mapping[int, Column], header: Header) -> dict[int, Column]:
    """The same columns, with accounts that are indented across several of them put into one.

    Such columns stand beside the accounts', have no header, and share no row with it.
    """
    (own,) = header.found.get("account", [None])
    if own is None:
        return dict(columns)
    ours = {at for positions in header.found.values() for at in positions}
    block = [own]
    for step in (-1, 1):
        at = own + step
        while at in columns and at not in ours and not header.names[at]:
            block, at = [*block, at], at + step
    if len(block) == 1:
        return dict(columns)
    lists = (c if isinstance(c := columns[at], list) else c.to_pylist() for at in block)
    filled = [[cell for cell in row if key_of(cell)] for row in zip(*lists, strict=True)]
    if any(len(cells) > 1 for cells in filled):
        return dict(columns)
    rest = {at: column for at, column in columns.items() if at not in block}
    return rest | {own: [cells[0] if cells else None for cells in filled]}


def _name(header: Header, position: int) -> str:
    name = header.name(position)
    return name if header.names.count(name) < 2 else f"{name} (column {position + 1})"
