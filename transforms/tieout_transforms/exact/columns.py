"""Typed names for the columns that Tieout adds to a frame of rows.

Each is a `str`, so it serves wherever pandas takes a column's name. Its `of` method reads the
column as a typed array, and settles in one place what it means for a frame to lack the column. The
names begin with an underscore, which no dimension's may.
"""

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Ints, Mask


class FlagColumn(str):
    """A column of booleans."""

    def of(self, rows: pd.DataFrame) -> Mask:
        """Returns the flags, which are all false if the rows lack the column."""
        return np.asarray(rows[self], bool) if self in rows else np.zeros(len(rows), bool)


class TextColumn(str):
    """A column of categorical text."""

    def of(self, rows: pd.DataFrame) -> pd.Categorical:
        """Returns the text, which is all missing if the rows lack the column."""
        return keys.text(rows, self)


class NumberColumn(str):
    """A column of numbers, which holds Python objects where a NumPy type would lose digits."""

    def of(self, rows: pd.DataFrame) -> Ints:
        """Returns the numbers. Raises `KeyError` if the rows lack the column."""
        return rows[self].to_numpy()
