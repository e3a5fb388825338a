"""One period's inputs, as they were read (`Inputs`) and sorted for reconciling (`PeriodData`)."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.columns import FlagColumn, NumberColumn, TextColumn
from tieout_transforms.exact.integers import Index, Ints, Mask, PoolRuns
from tieout_transforms.inputs.entities import EntityGroup
from tieout_transforms.inputs.file_records import FileRecord, InputSettings
from tieout_transforms.inputs.roles import roles
from tieout_transforms.inputs.tables import Table, row_location
from tieout_transforms.inputs.year_so_far import YEAR_SO_FAR, sums_by_pool
from tieout_transforms.problems import Problem

BALANCE_COLUMNS = ("opening_minor", "closing_minor")
LEFT_OUT = FlagColumn("_left_out")
"""Among a cascade's lines: the method does not let the pool charge this one."""
SECOND_RECEIVER = TextColumn("_second_receiver")
"""Among a cascade's lines: a second pool whose source the line matches."""
AGREED = NumberColumn("_agreed_minor")
"""Among the lines of a period with overrides: the agreed amount of each that has a `REASON`."""


@dataclass(frozen=True)
class Inputs:
    """Everything that one close reads."""

    period: str
    tables: Mapping[str, Table]
    """The tables by role.

    Besides the inputs' own names, `past_allocations` and `past_actuals` are the history for
    estimated weights, `past_rates` are the previous period's rates, and `receivers` are a cascade's
    pools that have a source. Lines from drivers are among the allocations. `driver_parts` has
    what computed drivers were added up from, `year_so_far` a true-up's sums, and
    `flows_by_account` what pools charged each other by natural account.
    """
    last: "Inputs | None" = None
    """The previous period's inputs, if they are known. They are used only for warnings."""
    length_ratio: float = 1
    """The days in this fiscal period, divided by the days in the previous one."""
    left_out: frozenset[str] = frozenset()
    """Pools that the period has and this run does not close."""
    totalled: frozenset[str] | None = None
    """For a run that chooses its pools, every pool that has a total, chosen or not."""
    needed: frozenset[str] = frozenset()
    """Pools that are not chosen but charge the chosen ones. They must be posted and unchanged."""
    shares_of: str | None = None
    """For an adjustment period with no model rows, the period whose charges are its shares."""
    settings: InputSettings = field(default_factory=dict)
    """Each input's settings, which are only recorded. The rows have already been read with them."""

    def pools(self) -> pd.Index:
        """Returns the names of the period's pools, in order."""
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
        """Returns the rows of the units list whose dates include the period."""
        rows = self.tables["units"].rows
        since, until = (
            pd.Series(keys.text(rows, side)).astype("str").fillna(self.period)
            for side in ("from", "until")
        )
        return rows[(since <= self.period) & (until >= self.period)]

    def rows(self, role: str, dimensions: Sequence[str]) -> pd.DataFrame:
        """Returns a role's rows. A role that the project lacks gives a shared, empty frame."""
        return self.tables[role].rows if role in self.tables else _no_rows(role, *dimensions)


@cache
def _no_rows(role: str, *dimensions: str) -> pd.DataFrame:
    return Table.empty(roles(dimensions)[role].required).rows


@dataclass(frozen=True)
class ByPool(PoolRuns):
    """Rows sorted by pool and key. Pool `p` has `rows[offsets[p]:offsets[p + 1]]`."""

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
        """Returns the rows of some pools. `kept` selects the pools, and `names` has their names."""
        rows = self.rows[kept[self.pool]].reset_index(drop=True)
        offsets = integers.offsets_from(self.sizes[kept])
        return type(self)(
            rows.assign(pool=keys.from_codes(integers.run_of(offsets), names)), offsets
        )

    def where(self, kept: Mask) -> Self:
        """Returns some of the rows, of the same pools."""
        if kept.all():
            return self
        offsets = integers.offsets_from(integers.sums(kept, self.offsets))
        return type(self)(self.rows[kept].reset_index(drop=True), offsets)

    def positions(self, pools: Index) -> Index:
        return integers.run_positions(self.offsets[pools], self.sizes[pools])

    def among(self, pools: Index) -> Self:
        """Returns the rows of some ascending `pools`, with those pools renumbered from zero."""
        return type(self)(self.of(pools), integers.offsets_from(self.sizes[pools]))

    def of(self, pools: Index) -> pd.DataFrame:
        """Returns the rows of some pools, given in ascending order."""
        if len(pools) == len(self.sizes):
            return self.rows
        if len(pools) and pools[-1] - pools[0] == len(pools) - 1:
            return self.rows.iloc[self.offsets[pools[0]] : self.offsets[pools[-1] + 1]]
        return self.rows.iloc[self.positions(pools)]


