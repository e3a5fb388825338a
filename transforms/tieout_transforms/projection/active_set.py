"""Finds which caps and floors bind. An answer counts only once it meets the optimality conditions.

`sides` is +1 for a rule held at its low side, −1 at its high side, and 0 for a slack one.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Floats, Index, Ints, Mask
from tieout_transforms.exact.keys import Sparse
from tieout_transforms.projection.equalities import Equalities, Metric

_QUICK_ATTEMPTS, _MOST_ATTEMPTS = 12, 300
_NOISE_MICRO = 2


def nearest_feasible(rules: Rules, micro: Ints, metric: Metric) -> tuple[Ints, Mask]:
    """Returns the rows nearest to `micro` that meet the rules, and which pools were solved.

    Each attempt activates every rule that the last one broke, and releases every rule whose
    multiplier has the wrong sign. That solves nearly every pool in a few attempts, but it can
    cycle, so the remaining pools are then solved one by one.
    """
    result, found = micro.copy(), np.zeros(rules.pool_count, bool)
    pools, rows, own = np.arange(rules.pool_count), np.arange(len(micro)), rules
    sides = rules.equal.astype(np.int64)
    delicate = np.zeros(rules.pool_count, bool)
    for attempt in range(_QUICK_ATTEMPTS):
        tried = _attempt(own, micro[rows], metric.only(rows), sides)
        result, found[pools] = integers.with_values_at(result, rows, tried.micro), tried.optimal
        if attempt:
            delicate[pools] = _sensitive_to_float_error(own, tried, metric.diagonal[rows])
        going = own.pools_with(tried.pulling | (tried.broken != 0))
        if not going.any():
            break
        sides = np.where(tried.pulling, 0, sides + tried.broken)[going[own.pool]]
        own, kept = own.of_pools(np.flatnonzero(going))
        pools, rows = pools[going], rows[kept]
    for pool in np.flatnonzero((~found | delicate) & rules.pools_with(~rules.equal)):
        own, rows = rules.of_pools(np.array([pool]))
        tried = _solve_one_pool(own, micro[rows], metric.only(rows))
        if tried.optimal[0]:
            result, found[pool] = integers.with_values_at(result, rows, tried.micro), True
    return integers.narrow(result), found


@dataclass(frozen=True)
class _Attempt:
    """The result of treating one set of rules as active."""

    micro: Ints
    adjustment: Floats
    multipliers: Floats
    pulling: Mask
    """The active rules whose multiplier has the wrong sign, so that they should be released."""
    broken: Index
    """For each inactive rule that is violated, the side at which to activate it."""
    optimal: Mask
    """Whether each pool meets the optimality conditions."""


def _attempt(
    rules: Rules, micro: Ints, metric: Metric, sides: Index, start: Floats | None = None
) -> _Attempt:
    """Solves with the rules of `sides` active, and tests the answer for optimality.

    Given multipliers to `start` from, it judges the rules on exact amounts alone. Where caps add up
    to exactly a subtotal, a float's error in one of them would look like a contradiction.
    """
    held, (low, high) = sides != 0, rules.room(micro)
    system = Equalities(rules.only(held), metric)
    gap = np.where(sides > 0, low, high)[held]
    adjustment, found, _ = system.solve(gap, None if start is None else start[held])
    multipliers, pulling = np.zeros(len(rules)), np.zeros(len(rules), bool)
    multipliers[held] = found
    slack = 0.1 + 4e-15 * (abs(system.matrix) @ np.abs(adjustment))
    pulling[held] = (-sides[held] * found * system.stiffness > slack) & ~rules.equal[held]

    def outside(below: Floats, above: Floats) -> Index:
        noise = rules.noise_micro + _NOISE_MICRO
        return np.asarray(((below > noise).astype(np.int64) - (above < -noise)) * ~held)

    broken = np.zeros(len(rules), np.int64)
    if start is None and not held.all():
        moved = rules.matrix() @ adjustment
        broken = outside(low - moved, high - moved)
    likely = ~rules.pools_with(pulling | (broken != 0))
    micro, consistent = _refine(system, sides[held], micro, adjustment, likely)
    if likely.any() and not held.all():
        broken = np.where(likely[rules.pool], outside(*rules.room(micro)), broken)
    optimal = consistent & ~rules.pools_with(broken != 0)
    return _Attempt(micro, adjustment, multipliers, pulling, broken, optimal)


def _sensitive_to_float_error(rules: Rules, tried: _Attempt, weights: Floats) -> Mask:
    """Returns the pools whose cents could depend on the solver's path, which are always solved one
    by one.

    A float's error could move one of their rows by a millionth, and rows of equal weight have
    roundings that are tied to within that.
    """
    pool = integers.run_of(rules.pool_offsets)
    error = 2e-15 * np.bincount(pool, np.abs(tried.adjustment), rules.pool_count)[pool]
    near = np.abs(tried.adjustment % 1 - 0.5) <= error
    doubtful = tried.optimal & (integers.sums(near, rules.pool_offsets) > 0)
    rows = np.flatnonzero(doubtful[pool] & (weights > 0))
    rows = rows[np.lexsort((weights[rows], pool[rows]))]
    alike = (np.diff(pool[rows]) == 0) & (np.diff(weights[rows]) == 0)
    return np.bincount(pool[rows[1:][alike]], minlength=rules.pool_count) > 0


def _refine(
    system: Equalities, sides: Index, micro: Ints, adjustment: Floats, going: Mask
) -> tuple[Ints, Mask]:
    """Closes the exact gaps that floats left. Also returns the pools whose rules are consistent."""
    rules = system.rules
    consistent, widths = np.zeros(len(going), bool), np.diff(rules.pool_offsets)
    for _ in range(6):
        if not going.any():
            break
        step = integers.nearest(np.where(np.repeat(going, widths), adjustment, 0))
        micro = integers.add(micro, step)
        gap = np.where(sides > 0, *rules.room(micro)) * going[rules.pool]
        adjustment, _, left = system.solve(gap)
        closed = going & ~rules.pools_with(np.abs(gap) > rules.noise_micro)
        consistent |= closed & ~rules.pools_with(~(np.abs(left) <= 2))
        going = going & ~closed
    return micro, consistent


def _solve_one_pool(rules: Rules, micro: Ints, metric: Metric) -> _Attempt:
    """Solves one pool from OSQP's estimate, with steps that cannot cycle."""
    start = _estimate_multipliers(rules.matrix(), metric, *rules.room(micro))
    sides = np.where(rules.equal, 1, np.sign(start)).astype(np.int64)
    for attempt in range(1, _MOST_ATTEMPTS):
        tried = _attempt(rules, micro, metric, sides, start)
        pulling, multipliers = tried.pulling, tried.multipliers
        if pulling.any() and attempt < _QUICK_ATTEMPTS:
            sides[pulling] = 0
        elif pulling.any():
            # Going only as far as the first bound that lets go is Lawson and Hanson's (1974) step.
            had = np.maximum(sides * start, 0)[pulling]
            reach = had / (had + np.abs(multipliers[pulling]))
            start = start + reach.min() * (multipliers - start)
            sides[np.flatnonzero(pulling)[reach <= reach.min()]] = 0
        elif tried.broken.any():
            start, sides = multipliers, sides + tried.broken
        else:
            break
        start = np.where(sides == 0, 0, start)
    return tried


