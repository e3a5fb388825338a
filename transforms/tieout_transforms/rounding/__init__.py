"""Rounds exact amounts to whole minor units."""

from dataclasses import dataclass

import numpy as np

from tieout_transforms.exact import integers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import Note
from tieout_transforms.rounding.one_total import Method, round_flat, rounded_sums
from tieout_transforms.rounding.structured import round_structured


@dataclass(frozen=True)
class Rounded:
    """A batch of pools in whole minor units."""

    lines_minor: Ints
    totals_minor: Ints
    """What each pool is credited with."""
    plugs_minor: Ints
    differences_minor: Ints
    """Each pool's Rounding differences. It never takes a gap beyond the stack's tolerance, so
    such a pool does not tie."""
    notes: tuple[Note, ...]
    recoveries_minor: Ints | None = None
    """Under a price or a true-up, each pool's recovery line."""


def round_lines(
    pools: PoolBatch, amounts: Amounts, *, method: Method, plug: bool, solver_seconds: float
) -> Rounded:
    """Rounds a batch's lines, and works out each pool's plug and Rounding differences."""
    micro, rest = pools.of_lines(amounts.micro), pools.of_lines(amounts.rest)
    lines = Amounts(micro, rest, amounts.denominators, pools.lines.offsets)
    own, totals = rounded_sums(lines), pools.totals_minor
    predicted, tolerance = pools.terms.predicted, pools.terms.tolerance_minor
    steps, structure = pools.terms.step_minor, pools.structure
    notes: tuple[Note, ...] = ()

    low, high = pools.bounds_minor(non_negative=bool(pools.terms.non_negative.any()))
    minor = round_flat(lines, method, steps, low, high)
    if structure and method == "largest_remainder":
        minor, together, notes = round_structured(
            pools, structure, lines.recorded(), minor, own, solver_seconds
        )
        own = np.where(together, pools.sums(minor), own)

    charged = pools.sums(minor)
    if predicted.any():
        own = totals = charged
    gaps = integers.subtract(totals, own)
    plugs = gaps if plug else np.zeros(len(pools), np.int64)
    absorbed = np.where((np.abs(gaps) <= tolerance) & (not plug), gaps, 0)
    differences = integers.add(integers.subtract(own, charged), absorbed)
    return Rounded(minor, totals, plugs, differences, notes)
