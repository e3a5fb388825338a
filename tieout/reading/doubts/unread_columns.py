"""Checks the columns that Tieout does not read, since what they hold may still bear on the
figures."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.reading.cells.currencies import currencies_of, is_plain_currency
from tieout.reading.cells.numbers import is_number
from tieout.reading.cells.sides import are_side_marks, side_of
from tieout.reading.doubts.currencies import currency_marks
from tieout.reading.doubts.statuses import says_status, unbooked
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import CurrencyMark, FileRows, RowFault
from tieout.reading.tables.header import nearly_named, spare_columns
from tieout.reading.text import as_setting, as_table, folded, quoted
from tieout_transforms.exact import keys
from tieout_transforms.problems import Problem, join_names

SAMPLE = 50
"""How many of a column's first cells show whether it needs a closer look."""

_SCENARIO = re.compile(
    r"(?:(?P<actual>act(ual)?s?|ist)|budget(s|ed)?|forecast(s|ed)?|plan(s|ned)?|bud|fcst)"
    r"[\W_]*(fy|v)?\d*",
    re.IGNORECASE,
)
DATE_HEADER = re.compile(
    r"(posting|accounting|fiscal|gl|entry|effective)?(date|month|period|per)(end|no|number|name)?"
)


class UnreadColumn(NamedTuple):
    """A loaded column that `ignore_columns` does not name."""

    position: int
    name: str
    key: str
    """Its name among the file's texts."""
    cells: pd.Categorical
    values: list[str]
    """The distinct cells of the used rows."""
    where: str
    """How `columns` would point at it."""
    label: str
    """How a message names it."""

    @property
    def ignoring(self) -> str:
        """The setting that passes over it."""
        return f"ignore_columns = [{as_setting(self.name)}] if it is not about these figures"


def any_header(header: str) -> bool:
    """Accepts every header, for a `Schema` that loads all unread columns."""
    return True


def may_matter(name: str, sample: Iterable[object], spec: InputSpec) -> bool:
    """Returns whether an unread column must be loaded, going by its header and some of its
    cells."""
    options, loads = spec.options, spec.schema.loads_column
    if (
        options.ignore_rows
        or options.ends_at
        or folded(name) in spec.kept
        or (loads and loads(name))
    ):
        return True
    if not spec.money:
        return False
    texts = [cell.strip() for cell in sample if isinstance(cell, str) and cell.strip()]
    telling = (side_of(t) or is_plain_currency(t) or _SCENARIO.fullmatch(t) for t in texts)
    return bool(DATE_HEADER.fullmatch(folded(name))) or not texts or any(telling)


def unread_in(file: FileRows, spec: InputSpec) -> list[UnreadColumn]:
    """Returns the file's unread columns that have cells, and that no setting passes over."""
    header, found = file.header, []
    for position, name in spare_columns(spec, header).items() if file.others else ():
        if (cells := file.others.get(key := header.key(position))) is not None:
            values = keys.used_values(cells[file.used]).tolist()
            where = as_setting(name) if header.names.count(name) == 1 else str(position + 1)
            told = f"the column {quoted(name)}" if name in header.names else name
            found.append(UnreadColumn(position, name, key, cells, values, where, told))
    return found


def side_columns(
    file: FileRows, spec: InputSpec, columns: Iterable[UnreadColumn]
) -> Iterator[Problem]:
    """Refuses a column that holds only marks for debit and credit."""
    for column in columns if spec.reads_sides and "side" not in file.header.found else ():
        if are_side_marks(column.values):
            yield Problem(
                f"{file.label}: {column.label} is not read, and holds only "
                f"{join_names(list(map(quoted, column.values)))}, which may be debit and credit. "
                + spec.read_or_ignore("side", column.name, column.where),
                code="column_unread",
            )


