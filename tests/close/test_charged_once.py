"""Seeded histories through `tieout.open`, against a model of the general ledger in fractions.

Whatever is renamed, moved, imported, closed apart or booked late, a lock that passes nothing over
means that each account's charges for the year equal its balance.
"""

import os
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from random import Random

import pytest

import tieout
from tests.support.misread import toml
from tests.support.saved_files import save
from tieout.ledger.trial_balance import accounts_of_pool

PERIODS = ["2026-01", "2026-02", "2026-03"]
ACCOUNTS = ["6100", "6110", "6200", "6210"]
CENTRE, CREDIT = "110", "8900"


class History:
    def __init__(self, root, seed):
        self.root, self.dice, self.books = root, Random(seed), None
        self.to_date, self.needs_approval = seed % 2 == 0, seed % 4 >= 2
        self.costs = {period: Counter({a: self.amount() for a in ACCOUNTS}) for period in PERIODS}
        self.further = {period: Counter() for period in PERIODS}
        """The part of a period's costs that has come in a file of its own."""
        self.imported = Counter()
        self.pool_of = dict(zip(ACCOUNTS, ["IT", "IT", "HR", "HR"], strict=True))
        self.dimension, self.locked, self.names = "unit", "", iter(range(100))
        self.write()

    def amount(self):
        return Fraction(self.dice.randint(10_000, 999_999), 100)

    def open_period(self):
        return self.dice.choice([each for each in PERIODS if each > self.locked] or [None])

    def write(self):
        so_far = Counter()
        for period in PERIODS:
            own = Counter(self.costs[period], **{CREDIT: self.imported[period]})
            so_far = Counter({a: (so_far[a] if self.to_date else 0) + own[a] for a in own})
            main = {account: so_far[account] - self.further[period][account] for account in so_far}
            for name, balances in (("main", main), ("late", self.further[period])):
                rows = [[f"{CENTRE}-{a}", Decimal(int(n * 100)) / 100] for a, n in balances.items()]
                if rows:
                    save(self.root / period / f"{name}.csv", [["account", "total"], *rows])
        pools = {p: [a for a in ACCOUNTS if self.pool_of[a] == p] for p in self.pool_of.values()}
        extract = {
            "path": "{period}/*.csv",
            "figures": "year_to_date" if self.to_date else "movement",
            "account_format": f"{{{self.dimension}}}-{{account}}",
            "accounts": pools,
            "ignore_accounts": "8*",
            "one_table": True,
        }
        settings = {
            "currency": "USD",
            "year_starts": 1,
            "dimensions": [self.dimension],
            "inputs": {"pools": extract},
            "pools": {pool: {"source": {self.dimension: CENTRE}} for pool in pools},
            "drivers": {"heads": "heads.csv"},
            "stacks": {"default": {"driver": "heads"}},
            "accounts": {"allocation": "8100", "pool": CREDIT, "rounding_differences": "8990"},
            "controls": {"approval": self.needs_approval},
        }
        save(self.root / "heads.csv", [[self.dimension, "value"], ["A", 7], ["B", 4]])
        save(self.root / "tieout.toml", "".join(f"{k} = {toml(v)}\n" for k, v in settings.items()))
        self.books = tieout.open(self.root)

    def run(self, verb, period, *, sure=False, **options):
        """Runs a verb as the preparer. What waits is approved and run again, or else left."""
        os.environ["TIEOUT_USER"] = "preparer"
        try:
            return verb(period, **options)
        except tieout.AwaitingApproval as waiting:
            os.environ["TIEOUT_USER"] = "reviewer"
            self.books.approve(period, waiting.id)
            if not sure and self.dice.random() < 0.2:
                return self.books.reject(period, waiting.id, reason="No")
            os.environ["TIEOUT_USER"] = "preparer"
            return verb(period, **options) if sure or self.dice.random() < 0.8 else None

    def close(self, period):
        pool = self.dice.choice([None, None, *self.pool_of.values()])
        self.run(self.books.close, period, pool=pool)

    def restate(self, period):
        pool = self.dice.choice([None, *self.pool_of.values()])
        self.run(self.books.close, period, pool=pool, restate=True, reason="Changed")

    def reverse(self, period):
        self.run(self.books.reverse, period, reason="Wrong")

    def book_late(self, period):
        account, amount = self.dice.choice(ACCOUNTS), self.amount()
        self.costs[period][account] += amount
        if self.dice.random() < 0.4:
            self.further[period][account] += amount

    def import_journals(self, period):
        earlier = [each for each in PERIODS if each < period][-1:]
        self.imported[period] = -sum(sum(self.charges([each]).values()) for each in earlier)

    def rename_pool(self, period):
        old, new = self.dice.choice(list(self.pool_of.values())), f"POOL{next(self.names)}"
        self.pool_of = {a: new if pool == old else pool for a, pool in self.pool_of.items()}

    def move_account(self, period):
        pools = [*self.pool_of.values(), f"POOL{next(self.names)}"]
        self.pool_of[self.dice.choice(ACCOUNTS)] = self.dice.choice(pools)

    def rename_dimension(self, period):
        self.dimension = "department" if self.dimension == "unit" else "unit"

    def lock(self, period):
        assert self.books.lock(period).warnings == []
        self.locked = period
        through = [each for each in PERIODS if each <= period]
        assert self.charges(through) == sum((self.costs[each] for each in through), Counter())

    def charges(self, periods):
        """By account, what stands charged. No account is in two pools, and the journal agrees."""
        found, ledger = Counter(), self.books.project.ledger
        for period in periods:
            own = [
                (account.account.partition("-")[2], Fraction(account.movement))
                for posting, pools in ledger.standing(period).sources()
                for pool in pools
                for account in accounts_of_pool(
                    posting.inputs("pools").tables["pools"], period, pool
                ).accounts
            ]
            assert len(dict(own)) == len(own), f"an account is in two pools of {period}"
            if own:
                lines = tieout.read_journal(self.root, period, net=True).query("kind != 'pool'")
                assert Fraction(int(lines["posted_minor"].sum()), 100) == sum(dict(own).values())
            found.update(dict(own))
        return found


STEPS = [
    *["close"] * 5,
    *["restate", "book_late", "lock"] * 3,
    *["move_account", "rename_pool"] * 2,
    *("reverse", "import_journals", "rename_dimension"),
]


@pytest.mark.parametrize("seed", range(6))
def test_each_account_is_charged_once_in_any_history_that_locks(tmp_path, monkeypatch, seed):
    monkeypatch.setenv("TIEOUT_USER", "preparer")
    history = History(tmp_path, seed)
    history.run(history.books.close, PERIODS[0], sure=True)
    for _ in range(30):
        if (period := history.open_period()) is None:
            break
        with suppress(tieout.Refused):
            getattr(history, history.dice.choice(STEPS))(period)
        history.write()
        history.charges([period])
    # However tangled it is, restating each open period in turn lets the year be locked.
    for period in (each for each in PERIODS if each > history.locked):
        history.run(history.books.close, period, sure=True, restate=True, reason="Year end")
        for pool in history.books.show(period).outstanding:
            history.run(
                history.books.close, period, sure=True, pool=pool, restate=True, reason="Renamed"
            )
    history.lock(PERIODS[-1])
    assert history.books.verify().intact
