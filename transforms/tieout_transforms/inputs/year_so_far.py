"""The sums that a true-up starts from: what the year's earlier periods posted for its pools.

The table `YEAR_SO_FAR` has these rows for each pool that the period trues up, told apart by `kind`.
An "allocation" has a line's keys, with the sums of its driver's `value` and of its `posted_minor`.
A "recovery" has the `posted_minor` of the recovery so far. The one "pool" row has the period
`since` which the sums run, and a `digest` of them as the ledger had them.
"""

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.columns import FlagColumn, NumberColumn
from tieout_transforms.exact.integers import Ints

YEAR_SO_FAR = "year_so_far"
"""The table's role among a close's inputs."""

VALUE_SO_FAR, POSTED_SO_FAR = NumberColumn("_value_so_far"), NumberColumn("_so_far_minor")
"""Among a period's lines: their sums from that table, or zero."""
ONLY_TRUED_UP = FlagColumn("_only_trued_up")
"""Among the allocations: the driver has no such row now, and the line has sums to true up."""
OUTDATED = FlagColumn("_outdated")
"""On a "pool" row: these are the sums that the posted true-up used, and the ledger has moved on."""


def sums_by_pool(sums: pd.DataFrame, pools: pd.Index, *kinds: str) -> Ints:
    """Returns what each pool has posted so far in rows of some kinds."""
    pool = np.where(
        keys.has(sums, "kind", *kinds), keys.codes_in(keys.text(sums, "pool"), pools), -1
    )
    return integers.sums_by(sums["posted_minor"].to_numpy(), pool, len(pools))
