"""Seeded properties of pools with one total, against the reference in fractions."""

import random
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import pandas as pd
import pytest

import tieout
from tests.support import reference
from tieout.dataframes import frame_settings, prepare_frames

CURRENCIES = {"JPY": 0, "USD": 2, "KWD": 3, "CLF": 4}
KEYS = ["0070", "070", "70", "NA", "B", "a", "Zürich", "zz", "é", "BU-10", "BU-2", "𝒳", "ﬀ"]


@dataclass
class Pool:
    """Everything is in minor units, and lines are in key order."""

    name: str
    currency: str
    units: list
    model: list
    total: int
    variances: list
    low: list
    high: list


def random_pools(seed, *, scale, positive=False, bounded=False, count=120):
    dice, pools = random.Random(seed), []
    for n in range(count):
        size, top = dice.randint(1, 8), dice.choice([3, 1000, scale])
        fineness = dice.choice([1, 1, 2, 1000, 10**6]) if top < 10**8 or scale > 10**8 else 1
        repeated = dice.randint(0 if positive else -top, top)

        def amount(top=top, fineness=fineness, repeated=repeated):
            fresh = Fraction(
                dice.randint(0 if positive else -top * fineness, top * fineness), fineness
            )
            return dice.choice([0, repeated, repeated, fresh, fresh, fresh])

        model = [Fraction(amount()) for _ in range(size)]
        total = dice.choice([0, round(sum(model)) + dice.randint(-9, 9), dice.randint(-top, top)])
        if not any(model):
            total = 0
        low, high = [None] * size, [None] * size
        for i in range(size * bounded):
            a, b = sorted(dice.randint(-top, top) for _ in "ab")
            low[i], high[i] = dice.choice([(a, b), (a, None), (None, b), (a, a), (None, None)])
        variances = [
            Fraction(dice.choice([0, 1, 1, 25, 7919]), dice.choice([1, 10**9])) for _ in model
        ]
        variances[0] = variances[0] or Fraction(1)
        units, currency = sorted(dice.sample(KEYS, size)), dice.choice(list(CURRENCIES))
        pools.append(Pool(f"P{n:03}", currency, units, model, total, variances, low, high))
    return pools


def frames(pools, *, sign=1, floats=False):
    def major(minor, exponent):
        if minor is None:
            return None
        exact = (Decimal(sign * minor.numerator) / minor.denominator).scaleb(-exponent)
        return float(exact) if floats else exact

    lines = pd.DataFrame(
        {
            "pool": pool.name,
            "unit": unit,
            "amount": major(pool.model[i], CURRENCIES[pool.currency]),
            "variance": float(pool.variances[i]),
            "min": major((pool.low, pool.high)[sign < 0][i], CURRENCIES[pool.currency]),
            "max": major((pool.high, pool.low)[sign < 0][i], CURRENCIES[pool.currency]),
        }
        for pool in pools
        for i, unit in enumerate(pool.units)
    )
    totals = pd.DataFrame(
        {"pool": p.name, "currency": p.currency, "total": major(p.total, CURRENCIES[p.currency])}
        for p in pools
    )
    return lines, totals


def reconciled(lines, totals, **stack):
    return tieout.reconcile(lines, totals, currency="USD", stack={"max_adjustment": "off", **stack})


def by_pool(lines, column="posted_minor"):
    return lines[lines["kind"] == "allocation"].groupby("pool")[column].agg(list).to_dict()


def weights_of(pool, weights, amounts=None):
    sizes = [abs(y) for y in amounts or pool.model]
    return {"proportional": sizes, "equal": [1] * len(sizes), "variance": pool.variances}[weights]


