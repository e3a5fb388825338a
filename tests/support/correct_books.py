"""Seeded books that have nothing wrong with them: small, ordinary and roundish, for three
months."""

import calendar
import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from random import Random

from tests.support.misread import toml
from tests.support.projects import ACCOUNTS
from tests.support.saved_files import save

PERIODS = ["2026-09", "2026-10", "2026-11"]
KINDS = ["movement", "year_to_date", "entries", "entities", "totals"]
UNITS = ["Sales", "Ops", "Legal", "R&D", "North", "South", "Retail", "Support", "Finance"]
AWKWARD_UNITS = ["Group", "Total Rewards"]
COSTS = {
    "6100": "Software",
    "6110": "Hosting",
    "6120": "Contractors lump sum",
    "6130": "Telephone",
    "6150": "Total care plan",
    "6200": "Rent",
    "6210": "Cleaning",
    "6220": "Power",
    "6250": "Repairs",
}
POOLS = {"IT": "61*", "FAC": "62*"}
SUPPLIERS = ["Adobe", "Baker & Sons", "Total Gas", "Cloudline", "Summe GmbH", "Orbit"]


@dataclass
class Run:
    period: str
    after_a_close: bool
    refusals: list[str]
    is_wrong: bool


class CorrectBooks:
    def __init__(self, seed):
        self.dice = dice = Random(seed)
        self.kind = KINDS[seed % len(KINDS)]
        self.by_model = self.kind != "entities" and dice.random() < 0.35
        self.units = dice.sample(UNITS, dice.randint(3, 8))
        if dice.random() < 0.3:
            self.units.insert(dice.randint(0, len(self.units)), dice.choice(AWKWARD_UNITS))
        self.step = dice.choice([1, 10, 50, 100, 500])
        codes = [*dice.sample(sorted(COSTS)[:5], dice.randint(2, 5)), "6200"]
        codes += dice.sample(sorted(COSTS)[6:], dice.randint(0, 3))
        self.usual = {code: self._amount() for code in sorted(codes)}
        self.heads = {unit: dice.randint(1, dice.choice([9, 20, 60])) for unit in self.units}
        self.has_total, self.is_whole, self.in_one_file = (dice.random() < 0.6 for _ in range(3))
        self.so_far, self.rows_so_far = Counter(), []
        self.inputs, self.real = {}, defaultdict(list)

    def runs(self, books, answering=False):
        """Closes each month in turn, with only the files that have come by then. A user who is
        `answering` says that a doubted row is real, as the refusal offers, and closes again."""
        closed = False
        for period in PERIODS:
            totals, weights = self._write_month(books.root, period)
            outcome = books.close(period)
            codes = [each.code for each in outcome.problems]
            if codes and answering:
                self._answer(books.root, outcome.problems)
                outcome = books.close(period)
                assert not outcome.problems, outcome.problems
            is_wrong = not outcome.problems and _is_wrong(outcome, totals, weights)
            yield Run(period, closed, codes, is_wrong)
            closed = not outcome.problems

    def _answer(self, root, problems):
        for each in problems:
            names, table = re.search(r"not_totals = (\[.*?\]) in \[(\S+?)\]", each.message).groups()
            self.real[table] += json.loads(names)
        self._write_project_file(root)

    def _write_project_file(self, root):
        top = 'currency = "USD"\nyear_starts = 9\n'
        accounts = ACCOUNTS.replace("69", "89")
        if self.kind == "entities":
            top += 'dimensions = ["entity", "unit"]\n'
            accounts += _ENTITIES
        inputs = "\n".join(
            f"{table} = {toml(settings | {'not_totals': self.real[table]})}"
            for table, settings in self.inputs.items()
        )
        stack = 'sites = [{ site = "shares" }]' if self.by_model else 'driver = "heads"'
        save(root / "tieout.toml", f"{top}{inputs}\n[stacks.default]\n{stack}\n{accounts}")

    def _amount(self):
        whole = Decimal(self.dice.randint(1, 5000 // self.step) * self.step)
        return whole + Decimal(self.dice.randint(0, 99) if self.step == 1 else 0) / 100

    def _write_month(self, root, period):
        dice, costs = self.dice, dict(self.usual)
        for code in [dice.choice(list(costs)), *(each for each in costs if dice.random() < 0.5)]:
            costs[code] += self.step * dice.choice([-1, 1, 2, 3]) * dice.randint(1, 4)
            costs[code] = max(costs[code], 0) + self.step * PERIODS.index(period)
        entries = {code: [cost] for code, cost in costs.items()}
        if self.kind == "entries":
            entries = {code: [self._amount() for _ in range(dice.randint(1, 4))] for code in costs}
            costs = {code: sum(own) for code, own in entries.items()}
        totals = {
            pool: sum(cost for code, cost in costs.items() if code.startswith(pattern[:2]))
            for pool, pattern in POOLS.items()
        }
        self.so_far.update(costs)
        pools = self._write_pools(root, period, costs, entries, totals)
        lines, weights = self._write_lines(root, period)
        self.inputs = {"inputs.pools": pools, **lines}
        self._write_project_file(root)
        return totals, weights

    def _write_pools(self, root, period, costs, entries, totals):
        settings = {"path": "tb-{period}.csv", "figures": "movement", "accounts": POOLS}
        path = root / f"tb-{period}.csv"
        if self.kind == "totals":
            foot = [["Total", sum(totals.values())]] * self.has_total
            save(path, [["pool", "total"], *totals.items(), *foot])
            return {"path": settings["path"]}
        if self.kind == "entries":
            rows = [
                [
                    f"{period}-{self.dice.randint(1, 30):02d}",
                    code,
                    self.dice.choice(SUPPLIERS),
                    each,
                ]
                for code, own in entries.items()
                for each in own
            ]
            foot = [[None, "Total", None, sum(costs.values())]] * self.has_total
            rows = sorted(rows) if self.is_whole else rows
            save(path, [["Date", "account", "Supplier", "total"], *rows, *foot])
            return settings | {"columns": {"period": "Date"}}
        settings |= {"columns": {"debit": "Debit", "credit": "Credit"}, "ignore_accounts": "[14]*"}
        if self.kind == "movement":
            save(path, self._trial_balance(costs))
            return settings
        settings["figures"] = "year_to_date"
        if self.kind == "year_to_date":
            save(path, self._trial_balance(self.so_far))
            return settings
        # The second entity booked its costs in the first month, and has been idle since.
        month = f"{calendar.month_name[int(period[5:])]} {period[:4]}"
        for entity, balances in (("US", self.so_far), ("CA", {"6200": 700, "6210": 450})):
            rows = [[f"Trial balance, {month}"], *self._trial_balance(balances)]
            save(root / f"tb-{entity}-{period}.csv", rows)
        totals["IDLE"] = 1150 * (period == PERIODS[0])
        return settings | {"path": "tb-*-{period}.csv", "accounts": POOLS | {"IDLE": "6*"}}

    def _trial_balance(self, costs):
        rows = [[code, COSTS[code], f"{cost:.2f}", None] for code, cost in costs.items()]
        spent, credits = sum(costs.values()), 0
        if self.is_whole:
            credits = spent + self._amount()
            rows[:0] = [["1000", "Bank", f"{credits - spent:.2f}", None]]
            rows[1:1] = [["4000", "Revenue", None, f"{credits:.2f}"]]
        foot = [["Total", None, f"{credits or spent:.2f}", f"{credits:.2f}"]] * self.has_total
        return [["account", "Name", "Debit", "Credit"], *rows, *foot]

    def _write_lines(self, root, period):
        dice = self.dice
        if self.by_model:
            weights = {
                pool: {unit: (dice.randint(0, 3) + n) * 50 for unit, n in self.heads.items()}
                for pool in POOLS
            }
            rows = [[pool, *line] for pool, own in weights.items() for line in own.items()]
            save(root / f"model-{period}.csv", [["pool", "unit", "amount"], *rows])
            return {"inputs.allocations": {"path": "model-{period}.csv"}}, weights
        for unit in self.heads:
            self.heads[unit] = max(self.heads[unit] + dice.choice([-1, 0, 0, 0, 1, 2]), 1)
        entity = ["US"] * (self.kind == "entities")
        rows = [[*entity, *each] for each in self.heads.items()]
        rows += [[*entity, "Total", sum(self.heads.values())]] * self.has_total
        header = [*["entity"] * len(entity), "unit", "value"]
        if self.in_one_file:
            self.rows_so_far += [[period, *row] for row in rows]
            header, rows = ["period", *header], self.rows_so_far
        save(root / "heads.csv", [header, *rows])
        weights = {pool: dict(self.heads) for pool in [*POOLS, "IDLE"]}
        return {"drivers.heads": {"path": "heads.csv"}}, weights


_ENTITIES = """due_from = "1800"
due_to = "2800"
[entities]
dimension = "entity"
currencies = { US = "USD", CA = "USD" }
[pools]
IT = { source = { entity = "US" } }
FAC = { source = { entity = "US" } }
IDLE = { source = { entity = "CA" } }
"""


def _is_wrong(outcome, totals, weights):
    """Whether a pool's total is not its cost, or a line is not within a cent of its share."""
    lines = outcome.lines.query("kind == 'allocation'")
    for pool, total in totals.items():
        own = lines[lines["pool"] == pool].set_index("unit")["posted_minor"].to_dict()
        exact = {u: total * 100 * w / sum(weights[pool].values()) for u, w in weights[pool].items()}
        if sum(own.values()) != total * 100 or any(
            abs(own.get(u, 0) - exact[u]) >= 1 for u in exact
        ):
            return True
    return False
