"""The `softmax` site, for a model that gives logits."""

from typing import ClassVar, Literal

import numpy as np

from tieout_transforms.exact import integers, numbers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import Note
from tieout_transforms.sites.shares import divide_total
from tieout_transforms.sites.site import Guarantee, Site


class Softmax(Site):
    """Divides the total by the softmax of the amounts: `x = b·softmax(y)`.

    The exponentials are floats, and dividing the total by them is exact.
    """

    guarantee: ClassVar[Guarantee] = "structural"
    reads: ClassVar[Literal["logits"]] = "logits"

    def apply(self, pools: PoolBatch, amounts: Amounts) -> Amounts:
        return divide_total(pools, self.weights_of(pools, amounts)[0])

    def weights_of(self, pools: PoolBatch, amounts: Amounts) -> tuple[Ints, tuple[Note, ...]]:
        pools.refuse_rows(~pools.is_line, "is a subtotal, which has no logit. Remove the row.")
        logits = numbers.floats(pools.rows["amount"])
        highest = np.full(len(pools), -np.inf)
        np.maximum.at(highest, pools.pool, logits)
        with np.errstate(over="ignore"):
            weights = np.exp(logits - pools.spread(highest))
        return integers.nearest(weights * 2.0**60), ()
