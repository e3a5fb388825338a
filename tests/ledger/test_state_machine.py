"""A seeded run of closes, restatements, reversals, locks, renames and exports, against a model in
memory and general ledgers that see only the exported files."""

import random
from collections import Counter
from decimal import Decimal

import pytest

import tieout
from tests.support import reference
from tests.support.exported import rows_of, totals
from tieout.close.locking import lock
from tieout.export.due import due_to
from tieout.export.period import export_period
from tieout.ledger import controls
from tieout.ledger.entries import History
from tieout.verification import verify

PERIODS, LATER = ["2026-01", "2026-02"], "2026-03"
# A pool's total in cents and its shares. With so few versions, A, B and A again is common. The
# last gives an account that Xero refuses.
VERSIONS = [(1000, {"a": 1, "b": 2}), (1101, {"a": 1, "c": 1}), (700, {"a": 1, "overlong": 1})]
CURRENCIES = {"IT": "USD", "Tech": "USD", "HR": "EUR"}
DIMENSIONS = ["unit", "centre"]
SETTINGS = """
[stacks.default]
sites = [{ site = "shares" }]

[export.layouts.xero]
columns = { TrackingOption1 = "{DIMENSION}", TrackingOption2 = "{period} {pool}" }
formerly = { DIMENSION = "FORMER" }
accounts = { 69-a = "CHART:69-a", "70*" = "CHART:70" }

[export.layouts.netsuite]
columns = { Subsidiary = "{pool}", Department = "{DIMENSION}", Class = "{period} {pool}" }
formerly = { DIMENSION = "FORMER" }
accounts = { 69-b = "CHART:69-b" }
journal_lines = 2
"""
ACCOUNTS = '[accounts]\nallocation = "69-{DIMENSION}"\npool = "70"\nrounding_differences = "79"'
# For each format, a row as its period and pool, account, dimension and amount.
READERS = {
    "csv": lambda row: (
        f"{row['period']} {row['pool']}",
        row["account"],
        row.get("unit") or row.get("centre") or "",
        Decimal(row["amount"]),
    ),
    "xero": lambda row: (
        *map(row.get, ["TrackingOption2", "*AccountCode", "TrackingOption1"]),
        Decimal(row["*Amount"]),
    ),
    "netsuite": lambda row: (
        *map(row.get, ["Class", "Account", "Department"]),
        Decimal(row["Debit"] or 0) - Decimal(row["Credit"] or 0),
    ),
}


class Model:
    def __init__(self):
        self.standing = {period: {} for period in PERIODS}
        self.dated = {period: {} for period in PERIODS}
        self.locked_through = ""
        self.entries = 0

    def post(self, period, wanted, book_in, restate, only=None):
        standing = self.standing[period]
        if only:
            if only not in standing and standing.keys() - wanted.keys():
                return "refused"  # it may be a standing pool under a new name
            wanted = standing | {only: wanted[only]}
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
        """Cents by period and pool, account and dimension."""
        cents = {}
        for period, pools in self.standing.items():
            for pool, (total, shares, _) in pools.items():
                lines = reference.rounded(reference.shares(list(shares.values()), total))
                for unit, line in zip(shares, lines, strict=True):
                    cents[f"{period} {pool}", f"69-{unit}", unit] = line
                cents[f"{period} {pool}", "70", ""] = -total
        return cents


