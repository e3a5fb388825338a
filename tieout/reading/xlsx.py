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

from tieout.month_names import ENGLISH_MONTHS
from tieout.reading.cells import (
    BadCell,
    Cells,
    Header,
    UnfinishedFile,
    UnreadableFile,
    quoted,
    spreadsheet_error,
)
from tieout.reading.grouped_reports import unindented
from tieout.reading.number_formats import as_shown
from tieout.reading.shape import HEADER_ROWS, InputShape, folded
from tieout_transforms.inputs.roles import INPUTS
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
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row(?=[^>]*\s(?:hidden="(?:1|true)"|ht="0"))[^>]*\sr="(\d+)"')
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/(main|relationships)")
_USUAL = rb"http://schemas.openxmlformats.org/\1/2006/\2"
_HIDDEN = "the row is hidden, and is read all the same. Delete it if it does not count."
_DESCRIPTIVE = ("name", "model_version")

Grid = dict[int, list[object]]
"""The cells under the header, by their column's position."""


def workbook_cells(data: bytes, label: str, layout: InputShape, given: Collection[str]) -> Cells:
    if data.startswith(_OLE_SIGNATURE):
        raise UnreadableFile(
            f"{label} has a password, or is in the old .xls format. Save it as .xlsx without one."
        )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > MAX_UNPACKED_BYTES:
                raise UnreadableFile(
                    f"{label} unpacks to {unpacked:,} bytes, and the limit is "
                    f"{MAX_UNPACKED_BYTES:,}. Save the sheet alone, or as CSV or parquet."
                )
            data = _in_usual_form(archive) or data
    except _DAMAGE:
        raise UnfinishedFile(
            f"{label} is not a whole xlsx workbook ({len(data):,} bytes). If it is still being "
            "written, wait; otherwise save it again."
        ) from None
    try:
        with warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would drop if it saved the file.
            warnings.filterwarnings("ignore", module="openpyxl")
            with _opened(data, formulas=False) as book:
                return _cells(book, data, label, layout, given)
    except _DAMAGE as error:
        raise UnreadableFile(
            f"{label} is whole, but is damaged or no xlsx workbook ({quoted(error)}). Open it in a "
            'spreadsheet program, and save it as "Excel Workbook".'
        ) from None


def _in_usual_form(archive: zipfile.ZipFile) -> bytes | None:
    """The workbook again, if it is in Excel's strict format or names its parts with backslashes.
    openpyxl reads neither."""
    names = archive.namelist()
    if not ("\\" in "".join(names) or _STRICT.search(_part(archive, "xl/workbook.xml"))):
        return None
    usual = io.BytesIO()
    with zipfile.ZipFile(usual, "w") as copy:
        for name in names:
            copy.writestr(name.replace("\\", "/"), _STRICT.sub(_USUAL, archive.read(name)))
    return usual.getvalue()


def _opened(data: bytes, *, formulas: bool) -> closing[Any]:
    book = load_workbook(io.BytesIO(data), read_only=True, data_only=not formulas, keep_links=False)
    for sheet in book.worksheets:
        # Some programs record too small a size, and rows beyond it would be lost.
        sheet.reset_dimensions()
    return closing(book)


def _cells(book: Any, data: bytes, label: str, layout: InputShape, given: Collection[str]) -> Cells:
    archive = zipfile.ZipFile(io.BytesIO(data))
    sheet, header, notes = _sheet(book, label, layout, given)
    if len(book.worksheets) > 1:
        label = f"{label}, sheet {sheet.title}"
    positions = layout.positions(header, f"{label}, row {max(header.index, 0) + 1}")
    first, others = header.index + 2, layout.unread(header)
    grid: Grid = {i: [] for i in [*positions.values(), *others]}
    heading = {i: name for i, name in enumerate(header.names) if name and i in positions.values()}
    # Accounts may share the column of dates, whose cells are then judged as dates.
    names = {positions[name]: name for name in sorted(positions, key="period".__eq__)}
    unsure: set[tuple[int, int]] = set()
    # Libraries that cannot calculate store 0 as each formula's result, and ask Excel to do it.
    stale = re.search(rb'fullCalcOnLoad="(1|true)"', _part(archive, "xl/workbook.xml"))
    for position, row in enumerate(sheet.iter_rows(min_row=first, max_col=max(grid) + 1)):
        is_header = heading and all(row[i].value == name for i, name in heading.items())
        for i, column in grid.items():
            cell = row[i]
            column.append(None if is_header else _value(cell, names.get(i), layout))
            blank = cell.value is None and cell.data_type != "str"
            if i in names and (blank or (stale and cell.value == 0)):
                unsure.add((position, i))

    # Read-only sheets keep neither formulas nor merged ranges, and have no public path.
    markup = archive.read(sheet._worksheet_path)
    if unsure and re.search(rb"<(\w+:)?f[ >/]", markup):
        for position, i in unsure.intersection(_formulas(data, sheet.title, first)):
            grid[i][position] = _UNCALCULATED
    keys = {i: grid[i] for name, i in positions.items() if layout.types[name] != "number"}
    _fill_merged(keys, markup, first)
    columns, length = unindented(grid, header), len(grid[max(grid)])
    hidden = [int(number) - first for number in _HIDDEN_ROW.findall(markup)]
    return Cells(
        label,
        header,
        np.arange(first, first + length, dtype=np.int64),
        {name: columns[i] for name, i in positions.items()},
        {i: columns[i] for i in others if i in columns},
        letters={name: get_column_letter(i + 1) for name, i in positions.items()},
        doubts=dict.fromkeys((at for at in hidden if 0 <= at < length), _HIDDEN),
        notes=notes,
        favours_point=False,
    )


