"""Excel workbooks. Imported only when one is read, because openpyxl is slow to import."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from datetime import date, time, timedelta
from itertools import islice
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
from openpyxl import load_workbook
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape

from tieout.month_names import ENGLISH_MONTHS
from tieout.reading.cells.columns import BadCell, spreadsheet_error
from tieout.reading.cells.number_formats import as_shown, decimals_in
from tieout.reading.errors import UnfinishedFile, UnreadableFile
from tieout.reading.spec import InputSpec
from tieout.reading.tables.grouped_reports import unindented
from tieout.reading.tables.header import (
    HEADER_ROWS,
    Header,
    column_positions,
    find_header,
    period_columns,
    unread_columns,
)
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.text import folded, quoted
from tieout_transforms.inputs.roles import INPUTS
from tieout_transforms.problems import Problem, join_names, problems_from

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
    "recalculate it and save it.",
    "formula_not_calculated",
)
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row(?=[^>]*\s(?:hidden="(?:1|true)"|ht="0"))[^>]*\sr="(\d+)"')
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/(main|relationships)")
_USUAL = rb"http://schemas.openxmlformats.org/\1/2006/\2"
_HIDDEN = Problem(
    "the row is hidden, and is read all the same. Delete it if it does not count.",
    code="hidden_row",
)
_NUMBER_FORMULA = re.compile(r"=\s*\(?([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)\)?\s*")
_DESCRIPTIVE = ("name", "model_version")

Grid = dict[int, list[object]]
"""The cells under the header, by their column's position."""


def load_workbook_table(
    data: bytes, label: str, spec: InputSpec, given: Collection[str]
) -> RawTable:
    with _workbook(data, label) as (workbook, usual):
        return _raw_table(workbook, usual, label, spec, given)


def first_rows_by_sheet(data: bytes, label: str, count: int) -> dict[str, list[list[object]]]:
    """Returns the first rows of each visible sheet, for a workbook whose columns are not yet
    known."""
    with _workbook(data, label) as (workbook, _):
        return {
            sheet.title: [
                [unescape(cell) if isinstance(cell, str) else cell for cell in row]
                for row in islice(sheet.iter_rows(values_only=True), count)
            ]
            for sheet in workbook.worksheets
            if sheet.sheet_state == "visible"
        }


@contextmanager
def _workbook(data: bytes, label: str) -> Iterator[tuple[Any, bytes]]:
    """Opens a workbook, and yields it with its bytes. Raises `UnreadableFile` if it is damaged."""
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
                    f"{MAX_UNPACKED_BYTES:,}. Save the sheet alone, or as CSV or parquet.",
                    "too_large",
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
            with _opened(data, formulas=False) as workbook:
                yield workbook, data
    except _DAMAGE as error:
        raise UnreadableFile(
            f"{label} is whole, but is damaged or no xlsx workbook ({quoted(error)}). Open it in a "
            'spreadsheet program, and save it as "Excel Workbook".'
        ) from None


def _in_usual_form(archive: zipfile.ZipFile) -> bytes | None:
    """Rewrites a workbook that openpyxl cannot read: one in Excel's strict format, or with
    backslashes in its parts' names.

    Returns None for any other.
    """
    names = archive.namelist()
    if not ("\\" in "".join(names) or _STRICT.search(_part(archive, "xl/workbook.xml"))):
        return None
    usual = io.BytesIO()
    with zipfile.ZipFile(usual, "w") as copy:
        for name in names:
            copy.writestr(name.replace("\\", "/"), _STRICT.sub(_USUAL, archive.read(name)))
    return usual.getvalue()


def _opened(data: bytes, *, formulas: bool) -> closing[Any]:
    workbook = load_workbook(
        io.BytesIO(data), read_only=True, data_only=not formulas, keep_links=False
    )
    for sheet in workbook.worksheets:
        # Some programs record too small a size, and rows beyond it would be lost.
        sheet.reset_dimensions()
    return closing(workbook)


