"""Puts some lines at their agreed amounts, and has the others share the rest."""

import numpy as np

from tieout_transforms.exact import integers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.inputs.period_data import AGREED
from tieout_transforms.inputs.tables import row_location
from tieout_transforms.journal_schema import REASON
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import join_names
from tieout_transforms.projection.one_total import project


def with_overrides(pools: PoolBatch, amounts: Amounts) -> Amounts:
    """Returns the amounts once the overrides are in place.

    The other lines move in proportion to their amounts, and keep within their bounds.
    """
    is_agreed, agreed = ~REASON.of(pools.rows).isna(), AGREED.of(pools.rows)
    sums, totals = pools.sums(agreed), pools.totals_minor
    weights = np.where(is_agreed, 0, np.abs(amounts.numerators()))

    def about(pool: int) -> str:
        overrides = pools.data.related["overrides"]
        rows = overrides.positions(pools.chosen[[pool]])
        places = join_names([row_location(overrides.rows, row) for row in rows[:3]])
        return (
            f"its overrides come to {pools.format_minor(pool, sums[pool])} ({places}), and the "
            f"pool is {pools.format_minor(pool, totals[pool])}"
        )

    pools.refuse(
        np.abs(sums) > np.abs(totals),
        lambda p: f"{about(p)}, which is less. Lower an amount, or end the override.",
    )
    pools.refuse(
        (pools.sums(weights) == 0) & (sums != totals),
        lambda p: f"{about(p)}. No other line has a share of the rest. Give one a share.",
    )
    pools.refuse_rows(
        integers.divide(agreed, np.maximum(pools.spread(pools.terms.step_minor), 1))[1] != 0,
        "has an override that is no multiple of its stack's `round_to`. Round the agreed amount.",
    )
    low, high = pools.bounds_minor(non_negative=bool(pools.terms.non_negative.any()))
    low, high = (np.where(is_agreed, agreed, side) for side in (low, high))
    return project(pools, amounts, weights, low, high)
