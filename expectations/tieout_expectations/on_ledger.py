"""The checks that every account is charged once, which compare a close with the ledger."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tieout_expectations.checks import Expectations, TieOut
from tieout_transforms.exact import integers
from tieout_transforms.inputs.balances import (
    NATURAL_ACCOUNT_COLUMN,
    WRITTEN_ACCOUNT_COLUMN,
    Balances,
    compare_balances,
    format_balance,
    with_balance_keys,
)
from tieout_transforms.journal.posted_to import (
    JournalAccounts,
    balances_posted_to,
    is_named_in_full,
)
from tieout_transforms.problems import Problem, join_names


@dataclass(frozen=True)
class PeriodBalances:
    """One period's balances, each with the pool that it is charged in."""

    period: str
    readings: Sequence[Balances]
    """The readings that its pools are posted from, as `standing_balances` returns them."""
    exponents: Mapping[str, int]
    """The currency's decimals, for each pool that is charged."""
    waiting: Collection[str] = ()
    """The period's other pools, which are still to come."""
    is_booked_by_account: bool = False
    """Whether its journal has natural accounts, so that a move between two of them changes it."""

    @property
    def moved_between_accounts(self) -> str:
        return f"{self.period} was posted by natural account, and cost has since moved between them"

    def net_differences(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Adds up the rows of `compare_balances` by their `pool`, since differences that cancel
        within a pool lose no cost.

        In a period that is booked by account they cancel only within a natural account, and each
        pool has the sums of one that differs, if any does.
        """
        amounts = ["amount_then", "amount_now"]
        if not self.is_booked_by_account:
            return rows.groupby("pool")[amounts].sum()
        sums = rows.groupby(["pool", NATURAL_ACCOUNT_COLUMN])[amounts].sum().droplevel(1)
        sums = sums.iloc[np.argsort(sums["amount_then"] == sums["amount_now"], kind="stable")]
        return sums[~sums.index.duplicated()].sort_index()

    def total(self, pool: str) -> tuple[int, int]:
        """Returns a pool's opening and closing balance."""
        return next((each.totals[pool] for each in self.readings if pool in each.totals), (0, 0))


@dataclass(frozen=True)
class Rollforward:
    """Two consecutive periods of year-to-date balances.

    The second must open where the first closed.
    """

    before: PeriodBalances
    after: PeriodBalances
    pools: Collection[str]
    """The pools of `after` that are checked."""
    remedy: str
    code: str = "opening_balance_differs"

    @cached_property
    def balances(self) -> pd.DataFrame:
        """The rows of `compare_balances`, each with the `pool` that it is checked in.

        A balance that has left the extract is checked in the pool that had it.
        """
        before, after = self.before, self.after
        rows = compare_balances(before.readings, "closing", after.readings, "opening")
        rows["pool"] = rows["pool_now"].fillna(rows["pool_then"])
        gone = set(before.exponents).difference(after.exponents, after.waiting)
        return rows[rows["pool"].isin(list({*self.pools, *gone}.difference(before.waiting)))]

    @cached_property
    def moved(self) -> list[str]:
        """The pools that do not open on what the pool of the same name closed on."""
        names = {*self.before.exponents, *self.after.exponents}.difference(self.before.waiting)
        names = names.difference(self.after.waiting)
        return sorted(n for n in names if self.before.total(n)[1] != self.after.total(n)[0])

    @cached_property
    def sums(self) -> pd.DataFrame:
        """Each pool's closing and opening balance, as far as they may differ."""
        sums = self.before.net_differences(self.balances)
        return sums if self.moved or self.before.is_booked_by_account else sums[:0]

    def problem(self, pool: str) -> Problem:
        own = self.balances[self.balances["pool"] == pool]
        exponent = self.after.exponents.get(pool, self.before.exponents.get(pool, 2))
        differing = own["account"][own["amount_then"] != own["amount_now"]].tolist()
        where = f" The difference is in {join_names(differing)}." if differing != [pool] else ""
        opening, closing = own["amount_now"].sum(), own["amount_then"].sum()
        fault = (
            f"{self.after.period} opens on a year-to-date balance of "
            f"{format_balance(opening, exponent)}, and {self.before.period} closes on "
            f"{format_balance(closing, exponent)}"
        )
        if opening == closing:
            fault = self.before.moved_between_accounts
        return Problem(f"Pool {pool}: {fault}.{where} {self.remedy}", pool, code=self.code)

    @property
    def breaks(self) -> list[Problem]:
        broken = self.sums.index[self.sums["amount_then"] != self.sums["amount_now"]]
        return list(map(self.problem, broken))


@dataclass(frozen=True)
class LedgerEvidence:
    """A period's balances as they would be after a close, with what the ledger checks compare them
    to."""

    after: PeriodBalances
    booked: Collection[str]
    mapped: Balances
    """The close's own reading, with every pool that the settings now give."""
    earlier: Sequence[Balances]
    """The readings of the postings that were in force before, with all of their pools."""
    rollforward: Rollforward | None = None
    """The first broken rollforward that leads up to the period, or else the last one."""
    destinations: JournalAccounts = frozenset()
    """The accounts that this journal and the year's other journals post to.

    It is empty if there is no other.
    """
    centres: Sequence[str] = ()
    """The dimensions that `destinations` have."""
    extract: Mapping[str, Any] = field(default_factory=dict)
    """The settings of the pools' input."""


ON_LEDGER = Expectations[LedgerEvidence](blocking=True)


@ON_LEDGER.expect
def balances_charged_once(charges: LedgerEvidence) -> TieOut | None:
    """No balance of an extract stands charged in two pools of a period, or is lost between two."""
    after, mapped = charges.after, charges.mapped
    if len(after.exponents) == len(charges.booked) or not mapped.by_account:
        return None
    standing, earlier = (
        [each.pooled for each in own if each.by_account]
        for own in (after.readings, charges.earlier)
    )
    frames = [
        _with_movement(rows) for rows in with_balance_keys([*standing, mapped.pooled, *earlier])
    ]
    rows = pd.concat(each.assign(reading=at) for at, each in enumerate(frames[: len(standing)]))
    # At the detail of an earlier reading, one balance may be several pools' of the same close.
    counts = rows.groupby("key")["reading"].nunique()
    counts = counts[counts.index.isin(rows["key"][rows["pool"].isin(list(charges.booked))])]
    now, then = frames[len(standing)], pd.concat([frames[0][:0], *frames[len(standing) + 1 :]])
    staying = set(after.exponents).difference(charges.booked)
    lost = now[now["pool"].isin(list(staying)) & ~now["key"].isin(rows["key"])]
    lost = lost.merge(then[["key", "pool"]], on="key", suffixes=("", "_then")).drop_duplicates(
        "key"
    )
    lost = lost[(lost["pool"] != lost["pool_then"]) & ~lost["pool_then"].isin(list(after.waiting))]

    def explain(at: int) -> Problem:
        if at > len(counts):
            account, *pools = lost[["account", "pool", "pool_then"]].iloc[at - len(counts) - 1]
            now, then = pools
            fault = (
                f"has moved from {then} to {now}, which stands posted without it for {after.period}"
            )
        else:
            own = rows[rows["key"] == counts.index[at - 1]]
            account, pools = own["account"].iloc[-1], own["pool"].tolist()
            again = join_names(pools[1:])
            fault = (
                f"stands charged in {pools[0]} for {after.period}, "
                f"and would be charged again in {again}"
            )
        both = " ".join(f"--pool {shlex.quote(pool)}" for pool in pools)
        remedy = f'Close them together, with {both} --restate --reason "why".'
        return Problem(f'Account "{account}" {fault}. {remedy}', pools=tuple(pools))

    actual = np.concatenate([[1], counts.to_numpy(), np.zeros(len(lost))]).astype(np.int64)
    return TieOut(np.ones_like(actual), actual, explain)


def _with_movement(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns the `key`, `pool` and `account` of each balance that has a cost in the period."""
    groups = rows.assign(moved=rows["closing"] - rows["opening"]).groupby(
        ["key", "pool"], as_index=False
    )
    sums = groups.agg(account=("account", "first"), moved=("moved", "sum"))
    return sums[sums["moved"] != 0]


@ON_LEDGER.expect
def balances_follow_on(charges: LedgerEvidence) -> TieOut | None:
    """Each pool's year-to-date balances open on what the period before was posted with."""
    if (link := charges.rollforward) is None:
        return None
    then, now = (
        integers.narrow([0, *link.sums[side].tolist()]) for side in ("amount_then", "amount_now")
    )
    return TieOut(then, now, lambda at: link.problem(link.sums.index[at - 1]))


@ON_LEDGER.expect
def no_pool_takes_a_journal(charges: LedgerEvidence) -> TieOut | None:
    """No pool takes in a balance that a journal of the year posts to."""
    extract = charges.after.readings[-1]
    if not (extract.by_account and charges.destinations):
        return None
    rows = extract.charged_in(charges.booked).pooled.rows
    rows = rows[(rows["opening"] != 0) | (rows["closing"] != 0)]
    natural = (
        pd.Index(rows[NATURAL_ACCOUNT_COLUMN]) if "account_format" in charges.extract else None
    )
    centres = [pd.Categorical(rows[f"source_{name}"]) for name in charges.centres]
    found = balances_posted_to(
        pd.Index(rows[WRITTEN_ACCOUNT_COLUMN]), natural, centres, charges.destinations
    )
    patterns = charges.extract.get("accounts", {})
    return TieOut.none_of(
        Problem(
            f'Pool {row["pool"]}: it takes in the account "{row["account"]}", and a journal posts '
            f"to {hit.account}. Add the account to ignore_accounts in [inputs.pools].",
            row["pool"],
            code="account_posted_to",
        )
        for row, hit in ((rows.iloc[at], hit) for at, hit in found.items())
        if hit.is_certain
        or not is_named_in_full(row[NATURAL_ACCOUNT_COLUMN], patterns.get(row["pool"], ()))
    )
