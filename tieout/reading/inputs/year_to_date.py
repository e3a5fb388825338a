"""Turns year-to-date balances into a period's movement."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from decimal import localcontext
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.project.input_options import InputOptions
from tieout.reading.cells.numbers import EXACT, Number, decimal_of, narrowed
from tieout.reading.doubts.duplicates import is_part
from tieout.reading.doubts.period_before import undated
from tieout.reading.spec import InputSpec
from tieout.reading.tables.exact_sums import number_column
from tieout.reading.tables.extract_rows import DAY
from tieout.reading.tables.file_rows import row_currencies
from tieout.reading.text import cleaned
from tieout_transforms.causes import about_pools
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Index, Mask
from tieout_transforms.exact.keys import ALL
from tieout_transforms.inputs.tables import ROW_NUMBER, SOURCE_FILE, UNREADABLE, Table, row_location
from tieout_transforms.problems import Problem


def movement(period: str, closing: Table, opening: Table | None, spec: InputSpec) -> Table:
    """Returns this period's balances less the last one's.

    `opening` is None in the year's first period.

    A pool or a subtotal that one of the two lacks is zero there.
    """
    # The earlier period's warnings were given when it closed.
    earlier = [replace(opening, notes=())] if opening else []
    zeros = _zeros(closing, map(cleaned, spec.options.accounts))
    both = Table.stacked([closing, *earlier, *zeros])
    rows, count = both.rows, len(closing.rows)
    is_closing = np.arange(len(rows)) < count
    is_opening = ~is_closing & (np.arange(len(rows)) < count + len(opening.rows if opening else ()))
    columns, every = ["pool", *spec.dimensions], keys.constant(ALL, len(rows))
    named = rows.assign(**{d: keys.coalesce(keys.text(rows, d), every) for d in columns[1:]})
    before = keys.lookup(named, named[is_opening], columns)
    totals: list[Number | None] = [None if pd.isna(t) else t for t in rows["total"].tolist()]
    openings = [totals[count + at] or 0.0 if at >= 0 else 0.0 for at in before.tolist()]
    closings = [total if own else 0.0 for total, own in zip(totals, is_closing, strict=True)]
    with localcontext(EXACT):
        moves = [
            None if end is None else narrowed(decimal_of(end) - decimal_of(start))
            for start, end in zip(openings, closings, strict=True)
        ]
    # A row that is given twice in this period stays, for the expectations to report.
    first = keys.lookup(named, named, columns)
    repeated = is_opening & (before + count != np.arange(len(rows)))
    problems = _openings_in_doubt(rows, first, is_opening, repeated, spec)
    kept = is_closing | ((first == np.arange(len(rows))) & rows["total"].notna().to_numpy())
    rows = rows.assign(
        period=keys.constant(period, len(rows)),
        total=number_column(moves),
        _opening=number_column(list(openings)),
        _closing=number_column(closings),
    )
    return replace(
        both, rows=rows[kept].reset_index(drop=True), problems=(*both.problems, *problems)
    )


class YearSoFar(NamedTuple):
    period: str
    written: Table
    pools: Table

    @property
    def by_file(self) -> pd.DataFrame:
        """The `pool`, `file` and `balance` of each row that a pool's total is made of."""
        if self.pools.source_rows is not None:
            return self.pools.source_rows
        return self.pools.rows.rename(columns={SOURCE_FILE: "file", "total": "balance"})

    def pools_in(self, file: str) -> list[str]:
        """Returns the pools that have a balance in a file."""
        own = self.by_file[self.by_file["file"] == file]
        return list(own["pool"][pd.to_numeric(own["balance"]).abs() > 0].dropna().unique())


def lacking_parts(closing: YearSoFar, opening: YearSoFar, spec: InputSpec) -> list[Problem]:
    """Refuses a file or an entity that only one of the two periods has.

    It is missing, and not zero.
    """
    outcomes = {
        "be reversed": _lacking(closing, opening, spec),
        f"be charged in {closing.period}": _lacking(opening, closing, spec),
    }
    return [
        about_pools([pool], f"its balance for the year would {outcome}. {words}", "part_missing")
        for outcome, found in outcomes.items()
        for pool, words in found.items()
    ]


