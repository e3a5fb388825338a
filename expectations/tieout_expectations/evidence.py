"""Matches a journal to its inputs by their keys alone, for the checks on the journal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, reduce
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from tieout_transforms.config.warning_options import Warnings
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.keys import ALL
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.inputs.roles import source_columns
from tieout_transforms.journal_schema import LABELS, LOCAL, step_columns
from tieout_transforms.problems import Note, Problem


@dataclass(frozen=True)
class Evidence:
    """A journal and the inputs that it was made from, with the sums that the checks share."""

    data: PeriodData
    """The pools that the journal should hold."""
    journal: pd.DataFrame
    notes: tuple[Note, ...] = ()
    accepted: frozenset[str] = frozenset()
    """Pools that may pass `max_adjustment` in this run."""
    last: PeriodData | None = None
    """The previous period's data, if it is known."""
    options: Warnings = field(default_factory=Warnings)
    floors: Mapping[str, float] = field(default_factory=dict)
    """By currency, the project's materiality in major units."""
    earlier: Mapping[tuple[str, str], int] | None = None
    """In a cascade, what the pools that are already posted have charged, by sender and receiver."""
    prices: Mapping[str, Decimal | None] = field(default_factory=dict)
    """Each stack's price."""
    _amounts: dict[str, Ints] = field(default_factory=dict, init=False)
    _kinds: dict[tuple[str, ...], Mask] = field(default_factory=dict, init=False)

    def __getitem__(self, column: str) -> Ints:
        """Returns an amount column of the journal.

        Raises `TypeError` unless it holds whole numbers.
        """
        if column not in self._amounts:
            values = np.asarray(self.journal[column].values)
            if values.dtype != np.int64 and pd.api.types.infer_dtype(values, False) != "integer":
                raise TypeError(
                    f"the journal's `{column}` holds something other than whole numbers"
                )
            self._amounts[column] = values
        return self._amounts[column]

    @cached_property
    def pool(self) -> Index:
        """The position of each journal row's pool, or −1."""
        return self._pool_codes.astype(np.int64)

    def of_pool(self, per_pool: Ints) -> Ints:
        """Returns, for each journal row, its pool's value."""
        if (per_pool == per_pool[0]).all():
            return np.broadcast_to(per_pool[:1], len(self.journal))
        return keys.take(per_pool, self._pool_codes)

    @cached_property
    def allocations(self) -> Index:
        return np.flatnonzero(self.of_kind("allocation"))

    @cached_property
    def has_lines_in_order(self) -> bool:
        """Whether the allocations are the input's lines, each once and in their order."""
        lines, allocations = self.data.lines.rows, self.of_kind("allocation")

        def same(column: str) -> bool:
            given = keys.text(lines, column)
            codes = keys.short_codes_in(keys.text(self.journal, column), given.categories)
            return np.array_equal(codes[allocations], given.codes) and not given.isna().any()

        return all(map(same, ["pool", *self.data.dimensions]))

    @cached_property
    def line(self) -> Index:
        """The input line of each of `allocations`, or −1."""
        if self.has_lines_in_order:
            return np.arange(len(self.data.lines.rows))
        return self._lines_of(self.allocations)

    @cached_property
    def reconciled(self) -> Ints:
        """Each journal row before rounding."""
        return integers.add(self["model_micro"], self["reconciliation_micro"])

    @cached_property
    def after_sites(self) -> Ints:
        """Each journal row before any override or true-up, and before rounding."""
        steps = (self[name] for name in step_columns(self.journal))
        return reduce(integers.subtract, steps, self.reconciled)

    def by_pool(self, values: Ints, *kinds: str, signs: bool = True) -> Ints:
        """Sums `values` by pool over the rows of some kinds.

        Without `signs`, it sums their sizes.
        """

        def over(rows: Index) -> Ints:
            few = values[rows] if signs else np.abs(values[rows])
            return integers.sums_by(few, self._pool_codes[rows], len(self.data.pools))

        others, kind = self._other_rows
        wanted = keys.equals_any(kind, *kinds)
        if "allocation" not in kinds:
            return over(others[wanted])
        # Nearly every row is an allocation, so it is quicker to add them all and take others off.
        order, offsets = self._by_pool
        every = integers.sums(values[order], offsets, signs=signs)
        return integers.subtract(every, over(others[~wanted]))

    def of_kind(self, *kinds: str) -> Mask:
        if kinds not in self._kinds:
            self._kinds[kinds] = keys.equals_any(self._kind, *kinds)
        return self._kinds[kinds]

    def by_line(self, values: Ints) -> Ints:
        """Returns each input line's sum of `values`, with any plug that was charged to it."""
        plugs = self._plugs_on_lines
        if self.has_lines_in_order and not len(plugs):
            return np.asarray(values[self.of_kind("allocation")])
        line = np.append(self.line, self._lines_of(plugs))
        return integers.sums_by(values[self._charges], line, len(self.data.lines.rows))

    def matches(self, patterns: pd.DataFrame) -> tuple[Index, Index]:
        """Returns the pairs of a pattern row and a journal row that it covers, where `*` is any
        key.

        It uses the journal's own keys, and shares no code with the solver.
        """
        named_pools = keys.is_in(self.journal["pool"], keys.used_values(patterns["pool"].array))
        charges = self._charges[named_pools[self._charges]]
        lines, dimensions = self.journal.take(charges), list(self.data.dimensions)
        shapes: dict[Any, Any] = (patterns[dimensions] != ALL).groupby(dimensions).indices
        pairs = []
        for shape, rows in shapes.items():
            named = ["pool", *compress(dimensions, np.atleast_1d(shape))]
            wanted, known = keys.row_keys([patterns.take(rows), lines], named)
            asked = pd.DataFrame({"key": wanted, "row": rows})
            pairs.append(asked.merge(pd.DataFrame({"key": known, "line": charges})))
        both = pd.concat(pairs)
        return both["row"].to_numpy(), both["line"].to_numpy()

    def under(self, patterns: pd.DataFrame, values: Ints) -> Ints:
        """Returns each pattern's sum of `values`, over the journal rows that it covers."""
        row, line = self.matches(patterns)
        return integers.sums_by(values[line], row, len(patterns))

    @cached_property
    def receiver(self) -> Index:
        """For each journal row, the row of the receivers whose source it matches, or −1.

        It shares no code with the routing that it checks.
        """
        dimensions, receivers = [*self.data.dimensions], self.data.inputs.tables["receivers"].rows
        sources = receivers[source_columns(dimensions)].set_axis(dimensions, axis=1)
        shapes: dict[Any, Any] = sources.notna().groupby(dimensions).indices
        found = np.full(len(self.journal), -1)
        for shape, rows in shapes.items():
            named = list(compress(dimensions, np.atleast_1d(shape)))
            known, wanted = keys.row_keys([sources.take(rows), self.journal], named)
            by_key = pd.Series(rows, known)[~pd.Index(known).duplicated()]
            found = np.maximum(found, by_key.reindex(wanted, fill_value=-1).to_numpy())
        return integers.with_values_at(np.full(len(found), -1), self._charges, found[self._charges])

    @cached_property
    def receiving_pool(self) -> Index:
        """For each journal row, the position of the pool that receives it, or −1."""
        names = keys.text(self.data.inputs.tables["receivers"].rows, "receiver")
        return np.asarray(np.append(keys.codes_in(names, self.data.names), -1)[self.receiver])

    @cached_property
    def charged_earlier(self) -> Ints:
        """What pools that are not in the journal charged each pool."""
        found = dict.fromkeys(self.data.names.tolist(), 0)
        for (sender, receiver), minor in (self.earlier or {}).items():
            if receiver in found and sender not in found:
                found[receiver] += minor
        return integers.narrow(np.array(list(found.values()), object))

    @cached_property
    def charged_to_pools(self) -> Ints:
        """All that each pool was charged, in the journal and before it."""
        rows = np.flatnonzero(self.receiving_pool >= 0)
        posted, count = self.local[rows], len(self.data.pools)
        return integers.add(
            integers.sums_by(posted, self.receiving_pool[rows], count), self.charged_earlier
        )

    @cached_property
    def _charges(self) -> Index:
        """The rows that charge a line: the allocations, and then the plugs on lines."""
        return np.append(self.allocations, self._plugs_on_lines)

    @cached_property
    def _plugs_on_lines(self) -> Index:
        plugs = np.flatnonzero(self.of_kind("plug"))
        return plugs[self.data.terms.plug_on_line[self._pool_codes[plugs]]]

    @cached_property
    def totals(self) -> Ints:
        """What each pool must add up to: its total, or its credit where the total is predicted."""
        predicted: Mask = self.data.terms.predicted
        if not predicted.any():
            return self.data.terms.total_minor
        credits = -self.by_pool(self["posted_minor"], "pool")
        return np.where(predicted, credits, self.data.terms.total_minor)

    @property
    def local(self) -> Ints:
        """Each journal row's amount in its own entity's currency."""
        return self[LOCAL if self.data.group else "posted_minor"]

    @property
    def own(self) -> Ints:
        """Each pool's total, less what it received."""
        return np.where(self.data.terms.predicted, self.totals, self.data.terms.own_minor)

    def about(self, row: int, fault: str) -> Problem:
        """Returns a problem with one row of the journal."""
        pool, kind = self.journal["pool"].iloc[row], self.journal["kind"].iloc[row]
        name = keys.label(self.journal, row, self.data.dimensions)
        name = name if kind == "allocation" else f"the {LABELS.get(kind, 'unlabelled')} line"
        return Problem(f"Pool {pool}: {name} {fault}", pool if isinstance(pool, str) else None)

    @cached_property
    def _pool_codes(self) -> Ints:
        return keys.short_codes_in(keys.text(self.journal, "pool"), self.data.names)

    @cached_property
    def _kind(self) -> pd.Categorical:
        return keys.text(self.journal, "kind")

    @cached_property
    def _other_rows(self) -> tuple[Index, pd.Categorical]:
        """The rows that are not allocations, and their kinds."""
        rows = np.flatnonzero(~self.of_kind("allocation"))
        return rows, self._kind[rows]

    @cached_property
    def _by_pool(self) -> tuple[Index | slice, Index]:
        """The order that puts the journal's rows by pool, and where each pool then starts."""
        pool = self._pool_codes
        order = slice(None) if (pool[1:] >= pool[:-1]).all() else np.argsort(pool, kind="stable")
        return order, integers.offsets_of(pool[order], len(self.data.pools))

    def _lines_of(self, rows: Index) -> Index:
        if not len(rows):
            return rows
        columns = ["pool", *self.data.dimensions]
        return keys.lookup(self.journal[columns].take(rows), self.data.lines.rows, columns)
