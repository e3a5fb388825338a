"""One period's inputs, and the book: the same rows in key order, joined to their pools."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.integers import Index, Ints, Mask, PoolRuns
from tieout_transforms.inputs.file_records import FileRecord, InputSettings
from tieout_transforms.inputs.group import Group
from tieout_transforms.inputs.roles import roles
from tieout_transforms.inputs.tables import Table, place
from tieout_transforms.problems import Problem

BALANCES = ("opening_minor", "closing_minor")
LEFT_OUT = "_left_out"
"""Among a cascade's lines: the method does not let the pool charge this one."""
RIVAL = "_rival"
"""Among a cascade's lines: a second pool whose source the line matches."""


@dataclass(frozen=True)
class Inputs:
    """Everything that one close reads."""

    period: str
    tables: Mapping[str, Table]
    """By role. Besides the inputs' own names, `past_allocations` and `past_actuals` are the
    history that estimated weights use, `past_rates` those of the period before, and `receivers`
    the pools of a cascade that have a source. The lines that `drivers` give are among the
    allocations."""
    last: "Inputs | None" = None
    """The month before, where it is known. It informs warnings only."""
    length_to_last: float = 1
    """For a fiscal period, its days over those of the one before."""
    left_out: frozenset[str] = frozenset()
    """Pools that the period has and this run does not close."""
    totalled: frozenset[str] | None = None
    """For a run that chooses its pools, every pool that has a total, chosen or not."""
    needed: frozenset[str] = frozenset()
    """Pools that are not chosen, and charge those that are. They must stand posted as they are."""
    shares_of: str | None = None
    """For an adjustment period with no model rows, the period whose charges are its shares."""
    settings: InputSettings = field(default_factory=dict)
    """For the record. A close does not depend on them once its rows are read."""

    def pools(self) -> pd.Index:
        """The names of the period's pools, in order."""
        named = [role for role in ("allocations", "pools") if role in self.tables]
        return keys.union([keys.distinct(self.tables[role].rows, "pool") for role in named])

    @property
    def records(self) -> tuple[FileRecord, ...]:
        """How each of its files was read."""
        return tuple(
            replace(each, input=role) if role.startswith("past_") else each
            for role, table in self.tables.items()
            for each in table.records
        )

    def without(self, pools: Collection[str]) -> Self:
        gone = frozenset(pools)
        if not gone:
            return self

        tables = {role: table.of_pools(gone, kept=False) for role, table in self.tables.items()}
        return replace(self, tables=tables, left_out=self.left_out | gone)

    def units(self) -> pd.DataFrame:
        """The rows of the units list whose dates include the period."""
        rows = self.tables["units"].rows
        since, until = (
            pd.Series(keys.text(rows, side)).astype("str").fillna(self.period)
            for side in ("from", "until")
        )
        return rows[(since <= self.period) & (until >= self.period)]

    def rows(self, role: str, dimensions: Sequence[str]) -> pd.DataFrame:
        """A role's rows. One that the project lacks has none, in a frame that is shared."""
        return self.tables[role].rows if role in self.tables else _no_rows(role, *dimensions)


@cache
def _no_rows(role: str, *dimensions: str) -> pd.DataFrame:
    return Table.empty(roles(dimensions)[role].required).rows


@dataclass(frozen=True)
class ByPool(PoolRuns):
    """Rows in key order. Those of the book's pool `p` are `rows[offsets[p]:offsets[p + 1]]`."""

    rows: pd.DataFrame
    offsets: Index

    @cached_property
    def amount_micro(self) -> Ints:
        """For allocations: the model's figure, or zero where `amount` is not money."""
        return np.asarray(self.rows["amount_micro"].values)

    @cached_property
    def bounds_minor(self) -> tuple[Ints, Ints]:
        """Each row's floor and cap, with a fixed amount or a known total as both. A missing one
        is ±`NO_BOUND`."""
        return np.asarray(self.rows["low_minor"].values), np.asarray(self.rows["high_minor"].values)

    def only(self, kept: Mask, names: pd.Index) -> Self:
        """The rows of the pools that are `kept`, which have these `names`."""
        rows = self.rows[kept[self.pool]].reset_index(drop=True)
        offsets = integers.offsets_from(self.sizes[kept])
        return type(self)(rows.assign(pool=keys.coded(integers.run_of(offsets), names)), offsets)

    def where(self, kept: Mask) -> Self:
        """Some of the rows, of the same pools."""
        if kept.all():
            return self
        offsets = integers.offsets_from(integers.sums(kept, self.offsets))
        return type(self)(self.rows[kept].reset_index(drop=True), offsets)

    def positions(self, pools: Index) -> Index:
        return integers.runs(self.offsets[pools], self.sizes[pools])

    def among(self, pools: Index) -> Self:
        """The rows of some pools, given in ascending order, with those pools counted from zero."""
        return type(self)(self.of(pools), integers.offsets_from(self.sizes[pools]))

    def of(self, pools: Index) -> pd.DataFrame:
        """The rows of some pools, given in ascending order."""
        if len(pools) == len(self.sizes):
            return self.rows
        if len(pools) and pools[-1] - pools[0] == len(pools) - 1:
            return self.rows.iloc[self.offsets[pools[0]] : self.offsets[pools[-1] + 1]]
        return self.rows.iloc[self.positions(pools)]


