"""Writes tables into a workbook so that Excel's limits drop or alter nothing silently."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Context, Decimal
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from tieout.report import sheet_rows
from tieout.report.sheet_rows import numbers, text, texts
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Mask

SHEET_ROWS = 1_048_576
_ROWS_AT_ONCE = 20_000
_DIGITS = 15
_EXACT = Context(prec=80)
_HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3550", "valign": "vcenter"}
_FIGURES = ("count", "amount", "rate")
_FIELDS = ["units", "shown", "decimals", "given"]
_OVERFLOW = "Exact figures, where Excel's 15 digits cannot hold them"


@dataclass(frozen=True)
class Column:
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
    """Returns each is `units / 10**decimals` where it is `given`, with as many decimals as are
    `shown`."""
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


class Sheets:
    def __init__(self, book: Any, most_rows: int = SHEET_ROWS) -> None:
        self.book, self.most_rows = book, most_rows
        self._style = cache(self._new_style)

    def table(self, name: str, columns: Sequence[Column], heading: Sequence[str] = ()) -> None:
        """A table under a frozen header, with a total for each currency that its rows name. One
        too long for a sheet goes on in "`name` 2", and each sheet totals its own rows."""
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
        sheet, header = self.book.add_worksheet(name), len(heading) + bool(heading)
        for row, words in enumerate(heading):
            style = self._style(bold=True, font_size=14) if row == 0 else 0
            sheet_rows.write(sheet, row, [text(words, style)])
        overflow = [Column(_OVERFLOW, 30, [])] * any(each.kind == "amount" for each in columns)
        titles = []
        for at, column in enumerate([*columns, *overflow]):
            side = "right" if column.kind in _FIGURES else "left"
            sheet.set_column(at, at, column.width)
            titles.append(text(column.title, self._style(**_HEADER, text_wrap=True, align=side)))
        sheet_rows.write(sheet, header, titles, height=32)
        sheet.freeze_panes(first := header + 1, 0)
        sheet.repeat_rows(header)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)

        count = len(columns[0].values)
        for start in range(0, count, _ROWS_AT_ONCE):
            part = [column.part(slice(start, start + _ROWS_AT_ONCE)) for column in columns]
            sheet_rows.write(sheet, first + start, self._cells(part))
        if count:
            sheet.autofilter(header, 0, header + count, len(columns) - 1)
        foot = self._totals(columns, first + 1, first + count)
        foot += [[text(f"Continued on the sheet {sequel}.", self._style(bold=True))]] * bool(sequel)
        for row, cells in enumerate(foot, first + count + 1):
            sheet_rows.write(sheet, row, cells)
        sheet_rows.close(sheet, first + count + len(foot) + bool(foot), len(titles))

    def _cells(self, columns: list[Column]) -> list[pa.Array]:
        cells, exact = [], defaultdict[int, list[str]](list)
        for left, column in zip([columns[0], *columns], columns, strict=False):
            if column.kind == "amount":
                cells.append(self._amounts(column, exact))
            elif column.kind in _FIGURES:
                style = self._style(**{"num_format": "#,##0"} if column.kind == "count" else {})
                cells.append(numbers(np.asarray(column.values, float), style))
            else:
                # Text is set in from the figures on its left, which would otherwise touch it.
                look = {"text_wrap": column.kind == "prose", "indent": int(left.kind in _FIGURES)}
                cells.append(texts(column.values, self._style(**look)))
        notes = [texts(["; ".join(exact[row]) for row in range(len(cells[0]))], 0)] if exact else []
        return cells + notes

    def _totals(self, columns: list[Column], first: int, last: int) -> list[list[Any]]:
        """Returns a row of cells for each currency.

        The table has Excel's rows `first` to `last`.
        """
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
            cells: list[Any] = [text("Total", bold), *[sheet_rows.EMPTY] * (len(columns) - 1)]
            exact = defaultdict[int, list[str]](list)
            for key in keys.values():
                cells[key] = text(code, bold)
            for at, total in sums[code].items():
                its, by = xl_col_to_name(at), xl_col_to_name(keys[at])
                added = f"SUMIF({by}{first}:{by}{last},{by}{row},{its}{first}:{its}{last})"
                formula = f"ROUND({added},{total.values['decimals'][0]})"
                cells[at] = self._amounts(total, exact, formula)
            rows.append([*cells, *(text("; ".join(each), 0) for each in exact.values())])
        return rows

    def _amounts(self, column: Column, exact: dict[int, list[str]], formula: str = "") -> pa.Array:
        """Notes in `exact`, by row, those that have more digits than Excel keeps."""
        units, shown, decimals, given = (column.values[name] for name in _FIELDS)
        values, looks = units.astype(float) / 10.0**decimals, shown.astype(np.int64) * 2
        for row in np.flatnonzero(given & (abs(units) >= 10**_DIGITS)).tolist():
            amount = Decimal(int(units[row])).scaleb(-int(decimals[row]), _EXACT)
            values[row] = amount
            if len(amount.normalize(_EXACT).as_tuple().digits) > _DIGITS:
                exact[row].append(f"{column.title}: {amount:f}")
                looks[row] += 1
        used, places = np.unique(looks, return_inverse=True)
        styles = [self._amount_style(each // 2, each % 2, bool(formula)) for each in used.tolist()]
        return numbers(np.where(given, values, np.nan), np.array(styles)[places], formula)

    def _amount_style(self, shown: int, is_long: int, is_total: bool) -> int:
        look: dict[str, Any] = {"bold": True, "top": 1} if is_total else {}
        look |= {"bg_color": "#FFF2CC"} if is_long else {}
        digits = f"#,##0.{'0' * shown}".rstrip(".")
        return self._style(num_format=f"{digits}_);({digits})", **look)

    def _new_style(self, **properties: Any) -> int:
        return sheet_rows.style_number(self.book.add_format({"valign": "top", **properties}))


@contextmanager
def new_workbook(
    file: BinaryIO | Path, title: str, created: datetime | None = None, most_rows: int = SHEET_ROWS
) -> Iterator[Sheets]:
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        book.set_properties({"title": title} | ({"created": created} if created else {}))
        yield Sheets(book, most_rows)
