"""Works out what each driver-based pool was divided by, from the rows that its close read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd

from tieout.ledger.record import RecordedStack
from tieout.ledger.trial_balance import to_units_and_decimals
from tieout_transforms.exact import integers, keys, money, numbers
from tieout_transforms.exact.records import records
from tieout_transforms.inputs.tables import DRIVER
from tieout_transforms.inputs.year_so_far import ONLY_TRUED_UP
from tieout_transforms.journal_schema import of_kind


@dataclass(frozen=True)
class DriverUse:
    """The driver that one pool was divided by."""

    driver: str
    label: str
    as_of: str | None
    """The period of the driver's rows, or None for a table without periods."""
    divided_by: Decimal
    """The sum of the rows that the pool took, after its filters and any lines left out."""
    rows: int
    table_sum: Decimal
    table_rows: int
    window: str | None = None
    """For a driver that is added up over a window, its first and last period."""

    @property
    def words(self) -> str:
        """A description, as in "1,694 heads, as of 2026-11"."""
        if not self.table_rows:
            return f"the year's {self.label}"
        dated = f", in {self.window}" if self.window else f", as of {self.as_of}" * bool(self.as_of)
        return f"{quantity(self.divided_by)} {self.label}{dated}"


def driver_uses(lines: pd.DataFrame, drivers: pd.DataFrame) -> dict[str, DriverUse]:
    """Returns each pool's use of its driver.

    `lines` are the allocations that a cascade did not leave out.
    """
    lines = lines[~DRIVER.of(lines).isna()]
    if not len(lines):
        return {}
    taken = sums_of(lines, "pool", "amount")
    added = Counter(lines["pool"][ONLY_TRUED_UP.of(lines)])
    # In an adjustment period, a true-up has lines and no rows of its driver.
    tables = sums_of(drivers, "driver", "value") if len(drivers) else {}
    about = (
        {row["driver"]: row for row in records(drivers.drop_duplicates("driver"))} if tables else {}
    )
    found = {}
    for pool, name in lines[["pool", DRIVER]].drop_duplicates("pool").itertuples(index=False):
        row, (whole, count) = about.get(name, {}), taken[pool]
        found[pool] = DriverUse(
            name,
            row.get("label", name),
            row.get("period"),
            whole,
            count - added[pool],
            *tables.get(name, (Decimal(0), 0)),
            row.get("periods"),
        )
    return found


def sums_of(rows: pd.DataFrame, by: str, column: str) -> dict[str, tuple[Decimal, int]]:
    """Returns the sum of a column and the number of rows, for each value of `by`.

    A sum is exact, unless it is of a blend's or a converted driver's fractions.
    """
    groups, names = pd.factorize(rows[by])
    digits, (scale,) = numbers.read_ratios(rows[column], np.array([0, len(rows)]))
    sums = integers.sums_by(digits, groups, len(names)).tolist()
    return {
        name: (as_figure(Fraction(total, int(scale))), count)
        for name, total, count in zip(names, sums, np.bincount(groups).tolist(), strict=True)
    }


def as_figure(number: Decimal | Fraction | float) -> Decimal:
    """Returns a driver's value for showing. A fraction that has no end is cut to six decimals."""
    if not isinstance(number, Fraction):
        return Decimal(str(number))
    ends = 10**60 % number.denominator == 0
    return numbers.as_decimal(number if ends else round(number, 6))


def quantity(number: Decimal | Fraction | float) -> str:
    return money.format_minor(*to_units_and_decimals(as_figure(number), 0))


def blend_parts(
    stack: RecordedStack, drivers: pd.DataFrame, lines: pd.DataFrame, dimensions: Sequence[str]
) -> pd.DataFrame:
    """Returns the rows of the drivers that a stack blends, for the units among one pool's `lines`.

    Each has its driver's `weight`, and the `whole` of that driver's rows.
    """
    weights = stack.driver if isinstance(stack.driver, dict) else {}
    charged = lines[of_kind(lines, "allocation")]
    rows = drivers[
        keys.is_in(drivers["driver"], weights) & (keys.lookup(drivers, charged, dimensions) >= 0)
    ]
    sums, names = sums_of(rows, "driver", "value"), rows["driver"].tolist()
    figures = [(weights[name], sums[name][0]) for name in names]
    return rows.join(pd.DataFrame(figures, rows.index, ["weight", "whole"], dtype=object))


def price_text(price: Decimal, exponent: int) -> str:
    """Formats a price with its currency's decimals, or with more if it has them."""
    return money.format_minor(*to_units_and_decimals(price, exponent))
