"""Number columns: the decimal mark that a file uses, and the currency signs in its cells."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tieout.reading.cells import BadCell, Column, Mask, Positions, coded, quoted, widened
from tieout.reading.currencies import currencies_of
from tieout.reading.draft import Draft
from tieout.reading.layout import Layout
from tieout.reading.spellings import (
    FLOAT_BELOW,
    FLOAT_DIGITS,
    PRINTED_DIGITS,
    Number,
    Spelling,
    narrowed,
    spelling_of,
)

_MARKS = {".": "point", ",": "comma"}


@dataclass
class Numbers:
    """A column, read as far as it can be without knowing the decimal mark."""

    cells: Column
    floats: NDArray[np.float64]
    shows: dict[str, Mask]
    """For each mark, the rows that are numbers only if it is the decimal mark."""
    spelt: dict[int, Spelling] = field(default_factory=dict)
    """The rows that are more than plain digits."""
    exact: dict[int, Decimal] = field(default_factory=dict)
    bad: dict[int, BadCell] = field(default_factory=dict)
    float32: bool = False

    def text(self, position: int) -> str:
        return quoted(str(self.cells[position]).strip())

    def put(self, position: int, value: Number | BadCell) -> None:
        if isinstance(value, BadCell):
            self.bad[position] = value
            self.exact.pop(position, None)
            value = np.nan
        elif isinstance(value, Decimal):
            self.exact[position] = value
        self.floats[position] = value

    def values(self) -> NDArray[Any]:
        if not self.exact:
            return self.floats
        values = self.floats.astype(object)
        values[np.isnan(self.floats)] = None
        values[list(self.exact)] = list(self.exact.values())
        return values


def add_numbers(
    draft: Draft, columns: dict[str, Column], layout: Layout, *, favours_point: bool
) -> None:
    """Parse the number columns into `draft`, which already has its keys."""
    read = {name: _numbers(column) for name, column in columns.items()}
    if layout.source.decimal == "," or any(numbers.spelt for numbers in read.values()):
        _apply_marks(draft, read, layout, favours_point)
    for name, numbers in read.items():
        if numbers.spelt:
            _check_dashes(name, numbers, layout)
            _check_symbols(draft, numbers, layout)
        for position, cell in numbers.bad.items():
            draft.refuse(position, "number", f"{name} {cell.reason}", name)
        draft.rows[name] = pd.Series(numbers.values(), copy=False)
        if numbers.float32:
            draft.rows[f"_float32_{name}"] = True


def _numbers(column: Column) -> Numbers:
    if not isinstance(column, list) and pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    shows = {mark: np.zeros(len(column), dtype=bool) for mark in _MARKS}
    numbers = Numbers(column, np.full(len(column), np.nan), shows)
    if isinstance(column, list):
        rest, cells = np.arange(len(column)), column
    else:
        rest = np.flatnonzero(~_read_at_once(column, numbers))
        codes, distinct = coded(column.take(rest)) if len(rest) else (rest, [])
        cells = [distinct[code] for code in codes]
    spelling = cache(spelling_of)
    for position, cell in zip(rest.tolist(), cells, strict=True):
        value = spelling(cell) if isinstance(cell, str) else _stored(cell)
        numbers.float32 |= isinstance(cell, np.float32)
        if isinstance(value, Spelling):
            numbers.spelt[position] = value
            shows["."][position], shows[","][position] = value.comma is None, value.point is None
        else:
            numbers.put(position, value)
    return numbers


def _read_at_once(column: pa.Array, numbers: Numbers) -> Mask:
    """Fill in the cells that need no second look, which is nearly all. Returns which they are."""
    kind = column.type
    if pa.types.is_floating(kind):
        numbers.float32 = kind != pa.float64()
        numbers.floats[:] = _array(widened(column) if numbers.float32 else column)
        return np.ones(len(column), dtype=bool)
    empty: Mask = _array(column.is_null())
    if pa.types.is_integer(kind):
        numbers.floats[:] = _array(column.cast(pa.float64(), safe=False))
        return np.asarray(empty | (np.abs(numbers.floats) < 10**FLOAT_DIGITS))
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    if not is_text and not pa.types.is_decimal(kind):
        return empty
    text = pc.utf8_trim(column.cast(pa.large_string()), " ").fill_null("")
    plain = _matches(text, r"^-?\d+(\.\d+)?([eE][-+]?\d\d?)?$")
    if is_text:
        plain &= ~_matches(text, r"^-?[1-9]\d{0,2}\.\d{3}$")
        numbers.shows["."] |= plain & _array(pc.match_substring(text, "."))
    numbers.floats[:] = _array(pc.if_else(plain, text, None).cast(pa.float64()))
    digits = pc.binary_length(pc.ascii_trim(pc.replace_substring(text, ".", ""), "-0"))
    short = _array(digits) <= (PRINTED_DIGITS if is_text else FLOAT_DIGITS)
    done = plain & short & (np.abs(numbers.floats) < FLOAT_BELOW)
    return np.asarray(done | (_array(pc.binary_length(text)) == 0))


def _array(column: pa.Array) -> NDArray[Any]:
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _matches(text: pa.Array, pattern: str) -> Mask:
    return _array(pc.match_substring_regex(text, pattern))


def _stored(cell: object) -> Number | BadCell:
    """The value of a cell that is not text."""
    if cell is None:
        return np.nan
    if isinstance(cell, BadCell | float):
        return cell
    if isinstance(cell, np.floating):
        return float(str(cell))
    if isinstance(cell, int | np.integer) and not isinstance(cell, bool):
        return narrowed(Decimal(int(cell)))
    if isinstance(cell, Decimal):
        return narrowed(cell)
    return BadCell(f"{quoted(cell)} is not stored as a number. Enter it again as one.")


def _apply_marks(
    draft: Draft, read: dict[str, Numbers], layout: Layout, favours_point: bool
) -> None:
    """Read each row by its period's decimal mark, or by the file's if the period shows none."""
    period = draft.codes("period").astype(np.intp) + 1
    size = int(period.max(initial=0)) + 1
    points, commas = (
        np.sum([np.bincount(period[n.shows[mark]], minlength=size) for n in read.values()], axis=0)
        for mark in _MARKS
    )
    unmarked = not points.any() and not commas.any()
    silent = points + commas == 0
    points, commas = np.where(silent, points.sum(), points), np.where(silent, commas.sum(), commas)
    stated = layout.source.decimal
    by_comma = (np.full(size, stated == ",") if stated else commas > points)[period]
    certain = (((points > 0) != (commas > 0)) | bool(stated))[period]
    for name, numbers in read.items():
        assumed: dict[int, int] = {}
        for position, spelling in numbers.spelt.items():
            value = spelling.comma if by_comma[position] else spelling.point
            if value is None:
                continue
            if certain[position] or not _reads_both_ways(spelling):
                numbers.put(position, value)
            elif favours_point and unmarked and "." in numbers.text(position):
                numbers.put(position, value)
                assumed.setdefault(period[position], position)
            else:
                numbers.put(position, _ambiguous(numbers.text(position), spelling, layout))
        for position in assumed.values():
            remedy = layout.remedy('decimal = "." or ","', "write it without a thousands mark")
            text = f"{name} {numbers.text(position)} is read with a decimal point. {remedy}"
            draft.warn(position, "decimal mark", text)
        for mark, odd in ((".", by_comma), (",", ~by_comma)):
            for position in np.flatnonzero(numbers.shows[mark] & odd).tolist():
                numbers.put(position, _against_the_mark(numbers.text(position), mark, stated))


def _reads_both_ways(spelling: Spelling) -> bool:
    point, comma = spelling.point, spelling.comma
    return point is not None and comma is not None and point is not comma and point != comma


def _ambiguous(text: str, spelling: Spelling, layout: Layout) -> BadCell:
    remedy = layout.remedy('decimal = "." or ","', "write it without a thousands mark")
    return BadCell(
        f"{text} is {spelling.point:g} with a decimal point and {spelling.comma:g} with a decimal "
        f"comma. {remedy}"
    )


def _against_the_mark(text: str, mark: str, stated: str | None) -> BadCell:
    other = "comma" if mark == "." else "point"
    why = f'the setting is decimal = "{stated}"' if stated else f"other numbers have a {other}"
    return BadCell(f"{text} needs a decimal {_MARKS[mark]}, but {why}. Write them all one way.")


def _check_dashes(name: str, numbers: Numbers, layout: Layout) -> None:
    """In a bound, a dash as often means "none" as zero."""
    if name in layout.required:
        return
    for position, spelling in numbers.spelt.items():
        if spelling.dash:
            reason = f"is a dash, which may mean zero or no {name}. Write 0, or empty the cell."
            numbers.put(position, BadCell(reason))


def _check_symbols(draft: Draft, numbers: Numbers, layout: Layout) -> None:
    """A symbol is dropped only where it agrees with the row's currency and with its neighbours."""
    symbols = {p: s.symbol for p, s in numbers.spelt.items() if s.symbol and p not in numbers.bad}
    if not symbols:
        return
    is_pools = layout.name == "pools"
    own = draft.rows["currency"].tolist() if "currency" in draft.rows else None
    group = _groups(draft, by_pool=not is_pools)
    neighbours: dict[int, list[int]] = defaultdict(list)
    for position, symbol in symbols.items():
        currency = own[position] if own and isinstance(own[position], str) else layout.currency
        if is_pools and symbol == "%":
            reason = "is a percentage, not money. Write the amount."
        elif is_pools and currency and currency.upper() not in currencies_of(symbol):
            reason = (
                f"is not in {currency}, the pool's currency. Correct the amount, or give the "
                "currency in a currency column."
            )
        else:
            if not (is_pools and currency):
                neighbours[group[position]].append(position)
            continue
        numbers.put(position, BadCell(f"{numbers.text(position)} {reason}"))
    in_percent = {group[p]: p for p, symbol in symbols.items() if symbol == "%" and not is_pools}
    clashes = {
        position: in_percent[group[position]]
        for position in np.flatnonzero(np.isin(group, list(in_percent))).tolist()
        if position not in symbols and abs(numbers.floats[position]) > 0
    }
    for first, *rest in neighbours.values():
        clashes |= {p: first for p in rest if not _agree(symbols[first], symbols[p])}
    for position, other in clashes.items():
        reason = (
            f"{numbers.text(position)} is not in the same unit as {numbers.text(other)} in row "
            f"{draft.rows['_row'].iloc[other]}. Write both in one unit"
        )
        ending = ", or add a currency column." if is_pools else "."
        numbers.put(position, BadCell(reason + ending))


def _groups(draft: Draft, *, by_pool: bool) -> Positions:
    group = draft.codes("period").astype(np.int64)
    return group * (len(draft.rows) + 1) + draft.codes("pool") if by_pool else group


def _agree(symbol: str, other: str) -> bool:
    return symbol == other or bool(currencies_of(symbol) & currencies_of(other))