def _lacking(short: YearSoFar, whole: YearSoFar, spec: InputSpec) -> dict[str, str]:
    rows, is_earlier = whole.by_file, short.period < whole.period
    if_new = " If it is new, give it one row with a balance of 0." if is_earlier else ""
    found = {}
    # A frame, which has no hash, stands for all of a period's files.
    in_parts = all(short.written.files.values()) and not spec.options.one_table
    if in_parts and len(short.written.files) < len(whole.written.files):
        names = {undated(label, short.period) for label in short.written.files}
        for pool, file in rows[["pool", "file"]].drop_duplicates().itertuples(index=False):
            gone = [
                each
                for each in whole.written.files
                if file.startswith(each) and undated(each, whole.period) not in names
            ]
            if gone and not is_part(gone[0]):
                found[pool] = (
                    f"{whole.period} has {gone[0]}, and {short.period} has no such file. Put it "
                    f"there, or set one_table = true in {spec.table} if its rows are in the "
                    f"others.{if_new}"
                )
    if (entities := spec.conventions.entities) and spec.options.accounts:
        column, pools = f"source_{entities.dimension}", whole.pools.rows
        present = set(keys.distinct(short.written.rows, column))
        for pool, entity in zip(pools["pool"], keys.text(pools, column), strict=True):
            if isinstance(entity, str) and entity not in present:
                found[pool] = (
                    f"{whole.period} has accounts of {entity}, and {short.period} has none. "
                    f"Add them.{if_new}"
                )
    return found


def of_several_days(table: Table) -> str | None:
    """Returns why an extract cannot be balances, if a file's rows are of several days."""
    if DAY not in (rows := table.rows):
        return None
    days = rows.groupby(SOURCE_FILE, observed=True)[DAY].nunique()
    for label in days.index[days > 1]:
        return (
            f"{label} has rows of several days in {rows['period'].iloc[0]}, so they are entries, "
            'and no balances. In [inputs.pools], set figures = "movement". If it has several '
            "periods, give it a path that names none."
        )
    return None


def with_idle_pools(pools: Table, source: InputOptions, wanted: Collection[str]) -> Table:
    """Returns an extract's totals, with a zero for each of its `wanted` pools that had no
    movement."""
    idle = set(map(cleaned, source.accounts)).intersection(wanted).difference(pools.rows["pool"])
    return Table.stacked([pools, *_zeros(pools, sorted(idle))])


def _zeros(closing: Table, pools: Iterable[str]) -> list[Table]:
    """Adds a zero for each pool of an extract that has no balance, so that every posting records
    one for it."""
    names = list(pools)
    if not names or not closing.files:
        return []
    rows = {
        "pool": keys.from_codes(np.arange(len(names)), names),
        "total": np.zeros(len(names)),
        SOURCE_FILE: keys.constant(next(iter(closing.files)), len(names)),
        ROW_NUMBER: np.ones(len(names), np.int64),
    }
    return [Table(pd.DataFrame(rows))]


def _openings_in_doubt(
    rows: pd.DataFrame, first: Index, is_opening: Mask, repeated: Mask, spec: InputSpec
) -> list[Problem]:
    """Refuses the opening balances that cannot be matched to closing ones.

    `first` has, for each row, the first row with its keys.
    """
    code, empty = row_currencies(rows, spec.currency).codes, rows["total"].isna().to_numpy()
    faults = {
        "is given twice. Remove one of the rows.": repeated,
        "is empty. Write the amount, or 0.": empty & ~empty[first] & ~UNREADABLE.of(rows),
        "is in another currency than this period's. Correct one of the two.": code != code[first],
    }
    return [
        Problem(
            f"{row_location(rows, row)}: the opening balance of {pool} {fault}",
            pool,
            code="opening_balance_unusable",
        )
        for fault, faulty in faults.items()
        for row in np.flatnonzero(faulty & is_opening).tolist()
        if isinstance(pool := rows["pool"].iloc[row], str)
    ]
