"""A file's cells before any is interpreted: what every format hands to `parsing`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

Column: TypeAlias = "pa.Array | list[object]"
"""An Arrow array, or a list where the cells are of mixed types, as in a workbook."""

Mask: TypeAlias = NDArray[np.bool_]
Positions: TypeAlias = NDArray[np.integer[Any]]

SPREADSHEET_ERRORS = frozenset(
    {"#REF!", "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#VALUE!", "#SPILL!", "#CALC!"}
)


class UnreadableFile(Exception):
    """A whole file cannot be used. The message gives its name, the cause and the remedy."""


class UnfinishedFile(UnreadableFile):
    """A file that may be whole when it is next looked at."""


@dataclass(frozen=True)
class BadCell:
    """A cell with no usable value."""

    reason: str
    """The rest of a sentence that begins with the column's name, and the remedy."""


@dataclass(frozen=True)
class Header:
    """A row taken as the header."""

    index: int
    """Counted from 0. It is −1 if the figures begin in the first row."""
    names: Sequence[str]
    found: dict[str, list[int]]
    """The positions of the headers that each of our columns could be."""
    lacking: list[str]
    titles: Sequence[Sequence[str]] = ()
    """The rows above it."""

    @property
    def rank(self) -> tuple[bool, int]:
        return not self.lacking, len(self.found)

    def name(self, position: int) -> str:
        """What messages and `ignore_columns` call a column, which may have no header."""
        known = position < len(self.names) and self.names[position]
        return known or f"column {position + 1}"


@dataclass
class Cells:
    label: str
    """The file as messages name it, with its sheet where the workbook has several."""
    header: Header
    rows: Positions
    """Each row's number, as a person finds it."""
    columns: dict[str, Column]
    """By our name."""
    others: dict[int, Column] = field(default_factory=dict)
    """By position, the further columns that may bear on the figures. An extract has them all."""
    letters: dict[str, str] = field(default_factory=dict)
    """A workbook's letter for each of our columns."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why the row at a position cannot be trusted as a whole."""
    doubts: dict[int, str] = field(default_factory=dict)
    """A warning about the row at a position, if the row is read."""
    skipped: Sequence[int] = ()
    """The positions of rows that are known to be no data."""
    notes: list[str] = field(default_factory=list)
    """Warnings about the whole file."""
    favours_point: bool = True
    """Whether the format suggests a decimal point for `1.234`, where three decimals are usual."""
    other_dates: Sequence[object] = ()
    """Period cells of rows that were not loaded: they may show the order of day and month."""


def coded(column: Column) -> tuple[Positions, list[object]]:
    """Each cell's index among the distinct values, and those values, so each is parsed once."""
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
    """Narrow floats by their shortest decimal, so that 0.1 does not become 0.10000000149."""
    return column.cast(pa.float32()).cast(pa.string()).cast(pa.float64())


def spreadsheet_error(text: str) -> BadCell:
    return BadCell(f"is the spreadsheet error {text}. Repair the formula and save the file again.")


def quoted(value: object) -> str:
    """A cell for a message: on one line, and not too long."""
    text = "".join(c if c.isprintable() else " " for c in str(value)[:61])
    return f'"{text[:60]}…"' if len(text) > 60 else f'"{text}"'


def as_setting(text: str) -> str:
    """A cell, whole, as it would be pasted into the project file."""
    return json.dumps(text, ensure_ascii=False)
