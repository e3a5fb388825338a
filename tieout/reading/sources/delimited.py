"""Loads CSV and TSV files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, TextIO

import numpy as np
import pyarrow as pa

from tieout.reading.cells.columns import Positions
from tieout.reading.cells.numbers import is_number
from tieout.reading.doubts.unread_columns import SAMPLE, may_matter
from tieout.reading.errors import UnfinishedFile, UnreadableFile
from tieout.reading.spec import InputSpec
from tieout.reading.tables.grouped_reports import unindented
from tieout.reading.tables.header import HEADER_ROWS, column_positions, find_header, unread_columns
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.text import quoted
from tieout_transforms.problems import Problem

Row = list[str]

MAX_BYTES = 2 * 2**30
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_UNQUOTED = "quoted = false if quotation marks do not enclose cells in this file"
_BATCH = 250
"""Rows held as Python lists at one time: so few that they do not wake the garbage collector."""
_BEFORE_COMMA = re.compile(r"\D{0,5}\d[\d.]*")
_AFTER_COMMA = re.compile(r"\d+(\.\d+)?\D{0,5}")


def load_delimited(data: bytes, label: str, spec: InputSpec, given: Collection[str]) -> RawTable:
    text = _decoded(data, label, spec)
    if not text or text.isspace():
        raise UnfinishedFile(f"{label} is empty. Export it again.")
    if text[-1000:].rstrip("\r\n").endswith("\0" * 16):
        raise UnfinishedFile(f"{label} ends in zero bytes, so it is half-written. Export it again.")
    # A StringIO would take four bytes for each character.
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    ends_in_row = not text.endswith(("\n", "\r"))
    # The separator is the one that makes a header of some row, so commas in amounts cannot mislead.
    marks = [mark for mark in _SEPARATORS if mark == "," or mark in text]
    splits = (_Delimited(stream, mark, spec, given) for mark in marks)
    file = max(splits, key=lambda each: (each.header.rank, len(each.header.names)))
    header = file.header
    positions = column_positions(spec, header, f"{label}, row {max(header.index, 0) + 1}")
    raw = RawTable(label, header, np.empty(0, np.int64), {}, favours_point=file.separator == ",")
    batches = file.batches(raw, ends_in_row)
    first = next(batches, [])
    others = [
        i
        for i, name in unread_columns(spec, header).items()
        if may_matter(name, (row[i] for row in first[:SAMPLE]), spec)
    ]
    chunks: dict[int, list[pa.Array]] = {i: [] for i in [*positions.values(), *others]}
    for batch in chain([first] if first else [], batches):
        cells = list(zip(*batch, strict=False))
        for i, column in chunks.items():
            column.append(pa.array(cells[i], pa.large_string()))
    arrays = {i: pa.chunked_array(c, pa.large_string()).combine_chunks() for i, c in chunks.items()}
    raw.rows = np.concatenate([raw.rows, *file.numbers])
    raw.others = unindented(arrays, header)
    raw.columns = {name: raw.others[i] for name, i in positions.items()}
    raw.others = {i: raw.others[i] for i in others if i in raw.others}
    if len(raw.rows) and ends_in_row and len(header.names) - 1 in file.numeric:
        _doubt_last_figure(raw, arrays[len(header.names) - 1])
    return raw


def first_rows(data: bytes, label: str, spec: InputSpec, count: int) -> list[Row]:
    """Returns the first rows of a file whose columns are not yet known.

    The separator is the one that cuts the most rows into the same number of cells.
    """
    stream = io.StringIO(_decoded(data, label, spec), newline="")

    def rows_by(separator: str, most: int) -> list[Row]:
        rows = list[Row]()
        stream.seek(0)
        with suppress(csv.Error):  # reading the table reports it
            rows.extend(islice(_cell_reader(stream, separator, spec), most))
        return rows

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in rows_by(separator, HEADER_ROWS) if len(row) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 0))

    return rows_by(max(_SEPARATORS, key=evenness), count)


def _cell_reader(stream: TextIO, separator: str, spec: InputSpec, *, strict: bool = False) -> Any:
    quoting: Any = csv.QUOTE_NONE if spec.options.quoted is False else csv.QUOTE_MINIMAL
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    return csv.reader(stream, quoting=quoting, strict=strict, **dialect)


def _decoded(data: bytes, label: str, spec: InputSpec) -> str:
    encoding = spec.options.encoding
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        row = len((data[: error.start] + b".").splitlines())
        remedy = spec.remedy(
            'its encoding, such as encoding = "cp1252" or "utf-16"', 'save it as "CSV UTF-8"'
        )
        raise UnreadableFile(
            f"{label}, row {row}: byte 0x{data[error.start]:02X} is not {encoding} text. {remedy}",
            "encoding",
        ) from None


class _Delimited:
    """A text, cut into cells at one separator."""

    def __init__(self, stream: TextIO, separator: str, spec: InputSpec, given: Collection[str]):
        self._stream, self.separator, self._spec = stream, separator, spec
        self.header = header = find_header(spec, self._top(), given)
        self.numeric = [at[0] for n, at in header.found.items() if spec.types[n] == "number"]
        self.numbers: list[Positions] = []
        """Those of each batch's rows, as a person finds them."""
        ours = [at for positions in header.found.values() for at in positions]
        self._named = max([0, *ours, *(i for i, name in enumerate(header.names) if name)]) + 1
        self._width = max(len(header.names), self._named)

    def _reader(self, *, strict: bool = False) -> Any:
        return _cell_reader(self._stream, self.separator, self._spec, strict=strict)

    def _top(self) -> Iterator[list[str]]:
        self._stream.seek(0)
        with suppress(csv.Error):  # under the right separator, reading the rows reports it
            yield from islice(self._reader(), HEADER_ROWS)

    def batches(self, raw: RawTable, ends_in_row: bool) -> Iterator[list[Row]]:
        """Yields the rows under the header, each at least as wide as it."""
        self._stream.seek(0)
        heading: Row = [[], *islice(self._reader(), self.header.index + 1)][-1]
        widths, last, text, given = [len(heading)], 0, "", 0
        for number, batch, spans_lines in self._as_written(raw.label):
            numbers = np.arange(number, number + len(batch))
            widths, last, text = (
                [widths[-1], *map(len, batch[-2:])],
                numbers[-1],
                "".join(batch[-1]),
            )
            is_even = set(map(len, batch)) == {self._named} == {self._width}
            if spans_lines or not is_even or heading in batch or not all(map(any, batch)):
                kept = [at for at, row in enumerate(batch) if row != heading and any(row)]
                numbers, batch = numbers[kept], [batch[at] for at in kept]
                for at, row in enumerate(batch):
                    if why := self._misfit(row, f"{raw.label}, row {numbers[at]}", spans_lines):
                        raw.misaligned[given + at] = why
                    row += [""] * (self._width - len(row))
            self.numbers.append(numbers)
            given += len(batch)
            yield from [batch] if batch else []
        if ends_in_row and text.strip() and widths[-1] < min(self._named, widths[-2]):
            raise UnfinishedFile(
                f"{raw.label}, row {last}: the file stops after {widths[-1]} of the row's "
                f"{self._width} cells, so it seems cut off. Export it again, or complete the row."
            )

    def _as_written(self, label: str) -> Iterator[tuple[int, list[Row], bool]]:
        """Yields batches of rows, each with its first row's number and whether a cell spans
        lines."""
        # Strict, or a stray quotation mark would swallow the rows below it without a word.
        reader, number = self._reader(strict=True), self.header.index + 2
        while True:
            batch, line = list[Row](), reader.line_num
            try:
                batch.extend(islice(reader, _BATCH))
            except csv.Error:
                otherwise = "correct it or, if the file was cut off, export it again"
                raise UnreadableFile(
                    f"{label}, row {number + len(batch)}: a quotation mark does not close at the "
                    f"end of its cell. {self._spec.remedy(_UNQUOTED, otherwise)}",
                    "quotation_marks",
                ) from None
            if not batch:
                return
            yield number, batch, reader.line_num - line > len(batch)
            number += len(batch)

    def _misfit(self, row: Row, place: str, may_span_lines: bool) -> str | None:
        """Returns why a row's cells seem not to be under their headers, if so."""
        spans_lines = may_span_lines and re.search("[\r\n]", "".join(row))
        if (spans_lines or len(row) < self._named) and self._swallows(row):
            fault = "quotation marks enclose what seem to be several cells or rows"
            setting = f"{_UNQUOTED}, or quoted = true if they do"
            remedy = self._spec.remedy(setting, "take the marks out")
            raise UnreadableFile(f"{place}: {fault}. {remedy}", "quotation_marks")
        if len(row) == self._named:
            return None
        return self._overflow(row) if len(row) > self._named else self._other_separator(row)

    def _swallows(self, row: Row) -> bool:
        """Returns whether the row would be one or more whole rows if its quotation marks were only
        text."""
        mark, named = self.separator, self._named
        if self._spec.options.quoted is not None or not any(mark in cell for cell in row):
            return False
        lines = [line.split(mark) for line in mark.join(row).splitlines() if line]
        figures = ([line[at] for at in self.numeric] for line in lines if len(line) >= named)
        whole = sum(all(map(is_number, cells)) for cells in figures)
        return whole > 1 or (len(lines) == whole == 1 and len(lines[0]) == named and len(row) > 1)

    def _overflow(self, row: Row) -> str | None:
        """Returns why a row that runs past the last header cannot be trusted, if so."""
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

    def _other_separator(self, row: Row) -> str | None:
        """Returns a message if a row seems to use another separator.

        Such a row lands whole in the first column, which may not be read.
        """
        for mark in _SEPARATORS:
            text = "".join(row).strip(mark + " ")
            if mark != self.separator and text.count(mark) >= self._named - 1:
                return (
                    f"the cells are separated by {_SEPARATORS[mark]}, and the header's by "
                    f"{_SEPARATORS[self.separator]}. Use one separator in the whole file."
                )
        return None


def _doubt_last_figure(raw: RawTable, column: pa.Array) -> None:
    """Refuses a last figure that seems to be cut off.

    A file that ends inside its last number is still well formed.
    """
    *above, last = (cell.strip() for cell in column[-20:].to_pylist())
    decimals = [
        len(m[1]) if (m := re.search(r"[.,](\d*)$", cell)) else 0 for cell in [*above, last]
    ]
    if last and len(above) > 1 and len(set(decimals[:-1])) == 1 and decimals[-1] < decimals[0]:
        raw.warnings[len(column) - 1] = Problem(
            f"the file stops at {quoted(last)}, with fewer decimals than the rows above and no "
            "line end. Check that it was not cut off.",
            code="last_figure_short",
        )
