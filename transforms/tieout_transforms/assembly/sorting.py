"""Puts an input's rows in order of pool and key.

Until they are complete, rows are plain arrays: a frame would copy each column that is added to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints, Mask, Runs
from tieout_transforms.inputs.period_data import ByPool

Arrays = dict[str, Any]
"""By name, the columns of rows that have a `pool`: NumPy arrays, and categoricals for text."""


def arrays_of(rows: pd.DataFrame) -> Arrays:
    return {str(name): column.values for name, column in rows.items()}


def text_of(rows: Arrays, column: str) -> pd.Categorical:
    """Returns a text column, which is all missing if the rows lack it."""
    values = rows[column] if column in rows else keys.constant(None, len(rows["pool"]))
    return values if isinstance(values, pd.Categorical) else pd.Categorical(values)


def filter_rows(rows: Arrays, kept: Mask) -> Arrays:
    return rows if kept.all() else _take_rows(rows, np.flatnonzero(kept))


@dataclass(frozen=True)
class SortedRows(Runs):
    """A `ByPool` to which columns can still be added."""

    columns: Arrays
    offsets: Index

    @classmethod
    def of(cls, rows: Arrays, names: pd.Index, by: Sequence[str]) -> Self:
        """Sorts rows by pool and then by the columns in `by`.

        It drops the rows of pools that are not in `names`.
        """
        if not len(rows["pool"]):
            return cls(dict(rows), np.zeros(len(names) + 1, np.int64))
        pool = keys.from_codes(keys.short_codes_in(text_of(rows, "pool"), names), names)
        named = {"pool": pool} | {
            n: keys.with_sorted_categories(text_of(rows, n)) for n in by if n in rows
        }
        order = keys.sort_order(keys.pack_keys([[values] for values in named.values()], [pool])[0])
        columns = _take_rows(rows | named, order[np.count_nonzero(pool.codes < 0) :])
        return cls(columns, integers.offsets_of(columns["pool"].codes, len(names)))

    def spread(self, per_pool: Ints) -> Ints:
        return np.repeat(per_pool, self.sizes)

    def by_pool(self) -> ByPool:
        return ByPool(pd.DataFrame(self.columns, copy=False), self.offsets)


def _take_rows(rows: Arrays, positions: Index) -> Arrays:
    def taken(values: Any) -> Any:
        if not isinstance(values, pd.Categorical):
            return values.take(positions)
        codes = values.codes
        # Such as the period and the file, which need no reordering.
        alike = len(positions) and len(values.categories) == 1 and not codes.any()
        return keys.with_codes(
            codes[: len(positions)].copy() if alike else codes.take(positions), values
        )

    return {name: taken(values) for name, values in rows.items()}
