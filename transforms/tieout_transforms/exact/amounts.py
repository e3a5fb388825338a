"""Exact amounts between the model and rounding."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Floats, Index, Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.problems import Note


@dataclass(frozen=True)
class Amounts:
    """The exact amounts of some pools' lines, between the model and rounding.

    Row `i` of pool `p` is `micro[i] + rest[i] / denominators[p]` millionths of a minor unit. The
    whole part is kept apart from the fraction so that both usually fit in int64.
    """

    micro: Ints
    rest: Ints
    """At least zero, and less than the pool's denominator."""
    denominators: Ints
    offsets: Index
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(cls, micro: Ints, offsets: Index, notes: tuple[Note, ...] = ()) -> Self:
        ones = np.ones(len(offsets) - 1, np.int64)
        return cls(micro, np.zeros(len(micro), np.int64), ones, offsets, notes)

    def numerators(self) -> Ints:
        """Returns each row times its pool's denominator."""
        if self._whole:
            return self.micro
        return integers.add(integers.multiply(self.micro, self._row_denominators), self.rest)

    def recorded(self) -> Ints:
        """Returns each row to the nearest millionth of a minor unit."""
        if self._whole:
            return self.micro
        up = integers.rounds_up(self.micro, self.rest, self._row_denominators)
        return integers.add(self.micro, up.astype(np.int64))

    def recorded_sums(self) -> Ints:
        """Returns each pool's sum to the nearest millionth of a minor unit."""
        return integers.divide_rounding(self.pool_numerators(), self.denominators)

    def minor(self) -> Floats:
        """Returns each row in minor units as a float, for a site that works in floats."""
        return np.asarray(self.recorded().astype(np.float64) / MICRO)

    def pool_numerators(self) -> Ints:
        """Returns each pool's sum times its denominator."""
        whole = integers.multiply(integers.sums(self.micro, self.offsets), self.denominators)
        return integers.add(whole, integers.sums(self.rest, self.offsets))

    def gaps(self, totals_minor: Ints) -> Ints:
        """Returns how far each pool is short of its total, in the form that `shifted` takes.

        Args:
            totals_minor: Each pool's total in minor units, usually `pools.totals_minor`.

        Returns:
            Each pool's total less its sum, in millionths, times the pool's denominator.
        """
        totals = integers.multiply(integers.multiply(totals_minor, MICRO), self.denominators)
        return integers.subtract(totals, self.pool_numerators())

    def shifted(self, gaps: Ints, weights: Ints, divisors: Ints) -> Self:
        """Adds `gap · weight / divisor` to each row, exactly.

        Args:
            gaps: For each pool, the amount to share out, as `gaps` returns it.
            weights: A whole number for each row.
            divisors: A positive whole number for each pool. The pool ties if it is the sum of the
                pool's weights.

        Returns:
            The new amounts.
        """
        sizes = np.diff(self.offsets)
        row_divisors = np.repeat(divisors, sizes)
        step, rest = integers.multiply_divide(np.repeat(gaps, sizes), weights, row_divisors)
        if not self._whole:
            step, carried = integers.divide(integers.add(step, self.rest), self._row_denominators)
            rest = integers.add(integers.multiply(carried, row_divisors), rest)
        denominators = integers.multiply(self.denominators, divisors)
        return type(self)(integers.add(self.micro, step), rest, denominators, self.offsets)

    def adjusted(self, minor: Floats) -> Self:
        """Adds a float to each row, rounded to a millionth of a minor unit.

        Args:
            minor: The adjustment of each row, in minor units.

        Returns:
            The new amounts.
        """
        return replace(self, micro=integers.add(self.micro, integers.nearest(minor * MICRO)))

    @property
    def _whole(self) -> bool:
        return bool((self.denominators == 1).all())

    @property
    def _row_denominators(self) -> Ints:
        return np.repeat(self.denominators, np.diff(self.offsets))
