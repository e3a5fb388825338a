"""A column of cells as a file has them, before any is interpreted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tieout_transforms.exact import keys

Column: TypeAlias = "pa.Array | list[object]"
"""An Arrow array, or a list where the cells are of mixed types, as in a workbook."""

Mask: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.integer[Any]]

SPREADSHEET_ERRORS = frozenset(
    {"#REF!", "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#VALUE!", "#SPILL!", "#CALC!"}
)


@dataclass(frozen=True)
class BadCell:
    """A cell with no usable value."""

    reason: str
    """The rest of a sentence that begins with the column's name, and the remedy."""
    code: str = "bad_cell"


def coded(column: Column) -> tuple[Positions, list[object]]:
    """Returns each cell's index among the distinct values, and those values, so each is parsed
    once."""
    if isinstance(column, list):
        index: dict[tuple[type, object], int] = {}
        # The type is part of the key because True == 1 == 1.0.
        codes = [index.setdefault((type(cell), cell), len(index)) for cell in column]
        return np.array(codes, dtype=np.int64), [cell for _, cell in index]
    if isinstance(column.type, pa.BaseExtensionType):
        positions, distinct = pd.factorize(column.to_pandas(), use_na_sentinel=False)
        return positions, [None if pd.isna(value) else value for value in distinct]
    if pa.types.is_nested(column.type):
        reason = f"holds {column.type}, not single values. Write one value to a row."
        return np.zeros(len(column), dtype=np.int64), [BadCell(reason)]
    if pa.types.is_floating(column.type) and column.type != pa.float64():
        column = widened(column)
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    values, indices = column.dictionary.to_pylist(), column.indices
    if indices.null_count:
        indices = indices.cast(pa.int64()).fill_null(len(values))
        values.append(None)
    return indices.to_numpy(), values


def as_list(column: Column) -> list[object]:
    return column if isinstance(column, list) else list(column.to_pylist())


def is_text(kind: pa.DataType) -> bool:
    plain = kind.value_type if pa.types.is_dictionary(kind) else kind
    return plain in (pa.string(), pa.large_string(), pa.string_view())


def in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    # combine_chunks copies even a single chunk.
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def widened(column: pa.Array) -> pa.Array:
    """Converts 32-bit floats to 64-bit by their shortest decimal, so that 0.1 does not become
    0.10000000149."""
    return column.cast(pa.float32()).cast(pa.string()).cast(pa.float64())


def spreadsheet_error(text: str) -> BadCell:
    reason = f"is the spreadsheet error {text}. Repair the formula and save the file again."
    return BadCell(reason, "spreadsheet_error")


def rows_with(codes: Positions, wanted: list[int]) -> list[int]:
    """Returns the positions of the rows whose code is among `wanted`."""
    return np.flatnonzero(np.isin(codes, wanted)).tolist() if wanted else []


def categorical(codes: Positions, names: Iterable[str]) -> pd.Categorical:
    """Builds a categorical column from codes and their names, without the names that no row
    uses."""
    categories = names if isinstance(names, pd.Index) else pd.Index(list(names), dtype="str")
    values = keys.from_codes(codes, categories)
    if len(used := keys.used_values(values)) == len(categories):
        return values
    return keys.from_codes(keys.short_codes_in(values, used), used)


def recoded(codes: Positions, values: Sequence[object]) -> pd.Categorical:
    """Returns a column with the text of each row's code.

    Several codes may have one text, and a value that is no text leaves its rows empty.
    """
    texts = [each if isinstance(each, str) else None for each in values]
    own, distinct = pd.factorize(pd.Index([*texts, None], dtype="str"))
    return categorical(own[codes], distinct)
