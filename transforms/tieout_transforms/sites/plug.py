"""The `plug` site, which posts what the lines miss as a labelled line of its own."""

from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.options import Number
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.sites.site import Guarantee, Site


class Plug(Site):
    """Leaves the lines as they are, and posts the difference as a plug after rounding.

    Attributes:
        to: Who bears the plug: the plug `account`, the `largest` line, or the line with the given
            keys.
        limit: The largest plug that is allowed, in major units.
    """

    to: Literal["account", "largest"] | dict[str, str] = "account"
    limit: Number | None = None

    guarantee: ClassVar[Guarantee] = "procedural"
    limits: ClassVar[frozenset[str]] = frozenset({"limit"})

    def apply(self, pools: PoolBatch, amounts: Amounts) -> Amounts:
        return amounts

    def targets(self, pools: PoolBatch, micro: Ints) -> Index:
        """Returns the line that takes each pool's plug, or −1 for the plug account."""
        rows = np.full(len(pools), -1)
        if self.to == "account":
            return rows
        pool = pools.lines.pool
        if isinstance(self.to, dict):
            wanted = pd.DataFrame({dimension: [key] for dimension, key in self.to.items()})
            eligible = keys.lookup(pools.lines.rows, wanted, list(self.to)) == 0
        else:
            sizes = np.abs(pools.of_lines(micro))
            largest = np.zeros(len(pools), sizes.dtype)
            np.maximum.at(largest, pool, sizes)
            eligible = sizes == largest[pool]
        candidates = np.flatnonzero(eligible)
        owners, first = np.unique(pool[candidates], return_index=True)
        rows[owners] = candidates[first]
        pools.refuse(
            (rows < 0) & (pools.sizes > 0),
            f"its plug goes to {self.to}, and it has no such line. Add the line to the "
            "allocations, or change `to` in its stack.",
        )
        return rows
