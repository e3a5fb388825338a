"""Every account is charged once: what a close would book, beside what stands in the ledger."""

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
    NATURAL,
    WRITTEN,
    Balances,
    keyed,
    shown,
    side_by_side,
)
from tieout_transforms.journal.posted_to import Destinations, is_named_in_full, posted_to
from tieout_transforms.problems import Problem, listed


@dataclass(frozen=True)
class Charged:
    """One period's balances, each with the pool that it is charged in."""

    period: str
    readings: Sequence[Balances]
    """As `as_they_stand` gives them."""
    exponents: Mapping[str, int]
    """By each of the pools that are charged."""
    waiting: Collection[str] = ()
    """The period's other pools, which are still to come."""

    def total(self, pool: str) -> tuple[int, int]:
        """Its opening and closing balance."""
        return next((each.totals[pool] for each in self.readings if pool in each.totals), (0, 0))


@dataclass(frozen=True)
class Link:
    """Two periods of year-to-date balances, of which one follows the other."""

    before: Charged
    after: Charged
    pools: Collection[str]
    """Those of `after` that are judged."""
    remedy: str
    code: str = "opening_balance_differs"

    @cached_property
    def balances(self) -> pd.DataFrame:
        """As `side_by_side`, with the `pool` that each is judged in. One that has gone from the
        extract is judged in the pool that had it."""
        before, after = self.before, self.after
        rows = side_by_side(before.readings, "closing", after.readings, "opening")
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
        """Differences that cancel within a pool lose no cost, and no close would restate them."""
        sums = self.balances.groupby("pool")[["amount_then", "amount_now"]].sum()
        return sums if self.moved else sums[:0]

    def problem(self, pool: str) -> Problem:
        own = self.balances[self.balances["pool"] == pool]
        exponent = self.after.exponents.get(pool, self.before.exponents.get(pool, 2))
        differing = own["account"][own["amount_then"] != own["amount_now"]].tolist()
        where = f" The difference is in {listed(differing)}." if differing != [pool] else ""
        return Problem(
            f"Pool {pool}: {self.after.period} opens on a year-to-date balance of "
            f"{shown(own['amount_now'].sum(), exponent)}, and {self.before.period} closes on "
            f"{shown(own['amount_then'].sum(), exponent)}.{where} {self.remedy}",
            pool,
            code=self.code,
        )

    @property
    def breaks(self) -> list[Problem]:
        broken = self.sums.index[self.sums["amount_then"] != self.sums["amount_now"]]
        return list(map(self.problem, broken))


@dataclass(frozen=True)
class Charges:
    """A period as it would stand after a close."""

    after: Charged
    booked: Collection[str]
    mapped: Balances
    """The close's own reading, with every pool that the settings now give."""
    earlier: Sequence[Balances]
    """The readings of the postings that stood, likewise."""
    link: Link | None = None
    """The first broken one of those that lead up to it, or else the last."""
    destinations: Destinations = frozenset()
    """Of its own journal and those that stand in its year. Empty if no other stands."""
    centres: Sequence[str] = ()
    """The dimensions that `destinations` have."""
    extract: Mapping[str, Any] = field(default_factory=dict)
    """The settings of the pools' input."""


ON_LEDGER = Expectations[Charges](blocking=True)


@ON_LEDGER.expect
def balances_charged_once(charges: Charges) -> TieOut | None:
    """No balance of an extract stands charged in two pools of a period, or is lost between two."""
    after, mapped = charges.after, charges.mapped
    if len(after.exponents) == len(charges.booked) or not mapped.by_account:
        return None
    standing, earlier = (
        [each.pooled for each in own if each.by_account]
        for own in (after.readings, charges.earlier)
    )
    frames = [_moved(rows) for rows in keyed([*standing, mapped.pooled, *earlier])]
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
            again = listed(pools[1:])
            fault = (
                f"stands charged in {pools[0]} for {after.period}, "
                f"and would be charged again in {again}"
            )
        both = " ".join(f"--pool {shlex.quote(pool)}" for pool in pools)
        remedy = f'Close them together, with {both} --restate --reason "why".'
        return Problem(f'Account "{account}" {fault}. {remedy}', pools=tuple(pools))

    actual = np.concatenate([[1], counts.to_numpy(), np.zeros(len(lost))]).astype(np.int64)
    return TieOut(np.ones_like(actual), actual, explain)


def _moved(rows: pd.DataFrame) -> pd.DataFrame:
    """The `key`, `pool` and `account` of each balance that has a cost in the period."""
    groups = rows.assign(moved=rows["closing"] - rows["opening"]).groupby(
        ["key", "pool"], as_index=False
    )
    sums = groups.agg(account=("account", "first"), moved=("moved", "sum"))
    return sums[sums["moved"] != 0]


@ON_LEDGER.expect
def balances_follow_on(charges: Charges) -> TieOut | None:
    """Each pool's year-to-date balances open on what the period before was posted with."""
    if (link := charges.link) is None:
        return None
    then, now = (
        integers.narrow([0, *link.sums[side].tolist()]) for side in ("amount_then", "amount_now")
    )
    return TieOut(then, now, lambda at: link.problem(link.sums.index[at - 1]))


@ON_LEDGER.expect
def no_pool_takes_a_journal(charges: Charges) -> TieOut | None:
    """No pool takes in a balance that a journal of the year posts to."""
    extract = charges.after.readings[-1]
    if not (extract.by_account and charges.destinations):
        return None
    rows = extract.charged_in(charges.booked).pooled.rows
    rows = rows[(rows["opening"] != 0) | (rows["closing"] != 0)]
    natural = pd.Index(rows[NATURAL]) if "account_format" in charges.extract else None
    centres = [pd.Categorical(rows[f"source_{name}"]) for name in charges.centres]
    found = posted_to(pd.Index(rows[WRITTEN]), natural, centres, charges.destinations)
    patterns = charges.extract.get("accounts", {})
    return TieOut.none_of(
        Problem(
            f'Pool {row["pool"]}: it takes in the account "{row["account"]}", and a journal posts '
            f"to {hit.account}. Add the account to ignore_accounts in [inputs.pools].",
            row["pool"],
            code="account_posted_to",
        )
        for row, hit in ((rows.iloc[at], hit) for at, hit in found.items())
        if hit.is_certain or not is_named_in_full(row[NATURAL], patterns.get(row["pool"], ()))
    )
