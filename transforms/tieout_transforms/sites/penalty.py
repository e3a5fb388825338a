"""The objective: a penalty that shrinks the miss and never removes it."""

from typing import ClassVar

import numpy as np

from tieout_transforms.config.options import Positive
from tieout_transforms.exact import integers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.projection import many_rules
from tieout_transforms.sites.pools import Pools
from tieout_transforms.sites.site import Guarantee, Site


class Penalty(Site):
    """Minimises `‖x − y‖² + strength·‖Ax − b‖²`. One total keeps `(Σy − b) / (1 + n·strength)`."""

    strength: Positive

    guarantee: ClassVar[Guarantee] = "statistical"

    def apply(self, pools: Pools, amounts: Amounts) -> Amounts:
        if pools.structure:
            micro = many_rules.penalise(pools.structure, amounts.recorded(), float(self.strength))
            return Amounts.of(micro, pools.offsets)
        above, below = self.strength.as_integer_ratio()
        weights = integers.multiply(np.ones(len(pools.rows), np.int64), above)
        divisors = integers.add(pools.sums(weights), below)
        return amounts.shifted(amounts.gaps(pools.totals_minor), weights, divisors)
