"""One period's inputs, and the book: the same rows in key order, joined to their pools."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tieout_transforms.constraints.structure import Structure, structure_of
from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.inputs.tables import Table, columns_of
from tieout_transforms.problems import Problem

BALANCES = ("opening_minor", "closing_minor")
"""The columns that pools have if their totals come from year-to-date balances."""


def layout_of(role: str) -> str:
    """Which input a role's rows come from: `past_actuals` are rows of `actuals`."""
    return role.removeprefix("past_")


@dataclass(frozen=True)
class Inputs:
    """Everything that one close reads."""

    period: str
    tables: Mapping[str, Table]
    """By role. Besides the inputs' own names, `past_allocations` and `past_actuals` are the
    history that estimated weights use."""
    last: "Inputs | None" = None
    """The month before, where it is known. It informs warnings only."""
    left_out: frozenset[str] = frozenset()
    """Pools that the period has and this run does not close."""

    def pools(self) -> pd.Index:
        """The names of the period's pools, in order."""
        roles = [role for role in ("allocations", "pools") if role in self.tables]
        return keys.union([keys.used(keys.text(self.tables[role].rows, "pool")) for role in roles])

    def without(self, pools: Collection[str]) -> Self:
        gone = frozenset(pools)
        if not gone:
            return self

        def rows(frame: pd.DataFrame) -> pd.DataFrame:
            return frame[~keys.among(frame["pool"], gone)].reset_index(drop=True)

        def kept(table: Table) -> Table:
            return replace(
                table,
                rows=rows(table.rows) if "pool" in table.rows else table.rows,
                problems=tuple(each for each in table.problems if each.pool not in gone),
                notes=tuple(each for each in table.notes if each.pool not in gone),
                source_rows=None if table.source_rows is None else rows(table.source_rows),
            )

        tables = {role: kept(table) for role, table in self.tables.items()}
        return replace(self, tables=tables, left_out=self.left_out | gone)

    def units(self) -> pd.DataFrame:
        """The rows of the units list whose dates include the period."""
        rows = self.tables["units"].rows
        since, until = (
            pd.Series(keys.text(rows, side)).astype("str").fillna(self.period)
            for side in ("from", "until")
        )
        return rows[(since <= self.period) & (until >= self.period)]

    def rows(self, role: str, dimensions: Collection[str]) -> pd.DataFrame:
        """A role's rows. One that the project lacks has none."""
        if role in self.tables:
            return self.tables[role].rows
        required, _ = columns_of(layout_of(role), list(dimensions))
        nothing = {"number": np.zeros(0)}
        columns = {
            name: nothing.get(kind, keys.constant(None, 0)) for name, kind in required.items()
        }
        return pd.DataFrame(
            {**columns, "_source": keys.constant(None, 0), "_row": np.zeros(0, int)}
        )


@dataclass(frozen=True)
class ByPool:
    """Rows in key order. Those of the book's pool `p` are `rows[offsets[p]:offsets[p + 1]]`."""

    rows: pd.DataFrame
    offsets: Index

    @cached_property
    def sizes(self) -> Index:
        return np.diff(self.offsets)

    @cached_property
    def pool(self) -> Index:
        """Each row's pool, by its position in the book."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def __getitem__(self, column: str) -> Ints:
        return np.asarray(self.rows[column].to_numpy())

    def positions(self, pools: Index) -> Index:
        return integers.runs(self.offsets[pools], self.sizes[pools])

    def of(self, pools: Index) -> pd.DataFrame:
        """The rows of some pools, given in ascending order."""
        if len(pools) and pools[-1] - pools[0] == len(pools) - 1:
            return self.rows.iloc[self.offsets[pools[0]] : self.offsets[pools[-1] + 1]]
        return self.rows.iloc[self.positions(pools)]


@dataclass(frozen=True)
class Book:
    """A period, ready to be checked and reconciled. Faulty rows stay, for the checks to find."""

    inputs: Inputs
    dimensions: tuple[str, ...]
    pools: pd.DataFrame
    """A row a pool, in name order: `pool`, `currency`, `exponent`, `total_minor`, `has_total`,
    `account`, the `source_` dimensions, `stack`, and that stack's terms (see `Stack.terms`)."""
    lines: ByPool
    """Allocation rows without `*`, with `amount_micro` (zero where the amount is not money),
    `low_minor`, `high_minor` and, from the units list, `name`."""
    predictions: ByPool
    """Allocation rows with `*`, with the same columns."""
    totals: ByPool
    """Rows of the pools file that stand for a whole pool."""
    subtotals: ByPool
    """Its other rows, with `low_minor` and `high_minor`."""
    related: Mapping[str, ByPool]
    """The identities, basis, coordinates and history, by role."""
    patterns: tuple[tuple[str, str], ...]
    """Each stack in force in the period, with each of its patterns of pools."""
    _columns: dict[str, Ints] = field(default_factory=dict, repr=False, compare=False)
    _structures: dict[int, Structure] = field(default_factory=dict, repr=False, compare=False)

    def __getitem__(self, column: str) -> Ints:
        """A column of `pools`."""
        if column not in self._columns:
            self._columns[column] = self.pools[column].to_numpy()
        return self._columns[column]

    @cached_property
    def names(self) -> pd.Index:
        return self.pools["pool"].array.categories

    @cached_property
    def structured(self) -> Index:
        """The pools that have subtotals or identities, and not just one total."""
        parts = (self.predictions, self.subtotals, self.related["identities"])
        return np.flatnonzero(sum(part.sizes for part in parts))

    def structure(self, pool: int) -> Structure:
        if pool not in self._structures:
            parts = (self.lines, self.predictions, self.subtotals, self.related["identities"])
            self._structures[pool] = structure_of(
                *(part.of(np.array([pool])) for part in parts),
                dimensions=self.dimensions,
                total_minor=None if self["predicted"][pool] else int(self["total_minor"][pool]),
                exponent=int(self["exponent"][pool]),
            )
        return self._structures[pool]

    def shown(self, pool: int, minor: int) -> str:
        return money.shown(minor, self["exponent"][pool])

    def shown_micro(self, pool: int, micro: int) -> str:
        return money.shown_micro(micro, self["exponent"][pool])

    def problem(self, pool: int, message: str) -> Problem:
        return Problem(f"Pool {self.names[pool]}: {message}", self.names[pool])

    def __getstate__(self) -> dict[str, object]:
        # Structures hold closures, which cannot travel between processes, and are rebuilt on use.
        return {**self.__dict__, "_structures": {}}


def place(rows: pd.DataFrame, position: int) -> str:
    return Table(rows).place(position)
