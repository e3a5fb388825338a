"""Projection onto a pool's subtotals, identities and bounds, all at once."""

import numpy as np
import scipy

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.constraints.structure import Structure
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Floats, Index, Ints
from tieout_transforms.exact.keys import Sparse
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.problems import Refused
from tieout_transforms.projection.conflict import conflict
from tieout_transforms.projection.equalities import Equalities, Metric
from tieout_transforms.sites.pools import Pools

_HASTY_ATTEMPTS, _MOST_ATTEMPTS = 12, 300
_NOISE_MICRO = 2


def project(
    pools: Pools, structure: Structure, micro: Ints, metric: Metric, low: Ints, high: Ints
) -> Ints:
    """The rows nearest to `micro` in the metric `W⁻¹` that meet every rule and bound.

    Floats find the adjustment only, from gaps that are exact, so the size of the amounts
    themselves costs no precision.
    """
    lines = structure.lines
    floors, caps = integers.multiply(low, MICRO), integers.multiply(high, MICRO)

    def clipped(micro: Ints, rows: Index) -> Ints:
        inside = np.minimum(np.maximum(micro[rows], floors[rows]), caps[rows])
        return integers.placed(micro, rows, integers.narrow(inside))

    bounded = np.flatnonzero((low > -NO_BOUND) | (high < NO_BOUND))
    micro = clipped(micro, bounded[metric.diagonal[bounded] == 0])
    # A predicted subtotal over lines that cannot move has to follow them, whatever its weight.
    follows = structure.members @ metric.diagonal[:lines] == 0
    diagonal = metric.diagonal.copy()
    diagonal[lines:][follows & (diagonal[lines:] == 0)] = 1
    metric = Metric(diagonal, metric.factor)

    limits = Rules.of(
        scipy.sparse.eye_array(len(micro), format="csr")[bounded],
        low[bounded],
        high[bounded],
        lambda rule: f"the bound on {pools.label(int(bounded[rule]))}",
    )
    rules = Rules.stacked([structure.definitions, structure.known, limits])
    result = _nearest(rules, micro, metric)
    if result is None:
        raise Refused([pools.problem(0, conflict(pools, rules, micro, diagonal > 0))])
    return clipped(result, bounded)


def penalise(structure: Structure, micro: Ints, strength: float) -> Ints:
    """Minimises `‖x − y‖² + strength·‖Ax − b‖²` over the pool's identities."""
    rules = Rules.stacked([structure.definitions, structure.known])
    rules = rules.only(rules.equal)
    system = Equalities(rules.matrix(len(micro)), Metric.of(np.ones(len(micro))), 1 / strength)
    return integers.add(micro, integers.nearest(system.solve(rules.room(micro)[0])[0]))


def _nearest(rules: Rules, micro: Ints, metric: Metric) -> Ints | None:
    """An active-set method: the answer is returned only once it meets the optimality conditions.

    `sides` is +1 for a rule held at its low side, −1 at its high side, and 0 for a slack one.
    Rules are judged on exact amounts: where caps add up to just a subtotal, a float's error in
    one of them would look like a contradiction.
    """
    matrix = rules.matrix(len(micro))
    low, high = rules.room(micro)
    sides = rules.equal.astype(np.int64)
    start = np.zeros(len(rules))
    for attempt in range(_MOST_ATTEMPTS):
        held = np.flatnonzero(sides)
        system = Equalities(matrix[held], metric)
        adjustment, found, _ = system.solve(np.where(sides > 0, low, high)[held], start[held])
        multipliers, pulling = np.zeros(len(rules)), np.zeros(len(rules), bool)
        multipliers[held] = found
        slack = 0.1 + 4e-15 * (abs(matrix[held]) @ np.abs(adjustment))
        pulling[held] = (-sides[held] * found * system.stiffness > slack) & ~rules.equal[held]
        if not pulling.any():
            result, consistent = _refined(rules, sides, system, micro, adjustment)
            below, above = rules.room(result)
            noise = rules.noise_micro + _NOISE_MICRO
            under, over = (sides == 0) & (below > noise), (sides == 0) & (above < -noise)
            if not (under.any() or over.any()):
                return result if consistent else None
        guess = _guess(matrix, metric, low, high) if attempt == 0 else None
        if guess is not None:
            start = guess
            sides = np.where(rules.equal, 1, np.sign(start)).astype(np.int64)
        elif pulling.any() and attempt < _HASTY_ATTEMPTS:
            sides[pulling] = 0
        elif pulling.any():
            # Releasing every bound that pulls is fast, and can cycle. Going only as far as the
            # first that lets go cannot (Lawson and Hanson, 1974).
            had = np.maximum(sides * start, 0)[pulling]
            reach = had / (had + np.abs(multipliers[pulling]))
            start = start + reach.min() * (multipliers - start)
            sides[np.flatnonzero(pulling)[reach <= reach.min()]] = 0
        else:
            start = multipliers
            sides[under], sides[over] = 1, -1
        start = np.where(sides == 0, 0, start)
    return None


def _refined(
    rules: Rules, sides: Index, system: Equalities, micro: Ints, adjustment: Floats
) -> tuple[Ints, bool]:
    """Closes what floats left of the exact gaps, and says whether the rules held allow that."""
    held = sides != 0
    for _ in range(6):
        micro = integers.add(micro, integers.nearest(adjustment))
        gap = np.where(sides > 0, *rules.room(micro))[held]
        adjustment, _, left = system.solve(gap)
        if (np.abs(gap) <= rules.noise_micro[held]).all():
            return micro, bool((np.abs(left) <= 2).all())
    return micro, False


def _guess(matrix: Sparse, metric: Metric, low: Floats, high: Floats) -> Floats | None:
    """OSQP's estimate of the multipliers, from the problem scaled to unit size."""
    import osqp  # slow to import, and needed only when a bound binds

    roots = matrix @ scipy.sparse.diags_array(np.sqrt(metric.diagonal))
    whitened = scipy.sparse.hstack([roots, scipy.sparse.csr_array(matrix @ metric.factor)], "csr")
    norms = np.sqrt(whitened.power(2).sum(axis=1))
    rows = np.flatnonzero(norms)
    low, high = low[rows] / norms[rows], high[rows] / norms[rows]
    unit = max(low.max(initial=0), -high.min(initial=0))
    if unit == 0:
        return None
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
        return None
    multipliers = np.zeros(len(norms))
    multipliers[rows] = np.where(np.abs(answer.y) > 1e-10, -answer.y, 0) * unit / norms[rows]
    return multipliers
