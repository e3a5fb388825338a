"""Excel workbooks. Imported only when one is read, because openpyxl is slow to import."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import date, time, timedelta
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
from openpyxl import load_workbook
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape

from tieout.reading.cells import (
    BadCell,
    Cells,
    UnfinishedFile,
    UnreadableFile,
    quoted,
    spreadsheet_error,
)
from tieout.reading.layout import HEADER_ROWS, Header, Layout, folded
from tieout_transforms.problems import listed

MAX_UNPACKED_BYTES = 2**30
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    EOFError,
    OSError,
    LookupError,
    ValueError,
    TypeError,
    NotImplementedError,
)
_UNCALCULATED = BadCell(
    "is a formula with no stored result. Open the workbook in a spreadsheet program, "
    "recalculate it and save it."
)
_DESCRIPTIVE = ("name", "model_version")

Grid = dict[int, list[object]]
"""The cells under the header, by their column's position."""


def workbook_cells(data: bytes, label: str, layout: Layout, given: Collection[str]) -> Cells:
    if data.startswith(_OLE_SIGNATURE):
        raise UnreadableFile(
            f"{label} has a password, or is in the old .xls format. Save it as .xlsx without one."
        )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would drop if it saved the file.
            warnings.filterwarnings("ignore", module="openpyxl")
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > MAX_UNPACKED_BYTES:
                raise UnreadableFile(
                    f"{label} unpacks to {unpacked:,} bytes, and the limit is "
                    f"{MAX_UNPACKED_BYTES:,}. Save the sheet alone, or as CSV or parquet."
                )
            with _opened(data, formulas=False) as book:
                return _cells(book, data, archive, label, layout, given)
    except _DAMAGE:
        raise UnfinishedFile(
            f"{label} is not a whole xlsx workbook ({len(data):,} bytes). If it is still being "
            "written, wait; otherwise save it again."
        ) from None


def _opened(data: bytes, *, formulas: bool) -> closing[Any]:
    book = load_workbook(io.BytesIO(data), read_only=True, data_only=not formulas, keep_links=False)
    for sheet in book.worksheets:
        # Some programs record too small a size, and rows beyond it would be lost.
        sheet.reset_dimensions()
    return closing(book)


def _cells(
    book: Any,
    data: bytes,
    archive: zipfile.ZipFile,
    label: str,
    layout: Layout,
    given: Collection[str],
) -> Cells:
    sheet, header = _sheet(book, label, layout, given)
    if len(book.worksheets) > 1:
        label = f"{label}, sheet {sheet.title}"
    place = f"{label}, row {header.index + 1}"
    positions, others = layout.positions(header, place), layout.others(header)
    first = header.index + 2
    grid: Grid = {i: [] for i in [*positions.values(), *others.values()]}
    names = {i: name for name, i in positions.items()}
    unsure: set[tuple[int, int]] = set()
    # Libraries that cannot calculate store 0 as each formula's result, and ask Excel to do it.
    stale = re.search(rb'fullCalcOnLoad="(1|true)"', _part(archive, "xl/workbook.xml"))
    for position, row in enumerate(sheet.iter_rows(min_row=first, max_col=max(grid) + 1)):
        is_header = all(row[i].value == header.names[i] for i in grid)
        for i, column in grid.items():
            cell = row[i]
            column.append(None if is_header else _value(cell, names.get(i), layout))
            if (cell.value is None and cell.data_type != "str") or (stale and cell.value == 0):
                unsure.add((position, i))

    # Read-only sheets keep neither formulas nor merged ranges, and have no public path.
    markup = archive.read(sheet._worksheet_path)
    if unsure and re.search(rb"<(\w+:)?f[ >/]", markup):
        for position, i in unsure.intersection(_formulas(data, sheet.title, first)):
            grid[i][position] = _UNCALCULATED
    keys = {i: grid[i] for name, i in positions.items() if layout.types[name] != "number"}
    _fill_merged(keys, markup, first)
    return Cells(
        label,
        np.arange(first, first + len(grid[max(grid)]), dtype=np.int64),
        {name: grid[i] for name, i in positions.items()},
        {name: grid[i] for name, i in others.items()},
        letters={name: get_column_letter(i + 1) for name, i in positions.items()},
        notes=layout.warnings(header, place),
        favours_point=False,
    )