# The first size is read from floats and stays in int64. The second reaches 10^17 minor units.
SIZES = pytest.mark.parametrize("scale", [10**8, 10**17 // 8])
WEIGHTS = pytest.mark.parametrize("weights", ["proportional", "equal", "variance"])


@SIZES
@WEIGHTS
@pytest.mark.parametrize("rounding", ["largest_remainder", "half_up", "half_even"])
def test_projection_equals_the_reference_in_any_order_and_sign(scale, weights, rounding):
    pools = random_pools(f"{scale}{weights}{rounding}", scale=scale)
    stack = {"sites": [{"site": "project", "weights": weights}], "rounding": rounding}
    lines, totals = frames(pools, floats=scale < 10**9)
    result = reconciled(lines, totals, **stack)

    exact = {p.name: reference.project(p.model, p.total, weights_of(p, weights)) for p in pools}
    assert by_pool(result) == {name: reference.rounded(x, rounding) for name, x in exact.items()}
    assert result.groupby("pool")["posted_minor"].sum().tolist() == [p.total for p in pools]
    recorded = result.assign(micro=result["model_micro"] + result["reconciliation_micro"])
    assert by_pool(recorded, "micro") == {
        name: [reference.half_away(each * 10**6) for each in x] for name, x in exact.items()
    }
    shuffled = (frame.sample(frac=1, random_state=1) for frame in (lines, totals))
    assert reconciled(*shuffled, **stack).equals(result)
    mirrored = reconciled(*frames(pools, sign=-1, floats=scale < 10**9), **stack)
    assert mirrored["posted_minor"].equals(-result["posted_minor"])


def test_a_total_of_exactly_the_limit():
    lines = pd.DataFrame({"pool": "P", "unit": list("abc"), "amount": [1, 1, 1]})
    totals = pd.DataFrame({"pool": ["P"], "total": [10**15]})
    assert by_pool(reconciled(lines, totals))["P"] == [10**17 // 3 + 1, 10**17 // 3, 10**17 // 3]


@SIZES
@WEIGHTS
def test_bounded_projection_equals_the_reference(scale, weights):
    pools = random_pools(f"{scale}{weights}", scale=scale, bounded=True, count=250)
    exact = {
        p.name: reference.project(p.model, p.total, weights_of(p, weights), p.low, p.high)
        for p in pools
    }
    stack = {"sites": [{"site": "project", "weights": weights}], "max_adjustment": "off"}
    expected = {name: reference.rounded(x) for name, x in exact.items() if x is not None}
    assert 50 < len(expected) < len(pools)

    for sign in (1, -1):
        lines, totals = frames(pools, sign=sign)
        close = prepare_frames(
            {"allocations": lines, "pools": totals},
            frame_settings("USD", ["unit"], {"default": stack}),
        )
        rows = close.journal.astype({"pool": "str"}).assign(
            posted_minor=lambda x, sign=sign: x["posted_minor"] * sign
        )
        assert by_pool(rows) == expected
        assert [check.name for check in close.checks if check.outcome == "failed"] == [
            "pools_reconcile"
        ]


@SIZES
def test_sites_compose_without_losing_exactness(scale):
    pools = random_pools(scale, scale=scale, positive=True, bounded=True, count=250)
    exact = {}
    for p in pools:
        y = reference.shares(p.model, p.total)
        exact[p.name] = reference.project(
            y, p.total, weights_of(p, "proportional", y), p.low, p.high
        )
    pools = [p for p in pools if exact[p.name] is not None]
    result = reconciled(*frames(pools), sites=[{"site": "shares"}, {"site": "project"}])
    assert by_pool(result) == {p.name: reference.rounded(exact[p.name]) for p in pools}


@SIZES
def test_a_penalty_and_a_plug_equal_the_reference(scale):
    pools = random_pools(scale + 1, scale=scale // 4)
    result = reconciled(
        *frames(pools), sites=[{"site": "penalty", "strength": 0.7}, {"site": "plug"}]
    )
    expected = {
        p.name: reference.rounded(reference.penalty(p.model, p.total, Fraction(7, 10)))
        for p in pools
    }
    assert by_pool(result) == expected
    plugs = result[result["kind"] == "plug"].set_index("pool")["posted_minor"].to_dict()
    assert plugs == {p.name: gap for p in pools if (gap := p.total - sum(expected[p.name]))}


@pytest.mark.parametrize("rounding", ["largest_remainder", "half_up", "half_even"])
def test_whole_steps_equal_the_reference(rounding):
    pools = random_pools(rounding, scale=10**8)
    result = reconciled(*frames(pools), round_to="5", rounding=rounding)
    assert by_pool(result) == {
        p.name: reference.rounded(
            reference.project(p.model, p.total, weights_of(p, "proportional")),
            rounding,
            5 * 10 ** CURRENCIES[p.currency],
        )
        for p in pools
    }
    assert result.groupby("pool")["posted_minor"].sum().tolist() == [p.total for p in pools]


@WEIGHTS
def test_projection_never_moves_away_from_a_point_that_ties(weights):
    dice = random.Random(weights)
    pools = random_pools(weights, scale=10**6, bounded=True, count=300)
    truths = {}
    for p in pools:
        elsewhere = [Fraction(dice.randint(-1000, 1000)) for _ in p.model]
        truth = reference.project(elsewhere, p.total, [1] * len(elsewhere), p.low, p.high)
        if truth is not None and all(weights_of(p, weights)):
            truths[p.name] = truth
    pools = [p for p in pools if p.name in truths]
    result = reconciled(*frames(pools), sites=[{"site": "project", "weights": weights}])
    micro = by_pool(result.assign(x=result["model_micro"] + result["reconciliation_micro"]), "x")
    assert len(pools) > 40
    for p in pools:
        triples = list(
            zip(truths[p.name], weights_of(p, weights), p.model, micro[p.name], strict=True)
        )
        before = sum((y - t) ** 2 / w for t, w, y, _ in triples)
        # Amounts are recorded to a millionth, so each is given the benefit of that.
        after = sum(
            max(abs(Fraction(x, 10**6) - t) - Fraction(1, 10**6), 0) ** 2 / w
            for t, w, _, x in triples
        )
        assert after <= before


def test_pools_give_the_same_cents_in_any_batch():
    pools = random_pools("batches", scale=10**8, count=40)
    lines, totals = frames(pools, floats=True)
    filler = pd.DataFrame({"pool": "P020x", "unit": map(str, range(70_000)), "amount": 1.0})
    together = reconciled(
        pd.concat([lines, filler]),
        pd.concat([totals, pd.DataFrame({"pool": ["P020x"], "total": [70_000.01]})]),
    )
    found = by_pool(together)
    assert found.pop("P020x") == [101] + [100] * 69_999
    assert found == by_pool(reconciled(lines, totals))
