"""Number columns: the decimal mark that a file uses, and the symbols in its cells."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tieout.reading.cells.columns import BadCell, Column, as_list, coded, is_text, widened
from tieout.reading.cells.currencies import currencies_of
from tieout.reading.cells.numbers import (
    FLOAT_BELOW,
    FLOAT_DIGITS,
    PRINTED_DIGITS,
    Number,
    ParsedNumber,
    narrowed,
    parse_number,
    scaled,
)
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import CurrencyMark, FileRows, row_currencies
from tieout.reading.text import cleaned, quoted
from tieout_transforms.exact import money
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.tables import PERCENT, ROW_NUMBER, stored_as_float32

_MARKS = {".": "point", ",": "comma"}
_SAMPLE = 50
_NOT_MONEY = "not money. Write the amount."


@dataclass
class Numbers:
    """A column, read as far as it can be without knowing the decimal mark."""

    cells: Column
    floats: NDArray[np.float64]
    shows: dict[str, Mask]
    """For each mark, the rows that are numbers only if it is the decimal mark."""
    spelt: dict[int, ParsedNumber] = field(default_factory=dict)
    """The rows that are more than plain digits."""
    exact: dict[int, Decimal] = field(default_factory=dict)
    bad: dict[int, BadCell] = field(default_factory=dict)
    float32: bool = False

    def written(self, position: int) -> str:
        """Returns a cell as the file shows it, or nothing if the file could not give it."""
        cell = self.cells[position]
        if isinstance(cell, BadCell):
            return ""
        return cell.display if isinstance(cell, ParsedNumber) else cleaned(str(cell))

    def text(self, position: int) -> str:
        return quoted(self.written(position))

    def multiply(self, factor: Decimal) -> None:
        """Multiplies the column by a power of ten.

        Below `FLOAT_BELOW`, the product's first 15 digits are exact.
        """
        products = self.floats * float(factor)
        large = np.flatnonzero(np.isfinite(products) & (np.abs(products) >= FLOAT_BELOW))
        exact = {p: self.exact.get(p, self.floats[p]) for p in {*large.tolist(), *self.exact}}
        self.floats, self.exact = products, {}
        for position, number in exact.items():
            self.put(position, scaled(number, factor))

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
    file: FileRows, columns: dict[str, Column], spec: InputSpec, *, favours_point: bool
) -> None:
    """Parses the number columns into `file`, which already has its keys."""
    read = {name: _numbers(column) for name, column in columns.items()}
    if spec.options.decimal == "," or any(numbers.spelt for numbers in read.values()):
        _apply_marks(file, read, spec, favours_point)
    for name, numbers in read.items():
        if numbers.spelt:
            _check_dashes(name, numbers, spec)
            _check_percentages(file, name, numbers, spec)
            _note_symbols(file, name, numbers, spec)
        if (scale := spec.options.scale) and name in (*spec.money, "variance"):
            numbers.multiply(scale**2 if name == "variance" else scale)
        for position, cell in numbers.bad.items():
            file.refuse(position, cell.code, f"{name} {cell.reason}", name)
            file.stray_text.setdefault(name, {})[position] = numbers.written(position)
        file.decimals_written = max(file.decimals_written, _decimals(numbers, file.decimal_comma))
        file.rows[name] = pd.Series(numbers.values(), file.rows.index, copy=False)
        if numbers.float32:
            file.rows[stored_as_float32(name)] = True


def _decimals(numbers: Numbers, decimal_comma: bool) -> int:
    """Returns the most decimals that the first and last cells are written with.

    Floats drop the zeros that show "7000.00" to be exact, and a lone ".0" is only how programs
    print a float.
    """
    cells = numbers.cells
    if not isinstance(cells, list) and pa.types.is_floating(cells.type):
        return 0
    ends = [*as_list(cells[:_SAMPLE]), *as_list(cells[_SAMPLE:][-_SAMPLE:])]
    written = " ".join(str(cell) for cell in ends if isinstance(cell, str | Decimal))
    fractions = re.findall(r",(\d\d+)" if decimal_comma else r"\.(\d\d+)", written)
    return max(map(len, fractions), default=0)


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
    spelling = cache(parse_number)
    for position, cell in zip(rest.tolist(), cells, strict=True):
        value = spelling(cell) if isinstance(cell, str) else _stored(cell)
        numbers.float32 |= isinstance(cell, np.float32)
        if isinstance(value, ParsedNumber):
            numbers.spelt[position] = value
            shows["."][position], shows[","][position] = value.comma is None, value.point is None
        else:
            numbers.put(position, value)
    return numbers


def _read_at_once(column: pa.Array, numbers: Numbers) -> Mask:
    """Parses the cells that are plain numbers, which is nearly all, and returns which they are."""
    kind = column.type
    if pa.types.is_floating(kind):
        numbers.float32 = kind != pa.float64()
        numbers.floats[:] = _array(widened(column) if numbers.float32 else column)
        return np.ones(len(column), dtype=bool)
    empty: Mask = _array(column.is_null())
    if pa.types.is_integer(kind):
        numbers.floats[:] = _array(column.cast(pa.float64(), safe=False))
        return np.asarray(empty | (np.abs(numbers.floats) < 10**FLOAT_DIGITS))
    written = is_text(kind)
    if not written and not pa.types.is_decimal(kind):
        return empty
    text = pc.ascii_trim(column.cast(pa.large_string()), " ").fill_null("")
    plain = _matches(text, r"^-?\d+(\.\d+)?([eE][-+]?\d\d?)?$")
    length, point = _array(pc.binary_length(text)), _array(pc.find_substring(text, "."))
    if written:
        rows = np.flatnonzero((point >= 0) & (length - point == 4))
        plain[rows] &= ~_matches(text.take(rows), r"^-?[1-9]\d{0,2}\.\d{3}$")
        numbers.shows["."] |= plain & (point >= 0)
    readable = text if plain.all() else pc.if_else(plain, text, None)
    numbers.floats[:] = _array(readable.cast(pa.float64()))
    most = PRINTED_DIGITS if written else FLOAT_DIGITS
    rows = np.flatnonzero(length > most)
    digits = pc.ascii_trim(pc.replace_substring(text.take(rows), ".", ""), "-0")
    plain[rows] &= _array(pc.binary_length(digits)) <= most
    return np.asarray((plain & (np.abs(numbers.floats) < FLOAT_BELOW)) | (length == 0))


def _array(column: pa.Array) -> NDArray[Any]:
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _matches(text: pa.Array, pattern: str) -> Mask:
    return _array(pc.match_substring_regex(text, pattern))


def _stored(cell: object) -> Number | ParsedNumber | BadCell:
    """Returns the value of a cell that is not text."""
    if cell is None:
        return np.nan
    if isinstance(cell, BadCell | ParsedNumber | float):
        return cell
    if isinstance(cell, np.floating):
        return float(str(cell))
    if isinstance(cell, int | np.integer) and not isinstance(cell, bool):
        return narrowed(Decimal(int(cell)))
    if isinstance(cell, Decimal):
        return narrowed(cell)
    return BadCell(
        f"{quoted(cell)} is not stored as a number. Enter it again as one.", "not_a_number"
    )


def _apply_marks(
    file: FileRows, read: dict[str, Numbers], spec: InputSpec, favours_point: bool
) -> None:
    """Reads each row by its period's decimal mark, or by the file's if the period shows none."""
    period = file.codes("period").astype(np.intp) + 1
    size = int(period.max(initial=0)) + 1
    points, commas = (
        np.sum([np.bincount(period[n.shows[mark]], minlength=size) for n in read.values()], axis=0)
        for mark in _MARKS
    )
    unmarked = not points.any() and not commas.any()
    silent = points + commas == 0
    points, commas = np.where(silent, points.sum(), points), np.where(silent, commas.sum(), commas)
    stated = spec.options.decimal
    by_comma = (np.full(size, stated == ",") if stated else commas > points)[period]
    file.decimal_comma = bool(by_comma.all())
    certain = (((points > 0) != (commas > 0)) | bool(stated))[period]
    for name, numbers in read.items():
        usual = _usually_three_decimals(file, name, spec) & favours_point & unmarked
        for position, spelling in numbers.spelt.items():
            value = spelling.comma if by_comma[position] else spelling.point
            if value is None:
                continue
            plain = certain[position] or not _reads_both_ways(spelling)
            if plain or (usual[position] and "." in numbers.text(position)):
                numbers.put(position, value)
            else:
                numbers.put(position, _ambiguous(numbers.text(position), spelling, spec))
        for mark, odd in ((".", by_comma), (",", ~by_comma)):
            for position in np.flatnonzero(numbers.shows[mark] & odd).tolist():
                numbers.put(position, _against_the_mark(numbers.text(position), mark, stated))


def _usually_three_decimals(file: FileRows, name: str, spec: InputSpec) -> Mask:
    """Returns the rows where `1.234` is no likely way to write a thousand: a coefficient, or
    dinars."""
    if name not in (*spec.money, "variance"):
        return np.ones(len(file.rows), dtype=bool)
    currencies, stated = row_currencies(file.rows, spec.currency), spec.conventions.minor_units
    fine = [(money.exponent_of(code, stated) or 0) > 2 for code in currencies.categories]
    return np.asarray(np.array(fine, dtype=bool)[currencies.codes])


def _reads_both_ways(spelling: ParsedNumber) -> bool:
    point, comma = spelling.point, spelling.comma
    return point is not None and comma is not None and point is not comma and point != comma


def _ambiguous(text: str, spelling: ParsedNumber, spec: InputSpec) -> BadCell:
    remedy = spec.remedy('decimal = "." or ","', "write it without a thousands mark")
    return BadCell(
        f"{text} is {spelling.point:g} with a decimal point and {spelling.comma:g} with a decimal "
        f"comma. {remedy}",
        "decimal_mark",
    )


def _against_the_mark(text: str, mark: str, stated: str | None) -> BadCell:
    other = "comma" if mark == "." else "point"
    why = f'the setting is decimal = "{stated}"' if stated else f"other numbers have a {other}"
    reason = f"{text} needs a decimal {_MARKS[mark]}, but {why}. Write them all one way."
    return BadCell(reason, "decimal_mark")


def _check_dashes(name: str, numbers: Numbers, spec: InputSpec) -> None:
    """Refuses a dash in a bound, where it means "none" as often as zero."""
    if name in spec.required or name in spec.schema.zero_dashes:
        return
    for position, spelling in numbers.spelt.items():
        if spelling.dash:
            reason = f"is a dash, which may mean zero or no {name}. Write 0, or empty the cell."
            numbers.put(position, BadCell(reason))


def _check_percentages(file: FileRows, name: str, numbers: Numbers, spec: InputSpec) -> None:
    """Refuses a percentage that is no share or coefficient, and a pool whose shares are only partly
    percentages."""
    written = [p for p, s in numbers.spelt.items() if s.symbol == "%" and p not in numbers.bad]
    shares = name == spec.schema.share
    if not written or not (shares or name in (*spec.money, "variance")):
        return
    if not shares:
        remedy = "not a variance. Write the number." if name == "variance" else _NOT_MONEY
        for position in written:
            reason = f"{numbers.text(position)} is a percentage, {remedy}"
            numbers.put(position, BadCell(reason, "percentage"))
        return
    file.rows[PERCENT] = percent = np.isin(np.arange(len(file.rows)), written)
    group = file.codes("period").astype(np.int64) * (len(file.rows) + 1) + file.codes("pool")
    example = dict(zip(group[written].tolist(), written, strict=True))
    mixed = np.isin(group, list(example)) & ~percent & (np.abs(numbers.floats) > 0)
    for position in np.flatnonzero(mixed).tolist():
        other = example[group[position]]
        reason = (
            f"{numbers.text(position)} is not in the same unit as {numbers.text(other)} in row "
            f"{file.rows[ROW_NUMBER].iloc[other]}. Write both in one unit."
        )
        numbers.put(position, BadCell(reason, "percentage"))


def _note_symbols(file: FileRows, name: str, numbers: Numbers, spec: InputSpec) -> None:
    """Keeps each cell's currency sign, and its Dr or Cr, for the steps that judge them."""
    symbols, sides = np.full(len(file.rows), "", object), np.zeros(len(file.rows), np.int8)
    for position, spelling in numbers.spelt.items():
        if spelling.side and name not in spec.money:
            numbers.put(position, BadCell(f"{numbers.text(position)} takes no Dr or Cr. Drop it."))
        if position not in numbers.bad:
            symbols[position], sides[position] = spelling.symbol, spelling.side
    if sides.any():
        file.sides[name] = sides
    for symbol in sorted(set(symbols) - {"", "%"}):
        what = f"{name} is written with {quoted(symbol)}"
        remedy = "Correct the amount, or the pool's currency in a currency column of the pools."
        file.marks += [CurrencyMark(symbols == symbol, currencies_of(symbol), what, remedy, name)]
