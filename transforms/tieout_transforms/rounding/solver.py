"""Rounds grids, or any rules with unit coefficients, with the least total rounding error."""

from contextlib import suppress
from typing import Any

import numpy as np

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Floats, Ints, Mask
from tieout_transforms.exact.numbers import MICRO


class OutOfTime(Exception):
    """Raised when the solver reaches its time limit without finding a rounding or ruling one
    out."""


def round_by_solver(
    micro: Ints, rules: Rules, seconds: float, further: tuple[Mask, Mask] | None = None
) -> Ints | None:
    """Returns one pool's lines in minor units, or None if no rounding meets the rules.

    Each line goes to the unit below or above it. `further` says which may go one unit lower still,
    and which one higher.
    """
    programmes = _Programmes(micro, rules, seconds, further)
    # A grid's linear programme has whole solutions, so branching is tried only if it is needed.
    for whole in (False, True):
        if not programmes.solve(0, whole=whole):
            return None
        minor, sound = programmes.answers()
        if sound[0]:
            return minor
    raise OutOfTime


def round_without_branching(micro: Ints, rules: Rules, seconds: float) -> tuple[Ints, Mask]:
    """Rounds many pools by linear programming alone.

    Returns the lines, and which pools that solved.
    """
    programmes = _Programmes(micro, rules, seconds)
    for pool in range(rules.pool_count):
        with suppress(OutOfTime):
            programmes.solve(pool)
    return programmes.answers()


class _Programmes:
    """The linear programmes that choose which lines to round up, one for each pool.

    They are set up together and solved apart. Among equally good answers the solver's choice is
    arbitrary, and in a shared programme it would depend on the other pools.
    """

    def __init__(
        self, micro: Ints, rules: Rules, seconds: float, further: tuple[Mask, Mask] | None = None
    ) -> None:
        import highspy  # only grids and loops need it

        # Always solving for the same sign makes a refund mirror its charge.
        charged = np.flatnonzero(micro)
        first = np.append(micro[charged], 0)[np.searchsorted(charged, rules.pool_offsets[:-1])]
        sign = np.where(first < 0, -1, 1)
        pool = integers.run_of(rules.pool_offsets)
        self._rules, self._seconds, self._signs = rules, seconds, sign[pool]
        self._floors, remainders = integers.divide(micro * self._signs, MICRO)
        between = np.flatnonzero(remainders)
        lower, higher = map(np.flatnonzero, further[:: sign[0]]) if further else [between[:0]] * 2
        self._lines = np.concatenate([between, higher, lower])
        """The line of each step."""
        self._steps = np.repeat([1, -1], [len(between) + len(higher), len(lower)])
        self._costs = np.ones(len(self._lines))
        self._costs[: len(between)] = 1 - 2 * remainders[between] / MICRO
        self._taken: Floats = np.full(len(self._lines), 0.5)

        low, high = rules.room(integers.multiply(self._floors * self._signs, MICRO))
        order = keys.sort_order(rules.pool)
        self._sides = np.where(sign[rules.pool] > 0, (low, high), (-high, -low))[:, order] / MICRO
        self._matrix = rules.matrix()[order].tocsc()[:, self._lines]
        self._matrix.data *= np.repeat(self._steps, np.diff(self._matrix.indptr))
        self._step_offsets = integers.offsets_of(pool[self._lines], rules.pool_count)
        self._rule_offsets = integers.offsets_of(rules.pool[order], rules.pool_count)
        self._highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("mip_rel_gap", 0.0)

    def solve(self, pool: int, *, whole: bool = False) -> bool:
        """Solves one pool's programme, and returns whether its rules can be met."""
        start, end = self._step_offsets[pool : pool + 2].tolist()
        top, bottom = self._rule_offsets[pool : pool + 2].tolist()
        low, high = self._sides[:, top:bottom]
        if not (count := end - start):
            return bool(((low <= 0) & (high >= 0)).all())
        highs, starts = self._highs, self._matrix.indptr[start : end + 1]
        rows, data = (
            each[starts[0] : starts[-1]] for each in (self._matrix.indices, self._matrix.data)
        )
        sizes, by_column, least = (count, bottom - top, len(data)), 1, 1
        bounds, matrix = (
            (np.zeros(count), np.ones(count), low, high),
            (starts - starts[0], rows - top, data),
        )
        kinds = np.full(count, whole, np.int32)
        highs.passModel(
            *sizes, by_column, least, 0.0, self._costs[start:end], *bounds, *matrix, kinds
        )
        highs.setOptionValue("presolve", "on" if whole else "off")
        highs.setOptionValue("time_limit", highs.getRunTime() + self._seconds)
        highs.run()
        if (status := highs.getModelStatus().name) == "kOptimal":
            self._taken[start:end] = highs.getSolution().col_value
        elif status != "kInfeasible":
            raise OutOfTime
        return bool(status == "kOptimal")

    def answers(self) -> tuple[Ints, Mask]:
        """Returns the lines in minor units, and the pools for which they are whole and meet the
        rules."""
        taken = np.rint(self._taken)
        moves = np.bincount(self._lines, taken * self._steps, len(self._floors))
        minor = integers.add(self._floors, moves.astype(np.int64)) * self._signs
        in_part = integers.sums(np.abs(self._taken - taken) >= 1e-5, self._step_offsets)
        return minor, self._rules.met_by(minor) & (in_part == 0)
