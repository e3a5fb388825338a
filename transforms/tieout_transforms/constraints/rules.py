"""Linear rules on a pool's rows: `low ≤ A·x ≤ high`, sparse and exact."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Floats, Index, Ints, Mask
from tieout_transforms.exact.keys import Sparse
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO

OPEN = NO_BOUND * MICRO
"""The side of a rule that has no bound."""


@dataclass(frozen=True)
class Rules:
    """Rule `r` has the coefficients `digits[offsets[r]:offsets[r + 1]] / scales[r]`."""

    offsets: Index
    columns: Index
    digits: Ints
    scales: Ints
    low_micro: Ints
    high_micro: Ints
    name: Callable[[int], str]
    """A rule's name for a sentence."""

    @classmethod
    def of(
        cls, matrix: Sparse, low_minor: Ints, high_minor: Ints, name: Callable[[int], str]
    ) -> Self:
        """Rules from a sparse matrix of whole coefficients."""
        return cls(
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int64),
            matrix.data.astype(np.int64),
            np.ones(matrix.shape[0], np.int64),
            integers.multiply(low_minor, MICRO),
            integers.multiply(high_minor, MICRO),
            name,
        )

    @classmethod
    def stacked(cls, parts: Sequence["Rules"]) -> Self:
        starts = np.cumsum([0, *map(len, parts)]).tolist()

        def name(rule: int) -> str:
            part = bisect_right(starts, rule) - 1
            return parts[part].name(rule - starts[part])

        def column(field: str) -> Ints:
            return np.concatenate([getattr(part, field) for part in parts])

        sizes = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        fields = ("columns", "digits", "scales", "low_micro", "high_micro")
        columns, digits, scales, low, high = map(column, fields)
        return cls(np.cumsum(sizes), columns, digits, scales, low, high, name)

    def __len__(self) -> int:
        return len(self.scales)

    def only(self, chosen: Mask) -> Self:
        kept = np.flatnonzero(chosen)
        sizes = np.diff(self.offsets)[kept]
        entries = integers.runs(self.offsets[kept], sizes)
        return type(self)(
            np.concatenate([[0], np.cumsum(sizes)]),
            self.columns[entries],
            self.digits[entries],
            self.scales[kept],
            integers.narrow(self.low_micro[kept]),
            integers.narrow(self.high_micro[kept]),
            lambda rule: self.name(int(kept[rule])),
        )

    @cached_property
    def equal(self) -> Mask:
        """Which rules are identities, not caps or floors."""
        return np.asarray(self.low_micro == self.high_micro)

    @cached_property
    def in_cents(self) -> Mask:
        """Which rules have only the coefficients 1 and −1, and so must hold after rounding."""
        others = np.abs(self.digits) != np.repeat(self.scales, np.diff(self.offsets))
        return np.asarray(integers.sums(others, self.offsets) == 0)

    @cached_property
    def noise_micro(self) -> Floats:
        """How far each rule can be put out by recording its rows to a millionth."""
        return _ratio(integers.sums(np.abs(self.digits), self.offsets), self.scales) / 2 + 1

    def matrix(self, width: int) -> Sparse:
        """The coefficients as floats."""
        data = _ratio(self.digits, np.repeat(self.scales, np.diff(self.offsets)))
        return scipy.sparse.csr_array((data, self.columns, self.offsets), (len(self), width))

    def values(self, amounts: Ints) -> Ints:
        """Each rule's left side, to the nearest unit of `amounts`."""
        return integers.divide_rounding(self._scaled(amounts), self.scales)

    def room(self, micro: Ints) -> tuple[Floats, Floats]:
        """The least and the most that each left side may move by, found exactly."""
        scaled = self._scaled(micro)
        low, high = (
            _ratio(integers.subtract(integers.multiply(side, self.scales), scaled), self.scales)
            for side in (self.low_micro, self.high_micro)
        )
        return (
            np.where(self.low_micro == -OPEN, -np.inf, low),
            np.where(self.high_micro == OPEN, np.inf, high),
        )

    def breaches(self, micro: Ints) -> Floats:
        """How far each rule is from holding."""
        low, high = self.room(micro)
        return np.asarray(np.maximum(np.maximum(low, -high), 0))

    def _scaled(self, amounts: Ints) -> Ints:
        return integers.sums(integers.multiply(self.digits, amounts[self.columns]), self.offsets)


def _ratio(numerators: Ints, denominators: Ints) -> Floats:
    return np.asarray(numerators / denominators, np.float64)
