"""The `csv` and `parquet` formats: a file a posting, and a row for every line."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tieout.export import csv_text, figures
from tieout.export.outgoing import Outgoing, field_of
from tieout.export.tying import ReadBack
from tieout.spreadsheet_text import as_text

_AMOUNTS = ["debit", "credit", "amount"]


class Csv:
    def files(self, posting: Outgoing) -> Iterator[tuple[str, bytes]]:
        minor, exponents = posting.minor, posting.exponents
        columns = _labels(posting, as_text)
        columns |= {name: columns[name].cast(pa.string()) for name in ("date", "reversal")}
        columns |= figures.sides(minor, figures.as_plain(np.abs(minor), exponents))
        columns["amount"] = figures.as_plain(minor, exponents)
        rows = csv_text.rows({as_text(name): each for name, each in columns.items()})
        yield ".csv", csv_text.content(rows)

    def read(self, posting: Outgoing, content: bytes) -> ReadBack:
        names = _tied(posting)
        found = csv_text.read(content, list(map(as_text, names)))
        columns = {name: found[as_text(name)] for name in names}
        return _read_back(columns | {name: figures.parsed(columns[name]) for name in _AMOUNTS})

    def cells(self, posting: Outgoing) -> dict[str, pa.Array]:
        return {field_of(n): posting.text(n, as_text).fill_null("") for n in _coding(posting)}


class Parquet:
    def files(self, posting: Outgoing) -> Iterator[tuple[str, bytes]]:
        minor, exponents = posting.minor, posting.exponents
        columns = _labels(posting, None)
        columns |= figures.sides(minor, figures.as_decimals(np.abs(minor), exponents))
        columns["amount"] = figures.as_decimals(minor, exponents)
        columns |= {"posted_minor": pa.array(minor), "exponent": pa.array(exponents, pa.int8())}
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table(columns), sink)
        yield ".parquet", sink.getvalue().to_pybytes()

    def read(self, posting: Outgoing, content: bytes) -> ReadBack:
        table = pq.ParquetFile(pa.BufferReader(content)).read(names := _tied(posting))
        return _read_back({name: table[name].combine_chunks() for name in names})

    def cells(self, posting: Outgoing) -> dict[str, pa.Array]:
        return {field_of(name): posting.text(name).fill_null("") for name in _coding(posting)}


def _coding(posting: Outgoing) -> list[str]:
    return ["account", "currency", "pool", *posting.dimensions]


def _tied(posting: Outgoing) -> list[str]:
    return ["ref", "reversal", *map(field_of, _coding(posting)), *_AMOUNTS]


def _labels(posting: Outgoing, spelling: Callable[[str], str] | None) -> dict[str, pa.Array]:
    entry = posting.entry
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
    }


def _read_back(columns: dict[str, pa.Array]) -> ReadBack:
    if pc.equal(figures.net(columns["debit"], columns["credit"]), columns["amount"]).false_count:
        raise pa.ArrowInvalid("debit less credit is not the amount")
    journals = csv_text.joined(columns["reversal"].cast(pa.string()), " ", columns["pool"])
    return ReadBack(journals, columns["ref"], columns["amount"], columns)