def _part(archive: zipfile.ZipFile, name: str) -> bytes:
    return archive.read(name) if name in archive.namelist() else b""


def _sheet(
    book: Any, label: str, layout: InputShape, given: Collection[str]
) -> tuple[Any, Header, list[str]]:
    """The sheet that the settings name, or else the only visible one that has the columns, with
    its header and a warning for each hidden one that has them too."""
    if named := layout.source.sheet:
        sheets = [sheet for sheet in book.worksheets if sheet.title == named]
        sheets = sheets or [s for s in book.worksheets if folded(s.title) == folded(named)]
        if not sheets:
            titles = listed([quoted(sheet.title) for sheet in book.worksheets], 20)
            raise UnreadableFile(
                f"{label} has no sheet {quoted(named)}; it has {titles}. "
                f"Correct the sheet in {layout.table}."
            )
    else:
        # One workbook may hold several inputs, each on a sheet of its name.
        elsewhere = set(INPUTS) - {layout.name}
        sheets = [sheet for sheet in book.worksheets if folded(sheet.title) not in elsewhere]
    found = [
        (sheet, layout.header_among(sheet.iter_rows(max_row=HEADER_ROWS, values_only=True), given))
        for sheet in sheets or book.worksheets
    ]
    shown = [pair for pair in found if named or pair[0].sheet_state == "visible"] or found
    fitting = [pair for pair in shown if not pair[1].lacking and pair[1].names]
    if len(fitting) > 1:
        titles = listed([quoted(sheet.title) for sheet, _ in fitting])
        setting = f"sheet = {quoted(fitting[0][0].title)}"
        remedy = layout.remedy(setting, "put all the rows that count on one of them")
        raise UnreadableFile(f"{label}: sheets {titles} each look like {layout.name}. {remedy}")
    chosen, header = max(fitting or shown, key=lambda pair: pair[1].rank)
    remedy = layout.remedy(f"sheet = {quoted(chosen.title)}", "delete it")
    notes = [
        f"{label}: the hidden sheet {quoted(sheet.title)} looks like {layout.name}, and is not "
        f"read. {remedy}"
        for sheet, other in found
        if sheet is not chosen and not other.lacking
    ]
    return chosen, header, notes


def _value(cell: Any, name: str | None, layout: InputShape) -> object:
    value = cell.value
    if cell.data_type == "e":
        return spreadsheet_error(value)
    if isinstance(value, str):
        return unescape(value)
    if value is None or name is None or name in _DESCRIPTIVE:
        return value
    if layout.types[name] == "text":
        return _key(value, cell.number_format)
    if layout.types[name] == "number" and type(value) in (int, float):
        return as_shown(value, cell.number_format, name, layout)
    if layout.types[name] == "period" and isinstance(value, date):
        shown = cell.number_format.lower()
        if shown in ("d-mmm", "dd-mmm", "mmm-d", "mmm-dd") and value.day != value.year % 100:
            return BadCell(
                f"is the date {value:%Y-%m-%d} shown without a year, which is what Excel makes of "
                f'"{value:%b-%d}". Type the month with its full year.'
            )
        if layout.calendar.is_fiscal and (month := _month_shown(value, shown)):
            return month
    return value


def _month_shown(value: date, number_format: str) -> str | None:
    """The text of a date whose format has no day, such as Nov-26. Its day means nothing."""
    picture = re.sub(r'\[.*?\]|[\\"]', "", number_format.partition(";")[0]).strip()
    if "d" in picture or "m" not in picture or "y" not in picture:
        return None
    name = ENGLISH_MONTHS[value.month - 1]
    parts = {"m": value.month, "mm": f"{value:%m}", "mmm": name[:3], "yy": f"{value:%y}"}
    return re.sub(
        "m+|y+", lambda p: str(parts.get(p[0], name if "m" in p[0] else value.year)), picture
    )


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
