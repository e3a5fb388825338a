"""Gives a closed unit's rows to its successor, and drops the empty rows of units that are not
open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from tieout.reading.tables.exact_sums import exact_sums
from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.columns import FlagColumn
from tieout_transforms.exact.integers import Mask
from tieout_transforms.exact.records import Row, records
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.roles import successor_columns
from tieout_transforms.inputs.tables import MERGED, ROW_NUMBER, UNREADABLE, Table, row_location
from tieout_transforms.problems import Problem, join_names

_UNADDABLE = ("min", "max", "fixed")


@dataclass(frozen=True)
class Successors:
    """The listed units that are not open in one period, and who has taken each one's place."""

    dimensions: tuple[str, ...]
    absent: pd.DataFrame
    """Each such unit's last row of the units list."""
    heirs: pd.DataFrame
    """For each of those, its open successor's keys, which are missing if it has none."""
    is_future: Mask
    """Which of them have yet to open."""
    problems: tuple[Problem, ...]

    @classmethod
    def of(
        cls, units: Table | None, period: str, dimensions: Sequence[str], entity: str | None = None
    ) -> Self | None:
        """Returns None if every listed unit is open. `entity` names the entities' dimension."""
        if units is None or not units.rows.columns.isin(["from", "until"]).any():
            return None
        rows, still_open = units.rows, Inputs(period, {"units": units}).units()
        has_begun = pd.Series(keys.text(rows, "from")).astype("str").fillna("") <= period
        order = np.lexsort((keys.row_keys([rows], ["until"])[0], has_begun))
        absent = rows.take(order)[keys.lookup(rows, still_open, dimensions)[order] < 0]
        absent = absent.drop_duplicates(list(dimensions), keep="last")
        if not len(absent):
            return None
        is_future, absent = ~has_begun[absent.index].to_numpy(), absent.reset_index(drop=True)
        listed = _Listing(absent, still_open, tuple(dimensions), entity)
        heirs = [None if is_future[at] else listed.heir_of(at) for at in range(len(absent))]
        columns = {
            name: pd.Categorical(pd.array([each[n] if each else None for each in heirs], "str"))
            for n, name in enumerate(dimensions)
        }
        problems = tuple(dict.fromkeys(listed.problems))
        return cls(tuple(dimensions), absent, pd.DataFrame(columns), is_future, problems)

    def renamed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Returns the rows with each closed unit's keys replaced by its successor's."""
        at = keys.lookup(rows, self.absent, self.dimensions)
        return rows.assign(
            **{
                name: keys.coalesce(
                    keys.take_text(keys.text(self.heirs, name), at), keys.text(rows, name)
                )
                for name in self.dimensions
            }
        )

    def applied_to(self, table: Table, figure: str, *further: str) -> Table:
        """Returns a table without the rows that are no line, and with closed units' rows added to
        their successors'.

        `figure` names the column that is added, and `further` the keys besides the dimensions.
        """
        rows, columns = table.rows, [*further, *self.dimensions]
        at = keys.lookup(rows, self.absent, self.dimensions) if len(rows) else np.zeros(0, int)
        if not (at >= 0).any():
            return table
        is_idle = ~(np.abs(numbers.floats(rows[figure])) > 0) & ~UNREADABLE.of(rows)
        # A row without a period is for every period in which its unit exists.
        is_early = self.is_future[at] & keys.text(rows, "period").isna()
        kept = (at < 0) | ~(is_idle | is_early)
        rows, at = rows[kept].reset_index(drop=True), at[kept]
        moves = (at >= 0) & ~keys.text(self.heirs, self.dimensions[0]).isna()[at]
        is_sound = np.isfinite(numbers.floats(rows[figure])).all()
        if not (moves.any() and is_sound) or len(keys.group_rows(rows, columns)[0]) < len(rows):
            return replace(table, rows=rows)  # the checks refuse an empty or a repeated row
        merged, problems = _added(self.renamed(rows), rows, moves, figure, columns, self.dimensions)
        return replace(table, rows=merged, problems=(*table.problems, *problems))


def _added(
    renamed: pd.DataFrame,
    rows: pd.DataFrame,
    moves: Mask,
    figure: str,
    columns: Sequence[str],
    dimensions: Sequence[str],
) -> tuple[pd.DataFrame, list[Problem]]:
    """Adds up the `renamed` rows that now have the same keys. `moves` marks the closed units'."""
    # The successor's own row goes first, and gives the merged row its place.
    order = np.argsort(moves, kind="stable")
    renamed, rows, moves = renamed.take(order), rows.take(order), moves[order]
    first, group = keys.group_rows(renamed, columns)
    merged = renamed.take(first).reset_index(drop=True)
    for name in (each for each in (figure, "variance") if each in merged):
        sums = exact_sums(renamed[name], group, len(first))
        merged[name] = sums.where(merged[name].notna())

    words = dict[int, list[str]]()
    for row in np.flatnonzero(moves).tolist():
        own = f"{keys.label(rows, row, dimensions)} ({row_location(rows, row)})"
        words.setdefault(int(group[row]), []).append(own)
    notes = np.full(len(first), None, object)
    for at, closed in words.items():
        whose = "as the successor of" if moves[first[at]] else "with the figure of its predecessor"
        notes[at] = f"row {merged[ROW_NUMBER].iloc[at]}, {whose} {join_names(closed)}"
    merged[MERGED] = keys.coalesce(pd.Categorical(pd.array(notes, "str")), MERGED.of(merged))

    accounts = keys.text(renamed, "account").codes
    unaddable = accounts != accounts[first][group]
    for name in (each for each in _UNADDABLE if each in renamed):
        unaddable |= (
            FlagColumn(name).of(renamed) if name == "fixed" else renamed[name].notna().to_numpy()
        )
    problems = [
        Problem(
            f"{row_location(rows, row)}: {keys.label(rows, row, dimensions)} is merged with "
            "another unit, and a bound, a fixed amount or an account of its own cannot be added. "
            "Give the successor one row for both.",
            rows["pool"].iloc[row],
            code="successor_rows_differ",
        )
        for row in np.flatnonzero(unaddable & (np.bincount(group)[group] > 1)).tolist()
    ]
    return merged, problems


