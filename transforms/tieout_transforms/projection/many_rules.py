"""Projection onto pools' subtotals, identities and bounds, all at once."""

import numpy as np
import scipy

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.constraints.structure import Structure
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.projection.active_set import nearest_feasible
from tieout_transforms.projection.conflict import describe_conflict
from tieout_transforms.projection.equalities import Equalities, Metric


def project(
    pools: PoolBatch, structure: Structure, micro: Ints, metric: Metric, low: Ints, high: Ints
) -> Ints:
    """Returns the rows nearest to `micro` in the metric `W⁻¹` that meet every rule and bound.

    Floats find the adjustment only, from gaps that are exact, so the size of the amounts themselves
    costs no precision.
    """
    limited = np.flatnonzero((low > -NO_BOUND) | (high < NO_BOUND))
    bounded = np.flatnonzero(structure.is_line)[limited]
    limits = Rules.of(
        scipy.sparse.eye_array(len(micro), format="csr")[bounded],
        (low[limited], high[limited]),
        pools.pool[bounded],
        pools.offsets,
        lambda rule: f"the bound on {pools.label(int(bounded[rule]))}",
    )

    def clipped(micro: Ints, chosen: Index | slice) -> Ints:
        inside = integers.narrow(limits.inside(micro[bounded])[chosen])
        return integers.with_values_at(micro, bounded[chosen], inside)

    micro = clipped(micro, np.flatnonzero(metric.diagonal[bounded] == 0))
    # A predicted subtotal over lines that cannot move has to follow them, whatever its weight.
    diagonal, is_line = metric.diagonal.copy(), structure.is_line
    stuck = (structure.predicted.matrix() @ diagonal[is_line] == 0) & (diagonal[~is_line] == 0)
    diagonal[np.flatnonzero(~is_line)[stuck]] = 1

    rules = Rules.stacked([structure.on_rows, limits])
    result, found = nearest_feasible(rules, micro, Metric(diagonal, metric.factor))

    def reason(pool: int) -> str:
        own, rows = rules.of_pools(np.array([pool]))
        return describe_conflict(pools, pool, own, micro[rows], diagonal[rows] > 0)

    pools.refuse(~found, reason)
    return clipped(result, slice(None))


def penalise(structure: Structure, micro: Ints, strength: float) -> Ints:
    """Minimises `‖x − y‖² + strength·‖Ax − b‖²` over the pools' identities."""
    rules = structure.on_rows
    rules = rules.only(rules.equal)
    system = Equalities(rules, Metric.of(np.ones(len(micro))), 1 / strength)
    return integers.add(micro, integers.nearest(system.solve(rules.room(micro)[0])[0]))
