"""CSV and TSV files."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pyarrow as pa

from tieout.reading.cells import BadCell, Cells, UnfinishedFile, UnreadableFile, quoted
from tieout.reading.other_columns import SAMPLE, may_matter, unindented
from tieout.reading.shape import HEADER_ROWS, InputShape
from tieout.reading.spellings import spelling_of

MAX_BYTES = 2 * 2**30
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_UNQUOTED = "quoted = false if quotation marks do not enclose cells in this file"
_BATCH = 1000
"""Rows held as Python strings at one time: so few that they stay in the processor's cache."""
_BEFORE_COMMA = re.compile(r"\D{0,5}\d[\d.]*")
_AFTER_COMMA = re.compile(r"\d+(\.\d+)?\D{0,5}")


def delimited_cells(data: bytes, label: str, layout: InputShape, given: Collection[str]) -> Cells:
    text = _decoded(data, label, layout)
    if not text or text.isspace():
        raise UnfinishedFile(f"{label} is empty. Export it again.")
    if text[-1000:].rstrip("\r\n").endswith("\0" * 16):
        raise UnfinishedFile(f"{label} ends in zero bytes, so it is half-written. Export it again.")
    # A StringIO would take four bytes for each character.
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    ends_in_row = not text.endswith(("\n", "\r"))
    # The separator is the one that makes a header of some row, so commas in amounts cannot mislead.
    headers = {mark: layout.header_among(_top(stream, mark, layout), given) for mark in _SEPARATORS}
    separator = max(headers, key=lambda mark: (headers[mark].rank, len(headers[mark].names)))
    header = headers[separator]
    positions = layout.positions(header, f"{label}, row {max(header.index, 0) + 1}")
    cells = Cells(label, header, np.empty(0, np.int64), {}, favours_point=separator == ",")

    numeric = [i for name, i in positions.items() if layout.types[name] == "number"]
    numbers: list[int] = []
    rows = _rows(stream, separator, numeric, numbers, cells, layout, ends_in_row)
    batch = list(islice(rows, _BATCH))
    others = [
        i
        for i, name in layout.unread(header).items()
        if may_matter(name, (row[i] for row in batch[:SAMPLE]), layout)
    ]
    chunks: dict[int, list[pa.Array]] = {i: [] for i in [*positions.values(), *others]}
    while batch:
        for i, column in chunks.items():
            column.append(pa.array([row[i] for row in batch], pa.large_string()))
        batch = list(islice(rows, _BATCH))
    arrays = {i: pa.chunked_array(c, pa.large_string()).combine_chunks() for i, c in chunks.items()}
    cells.rows = np.array(numbers, dtype=np.int64)
    cells.others = unindented(arrays, header)
    cells.columns = {name: cells.others[i] for name, i in positions.items()}
    cells.others = {i: cells.others[i] for i in others if i in cells.others}
    if numbers and ends_in_row and len(header.names) - 1 in numeric:
        _doubt_last_figure(cells, arrays[len(header.names) - 1])
    return cells


def _decoded(data: bytes, label: str, layout: InputShape) -> str:
    encoding = layout.source.encoding
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        row = len((data[: error.start] + b".").splitlines())
        remedy = layout.remedy(
            'its encoding, such as encoding = "cp1252" or "utf-16"', 'save it as "CSV UTF-8"'
        )
        raise UnreadableFile(
            f"{label}, row {row}: byte 0x{data[error.start]:02X} is not {encoding} text. {remedy}"
        ) from None


def _reader(stream: TextIO, separator: str, layout: InputShape, *, strict: bool = False) -> Any:
    quoting: Any = csv.QUOTE_NONE if layout.source.quoted is False else csv.QUOTE_MINIMAL
    return csv.reader(
        stream, delimiter=separator, skipinitialspace=True, quoting=quoting, strict=strict
    )


def _top(stream: TextIO, separator: str, layout: InputShape) -> Iterator[list[str]]:
    stream.seek(0)
    try:
        yield from islice(_reader(stream, separator, layout), HEADER_ROWS)
    except csv.Error:
        return  # under the right separator, reading the rows reports it


