"""Adds a column of amounts without losing a digit."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import Positions
from tieout.reading.cells.numbers import EXACT, FLOAT_BELOW, FLOAT_DIGITS, Number, narrowed
from tieout_transforms.exact import integers, numbers


def exact_sums(column: pd.Series, groups: Positions, count: int) -> pd.Series:
    """Sums a column exactly for each group.

    An empty cell counts as zero. As floats, a long extract would drift off its cents.
    """
    if numbers.has_fractions(column):
        over, (under,) = numbers.read_ratios(column, np.array([0, len(column)]))
        exact = integers.sums_by(over, groups, count).tolist()
        return pd.Series([Fraction(each, int(under)) for each in exact], dtype=object)
    digits, powers = numbers.read_digits(column, np.full(len(column), 2))
    lowest = min(int(powers.min(initial=0)), 0)
    whole = integers.multiply(digits, integers.powers_of_ten(powers - lowest))
    sums, unit = integers.sums_by(whole, groups, count), 10**-lowest
    # Division gives the nearest float, which `narrowed` would give of so few digits.
    if unit <= 10**FLOAT_DIGITS and integers.max_abs(sums) < min(
        10**FLOAT_DIGITS, FLOAT_BELOW * unit
    ):
        return pd.Series(sums.astype(np.float64) / unit)
    return number_column([narrowed(Decimal(each).scaleb(lowest, EXACT)) for each in sums.tolist()])


def number_column(values: list[Number | None]) -> pd.Series:
    exact = any(isinstance(number, Decimal) for number in values)
    return pd.Series(values, dtype=object if exact else np.float64)
