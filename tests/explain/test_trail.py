"""From a line back to its driver, its accounts, and the pools whose own cost it was."""

import hashlib
import random
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import pytest

import tieout
from tests.support.networks import TEXTBOOK, write
from tests.support.projects import PERIOD, said
from tests.support.trails import group
from tieout.explain.origins import origins
from tieout.ledger.trial_balance import accounts_of_pool
from tieout_transforms.cascade.flows import Flows


def closed(books, **options):
    result = books.close(**options)
    assert result.status == "posted", said(result.problems)
    return result


def parts(found):
    return {each.pool: each.amount_minor for each in found}


def test_a_line_is_followed_to_its_driver_and_accounts_without_the_files(books):
    closed(group(books))
    digests = {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in books.root.glob("*.csv")}
    for name in digests:
        (books.root / name).unlink()
    found = books.json("explain", PERIOD, "HR", "A")
    assert "Its driver is 123 of 1,694 heads, as of 2026-09." in found["reasons"][1]
    assert found["reasons"][2] == (
        "The whole table has 1,733 heads in 5 rows: the stack's filters leave out 1 row, and the "
        "reciprocal method leaves out 1 line."
    )
    assert (found["driver"]["divided_by"], found["steps"][0]["step"][:6]) == ("1694", "Driver")
    # IT's row comes after the one that is left out.
    source = books.json("explain", PERIOD, "HR", "IT")["input"]
    assert (source["file"], source["row"], source["sha256"]) == (
        "heads.csv",
        6,
        digests["heads.csv"],
    )

    found = books.json("explain", PERIOD, "IT", "A")
    amounts = {each["account"]: each["amount"] for each in found["accounts"]}
    assert amounts == {"6100": "800.00", "6120": "40.50", "6150": "-70.00"}
    assert found["cascade"]["own"] == "770.50"
    assert found["accounts"][2]["opening"] == [
        {"file": "tb 2026-10.csv", "row": 3, "rows": 1, "amount": "70.00"}
        | {"sha256": digests["tb 2026-10.csv"]}
    ]
    for keys in (["IT"], []):
        table = " ".join(books.run("explain", PERIOD, "HR", *keys).stdout.split())
        assert "Own cost 900.00 500.00 400.00" in table
        assert "Received from IT" in table


def test_a_whole_table_and_plain_movements_need_no_more_words(books):
    group(books, "movement", method=None)
    toml = books.root / "tieout.toml"
    toml.write_text(toml.read_text().replace('exclude = { unit = ["BOARD"] }', ""))
    closed(books)
    found = books.json("explain", PERIOD, "HR", "A")
    assert "123 of 1,733 heads" in found["reasons"][1]
    assert "whole table" not in str(found["reasons"]) and "cascade" not in found
    ((place,),) = [each["movement"] for each in found["accounts"]]
    assert (place["row"], place["rows"], place["amount"]) == (4, 2, "900.00")


def test_a_posting_that_kept_only_its_pools_rows_gives_the_same_accounts(books):
    entry = closed(group(books)).entry
    pools = books.project.ledger.posting(entry).inputs().tables["pools"]
    for table in (pools, replace(pools, accounts=None)):
        found = accounts_of_pool(table, PERIOD, "IT").accounts
        assert [each.movement for each in found] == [800, Decimal("40.5"), -70]


def test_a_loops_lines_are_ranked_among_those_that_share_a_sum(books):
    closed(write(books, TEXTBOOK))
    inner = books.json("explain", PERIOD, "DP", "HR")
    assert "only line to HR" in str(inner["reasons"])
    assert (inner["cascade"]["received_by"], inner["cascade"]["loop"]) == ("HR", ["HR"])
    outer = [books.json("explain", PERIOD, "DP", unit) for unit in ("Assembly", "Machining", "RM")]
    total = sum(Decimal(each["line"]["posted"]) for each in outer)
    assert sorted(each["rounding"]["rank"] for each in outer) == [1, 2, 3]
    for each in outer:
        cent = each["rounding"]
        assert (cent["rule"], cent["went_up"]) == ("loop", cent["rank"] <= cent["spare"])
        assert f"gives {total:,} for the pool's 3 lines out of the loop" in str(each["reasons"])
    assert books.json("explain", PERIOD, "RM", "Assembly")["rounding"]["rule"] != "loop"


@pytest.mark.parametrize("sign", [1, -1])
def test_a_loops_ranks_bear_out_its_cents_with_ties_and_credits(books, sign):
    draw = random.Random(5)
    network = {
        pool: (sign * own, {unit: draw.randint(1, 3) for unit in "PQRABCDE"})
        for pool, own in (("P", 100.01), ("Q", -977.77), ("R", 33.35))
    }
    closed(write(books, network))
    opened = tieout.open(books.root)
    cents = [opened.explain(PERIOD, pool, unit).cent for pool in "PQ" for unit in "RABCDE"]
    assert all(cent.went_up == (cent.rank <= cent.spare) for cent in cents)
    assert any("lines have this remainder" in cent.words for cent in cents)


def test_the_final_charges_by_origin_come_to_each_pools_own_cost(books):
    closed(write(books, TEXTBOOK))
    opened, sums = tieout.open(books.root), dict.fromkeys(TEXTBOOK, 0)
    for pool in TEXTBOOK:
        for unit in ("Machining", "Assembly"):
            found = opened.explain(PERIOD, pool, unit)
            split = parts(found.recharge.origins)
            assert sum(split.values()) == found.line["posted_minor"]
            sums = {name: total + split.get(name, 0) for name, total in sums.items()}
    assert all(abs(sums[pool] - 100 * own) <= 3 for pool, (own, _) in TEXTBOOK.items())