class _Listing:
    """Follows closed units to their open successors, and collects what is wrong on the way."""

    def __init__(
        self,
        absent: pd.DataFrame,
        still_open: pd.DataFrame,
        dimensions: tuple[str, ...],
        entity: str | None,
    ) -> None:
        self._absent, self._dimensions, self._entity = absent, dimensions, entity
        self._rows = records(absent)
        self._positions = {self._keys(row): at for at, row in enumerate(self._rows)}
        self._open = set(map(self._keys, records(still_open[list(dimensions)])))
        self.problems: list[Problem] = []

    def heir_of(self, start: int) -> tuple[str, ...] | None:
        """Returns the keys of the open unit that a closed one leads to, if any."""
        at, passed = start, list[int]()
        while (successor := self._successor(at)) is not None:
            row, name = self._rows[at], " / ".join(successor)
            following = self._positions.get(successor)
            passed.append(at)
            if (
                self._entity
                and successor[self._dimensions.index(self._entity)] != row[self._entity]
            ):
                self._refuse(at, f"{name} is in another entity. Name a unit of its own")
                return None
            if successor in self._open:
                return successor
            if following is None:
                self._refuse(at, f"{name} is not in the list. Correct its code, or list it")
                return None
            if following in passed:
                self._refuse(at, f"{name} leads back to it, in a circle. Name an open unit")
                return None
            # A successor may itself close later, with or without one of its own.
            took_over = (self._rows[following].get("until") or "") > (row.get("until") or "")
            if not (took_over or self._successor(following)):
                self._refuse(at, f"{name} is closed, or not yet open. Name an open unit")
                return None
            at = following
        return None

    def _keys(self, row: Row) -> tuple[str, ...]:
        return tuple(row[name] for name in self._dimensions)

    def _successor(self, at: int) -> tuple[str, ...] | None:
        """Returns the keys that a row gives its successor. Those that it leaves out are its own."""
        row = self._rows[at]
        given = [row.get(name) for name in successor_columns(self._dimensions)]
        pairs = zip(given, self._keys(row), strict=True)
        return tuple(key or own for key, own in pairs) if any(given) else None

    def _refuse(self, at: int, fault: str) -> None:
        unit = keys.label(self._absent, at, self._dimensions)
        message = f"{row_location(self._absent, at)}: {unit} has closed, and its successor {fault}."
        self.problems.append(Problem(message, code="successor_unusable"))
