"""What a computed driver was made of for one line: a blend's parts, periods and balances."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd

from tieout.explain.posted_pool import PostedPool
from tieout.ledger.driver_use import as_figure, blend_parts
from tieout_transforms.exact import keys
from tieout_transforms.exact.records import Row, records
from tieout_transforms.inputs.roles import DRIVER_PARTS
from tieout_transforms.inputs.tables import MERGED, ROW_NUMBER, SOURCE_FILE


@dataclass(frozen=True)
class BlendPart:
    """One driver of a blend, with the line's value of it."""

    driver: str
    label: str
    weight: Decimal
    value: Decimal
    whole: Decimal
    place: str | None
    """The file and row of the value, unless that was added up from `DriverRow`s or is lacking."""


@dataclass(frozen=True)
class DriverRow:
    """One figure that was added into a driver: a period's row, or an account's movement."""

    driver: str
    period: str
    account: str | None
    amount: Decimal
    currency: str | None
    rate: Decimal | None
    value: Decimal
    """The amount, converted to the project's currency if it is in another."""
    file: str
    row: int


def parts_of_blend(pool: PostedPool, position: int) -> list[BlendPart]:
    if not isinstance(pool.stack.driver, dict):
        return []
    dimensions = pool.data.dimensions
    drivers = pool.data.inputs.rows("drivers", dimensions)
    rows = blend_parts(pool.stack, drivers, pool.rows, dimensions)
    own = {row["driver"]: row for row in records(_of_line(pool, position, rows))}

    def part(first: Row) -> BlendPart:
        row = own.get(first["driver"], {"value": 0.0})
        has_row = SOURCE_FILE in row and not row.get("periods")
        place = (
            f"{row[SOURCE_FILE]}, {row.get(MERGED) or f'row {row[ROW_NUMBER]}'}"
            if has_row
            else None
        )
        value = as_figure(row["value"])
        return BlendPart(
            first["driver"], first["label"], first["weight"], value, first["whole"], place
        )

    return list(map(part, records(rows.drop_duplicates("driver"))))


def rows_behind_driver(pool: PostedPool, position: int) -> list[DriverRow]:
    table, driver = pool.data.inputs.tables.get(DRIVER_PARTS), pool.stack.driver
    if table is None or driver is None:
        return []
    rows = table.rows[
        keys.is_in(table.rows["driver"], [driver] if isinstance(driver, str) else driver)
    ]
    return [
        DriverRow(
            row["driver"],
            row["period"],
            row.get("account"),
            as_figure(row["amount" if row.get("account") else "value"]),
            row.get("currency") if row.get("account") else None,
            as_figure(row["rate"])
            if isinstance(row.get("rate"), Fraction) and row["rate"] != 1
            else None,
            as_figure(row["value"]),
            row[SOURCE_FILE],
            row[ROW_NUMBER],
        )
        for row in records(_of_line(pool, position, rows))
    ]


def _of_line(pool: PostedPool, position: int, rows: pd.DataFrame) -> pd.DataFrame:
    line = keys.lookup(rows, pool.rows.iloc[[position]], pool.data.dimensions)
    return rows.iloc[np.flatnonzero(line == 0)]
