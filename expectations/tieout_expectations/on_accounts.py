"""The checks on a journal that is booked by natural account."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy

from tieout_expectations.checks import OWN_FAULT, Expectations, TieOut
from tieout_expectations.evidence import Evidence
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.inputs.balances import (
    DECIMALS,
    NATURAL_ACCOUNT_COLUMN,
    Balances,
)
from tieout_transforms.inputs.roles import FLOWS_BY_ACCOUNT
from tieout_transforms.journal_schema import (
    COUNTERPARTY,
    KINDS,
    NATURAL,
    PART_OF,
    is_pool_credit,
    rows_of_cells,
)
from tieout_transforms.problems import Problem

ON_ACCOUNTS = Expectations["SplitEvidence"](blocking=True)
ON_READ_BACK = Expectations[Sequence[Problem]](blocking=True)


@dataclass(frozen=True)
class SplitEvidence:
    """A journal with its cells, and the rows that the general ledger would get."""

    lines: Evidence
    cells: pd.DataFrame
    booked: pd.DataFrame
    sources: Mapping[str, Mapping[str, str]]
    """The source of each pool that the project file gives a cost centre."""

    @cached_property
    def row(self) -> Index:
        """The journal's row that each cell is a part of."""
        return rows_of_cells(self.lines.journal, self.cells)

    @cached_property
    def balances(self) -> pd.DataFrame:
        """The extract's balances that are in a pool."""
        data = self.lines.data
        entity = data.group.dimension if data.group else None
        return Balances.of(
            data.inputs.tables["pools"], data.inputs.period, data.dimensions, entity
        ).pooled.rows

    @cached_property
    def destinations(self) -> pd.DataFrame:
        """One of the rows by natural account for each kind, account and unit that they have."""
        columns = ["kind", "account", *self.lines.data.dimensions]
        rows = self.booked[["pool", *columns]][~NATURAL.of(self.booked).isna()]
        return rows.take(np.unique(keys.row_keys([rows], columns)[0], return_index=True)[1])

    @cached_property
    def loop(self) -> Index:
        """A number for each pool, which those share that pass cost round without accounts."""
        count, lines = len(self.lines.data.pools), self.lines
        if not lines.data.terms.in_loop.any():
            return np.arange(count)
        has_cells = np.bincount(self.row, minlength=len(lines.journal)) > 0
        inner = np.flatnonzero(
            (lines.receiving_pool >= 0) & ~has_cells & lines.of_pool(lines.data.terms.in_loop)
        )
        inner = inner[lines.data.terms.in_loop[lines.receiving_pool[inner]]]
        return _loops(count, lines.pool[inner], lines.receiving_pool[inner])

    def differences(
        self, *parts: tuple[Index, pd.Categorical, Ints]
    ) -> tuple[Index, pd.Categorical, Ints]:
        """Adds amounts up by pool and natural account, given each one's pool and account."""
        pool, minor = (np.concatenate([each[at] for each in parts]) for at in (0, 2))
        account = keys.concat_text([each[1] for each in parts])
        kept = np.flatnonzero((pool >= 0) & ~account.isna())
        order, offsets, _ = keys.group_keys(
            pool[kept] * len(account.categories) + account.codes[kept]
        )
        first = kept[order[offsets[:-1]]]
        return pool[first], account[first], integers.sums(minor[kept[order]], offsets)


@ON_ACCOUNTS.expect
def accounts_credited(split: SplitEvidence) -> TieOut:
    """Each natural account is credited with its balance, to the minor unit."""
    lines, data, rows = split.lines, split.lines.data, split.balances
    credits = np.flatnonzero(lines.of_kind("pool")[split.row])
    own, units = (
        lines.pool[split.row[credits]],
        integers.powers_of_ten(DECIMALS - data.terms.exponent),
    )
    pool, account, left = split.differences(
        (
            keys.codes_in(keys.text(rows, "pool"), data.names),
            keys.text(rows, NATURAL_ACCOUNT_COLUMN),
            integers.subtract(rows["closing"].to_numpy(), rows["opening"].to_numpy()),
        ),
        (
            own,
            NATURAL.of(split.cells)[credits],
            integers.multiply(split.cells["posted_minor"].to_numpy()[credits], units[own]),
        ),
    )
    credited = -integers.sums_by(
        split.cells["posted_minor"].to_numpy()[credits], own, len(data.pools)
    )
    return TieOut.no_faults(
        (
            np.abs(left) >= units[pool],
            lambda at: data.problem(
                int(pool[at]), f"{account[at]} is not credited with its balance. {OWN_FAULT}"
            ),
        ),
        (
            credited != lines.own,
            data.problem_template(f"its accounts are not its own cost. {OWN_FAULT}"),
        ),
    )