def test_a_superseded_line_is_followed_through_the_postings_that_stood_with_it(books):
    chain = {"FAC": (900, {"IT": 1, "A": 2}), "IT": (0, {"HR": 1}), "HR": (100, {"A": 1, "B": 1})}
    closed(write(books, chain), pools=("FAC",))
    opened = tieout.open(books.root)
    assert "once it is posted" in opened.explain(PERIOD, "FAC", "IT").reasons[-1]
    closed(books)
    first = opened.explain(PERIOD, "HR", "A")
    assert [(each.pool, each.amount_minor, each.through) for each in first.recharge.origins] == [
        ("FAC", 15000, "IT"),
        ("HR", 5000, None),
        ("IT", 0, "HR"),
    ]
    assert "FAC > IT > HR" in books.run("explain", PERIOD, "HR", "A").stdout
    write(books, chain | {"IT": (-60, {"HR": 1})})
    entry = closed(books, restate=True, reason="a credit note").entry
    assert opened.explain(ref=first.ref).recharge.origins == first.recharge.origins
    reversal = opened.explain(ref=entry.reference(1)).recharge.origins
    assert parts(reversal) == {"FAC": -15000, "HR": -5000, "IT": 0}
    now = opened.explain(PERIOD, "HR", "A").recharge.origins
    assert parts(now) == {"FAC": 15000, "HR": 5000, "IT": -3000}


def exact_parts(pool, amount, flows, totals):
    """Forwards, unlike the product: each pool's total by origin, by Gauss-Jordan elimination."""
    names = list(totals)
    own = {to: totals[to] - sum(flows.received_by([to]).values()) for to in names}
    rows = [
        [(to == by) - Fraction(flows.get((by, to), 0), totals[by]) for by in names]
        + [own[to] * (to == origin) for origin in names]
        for to in names
    ]
    for at in range(len(names)):
        rows[at] = [each / rows[at][at] for each in rows[at]]
        for other in set(range(len(names))) - {at}:
            rows[other] = [
                a - rows[other][at] * b for a, b in zip(rows[other], rows[at], strict=True)
            ]
    mix = rows[names.index(pool)][len(names) :]
    return {name: part * amount / totals[pool] for name, part in zip(names, mix, strict=True)}


@pytest.mark.parametrize("seed", range(30))
def test_parts_are_within_a_unit_of_the_fractions_and_refunds_mirror(seed):
    draw, size = random.Random(seed), 10 ** (3 + seed % 15)
    totals = {name: draw.randint(-size // 3, size) or 1 for name in "ABCDEF"}
    pairs = [(by, to) for by in totals for to in totals if by != to and draw.random() < 0.5]
    flows = Flows({pair: draw.randint(-size // 9, size // 3) or 1 for pair in pairs})
    amount = draw.randint(-size, size)
    found = parts(origins("A", amount, flows, totals))
    assert sum(found.values()) == amount
    for name, exact in exact_parts("A", amount, flows, totals).items():
        assert abs(found.get(name, 0) - exact) < 1
    assert parts(origins("A", -amount, flows, totals)) == {k: -v for k, v in found.items()}


@pytest.mark.parametrize("seed", range(10))
def test_markups_are_within_a_unit_of_the_fractions_too(seed):
    draw, size = random.Random(seed), 10 ** (4 + seed)
    totals = {name: draw.randint(size // 2, size) for name in "ABCDE"}
    pairs = [(by, to) for by in totals for to in totals if by != to and draw.random() < 0.6]
    flows = Flows({pair: draw.randint(-size // 30, size // 9) or 1 for pair in pairs})
    markups = {pair: Fraction(draw.randint(1, 99), 997) for pair in pairs[::2]}
    # To the reference, a pool's mark-up is another pool, named in lower case.
    apart = Flows({pair: minor * (1 - markups.get(pair, 0)) for pair, minor in flows.items()})
    apart |= {(by.lower(), to): flows[by, to] * share for (by, to), share in markups.items()}
    found = {
        each.pool.lower() if each.markup else each.pool: each.amount_minor
        for each in origins("A", size, flows, totals, markups)
    }
    assert sum(found.values()) == size
    for name, exact in exact_parts("A", size, apart, totals | dict.fromkeys("abcde", 1)).items():
        assert abs(found.get(name, 0) - exact) < 1


@pytest.mark.parametrize(
    ("flows", "totals"),
    [
        ({("A", "B"): 70, ("B", "C"): 30}, {"A": 70, "B": 0, "C": 120}),
        ({("A", "B"): 70, ("B", "A"): 50, ("B", "C"): 30}, {"A": 50, "B": 70, "C": 120}),
    ],
    ids=["a total of zero", "a loop without a cost"],
)
def test_the_trail_stops_where_credits_cancel_the_cost(flows, totals):
    found = origins("C", 40, Flows(flows), totals)
    assert [(each.pool, each.amount_minor, each.traced) for each in found[:2]] == [
        ("C", 30, True),
        ("B", 10, False),
    ]


def test_a_thousand_pools_in_one_loop():
    draw, names = random.Random(1), [f"P{n}" for n in range(1000)]
    steps = [1, *draw.sample(range(2, 1000), 19)]
    flows = Flows(
        ((by, names[(at + step) % 1000]), draw.randint(1, 10**9))
        for at, by in enumerate(names)
        for step in steps
    )
    found = origins("P0", 10**10, flows, dict.fromkeys(names, 2 * 10**10))
    assert sum(parts(found).values()) == 10**10
    assert len(found) == 1000 and all(each.traced and each.amount_minor > 0 for each in found)
