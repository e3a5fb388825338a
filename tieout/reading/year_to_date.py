"""Year-to-date balances as a period's movement."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from decimal import localcontext
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.project.input_table import InputOptions
from tieout.reading.cells import as_setting
from tieout.reading.extract import number_column
from tieout.reading.file_rows import row_currencies
from tieout.reading.repeats import is_part
from tieout.reading.shape import InputShape
from tieout.reading.spellings import EXACT, Number, decimal_of, narrowed
from tieout.reading.text_cells import cleaned
from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Index, Mask
from tieout_transforms.inputs.roles import ALL
from tieout_transforms.inputs.tables import Table, flagged, place
from tieout_transforms.problems import Problem


def movement(period: str, closing: Table, opening: Table | None, layout: InputShape) -> Table:
    """This period's balances less the last one's. `opening` is None in the year's first period.

    A pool or a subtotal that one of the two lacks is zero there.
    """
    # The earlier period's warnings were given when it closed.
    earlier = [replace(opening, notes=())] if opening else []
    zeros = _zeros(closing, map(cleaned, layout.source.accounts))
    both = Table.stacked([closing, *earlier, *zeros])
    rows, count = both.rows, len(closing.rows)
    is_closing = np.arange(len(rows)) < count
    is_opening = ~is_closing & (np.arange(len(rows)) < count + len(opening.rows if opening else ()))
    columns, every = ["pool", *layout.dimensions], keys.constant(ALL, len(rows))
    named = rows.assign(**{d: keys.first_given(keys.text(rows, d), every) for d in columns[1:]})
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
    problems = _openings_in_doubt(rows, first, is_opening, repeated, layout)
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
        return self.pools.rows.rename(columns={"_source": "file", "total": "balance"})


def lacking_parts(closing: YearSoFar, opening: YearSoFar, layout: InputShape) -> list[Problem]:
    """A whole file or entity that only one of the two periods has is missing, and not zero."""
    outcomes = {
        "be reversed": _lacking(closing, opening, layout),
        f"be charged in {closing.period}": _lacking(opening, closing, layout),
    }
    return [
        Problem(f"Pool {pool}: its balance for the year would {outcome}. {words}", pool)
        for outcome, found in outcomes.items()
        for pool, words in found.items()
    ]


def _lacking(short: YearSoFar, whole: YearSoFar, layout: InputShape) -> dict[str, str]:
    rows, is_earlier = whole.by_file, short.period < whole.period
    if_new = " If it is new, give it one row with a balance of 0." if is_earlier else ""
    found = {}
    # A frame, which has no hash, stands for all of a period's files.
    in_parts = all(short.written.files.values()) and not layout.source.one_table
    if in_parts and len(short.written.files) < len(whole.written.files):

        def undated(label: str, own: str) -> str:
            return label.replace(own, "").replace(own[:4], "").replace(own[5:], "")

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
                    f"there, or set one_table = true in {layout.table} if its rows are in the "
                    f"others.{if_new}"
                )
    if (entities := layout.conventions.entities) and layout.source.accounts:
        column, pools = f"source_{entities.dimension}", whole.pools.rows
        present = set(keys.distinct(short.written.rows, column))
        for pool, entity in zip(pools["pool"], keys.text(pools, column), strict=True):
            if isinstance(entity, str) and entity not in present:
                found[pool] = (
                    f"{whole.period} has accounts of {entity}, and {short.period} has none. "
                    f"Add them.{if_new}"
                )
    return found


def with_copies_told(
    moved: Table, closing: YearSoFar, earlier: Iterable[Table], layout: InputShape
) -> Table:
    """A file that was copied from the period before, where it should have been exported, would
    leave its pools uncharged, or charge them a whole year again. `earlier` are tables as written.
    It is usual for a lone balance to stay as it was, or for any in an adjustment period."""
    period, problems, notes = closing.period, list(moved.problems), list(moved.notes)
    known = {mark: label for table in earlier for label, mark in _amounts_by_file(table).items()}
    for label, mark in _amounts_by_file(closing.written).items():
        if mark not in known or keys.matches(label, layout.source.dormant):
            continue
        if len(mark) == 1 and known[mark] == label:
            continue
        usual = len(mark) == 1 or layout.calendar.is_adjustment(period)
        balances = closing.by_file
        own = balances[balances["file"] == label]
        costs = own[pd.to_numeric(own["balance"]).abs() > 0]
        pools = [] if usual else costs["pool"].dropna().unique()
        fault = (
            f"{label} has for {period} just the figures of {known[mark]} for the period before. "
            f"Export it again. If nothing was booked, set dormant = [{as_setting(label)}] in "
            f"{layout.table}."
        )
        problems += [Problem(f"Pool {pool}: {fault}", pool) for pool in pools]
        notes += [] if len(pools) else [Problem(fault)]
    return replace(moved, problems=tuple(problems), notes=tuple(notes))


def _amounts_by_file(table: Table) -> dict[str, tuple[float, ...]]:
    """Those that are not zero, which are the same however a file was saved."""
    amounts, files = numbers.floats(table.rows["total"]), keys.text(table.rows, "_source")
    moved = np.abs(amounts) > 0
    by_file = {label: amounts[moved & keys.having(files, label)] for label in files.categories}
    return {label: tuple(np.sort(own).tolist()) for label, own in by_file.items() if len(own)}


def dated_entries(table: Table) -> str | None:
    """Why an extract cannot be balances, if a file's rows are of several days."""
    if "_day" not in (rows := table.rows):
        return None
    days = rows.groupby("_source", observed=True)["_day"].nunique()
    for label in days.index[days > 1]:
        return (
            f"{label} has rows of several days in {rows['period'].iloc[0]}, so they are entries, "
            'and no balances. In [inputs.pools], set figures = "movement". If it has several '
            "periods, give it a path that names none."
        )
    return None


def with_idle_pools(pools: Table, source: InputOptions, wanted: Collection[str]) -> Table:
    """An extract's totals, with a zero for each of its `wanted` pools that had no movement."""
    idle = set(map(cleaned, source.accounts)).intersection(wanted).difference(pools.rows["pool"])
    return Table.stacked([pools, *_zeros(pools, sorted(idle))])


def _zeros(closing: Table, pools: Iterable[str]) -> list[Table]:
    """With a zero for every pool of an extract, each posting has a balance for each of them."""
    names = list(pools)
    if not names or not closing.files:
        return []
    rows = {
        "pool": keys.coded(np.arange(len(names)), names),
        "total": np.zeros(len(names)),
        "_source": keys.constant(next(iter(closing.files)), len(names)),
        "_row": np.ones(len(names), np.int64),
    }
    return [Table(pd.DataFrame(rows))]


def _openings_in_doubt(
    rows: pd.DataFrame, first: Index, is_opening: Mask, repeated: Mask, layout: InputShape
) -> list[Problem]:
    """`first` has, for each row, the first with its keys."""
    code, empty = row_currencies(rows, layout.currency).codes, rows["total"].isna().to_numpy()
    faults = {
        "is given twice. Remove one of the rows.": repeated,
        "is empty. Write the amount, or 0.": empty & ~empty[first] & ~flagged(rows, "_unreadable"),
        "is in another currency than this period's. Correct one of the two.": code != code[first],
    }
    return [
        Problem(f"{place(rows, row)}: the opening balance of {pool} {fault}", pool)
        for fault, faulty in faults.items()
        for row in np.flatnonzero(faulty & is_opening).tolist()
        if isinstance(pool := rows["pool"].iloc[row], str)
    ]
