"""Exact projection onto one total, for all pools at once."""

import numpy as np

from tieout_transforms.exact import integers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.pool_batch import PoolBatch


def project(pools: PoolBatch, amounts: Amounts, weights: Ints, low: Ints, high: Ints) -> Amounts:
    """Returns `xᵢ = clip(yᵢ + t·wᵢ, lowᵢ, highᵢ)`, with the `t` that makes each pool tie.

    With bounds this is the variable-fixing method of Bitran and Hax (1981): share the gap, pin the
    lines on whichever side overshoots more, and share it again among the rest.
    """
    if (low == -NO_BOUND).all() and (high == NO_BOUND).all():
        _refuse_unreachable(pools, amounts, weights > 0, low, high)
        return _share_gap(pools, amounts, weights)

    floors, caps = _micro(low), _micro(high)
    has_floor, has_cap = low > -NO_BOUND, high < NO_BOUND

    def outside(amounts: Amounts) -> tuple[Mask, Mask]:
        over = (amounts.micro > caps) | ((amounts.micro == caps) & (amounts.rest > 0))
        return has_floor & (amounts.micro < floors), has_cap & over

    def pinned(amounts: Amounts, under: Mask, over: Mask) -> Amounts:
        return _pin(amounts, under | over, np.where(under, floors, caps))

    weights = np.where(low == high, 0, weights)
    under, over = outside(amounts)
    amounts = pinned(amounts, under & (weights == 0), over & (weights == 0))
    _refuse_unreachable(pools, amounts, weights > 0, low, high)
    while True:
        shared = _share_gap(pools, amounts, weights)
        under, over = outside(shared)
        if not (under.any() or over.any()):
            return shared
        left = pinned(shared, under, over).gaps(pools.totals_minor)
        under &= pools.spread(left <= 0)
        over &= pools.spread(left >= 0)
        amounts, weights = pinned(amounts, under, over), np.where(under | over, 0, weights)


def _share_gap(pools: PoolBatch, amounts: Amounts, weights: Ints) -> Amounts:
    divisors = np.maximum(pools.sums(weights), 1)
    return amounts.shifted(amounts.gaps(pools.totals_minor), weights, divisors)


def _pin(amounts: Amounts, rows: Mask, at: Ints) -> Amounts:
    micro, rest = np.where(rows, at, amounts.micro), np.where(rows, 0, amounts.rest)
    return Amounts(micro, rest, amounts.denominators, amounts.offsets)


def _micro(bounds: Ints) -> Ints:
    return integers.multiply(np.where(np.abs(bounds) == NO_BOUND, 0, bounds), MICRO)


def _refuse_unreachable(
    pools: PoolBatch, amounts: Amounts, free: Mask, low: Ints, high: Ints
) -> None:
    """Refuses pools whose total lies beyond what the lines that may move can reach."""
    for bounds, sign, word in ((high, 1, "caps"), (low, -1, "floors")):
        limited = pools.sums(free & (bounds == sign * NO_BOUND)) == 0
        if not limited.any():
            continue
        furthest = _pin(amounts, free, _micro(bounds))
        reach = furthest.recorded_sums()
        at_bound = (bounds != sign * NO_BOUND) & (amounts.micro == _micro(bounds))
        held = pools.sums(~free & ~at_bound) > 0

        def message(p: int, word: str = word, reach: Ints = reach, held: Ints = held) -> str:
            figures = (
                f"add up to {pools.data.format_micro(pools.chosen[p], reach[p])}, "
                f"the pool is {pools.format_minor(p, pools.totals_minor[p])}."
            )
            if not free[pools.offsets[p] : pools.offsets[p + 1]].any():
                return (
                    f"nothing to go by: every line is fixed or has no weight. The lines {figures} "
                    'Correct the model\'s output or the total, or use weights = "equal".'
                )
            if held[p]:
                return (
                    f"the {word} and the lines that have no weight to move by {figures} Widen the "
                    'bounds, correct the total, or use weights = "equal".'
                )
            return f"the {word} {figures} Widen the bounds, or correct the total."

        pools.refuse(limited & (furthest.gaps(pools.totals_minor) * sign > 0), message)
