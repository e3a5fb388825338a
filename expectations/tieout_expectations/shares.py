"""Lines' shares of their pools, by which one period is compared with another."""

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Floats, Index
from tieout_transforms.inputs.period_data import PeriodData


def same_lines_in(data: PeriodData, other: PeriodData) -> Index:
    """Returns, for each line, the position of the line of `other` with the same keys, or −1."""
    return keys.lookup(data.lines.rows, other.lines.rows, ["pool", *data.dimensions])


def shares_of(data: PeriodData) -> Floats:
    """Returns each line's share of its pool's gross in the model's output, or NaN where it has
    none."""
    pool, amounts = data.lines.pool, numbers.floats(data.lines.rows["amount"])
    with np.errstate(all="ignore"):
        if (logits := data.terms.reads == "logits").any():
            highest = pd.Series(amounts).groupby(pool).transform("max").to_numpy()
            amounts = np.where(logits[pool], np.exp(amounts - highest), amounts)
        gross = np.bincount(pool, np.abs(amounts), len(data.pools))
        return np.asarray(amounts / np.where(data.terms.reads == "particular", np.nan, gross)[pool])


def distinct_percentages(one: float, other: float) -> tuple[str, str]:
    """Formats two shares as percentages, with enough decimals to show that they differ."""
    decimals = next((n for n in range(2, 12) if round(one * 100, n) != round(other * 100, n)), 12)
    return f"{one:z.{decimals}%}", f"{other:z.{decimals}%}"