@dataclass(frozen=True)
class Terms:
    """Each pool's figures, and what its stack promises and allows: one value a pool."""

    exponent: Ints
    """The decimals of its currency."""
    known_currency: Mask
    own_minor: Ints
    """The total in the inputs."""
    total_minor: Ints
    """With what it received, once a cascade has run."""
    in_loop: Mask
    has_total: Mask
    reads: Ints
    """What `amount` means to its stack, as in `Site.reads`."""
    predicted: Mask
    """Its total is the model's own."""
    checks_sum: Mask
    """Its shares must add up to a stated figure."""
    reconciles: Mask
    """Some site adjusts amounts of money."""
    non_negative: Mask
    keeps_zeros: Mask
    step_minor: Ints
    """What its lines are charged in. Zero if `round_to` does not fit the minor unit."""
    rounds_alone: Mask
    tolerance_minor: Ints
    adjustment_limit_ppb: Ints
    plug_limit_minor: Ints
    """Zero without a plug."""
    markup_ppb: Ints
    has_plug: Mask
    plug_on_line: Mask

    def of(self, pools: Index | Mask) -> Self:
        return type(self)(*(getattr(self, each.name)[pools] for each in fields(self)))


@dataclass(frozen=True)
class Book:
    """A period, ready to be checked and reconciled. Faulty rows stay, for the checks to find."""

    inputs: Inputs
    dimensions: tuple[str, ...]
    pools: pd.DataFrame
    """A row a pool, in name order: `pool`, `currency`, `account`, the `source_` dimensions and
    `stack`. A total from year-to-date balances also has its `BALANCES`."""
    terms: Terms
    lines: ByPool
    """Allocation rows without `*`, with their `name` from the units list. In a cascade, each has
    the pool that receives it, and those that are left out are only in `given`."""
    predictions: ByPool
    """Allocation rows with `*`."""
    totals: ByPool
    """Rows of the pools file that stand for a whole pool."""
    subtotals: ByPool
    """Its other rows."""
    related: Mapping[str, ByPool]
    """The identities, basis, coordinates and history, by role."""
    patterns: tuple[tuple[str, str], ...]
    """Each stack in force in the period, with each of its patterns of pools."""
    stated_pools: tuple[str, ...] = ()
    """Those that `[pools.NAME]` names."""
    given: ByPool | None = None
    """In a cascade, all of the lines."""
    steps_down: bool = False
    group: Group | None = None
    """The legal entities, if the project has them."""

    @property
    def cascades(self) -> bool:
        return self.given is not None

    @property
    def as_given(self) -> Self:
        """The book before a cascade left any line out."""
        return self if self.given is None else replace(self, lines=self.given)

    @cached_property
    def names(self) -> pd.Index:
        return keys.text(self.pools, "pool").categories

    @cached_property
    def structured(self) -> Index:
        """The pools that have subtotals or identities, and not just one total."""
        parts = (self.predictions, self.subtotals, self.related["identities"])
        return np.flatnonzero(sum(part.sizes for part in parts))

    def without(self, pools: Collection[str]) -> Self:
        if not len(pools) or (kept := ~keys.among(self.names, pools)).all():
            return self
        names = self.names[kept]
        rows = self.pools[kept].reset_index(drop=True)
        parts = ("lines", "predictions", "totals", "subtotals")
        return replace(
            self,
            inputs=self.inputs.without(self.names[~kept].tolist()),
            pools=rows.assign(pool=keys.coded(np.arange(len(names)), names)),
            terms=self.terms.of(kept),
            given=self.given and self.given.only(kept, names),
            related={role: part.only(kept, names) for role, part in self.related.items()},
            **{name: getattr(self, name).only(kept, names) for name in parts},
        )

    def shown(self, pool: int, minor: int) -> str:
        return money.shown(minor, self.terms.exponent[pool])

    def shown_micro(self, pool: int, micro: int) -> str:
        return money.shown_micro(micro, self.terms.exponent[pool])

    def line_at(self, row: int) -> str:
        """One of `lines` for a sentence, with its place in the inputs."""
        rows = self.lines.rows
        return f"{keys.label(rows, row, self.dimensions)} ({place(rows, row)})"

    def saying(self, words: str, *amounts: Ints, micro: bool = False) -> Callable[[int], Problem]:
        """A pool's problem, with its own of each of these amounts in place of a `{}`."""
        shown = self.shown_micro if micro else self.shown
        return lambda p: self.problem(p, words.format(*(shown(p, each[p]) for each in amounts)))

    def problem(self, pool: int, message: str) -> Problem:
        return Problem(f"Pool {self.names[pool]}: {message}", self.names[pool])