@ON_ACCOUNTS.expect
def cells_add_up_to_accounts(split: SplitEvidence) -> TieOut:
    """Each account's cells add up to its balance, and to what its pool received of it."""
    lines, data = split.lines, split.lines.data
    natural, minor = NATURAL.of(split.cells), split.cells["posted_minor"].to_numpy()
    loop = np.append(split.loop, -1)
    parts = [(loop[lines.pool[split.row]], natural, minor)]
    if data.cascades:
        at_home = COUNTERPARTY.of(lines.journal).isna()
        parts.append(
            (loop[np.where(at_home, lines.receiving_pool, -1)[split.row]], natural, -minor)
        )
    if table := data.inputs.tables.get(FLOWS_BY_ACCOUNT):
        rows = table.rows[~keys.is_in(table.rows["sender"], data.names)]
        receiver = keys.codes_in(keys.text(rows, "pool"), data.names)
        parts.append((loop[receiver], NATURAL.of(rows), -rows["posted_minor"].to_numpy()))
    group, account, left = split.differences(*parts)

    def explain(at: int) -> Problem:
        pool = int(np.argmax(split.loop == group[at - 1]))
        missed = data.format_minor(pool, left[at - 1])
        return data.problem(
            pool, f"the cells of {account[at - 1]} miss it by {missed}. {OWN_FAULT}"
        )

    return TieOut(np.zeros(len(left) + 1, np.int64), np.append(np.int64(0), left), explain)


@ON_ACCOUNTS.expect
def cells_add_up_to_lines(split: SplitEvidence) -> TieOut:
    """Each line's cells add up to the line, and so do the rows that it is booked as."""
    lines, count = split.lines, len(split.lines.journal)
    posted, is_split = lines["posted_minor"], lines.of_kind(*KINDS[:-1])
    if lines.data.terms.in_loop.any():
        is_split = is_split & (
            np.append(split.loop, -1)[lines.receiving_pool] != split.loop[lines.pool]
        )
    cells = integers.sums_by(split.cells["posted_minor"].to_numpy(), split.row, count)
    booked = integers.sums_by(
        split.booked["posted_minor"].to_numpy(), PART_OF.of(split.booked), count
    )
    return TieOut(
        np.tile(posted, 2),
        np.append(np.where(is_split, cells, posted), booked),
        lambda at: lines.about(at % count, f"is not the sum of its accounts. {OWN_FAULT}"),
    )


@ON_ACCOUNTS.expect
def natural_accounts_bookable(split: SplitEvidence) -> TieOut:
    """Every row by natural account has its account, and no debit stays at a pool's source. No loop
    crosses entities."""
    return TieOut.none_of(
        [*_without_account(split), *_debits_to_sources(split), *_loops_abroad(split)]
    )


@ON_READ_BACK.expect
def natural_rows_not_read_back(problems: Sequence[Problem]) -> TieOut:
    """No row by natural account would change a pool or a driver once it is imported."""
    return TieOut.none_of(problems)


def _without_account(split: SplitEvidence) -> Iterator[Problem]:
    cells, lines = split.cells, split.lines
    unbooked = lines.of_kind("pool")[split.row] & keys.text(cells, "account").isna()
    for pool in keys.used_values(keys.text(cells, "pool")[unbooked]):
        yield Problem(
            f"Pool {pool}: `credit` in [accounts.natural] uses a dimension that the pool lacks. "
            f"Give it `credit` or `source` under [pools.{pool}].",
            pool,
        )


def _debits_to_sources(split: SplitEvidence) -> Iterator[Problem]:
    data, rows = split.lines.data, split.destinations
    is_credit = is_pool_credit(rows)
    for pool, source in split.sources.items():
        there = np.all([keys.has(rows, *each) for each in source.items()], axis=0)
        for row in np.flatnonzero(there & ~is_credit)[:1].tolist():
            yield Problem(
                f"Pool {rows['pool'].iloc[row]}: it would debit {rows['account'].iloc[row]} to "
                f"{keys.label(rows, row, data.dimensions)}, the source of the pool {pool}, which "
                "does not receive it. Once imported, it would be charged again. Have that pool "
                "receive it, with [cascade], or leave the line out."
            )


def _loops(count: int, senders: Index, receivers: Index) -> Index:
    """Returns a number for each of `count` pools, which the pools of one loop of charges share."""
    links = scipy.sparse.csr_array((np.ones(len(senders)), (senders, receivers)), (count, count))
    return np.asarray(scipy.sparse.csgraph.connected_components(links, connection="strong")[1])


def _loops_abroad(split: SplitEvidence) -> Iterator[Problem]:
    lines, data = split.lines, split.lines.data
    if data.group is None or not data.terms.in_loop.any():
        return
    rows = np.flatnonzero((lines.receiving_pool >= 0) & (lines["posted_minor"] != 0))
    sender, receiver, count = lines.pool[rows], lines.receiving_pool[rows], len(data.pools)
    loop = _loops(count, sender, receiver)
    crosses = (loop[sender] == loop[receiver]) & ~COUNTERPARTY.of(lines.journal)[rows].isna()
    for at in np.flatnonzero(crosses)[:1].tolist():
        yield data.problem(
            sender[at],
            f"it is in a loop with {data.names[receiver[at]]} of another entity, and cost loses "
            'its accounts between entities. Use method = "step_down", or take [accounts.natural] '
            "out.",
        )
