"""Weighted least squares under sparse equalities, for many pools at once, with no n×n matrix.

A pool's floats come out the same to the last bit whichever pools are beside it: every sum and
every decision to stop is the pool's own.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Floats, Index

# Redundant identities make A·W·A' singular. A ridge this small lets it be factored all the same,
# and refinement then removes the ridge's effect.
_RIDGE = 1e-13


@dataclass(frozen=True)
class Metric:
    """The weights `W = diag(diagonal) + factor·factor'`.

    A row whose diagonal is zero cannot move.
    """

    diagonal: Floats
    factor: Floats
    """The low-rank part, which has columns only for a pool that is solved alone."""

    @classmethod
    def of(cls, diagonal: Floats) -> "Metric":
        return cls(diagonal, np.zeros((len(diagonal), 0)))

    def only(self, rows: Index) -> "Metric":
        return Metric(self.diagonal[rows], self.factor[rows])

    def times(self, vector: Floats) -> Floats:
        product = self.diagonal * vector
        return product + self.factor @ (self.factor.T @ vector) if self.factor.size else product


class Equalities:
    """Solves `δ = W·A'·λ` with `(A·W·A' + softness·I)·λ = gap`.

    The diagonal part of W is factored sparsely, and the rest enters by Woodbury's identity.
    """

    def __init__(self, rules: Rules, metric: Metric, softness: float = 0.0) -> None:
        self.rules, self._metric, self._softness = rules, metric, softness
        self.matrix = matrix = rules.matrix()
        self._transposed = matrix.T
        self.stiffness: Floats = matrix.power(2) @ metric.diagonal + softness
        """How far a rule's own multiplier moves it."""
        movable = np.flatnonzero(self.stiffness > 0)
        # Eliminating small rules first leaves a tree with no fill. With a pool's rules together,
        # SuperLU starts a new panel at each pool, and so treats it as it would alone.
        place = rules.pool * (rules.sizes.max(initial=0) + 1) + rules.sizes
        self._order = movable[keys.sort_order(place[movable])]
        self._scale = 1 / np.sqrt(self.stiffness[self._order])
        if not len(movable):
            return
        scaled = matrix[self._order]
        scaled.data *= np.repeat(self._scale, np.diff(scaled.indptr))
        weighted = scaled.copy()
        weighted.data *= metric.diagonal[weighted.indices]
        normal = (weighted @ scaled.T).tocsc()
        normal.setdiag(normal.diagonal() + (softness * self._scale**2 + _RIDGE))
        self._factors = scipy.sparse.linalg.splu(
            normal, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
        self._low_rank = scaled @ metric.factor
        self._solved = self._factors.solve(self._low_rank)
        self._core = np.eye(metric.factor.shape[1]) + self._low_rank.T @ self._solved

    def solve(self, gap: Floats, start: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """Returns the adjustment δ, the multipliers λ (those nearest `start`), and the gap left
        open."""
        pool, count = self.rules.pool, self.rules.pool_count
        ordered_pool = pool[self._order]
        column_pool = integers.run_of(self.rules.pool_offsets)
        multipliers = np.zeros(len(gap)) if start is None else start
        adjustment = self._metric.times(self._transposed @ multipliers)
        left = gap - self.matrix @ adjustment - self._softness * multipliers
        widest = np.zeros(count)
        np.maximum.at(widest, pool, np.abs(gap))
        size, going = np.full(count, np.inf), np.ones(count, bool)
        for _ in range(200):
            scaled = self._scale * left[self._order]
            before, size = size, np.sqrt(np.bincount(ordered_pool, scaled**2, count))
            going &= (size > 0) & (size < 0.98 * before)
            if not going.any():
                break
            plain = self._factors.solve(scaled * going[ordered_pool])
            if self._core.size:
                plain -= self._solved @ np.linalg.solve(self._core, self._low_rank.T @ plain)
            step = np.zeros(len(gap))
            step[self._order] = self._scale * plain
            multipliers = multipliers + step
            adjustment += self._metric.times(self._transposed @ step)
            left = gap - self.matrix @ adjustment - self._softness * multipliers
            # Rounding error is not worth chasing, and chasing it would inflate the multipliers.
            noise = 1e-15 * (widest + np.bincount(column_pool, np.abs(adjustment), count))
            going &= self.rules.pools_with(np.abs(left) > noise[pool])
        return adjustment, multipliers, left
