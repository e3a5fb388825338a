"""Cascades in a few words, and their exact answer in fractions."""

from decimal import Decimal
from fractions import Fraction

import pandas as pd

import tieout
from tests.support.projects import PERIOD

SHARES = {"sites": [{"site": "shares"}]}
SHARES_TOML = '[stacks.default]\nsites = [{ site = "shares" }]\n'
TEXTBOOK = {
    "HR": (80_000, {"DP": 20, "RM": 10, "Machining": 40, "Assembly": 30}),
    "DP": (120_000, {"HR": 8, "RM": 7, "Machining": 30, "Assembly": 55}),
    "RM": (40_000, {"Machining": 50, "Assembly": 50}),
}
"""From the University of Regina's open textbook of cost accounting."""


def frames(network):
    """The inputs of {pool: (own cost, {unit: amount})}. A pool's source is the unit of its name."""
    lines = [(pool, *line) for pool, (_, own) in network.items() for line in own.items()]
    pools = [(pool, total, pool) for pool, (total, _) in network.items()]
    return (
        pd.DataFrame(lines, columns=["pool", "unit", "amount"]),
        pd.DataFrame(pools, columns=["pool", "total", "source_unit"]),
    )


def cascaded(network, method="reciprocal", stack=SHARES, **cascade):
    """The lines that `reconcile` gives."""
    cascade = {"method": method, **cascade}
    return tieout.reconcile(*frames(network), currency="USD", stack=stack, cascade=cascade)


def posted(lines):
    """{(pool, unit): minor units} of the allocations."""
    lines = lines[lines["kind"] == "allocation"]
    return dict(
        zip(zip(lines["pool"], lines["unit"], strict=True), lines["posted_minor"], strict=True)
    )


def write(books, network, cascade='method = "reciprocal"', tables=SHARES_TOML, period=PERIOD):
    return books.rows(*frames(network), period).configure(f"{tables}\n[cascade]\n{cascade}")


def major(minor):
    return Decimal(minor).scaleb(-2)


def exact_lines(network, known_minor, money):
    """The exact lines, in minor units, of the pools in `known_minor`, which gives each one's own
    cost with what it received from the other pools. By Gauss-Jordan elimination."""
    names = list(known_minor)
    line = {}
    for pool in names:
        amounts = {unit: Fraction(x) * 100 for unit, x in network[pool][1].items() if unit != pool}
        whole, start = sum(map(abs, amounts.values())), sum(amounts.values()) * money
        for unit, amount in amounts.items():
            slope = abs(amount) / whole
            line[pool, unit] = amount * money - start * slope, slope
    rows = [
        [(to == by) - line.get((by, to), (0, 0))[1] + Fraction(0) for by in names]
        + [known_minor[to] + sum(line.get((by, to), (0, 0))[0] for by in names)]
        for to in names
    ]
    for at in range(len(names)):
        rows[at] = [each / rows[at][at] for each in rows[at]]
        for other in set(range(len(names))) - {at}:
            factor = rows[other][at]
            rows[other] = [a - factor * b for a, b in zip(rows[other], rows[at], strict=True)]
    totals = {name: row[-1] for name, row in zip(names, rows, strict=True)}
    return {key: start + slope * totals[key[0]] for key, (start, slope) in line.items()}
