"""The `csv` and `parquet` formats: a file a posting, and a row for every line."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tieout.export import delimited, figures
from tieout.export.posting import Posting, field_of
from tieout.export.tying import ReadBack
from tieout.spreadsheet_text import as_text

_TIED = ["ref", "pool", "reversal", "account", "currency", "debit", "credit", "amount"]


class Csv:
    def files(self, posting: Posting) -> Iterator[tuple[str, bytes]]:
        minor, exponents = posting.minor, posting.exponents
        columns = _labels(posting, as_text)
        columns |= {name: columns[name].cast(pa.string()) for name in ("date", "reversal")}
        columns |= figures.sides(minor, figures.as_plain(np.abs(minor), exponents))
        columns["amount"] = figures.as_plain(minor, exponents)
        rows = delimited.rows({as_text(name): each for name, each in columns.items()})
        yield ".csv", delimited.content(rows)

    def read(self, content: bytes) -> ReadBack:
        columns = delimited.read(content, _TIED)
        return _read_back(columns | {name: figures.parsed(columns[name]) for name in _TIED[-3:]})

    def accounts(self, posting: Posting) -> pa.Array:
        return posting.text("account", as_text)

    def currencies(self, posting: Posting) -> pa.Array:
        return posting.text("currency", as_text)


class Parquet:
    def files(self, posting: Posting) -> Iterator[tuple[str, bytes]]:
        minor, exponents = posting.minor, posting.exponents
        columns = _labels(posting, None)
        columns |= figures.sides(minor, figures.as_decimals(np.abs(minor), exponents))
        columns["amount"] = figures.as_decimals(minor, exponents)
        columns |= {"posted_minor": pa.array(minor), "exponent": pa.array(exponents, pa.int8())}
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table(columns), sink)
        yield ".parquet", sink.getvalue().to_pybytes()

    def read(self, content: bytes) -> ReadBack:
        table = pq.ParquetFile(pa.BufferReader(content)).read(_TIED)
        return _read_back({name: table[name].combine_chunks() for name in _TIED})

    def accounts(self, posting: Posting) -> pa.Array:
        return posting.text("account")

    def currencies(self, posting: Posting) -> pa.Array:
        return posting.text("currency")


def _labels(posting: Posting, spelling: Callable[[str], str] | None) -> dict[str, pa.Array]:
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
    journals = delimited.joined(columns["reversal"].cast(pa.string()), " ", columns["pool"])
    return ReadBack(
        journals, columns["ref"], columns["account"], columns["currency"], columns["amount"]
    )
