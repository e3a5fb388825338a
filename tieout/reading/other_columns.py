"""The columns that are none of ours. What they hold may still bear on the figures."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from tieout.month_names import MONTH_NAMES
from tieout.reading.cells import (
    BadCell,
    Cells,
    Header,
    Mask,
    UnreadableFile,
    as_setting,
    coded,
    quoted,
)
from tieout.reading.currency_signs import currencies_of, is_plain_currency
from tieout.reading.entity_accounts import ENTITY_HEADER
from tieout.reading.file_rows import CurrencyMark, FileRows, recoded
from tieout.reading.months import days_in, is_plausible, named_period, readings_of
from tieout.reading.row_settings import as_table
from tieout.reading.shape import InputShape, folded
from tieout.reading.sides import are_side_marks, side_of
from tieout.reading.statuses import says_status, unbooked
from tieout.reading.text_cells import key_of
from tieout_transforms.exact import keys
from tieout_transforms.inputs.kept import KEPT
from tieout_transforms.problems import listed

SAMPLE = 50
"""How many of a column's first cells show whether it needs a closer look."""
BOOKING_DATES = [
    f"{word}date" for word in ("posting", "accounting", "gl", "journal", "transaction", "trans", "")
]
"""The folded headers of the date that puts a general ledger's row in a period, the surest first."""
BOOKING_PERIODS = [
    "bookedin",
    *(f"{w}period" for w in ("posting", "accounting", "gl", "fiscal", "")),
]
"""The same for the period itself. In Tieout's own CSV, `period` is that of the costs."""

_DATE_HEADER = re.compile(
    r"(posting|accounting|fiscal|gl|entry|effective)?(date|month|period|per)(end|no|number|name)?"
)
_BY_COMMA = re.compile(r"[-+]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?([eE][-+]?\d+)?")
_SCENARIO = re.compile(r"(?P<actual>act(ual)?s?|ist)|budget\w*|forecast\w*|plan\w*|bud|fcst", re.I)


def names_books(header: str, layout: InputShape) -> bool:
    """Whether a further column of the general ledger's extract may say whose books a row is in."""
    entities, fold = layout.conventions.entities, folded(header)
    return bool(entities and (ENTITY_HEADER.fullmatch(fold) or fold == folded(entities.dimension)))


def may_matter(name: str, sample: Iterable[object], layout: InputShape) -> bool:
    """Whether a further column must be loaded, going by its header and some of its cells."""
    if layout.source.accounts or layout.source.ignore_rows or layout.name == "drivers":
        return True
    if folded(name) in layout.kept:
        return True
    if not layout.money:
        return False
    if layout.name == "general_ledger" and (
        says_status(name)
        or names_books(name, layout)
        or folded(name) in (*BOOKING_DATES, *BOOKING_PERIODS, *map(folded, layout.booked_to))
    ):
        return True
    texts = [cell.strip() for cell in sample if isinstance(cell, str) and cell.strip()]
    telling = (side_of(t) or is_plain_currency(t) or _SCENARIO.fullmatch(t) for t in texts)
    return bool(_DATE_HEADER.fullmatch(folded(name))) or not texts or any(telling)


def add_other_columns(draft: FileRows, cells: Cells, layout: InputShape) -> None:
    header = cells.header
    for position, column in cells.others.items():
        codes, values = coded(column)
        kept = layout.kept.get(folded(header.name(position)))
        texts = [_as_kept(v, draft.decimal_comma) if kept else key_of(v) for v in values]
        text = recoded(codes, texts)
        if len(text.categories):
            draft.others[_name(header, position)] = text
        if kept:
            draft.rows[KEPT + kept] = text
            draft.refuse_bad(kept, codes, texts)
    unread = (_name(header, at) for at in layout.unread(header))
    draft.unread = tuple(
        name
        for name in unread
        if (name in header.names or name in draft.others) and folded(name) not in layout.kept
    )


