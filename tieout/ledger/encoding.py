"""Encodes the ledger's tables as parquet, and decodes them, keeping every digit."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tieout_transforms.exact import integers, keys

_SMALL_BYTES = 2**16
_MIXED = {b"tieout": b"decimal text, or a float's text followed by f"}


def from_parquet(content: bytes) -> pd.DataFrame:
    # Each report of a backfill reads the same year of small journals.
    return _decode_cached(content).copy() if len(content) <= _SMALL_BYTES else _decode(content)


def _decode(content: bytes) -> pd.DataFrame:
    file, columns = pq.ParquetFile(pa.BufferReader(content)), {}
    # A column at a time, so that a large journal is never held twice.
    for field in file.schema_arrow:
        column = file.read([field.name]).unify_dictionaries().column(field.name).combine_chunks()
        columns[field.name] = _column(field, column)
        if len(content) > _SMALL_BYTES:
            pa.default_memory_pool().release_unused()
    return pd.DataFrame(columns, copy=False)


_decode_cached = lru_cache(maxsize=128)(_decode)


def _column(field: pa.Field, column: pa.Array) -> object:
    if pa.types.is_dictionary(field.type):
        values = pd.Index(column.dictionary.to_pandas(), dtype="str")
        return keys.from_codes(column.indices.fill_null(-1).to_numpy(), values)
    if pa.types.is_decimal(field.type):
        return integers.narrow([int(value) for value in column.to_pylist()])
    if field.metadata == _MIXED:
        texts = column.dictionary_encode()
        distinct = np.array([*map(_number, texts.dictionary.to_pylist()), None], object)
        return distinct[texts.indices.fill_null(-1).to_numpy()]
    return column.to_pandas()


def to_parquet_files(tables: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    """Encodes several tables side by side, which Arrow does without holding Python's lock."""
    with ThreadPoolExecutor() as threads:
        return dict(zip(tables, threads.map(to_parquet, tables.values()), strict=True))


def to_parquet(rows: pd.DataFrame) -> pa.Buffer:
    fields, arrays = [], []
    for name in rows.columns:
        column, metadata = rows[name], None
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.array.codes.astype(np.int32)
            values = pa.array(column.array.categories.to_numpy(object), pa.string())
            array = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), values)
        elif column.dtype != object:
            array = pa.array(column)
        elif name.endswith(("_micro", "_minor")):
            array = pa.array(list(map(int, column)), pa.decimal128(38))
        else:
            array, metadata = pa.array(list(map(_text, column)), pa.string()), _MIXED
        fields.append(pa.field(name, array.type, metadata=metadata))
        arrays.append(array)
    coded = [field.name for field in fields if pa.types.is_dictionary(field.type)]
    sink = pa.BufferOutputStream()
    table = pa.table(arrays, pa.schema(fields))
    pq.write_table(table, sink, use_dictionary=coded, write_statistics=False)
    return sink.getvalue()


def _text(number: object) -> str | None:
    if isinstance(number, float):
        return f"{float(number)!r}f"
    return None if number is None else str(number)


def _number(text: str) -> float | Decimal | Fraction:
    if text.endswith("f"):
        return float(text[:-1])
    return Fraction(text) if "/" in text else Decimal(text)
