"""The inputs of a close as typed tables: what reading hands to the arithmetic."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, Self

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys
from tieout_transforms.exact.columns import FlagColumn, NumberColumn, TextColumn
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.file_records import FileRecord
from tieout_transforms.inputs.roles import Columns, ColumnType
from tieout_transforms.problems import Problem

SOURCE_FILE = TextColumn("_source")
"""The file that a row is from."""
ROW_NUMBER = NumberColumn("_row")
"""The row's number in that file, as a person would count it."""
UNREADABLE = FlagColumn("_unreadable")
"""A cell of the row could not be read, and has its own entry in the table's `problems`."""
OPENING, CLOSING = NumberColumn("_opening"), NumberColumn("_closing")
"""The year-to-date balances whose difference is the row's `total`."""
DRIVER = TextColumn("_driver")
"""Among the allocations, the driver that a row is from."""
PERCENT = FlagColumn("_percent")
"""The amount was written as a percentage."""
MERGED = TextColumn("_merged")
"""For a row that `aggregate` made out of several, a sentence that says which and how."""
VOUCHED = FlagColumn("_real")
"""`not_totals` names the row, so it is never taken for a total."""
NAMED_TOTAL = FlagColumn("_named_total")
"""The row is used, although its name has a word such as "total" in it."""
LABELLED_SUM = FlagColumn("_labelled_sum")
"""The row is used, although it has a total's label and is the sum of other rows."""
IN_A_TOTAL = FlagColumn("_in_a_total")
"""One of the file's own totals counts the row, and adds up."""

SUM_OF_ROWS, LIKE_A_TOTAL = "sum_of_rows", "named_like_total"
"""The codes of the doubts that a row is a total."""
Outcome = Literal["in a pool", "ignored", "unmapped", "in doubt"]
"""What became of an account of an extract. One that is in doubt refuses its pools."""


@dataclass(frozen=True)
class CurrencyMention:
    """Something in a file that names its amounts' currency: a column, symbol, cell format or
    title."""

    codes: frozenset[str]
    """The currencies that it may stand for."""
    file: str
    first_rows: pd.Series
    """By pool, the number of the first row that it concerns."""
    what: str
    """The start of a sentence about it, as in `amount is written with "€"`."""
    remedy: str

    def mismatches(
        self, pools: pd.Index, currencies: pd.Categorical
    ) -> tuple[Mask, Callable[[int], Problem]]:
        """Returns which of `first_rows` belong to a pool in another currency, and a function that
        gives the problem for each."""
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

    `rows` has a range index, every required column, the optional ones that the file has,
    `SOURCE_FILE`, `ROW_NUMBER`, and any of this module's other typed columns.

    Text and periods are categoricals of `str`, missing where the cell is empty. A flag is `bool`.
    A number column is float64 (NaN where empty) if that loses no digit, and otherwise holds
    objects: `Decimal`, `float` or `None`.
    """

    rows: pd.DataFrame
    problems: tuple[Problem, ...] = ()
    """The faults that reading found. Any of them refuses the close."""
    notes: tuple[Problem, ...] = ()
    """The warnings that reading gave, such as for a hidden row or an unmapped balance."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that gave rows, by its path from the project file."""
    source_rows: pd.DataFrame | None = None
    """The general-ledger rows that were added into pool totals: all text, with a `pool` column."""
    currencies: tuple[CurrencyMention, ...] = ()
    """The currencies that the files name. Each must fit the pools that it concerns."""
    unread: tuple[str, ...] = ()
    """The headers of the files' columns that are not read."""
    accounts: pd.DataFrame | None = None
    """A whole extract, whichever pools are chosen, added up by `period`, `file`, `account` and
    `currency`. Each has its `outcome`, any `pool`, its exact `balance` as text, its first `row`,
    and how many `rows` it has and how many of them are `unreadable`. Where balances are told apart
    by their sources, it has those columns too, and the `written` and the `natural` account."""
    records: tuple[FileRecord, ...] = ()
    """How each file was read, whichever pools are chosen."""

    @property
    def is_year_to_date(self) -> bool:
        """Whether its totals come from year-to-date balances, and have `OPENING` and `CLOSING`."""
        return CLOSING in self.rows

    @classmethod
    def empty(cls, columns: Columns, *problems: Problem) -> Self:
        return cls(_no_rows(*columns.items()).copy(deep=False), problems)

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> Self:
        """Concatenates one or more tables. A column that some lack is empty in their rows."""
        sources = [table.source_rows for table in tables if table.source_rows is not None]
        accounts = [table.accounts for table in tables if table.accounts is not None]
        return cls(
            keys.concat_frames(
                [each.rows for each in tables if len(each.rows)] or [tables[0].rows]
            ),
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
        """Returns the rows and problems of `pools`, or of all other pools if `kept` is false."""
        names = frozenset(pools)

        def rows(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.loc[np.equal(keys.is_in(frame["pool"], names), kept)].reset_index(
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
    return pd.DataFrame(
        typed | {SOURCE_FILE: keys.constant(None, 0), ROW_NUMBER: np.empty(0, np.int64)}
    )


def row_location(rows: pd.DataFrame, position: int) -> str:
    """Returns a row's file and number, as in "pools.csv, row 7"."""
    return f"{rows[SOURCE_FILE].iloc[position]}, row {rows[ROW_NUMBER].iloc[position]}"


def stored_as_float32(column: str) -> FlagColumn:
    """Returns the column that flags the values of `column` which their file held in 32 bits."""
    return FlagColumn(f"_float32_{column}")