def _as_kept(cell: object, decimal_comma: bool) -> str | BadCell | None:
    """With all of a float's digits, and spelt as pandas would write it to a text file."""
    if decimal_comma and isinstance(cell, str) and _BY_COMMA.fullmatch(cell.strip()):
        return cell.strip().replace(".", "").replace(",", ".")
    return str(cell) if isinstance(cell, float | bool) and cell == cell else key_of(cell)


def check_other_columns(
    draft: FileRows, header: Header, layout: InputShape, *, dated: bool
) -> None:
    """Judges the columns that hold nothing but sides, currencies, scenarios or dates."""
    if layout.name == "drivers" and "period" not in draft.rows:
        _refuse_dates(draft, header, layout)
    if not draft.others:
        return
    period = draft.rows["period"].iloc[0] if "period" in draft.rows and len(draft.rows) else None
    elsewhen: list[tuple[bool, dict[int, str]]] = []
    for position, name in layout.spare(header).items() if layout.money else ():
        if (column := draft.others.get(key := _name(header, position))) is None:
            continue
        values = keys.used(column[~draft.skipped]).tolist()
        where = as_setting(name) if header.names.count(name) == 1 else str(position + 1)
        told = f"the column {quoted(name)}" if name in header.names else name
        if layout.reads_sides and "side" not in header.found and are_side_marks(values):
            marks = listed(list(map(quoted, values)))
            raise UnreadableFile(
                f"{draft.label}: {told} is not read, and holds only {marks}, "
                f"which may be debit and credit. {layout.read_or_ignore('side', name, where)}"
            )
        ignore = f"ignore_columns = [{as_setting(name)}] if it is not about these figures"
        if any(map(is_plain_currency, values)) and all(currencies_of(v.upper()) for v in values):
            remedy = layout.remedy(ignore, "correct the amounts or the pool's currency")
            if layout.name == "pools" and "currency" not in header.found:
                remedy = layout.read_or_ignore("currency", name, where)
            draft.marks += currency_marks(column, told, remedy)
        if layout.name != "allocations" and values and all(map(_SCENARIO.fullmatch, values)):
            _refuse_marked(draft, key, _is_planned, told, ignore, layout)
        is_extract = layout.source.accounts or layout.name == "general_ledger"
        if is_extract and says_status(name):
            _refuse_marked(draft, key, unbooked(name, values).__contains__, told, ignore, layout)
        if position - 1 in (header.found.get(each, [None])[0] for each in layout.money):
            _check_overflow(draft, column, told, ignore, layout)
        if not dated and isinstance(period, str):
            is_period = bool(_DATE_HEADER.fullmatch(folded(name)))
            months = _months_in(column, values, period, layout, is_period=is_period)
            if months is not None:
                fault = (
                    f"but the file is for {period}. {layout.read_or_ignore('period', name, where)}"
                )
                faults = {
                    row: f"{told} says {quoted(column[row])}, {fault}"
                    for row in np.flatnonzero(months).tolist()
                }
                elsewhen.append((is_period, faults))
    # Beside a column of dates that fit, such as posting dates, an invoice's own date may differ.
    confirmed = any(not faults for _, faults in elsewhen)
    for is_period, faults in elsewhen:
        for row, fault in faults.items() if is_period or not confirmed else ():
            draft.refuse(row, "other month", fault)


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


