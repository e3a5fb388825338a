"""Writes tables into a workbook so that Excel's limits drop or alter nothing silently."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from decimal import Context, Decimal
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

SHEET_ROWS = 1_048_576
_DIGITS, _CHARACTERS = 15, 32_767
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
        self._formats: dict[tuple[tuple[str, Any], ...], Any] = {}

    def style(self, **properties: Any) -> Any:
        key = tuple(properties.items())
        if key not in self._formats:
            self._formats[key] = self.book.add_format({"valign": "top", **properties})
        return self._formats[key]

    def text(self, sheet: Any, row: int, column: int, words: str, style: Any = None) -> None:
        """Always as text: `write` would make a formula of `=SUM(A1)`, and a link of an address."""
        words = words.encode(errors="backslashreplace").decode()
        if len(units := words.encode("utf-16-le")) > 2 * _CHARACTERS:
            ending = f"… (cut: Excel holds {_CHARACTERS:,} of these {len(words):,} characters)"
            words = units[: 2 * (_CHARACTERS - 100)].decode("utf-16-le", "ignore") + ending
        if words.startswith("<r>") and words.endswith("</r>"):
            # XlsxWriter would take this for its own markup, and copy it into the file unescaped.
            sheet.write_rich_string(row, column, words[0], words[1], words[2:])
        else:
            sheet.write_string(row, column, words, style)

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
        for cells in rows:
            # Room is kept for the totals, this row's currencies' among them, and for the pointer.
            if (
                part.row + len(part.totals) + 3 + max(len(set(part.currency.values())), 1)
                > self.most_rows
            ):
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
        self.totals: dict[str, dict[int, Amount]] = {}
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
        for row, words in enumerate(heading):
            style = sheets.style(bold=True, font_size=14) if row == 0 else None
            sheets.text(sheet, row, 0, words, style)
        self.header = len(heading) + bool(heading)
        figures = any(column.kind == "amount" for column in columns)
        sheet.set_row(self.header, 32)
        for at, column in enumerate([*columns, *[Column(_OVERFLOW, 30)] * figures]):
            side = "right" if column.kind in _FIGURES else "left"
            sheet.set_column(at, at, column.width)
            style = sheets.style(**_HEADER, text_wrap=True, align=side)
            sheets.text(sheet, self.header, at, column.title, style)
        self.row = self.header + 1
        sheet.freeze_panes(self.row, 0)
        sheet.repeat_rows(self.header)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)

    def add(self, cells: Sequence[Cell]) -> None:
        exact: list[str] = []
        for at, cell in enumerate(cells):
            if isinstance(cell, Amount):
                self.sheet.write_number(self.row, at, *self._number(at, cell, exact))
                if at in self.currency and (code := cells[self.currency[at]]):
                    totals = self.totals.setdefault(str(code), {})
                    totals[at] = _sum(totals[at], cell) if at in totals else cell
            elif isinstance(cell, int):
                self.sheet.write_number(self.row, at, cell, self.sheets.style(num_format="#,##0"))
            elif isinstance(cell, float):
                self.sheet.write_number(self.row, at, cell, self.sheets.style())
            elif cell:
                self.sheets.text(self.sheet, self.row, at, cell, self._plain[at])
        self._end_row(exact)

    def finish(self, sequel: str | None) -> None:
        first, last, bold = self.header + 2, self.row, self.sheets.style(bold=True)
        if last >= first:
            self.sheet.autofilter(self.header, 0, last - 1, len(self.columns) - 1)
        self.row += 1
        for code, totals in sorted(self.totals.items()):
            exact = list[str]()
            self.sheets.text(self.sheet, self.row, 0, "Total", bold)
            for at in sorted(set(self.currency.values())):
                self.sheets.text(self.sheet, self.row, at, code, bold)
            for at, total in totals.items():
                own, key = xl_col_to_name(at), xl_col_to_name(self.currency[at])
                added = (
                    f"SUMIF({key}{first}:{key}{last},{key}{self.row + 1},{own}{first}:{own}{last})"
                )
                value, style = self._number(at, total, exact, bold=True, top=1)
                self.sheet.write_formula(
                    self.row, at, f"=ROUND({added},{total.decimals})", style, value
                )
            self._end_row(exact)
        if sequel:
            self.sheets.text(self.sheet, self.row, 0, f"Continued on the sheet {sequel}.", bold)

    def _number(self, at: int, amount: Amount, exact: list[str], **look: Any) -> tuple[float, Any]:
        value = amount.units / 10**amount.decimals
        if len(str(abs(amount.units)).rstrip("0")) > _DIGITS:
            exact.append(f"{self.columns[at].title}: {amount.exact:f}")
            look["bg_color"] = "#FFF2CC"
        digits = f"#,##0.{'0' * amount.shown}".rstrip(".")
        return value, self.sheets.style(num_format=f"{digits}_);({digits})", **look)

    def _end_row(self, exact: list[str]) -> None:
        if exact:
            self.sheets.text(self.sheet, self.row, len(self.columns), "; ".join(exact))
        self.row += 1


def _sum(a: Amount, b: Amount) -> Amount:
    if a.decimals == b.decimals:
        return Amount(a.units + b.units, a.decimals, a.shown)
    coarse, fine = sorted((a, b), key=lambda each: each.decimals)
    return fine._replace(units=fine.units + coarse.units * 10 ** (fine.decimals - coarse.decimals))
