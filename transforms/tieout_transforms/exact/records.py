"""Converts a frame's rows to dictionaries of plain Python values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

Row = dict[str, Any]

_CHUNK = 20_000


def records(rows: pd.DataFrame) -> list[Row]:
    """Returns the rows, several times faster than `to_dict` does. Missing text is None."""
    names, columns = list(rows.columns), [_values(column.array) for _, column in rows.items()]
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def each_record(rows: pd.DataFrame) -> Iterator[Row]:
    """Yields the rows, with only some of them in memory at a time."""
    for start in range(0, len(rows), _CHUNK):
        yield from records(rows.iloc[start : start + _CHUNK])


def _values(column: Any) -> list[Any]:
    if not isinstance(column, pd.Categorical):
        return list(np.asarray(column).tolist())
    used, places = np.unique(column.codes, return_inverse=True)
    texts = column.categories.array.take(used[used >= 0]).tolist()
    return list(np.array([None] * (len(used) - len(texts)) + texts, object)[places])
