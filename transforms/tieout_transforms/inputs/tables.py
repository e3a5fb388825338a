"""The inputs of a close as typed tables: what reading hands to the arithmetic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tieout_transforms.problems import Problem

ALL = "*"
"""In a dimension, every value: the row is a subtotal."""

INPUTS = ("allocations", "pools", "actuals", "identities", "units", "basis", "coordinates")

ColumnType = Literal["text", "number", "flag", "period"]
Columns = dict[str, ColumnType]


def columns_of(name: str, dimensions: Sequence[str]) -> tuple[Columns, Columns]:
    """The required and the optional columns of the input called `name`."""
    keys: Columns = dict.fromkeys(dimensions, "text")
    sources: Columns = {f"source_{dimension}": "text" for dimension in dimensions}
    dated: Columns = {"period": "period", "pool": "text"}
    bounds: Columns = {"min": "number", "max": "number"}
    layouts: dict[str, tuple[Columns, Columns]] = {
        "allocations": (
            {**dated, **keys, "amount": "number"},
            {
                "variance": "number",
                **bounds,
                "fixed": "flag",
                "account": "text",
                "currency": "text",
                "model_version": "text",
            },
        ),
        "pools": (
            {**dated, "total": "number"},
            {"currency": "text", "account": "text", **sources, **keys, **bounds},
        ),
        "actuals": ({**dated, **keys, "amount": "number"}, {"currency": "text"}),
        "identities": (
            {
                "pool": "text",
                "identity": "text",
                **keys,
                "coefficient": "number",
                "total": "number",
            },
            {"period": "period", "currency": "text"},
        ),
        "units": (keys, {"name": "text", "from": "period", "until": "period"}),
        "basis": (
            {"pool": "text", **keys, "coordinate": "text", "value": "number"},
            {"period": "period"},
        ),
        "coordinates": ({**dated, "coordinate": "text", "value": "number"}, {}),
    }
    return layouts[name]


@dataclass(frozen=True)
class NamedCurrency:
    """Something in a file that says which currency its amounts are in: a column, a sign beside
    an amount, a cell's format or a title."""

    codes: frozenset[str]
    """The currencies that it may stand for."""
    file: str
    first_rows: pd.Series
    """By pool, the number of the first row that it concerns."""
    what: str
    """The start of a sentence about it, as in `amount is written with "€"`."""
    remedy: str


@dataclass(frozen=True)
class Table:
    """One input's rows, parsed but not yet judged.

    `rows` has a range index, every required column, the optional ones that the file has, and:

    - `_source` (categorical) and `_row` (int64): the place of each row, as a person finds it;
    - `_unreadable` (bool, optional): a cell of the row has its own entry in `problems`;
    - `_float32_<column>` (bool, optional): that number was stored in 32 bits;
    - `_percent` (bool, optional): the amount was written as a percentage;
    - `_real` (bool, optional): `not_totals` names the row, so it is never taken for a sum;
    - `_opening` and `_closing` (numbers, optional): the year-to-date balances that `total` is the
      difference of.

    Text and periods are categoricals of `str`, missing where the cell is empty. A flag is `bool`.
    A number column is float64 (NaN where empty) if that loses no digit, and otherwise holds
    objects: `Decimal`, `float` or `None`.
    """

    rows: pd.DataFrame
    problems: tuple[Problem, ...] = ()
    """What could not be read. Any of these refuses the close."""
    notes: tuple[Problem, ...] = ()
    """What was read past, such as a total row or an unmapped balance. These warn."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that gave rows, by its path from the project file."""
    source_rows: pd.DataFrame | None = None
    """The general-ledger rows that were added into pool totals: all text, with a `pool` column."""
    currencies: tuple[NamedCurrency, ...] = ()
    """Each must fit the currency of the pools that it concerns."""
    unread: tuple[str, ...] = ()
    """The headers of the files' columns that are not read."""

    def place(self, position: int) -> str:
        """Where the row at `position` stands, as in "pools.csv, row 7"."""
        return f"{self.rows['_source'].iloc[position]}, row {self.rows['_row'].iloc[position]}"


def flagged(rows: pd.DataFrame, column: str) -> NDArray[np.bool_]:
    """An optional column of flags, which is all false if the rows lack it."""
    return np.asarray(rows[column], bool) if column in rows else np.zeros(len(rows), bool)