def _part(archive: zipfile.ZipFile, name: str) -> bytes:
    return archive.read(name) if name in archive.namelist() else b""


def _sheet(book: Any, label: str, layout: Layout, given: Collection[str]) -> tuple[Any, Header]:
    """The sheet that the settings name, or else the only visible one that has the columns."""
    if named := layout.source.sheet:
        sheets = [sheet for sheet in book.worksheets if sheet.title == named]
        sheets = sheets or [s for s in book.worksheets if folded(s.title) == folded(named)]
        if not sheets:
            titles = listed([quoted(sheet.title) for sheet in book.worksheets], 20)
            raise UnreadableFile(
                f"{label} has no sheet {quoted(named)}; it has {titles}. "
                f"Correct the sheet in [inputs.{layout.name}]."
            )
    else:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    found = [
        (sheet, layout.header_among(sheet.iter_rows(max_row=HEADER_ROWS, values_only=True), given))
        for sheet in sheets
    ]
    fitting = [pair for pair in found if not pair[1].lacking]
    fitting = [pair for pair in fitting if folded(pair[0].title) == layout.name] or fitting
    if len(fitting) > 1:
        titles = listed([quoted(sheet.title) for sheet, _ in fitting])
        remedy = layout.remedy(f"sheet = {quoted(fitting[0][0].title)}", "keep only one of them")
        raise UnreadableFile(f"{label}: sheets {titles} each look like {layout.name}. {remedy}")
    return max(fitting or found, key=lambda pair: pair[1].rank)


def _value(cell: Any, name: str | None, layout: Layout) -> object:
    value = cell.value
    if cell.data_type == "e":
        return spreadsheet_error(value)
    if isinstance(value, str):
        return unescape(value)
    if value is None or name is None or name in _DESCRIPTIVE:
        return value
    if layout.types[name] == "text":
        return _key(value, cell.number_format)
    if layout.types[name] == "period" and isinstance(value, date):
        shown = cell.number_format.lower()
        if shown in ("d-mmm", "dd-mmm", "mmm-d", "mmm-dd") and value.day != value.year % 100:
            return BadCell(
                f"is the date {value:%Y-%m-%d} shown without a year, which is what Excel makes of "
                f'"{value:%b-%d}". Type the month with its full year.'
            )
    return value


def _key(value: object, number_format: str) -> object:
    if isinstance(value, date | time | timedelta):
        return BadCell(
            f"is stored as a date or time, {value}, and what was typed is lost. "
            "Format the column as text and type it again."
        )
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if abs(value) >= 1e15:
        return float(value)  # Excel has dropped digits, and `key_of` refuses such floats
    # The format 0000 shows 70 as 0070, and that is what the same sheet gives as CSV.
    picture = re.sub(r'[\\"]', "", number_format)
    if re.fullmatch(r"0[-0]*0", picture) and value == int(value) and value >= 0:
        digits = str(int(value)).zfill(picture.count("0"))
        extra = len(digits) - picture.count("0")
        return digits[:extra] + picture.replace("0", "{}").format(*digits[extra:])
    return value


def _formulas(data: bytes, title: str, first: int) -> Iterator[tuple[int, int]]:
    with _opened(data, formulas=True) as book:
        for position, row in enumerate(book[title].iter_rows(min_row=first)):
            yield from ((position, i) for i, cell in enumerate(row) if cell.data_type == "f")


def _fill_merged(keys: Grid, markup: bytes, first: int) -> None:
    """A key merged down several rows belongs to each. An amount does not: it would multiply."""
    for reference in re.findall(rb'mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"', markup):
        left, top, _, bottom = range_boundaries(reference.decode())
        column = keys.get(left - 1, [])
        if top >= first:
            for position in range(top - first + 1, min(bottom - first + 1, len(column))):
                column[position] = column[top - first]
