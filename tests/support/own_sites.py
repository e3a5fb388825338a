"""Sites as a user would write them, one sound and the others faulty."""

import numpy as np

from tieout_transforms.sites.shares import Shares
from tieout_transforms.sites.site import Site


class OnFirstLine(Site):
    """Gives the whole gap to each pool's first line."""

    guarantee = "algebraic"

    def apply(self, pools, amounts):
        first = np.zeros(len(pools.rows), np.int64)
        first[pools.offsets[:-1][pools.sizes > 0]] = 1
        return amounts.shifted(
            amounts.gaps(pools.totals_minor), first, np.ones(len(pools), np.int64)
        )


class HalfWay(Site):
    guarantee = "algebraic"

    def apply(self, pools, amounts):
        ones = np.ones(len(pools.rows), np.int64)
        return amounts.shifted(amounts.gaps(pools.totals_minor), ones, 2 * pools.sizes)


class BlindToSubtotals(OnFirstLine):
    holds_identities = True


class ByFileOrder(Site):
    guarantee = "algebraic"

    def apply(self, pools, amounts):
        weights = pools.rows["_row"].to_numpy()
        return amounts.shifted(amounts.gaps(pools.totals_minor), weights, pools.sums(weights))


class Inflating(Site):
    def apply(self, pools, amounts):
        return amounts.adjusted(amounts.minor() * 0.5)


class Misspelt(Site):
    def apply(self, pools, amounts):
        return amounts.adjusted(pools.rows["cc"])


class OwnShares(Shares):
    """Structural under a name that Tieout does not know."""
