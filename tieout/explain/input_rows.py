"""The input row behind a line, as the ledger kept it."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import pandas as pd

from tieout.explain.posted_pool import PostedPool
from tieout.ledger.driver_use import as_figure, sums_of
from tieout.ledger.trial_balance import file_hash_of
from tieout_transforms.inputs.tables import CLOSING, MERGED, OPENING, ROW_NUMBER, SOURCE_FILE

_READINGS = {
    "money": "amount",
    "shares": "driver",
    "logits": "logit",
    "particular": "particular solution",
    None: "input",
}


@dataclass(frozen=True)
class InputRow:
    file: str
    row: int
    sha256: str | None
    values: dict[str, str]
    """The row's cells that are not keys or empty, by column."""
    aggregated: str | None = None
    """If `aggregate` made it of several rows, which ones and how."""

    @property
    def place(self) -> str:
        return f"{self.file}, {self.aggregated or f'row {self.row}'}"


def reading(pool: PostedPool) -> str:
    """Returns what the `amount` column meant to the pool's stack."""
    return _READINGS[pool.first_site.reads]


def of_line(pool: PostedPool, position: int) -> InputRow:
    columns = ["amount", "variance", "min", "max", "fixed", "model_version"]
    return _source(pool, "allocations", pool.data.lines.rows.iloc[[position]], columns)


def of_total(pool: PostedPool) -> InputRow | None:
    """Returns the input row of a pool's total, or None if the total is predicted.

    For a sum of accounts, it is the first account's row.
    """
    rows = pool.data.totals.rows
    if not len(rows) or pool.stack.total != "known":
        return None
    row = rows.iloc[:1].rename(columns={CLOSING: "closing", OPENING: "opening"})
    return _source(pool, "pools", row, ["total", "closing", "opening"])


def sum_of_drivers(pool: PostedPool) -> str:
    total = f"{sums_of(pool.data.lines.rows, 'pool', 'amount')[pool.name][0]:f}"
    return total.rstrip("0").removesuffix(".") if "." in total else total


def _source(pool: PostedPool, role: str, rows: pd.DataFrame, columns: list[str]) -> InputRow:
    row = rows.to_dict("records")[0]
    given = [name for name in columns if not pd.isna(row.get(name)) and row[name] is not False]
    digest = file_hash_of(row[SOURCE_FILE], pool.record.files[role])
    values = {name: _written(row[name]) for name in given}
    merged = row[MERGED] if isinstance(row.get(MERGED), str) else None
    return InputRow(row[SOURCE_FILE], row[ROW_NUMBER], digest, values, merged)


def _written(cell: object) -> str:
    if isinstance(cell, float | Decimal | Fraction):
        return f"{as_figure(cell):f}".removesuffix(".0")
    return "true" if cell is True else str(cell)
