"""Charges each line at a price, and leaves the rest of the pool as recovery."""

from decimal import Decimal

import numpy as np

from tieout_transforms.exact import integers, numbers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.rounding import Rounded
from tieout_transforms.rounding.one_total import round_flat


def at_price(pools: PoolBatch, price: Decimal) -> Amounts:
    """Returns the price times each line's driver value."""
    values, scales = numbers.read_ratios(pools.rows["amount"], pools.offsets)
    over, under = price.as_integer_ratio()
    price_micro = integers.multiply(integers.powers_of_ten(pools.terms.exponent), over * MICRO)
    nothing = Amounts.of(np.zeros(len(values), np.int64), pools.offsets)
    return nothing.shifted(price_micro, values, integers.multiply(scales, under))


def round_priced(pools: PoolBatch, amounts: Amounts) -> Rounded:
    """Rounds each line alone, with halves away from zero."""
    minor = round_flat(amounts, "half_up", pools.terms.step_minor, *pools.bounds_minor())
    nothing = np.zeros(len(pools), np.int64)
    recoveries = integers.subtract(pools.totals_minor, pools.sums(minor))
    return Rounded(minor, pools.totals_minor, nothing, nothing, (), recoveries)
