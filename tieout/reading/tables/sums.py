"""The one test of whether a figure is the sum of others. It works in whole numbers."""

from typing import NamedTuple

import numpy as np

from tieout_transforms.exact.integers import Ints, Mask

_COUNTS_ARE_EXACT_BELOW = 250


class Rounding(NamedTuple):
    """By how much figures may have been rounded for display, in the units that they are given in.
    Each field has one value, or one for each total."""

    row: Ints | int = 0
    """The last digit of each row. It is 0 for figures that are exact."""
    total: Ints | int = 0
    """The last digit of a total that shows fewer digits than its rows."""
    of_counts: Mask | bool = False
    """Whether they are whole numbers that are no money. These are more often counts, which are
    exact, so rounding explains a miss only of up to 0.2%, or among percentages."""


def adds_up(total: Ints, added: Ints, rows: Ints, rounding: Rounding) -> Mask:
    """Returns whether each `total` equals the sum in `added`, within the rounding that is allowed
    for its rows."""
    allowed, size = rows * rounding.row + rounding.total, np.abs(total)
    of_counts = rounding.of_counts & (size != 100)
    allowed = np.where(of_counts, np.minimum(allowed, size // _COUNTS_ARE_EXACT_BELOW), allowed)
    return np.asarray(2 * np.abs(total - added) <= allowed, bool)
