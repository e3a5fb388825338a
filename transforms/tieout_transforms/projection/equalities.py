"""Weighted least squares under sparse equalities, with no n×n matrix."""

from dataclasses import dataclass

import numpy as np
import scipy

from tieout_transforms.exact.integers import Floats
from tieout_transforms.exact.keys import Sparse

# Redundant identities make A·W·A' singular. A ridge this small lets it be factored all the same,
# and refinement then removes the ridge's effect.
_RIDGE = 1e-13


@dataclass(frozen=True)
class Metric:
    """`W = diag(diagonal) + factor·factor'`. A row whose diagonal is zero cannot move."""

    diagonal: Floats
    factor: Floats

    @classmethod
    def of(cls, diagonal: Floats) -> "Metric":
        return cls(diagonal, np.zeros((len(diagonal), 0)))

    def times(self, vector: Floats) -> Floats:
        return self.diagonal * vector + self.factor @ (self.factor.T @ vector)


class Equalities:
    """Solves `δ = W·A'·λ` with `(A·W·A' + softness·I)·λ = gap`.

    The diagonal part of W is factored sparsely, and the rest enters by Woodbury's identity.
    """

    def __init__(self, matrix: Sparse, metric: Metric, softness: float = 0.0) -> None:
        self._matrix, self._metric, self._softness = matrix, metric, softness
        self.stiffness: Floats = matrix.power(2) @ metric.diagonal + softness
        """How far a rule's own multiplier moves it."""
        # Eliminating small rules first leaves a tree with no fill.
        movable = np.flatnonzero(self.stiffness > 0)
        self._order = movable[np.argsort(np.diff(matrix.indptr)[movable], kind="stable")]
        if not len(movable):
            return
        self._scale = 1 / np.sqrt(self.stiffness[self._order])
        scaled = scipy.sparse.diags_array(self._scale) @ matrix[self._order]
        normal = scaled @ scipy.sparse.diags_array(metric.diagonal) @ scaled.T
        normal += scipy.sparse.diags_array(softness * self._scale**2 + _RIDGE)
        self._factors = scipy.sparse.linalg.splu(
            normal.tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
        self._low_rank = scaled @ metric.factor
        self._solved = self._factors.solve(self._low_rank)
        self._core = np.eye(metric.factor.shape[1]) + self._low_rank.T @ self._solved

    def solve(self, gap: Floats, start: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """The adjustment δ, the multipliers λ (those nearest `start`), and the gap left open."""
        multipliers = np.zeros(len(gap)) if start is None else start
        adjustment = self._metric.times(self._matrix.T @ multipliers)
        left = gap - self._matrix @ adjustment - self._softness * multipliers
        if not len(self._order):
            return adjustment, multipliers, left
        size = np.inf
        for _ in range(200):
            scaled = self._scale * left[self._order]
            if not 0 < np.linalg.norm(scaled) < 0.98 * size:
                break
            size = float(np.linalg.norm(scaled))
            plain = self._factors.solve(scaled)
            plain -= self._solved @ np.linalg.solve(self._core, self._low_rank.T @ plain)
            step = np.zeros(len(gap))
            step[self._order] = self._scale * plain
            multipliers = multipliers + step
            adjustment = adjustment + self._metric.times(self._matrix.T @ step)
            left = gap - self._matrix @ adjustment - self._softness * multipliers
            # Rounding error is not worth chasing, and chasing it would inflate the multipliers.
            if np.abs(left).max() <= 1e-15 * (np.abs(gap).max() + np.abs(adjustment).sum()):
                break
        return adjustment, multipliers, left
