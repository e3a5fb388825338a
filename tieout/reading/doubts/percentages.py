"""Doubts a driver of percentages that do not come to 100."""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pandas as pd

from tieout.reading.tables.sums import Rounding, adds_up
from tieout_transforms.exact import integers, numbers
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.tables import PERCENT, SOURCE_FILE
from tieout_transforms.problems import Problem


def percentages_short(name: str, rows: pd.DataFrame, taken: Mask) -> Iterator[Problem]:
    """Refuses a driver unless its percentages come to 100, in all its rows or in `taken`, the rows
    that a stack uses."""
    values = numbers.floats(rows["value"])
    if not PERCENT.of(rows).any() or not np.isfinite(values).all():
        return
    whole, (one,) = numbers.read_ratios(rows["value"], np.array([0, len(rows)]))
    # In whole percents or finer, and no finer than floats can be trusted.
    digits = min(max(len(str(one)) - 1, 2), 10)
    whole = integers.divide_rounding(integers.multiply(whole, 10**digits), int(one))
    chosen = np.stack([np.ones(len(rows), bool), taken]) & (whole != 0)
    sums, hundred = (whole * chosen).sum(axis=1), np.full(2, 10**digits)
    if not adds_up(hundred, sums, chosen.sum(axis=1), Rounding(1)).any():
        yield Problem(
            f"{rows[SOURCE_FILE].iloc[0]}: the percentages of the driver {name} come to "
            f"{Decimal(int(sums[0])).scaleb(2 - digits).normalize():f}%, so a row may be missing "
            f'or wrong. Correct them; or set sum_to = "off" in [drivers.{name}], and the whole '
            "pool is shared in proportion to them.",
            code="percentages_not_100",
        )
