"""A seeded year of closes, restatements and reversals, against that year closed as one period."""

import random
from collections import Counter
from decimal import Decimal

import pytest

import tieout
from tests.support.projects import ScratchProject
from tests.support.years import JANUARY, YEAR, Year, reperformed

CASCADE = """
[pools]
HR.source.unit = "HR"
IT.source.unit = "IT"
[cascade]
method = "step_down"
order = ["HR", "IT"]
"""
PRICED = """
[stacks.priced]
pools = ["IT"]
driver = "hours"
price = "3.17"
true_up = "{true_up}"
[[changes]]
from = "2026-05"
stacks.priced.price = "2.905"
"""
LAST_OF_C = "2026-08"
UNITS = f"unit,until,successor_unit\nHR,,\nIT,,\nA,,\nB,,\nC,{LAST_OF_C},B\n"


class History:
    """HR charges IT and the units, and IT charges a price. The unit C is merged into B."""

    def __init__(self, books, seed):
        self.books, self.dice = books, random.Random(seed)
        sender, receiver = self.dice.choices(["period", "quarter", "year"], k=2)
        tables = CASCADE + PRICED.format(true_up=receiver)
        self.year = Year(books, f'true_up = "{sender}"', tables, 'units = "units.csv"')
        self.year.write("units.csv", UNITS)
        self.standing = set()

    def draw(self, period):
        cents = {pool: self.dice.randrange(-2_000, 90_000) for pool in ("HR", "IT")}
        hours = {unit: self.dice.randrange(0, 40) / Decimal(4) for unit in ("IT", "B", "C")}
        totals = {pool: Decimal(each) / 100 for pool, each in cents.items()}
        self.year.month(period, totals, hours | {"A": self.dice.randrange(1, 9)})

    def close(self, period):
        self.draw(period)
        if self.dice.random() < 0.3:
            self.year.close(period, pools=("HR",))
        self.year.close(period)
        self.standing.add(period)

    def restate(self, period):
        self.draw(period)
        self.year.restate(period)
        self.standing.add(period)

    def reverse(self, period):
        self.books.reverse(period, "why")
        self.standing.discard(period)

    def run(self):
        for at, period in enumerate(YEAR):
            self.close(period)
            while at and self.dice.random() < 0.45:
                self.dice.choice([self.restate, self.restate, self.reverse])(
                    self.dice.choice(YEAR[:at])
                )
        self.year.restate(YEAR[-1])

    def as_one_period(self, books):
        totals, hours = Counter(), Counter()
        for period in self.standing:
            totals.update(self.year.totals[period])
            hours.update(self.year.hours[period])
        hours["B"] += hours.pop("C")
        Year(books, tables=CASCADE).close(JANUARY, dict(totals), dict(hours))
        return books


def cost_by_line(books):
    lines = tieout.read_journal(books.root, net=True)
    units = lines["unit"].replace("C", "B").where(lines["kind"] == "allocation", lines["kind"])
    sums = lines.groupby(["pool", units])["posted_minor"].sum()
    return sums[sums != 0].to_dict()


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3, 4))]
)
def test_a_trued_up_year_equals_the_year_closed_as_one_period(books, tmp_path, seed):
    history = History(books, seed)
    history.run()

    whole = history.as_one_period(ScratchProject(tmp_path / "whole"))
    assert cost_by_line(books) == cost_by_line(whole)
    assert {entry.kind for entry in books.entries} > {"close"}
    assert reperformed(books) == {("same", "")}
