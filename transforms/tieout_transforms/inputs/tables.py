"""The inputs of a close as typed tables: what reading hands to the arithmetic."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, Self

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.file_records import FileRecord
from tieout_transforms.inputs.roles import Columns, ColumnType
from tieout_transforms.problems import Problem

DRIVER = "_driver"
"""Among the allocations, the driver that a row is from."""
PERCENT = "_percent"
"""A flag: the amount was written as a percentage."""
MERGED = "_merged"
"""Where `aggregate` made the row of several, which ones and how, in words."""
VOUCHED = "_real"
"""A flag: `not_totals` names the row, so it is never taken for a total."""
NAMED_TOTAL = "_named_total"
"""A flag: the row is used, although it has a total word in its name."""
LABELLED_SUM = "_labelled_sum"
"""A flag: the row is used, although it has a total's label and is the sum of other rows."""
IN_A_TOTAL = "_in_a_total"
"""A flag: one of the file's own totals counts the row, and adds up."""
SUM_OF_ROWS, LIKE_A_TOTAL = "sum_of_rows", "named_like_total"
"""The codes of the doubts that a row is a total."""
Outcome = Literal["in a pool", "ignored", "unmapped", "in doubt"]
"""What became of an account of an extract. One that is in doubt refuses its pools."""


@dataclass(frozen=True)
class NamedCurrency:
    """Something in a file that says which currency its amounts are in: a column, a sign beside
    an amount, a cell's format or a title."""

    codes: frozenset[str]
    """The currencies that it may stand for."""
    file: str
    first_rows: pd.Series
    """By pool, the number of the first row that it concerns."""
    what: str
    """The start of a sentence about it, as in `amount is written with "€"`."""
    remedy: str

    def misfits(
        self, pools: pd.Index, currencies: pd.Categorical
    ) -> tuple[Mask, Callable[[int], Problem]]:
        """Which of `first_rows` are of a pool that is in another currency, and the words."""
        pool = pools.get_indexer(self.first_rows.index)
        fits = np.append(currencies.categories.isin(self.codes)[currencies.codes], True)
        return ~fits[pool], lambda at: Problem(
            f"{self.file}, row {self.first_rows.iloc[at]}: {self.what}, and the pool "
            f"{pools[pool[at]]} is in {currencies[pool[at]]}. {self.remedy}",
            pools[pool[at]],
            code="other_currency",
        )


@dataclass(frozen=True)
class Table:
    """One input's rows, parsed but not yet judged.

    `rows` has a range index, every required column, the optional ones that the file has, and:

    - `_source` (categorical) and `_row` (int64): the place of each row, as a person finds it;
    - `_unreadable` (bool, optional): a cell of the row has its own entry in `problems`;
    - `_float32_<column>` (bool, optional): that number was stored in 32 bits;
    - the flags above (bool, optional);
    - `_opening` and `_closing` (numbers, optional): the year-to-date balances that `total` is the
      difference of.

    Text and periods are categoricals of `str`, missing where the cell is empty. A flag is `bool`.
    A number column is float64 (NaN where empty) if that loses no digit, and otherwise holds
    objects: `Decimal`, `float` or `None`.
    """

    rows: pd.DataFrame
    problems: tuple[Problem, ...] = ()
    """What could not be read. Any of these refuses the close."""
    notes: tuple[Problem, ...] = ()
    """What was read past, such as a hidden row or an unmapped balance. These warn."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that gave rows, by its path from the project file."""
    source_rows: pd.DataFrame | None = None
    """The general-ledger rows that were added into pool totals: all text, with a `pool` column."""
    currencies: tuple[NamedCurrency, ...] = ()
    """Each must fit the currency of the pools that it concerns."""
    unread: tuple[str, ...] = ()
    """The headers of the files' columns that are not read."""
    accounts: pd.DataFrame | None = None
    """A whole extract, whichever pools are chosen, added up by `period`, `file`, `account` and
    `currency`. Each has its `outcome`, any `pool`, its exact `balance` as text, its first `row`,
    and how many `rows` it has and how many of them are `unreadable`. Where balances are told apart
    by their sources, it has those columns too, and the `written` and the `natural` account."""
    records: tuple[FileRecord, ...] = ()
    """How each file was read, whichever pools are chosen."""

    @classmethod
    def empty(cls, columns: Columns, *problems: Problem) -> Self:
        return cls(_no_rows(*columns.items()).copy(deep=False), problems)

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> Self:
        """One or more tables, end to end. A column that some lack is empty in their rows."""
        sources = [table.source_rows for table in tables if table.source_rows is not None]
        accounts = [table.accounts for table in tables if table.accounts is not None]
        return cls(
            keys.concatenated([each.rows for each in tables if len(each.rows)] or [tables[0].rows]),
            tuple(dict.fromkeys(problem for table in tables for problem in table.problems)),
            tuple(dict.fromkeys(note for table in tables for note in table.notes)),
            {path: digest for table in tables for path, digest in table.files.items()},
            pd.concat(sources, ignore_index=True).fillna("") if sources else None,
            tuple(named for table in tables for named in table.currencies),
            tuple(dict.fromkeys(name for table in tables for name in table.unread)),
            pd.concat(accounts, ignore_index=True) if accounts else None,
            tuple(record for table in tables for record in table.records),
        )

    def of_pools(self, pools: Collection[str], *, kept: bool = True) -> Self:
        """What it has for some pools or, if they are not `kept`, for all the others."""
        names = frozenset(pools)

        def rows(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.loc[np.equal(keys.among(frame["pool"], names), kept)].reset_index(
                drop=True
            )

        def said(problems: tuple[Problem, ...]) -> tuple[Problem, ...]:
            return tuple(p for p in problems if p.pool is None or (p.pool in names) == kept)

        return replace(
            self,
            rows=rows(self.rows) if "pool" in self.rows else self.rows,
            problems=said(self.problems),
            notes=said(self.notes),
            source_rows=None if self.source_rows is None else rows(self.source_rows),
        )


@cache
def _no_rows(*columns: tuple[str, ColumnType]) -> pd.DataFrame:
    typed = {
        name: np.empty(0) if kind == "number" else keys.constant(None, 0) for name, kind in columns
    }
    return pd.DataFrame(typed | {"_source": keys.constant(None, 0), "_row": np.empty(0, np.int64)})


def place(rows: pd.DataFrame, position: int) -> str:
    """Where a row stands, as in "pools.csv, row 7"."""
    return f"{rows['_source'].iloc[position]}, row {rows['_row'].iloc[position]}"


def flagged(rows: pd.DataFrame, column: str) -> Mask:
    """An optional column of flags, which is all false if the rows lack it."""
    return np.asarray(rows[column], bool) if column in rows else np.zeros(len(rows), bool)
