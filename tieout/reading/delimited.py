"""CSV and TSV files."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pyarrow as pa

from tieout.reading.cells import Cells, UnfinishedFile, UnreadableFile, quoted
from tieout.reading.grouped_reports import unindented
from tieout.reading.other_columns import SAMPLE, may_matter
from tieout.reading.shape import HEADER_ROWS, InputShape
from tieout.reading.spellings import is_number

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
    splits = (_Delimited(stream, mark, layout, given) for mark in _SEPARATORS)
    file = max(splits, key=lambda each: (each.header.rank, len(each.header.names)))
    header = file.header
    positions = layout.positions(header, f"{label}, row {max(header.index, 0) + 1}")
    cells = Cells(label, header, np.empty(0, np.int64), {}, favours_point=file.separator == ",")
    rows = file.rows(cells, ends_in_row)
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
    cells.rows = np.array(file.numbers, dtype=np.int64)
    cells.others = unindented(arrays, header)
    cells.columns = {name: cells.others[i] for name, i in positions.items()}
    cells.others = {i: cells.others[i] for i in others if i in cells.others}
    if file.numbers and ends_in_row and len(header.names) - 1 in file.numeric:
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


class _Delimited:
    """A text, cut into cells at one separator."""

    def __init__(self, stream: TextIO, separator: str, layout: InputShape, given: Collection[str]):
        self._stream, self.separator, self._layout = stream, separator, layout
        self.header = header = layout.header_among(self._top(), given)
        self.numeric = [at[0] for n, at in header.found.items() if layout.types[n] == "number"]
        self.numbers: list[int] = []
        """Those of the rows that have been given, as a person finds them."""
        ours = [at for positions in header.found.values() for at in positions]
        self._named = max([0, *ours, *(i for i, name in enumerate(header.names) if name)]) + 1
        self._width = max(len(header.names), self._named)

    def _reader(self, *, strict: bool = False) -> Any:
        quoting: Any = csv.QUOTE_NONE if self._layout.source.quoted is False else csv.QUOTE_MINIMAL
        dialect: dict[str, Any] = {"delimiter": self.separator, "skipinitialspace": True}
        return csv.reader(self._stream, quoting=quoting, strict=strict, **dialect)

    def _top(self) -> Iterator[list[str]]:
        self._stream.seek(0)
        with suppress(csv.Error):  # under the right separator, reading the rows reports it
            yield from islice(self._reader(), HEADER_ROWS)

    def rows(self, cells: Cells, ends_in_row: bool) -> Iterator[list[str]]:
        """The rows under the header, all of its width."""
        self._stream.seek(0)
        named, width, numbers, layout = self._named, self._width, self.numbers, self._layout
        heading: list[str] = [[], *islice(self._reader(), self.header.index + 1)][-1]
        # Strict, or a stray quotation mark would swallow the rows below it without a word.
        reader = self._reader(strict=True)
        number, row, above, line = self.header.index + 1, heading, heading, 0
        try:
            for following in reader:
                number, above, row = number + 1, row, following
                spans_lines, line = reader.line_num > line + 1, reader.line_num
                if row == heading or not any(row):
                    continue
                if (spans_lines or len(row) < named) and self._swallows(row):
                    fault = "quotation marks enclose what seem to be several cells or rows"
                    setting = f"{_UNQUOTED}, or quoted = true if they do"
                    remedy = layout.remedy(setting, "take the marks out")
                    raise UnreadableFile(f"{cells.label}, row {number}: {fault}. {remedy}")
                if len(row) != named:
                    misfit = self._overflow if len(row) > named else self._other_separator
                    if why := misfit(row):
                        cells.faults[len(numbers)] = why
                numbers.append(number)
                yield row if len(row) >= width else row + [""] * (width - len(row))
        except csv.Error:
            otherwise = "correct it or, if the file was cut off, export it again"
            raise UnreadableFile(
                f"{cells.label}, row {number + 1}: a quotation mark does not close at the end of "
                f"its cell. {layout.remedy(_UNQUOTED, otherwise)}"
            ) from None
        if ends_in_row and "".join(row).strip() and len(row) < min(named, len(above)):
            raise UnfinishedFile(
                f"{cells.label}, row {number}: the file stops after {len(row)} of the row's "
                f"{width} cells, so it seems cut off. Export it again, or complete the row."
            )

    def _swallows(self, row: list[str]) -> bool:
        """Whether the row would be one or more whole rows if its quotation marks were only text."""
        mark, named = self.separator, self._named
        if self._layout.source.quoted is not None or not any(mark in cell for cell in row):
            return False
        lines = [line.split(mark) for line in mark.join(row).splitlines() if line]
        figures = ([line[at] for at in self.numeric] for line in lines if len(line) >= named)
        whole = sum(all(map(is_number, cells)) for cells in figures)
        return whole > 1 or (len(lines) == whole == 1 and len(lines[0]) == named and len(row) > 1)

    def _overflow(self, row: list[str]) -> str | None:
        """Why a row that runs past the last header cannot be trusted, if so."""
        if len(row) == self._width and not any(row[self._named :]):
            return None
        for i in self.numeric if self.separator == "," else ():
            if _BEFORE_COMMA.fullmatch(row[i]) and _AFTER_COMMA.fullmatch(row[i + 1]):
                cell = quoted(f"{row[i]},{row[i + 1]}")
                return (
                    f"{cell} seems to be one number, split at its comma. Put it in quotation marks."
                )
        if any(cell.strip() for cell in row[self._width :]):
            return (
                f"the row has {len(row)} cells and the header has {self._width}. Put a cell that "
                f"holds {_SEPARATORS[self.separator]} in quotation marks."
            )
        return None

    def _other_separator(self, row: list[str]) -> str | None:
        """A row pasted from another file lands whole in the first column, which may not be read."""
        for mark in _SEPARATORS:
            text = "".join(row).strip(mark + " ")
            if mark != self.separator and text.count(mark) >= self._named - 1:
                return (
                    f"the cells are separated by {_SEPARATORS[mark]}, and the header's by "
                    f"{_SEPARATORS[self.separator]}. Use one separator in the whole file."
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
