"""Decides whether a row that looks like a total is a real row, from the file's own total or from
earlier periods."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Floats, Index, Mask
from tieout_transforms.inputs.tables import (
    IN_A_TOTAL,
    LABELLED_SUM,
    LIKE_A_TOTAL,
    SUM_OF_ROWS,
)

_NEARLY_ALL = 0.2
"""How far a row that is named as everyone may be from the sum of the others, and be doubted."""


class Suspect(NamedTuple):
    """A used row that may be a total of others."""

    row: int
    code: str
    why: str
    """The rest of a sentence that begins with the row's name."""
    is_parent: bool = False
    """Whether its code or path is the parent of the other rows'. No evidence can then clear it."""


Find = Callable[[pd.DataFrame], list[Suspect]]
"""Finds the suspects among one period's rows."""


class Verdict(NamedTuple):
    """The suspects that stay in doubt, and those that evidence has cleared."""

    in_doubt: list[Suspect]
    let_through: list[tuple[Suspect, str]]
    """The sums that evidence shows to be real rows, each with the end of a sentence on why."""


@dataclass(frozen=True)
class Search:
    """How one kind of table is searched, in this period and in earlier ones."""

    find: Find
    key_columns: Sequence[str]
    """What makes a row the same in another period."""
    table_columns: Sequence[str]
    """What the rows of one table have in common."""
    figure: str

    def weigh_evidence(
        self, rows: pd.DataFrame, suspects: Sequence[Suspect], earlier: Iterable[pd.DataFrame]
    ) -> Verdict:
        """Clears the suspects that evidence shows to be real rows.

        A suspect is cleared if it was in no doubt in the period before, or if the file's own total
        counts it. A sum is cleared only if it is the one sum in its table, and no parent. `earlier`
        are the rows of the periods before, latest first. They are read only if needed.
        """
        if not suspects:
            return Verdict([], [])
        table = keys.row_keys([rows], self.table_columns)[0]
        sums = Counter(table[row] for row in {s.row for s in suspects if s.code == SUM_OF_ROWS})
        counted = IN_A_TOTAL.of(rows)
        in_doubt, let_through, waiting = [], [], []
        for each in suspects:
            if each.code == SUM_OF_ROWS and (each.is_parent or sums[table[each.row]] > 1):
                in_doubt.append(each)
            elif each.code == SUM_OF_ROWS and counted[each.row]:
                let_through.append((each, "the file's own total counts it"))
            else:
                waiting.append(each)
        cleared = self._clear_before(rows, {each.row for each in waiting}, earlier)
        for each in waiting:
            if each.row not in cleared:
                in_doubt.append(each)
            elif each.code == SUM_OF_ROWS:
                let_through.append((each, "it was none in an earlier period"))
        # One row is told once, and as a sum if it is one.
        by_row = {s.row: s for s in sorted(in_doubt, key=lambda each: each.code == SUM_OF_ROWS)}
        return Verdict(sorted(by_row.values()), let_through)

    def _clear_before(
        self, rows: pd.DataFrame, chosen: set[int], earlier: Iterable[pd.DataFrame]
    ) -> set[int]:
        """Returns the chosen rows that had a figure, and were not suspects, in an earlier period.

        It looks back past the periods in which they were suspects, so unchanged figures keep their
        evidence.
        """
        waiting, cleared = np.array(sorted(chosen), np.int64), set[int]()
        for before in earlier if len(waiting) else ():
            own = rows.take(waiting)
            suspects = before.take([each.row for each in self.find(before)])
            again = keys.lookup(own, suspects, self.key_columns) >= 0
            moved = before[np.abs(numbers.floats(before[self.figure])) > 0]
            table = pd.Series(keys.row_keys([moved], self.table_columns)[0])
            telling = moved[table.map(table.value_counts()).to_numpy() > 2]
            cleared.update(
                waiting[~again & (keys.lookup(own, telling, self.key_columns) >= 0)].tolist()
            )
            if not len(waiting := waiting[again]):
                break
        return cleared


def nearly_all(amounts: Floats, table: Index, named: Mask) -> Iterator[Suspect]:
    """Yields the `named` rows that come near the sum of the others of their table, as a stale total
    does."""
    if not named.any():
        return
    amounts, table = np.nan_to_num(amounts, posinf=0, neginf=0), pd.factorize(table)[0]
    others = np.bincount(table, amounts)[table] - amounts
    count = np.bincount(table, amounts != 0)[table] - 1
    is_near = (count > 1) & (np.abs(amounts - others) <= _NEARLY_ALL * np.abs(others))
    for row in np.flatnonzero(named & (amounts != 0) & (is_near | (amounts == others))).tolist():
        why = f"is named as a total is, and the other rows come to {others[row]:,.12g}"
        yield Suspect(row, LIKE_A_TOTAL, why)


def labelled_sums(rows: pd.DataFrame) -> Iterator[Suspect]:
    """Yields the rows that have a total's label and add up, and that nothing showed to be
    totals."""
    for row in np.flatnonzero(LABELLED_SUM.of(rows)).tolist():
        yield Suspect(row, SUM_OF_ROWS, "is named as a total is, and is the sum of rows beside it")
