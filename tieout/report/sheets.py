"""Writes tables into a workbook so that Excel's limits drop or alter nothing silently."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Context, Decimal
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.format import Format
from xlsxwriter.utility import xl_col_to_name
from xlsxwriter.worksheet import Worksheet

from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Floats, Mask

SHEET_ROWS = 1_048_576
_ROWS_AT_ONCE = 20_000
_DIGITS = 15
_CHARACTERS = 32_767
_EXACT = Context(prec=80)
_HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3550", "valign": "vcenter"}
_FIGURES = ("count", "amount", "rate")
_FIELDS = ["units", "shown", "decimals", "given"]
_OVERFLOW = "Exact figures, where Excel's 15 digits cannot hold them"


@dataclass(frozen=True)
class Column:
    """One column of a table: its title, width, values and kind."""

    title: str
    width: int
    values: Any
    """A list or a series. A missing value leaves its cell empty."""
    kind: Literal["text", "prose", "count", "amount", "rate"] = "text"
    currency: str = ""
    """For amounts that are added up, the title of the column that says what they are in."""

    def part(self, rows: slice) -> Self:
        return replace(self, values=self.values[rows])


def amounts(
    title: str,
    units: Any,
    shown: Any,
    decimals: Any = None,
    given: Any = True,
    currency: str = "Currency",
) -> Column:
    """Returns a column of amounts.

    Each is `units / 10**decimals` where `given` is true, and displays `shown` decimals.
    """
    units = integers.narrow(units if isinstance(units, list) else np.asarray(units))
    arrays = np.broadcast_arrays(units, shown, shown if decimals is None else decimals, given)
    fields = [(name, each.dtype) for name, each in zip(_FIELDS, arrays, strict=True)]
    return Column(title, 18, np.rec.fromarrays(arrays, fields), "amount", currency)


def _total(column: Column, rows: Mask) -> Column | None:
    """Returns one amount: the sum of those that some rows have, in the finest of their decimals."""
    units, shown, decimals, given = (column.values[name] for name in _FIELDS)
    if not (rows := rows & given).any():
        return None
    finest = int(decimals[rows].max())
    alike = integers.multiply(units[rows], integers.powers_of_ten(finest - decimals[rows]))
    return amounts(
        column.title, integers.sums(alike, np.array([0, len(alike)])), shown[rows].max(), finest
    )


_Cell: TypeAlias = tuple[str | float | None, Format | None, str]
"""A value, which is None in an empty cell, its style, and for a total the formula that gives it.

