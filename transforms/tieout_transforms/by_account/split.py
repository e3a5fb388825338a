"""Follows each pool's accounts to its lines, and through the pools that receive those."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
import scipy

from tieout_transforms.by_account.table import split_by_shares, tie
from tieout_transforms.cascade.order import Network
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.linear import FINE, solve_refined
from tieout_transforms.journal_schema import (
    COUNTERPARTY,
    NATURAL,
    RECEIVED_BY,
    dimensions_of,
    is_pool_credit,
    of_kind,
    rows_of_cells,
)

_NO_ACCOUNT = -1
_PARTS = 2**40
"""A loop's cells are worked out in these parts of a minor unit."""


def split_by_account(
    journal: pd.DataFrame,
    own: pd.DataFrame,
    drivers: Callable[[], pd.DataFrame],
    received: pd.DataFrame | None = None,
    unsplit: Collection[str] = (),
) -> pd.DataFrame:
    """Returns the cells of a journal's lines, and of its pools' credits for their own cost.

    Args:
        journal: The journal, in pool order.
        own: The pools' own costs, as `own_accounts` gives them.
        drivers: Gives the allocations, whose `amount` shares a pool in which every line is zero.
        received: The rows of `flows_by_account` for the senders that the journal lacks.
        unsplit: The pools whose charges are not made of this period's accounts.
    """
    pools = _Pools(journal, drivers)
    known = (
        [own] if received is None else [own, received[~keys.is_in(received["sender"], pools.names)]]
    )
    opening = keys.concat_frames([each[["pool", NATURAL, "posted_minor"]] for each in known])
    accounts = keys.with_sorted_categories(NATURAL.of(opening))
    holdings = [Counter[int]() for _ in pools.names]
    holder = keys.codes_in(keys.text(opening, "pool"), pools.names)
    for pool, account, minor in zip(
        holder.tolist(), accounts.codes.tolist(), opening["posted_minor"].tolist(), strict=True
    ):
        if pool >= 0:
            holdings[pool][account] += minor

    is_unsplit = keys.is_in(pools.names, unsplit)
    mine = np.flatnonzero((holder[: len(own)] >= 0) & ~is_unsplit[holder[: len(own)]])
    parts = [
        (pools.credits[holder[mine]], accounts.codes[mine], -own["posted_minor"].to_numpy()[mine])
    ]
    for members in chain.from_iterable(pools.network.waves()):
        held = [Counter[int]() if is_unsplit[each] else holdings[each] for each in members]
        rows, codes, cells = pools.split(members, held)
        for line in np.flatnonzero(pools.receiver[rows] >= 0).tolist():
            holdings[pools.receiver[rows[line]]].update(
                dict(zip(codes.tolist(), cells[line].tolist(), strict=True))
            )
        lines, columns = np.nonzero(cells)
        parts.append((rows[lines], codes[columns], cells[lines, columns]))

    row, code, minor = (np.concatenate(each) for each in zip(*parts, strict=True))
    order = keys.sort_order(row)
    row, pool = row[order], pools.pool[row[order]]
    return pd.DataFrame(
        {
            "pool": keys.from_codes(pool, pools.names),
            "place": row - pools.offsets[pool],
            NATURAL: keys.with_codes(code[order], accounts),
            "posted_minor": integers.narrow(minor[order]),
        },
        copy=False,
    )


