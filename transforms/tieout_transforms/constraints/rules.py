"""Linear rules on the rows of some pools: `low ≤ A·x ≤ high`, sparse and exact."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Floats, Index, Ints, Mask, Runs
from tieout_transforms.exact.keys import Sparse
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO

_PER_RULE = ("scales", "low_micro", "high_micro", "has_low", "has_high", "pool")


@dataclass(frozen=True)
class Rules(Runs):
    """A sparse set of linear constraints.

    Rule `r` has the coefficients `digits[offsets[r]:offsets[r + 1]] / scales[r]`.
    """

    offsets: Index
    columns: Index
    digits: Ints
    scales: Ints
    low_micro: Ints
    high_micro: Ints
    has_low: Mask
    has_high: Mask
    """A side that has no bound is stored as zero."""
    pool: Index
    """Each rule's pool. A rule names rows of that pool only."""
    pool_offsets: Index
    """Pool `p` has the columns from `pool_offsets[p]` up to `pool_offsets[p + 1]`."""
    name: Callable[[int], str]
    """Gives a rule's name, for a message."""

    @classmethod
    def of(
        cls,
        matrix: Sparse,
        sides_minor: tuple[Ints, Ints],
        pool: Index,
        pool_offsets: Index,
        name: Callable[[int], str],
    ) -> Self:
        """Builds rules from a sparse matrix of whole coefficients.

        A missing side is ±`NO_BOUND`.
        """
        low, high = sides_minor
        has_low, has_high = low != -NO_BOUND, high != NO_BOUND
        return cls(
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int64),
            matrix.data.astype(np.int64),
            np.ones(matrix.shape[0], np.int64),
            integers.multiply(low * has_low, MICRO),
            integers.multiply(high * has_high, MICRO),
            has_low,
            has_high,
            pool,
            pool_offsets,
            name,
        )

    @classmethod
    def totals(cls, minor: Ints, pool_offsets: Index) -> Self:
        """Returns a rule for each pool: that all of its columns add up to its figure."""
        columns = np.arange(pool_offsets[-1])
        matrix = scipy.sparse.csr_array(
            (np.ones_like(columns), columns, pool_offsets), (len(minor), len(columns))
        )
        pools = np.arange(len(minor))
        return cls.of(matrix, (minor, minor), pools, pool_offsets, lambda _: "the pool's total")

    @classmethod
    def stacked(cls, parts: Sequence["Rules"]) -> Self:
        """Concatenates sets of rules that are on the same columns."""
        starts = np.cumsum([0, *map(len, parts)]).tolist()

        def name(rule: int) -> str:
            part = bisect_right(starts, rule) - 1
            return parts[part].name(rule - starts[part])

        joined = {
            field: np.concatenate([getattr(part, field) for part in parts])
            for field in ("columns", "digits", *_PER_RULE)
        }
        offsets = integers.offsets_from(np.concatenate([part.sizes for part in parts]))
        return cls(offsets, pool_offsets=parts[0].pool_offsets, name=name, **joined)

    def __len__(self) -> int:
        return len(self.scales)

    def between(self, low: Ints, high: Ints) -> Self:
        """Returns the same left sides with new lower and upper bounds, in millionths."""
        both = np.ones(len(self), bool)
        return replace(self, low_micro=low, high_micro=high, has_low=both, has_high=both)

    def only(self, chosen: Mask) -> Self:
        if chosen.all():
            return self
        kept = np.flatnonzero(chosen)
        entries = integers.run_positions(self.offsets[kept], self.sizes[kept])
        return replace(
            self,
            offsets=integers.offsets_from(self.sizes[kept]),
            columns=self.columns[entries],
            digits=self.digits[entries],
            name=lambda rule: self.name(int(kept[rule])),
            **{field: getattr(self, field)[kept] for field in _PER_RULE},
        )

    def of_pools(self, pools: Index) -> tuple[Self, Index]:
        """Returns the rules of some pools, renumbered from zero, and those pools' present columns.

        `pools` must be ascending.
        """
        position = np.full(self.pool_count, -1)
        position[pools] = np.arange(len(pools))
        starts = self.pool_offsets[pools]
        widths = self.pool_offsets[pools + 1] - starts
        rules, offsets = self.only(position[self.pool] >= 0), integers.offsets_from(widths)
        pool = position[rules.pool]
        columns = rules.columns - np.repeat((starts - offsets[:-1])[pool], rules.sizes)
        rules = replace(rules, columns=columns, pool=pool, pool_offsets=offsets)
        return rules, integers.run_positions(starts, widths)

    @property
    def pool_count(self) -> int:
        return len(self.pool_offsets) - 1

    def pools_with(self, rules: Mask | Index) -> Mask:
        """Returns which pools have any of these rules."""
        return np.bincount(self.pool[rules], minlength=self.pool_count) > 0

    @cached_property
    def equal(self) -> Mask:
        """Which rules are identities, not caps or floors."""
        return np.asarray((self.low_micro == self.high_micro) & self.has_low & self.has_high)

    @cached_property
    def in_cents(self) -> Mask:
        """Which rules have only the coefficients 1 and −1, and so must hold after rounding."""
        others = np.abs(self.digits) != np.repeat(self.scales, self.sizes)
        return np.asarray(integers.sums(others, self.offsets) == 0)

    @cached_property
    def noise_micro(self) -> Floats:
        """How far each rule can be put out by recording its rows to a millionth."""
        return _ratio(integers.sums(np.abs(self.digits), self.offsets), self.scales) / 2 + 1

    def matrix(self) -> Sparse:
        """Returns the coefficients as floats."""
        data = _ratio(self.digits, np.repeat(self.scales, self.sizes))
        shape = (len(self), self.pool_offsets[-1])
        return scipy.sparse.csr_array((data, self.columns, self.offsets), shape)

    def values(self, amounts: Ints) -> Ints:
        """Returns each rule's left side, to the nearest unit of `amounts`."""
        return integers.divide_rounding(self._scaled(amounts), self.scales)

    def inside(self, values_micro: Ints) -> Ints:
        """Returns each value clipped to its rule's bounds."""
        low = np.where(self.has_low, self.low_micro, values_micro)
        raised = np.maximum(values_micro, low)
        return np.asarray(np.minimum(raised, np.where(self.has_high, self.high_micro, raised)))

    def met_by(self, minor: Ints) -> Mask:
        """Returns, for each pool, whether its rounded lines meet every rule exactly."""
        values = self.values(integers.multiply(minor, MICRO))
        return ~self.pools_with(values != self.inside(values))

    def room(self, micro: Ints) -> tuple[Floats, Floats]:
        """Returns the least and the most that each left side may move by, found exactly."""
        scaled = self._scaled(micro)
        low, high = (
            _ratio(integers.subtract(integers.multiply(side, self.scales), scaled), self.scales)
            for side in (self.low_micro, self.high_micro)
        )
        return np.where(self.has_low, low, -np.inf), np.where(self.has_high, high, np.inf)

    def breaches(self, micro: Ints) -> Floats:
        """Returns how far each rule is from holding."""
        low, high = self.room(micro)
        return np.asarray(np.maximum(np.maximum(low, -high), 0))

    def _scaled(self, amounts: Ints) -> Ints:
        return integers.sums(integers.multiply(self.digits, amounts[self.columns]), self.offsets)


def _ratio(numerators: Ints, denominators: Ints) -> Floats:
    """Returns the nearest float to each quotient, however large the numbers beside it are."""
    if (denominators == 1).all():
        return numerators.astype(np.float64)
    if max(integers.max_abs(numerators), integers.max_abs(denominators)) > 2**53:
        numerators = numerators.astype(object)
    return np.asarray(numerators / denominators, np.float64)