It is a plain tuple so that `zip` can make a sheet's millions, each only when it is written.
"""
_EMPTY: _Cell = (None, None, "")


class Sheets:
    """Adds tables to a workbook, each on a sheet of its own."""

    def __init__(self, workbook: xlsxwriter.Workbook, most_rows: int = SHEET_ROWS) -> None:
        self.workbook, self.most_rows = workbook, most_rows
        self._style = cache(self._new_style)

    def table(self, name: str, columns: Sequence[Column], heading: Sequence[str] = ()) -> None:
        """Writes a table under a frozen header, with a total for each currency.

        A table that is too long for one sheet continues on "`name` 2". Each sheet totals its own
        rows.
        """
        named = {column.currency for column in columns}
        codes = {code for c in columns if c.title in named for code in pd.Series(c.values).unique()}
        # Room is kept for the heading, the header, the totals and the pointer.
        size = self.most_rows - len(heading) - len(codes) - 4
        starts = range(0, max(len(columns[0].values), 1), size)
        names = [name, *(f"{name} {number}" for number in range(2, len(starts) + 1))]
        for start, own, sequel in zip(starts, names, [*names[1:], ""], strict=True):
            part = [column.part(slice(start, start + size)) for column in columns]
            self._sheet(own, part, () if start else heading, sequel)

    def _sheet(self, name: str, columns: list[Column], heading: Sequence[str], sequel: str) -> None:
        sheet, header = self.workbook.add_worksheet(name), len(heading) + bool(heading)
        for row, words in enumerate(heading):
            style = self._style(bold=True, font_size=14) if row == 0 else self._style()
            self._write_row(sheet, row, [_text(words, style)])
        overflow = [Column(_OVERFLOW, 30, [])] * any(each.kind == "amount" for each in columns)
        titles = []
        for at, column in enumerate([*columns, *overflow]):
            side = "right" if column.kind in _FIGURES else "left"
            sheet.set_column(at, at, column.width)
            titles.append(_text(column.title, self._style(**_HEADER, text_wrap=True, align=side)))
        sheet.set_row(header, 32)
        self._write_row(sheet, header, titles)
        sheet.freeze_panes(first := header + 1, 0)
        sheet.repeat_rows(header)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)

        count = len(columns[0].values)
        for start in range(0, count, _ROWS_AT_ONCE):
            part = [column.part(slice(start, start + _ROWS_AT_ONCE)) for column in columns]
            for row, cells in enumerate(zip(*self._cells(part), strict=True), first + start):
                self._write_row(sheet, row, cells)
        if count:
            sheet.autofilter(header, 0, header + count, len(columns) - 1)
        foot = self._totals(columns, first + 1, first + count)
        if sequel:
            foot.append([_text(f"Continued on the sheet {sequel}.", self._style(bold=True))])
        for row, total in enumerate(foot, first + count + 1):
            self._write_row(sheet, row, total)

    def _write_row(self, sheet: Worksheet, row: int, cells: Sequence[_Cell]) -> None:
        """Writes one row. Text is always written as text, never as a formula or a link."""
        for at, (value, style, formula) in enumerate(cells):
            if value is None:
                continue
            if formula:
                sheet.write_formula(row, at, formula, style, value)
            elif not isinstance(value, str):
                sheet.write_number(row, at, value, style)
            elif value.startswith("<r>"):
                # `write_string` would copy such text into the file as markup.
                sheet.write_rich_string(row, at, value[:1], style, value[1:], style)
            else:
                sheet.write_string(row, at, value, style)

    def _cells(self, columns: list[Column]) -> list[Iterable[_Cell]]:
        """Returns each column's cells, and a further column for any figures that overflow."""
        cells, exact = [], defaultdict[int, list[str]](list)
        for left, column in zip([columns[0], *columns], columns, strict=False):
            if column.kind == "amount":
                cells.append(self._amounts(column, exact))
            elif column.kind in _FIGURES:
                style = self._style(**{"num_format": "#,##0"} if column.kind == "count" else {})
                numbers = np.asarray(column.values, float)
                cells.append(zip(_where(~np.isnan(numbers), numbers), repeat(style), repeat("")))
            else:
                # Text is set in from the figures on its left, which would otherwise touch it.
                look = {"text_wrap": column.kind == "prose", "indent": int(left.kind in _FIGURES)}
                cells.append(_texts(column.values, self._style(**look)))
        if exact:
            rows = range(len(columns[0].values))
            notes: list[str | None] = ["; ".join(exact[row]) for row in rows]
            cells.append(_texts(notes, self._style()))
        return cells

    def _totals(self, columns: list[Column], first: int, last: int) -> list[list[_Cell]]:
        """Returns a row of totals for each currency, over Excel's rows `first` to `last`."""
        titles, bold = [column.title for column in columns], self._style(bold=True)
        keys = {at: titles.index(c.currency) for at, c in enumerate(columns) if c.currency}
        sums = defaultdict[str, dict[int, Column]](dict)
        for key in set(keys.values()):
            codes = pd.Categorical(columns[key].values)
            for at in (at for at in keys if keys[at] == key):
                for number, code in enumerate(codes.categories):
                    if code and (total := _total(columns[at], codes.codes == number)):
                        sums[code][at] = total
        rows = []
        for row, code in enumerate(sorted(sums), last + 2):
            cells = [_text("Total", bold), *[_EMPTY] * (len(columns) - 1)]
            exact = defaultdict[int, list[str]](list)
            for key in keys.values():
                cells[key] = _text(code, bold)
            for at, total in sums[code].items():
                its, by = xl_col_to_name(at), xl_col_to_name(keys[at])
                added = f"SUMIF({by}{first}:{by}{last},{by}{row},{its}{first}:{its}{last})"
                formula = f"=ROUND({added},{total.values['decimals'][0]})"
                (cells[at],) = self._amounts(total, exact, formula)
            notes = [_text("; ".join(each), self._style()) for each in exact.values()]
            rows.append([*cells, *notes])
        return rows

    def _amounts(
        self, column: Column, exact: dict[int, list[str]], formula: str = ""
    ) -> Iterable[_Cell]:
        """Returns a column's amounts as cells.

        An amount with more digits than Excel keeps is highlighted, and added to `exact` as text.
        """
        units, shown, decimals, given = (column.values[name] for name in _FIELDS)
        values, is_long = units.astype(float) / 10.0**decimals, np.zeros(len(units), bool)
        for row in np.flatnonzero(given & (abs(units) >= 10**_DIGITS)).tolist():
            amount = Decimal(int(units[row])).scaleb(-int(decimals[row]), _EXACT)
            values[row] = amount
            if len(amount.normalize(_EXACT).as_tuple().digits) > _DIGITS:
                exact[row].append(f"{column.title}: {amount:f}")
                is_long[row] = True
        styles = np.empty(len(units), object)
        for digits in np.unique(shown).tolist():
            for long in np.unique(is_long[alike := shown == digits]).tolist():
                styles[alike & (is_long == long)] = self._amount_style(digits, long, bool(formula))
        return zip(_where(given, values), styles.tolist(), repeat(formula))

    def _amount_style(self, shown: int, is_long: bool, is_total: bool) -> Format:
        look: dict[str, Any] = {"bold": True, "top": 1} if is_total else {}
        look |= {"bg_color": "#FFF2CC"} if is_long else {}
        digits = f"#,##0.{'0' * shown}".rstrip(".")
        return self._style(num_format=f"{digits}_);({digits})", **look)

    def _new_style(self, **properties: Any) -> Format:
        return self.workbook.add_format({"valign": "top", **properties})


def _where(given: Mask, numbers: Floats) -> list[float | None]:
    """Returns the numbers, with None for each that is not given."""
    values = numbers.astype(object)
    values[np.logical_not(given)] = None
    return list(values)


def _text(words: str, style: Format) -> _Cell:
    """Returns a cell of text. Text that is too long for Excel is cut, and says so."""
    words = words.encode(errors="backslashreplace").decode()
    if len(units := words.encode("utf-16-le")) > 2 * _CHARACTERS:
        ending = f"… (cut: Excel holds {_CHARACTERS:,} of these {len(words):,} characters)"
        words = units[: 2 * (_CHARACTERS - 100)].decode("utf-16-le", "ignore") + ending
    return words or None, style, ""


def _texts(values: "list[str | None] | pd.Series[Any]", style: Format) -> list[_Cell]:
    if isinstance(values, list):
        return [_text(each or "", style) for each in values]
    codes, distinct = pd.factorize(values)
    cells = [*(_text(each, style) for each in distinct), _EMPTY]
    return [cells[code] for code in codes.tolist()]


@contextmanager
def new_workbook(
    file: BinaryIO | Path, title: str, created: datetime | None = None, most_rows: int = SHEET_ROWS
) -> Iterator[Sheets]:
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as workbook:
        workbook.set_properties({"title": title} | ({"created": created} if created else {}))
        yield Sheets(workbook, most_rows)
