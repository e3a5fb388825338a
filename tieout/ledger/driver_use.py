"""What each pool that goes by a driver was divided by, from the rows that its close read."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from tieout.ledger.trial_balance import in_units, major
from tieout_transforms.exact import integers, money, numbers
from tieout_transforms.inputs.tables import DRIVER


@dataclass(frozen=True)
class DriverUse:
    driver: str
    label: str
    as_of: str | None
    """None for a table without periods."""
    divided_by: Decimal
    """The sum of the rows that the pool took, after its filters and any lines left out."""
    rows: int
    table_sum: Decimal
    table_rows: int

    @property
    def words(self) -> str:
        """As in "1,694 heads, as of 2026-11"."""
        dated = f", as of {self.as_of}" if self.as_of else ""
        return f"{quantity(self.divided_by)} {self.label}{dated}"


def driver_uses(lines: pd.DataFrame, drivers: pd.DataFrame) -> dict[str, DriverUse]:
    """By pool. `lines` are rows of the allocations, without those that a cascade left out."""
    lines = lines[~DRIVER.of(lines).isna()]
    if not len(lines):
        return {}
    tables, taken = sums_of(drivers, "driver", "value"), sums_of(lines, "pool", "amount")
    about = {row["driver"]: row for row in drivers.drop_duplicates("driver").to_dict("records")}
    found = {}
    for pool, name in lines[["pool", DRIVER]].drop_duplicates("pool").itertuples(index=False):
        label, period = about[name]["label"], about[name].get("period")
        as_of = period if isinstance(period, str) else None
        found[pool] = DriverUse(name, label, as_of, *taken[pool], *tables[name])
    return found


def sums_of(rows: pd.DataFrame, by: str, column: str) -> dict[str, tuple[Decimal, int]]:
    """For each value of `by`, the sum of a column as `shares` reads it, and the count of rows."""
    groups, names = pd.factorize(rows[by])
    digits, scales = numbers.read_ratios(rows[column], np.array([0, len(rows)]))
    sums, decimals = integers.sums_by(digits, groups, len(names)), len(str(scales[0])) - 1
    return {
        name: (major(total, decimals), count)
        for name, total, count in zip(names, sums, np.bincount(groups).tolist(), strict=True)
    }


def quantity(number: Decimal) -> str:
    return money.format_minor(*in_units(number, 0))
