"""Rounds a grid, or any rules with unit coefficients, with the least total rounding error."""

import numpy as np
import scipy

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.numbers import MICRO

_OPTIMAL, _INFEASIBLE = 0, 2


class OutOfTime(Exception):
    """The solver stopped before it could prove its answer, or that there is none."""


def holds(rules: Rules, minor: Ints) -> bool:
    """Whether rounded lines meet every rule, in integers."""
    values = rules.values(integers.multiply(minor, MICRO))
    return bool(((values >= rules.low_micro) & (values <= rules.high_micro)).all())


def round_by_solver(
    micro: Ints, rules: Rules, seconds: float, further: tuple[Mask, Mask] | None = None
) -> Ints | None:
    """The lines in minor units, or None if no rounding meets the rules.

    Each line goes to the unit below or above it. `further` says which may go one unit lower
    still, and which one higher.
    """
    # Among equally good answers the solver's choice is arbitrary. Always solving for the same
    # sign makes a refund mirror its charge.
    sign = -1 if micro[np.argmax(micro != 0)] < 0 else 1
    floors, remainders = integers.divide(micro * sign, MICRO)
    between = np.flatnonzero(remainders)
    lower, higher = (np.zeros(0, np.int64),) * 2
    if further:
        lower, higher = (np.flatnonzero(mask) for mask in further[::sign])
    lines = np.concatenate([between, higher, lower])
    steps = np.repeat([1, -1], [len(between) + len(higher), len(lower)])
    costs = np.ones(len(lines))
    costs[: len(between)] = 1 - 2 * remainders[between] / MICRO
    if not len(lines):
        return floors * sign if holds(rules, floors * sign) else None

    low, high = rules.room(integers.multiply(floors * sign, MICRO))
    low, high = (low, high) if sign > 0 else (-high, -low)
    matrix = rules.matrix(len(micro))[:, lines] @ scipy.sparse.diags_array(steps.astype(float))
    # A grid's linear programme has whole solutions, so branching is tried only if it is needed.
    for whole in (False, True):
        answer = scipy.optimize.milp(
            costs,
            constraints=scipy.optimize.LinearConstraint(matrix, low / MICRO, high / MICRO),
            integrality=np.full(len(lines), whole),
            bounds=scipy.optimize.Bounds(0, 1),
            options={"presolve": whole, "time_limit": seconds, "mip_rel_gap": 0},
        )
        if answer.status == _INFEASIBLE:
            return None
        if answer.status != _OPTIMAL:
            raise OutOfTime
        taken = np.rint(answer.x)
        moves = np.bincount(lines, taken * steps, len(micro)).astype(np.int64)
        minor = integers.add(floors, moves) * sign
        if np.abs(taken - answer.x).max() < 1e-5 and holds(rules, minor):
            return minor
    raise OutOfTime
