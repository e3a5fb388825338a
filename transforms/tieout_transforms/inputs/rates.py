"""A period's exchange rates, as exact fractions."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.tables import row_location

_AGREEING = Fraction(101, 100)
_EXACT = Context(prec=100)


@dataclass(frozen=True)
class Rate:
    value: Fraction
    """How much of the second currency one of the first buys."""
    rows: tuple[int, ...] = ()
    """The positions of the rows that give it: one, or two for a cross."""
    through: str | None = None
    """The common currency of a cross rate."""


@dataclass(frozen=True)
class Rates:
    rows: pd.DataFrame

    def between(self, one: str, other: str) -> list[Rate]:
        """Returns the distinct rates from one currency to another.

        There should be exactly one.

        Direct rows are preferred, then inverses, and then cross rates through one common currency.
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
        """Returns the files and rows that a rate comes from, for a message."""
        return " with ".join(row_location(self.rows, row) for row in rate.rows)

    def written(self, row: int) -> Decimal:
        return Decimal(str(self.rows["rate"].iloc[row])).normalize(_EXACT)

    def per(self, row: int) -> Decimal:
        """Returns how many of `from` buy the row's rate."""
        given = self.rows["per"].iloc[row] if "per" in self.rows else None
        return Decimal(1) if pd.isna(given) else Decimal(str(given)).normalize(_EXACT)

    def contradicting(self, row: int) -> list[int]:
        """Returns the rows for the opposite pair that disagree with this one by over 1%, beyond
        rounding."""
        one, other = (str(self.rows[side].iloc[row]).upper() for side in ("from", "to"))
        opposite = (each.rows[0] for each in self._by_pair.get((other, one), []))
        return [
            each
            for each in opposite
            if self._bound(row, -1) * self._bound(each, -1) > _AGREEING
            or self._bound(row, 1) * self._bound(each, 1) < 1 / _AGREEING
        ]

    def _bound(self, row: int, side: int) -> Fraction:
        """Returns the least or the most that a row's rate may have been before it was rounded."""
        written = self.written(row)
        last_digit = Fraction(10) ** min(int(written.as_tuple().exponent), 0)
        return (Fraction(written) + side * last_digit / 2) / Fraction(self.per(row))

    def _quoted(self, one: str, other: str) -> list[Rate]:
        inverses = self._by_pair.get((other, one), [])
        return self._by_pair.get((one, other)) or [Rate(1 / r.value, r.rows) for r in inverses]

    @cached_property
    def _by_pair(self) -> Mapping[tuple[str, str], list[Rate]]:
        found: dict[tuple[str, str], list[Rate]] = {}
        codes = (pd.Series(keys.text(self.rows, side)).astype("str") for side in ("from", "to"))
        pairs = list(zip(*(each.str.upper() for each in codes), strict=True))
        for row in np.flatnonzero(self.usable).tolist():
            if all(isinstance(code, str) for code in pairs[row]):
                value = Fraction(self.written(row)) / Fraction(self.per(row))
                found.setdefault(pairs[row], []).append(Rate(value, (row,)))
        return found

    @property
    def usable(self) -> Mask:
        """Which rows have a positive rate, and a positive `per` if they have one."""
        rates = numbers.floats(self.rows["rate"])
        per = numbers.floats(self.rows["per"]) if "per" in self.rows else np.ones(len(rates))
        return np.asarray(np.isfinite(rates) & (rates > 0) & ~(per <= 0) & ~np.isinf(per))
