"""Writes columns of text as CSV, quoting only what needs it, and reads them back."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_ROWS_AT_ONCE = 100_000


def written(columns: Mapping[str, pa.Array], delimiter: str = ",") -> bytes:
    header = {name: pa.array([name]) for name in columns}
    count = len(next(iter(columns.values())))
    blocks = (
        {name: cells.slice(start, _ROWS_AT_ONCE) for name, cells in columns.items()}
        for start in range(0, count, _ROWS_AT_ONCE)
    )
    return b"".join(_block(each, delimiter) for each in (header, *blocks))


def read(content: bytes, headers: list[str], delimiter: str = ",") -> dict[str, pa.Array]:
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        parse_options=pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(headers, pa.string()), include_columns=headers
        ),
    )
    return {header: table[header].combine_chunks() for header in headers}


def joined(*parts: pa.Array | str) -> pa.Array:
    """Texts end to end, row by row. A row that lacks any part has none."""
    return pc.binary_join_element_wise(*parts, "")


def _block(columns: Mapping[str, pa.Array], delimiter: str) -> bytes:
    cells = [_quoted(each.fill_null(""), delimiter) for each in columns.values()]
    rows = joined(pc.binary_join_element_wise(*cells, delimiter), "\r\n")
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "")[0].as_buffer())


def _quoted(cells: pa.Array, delimiter: str) -> pa.Array:
    # A spreadsheet may split at a semicolon or a tab, and calculate what follows it.
    awkward = pc.match_substring_regex(cells, f'["\r\n\t;{delimiter}]')
    if not awkward.true_count:
        return cells
    return pc.if_else(awkward, joined('"', pc.replace_substring(cells, '"', '""'), '"'), cells)
