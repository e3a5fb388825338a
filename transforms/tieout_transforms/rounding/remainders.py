"""The largest remainder method, for all pools at once."""

import numpy as np

from tieout_transforms.exact import integers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints, Mask


def largest_remainders(amounts: Amounts, remainders: Ints, eligible: Mask, spare: Ints) -> Mask:
    """Returns which rows go up: in each pool, the `spare` eligible ones with the largest
    remainders.

    `remainders` are whole millionths, and `amounts.rest` holds their further digits.
    """
    offsets = amounts.offsets
    count = len(offsets) - 1
    sizes = offsets[1:] - offsets[:-1]
    pool = integers.run_of(offsets)
    spare = np.minimum(np.maximum(spare, 0), integers.sums(eligible, offsets)).astype(np.int64)
    if not spare.any():
        return np.zeros(len(pool), bool)

    # One sort of plain integers finds each pool's cut. Only rows on the cut need more.
    scores = (_ranks(remainders, 2**62 // (count + 1) - 2) + 1) * eligible
    scores += pool * (integers.max_abs(scores) + 1)
    if integers.max_abs(scores) < 2**31 - 1:
        scores = scores.astype(np.int32)  # which sort twice as fast
    cuts = np.sort(scores)[np.where(spare > 0, offsets[1:] - spare, 0)]
    cut = np.repeat(np.where(spare > 0, cuts, np.iinfo(cuts.dtype).max), sizes)
    up = scores >= cut
    excess = integers.sums(up, offsets) - spare
    tied = np.flatnonzero((scores == cut) & np.repeat(excess > 0, sizes))
    if len(tied):
        order = ranking(amounts.micro[tied], amounts.rest[tied], pool[tied])
        ends, excess = integers.offsets_of(pool[tied], count)[1:], np.maximum(excess, 0)
        up[tied[order[integers.run_positions(ends - excess, excess)]]] = False
    return up


def ranking(micro: Ints, remainders: Ints, pool: Index) -> Index:
    """Returns the order in which each pool's rows go up: the largest remainder first.

    Among equal remainders the larger signed amount goes first; among equal amounts, positive ones
    in row order and negative ones in reverse, so that a refund mirrors its charge.
    """
    rows = np.arange(len(micro))
    by_key = np.where(micro < 0, -rows, rows)
    return np.lexsort((by_key, -_ranks(micro), -_ranks(remainders), pool))


def _ranks(values: Ints, most: int = 2**62) -> Index:
    """Integers no larger than `most` that compare as `values` do."""
    if values.dtype != object and integers.max_abs(values) <= most:
        return values
    return np.unique(values, return_inverse=True)[1].astype(np.int64)