def _estimate_multipliers(matrix: Sparse, metric: Metric, low: Floats, high: Floats) -> Floats:
    """Returns OSQP's estimate of the multipliers, or zeros if it has none."""
    import osqp  # slow to import, and seldom needed

    roots = matrix @ scipy.sparse.diags_array(np.sqrt(metric.diagonal))
    whitened = scipy.sparse.hstack([roots, scipy.sparse.csr_array(matrix @ metric.factor)], "csr")
    norms = np.sqrt(whitened.power(2).sum(axis=1))
    rows = np.flatnonzero(norms)
    low, high = low[rows] / norms[rows], high[rows] / norms[rows]
    unit = max(low.max(initial=0), -high.min(initial=0))
    multipliers = np.zeros(len(norms))
    if unit == 0:
        return multipliers
    scaled = scipy.sparse.diags_array(1 / norms[rows]) @ whitened[rows]
    constraints = scipy.sparse.csc_matrix(scaled)
    constraints.indices = constraints.indices.astype(np.int32)
    constraints.indptr = constraints.indptr.astype(np.int32)
    solver = osqp.OSQP()
    solver.setup(
        scipy.sparse.identity(scaled.shape[1], format="csc"),
        np.zeros(scaled.shape[1]),
        constraints,
        low / unit,
        high / unit,
        eps_abs=1e-9,
        eps_rel=1e-9,
        eps_prim_inf=1e-12,
        max_iter=20_000,
        adaptive_rho_interval=50,  # the default goes by the clock, and so differs between runs
        verbose=False,
    )
    answer = solver.solve(raise_error=False)
    if "infeasible" in answer.info.status:
        return multipliers
    multipliers[rows] = np.where(np.abs(answer.y) > 1e-10, -answer.y, 0) * unit / norms[rows]
    return multipliers
