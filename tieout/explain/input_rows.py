"""The input row behind a line, as the ledger kept it."""

from dataclasses import dataclass, replace
from decimal import Decimal

import pandas as pd

from tieout.explain.posted_pool import PostedPool
from tieout_transforms.exact import numbers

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


def reading(pool: PostedPool) -> str:
    """What the `amount` column meant to the pool's stack."""
    return _READINGS[pool.first_site.reads]


def of_line(pool: PostedPool, position: int) -> InputRow:
    columns = ["amount", "variance", "min", "max", "fixed", "model_version"]
    return _source(pool, "allocations", pool.book.lines.rows.iloc[[position]], columns)


def of_total(pool: PostedPool) -> InputRow | None:
    """A pool whose total is predicted has none."""
    rows = pool.book.totals.rows
    if not len(rows) or pool.stack.total != "known":
        return None
    source = _source(pool, "pools", rows.iloc[:1], ["total"])
    added = pool.book.inputs.tables["pools"].source_rows
    if added is None or len(added) < 2:
        return source
    # The total of a general-ledger extract is no one row's. Its place is that of the first.
    return replace(source, values=source.values | {"rows_added": str(len(added))})


def sum_of_drivers(pool: PostedPool) -> str:
    column = pool.book.lines.rows["amount"]
    digits, scales = numbers.read_ratios(column, pool.book.lines.offsets)
    return _written(Decimal(sum(digits.tolist())) / int(scales[0]))


def _source(pool: PostedPool, role: str, rows: pd.DataFrame, columns: list[str]) -> InputRow:
    row = rows.to_dict("records")[0]
    given = [name for name in columns if not pd.isna(row.get(name)) and row[name] is not False]
    # A place in a workbook names its sheet after the file.
    files = pool.record.files[role]
    path = max((each for each in files if row["_source"].startswith(each)), key=len, default="")
    values = {name: _written(row[name]) for name in given}
    return InputRow(row["_source"], row["_row"], files.get(path), values)


def _written(cell: object) -> str:
    if isinstance(cell, float | Decimal):
        return f"{Decimal(str(cell)):f}".removesuffix(".0")
    return "true" if cell is True else str(cell)
