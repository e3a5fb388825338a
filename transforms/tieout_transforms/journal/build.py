"""Lays rounded pools out as a journal, with their accounts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from tieout_transforms.config.settings import Accounts
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.journal.accounts import fill_account_templates
from tieout_transforms.journal.intercompany import with_intercompany_lines
from tieout_transforms.journal_schema import (
    KINDS,
    OVERRIDE,
    REASON,
    RECEIVED,
    RECEIVED_BY,
    STEPS,
    TRUE_UP,
)
from tieout_transforms.reconcile import Reconciled, RoundedBatches
from tieout_transforms.rounding import Rounded

_KINDS = keys.from_codes(np.zeros(0, np.int8), KINDS)


@dataclass(frozen=True)
class _RowPlan:
    """Where a journal's rows go: pool by pool, and within a pool in the order of `KINDS`."""

    counts: Index
    """How many rows there are, with a row for each pool and a column for each kind."""

    @classmethod
    def of(cls, **counts_by_kind: Ints) -> Self:
        return cls(np.column_stack([counts_by_kind[kind] for kind in KINDS]).astype(np.int64))

    @cached_property
    def sizes(self) -> Index:
        """How many rows each pool has."""
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def kinds(self) -> Ints:
        """Each row's kind, as a position in `KINDS`."""
        each_kind = np.arange(len(KINDS), dtype=np.int8)
        return np.repeat(np.tile(each_kind, len(self.counts)), self.counts.ravel())

    def rows(self, kind: str, pools: Index) -> Index:
        """Returns the positions of some pools' rows of one kind."""
        cells = pools * len(KINDS) + KINDS.index(kind)
        return integers.run_positions(self._starts[cells], self.counts.ravel()[cells])

    def pool_of(self, rows: Index) -> Index:
        return np.searchsorted(np.cumsum(self.sizes), rows, "right")

    @cached_property
    def _starts(self) -> Index:
        return integers.offsets_from(self.counts.ravel())


def build_journal(data: PeriodData, results: RoundedBatches, accounts: Accounts) -> pd.DataFrame:
    """Returns the journal of the pools that were not refused."""
    done, plugged = np.zeros((2, len(data.pools)), bool)
    recovers = np.zeros(len(data.pools), bool)
    for batch, rounded in results.done:
        done[batch.pools.chosen], plugged[batch.pools.chosen] = True, rounded.plugs_minor != 0
        if rounded.recoveries_minor is not None:
            recovers[batch.pools.chosen] = rounded.recoveries_minor != 0
    plan = _RowPlan.of(
        allocation=data.lines.sizes * done,
        plug=plugged,
        recovery=recovers,
        rounding_differences=done,
        pool=done,
    )
    kind, sizes, count = plan.kinds, plan.sizes, len(plan.kinds)
    allocations = kind == KINDS.index("allocation")
    # The rows that belong to a pool as a whole, and their pools and kinds.
    own_rows = np.flatnonzero(~allocations)
    own, own_kinds = plan.pool_of(own_rows), keys.with_codes(kind[own_rows], _KINDS)

    depth = max((len(batch.effects_micro) for batch, _ in results.done), default=0)
    names = ["model_micro", *(f"site_{n + 1}_micro" for n in range(depth))]
    names += [step for step in STEPS if any(step in each.steps_micro for each, _ in results.done)]
    names += ["reconciliation_micro", "rounding_micro", "posted_minor"]
    amounts: dict[str, Ints] = {name: np.zeros(count, np.int64) for name in names}

    def put(name: str, rows: Index, values: Ints) -> None:
        if values.dtype == object:
            amounts[name] = amounts[name].astype(object, copy=False)
        amounts[name][rows] = values

    plug_lines = np.full(len(sizes), -1)
    for batch, rounded in results.done:
        chosen = batch.pools.chosen
        to_line = plugged[chosen] & (batch.plug_rows >= 0)
        plug_lines[chosen[to_line]] = (
            data.lines.offsets[chosen] - batch.pools.lines.offsets[:-1] + batch.plug_rows
        )[to_line]
        _put_amounts(put, batch, rounded, plan)

    kept = np.repeat(done, data.lines.sizes)
    own_lines = np.where(keys.equals_any(own_kinds, "plug"), plug_lines[own], -1)

    def line_column(column: str, otherwise: pd.Categorical | None = None) -> pd.Categorical:
        """Returns a column of the lines, on their allocations and on any plug that goes to one.
        The other rows take `otherwise`."""
        values = keys.text(data.lines.rows, column)
        others = keys.take_text(values, own_lines)
        others = others if otherwise is None else keys.coalesce(others, otherwise)
        if not (len(values.categories) or len(others.categories)):
            return keys.constant(None, count)
        both = keys.concat_text([values, others])
        codes = np.empty(count, both.codes.dtype)
        codes[allocations], codes[own_rows] = both.codes[: len(kept)][kept], both.codes[len(kept) :]
        return keys.with_codes(codes, both)

    def from_pool(column: str, rows: Mask) -> pd.Categorical:
        return keys.take_text(keys.text(data.pools, column), np.where(rows, own, -1))

    def of_pool(column: str) -> pd.Categorical:
        values = keys.text(data.pools, column)
        return keys.with_codes(np.repeat(values.codes, sizes), values)

    columns: dict[str, Any] = {"pool": of_pool("pool"), "currency": of_pool("currency")}
    columns["exponent"] = np.repeat(data.terms.exponent.astype(np.int8), sizes)
    sources = {name: from_pool(f"source_{name}", own_lines < 0) for name in data.dimensions}
    columns |= {name: line_column(name, source) for name, source in sources.items()}
    if "name" in data.lines.rows:
        units = data.inputs.units()
        listed = keys.lookup(pd.DataFrame(sources), units, data.dimensions)
        columns["name"] = line_column(
            "name", keys.take_text(keys.text(units, "name"), np.where(own_lines < 0, listed, -1))
        )
    columns["kind"] = keys.with_codes(kind, _KINDS)
    stated = line_column("account", from_pool("account", keys.equals_any(own_kinds, "pool")))
    # A plug that goes to a line is booked to that line's account.
    booked_as = kind.copy()
    booked_as[own_rows[own_lines >= 0]] = KINDS.index("allocation")
    templates = [getattr(accounts, each) for each in KINDS]
    filled = fill_account_templates(pd.DataFrame(columns, copy=False), booked_as, templates)
    columns["account"] = keys.coalesce(stated, filled)
    if OVERRIDE in amounts or recovers.any():
        labels = _recovery_labels(own_kinds, amounts, own_rows)
        columns[REASON] = line_column(REASON, labels)
    if data.cascades:
        columns[RECEIVED_BY] = line_column(RECEIVED_BY)
        amounts[RECEIVED] = np.zeros(count, np.int64)
        amounts[RECEIVED][plan.rows("pool", np.flatnonzero(done))] = (
            data.terms.total_minor - data.terms.own_minor
        )[done]
    journal = pd.DataFrame({**columns, **amounts}, copy=False)
    return with_intercompany_lines(journal, data, data.group, accounts) if data.group else journal