class Machine:
    def __init__(self, books, seed):
        self.books, self.dice, self.model, self.seen = (
            books,
            random.Random(seed),
            Model(),
            Counter(),
        )
        text = (books.root / "tieout.toml").read_text()
        self.catalog = "".join(text.partition("[ledger]")[1:])
        self.pool, self.dimensions, self.chart = "IT", DIMENSIONS, 1
        self.posted, self.read = [], 0
        self.imported, self.references = {format: [] for format in READERS}, set()
        self.configure()

    def configure(self):
        def filled(text):
            text = text.replace("DIMENSION", self.dimensions[0])
            return text.replace("FORMER", self.dimensions[1]).replace("CHART", str(self.chart))

        top = f'dimensions = ["{self.dimensions[0]}"]'
        self.books.configure(filled(SETTINGS) + self.catalog, top, accounts=filled(ACCOUNTS))
        self.project = self.books.project
        self.ledger = self.project.ledger

    def rename_pool(self):
        self.pool = "Tech" if self.pool == "IT" else "IT"

    def rename_dimension(self):
        self.dimensions = self.dimensions[::-1]
        self.configure()

    def change_accounts(self):
        self.chart += 1
        self.configure()

    def close(self, restate=False, only=None):
        pools = self.dice.choice([[self.pool], ["HR", self.pool]])
        versions = {pool: self.dice.choice(VERSIONS) for pool in pools}
        period = self.dice.choice(PERIODS)
        late = period <= self.model.locked_through or LATER in self.model.dated[period].values()
        book_in = LATER if self.dice.random() < (0.9 if late else 0.15) else None
        self.seen[self.post(period, versions, book_in, restate, only)] += 1

    def restate(self):
        self.close(restate=True)

    def restate_one_pool(self):
        self.close(restate=True, only=self.pool)

    def post(self, period, versions, book_in, restate, only=None):
        dimension = self.dimensions[0]
        lines = [
            {"pool": pool, dimension: unit, "amount": float(share)}
            for pool, (_, shares) in versions.items()
            for unit, share in shares.items()
        ]
        pools = [
            {"pool": pool, "currency": CURRENCIES[pool], "total": total / 100}
            for pool, (total, _) in versions.items()
        ]
        options = {"restate": restate, "book_in": book_in, "pools": (only,) if only else ()}
        # Last month's files, under a dimension's old name, could not be read beside these.
        for path in self.books.root.glob("allocations/*"):
            path.unlink()
        outcome = self.books.rows(lines, pools, period).close(period, reason="why", **options)
        wanted = {pool: (*version, dimension) for pool, version in versions.items()}
        assert outcome.status == self.model.post(period, wanted, book_in, restate, only)
        return outcome.status

    def reverse(self):
        period, book_in = self.dice.choice(PERIODS), self.dice.choice([None, LATER])
        if self.ledger.history().postings(period):
            try:
                entry = self.books.reverse(period, "why", book_in)
                status = "posted" if entry else "unchanged"
            except tieout.Refused:
                status = "refused"
            assert status == self.model.post(period, {}, book_in, True)

    def lock(self):
        if (period := self.dice.choice(PERIODS)) > self.model.locked_through:
            lock(self.books.project, period, "why")
            self.model.locked_through = period
            self.model.entries += 1

    def unlock(self):
        if (period := self.dice.choice(PERIODS)) <= self.model.locked_through:
            controls.unlock(self.ledger, period, "why")
            self.model.locked_through = ["", *PERIODS][PERIODS.index(period)]
            self.model.entries += 1

    def export(self):
        format, period = self.dice.choice(list(READERS)), self.dice.choice([*PERIODS, LATER])
        currency = self.dice.choice([None, None, "EUR"])
        self.send(format, period, currency, again=self.dice.random() < 0.2)

    def export_all(self):
        for format in READERS:
            periods = sorted({each.booked_in for each in due_to(self.ledger.history(), format)})
            # The last comes first as well, when its reversals must wait.
            for period in [*periods[1:][-1:], *periods]:
                self.send(format, period, None)
                if format == "xero":
                    self.send(format, period, "EUR")

    def send(self, format, period, currency, again=False):
        """Exports, and imports the files that the general ledger has not had."""
        out = self.books.root / "out"
        try:
            done = export_period(self.project, period, format, out, currency=currency, again=again)
        except tieout.UsageError as error:
            assert "unknown currency" in str(error)
            return
        except tieout.Refused as refusal:
            self.seen["waits"] += "That goes first" in str(refusal)
            return
        self.seen["waits"] += any("That goes first" in each.message for each in done.held)
        self.seen["held"] += len(done.held)
        if done.new:
            self.model.entries += 1
            self.seen["left out"] += any("left out" in each for each in done.warnings)
            rows = rows_of(*(out / each.name for each in done.new.files))
            refs = [
                row.get("ref") or (row.get("Memo") or row["Description"]).split()[0] for row in rows
            ]
            fresh = [
                row
                for row, ref in zip(rows, refs, strict=True)
                if (format, ref) not in self.references
            ]
            assert again or len(fresh) == len(rows)
            self.references |= {(format, ref) for ref in refs}
            self.imported[format] += map(READERS[format], fresh)

    def check(self):
        history, wanted = self.ledger.history(), self.model.net()
        assert len(history.entries) == self.model.entries
        for entry in History(history.entries[self.read :]).postings():
            for line in self.ledger.posting(entry).lines().to_dict("records"):
                unit = "".join(v for v in map(line.get, DIMENSIONS) if isinstance(v, str))
                key = f"{entry.period} {line['pool']}", line["account"], unit
                self.posted.append((key, line["posted_minor"]))
        self.read = len(history.entries)
        assert totals(self.posted) == wanted

        for format, rows in self.imported.items():
            balances = totals((row[:3], 100 * row[3]) for row in rows)
            # A reversal that came first, or in another place than its original, would show here.
            assert all((cents > 0) == bool(unit) for (_, _, unit), cents in balances.items())
            if not due_to(history, format):
                ours = [
                    ((pool, a.split(":")[-1], unit), c) for (pool, a, unit), c in balances.items()
                ]
                assert sorted(ours) == sorted(wanted.items()), format
                self.seen[format] += bool(wanted)

    def run(self, steps):
        verbs = [self.close, self.restate_one_pool, self.export] * 2 + [self.restate] * 4
        verbs += [self.reverse, self.lock, self.unlock, self.unlock, self.export, self.export_all]
        verbs += [self.rename_pool, self.rename_dimension, self.change_accounts]
        for _ in range(steps):
            self.dice.choice(verbs)()
            self.check()
        # Once no refused line stands, everything can go.
        for period in PERIODS:
            self.post(period, {self.pool: VERSIONS[0], "HR": VERSIONS[1]}, LATER, True)
        self.export_all()
        self.check()
        assert not any(due_to(self.ledger.history(), format) for format in READERS)


@pytest.mark.slow
def test_the_ledger_equals_the_latest_close_and_the_exports_add_up_to_it(either):
    machine = Machine(either, seed=11)
    machine.run(steps=60)

    assert set(+machine.seen) == {
        "posted",
        "unchanged",
        "refused",
        "waits",
        "held",
        "left out",
        *READERS,
    }
    assert verify(either.project).faults == []
    ids = [entry.id for entry in machine.ledger.history().postings()]
    assert len(set(ids)) == len(ids)