def _months_in(
    column: pd.Categorical, values: list[str], period: str, layout: InputShape, *, is_period: bool
) -> Mask | None:
    """Which rows are of another period, or None if the column holds no dates. Only a column that
    `is_period` by its header may hold bare names or numbers of months."""
    if not values or (not is_period and (layout.name != "pools" or values[0].isdigit())):
        return None
    calendar = layout.calendar
    own = calendar.year_to(period) if layout.source.figures == "year_to_date" else [period]
    if not all(map(calendar.has, own)):
        return None
    first, last = min(map(calendar.start, own)), max(map(calendar.end, own))
    if not (
        is_period
        or named_period(values[0], layout)
        or isinstance(readings_of(values[0], layout), dict)
    ):
        return None
    numbers = {text for text in values if text.isdigit() and 0 < int(text) <= 16}

    def is_other(text: str) -> bool | None:
        if named := named_period(text, layout):
            return named not in own
        if is_period and (month := MONTH_NAMES.get(text.lower().rstrip("."))):
            if calendar.is_fiscal:
                return len(values) > len(own)
            return month not in [int(each[5:]) for each in own]
        if is_period and text in numbers:
            # Fiscal periods have numbers of their own, so only their count can tell.
            return len(set(map(int, numbers))) > len(own)
        days = days_in(text, layout)
        if is_plausible(days):
            return not any(first <= day <= last for day in days.values())
        return None

    found = {text: is_other(text) for text in values}
    known = [each is not None for each in found.values()]
    if not (any(known) if is_period else 2 * sum(known) > len(known)):
        return None
    return np.asarray(pd.Series(column).isin([text for text in values if found[text]]))


def _refuse_dates(draft: FileRows, header: Header, layout: InputShape) -> None:
    """A driver without periods applies as a whole, and for ever."""
    for position, name in layout.spare(header).items():
        first = getattr(draft.others.get(_name(header, position)), "categories", [""])[0]
        if named_period(first, layout) or _is_date(first, layout):
            raise UnreadableFile(
                f"{draft.label}: the column {quoted(name)} is not read, and has dates such as "
                f"{quoted(first)}. {layout.read_or_ignore('period', name, as_setting(name))}"
            )


def _is_planned(text: str) -> bool:
    return bool((found := _SCENARIO.fullmatch(text)) and not found["actual"])


def _refuse_marked(
    draft: FileRows,
    key: str,
    is_unreal: Callable[[str], object],
    name: str,
    ignore: str,
    layout: InputShape,
) -> None:
    column = draft.others[key]
    for code, text in enumerate(column.categories):
        if is_unreal(text):
            setting = f"ignore_rows = [{as_table({key: text})}] to leave such rows out, or {ignore}"
            remedy = layout.remedy(setting, "export the actual figures alone")
            for row in np.flatnonzero(column.codes == code).tolist():
                draft.refuse(row, "scenario", f"{name} says {quoted(text)}. {remedy}")


def _check_overflow(
    draft: FileRows, column: pd.Categorical, name: str, ignore: str, layout: InputShape
) -> None:
    """`1,200.50` without quotation marks is read as 1, and the next column takes the rest."""
    tails = np.append(column.categories.str.fullmatch(r"\d{3}\.\d\d"), False)[column.codes]
    figures = np.append(column.categories.str.fullmatch(r"[-\d.,]+"), False)[column.codes]
    amounts = np.nansum(np.abs(draft.amounts(layout.money)), axis=0)
    split = tails & (amounts >= 1) & (amounts < 1000) & (amounts % 1 == 0)
    if not draft.letters and (split == figures)[~draft.skipped].all():
        remedy = layout.remedy(ignore, "export it with quotation marks, or no thousands marks")
        for row in np.flatnonzero(split).tolist():
            fault = f"{name} has {column[row]}, which may be the end of the amount before it."
            draft.refuse(row, "overflow", f"{fault} {remedy}")


def dated_rows(columns: Iterable[pd.Categorical], count: int, layout: InputShape) -> Mask:
    """The rows that have a date in one of these further columns."""
    dated = np.zeros(count, dtype=bool)
    for column in columns:
        if _is_date(next(iter(column.categories), ""), layout):
            dated |= column.codes >= 0
    return dated


def _is_date(text: str, layout: InputShape) -> bool:
    return not text.replace(".", "", 1).isdigit() and bool(days_in(text, layout))


def _name(header: Header, position: int) -> str:
    name = header.name(position)
    return name if header.names.count(name) < 2 else f"{name} (column {position + 1})"
