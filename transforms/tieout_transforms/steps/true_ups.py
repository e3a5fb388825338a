"""Shares the year's cost so far by the year's driver values, less what is already posted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, numbers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.year_so_far import POSTED_SO_FAR, VALUE_SO_FAR
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.rounding import Rounded
from tieout_transforms.rounding.one_total import round_flat


def trued_up(pools: PoolBatch) -> Amounts:
    """Returns each line's exact share of the year's cost, less what stands posted for it."""
    so_far = pools.data.so_far_minor("allocation", "recovery")[pools.chosen]
    cost, weights = integers.add(pools.totals_minor, so_far), _values_for_the_year(pools)
    placed = pools.data.so_far_minor("allocation")[pools.chosen]
    pools.refuse(
        pools.sums(POSTED_SO_FAR.of(pools.rows)) != placed,
        "the cascade now leaves out a line that it has charged this year, and that must be trued "
        "up. Change the cascade only after a true-up, together with the pool's stack.",
    )
    pools.refuse(
        (pools.sums(weights) == 0) & (cost != 0),
        lambda p: (
            f"nothing to go by: no use of it stands posted this year, and the year's cost to true "
            f"up is {pools.format_minor(p, cost[p])}. Close the year's earlier periods first, or "
            "give at least one line a value."
        ),
    )
    posted = Amounts.of(integers.multiply(-POSTED_SO_FAR.of(pools.rows), MICRO), pools.offsets)
    divisors = np.maximum(pools.sums(weights), 1)
    return posted.shifted(integers.multiply(cost, MICRO), weights, divisors)


def round_trued_up(pools: PoolBatch, amounts: Amounts) -> Rounded:
    """Rounds the lines, and takes back the recovery so far.

    It is the year's shares that are rounded, so that equal remainders are settled as they would be
    if the year were one period.
    """
    posted = POSTED_SO_FAR.of(pools.rows)
    year = replace(amounts, micro=integers.add(amounts.micro, integers.multiply(posted, MICRO)))
    shares = round_flat(year, "largest_remainder", pools.terms.step_minor, *pools.bounds_minor())
    nothing, recovered = np.zeros(len(pools), np.int64), pools.data.so_far_minor("recovery")
    minor = integers.subtract(shares, posted)
    return Rounded(minor, pools.totals_minor, nothing, nothing, (), -recovered[pools.chosen])


def _values_for_the_year(pools: PoolBatch) -> Ints:
    """Returns whole numbers in proportion to each line's driver values, this period's included."""
    both = np.column_stack([pools.rows["amount"].to_numpy(), VALUE_SO_FAR.of(pools.rows)])
    values, _ = numbers.read_ratios(pd.Series(both.ravel()), 2 * pools.offsets)
    return integers.add(values[::2], values[1::2])