def flows_by_account(journal: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Returns the cells that other pools of the same entity receive, each with its `sender`, and
    the receiver as its `pool`."""
    rows = rows_of_cells(journal, cells)
    receiver = RECEIVED_BY.of(journal)[rows]
    passed = ~receiver.isna() & COUNTERPARTY.of(journal)[rows].isna() & ~NATURAL.of(cells).isna()
    flows = cells[[NATURAL, "posted_minor"]].assign(sender=cells["pool"], pool=receiver)
    return flows[passed].reset_index(drop=True)


class _Pools:
    """A journal's pools, with each line's weight and the pool that receives its accounts."""

    def __init__(self, journal: pd.DataFrame, drivers: Callable[[], pd.DataFrame]) -> None:
        self.offsets = keys.runs_of(journal, ["pool"])
        self.names = pd.Index(keys.text(journal, "pool")[self.offsets[:-1]], dtype="str")
        self.pool, self.credits = (
            integers.run_of(self.offsets),
            np.flatnonzero(is_pool_credit(journal)),
        )
        self._posted = journal["posted_minor"].to_numpy()
        self._weights = self._weights_of(journal, drivers)
        receiver = keys.codes_in(RECEIVED_BY.of(journal), self.names)
        is_idle = (self._weights == 0) & (self._posted == 0)
        self.receiver = np.where(COUNTERPARTY.of(journal).isna() & ~is_idle, receiver, -1)
        rows, count = np.flatnonzero(self.receiver >= 0), len(self.names)
        arcs = np.unique(self.pool[rows] * count + self.receiver[rows])
        self.network = Network(count, *np.divmod(arcs, count))

    def _weights_of(self, journal: pd.DataFrame, drivers: Callable[[], pd.DataFrame]) -> Ints:
        """Returns each line's exact amount without its sign. Where all of a pool's are zero, it
        gives their drivers, and failing those puts the whole weight on Rounding differences."""
        exact = integers.add(
            *(journal[f"{n}_micro"].to_numpy() for n in ("model", "reconciliation"))
        )
        weights = np.abs(exact)

        def in_weightless_pool(kind: str) -> Index:
            return np.flatnonzero(
                (integers.sums(weights, self.offsets) == 0)[self.pool] & of_kind(journal, kind)
            )

        if len(rows := in_weightless_pool("allocation")):
            given = drivers()
            at = keys.lookup(journal.take(rows), given, ["pool", *dimensions_of(journal)])
            values, _ = numbers.read_ratios(
                given["amount"].take(at), integers.offsets_of_runs(self.pool[rows])
            )
            weights = integers.with_values_at(weights, rows, np.abs(values))
        weights[in_weightless_pool("rounding_differences")] = 1
        return np.asarray(weights)

    def split(self, members: list[int], holdings: list[Counter[int]]) -> tuple[Index, Index, Ints]:
        """Splits one pool or one loop, whose members hold these amounts of each account.

        Returns the rows of the lines that leave it, its accounts, and their table of cells.
        """
        own = np.array(members)
        rows = integers.run_positions(self.offsets[own], self.credits[own] - self.offsets[own])
        inner = np.isin(self.receiver[rows], own)
        totals = -self._posted[self.credits[own]].astype(object)
        np.subtract.at(
            totals, np.searchsorted(own, self.receiver[rows[inner]]), self._posted[rows[inner]]
        )
        for held, total in zip(holdings, totals, strict=True):
            held[_NO_ACCOUNT] += total - sum(held.values())
        codes = sorted({code for held in holdings for code in held if held[code]}) or [_NO_ACCOUNT]
        table = np.array([[held[code] for code in codes] for held in holdings], object)
        accounts, leaving = integers.narrow(table.sum(axis=0)), rows[~inner]
        lines, weights = self._posted[leaving], self._weights[leaving]
        if inner.any() and (shared := self._through_loop(own, rows, inner, table)) is not None:
            return leaving, np.array(codes), tie(shared, _PARTS, lines, accounts)
        weights = weights if weights.any() else np.ones(len(weights), np.int64)
        return leaving, np.array(codes), split_by_shares(weights, lines, accounts)

    def _through_loop(self, members: Index, rows: Index, inner: Mask, held: Ints) -> Ints | None:
        """Returns how much of each account leaves a loop by each of its outer lines, in `_PARTS`.

        None if the lines' weights give the accounts no way out.
        """
        count, sender = len(members), np.searchsorted(members, self.pool[rows])
        part = self._weights[rows].astype(object)
        whole = integers.sums_by(part, sender, count).astype(object)[sender]
        by, to = sender[inner], np.searchsorted(members, self.receiver[rows[inner]])
        shares = scipy.sparse.csc_array(
            ((part / whole)[inner].astype(float), (to, by)), (count, count)
        )
        system = scipy.sparse.eye_array(count, format="csc") - shares

        def residual(given: Ints, at: Ints) -> Ints:
            inflow = integers.sums_by(at[by] * part[inner] // whole[inner], to, count)
            return np.asarray(given * FINE + inflow - at)

        columns = []
        for given in held.T:
            # Always solving for the same sign makes a refund mirror its charge.
            sign = -1 if given[np.argmax(given != 0)] < 0 else 1
            if (passed := solve_refined(system, partial(residual, given * sign))) is None:
                return None
            fine = (passed[sender] * part // whole)[~inner]
            column = integers.divide_rounding(fine, FINE // _PARTS).astype(object)
            column[np.argmax(part[~inner])] += given.sum() * sign * _PARTS - column.sum()
            columns.append(column * sign)
        return np.column_stack(columns)
