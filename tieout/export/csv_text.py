"""Writes columns of text as CSV, quoting only what needs it, and reads them back."""

from collections.abc import Mapping
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

# One Arrow array holds 2 GB of text at most.
_ROWS_AT_ONCE = 100_000


def rows(columns: Mapping[str, pa.Array], delimiter: str = ",") -> pa.ChunkedArray:
    """Returns the header and then each row, as lines of CSV."""
    header = {name: pa.array([name]) for name in columns}
    blocks = (
        {name: cells.slice(start, _ROWS_AT_ONCE) for name, cells in columns.items()}
        for start in range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE)
    )
    return pa.chunked_array([_block(each, delimiter) for each in (header, *blocks)])


def content(*lines: pa.ChunkedArray) -> bytes:
    lists = (pa.ListArray.from_arrays([0, len(c)], c) for each in lines for c in each.chunks)
    return b"".join(pc.binary_join(each, "")[0].as_buffer() for each in lists)


def read(
    file: bytes, headers: list[str], delimiter: str = ",", *, has_header: bool = True
) -> dict[str, pa.Array]:
    """Returns some columns of a file with a header, or else all of them, in order."""
    table = pyarrow.csv.read_csv(
        pa.BufferReader(file),
        read_options=pyarrow.csv.ReadOptions(
            column_names=None if has_header else headers, use_threads=len(file) > 1 << 22
        ),
        parse_options=pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(headers, pa.string()), include_columns=headers
        ),
    )
    return {header: table[header].combine_chunks() for header in headers}


def joined(*parts: pa.Array | str) -> pa.Array:
    """Concatenates texts row by row. The result is null in a row where any part is null."""
    return pc.binary_join_element_wise(*parts, "")


def _block(columns: Mapping[str, pa.Array], delimiter: str) -> pa.Array:
    cells = [_quoted(each.fill_null(""), delimiter) for each in columns.values()]
    return joined(pc.binary_join_element_wise(*cells, delimiter), "\r\n")


def _quoted(cells: pa.Array, delimiter: str) -> pa.Array:
    # A spreadsheet may split at a semicolon or a tab, and calculate what follows it.
    marks, text = f'"\r\n\t;{delimiter}', content(pa.chunked_array([cells]))
    # Looking through all the text at once is many times quicker than cell by cell.
    found = "".join(each for each in marks if each.encode() in text)
    if not found:
        return cells
    awkward = reduce(pc.or_, (pc.match_substring(cells, each) for each in found))
    doubled = pc.replace_substring(cells, '"', '""') if '"' in found else cells
    return pc.if_else(awkward, joined('"', doubled, '"'), cells)
