"""The `csv` and `parquet` formats: a file a posting, and a row for every line."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tieout.export import csv_text, figures
from tieout.export.export_lines import ExportLines, field_of
from tieout.export.read_back import ReadBack
from tieout.spreadsheet_text import escape_formula
from tieout_transforms.exact.integers import Ints
from tieout_transforms.journal_schema import COUNTERPARTY, ENTITY, POOL_CURRENCY

_AMOUNTS = ["debit", "credit", "amount"]
_Writing = Callable[[Ints, Ints], pa.Array]
"""Amounts as a format holds them, from their minor units and their exponents."""


class Csv:
    def files(self, posting: ExportLines) -> Iterator[tuple[str, bytes]]:
        columns = _columns(posting, escape_formula, figures.as_text, {})
        columns |= {name: columns[name].cast(pa.string()) for name in ("date", "reversal")}
        rows = csv_text.rows({escape_formula(name): each for name, each in columns.items()})
        yield ".csv", csv_text.content(rows)

    def read(self, posting: ExportLines, content: bytes) -> ReadBack:
        names = _checked_headers(posting)
        found = csv_text.read(content, list(map(escape_formula, names)))
        columns = {name: found[escape_formula(name)] for name in names}
        amounts = {
            n: figures.parse_decimals(columns[n])
            for n in (*_AMOUNTS, *_pool_amount_header(posting))
        }
        return _read_back(posting, columns | amounts)

    def cells(self, posting: ExportLines) -> dict[str, pa.Array]:
        return {
            n: posting.text(each, escape_formula).fill_null("")
            for n, each in _coding(posting).items()
        }


class Parquet:
    def files(self, posting: ExportLines) -> Iterator[tuple[str, bytes]]:
        exact = {"posted_minor": posting.minor, "exponent": posting.exponents.astype(np.int8)}
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table(_columns(posting, str, figures.as_decimals, exact)), sink)
        yield ".parquet", sink.getvalue().to_pybytes()

    def read(self, posting: ExportLines, content: bytes) -> ReadBack:
        table = pq.ParquetFile(pa.BufferReader(content)).read(names := _checked_headers(posting))
        return _read_back(posting, {name: table[name].combine_chunks() for name in names})

    def cells(self, posting: ExportLines) -> dict[str, pa.Array]:
        return {name: posting.text(each).fill_null("") for name, each in _coding(posting).items()}


def _coding(posting: ExportLines) -> dict[str, str]:
    """Returns the text columns that are checked when a file is read back, keyed by their
    headers."""
    names = {field_of(each): each for each in ("account", "currency", "pool", *posting.dimensions)}
    return names | _of_entities(posting)


def _of_entities(posting: ExportLines) -> dict[str, str]:
    names = {"counterparty": COUNTERPARTY, "pool_currency": POOL_CURRENCY}
    return {_header(posting, n): each for n, each in names.items() if posting.has_entities}


def _header(posting: ExportLines, name: str) -> str:
    """Returns a column's header, with an underscore if a dimension has the same name."""
    return f"_{name}" if name in posting.dimensions else name


def _pool_amount_header(posting: ExportLines) -> list[str]:
    """Returns the header of the amount in the pool's currency, which only a group's files have."""
    return [_header(posting, "pool_amount")] if posting.has_entities else []


def _checked_headers(posting: ExportLines) -> list[str]:
    return ["ref", "reversal", *_coding(posting), *_AMOUNTS, *_pool_amount_header(posting)]


def _columns(
    posting: ExportLines,
    spelling: Callable[[str], str],
    written: _Writing,
    further: dict[str, Ints],
) -> dict[str, pa.Array]:
    entry, minor, exponents = posting.entry, posting.minor, posting.exponents
    texts = ["pool", *posting.dimensions, "name", "kind", "account", "currency"]
    return {
        "ref": posting.refs,
        "posting": posting.constant(entry.id),
        "period": posting.constant(entry.period),
        "booked_in": posting.constant(entry.booked_in),
        "date": pa.repeat(entry.dated, len(posting)),
        "corrects": posting.constant(posting.corrects),
        "reversal": pa.array(posting.reversal),
        "description": posting.descriptions,
        **{field_of(name): posting.text(name, spelling) for name in texts},
        **figures.sides(minor, written(np.abs(minor), exponents)),
        "amount": written(minor, exponents),
        **further,
        **{name: posting.text(each, spelling) for name, each in _of_entities(posting).items()},
        **{
            name: written(posting.pool_minor, posting.pool_exponents)
            for name in _pool_amount_header(posting)
        },
    }


def _read_back(posting: ExportLines, columns: dict[str, pa.Array]) -> ReadBack:
    if pc.equal(figures.net(columns["debit"], columns["credit"]), columns["amount"]).false_count:
        raise pa.ArrowInvalid("debit less credit is not the amount")
    journals = csv_text.joined(columns["reversal"].cast(pa.string()), " ", columns["pool"])
    rows = ReadBack(journals, columns["ref"], columns["amount"], columns)
    if not posting.has_entities:
        return rows
    # The entity is one of the dimensions, which are tied line by line.
    entities = pa.array(ENTITY.of(posting.rows).codes).cast(pa.string())
    entities = entities.take(pc.index_in(columns["ref"], posting.refs)).fill_null("")
    journals, in_pool = csv_text.joined(entities, " ", journals), _header(posting, "pool_amount")
    return replace(rows, journals=journals, pool_amounts=columns[in_pool])
