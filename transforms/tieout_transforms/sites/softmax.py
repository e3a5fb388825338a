"""Architecture: the model gives logits."""

from typing import ClassVar, Literal

import numpy as np

from tieout_transforms.exact import integers, numbers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints
from tieout_transforms.problems import Note
from tieout_transforms.sites.pools import Pools
from tieout_transforms.sites.shares import divided
from tieout_transforms.sites.site import Guarantee, Site


class Softmax(Site):
    """`x = b·softmax(y)`. The exponentials are floats; dividing the total by them is exact."""

    guarantee: ClassVar[Guarantee] = "structural"
    reads: ClassVar[Literal["logits"]] = "logits"

    def apply(self, pools: Pools, amounts: Amounts) -> Amounts:
        return divided(pools, self.weights_of(pools, amounts)[0])

    def weights_of(self, pools: Pools, amounts: Amounts) -> tuple[Ints, tuple[Note, ...]]:
        pools.refuse_rows(~pools.is_line, "is a subtotal, which has no logit. Remove the row.")
        logits = numbers.floats(pools.rows["amount"])
        highest = np.full(len(pools), -np.inf)
        np.maximum.at(highest, pools.pool, logits)
        with np.errstate(over="ignore"):
            weights = np.exp(logits - pools.spread(highest))
        return integers.nearest(weights * 2.0**60), ()
