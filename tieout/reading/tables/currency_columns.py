"""Rates with a column for each currency, which `"{to}"` or `"{from}"` in `columns` reads as
rows."""

from dataclasses import replace
from typing import TypeVar

import pyarrow as pa

from tieout.reading.cells.columns import Column, as_list
from tieout.reading.cells.keys import key_of
from tieout.reading.spec import InputSpec
from tieout.reading.tables.header import currency_columns
from tieout.reading.tables.raw_table import RawTable

T = TypeVar("T")
_NO_RATE = (None, "N/A", "NA", "n/a", "-", ".")


def without_unquoted_days(raw: RawTable, spec: InputSpec) -> RawTable:
    """Drops the days that have no rate, such as holidays, from a table with one column of daily
    rates."""
    if spec.by_currency or not spec.options.aggregate or "rate" not in raw.columns:
        return raw
    cells = enumerate(as_list(raw.columns["rate"]))
    unquoted = [
        row for row, cell in cells if key_of(cell) in _NO_RATE and row not in raw.misaligned
    ]
    return replace(raw, headings=[*raw.headings, *unquoted])


def currencies_as_rows(raw: RawTable, spec: InputSpec) -> RawTable:
    """Returns a row for each cell that has a rate. A currency is not quoted on every day."""
    if not (side := spec.by_currency):
        return raw
    header = raw.header
    codes = currency_columns(spec, header.names)
    loaded = raw.others | {header.found["rate"][0]: raw.columns["rate"]}
    quoted = [
        (row, codes[at], cell)
        for at in codes
        for row, cell in enumerate(as_list(loaded[at]))
        if key_of(cell) not in _NO_RATE
    ]
    rows = [row for row, *_ in quoted]

    def repeated(column: Column) -> Column:
        return (
            list(map(column.__getitem__, rows))
            if isinstance(column, list)
            else column.take(pa.array(rows, pa.int64()))
        )

    def of_rows(remarks: dict[int, T]) -> dict[int, T]:
        return {at: remarks[row] for at, row in enumerate(rows) if row in remarks}

    own = {name: repeated(each) for name, each in raw.columns.items()}
    return replace(
        raw,
        header=replace(header, found=header.found | {"rate": list(codes)}),
        rows=raw.rows[rows],
        columns=own | {side: [each[1] for each in quoted], "rate": [each[2] for each in quoted]},
        others={at: repeated(each) for at, each in raw.others.items() if at not in codes},
        letters={name: letter for name, letter in raw.letters.items() if name != "rate"},
        misaligned=of_rows(raw.misaligned),
        warnings=of_rows(raw.warnings),
    )