def _raw_table(
    workbook: Any, data: bytes, label: str, spec: InputSpec, given: Collection[str]
) -> RawTable:
    archive = zipfile.ZipFile(io.BytesIO(data))
    sheet, header, notes = _sheet(workbook, label, spec, given)
    if len(workbook.worksheets) > 1:
        label = f"{label}, sheet {sheet.title}"
    positions = column_positions(spec, header, f"{label}, row {max(header.index, 0) + 1}")
    first, others = header.index + 2, unread_columns(spec, header)
    grid: Grid = {i: [] for i in [*positions.values(), *others]}
    heading = {i: name for i, name in enumerate(header.names) if name and i in positions.values()}
    # Accounts may share the column of dates, whose cells are then judged as dates.
    names = {positions[name]: name for name in sorted(positions, key="period".__eq__)}
    # Months after the first are read as the first is.
    for name in spec.by_period:
        names |= dict.fromkeys(period_columns(spec, header.names, name), name)
    numeric, formats = {i for i, name in names.items() if spec.types[name] == "number"}, set()
    unsure = False
    for row in sheet.iter_rows(min_row=first, max_col=max(grid) + 1):
        is_header = heading and all(row[i].value == name for i, name in heading.items())
        for i, column in grid.items():
            cell = row[i]
            column.append(None if is_header else _value(cell, names.get(i), spec))
            if i in names and not cell.value:
                unsure = True
            elif i in numeric:
                formats.add(cell.number_format)

    # Read-only sheets keep neither formulas, merged ranges nor hidden rows.
    markup = archive.read(_part_name(data, sheet.title))
    if unsure and re.search(rb"<(\w+:)?f[ >/]", markup):
        for position, i, cell in _without_results(data, archive, sheet, first):
            if i in names and position < len(grid[i]):
                grid[i][position] = _value(cell, names[i], spec) if cell else _UNCALCULATED
    keys = {i: grid[i] for name, i in positions.items() if spec.types[name] != "number"}
    _fill_merged(keys, markup, first)
    columns, length = unindented(grid, header), len(grid[max(grid)])
    hidden = [int(number) - first for number in _HIDDEN_ROW.findall(markup)]
    return RawTable(
        label,
        header,
        np.arange(first, first + length, dtype=np.int64),
        {name: columns[i] for name, i in positions.items()},
        {i: columns[i] for i in others if i in columns},
        letters={name: get_column_letter(i + 1) for name, i in positions.items()},
        warnings=dict.fromkeys((at for at in hidden if 0 <= at < length), _HIDDEN),
        notes=notes,
        favours_point=False,
        formatted_decimals=max(map(decimals_in, formats), default=0),
    )


def _part_name(data: bytes, title: str) -> str:
    """Returns the name of a sheet's XML part within the workbook's archive."""
    reader = ExcelReader(io.BytesIO(data), read_only=True, keep_links=False)
    with closing(reader.archive):
        reader.read_manifest()
        reader.read_workbook()
        return next(str(to.target) for of, to in reader.parser.find_sheets() if of.name == title)


def _part(archive: zipfile.ZipFile, name: str) -> bytes:
    return archive.read(name) if name in archive.namelist() else b""


def _sheet(
    workbook: Any, label: str, spec: InputSpec, given: Collection[str]
) -> tuple[Any, Header, list[Problem]]:
    """Returns the sheet that the settings name, or else the only visible one that has the columns,
    with its header and a warning for each hidden one that has them too."""
    if named := spec.options.sheet:
        sheets = [sheet for sheet in workbook.worksheets if sheet.title == named]
        sheets = sheets or [s for s in workbook.worksheets if folded(s.title) == folded(named)]
        if not sheets:
            titles = join_names([quoted(sheet.title) for sheet in workbook.worksheets], 20)
            raise UnreadableFile(
                f"{label} has no sheet {quoted(named)}; it has {titles}. "
                f"Correct the sheet in {spec.table}.",
                "sheet_unclear",
            )
    else:
        # One workbook may hold several inputs, each on a sheet of its name.
        elsewhere = set(INPUTS) - {spec.name}
        sheets = [sheet for sheet in workbook.worksheets if folded(sheet.title) not in elsewhere]
    found = [
        (sheet, find_header(spec, sheet.iter_rows(max_row=HEADER_ROWS, values_only=True), given))
        for sheet in sheets or workbook.worksheets
    ]
    shown = [pair for pair in found if named or pair[0].sheet_state == "visible"] or found
    fitting = [pair for pair in shown if not pair[1].lacking and pair[1].names]
    if len(fitting) > 1:
        titles = join_names([quoted(sheet.title) for sheet, _ in fitting])
        setting = f"sheet = {quoted(fitting[0][0].title)}"
        remedy = spec.remedy(setting, "put all the rows that count on one of them")
        raise UnreadableFile(
            f"{label}: sheets {titles} each look like {spec.name}. {remedy}", "sheet_unclear"
        )
    chosen, header = max(fitting or shown, key=lambda pair: pair[1].rank)
    remedy = spec.remedy(f"sheet = {quoted(chosen.title)}", "delete it")
    notes = [
        f"{label}: the hidden sheet {quoted(sheet.title)} looks like {spec.name}, and is not "
        f"read. {remedy}"
        for sheet, other in found
        if sheet is not chosen and not other.lacking
    ]
    return chosen, header, problems_from(notes, "hidden_sheet")


