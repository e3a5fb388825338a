"""Writes tables into a workbook so that Excel's limits drop or alter nothing silently."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from decimal import Context, Decimal
from functools import cache, reduce
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from tieout.report import sheet_rows
from tieout.report.sheet_rows import EMPTY, number, text

SHEET_ROWS = 1_048_576
_DIGITS = 15
_SHORT = 10**_DIGITS
_EXACT = Context(prec=80)
_HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3550", "valign": "vcenter"}
_FIGURES = ("count", "amount", "rate")
_OVERFLOW = "Exact figures, where Excel's 15 digits cannot hold them"


class Amount(NamedTuple):
    units: int
    decimals: int
    """The amount is `units / 10**decimals`."""
    shown: int
    """How many decimals the cell's format shows."""

    @property
    def exact(self) -> Decimal:
        return Decimal(self.units).scaleb(-self.decimals, _EXACT)


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    kind: Literal["text", "prose", "count", "amount", "rate"] = "text"
    currency: str = "Currency"
    """For an amount, the title of the column that says what it is in."""


Cell = str | int | float | Amount | None


class Sheets:
    def __init__(self, book: Any, most_rows: int = SHEET_ROWS) -> None:
        self.book, self.most_rows = book, most_rows
        self.style = cache(self._style)

    def _style(self, **properties: Any) -> int:
        return sheet_rows.style_number(self.book.add_format({"valign": "top", **properties}))

    def table(
        self,
        name: str,
        columns: Sequence[Column],
        rows: Iterable[Sequence[Cell]],
        heading: Sequence[str] = (),
    ) -> None:
        """A table under a frozen header, with a total for each currency that its rows name. One
        too long for a sheet goes on in "`name` 2", and each sheet totals its own rows."""
        part, count = _Part(self, name, columns, heading), 1
        # Room is kept for the totals, the next row's currencies' among them, and for the pointer.
        room = 3 + max(len(set(part.currency.values())), 1)
        for cells in rows:
            if part.row + len(part.sums) + room > self.most_rows:
                count += 1
                part.finish(f"{name} {count}")
                part = _Part(self, f"{name} {count}", columns, ())
            part.add(cells)
        part.finish(None)


@contextmanager
def new_workbook(
    file: BinaryIO | Path, title: str, created: datetime | None = None, most_rows: int = SHEET_ROWS
) -> Iterator[Sheets]:
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        book.set_properties({"title": title} | ({"created": created} if created else {}))
        yield Sheets(book, most_rows)


class _Part:
    """One sheet of a table."""

    def __init__(
        self, sheets: Sheets, name: str, columns: Sequence[Column], heading: Sequence[str]
    ) -> None:
        self.sheets, self.columns = sheets, columns
        self.sheet = sheet = sheets.book.add_worksheet(name)
        self.sums: dict[Cell, dict[tuple[int, int, int], int]] = defaultdict(
            lambda: defaultdict(int)
        )
        """By currency, and then by column, decimals and decimals shown, the units so far."""
        titles = [column.title for column in columns]
        self.currency = {
            at: titles.index(column.currency)
            for at, column in enumerate(columns)
            if column.kind == "amount" and column.currency in titles
        }
        self._plain = [
            # Text is set in from the figures on its left, which would otherwise touch it.
            sheets.style(text_wrap=own.kind == "prose", indent=int(left.kind in _FIGURES))
            for left, own in zip([columns[0], *columns], columns, strict=False)
        ]
        self._amount_style = cache(self._style_of_amount)
        for row, words in enumerate(heading):
            style = sheets.style(bold=True, font_size=14) if row == 0 else 0
            sheet_rows.write(sheet, row, [text(words, style)])
        self.header = len(heading) + bool(heading)
        figures, headers = any(column.kind == "amount" for column in columns), []
        for at, column in enumerate([*columns, *[Column(_OVERFLOW, 30)] * figures]):
            side = "right" if column.kind in _FIGURES else "left"
            sheet.set_column(at, at, column.width)
            headers.append(text(column.title, sheets.style(**_HEADER, text_wrap=True, align=side)))
        sheet_rows.write(sheet, self.header, headers, height=32)
        self.row, self._width = self.header + 1, len(headers)
        sheet.freeze_panes(self.row, 0)
        sheet.repeat_rows(self.header)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)

    def add(self, cells: Sequence[Cell]) -> None:
        written, exact, currency = [], list[str](), self.currency
        for at, cell in enumerate(cells):
            if isinstance(cell, str):
                written.append(text(cell, self._plain[at]) if cell else EMPTY)
            elif cell is None:
                written.append(EMPTY)
            elif isinstance(cell, Amount):
                written.append(self._amount(at, cell, exact))
                if at in currency and (code := cells[currency[at]]):
                    self.sums[code][at, cell.decimals, cell.shown] += cell.units
            elif isinstance(cell, int):
                written.append(number(cell, self.sheets.style(num_format="#,##0")))
            else:
                written.append(number(cell, self.sheets.style()))
        self._end_row(written, exact)

    def finish(self, sequel: str | None) -> None:
        first, last, bold = self.header + 2, self.row, self.sheets.style(bold=True)
        if last >= first:
            self.sheet.autofilter(self.header, 0, last - 1, len(self.columns) - 1)
        self.row += bool(self.sums or sequel)
        for code in sorted(self.sums, key=str):
            cells, exact = [text("Total", bold), *[EMPTY] * (len(self.columns) - 1)], list[str]()
            for at in self.currency.values():
                cells[at] = text(str(code), bold)
            parts = defaultdict(list)
            for (at, decimals, shown), units in self.sums[code].items():
                parts[at].append(Amount(units, decimals, shown))
            for at, amounts in parts.items():
                total = reduce(_sum, amounts)
                own, key = xl_col_to_name(at), xl_col_to_name(self.currency[at])
                added = (
                    f"SUMIF({key}{first}:{key}{last},{key}{self.row + 1},{own}{first}:{own}{last})"
                )
                cells[at] = self._amount(at, total, exact, f"ROUND({added},{total.decimals})")
            self._end_row(cells, exact)
        if sequel:
            self._end_row([text(f"Continued on the sheet {sequel}.", bold)], [])
        sheet_rows.close(self.sheet, self.row, self._width)

    def _amount(self, at: int, amount: Amount, exact: list[str], formula: str = "") -> str:
        units, decimals, shown = amount
        if long := abs(units) >= _SHORT and len(str(abs(units)).rstrip("0")) > _DIGITS:
            exact.append(f"{self.columns[at].title}: {amount.exact:f}")
        return number(units / 10**decimals, self._amount_style(shown, long, bool(formula)), formula)

    def _style_of_amount(self, shown: int, is_long: bool, is_total: bool) -> int:
        look: dict[str, Any] = {"bold": True, "top": 1} if is_total else {}
        look |= {"bg_color": "#FFF2CC"} if is_long else {}
        digits = f"#,##0.{'0' * shown}".rstrip(".")
        return self.sheets.style(num_format=f"{digits}_);({digits})", **look)

    def _end_row(self, cells: list[str], exact: list[str]) -> None:
        if exact:
            cells += [*[EMPTY] * (len(self.columns) - len(cells)), text("; ".join(exact), 0)]
        sheet_rows.write(self.sheet, self.row, cells)
        self.row += 1


def _sum(a: Amount, b: Amount) -> Amount:
    if a.decimals == b.decimals:
        return Amount(a.units + b.units, a.decimals, a.shown)
    coarse, fine = sorted((a, b), key=lambda each: each.decimals)
    return fine._replace(units=fine.units + coarse.units * 10 ** (fine.decimals - coarse.decimals))
