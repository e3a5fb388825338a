"""A period's exchange rates, as exact fractions."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys, numbers
from tieout_transforms.inputs.tables import place


@dataclass(frozen=True)
class Rate:
    value: Fraction
    """How much of the second currency one of the first buys."""
    rows: tuple[int, ...] = ()
    """The positions of the rows that give it: one, or two for a cross."""
    through: str | None = None
    """For a cross, the common currency."""


@dataclass(frozen=True)
class Rates:
    rows: pd.DataFrame

    def between(self, one: str, other: str) -> list[Rate]:
        """The rates of the best rank, one for each value. Anything but one is a fault.

        A direct row wins, then an inverse, and then a cross through one common currency.
        """
        if one == other:
            return [Rate(Fraction(1))]
        found = self._quoted(one, other) or [
            Rate(first.value * second.value, first.rows + second.rows, common)
            for common in sorted({code for pair in self._by_pair for code in pair} - {one, other})
            for first, second in product(self._quoted(one, common), self._quoted(common, other))
        ]
        return list({rate.value: rate for rate in reversed(found)}.values())[::-1]

    def places(self, rate: Rate) -> str:
        return " with ".join(place(self.rows, row) for row in rate.rows)

    def _quoted(self, one: str, other: str) -> list[Rate]:
        inverses = self._by_pair.get((other, one), [])
        return self._by_pair.get((one, other)) or [Rate(1 / r.value, r.rows) for r in inverses]

    @cached_property
    def _by_pair(self) -> Mapping[tuple[str, str], list[Rate]]:
        found: dict[tuple[str, str], list[Rate]] = {}
        codes = (pd.Series(keys.text(self.rows, side)).astype("str") for side in ("from", "to"))
        pairs, floats = list(zip(*(each.str.upper() for each in codes), strict=True)), self.floats
        for row in np.flatnonzero(np.isfinite(floats) & (floats > 0)).tolist():
            if all(isinstance(code, str) for code in pairs[row]):
                value = Fraction(Decimal(str(self.rows["rate"].iloc[row])))
                found.setdefault(pairs[row], []).append(Rate(value, (row,)))
        return found

    @property
    def floats(self) -> np.ndarray:
        return numbers.floats(self.rows["rate"])