def _value(cell: Any, name: str | None, spec: InputSpec) -> object:
    value = cell.value
    if cell.data_type == "e":
        return spreadsheet_error(value)
    if isinstance(value, str):
        return unescape(value)
    if value is None or name is None or name in _DESCRIPTIVE:
        return value
    if spec.types[name] == "text":
        return _key(value, cell.number_format)
    if spec.types[name] == "number" and type(value) in (int, float):
        return as_shown(value, cell.number_format, name, spec)
    if spec.types[name] == "period" and isinstance(value, date):
        shown = cell.number_format.lower()
        if shown in ("d-mmm", "dd-mmm", "mmm-d", "mmm-dd") and value.day != value.year % 100:
            return BadCell(
                f"is the date {value:%Y-%m-%d} shown without a year, which is what Excel makes of "
                f'"{value:%b-%d}". Type the month with its full year.',
                "not_a_period",
            )
        if spec.calendar.is_fiscal and (month := _month_shown(value, shown)):
            return month
    return value


def _month_shown(value: date, number_format: str) -> str | None:
    """Returns the text of a date whose format has no day, such as Nov-26. Its day means nothing."""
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


class _Number(NamedTuple):
    """A formula that is only a number, in the shape of a cell."""

    value: float
    number_format: str
    data_type: str = "n"


def _without_results(
    data: bytes, archive: zipfile.ZipFile, sheet: Any, first: int
) -> Iterator[tuple[int, int, _Number | None]]:
    """Yields the row and column of each formula whose stored result cannot be trusted, with its
    number if it is only that.

    Programs that cannot calculate store nothing, or 0. A 0 is theirs if they ask Excel to calculate
    the workbook, or if every formula of several has it.
    """
    with _opened(data, formulas=True) as workbook:
        rows = zip(
            workbook[sheet.title].iter_rows(min_row=first),
            sheet.iter_rows(min_row=first),
            strict=True,
        )
        formulas = [
            (position, i, cell, result)
            for position, (row, results) in enumerate(rows)
            for i, (cell, result) in enumerate(zip(row, results, strict=True))
            if cell.data_type == "f"
        ]
    constants = {
        (position, i): _Number(float(found[1]), cell.number_format)
        for position, i, cell, result in formulas
        if not result.value and (found := _NUMBER_FORMULA.fullmatch(str(cell.value)))
    }
    settings = _part(archive, "xl/workbook.xml")
    is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', settings) is not None
    is_stale |= any(each.value for each in constants.values())
    is_stale |= len(formulas) > 1 and not any(result.value for *_, result in formulas)
    for position, i, _, result in formulas:
        is_blank = result.value is None and result.data_type != "str"
        if (position, i) in constants or is_blank or (is_stale and result.value == 0):
            yield position, i, constants.get((position, i))


def _fill_merged(keys: Grid, markup: bytes, first: int) -> None:
    """Copies a merged key into each of its rows.

    An amount is never copied, since that would multiply it.
    """
    for reference in re.findall(rb'mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"', markup):
        left, top, _, bottom = range_boundaries(reference.decode())
        column = keys.get(left - 1, [])
        if top >= first:
            for position in range(top - first + 1, min(bottom - first + 1, len(column))):
                column[position] = column[top - first]
