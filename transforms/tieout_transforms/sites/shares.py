"""The `shares` site, which divides the total by the model's shares or a driver's values."""

from decimal import Decimal
from fractions import Fraction
from typing import ClassVar, Literal

import numpy as np

from tieout_transforms.exact import integers, numbers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints
from tieout_transforms.inputs.tables import PERCENT
from tieout_transforms.options import Positive
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import Note
from tieout_transforms.sites.site import Guarantee, Site

# Thirds written as floats or to six places must still count as adding up.
_SUM_TOLERANCE = Fraction(1, 10**5)


class Shares(Site):
    """Divides the total in proportion to the amounts: `x = b·y / Σy`.

    Attributes:
        sum_to: What the shares must add up to. With "off", a driver's percentages need not come to
            100.
    """

    sum_to: Positive | Literal["off"] | None = None

    guarantee: ClassVar[Guarantee] = "structural"
    reads: ClassVar[Literal["shares"]] = "shares"
    limits: ClassVar[frozenset[str]] = frozenset({"sum_to"})

    @property
    def required_sum(self) -> Decimal | None:
        return None if self.sum_to == "off" else self.sum_to

    def apply(self, pools: PoolBatch, amounts: Amounts) -> Amounts:
        shares, _ = self.weights_of(pools, amounts)
        pools.refuse(
            (pools.sums(shares) == 0) & (pools.totals_minor != 0) & ~pools.terms.trues_up,
            lambda p: (
                f"nothing to go by: its shares are all zero, and the pool is "
                f"{pools.format_minor(p, pools.totals_minor[p])}. Give at least one line a share."
            ),
        )
        return divide_total(pools, shares)

    def weights_of(self, pools: PoolBatch, amounts: Amounts) -> tuple[Ints, tuple[Note, ...]]:
        shares, _ = numbers.read_ratios(pools.rows["amount"], pools.offsets)
        pools.refuse_rows(
            shares < 0,
            lambda row: (
                f"has the negative share {pools.rows['amount'].iloc[row]}. Correct it, "
                "or allocate credits with a stack that reads amounts."
            ),
        )
        if self.required_sum is not None:
            _check_sums(PoolBatch.flat(pools.data.as_given, pools.chosen), self.required_sum)
        return shares, ()


def _check_sums(pools: PoolBatch, sum_to: Decimal) -> None:
    shares, scales = numbers.read_ratios(pools.rows["amount"], pools.offsets)
    wanted = Fraction(sum_to)
    found = [Fraction(int(a), int(b)) for a, b in zip(pools.sums(shares), scales, strict=True)]
    if wanted > 1:
        # 60% is read as 0.6, and sum_to = 100 speaks of the figures as they are written.
        written = pools.sums(PERCENT.of(pools.rows)) > 0
        found = [each * 100 if hit else each for each, hit in zip(found, written, strict=True)]
    off = np.array([abs(each - wanted) > wanted * _SUM_TOLERANCE for each in found], bool)
    pools.refuse(
        off & (pools.sizes > 0),
        lambda p: (
            f"its shares add up to {Decimal(found[p].numerator) / found[p].denominator:f}, "
            f"not {sum_to}. Look for a missing or doubled line."
        ),
    )


def divide_total(pools: PoolBatch, weights: Ints) -> Amounts:
    """Returns each pool's total, divided among its lines in proportion to `weights`."""
    nothing = Amounts.of(np.zeros(len(weights), np.int64), pools.offsets)
    totals = integers.multiply(pools.totals_minor, numbers.MICRO)
    return nothing.shifted(totals, weights, np.maximum(pools.sums(weights), 1))
