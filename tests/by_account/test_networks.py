"""Seeded networks of pools, whose split by account is compared with one in fractions."""

import random
from collections import Counter, defaultdict
from fractions import Fraction

import pandas as pd
import pytest

from tests.support.extracts import ACCOUNTS, NATURAL, RECIPROCAL
from tests.support.groups import INTERCOMPANY
from tests.support.projects import PERIOD, said
from tieout_transforms import journal_schema

US_POOLS, UK_POOL = ["P0", "P1", "P2", "P3", "P4"], "Q"
POOLS = [*US_POOLS, UK_POOL]
NATURAL_ACCOUNTS = range(6100, 6106)
PROJECT = f"""
currency = "USD"
dimensions = ["entity", "unit"]
[entities]
dimension = "entity"
currencies = {{ US = "USD", UK = "GBP" }}
[inputs]
allocations = {{ path = "lines.csv", period = "{PERIOD}" }}
units = "units.csv"
rates = {{ path = "rates.csv", period = "{PERIOD}" }}
[inputs.pools]
path = "tb.csv"
period = "{PERIOD}"
figures = "movement"
not_totals = {[f"{account}-{pool}" for account in NATURAL_ACCOUNTS for pool in POOLS]}
account_format = "{{account}}-{{unit}}"
accounts = {{ {", ".join(f'{pool} = "6*"' for pool in POOLS)} }}
{ACCOUNTS}{INTERCOMPANY}{NATURAL}{RECIPROCAL}
[stacks.default]
sites = [{{ site = "shares" }}]
markup = "5%"
[stacks.capped]
pools = ["P3"]
sites = [{{ site = "project", weights = "equal" }}]
max_adjustment = "off"
[stacks.plugged]
pools = ["P4"]
sites = [{{ site = "plug" }}]
max_adjustment = "off"
"""


def entity_of(unit):
    return "UK" if unit in (UK_POOL, "K") else "US"


