"""The `penalty` site, which shrinks a pool's miss and never removes it."""

from typing import ClassVar

import numpy as np

from tieout_transforms.exact import integers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.options import Positive
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.projection import many_rules
from tieout_transforms.sites.site import Guarantee, Site


class Penalty(Site):
    """Minimises `‖x − y‖² + strength·‖Ax − b‖²`.

    A pool with one total and `n` lines is left with the miss `(Σy − b) / (1 + n·strength)`.

    Attributes:
        strength: How much the miss counts against moving the lines.
    """

    strength: Positive

    guarantee: ClassVar[Guarantee] = "statistical"

    def apply(self, pools: PoolBatch, amounts: Amounts) -> Amounts:
        if pools.structure:
            micro = many_rules.penalise(pools.structure, amounts.recorded(), float(self.strength))
            return Amounts.of(micro, pools.offsets)
        above, below = self.strength.as_integer_ratio()
        weights = integers.multiply(np.ones(len(pools.rows), np.int64), above)
        divisors = integers.add(pools.sums(weights), below)
        return amounts.shifted(amounts.gaps(pools.totals_minor), weights, divisors)
