"""A seeded run of close, restate, reverse, lock and unlock, against a model in memory."""

import random
from collections import Counter

import tieout
from tests import reference
from tieout import controls
from tieout.ledger.entries import History
from tieout.verify import verify

PERIODS = ["2026-01", "2026-02"]
# A pool's total in cents and its shares. With only two versions, A, B and A again is common.
VERSIONS = [(1000, {"a": 1, "b": 2}), (1101, {"a": 1, "c": 1})]


class Model:
    def __init__(self):
        self.standing = {period: {} for period in PERIODS}
        self.dated = {period: {} for period in PERIODS}
        self.locked_through = ""
        self.entries = 0

    def post(self, period, wanted, book_in, restate):
        standing = self.standing[period]
        if wanted == standing:
            return "unchanged"
        changed = any(wanted.get(pool) != version for pool, version in standing.items())
        if (book_in or period) <= self.locked_through or (changed and not restate):
            return "refused"
        touched = [pool for pool in wanted | standing if wanted.get(pool) != standing.get(pool)]
        if any((book_in or period) < self.dated[period].get(pool, "") for pool in touched):
            return "refused"
        self.dated[period] |= dict.fromkeys(touched, book_in or period)
        self.standing[period] = wanted
        self.entries += 1
        return "posted"

    def net(self):
        cents = {}
        for period, pools in self.standing.items():
            for pool, (total, shares) in pools.items():
                lines = reference.rounded(reference.shares(list(shares.values()), total))
                cents |= {
                    (period, pool, unit): line for unit, line in zip(shares, lines, strict=True)
                }
        return cents


def test_net_postings_always_equal_the_latest_close(books):
    dice, model, seen = random.Random(1), Model(), Counter()
    ledger = books.configure('[stacks.default]\nsites = [{ site = "shares" }]').project.ledger
    net, read = Counter(), 0
    for _ in range(70):
        period, book_in = dice.choice(PERIODS), dice.choice([None, "2026-03"])
        verb = dice.choice(
            ["close", "close", "restate", "restate", "restate", "reverse", "lock", "unlock"]
        )
        if verb in ("close", "restate"):
            wanted = {pool: dice.choice(VERSIONS) for pool in dice.choice([["IT"], ["HR", "IT"]])}
            books.month(
                {pool: (total / 100, shares) for pool, (total, shares) in wanted.items()}, period
            )
            status = books.close(
                period, restate=verb == "restate", reason="why", book_in=book_in
            ).status
            assert status == model.post(period, wanted, book_in, verb == "restate")
            seen[status] += 1
        elif verb == "reverse" and ledger.history().postings(period):
            try:
                status = (
                    "posted" if controls.reverse(ledger, period, "why", book_in) else "unchanged"
                )
            except tieout.Refused:
                status = "refused"
            assert status == model.post(period, {}, book_in, True)
        elif verb == "lock" and period > model.locked_through:
            controls.lock(ledger, period)
            model.locked_through, model.entries = period, model.entries + 1
        elif verb == "unlock" and period <= model.locked_through:
            controls.unlock(ledger, period, "why")
            model.locked_through, model.entries = (
                ["", *PERIODS][PERIODS.index(period)],
                model.entries + 1,
            )

        entries = ledger.history().entries
        assert len(entries) == model.entries
        for entry in History(entries[read:]).postings():
            for line in ledger.lines(entry).dropna(subset="unit").itertuples():
                net[entry.period, line.pool, line.unit] += line.posted_minor
        read = len(entries)
        assert {line: cents for line, cents in net.items() if cents} == model.net()
    assert set(seen) == {"posted", "unchanged", "refused"}
    assert verify(books.project).faults == []
    ids = [entry.id for entry in ledger.history().postings()]
    assert len(set(ids)) == len(ids)