@dataclass(frozen=True)
class PoolTerms:
    """Each pool's total and the limits of its stack, as arrays with one value for each pool."""

    exponent: Ints
    """The decimals of its currency."""
    known_currency: Mask
    own_minor: Ints
    """The total in the inputs."""
    total_minor: Ints
    """The total plus what the pool received, once a cascade has run."""
    in_loop: Mask
    has_total: Mask
    reads: Ints
    """What `amount` means to its stack, as in `Site.reads`."""
    predicted: Mask
    """Whether its total is the model's own."""
    checks_sum: Mask
    """Whether its shares must add up to a stated figure."""
    reconciles: Mask
    """Whether any of its sites adjusts amounts of money."""
    non_negative: Mask
    keeps_zeros: Mask
    step_minor: Ints
    """The multiple that its lines are rounded to, or zero if `round_to` does not fit its
    currency."""
    rounds_alone: Mask
    tolerance_minor: Ints
    adjustment_limit_ppb: Ints
    plug_limit_minor: Ints
    """Zero without a plug."""
    markup_ppb: Ints
    has_plug: Mask
    plug_on_line: Mask
    has_price: Mask
    trues_up: Mask
    """Whether this period trues it up."""

    def of(self, pools: Index | Mask) -> Self:
        return type(self)(*(getattr(self, each.name)[pools] for each in fields(self)))


@dataclass(frozen=True)
class PeriodData:
    """A period's rows, sorted and joined to their pools, ready to be checked and reconciled.

    Faulty rows are kept, so that the checks can find them.
    """

    inputs: Inputs
    dimensions: tuple[str, ...]
    pools: pd.DataFrame
    """A row for each pool in name order, with `pool`, `currency`, `account`, the `source_`
    dimensions and `stack`.

    Year-to-date totals also have the `BALANCE_COLUMNS`.
    """
    terms: PoolTerms
    lines: ByPool
    """The allocation rows without `*`, with their `name` from the units list.

    In a cascade each has the pool that receives it, and the lines that the method leaves out are
    only in `given`.
    """
    predictions: ByPool
    """Allocation rows with `*`."""
    totals: ByPool
    """Rows of the pools file that stand for a whole pool."""
    subtotals: ByPool
    """The other rows of the pools file."""
    related: Mapping[str, ByPool]
    """The identities, basis, coordinates, overrides and history, by role."""
    patterns: tuple[tuple[str, str], ...]
    """Each stack in force in the period, with each of its patterns of pools."""
    stated_pools: tuple[str, ...] = ()
    """The pools that have a `[pools.NAME]` table."""
    given: ByPool | None = None
    """In a cascade, all of the lines, including those that the method leaves out."""
    steps_down: bool = False
    group: EntityGroup | None = None
    """The legal entities, if the project has them."""

    @property
    def cascades(self) -> bool:
        return self.given is not None

    @property
    def as_given(self) -> Self:
        """The same data with the lines that a cascade left out."""
        return self if self.given is None else replace(self, lines=self.given)

    @cached_property
    def names(self) -> pd.Index:
        return keys.text(self.pools, "pool").categories

    @property
    def has_overrides(self) -> Mask:
        """Which pools have a line with an agreed amount."""
        return np.asarray(self.related["overrides"].sizes > 0)

    def so_far_minor(self, *kinds: str) -> Ints:
        """Returns what the year's earlier periods posted for each pool that is trued up, in lines
        of some kinds."""
        if YEAR_SO_FAR not in self.inputs.tables:
            return np.zeros(len(self.pools), np.int64)
        return sums_by_pool(self.inputs.tables[YEAR_SO_FAR].rows, self.names, *kinds)

    @cached_property
    def structured(self) -> Index:
        """The pools that have subtotals or identities, and not just one total."""
        parts = (self.predictions, self.subtotals, self.related["identities"])
        return np.flatnonzero(sum(part.sizes for part in parts))

    def without(self, pools: Collection[str]) -> Self:
        if not len(pools) or (kept := ~keys.is_in(self.names, pools)).all():
            return self
        names = self.names[kept]
        rows = self.pools[kept].reset_index(drop=True)
        parts = ("lines", "predictions", "totals", "subtotals")
        return replace(
            self,
            inputs=self.inputs.without(self.names[~kept].tolist()),
            pools=rows.assign(pool=keys.from_codes(np.arange(len(names)), names)),
            terms=self.terms.of(kept),
            given=self.given and self.given.only(kept, names),
            related={role: part.only(kept, names) for role, part in self.related.items()},
            **{name: getattr(self, name).only(kept, names) for name in parts},
        )

    def format_minor(self, pool: int, minor: int) -> str:
        return money.format_minor(minor, self.terms.exponent[pool])

    def format_micro(self, pool: int, micro: int) -> str:
        return money.format_micro(micro, self.terms.exponent[pool])

    def describe_line(self, row: int) -> str:
        """Returns a line's keys and its place in the inputs, for a message."""
        rows = self.lines.rows
        return f"{keys.label(rows, row, self.dimensions)} ({row_location(rows, row)})"

    def problem_template(
        self, words: str, *amounts: Ints, micro: bool = False
    ) -> Callable[[int], Problem]:
        """Returns a function that makes a pool's problem, filling each `{}` with its own of
        `amounts`."""
        shown = self.format_micro if micro else self.format_minor
        return lambda p: self.problem(p, words.format(*(shown(p, each[p]) for each in amounts)))

    def problem(self, pool: int, message: str) -> Problem:
        return Problem(f"Pool {self.names[pool]}: {message}", self.names[pool])
