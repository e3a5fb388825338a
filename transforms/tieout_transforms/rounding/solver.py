"""Rounds grids, or any rules with unit coefficients, with the least total rounding error."""

from contextlib import suppress

import numpy as np
import scipy

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Floats, Ints, Mask
from tieout_transforms.exact.numbers import MICRO

_OPTIMAL, _INFEASIBLE = 0, 2
# Ten times the solver's tolerance, and half of the least difference between two costs.
_NUDGE = 1e-6


class OutOfTime(Exception):
    """The solver stopped before it could prove its answer, or that there is none."""


def round_by_solver(
    micro: Ints, rules: Rules, seconds: float, further: tuple[Mask, Mask] | None = None
) -> Ints | None:
    """One pool's lines in minor units, or None if no rounding meets the rules.

    Each line goes to the unit below or above it. `further` says which may go one unit lower
    still, and which one higher.
    """
    programme = _Programme(micro, rules, seconds, further)
    # A grid's linear programme has whole solutions, so branching is tried only if it is needed.
    for whole in (False, True):
        if (taken := programme.solve(programme.costs, whole=whole)) is None:
            return None
        minor = programme.minor(taken)
        if np.abs(taken - np.rint(taken)).max(initial=0) < 1e-5 and rules.met_by(minor).all():
            return minor
    raise OutOfTime


def round_where_unique(micro: Ints, rules: Rules, seconds: float) -> tuple[Ints, Mask]:
    """Several pools' lines in minor units, and the pools that have no other rounding as good.

    Only those can be taken from a programme that pools share: among equally good answers, the
    solver's choice would depend on the other pools. An answer has no equal if it is still the best
    when every one of its choices is made a little dearer.
    """
    programme = _Programme(micro, rules, seconds)
    with suppress(OutOfTime):
        if (first := programme.solve(programme.costs)) is not None:
            taken = np.rint(first)
            second = programme.solve(programme.costs + _NUDGE * (2 * taken - 1))
            if second is not None:
                doubtful = np.zeros(len(micro), bool)
                doubtful[programme.lines] = (
                    np.maximum(abs(first - taken), abs(second - taken)) > 1e-5
                )
                minor = programme.minor(taken)
                return minor, rules.met_by(minor) & (
                    integers.sums(doubtful, rules.pool_offsets) == 0
                )
    return programme.minor(np.zeros(len(programme.lines))), np.zeros(rules.pool_count, bool)


class _Programme:
    """From every line rounded down, which steps of one unit to take."""

    def __init__(
        self, micro: Ints, rules: Rules, seconds: float, further: tuple[Mask, Mask] | None = None
    ) -> None:
        # Among equally good answers the solver's choice is arbitrary. Always solving for the same
        # sign makes a refund mirror its charge.
        self._sign = sign = -1 if micro[np.argmax(micro != 0)] < 0 else 1
        self._floors, remainders = integers.divide(micro * sign, MICRO)
        between = np.flatnonzero(remainders)
        lower, higher = (np.zeros(0, np.int64),) * 2
        if further:
            lower, higher = (np.flatnonzero(mask) for mask in further[::sign])
        self.lines = np.concatenate([between, higher, lower])
        """The line of each step."""
        self._steps = np.repeat([1, -1], [len(between) + len(higher), len(lower)])
        self.costs = np.ones(len(self.lines))
        self.costs[: len(between)] = 1 - 2 * remainders[between] / MICRO

        low, high = rules.room(integers.multiply(self._floors * sign, MICRO))
        low, high = (low, high) if sign > 0 else (-high, -low)
        matrix = rules.matrix().tocsc()[:, self.lines]
        matrix.data *= np.repeat(self._steps, np.diff(matrix.indptr))
        self._rules = scipy.optimize.LinearConstraint(matrix, low / MICRO, high / MICRO)
        self._seconds = seconds

    def solve(self, costs: Floats, *, whole: bool = False) -> Floats | None:
        """How much of each step is taken, or None if the rules cannot be met."""
        if not len(costs):
            return costs if ((self._rules.lb <= 0) & (self._rules.ub >= 0)).all() else None
        answer = scipy.optimize.milp(
            costs,
            constraints=self._rules,
            integrality=np.full(len(costs), whole),
            bounds=scipy.optimize.Bounds(0, 1),
            options={"presolve": whole, "time_limit": self._seconds, "mip_rel_gap": 0},
        )
        if answer.status not in (_OPTIMAL, _INFEASIBLE):
            raise OutOfTime
        return None if answer.status == _INFEASIBLE else np.asarray(answer.x)

    def minor(self, taken: Floats) -> Ints:
        moves = np.bincount(self.lines, np.rint(taken) * self._steps, len(self._floors))
        return integers.add(self._floors, moves.astype(np.int64)) * self._sign
