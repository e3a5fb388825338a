"""Says which of a pool's rules contradict each other, and by how much."""

from fractions import Fraction

import numpy as np
import scipy

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import join_names
from tieout_transforms.projection.equalities import Equalities, Metric

_UNSOLVED = (
    "its rules can be met, but the solver could not prove a nearest answer: the weights span too "
    'many orders of magnitude. Use weights = "proportional" or "equal", or split the pool.'
)


def describe_conflict(pools: PoolBatch, pool: int, rules: Rules, micro: Ints, movable: Mask) -> str:
    """Returns a message that names the rules of a pool which contradict each other.

    A linear programme relaxes the rules as little as possible. Its duals are two sets of rules that
    cover the same lines and demand different sums (Farkas's lemma).
    """
    matrix, first = rules.matrix(), int(pools.offsets[pool])
    # From the least-squares point the gaps are small, however large the pool.
    system = Equalities(rules.only(rules.equal), Metric.of(movable.astype(np.float64)))
    micro = integers.add(
        micro, integers.nearest(system.solve(rules.room(micro)[0][rules.equal])[0])
    )
    low, high = rules.room(micro)
    floors, caps = np.flatnonzero(np.isfinite(low)), np.flatnonzero(np.isfinite(high))
    free = matrix[:, np.flatnonzero(movable)]
    sides = scipy.sparse.vstack([-free[floors], free[caps]])
    answer = scipy.optimize.linprog(
        np.append(np.zeros(free.shape[1]), np.ones(sides.shape[0])),
        A_ub=scipy.sparse.hstack([sides, -scipy.sparse.eye_array(sides.shape[0])]),
        b_ub=np.append(-low[floors], high[caps]) / MICRO,
        bounds=[(None, None)] * free.shape[1] + [(0, None)] * sides.shape[0],
    )
    if not answer.success or answer.fun < 1e-6:
        return _UNSOLVED
    shares = np.zeros(len(rules))
    shares[floors] -= answer.ineqlin.marginals[: len(floors)]
    shares[caps] += answer.ineqlin.marginals[len(floors) :]
    if not (np.abs(shares) > 1e-9).any():
        return _UNSOLVED
    # Scaled so that the rule that counts least counts once.
    shares = np.round(shares / np.abs(shares[np.abs(shares) > 1e-9]).min(), 9)
    stuck = np.round(np.where(movable, 0, -(matrix.T @ shares)), 9)

    def side(sign: int, bounds: Ints) -> tuple[str, int]:
        named, rows = np.flatnonzero(shares * sign > 0), np.flatnonzero(stuck * sign > 0)
        terms = [(abs(shares[rule]), bounds[rule], rules.name(rule)) for rule in named.tolist()]
        terms += [
            (abs(stuck[row]), micro[row], f"line {pools.label(first + row)}")
            for row in rows.tolist()
        ]
        names = [name if times == 1 else f"{times:g} × {name}" for times, _, name in terms]
        total = sum(Fraction(str(times)) * int(amount) for times, amount, _ in terms)
        return join_names(names) or "no line at all", round(total)

    (more, larger), (less, smaller) = side(1, rules.low_micro), side(-1, rules.high_micro)
    if larger - smaller <= rules.noise_micro.max():
        return _UNSOLVED  # the programme's own rounding, and no contradiction
    high_sum, low_sum, gap = (
        pools.data.format_micro(pools.chosen[pool], each)
        for each in (larger, smaller, larger - smaller)
    )
    figures = f"Over the same lines, {less}: {low_sum} in all, against {more}: {high_sum} in all."
    if stuck.any():
        still = join_names([pools.label(first + row) for row in np.flatnonzero(stuck).tolist()])
        return (
            f"its rules are missed by {gap}, and no weight lets {still} move. {figures} Correct "
            'the model\'s output or these figures, or use weights = "equal".'
        )
    return f"its rules contradict each other by {gap}. {figures} Correct one of these figures."