def _rows(
    stream: TextIO,
    separator: str,
    numeric: list[int],
    numbers: list[int],
    cells: Cells,
    layout: InputShape,
    ends_in_row: bool,
) -> Iterator[list[str]]:
    """The rows under the header, all of its width. Appends each one's number to `numbers`."""
    stream.seek(0)
    header = cells.header
    heading: list[str] = [[], *islice(_reader(stream, separator, layout), header.index + 1)][-1]
    ours = [at for positions in header.found.values() for at in positions]
    named = max([0, *ours, *(i for i, name in enumerate(header.names) if name)]) + 1
    width = max(len(header.names), named)
    # Strict, or a stray quotation mark would swallow the rows below it without a word.
    reader = _reader(stream, separator, layout, strict=True)
    number, row, above, line = header.index + 1, heading, heading, 0
    try:
        for following in reader:
            number, above, row = number + 1, row, following
            spans_lines, line = reader.line_num > line + 1, reader.line_num
            if row == heading or not any(row):
                continue
            if (spans_lines or len(row) < named) and _swallows(
                row, named, numeric, separator, layout
            ):
                raise UnreadableFile(f"{cells.label}, row {number}: {_swallowing(layout)}")
            if len(row) != named:
                fault = (
                    _overflow(row, named, width, numeric, separator)
                    if len(row) > named
                    else _other_separator(row, named, separator)
                )
                if fault:
                    cells.faults[len(numbers)] = fault
            numbers.append(number)
            yield row if len(row) >= width else row + [""] * (width - len(row))
    except csv.Error:
        remedy = layout.remedy(_UNQUOTED, "correct it or, if the file was cut off, export it again")
        raise UnreadableFile(
            f"{cells.label}, row {number + 1}: a quotation mark does not close at the end of its "
            f"cell. {remedy}"
        ) from None
    if ends_in_row and "".join(row).strip() and len(row) < min(named, len(above)):
        raise UnfinishedFile(
            f"{cells.label}, row {number}: the file stops after {len(row)} of the row's "
            f"{width} cells, so it seems cut off. Export it again, or complete the row."
        )


def _swallows(
    row: list[str], named: int, numeric: list[int], separator: str, layout: InputShape
) -> bool:
    """Whether the row would be one or more whole rows if its quotation marks were only text."""
    if layout.source.quoted is not None or not any(separator in cell for cell in row):
        return False
    lines = [line.split(separator) for line in separator.join(row).splitlines() if line]
    whole = [
        len(line) >= named and not any(isinstance(spelling_of(line[at]), BadCell) for at in numeric)
        for line in lines
    ]
    return sum(whole) > 1 or (
        len(lines) == 1 and whole[0] and len(lines[0]) == named and len(row) > 1
    )


def _swallowing(layout: InputShape) -> str:
    remedy = layout.remedy(f"{_UNQUOTED}, or quoted = true if they do", "take the marks out")
    return f"quotation marks enclose what seem to be several cells or rows. {remedy}"


def _overflow(
    row: list[str], named: int, width: int, numeric: list[int], separator: str
) -> str | None:
    """Why a row that runs past the last header cannot be trusted, if so."""
    if len(row) == width and not any(row[named:]):
        return None
    for i in numeric if separator == "," else ():
        if _BEFORE_COMMA.fullmatch(row[i]) and _AFTER_COMMA.fullmatch(row[i + 1]):
            return (
                f"{quoted(f'{row[i]},{row[i + 1]}')} seems to be one number, split at its comma. "
                "Put it in quotation marks."
            )
    if any(cell.strip() for cell in row[width:]):
        return (
            f"the row has {len(row)} cells and the header has {width}. Put a cell that holds "
            f"{_SEPARATORS[separator]} in quotation marks."
        )
    return None


def _other_separator(row: list[str], named: int, separator: str) -> str | None:
    """A row pasted from another file lands whole in the first column, which may not be read."""
    for mark in _SEPARATORS:
        text = "".join(row).strip(mark + " ")
        if mark != separator and text.count(mark) >= named - 1:
            return (
                f"the cells are separated by {_SEPARATORS[mark]}, and the header's by "
                f"{_SEPARATORS[separator]}. Use one separator in the whole file."
            )
    return None


def _doubt_last_figure(cells: Cells, column: pa.Array) -> None:
    """A file cut inside its last number is still well formed, but that number stands out."""
    *above, last = (cell.strip() for cell in column[-20:].to_pylist())
    decimals = [
        len(m[1]) if (m := re.search(r"[.,](\d*)$", cell)) else 0 for cell in [*above, last]
    ]
    if last and len(above) > 1 and len(set(decimals[:-1])) == 1 and decimals[-1] < decimals[0]:
        cells.doubts[len(column) - 1] = (
            f"the file stops at {quoted(last)}, with fewer decimals than the rows above and no "
            "line end. Check that it was not cut off."
        )
