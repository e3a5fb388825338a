"""From exact amounts to whole minor units."""

from dataclasses import dataclass

import numpy as np

from tieout_transforms.exact import integers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.problems import Note
from tieout_transforms.rounding.plain import Method, own_sums, round_flat
from tieout_transforms.rounding.together import round_structured
from tieout_transforms.sites.pools import Pools


@dataclass(frozen=True)
class Rounded:
    """Pools in whole minor units."""

    lines_minor: Ints
    totals_minor: Ints
    """What each pool is credited with."""
    plugs_minor: Ints
    differences_minor: Ints
    """Each pool's Rounding differences. It never takes a gap beyond the stack's tolerance, so
    such a pool does not tie."""
    notes: tuple[Note, ...]


def round_lines(
    pools: Pools, amounts: Amounts, *, method: Method, plug: bool, solver_seconds: float
) -> Rounded:
    count = pools.lines
    lines = Amounts(
        amounts.micro[:count], amounts.rest[:count], amounts.denominators, pools.line_offsets
    )
    own, totals = own_sums(lines), pools.totals_minor
    predicted, tolerance = pools.terms.predicted, pools.terms.tolerance_minor
    steps = pools.terms.step_minor
    structure = pools.structure
    notes: tuple[Note, ...] = ()

    keeps_rules = False
    if structure and count and method == "largest_remainder" and steps[0] == 1:
        micro, further = lines.recorded(), structure.further
        # Rules that the sites left broken are for the expectations to report, with their figures.
        breaches = (further.breaches(micro) - further.noise_micro)[further.in_cents]
        keeps_rules = bool((breaches <= MICRO / 2).all())
        keeps_rules &= bool(len(further) or structure.members.shape[0])
        if keeps_rules:
            exact = bool((breaches <= 0).all())
            minor, notes = round_structured(pools, structure, micro, own, solver_seconds, exact)
            own = pools.sums(minor)
    if not keeps_rules:
        low, high = pools.bounds_minor(non_negative=bool(pools.terms.non_negative.any()))
        minor = round_flat(lines, method, steps, low, high)

    charged = pools.sums(minor)
    if predicted.any():
        own = totals = charged
    gaps = integers.subtract(totals, own)
    plugs = gaps if plug else np.zeros(len(pools), np.int64)
    absorbed = np.where((np.abs(gaps) <= tolerance) & (not plug), gaps, 0)
    differences = integers.add(integers.subtract(own, charged), absorbed)
    return Rounded(minor, totals, plugs, differences, notes)
