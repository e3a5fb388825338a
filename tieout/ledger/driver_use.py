"""Works out what each driver-based pool was divided by, from the rows that its close read."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from tieout.ledger.trial_balance import to_major_units, to_units_and_decimals
from tieout_transforms.exact import integers, money, numbers
from tieout_transforms.inputs.tables import DRIVER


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

    @property
    def words(self) -> str:
        """A description, as in "1,694 heads, as of 2026-11"."""
        dated = f", as of {self.as_of}" if self.as_of else ""
        return f"{quantity(self.divided_by)} {self.label}{dated}"


def driver_uses(lines: pd.DataFrame, drivers: pd.DataFrame) -> dict[str, DriverUse]:
    """Returns each pool's use of its driver.

    `lines` are the allocations that a cascade did not leave out.
    """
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
    """Returns the exact sum of a column and the number of rows, for each value of `by`."""
    groups, names = pd.factorize(rows[by])
    digits, scales = numbers.read_ratios(rows[column], np.array([0, len(rows)]))
    sums, decimals = integers.sums_by(digits, groups, len(names)), len(str(scales[0])) - 1
    return {
        name: (to_major_units(total, decimals), count)
        for name, total, count in zip(names, sums, np.bincount(groups).tolist(), strict=True)
    }


def quantity(number: Decimal) -> str:
    return money.format_minor(*to_units_and_decimals(number, 0))