def drawn(seed):
    """The first three pools may charge each other, and any pool may charge a later one."""
    dice, balances, lines = random.Random(seed), [], []
    scale = dice.choice([9, 900, 9_000_000])
    for at, pool in enumerate(POOLS):
        for account in dice.sample(NATURAL_ACCOUNTS, dice.randint(1, 4)):
            balances.append((pool, account, dice.randint(-scale // 2, scale)))
        others = [each for each in POOLS[0 if at < 3 else at :] if each != pool]
        units = ["K"] if pool == UK_POOL else ["A", "B", *dice.sample(["C", "K", *others], 3)]
        for unit in units:
            is_capped = pool == "P3" and unit == "B"
            amount = dice.randint(1 if unit in "AK" else 0, 9)
            lines.append((pool, unit, amount, dice.randint(0, scale // 9) if is_capped else None))
    return balances, lines


def write(books, balances, lines, sign=1, project=PROJECT):
    sources = "".join(
        f'[pools.{pool}]\nsource = {{ entity = "{entity_of(pool)}", unit = "{pool}" }}\n'
        for pool in POOLS
    )
    units = [(entity_of(unit), unit) for unit in [*POOLS, *"ABCK"]]
    tables = {
        "units": pd.DataFrame(units, columns=["entity", "unit"]),
        "rates": pd.DataFrame({"from": ["USD"], "to": "GBP", "rate": "0.7877"}),
        "tb": pd.DataFrame(
            [(entity_of(p), f"{a}-{p}", sign * cents / 100) for p, a, cents in balances],
            columns=["entity", "account", "total"],
        ),
        "lines": pd.DataFrame(
            [
                # Shares keep their sign in a refund, and predicted amounts change theirs.
                (
                    p,
                    entity_of(u),
                    u,
                    x * (sign if p in ("P3", "P4") else 1),
                    cap and sign * cap / 100,
                )
                for p, u, x, cap in lines
            ],
            columns=["pool", "entity", "unit", "amount", "max" if sign > 0 else "min"],
        ),
    }
    for name, table in tables.items():
        table.to_csv(books.root / f"{name}.csv", index=False)
    (books.root / "tieout.toml").write_text(project + sources)
    return books


def previewed(books, balances, lines, sign=1):
    """Returns the journal's lines, each with its `cells` by account."""
    result = write(books, balances, lines, sign).preview()
    assert result.status == "previewed", said(result.problems)

    journal, cells = result.close.journal, defaultdict(dict)
    rows = journal.assign(place=journal.groupby("pool", observed=True).cumcount()).to_dict(
        "records"
    )
    found = result.close.cells[["pool", "place", journal_schema.NATURAL, "posted_minor"]]
    for pool, place, account, minor in found.itertuples(index=False):
        cells[pool, place][None if pd.isna(account) else account] = minor
    kinds = ("allocation", "plug", "rounding_differences")
    return [r | {"cells": cells[r["pool"], r["place"]]} for r in rows if r["kind"] in kinds]


def receiver(line):
    pool = line[journal_schema.RECEIVED_BY]
    return pool if pd.notna(pool) else None


def loops_of(lines):
    reach = {pool: {pool} for pool in POOLS}
    for _ in POOLS:
        for line in lines:
            if receiver(line) and (line["posted_minor"] or weight(line)):
                reach[line["pool"]] |= reach[receiver(line)]
    return {tuple(sorted(q for q in reach[p] if p in reach[q])) for p in POOLS}


def amount(line):
    return line["model_micro"] + line["reconciliation_micro"]


def weight(line):
    return abs(amount(line))


def passed_through(members, lines, held):
    """Solves, by Gauss-Jordan elimination, for how much of an account passes through each pool."""
    share = Counter()
    for line in lines:
        share[line["pool"], receiver(line)] += line["share"]
    rows = [[Fraction(to == by) - share[by, to] for by in members] + [held[to]] for to in members]
    for at in range(len(members)):
        rows[at] = [each / rows[at][at] for each in rows[at]]
        for other in set(range(len(members))) - {at}:
            rows[other] = [
                a - rows[other][at] * b for a, b in zip(rows[other], rows[at], strict=True)
            ]
    return {pool: row[-1] for pool, row in zip(members, rows, strict=True)}


SEEDS = [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 40))]


@pytest.mark.parametrize("seed", SEEDS)
def test_both_margins_tie_and_each_cell_is_within_two_minor_units(books, seed):
    balances, given = drawn(seed)
    lines = previewed(books, balances, given)

    for members in loops_of(lines):
        held = defaultdict(Counter)
        for pool, account, cents in balances:
            held[str(account)][pool] += cents
        for line in lines:
            if receiver(line) in members and line["pool"] not in members:
                parts = line["cells"]
                if receiver(line) == UK_POOL:  # from another entity, it is one account
                    parts = {None: line[journal_schema.LOCAL]}
                for account, minor in parts.items():
                    held[account][receiver(line)] += minor

        own = [line for line in lines if line["pool"] in members]
        for line in own:
            whole = sum(weight(each) for each in own if each["pool"] == line["pool"])
            line["share"] = Fraction(weight(line), whole or 1)
        leaving = [line for line in own if receiver(line) not in members]
        assert all(sum(line["cells"].values()) == line["posted_minor"] for line in leaving)
        totals = {a: sum(amounts[pool] for pool in members) for a, amounts in held.items()}
        for account, total in totals.items():
            assert sum(line["cells"].get(account, 0) for line in leaving) == total

        through = {a: passed_through(members, own, amounts) for a, amounts in held.items()}
        size = sum(map(abs, totals.values()))
        for line in leaving:
            exact = {a: each[line["pool"]] * line["share"] for a, each in through.items()}
            # A plug, or a line of the other sign, is more than a minor unit from its share.
            lacking = Fraction(amount(line), 10**6) - sum(exact.values())
            for account, total in totals.items():
                expected = exact[account] + lacking * Fraction(abs(total), size or 1)
                assert abs(line["cells"].get(account, 0) - expected) <= 2


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_order_changes_nothing_and_a_refund_mirrors_its_charge(books, seed):
    balances, given = drawn(seed)
    charge = [line["cells"] for line in previewed(books, balances, given)]

    assert [line["cells"] for line in previewed(books, balances[::-1], given[::-1])] == charge
    refund = previewed(books, balances, given, sign=-1)
    assert [{a: -x for a, x in line["cells"].items()} for line in refund] == charge


def test_a_loop_across_entities_is_refused(books):
    balances, lines = drawn(0)
    lines = [each for each in lines if each[1] not in POOLS]
    lines += [("P0", UK_POOL, 3, None), (UK_POOL, "P0", 2, None)]
    at_cost = PROJECT.replace('"GBP"', '"USD"').replace('markup = "5%"', "")

    problems = write(books, balances, lines, project=at_cost).preview().problems
    assert "cost loses its accounts between entities" in said(problems)
