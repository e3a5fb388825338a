"""Pools built around a point that meets all their rules, which must therefore tie."""

import itertools

import numpy as np
import pandas as pd
import pytest

import tieout

DIMENSIONS = ["division", "unit", "activity"]


def feasible_pool(seed, shape):
    """The model's rows, the pools' rows and a stack. Many bounds lie exactly on the known point, so
    that caps often add up to exactly a subtotal."""
    dice = np.random.default_rng(seed)
    sizes = dice.integers(2, 5, 3) if shape == "tree" else [*dice.integers(2, 6, 2), 1]
    cells = pd.DataFrame(itertools.product(*map(range, sizes)), columns=DIMENSIONS).astype(str)
    cells = cells[(dice.random(len(cells)) < 0.6) | (cells.index < 2)].reset_index(drop=True)
    count = len(cells)
    point = np.rint(10 ** dice.uniform(3, dice.choice([6, 9, 12, 14]), count)).astype(np.int64)
    model = np.rint(point * dice.uniform(0.9, 1.1, count))
    groups = [["division"], ["division", "unit"] if shape == "tree" else ["unit"]]
    sums = pd.concat(
        cells.assign(total=point).groupby(by, as_index=False)["total"].sum() for by in groups
    )
    sums = (
        sums.reindex(columns=[*DIMENSIONS, "total"])
        .astype(dict.fromkeys(DIMENSIONS, "str"))
        .fillna("*")
    )
    totals = sums[dice.random(len(sums)) < 0.6]
    bound = dice.choice(["max", "min", "none"], count, p=dice.permutation([0.7, 0.1, 0.2]))
    lines = cells.assign(
        amount=model / 100,
        max=np.where(bound == "max", point / 100, np.nan),
        min=np.where(bound == "min", point / 100, np.nan),
    )
    guessed = sums[dice.random(len(sums)) < 0.2].rename(columns={"total": "amount"})
    whole = dict.fromkeys(DIMENSIONS, "*")
    rows = [lines, guessed.assign(amount=guessed["amount"] * dice.uniform(0.9, 1.1) / 100)]
    site = {"site": "project", "non_negative": bool(seed % 2)}
    stack = {"sites": [site], "max_adjustment": "off"}
    if shape == "predicted grid":
        stack["total"] = "predicted"
        rows.append(pd.DataFrame([whole | {"amount": point.sum() * dice.uniform(0.9, 1.1) / 100}]))
    else:
        totals = pd.concat([totals, pd.DataFrame([whole | {"total": point.sum()}])])
    totals = totals.assign(pool="P", total=totals["total"] / 100)
    return pd.concat(rows).assign(pool="P"), totals, stack


def posted(seed, shape):
    allocations, totals, stack = feasible_pool(seed, shape)
    lines = tieout.reconcile(
        allocations, totals, currency="USD", dimensions=DIMENSIONS, stack=stack
    )
    return allocations, totals, lines


@pytest.mark.parametrize("shape", ["tree", "grid", "predicted grid"])
@pytest.mark.slow
def test_a_feasible_pool_ties_inside_its_bounds(shape):
    for seed in range(60):
        allocations, totals, lines = posted(seed, shape)
        assert lines.query("kind != 'allocation'")["posted_minor"].tolist() == [0]
        lines = lines.merge(allocations, on=DIMENSIONS)
        assert not (lines["posted_minor"] > (lines["max"] * 100).round()).any()
        assert not (lines["posted_minor"] < (lines["min"] * 100).round()).any()
        for total in totals.to_dict("records"):
            under = np.all([(lines[d] == total[d]) | (total[d] == "*") for d in DIMENSIONS], axis=0)
            assert lines["posted_minor"][under].sum() == round(total["total"] * 100), seed