def _recovery_labels(
    kinds: pd.Categorical, amounts: Mapping[str, Ints], rows: Index
) -> pd.Categorical:
    """Returns which kind of recovery each of some rows is, if it is one."""
    trued_up = amounts["reconciliation_micro"][rows] != 0
    codes = np.where(trued_up, 2, amounts["posted_minor"][rows] < 0)
    labels = ["Under-recovery", "Over-recovery", "Recovery taken back"]
    return keys.from_codes(np.where(keys.equals_any(kinds, "recovery"), codes, -1), labels)


def _put_amounts(
    put: Callable[[str, Index, Ints], None], batch: Reconciled, rounded: Rounded, plan: _RowPlan
) -> None:
    """Calls `put` with each amount column, rows and values of one batch."""
    pools = batch.pools.chosen
    rows = plan.rows("allocation", pools)
    effects = [*batch.effects_micro, *batch.steps_micro.values()]
    reconciliation = reduce(integers.add, effects or [np.zeros(len(rows), np.int64)])
    for step, effect in batch.steps_micro.items():
        put(step, rows, effect)
    for n, effect in enumerate(batch.effects_micro):
        put(f"site_{n + 1}_micro", rows, effect)
    exact = integers.add(batch.model_micro, reconciliation)
    posted = rounded.lines_minor
    put("model_micro", rows, batch.model_micro)
    put("reconciliation_micro", rows, reconciliation)
    put("rounding_micro", rows, integers.subtract(integers.multiply(posted, MICRO), exact))
    put("posted_minor", rows, posted)

    if len(rows := plan.rows("plug", pools)):
        plugs = rounded.plugs_minor[rounded.plugs_minor != 0]
        for name in ("reconciliation_micro", f"site_{len(batch.effects_micro)}_micro"):
            put(name, rows, integers.multiply(plugs, MICRO))
        put("posted_minor", rows, plugs)

    if (recoveries := rounded.recoveries_minor) is not None and recoveries.any():
        rows, given = plan.rows("recovery", pools), recoveries != 0
        own = (
            np.zeros_like(recoveries)
            if batch.own_recoveries_minor is None
            else batch.own_recoveries_minor
        )
        put("model_micro", rows, integers.multiply(own[given], MICRO))
        put("posted_minor", rows, recoveries[given])
        if TRUE_UP in batch.steps_micro:
            for name in ("reconciliation_micro", TRUE_UP):
                put(name, rows, integers.multiply(integers.subtract(recoveries, own)[given], MICRO))
    rows = plan.rows("rounding_differences", pools)
    put("rounding_micro", rows, integers.multiply(rounded.differences_minor, MICRO))
    put("posted_minor", rows, rounded.differences_minor)
    put("posted_minor", plan.rows("pool", pools), -rounded.totals_minor)