def currency_columns(
    spec: InputSpec, columns: Iterable[UnreadColumn], *, could_be_read: bool = False
) -> Iterator[CurrencyMark]:
    """Notes each row's currency from any unread column that holds only currencies.

    If `could_be_read` is true, the remedy offers to read that column as `currency`.
    """
    for column in columns:
        values = column.values
        if all(currencies_of(v.upper()) for v in values) and any(map(is_plain_currency, values)):
            remedy = spec.remedy(column.ignoring, "correct the amounts or the pool's currency")
            if could_be_read:
                remedy = spec.read_or_ignore("currency", column.name, column.where)
            yield from currency_marks(column.cells, column.label, remedy)


def scenario_columns(spec: InputSpec, columns: Iterable[UnreadColumn]) -> Iterator[RowFault]:
    """Refuses the rows of a budget or a forecast, where a column holds only scenarios."""
    for column in columns:
        if all(map(_SCENARIO.fullmatch, column.values)):
            found = filter(None, map(_SCENARIO.fullmatch, column.values))
            yield from _marked(
                spec, column, [each[0] for each in found if not each["actual"]], "not_actual"
            )


def status_columns(spec: InputSpec, columns: Iterable[UnreadColumn]) -> Iterator[RowFault]:
    """Refuses the entries that a column says are not booked."""
    for column in columns:
        if says_status(column.name):
            yield from _marked(spec, column, unbooked(column.name, column.values), "not_booked")


def split_amounts(
    file: FileRows, spec: InputSpec, columns: Iterable[UnreadColumn]
) -> Iterator[RowFault]:
    """Refuses an amount that a text file has cut in two: `1,200.50` without quotation marks is
    read as 1, and the next column takes the rest."""
    after_money = {at + 1 for name in spec.money for at in file.header.found.get(name, [])[:1]}
    for column in (each for each in columns if each.position in after_money and not file.letters):
        cells = column.cells
        tails = np.append(cells.categories.str.fullmatch(r"\d{3}\.\d\d"), False)[cells.codes]
        figures = np.append(cells.categories.str.fullmatch(r"[-\d.,]+"), False)[cells.codes]
        amounts = np.nansum(np.abs(file.amounts(spec.money)), axis=0)
        split = tails & (amounts >= 1) & (amounts < 1000) & (amounts % 1 == 0)
        if (split == figures)[file.used].all():
            remedy = spec.remedy(
                column.ignoring, "export it with quotation marks, or no thousands marks"
            )
            for row in np.flatnonzero(split).tolist():
                fault = (
                    f"{column.label} has {cells[row]}, which may be the end of the amount "
                    "before it."
                )
                yield RowFault(row, "amount_split", f"{fault} {remedy}")


def bound_columns(
    file: FileRows, spec: InputSpec, columns: Iterable[UnreadColumn]
) -> Iterator[Problem]:
    """Refuses a column of floors or caps in an input that takes none."""
    for column in columns:
        # A table of areas may well say which floor each is on.
        is_bound = folded(column.name) != "floor" and nearly_named(column.name, ["min", "max"])
        if is_bound and any(map(is_number, column.values)):
            remedy = spec.remedy(f"{column.ignoring}", "drop it")
            yield Problem(
                f"{file.label}: {column.label} is not read, and may hold a {is_bound} for "
                "each charge. Only the allocations take one, so give those pools' lines there. "
                f"{remedy}",
                code="column_unread",
            )


def _marked(
    spec: InputSpec, column: UnreadColumn, texts: Iterable[str], code: str
) -> Iterator[RowFault]:
    for text in texts:
        leaving = f"ignore_rows = [{as_table({column.key: text})}] to leave such rows out"
        remedy = spec.remedy(f"{leaving}, or {column.ignoring}", "export the actual figures alone")
        fault = f"{column.label} says {quoted(text)}. {remedy}"
        for row in np.flatnonzero(keys.equals_any(column.cells, text)).tolist():
            yield RowFault(row, code, fault, cause=f"{column.key} {text}")
