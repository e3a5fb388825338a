"""Seeded pools of every shape in one period: trees, grids and cubes, many of them full of ties."""

import itertools

import numpy as np
import pandas as pd

DIMENSIONS = ["a", "b", "c"]
MONTHS = [f"2025-{month:02}" for month in range(1, 13)]
_SHAPES = {  # the largest extent of each dimension, and the dimensions that subtotals name
    "flat": ((3, 3, 1), []),
    "tree": ((4, 3, 3), ["a", "ab"]),
    "grid": ((6, 6, 1), ["a", "b"]),
    "cube": ((3, 3, 3), ["a", "b", "c", "ab"]),
}


def mixed_pools(seed, count):
    """The frames of `count` pools. Some cannot be reconciled."""
    dice = np.random.default_rng(seed)
    tables = {name: [] for name in ("allocations", "pools", "identities", "actuals")}
    for n in range(count):
        for name, row in _rows(dice):
            tables[name].append({"pool": f"P{n:04}", **row})
    return {name: pd.DataFrame(rows) if rows else None for name, rows in tables.items()}


def _rows(dice):
    extents, named = _SHAPES[dice.choice(list(_SHAPES), p=[0.05, 0.4, 0.4, 0.15])]
    cells = itertools.product(*(map(str, range(dice.integers(min(2, e), e + 1))) for e in extents))
    lines = [cell for n, cell in enumerate(cells) if n < 2 or dice.random() < 0.9]
    size = dice.choice([10, 10**4, 10**7, 10**13], p=[0.2, 0.4, 0.3, 0.1])
    truth = dice.integers(-size // 10 * (dice.random() < 0.2), size, len(lines))
    model = np.round(truth * dice.uniform(0.9, 1.1, len(lines)), dice.choice([0, 3]))
    if dice.random() < 0.3:
        model[:] = size // 2
    sign, bounded, tight, wrong = dice.choice([1, 1, -1]), *(dice.random(3) < [0.4, 0.5, 0.05])
    months = MONTHS[dice.integers(0, 8) :]

    def modelled(key, actual, amount, **more):
        for month in months[:-1]:
            past = {"period": month, **key}
            yield "allocations", past | {"amount": (actual + dice.normal(0, size / 20)) / 100}
            if "*" not in key.values():
                yield "actuals", past | {"amount": actual / 100}
        now = {"period": months[-1], "amount": amount / 100, "variance": abs(amount) + 5}
        yield "allocations", key | now | more

    def bound(actual):
        side, slack = dice.choice([-1, 1]), 0 if tight else dice.integers(0, size // 30 + 1)
        return {"max" if side > 0 else "min": (actual + side * slack) / 100}

    truth, model = truth * sign, model * sign
    for line, actual, amount in zip(lines, truth, model, strict=True):
        more = bound(actual) if bounded and dice.random() < 0.6 else {}
        yield from modelled(dict(zip(DIMENSIONS, line, strict=True)), actual, amount, **more)
    sums, known = {}, dice.choice([0.3, 1])
    for kept, (line, actual) in itertools.product(["", *named], zip(lines, truth, strict=True)):
        key = tuple(k if d in kept else "*" for d, k in zip(DIMENSIONS, line, strict=True))
        sums[key] = sums.get(key, 0) + actual
    for n, (pattern, actual) in enumerate(sums.items()):
        key = dict(zip(DIMENSIONS, pattern, strict=True))
        if n == 0 or dice.random() < known:
            yield "pools", key | {"total": (actual + 7 * (wrong and n == 1)) / 100}
        elif bounded and dice.random() < 0.3:
            yield "pools", key | bound(actual)
        if dice.random() < 0.2:
            yield from modelled(key, actual, round(actual * dice.uniform(0.95, 1.05)))
    if dice.random() < 0.15:
        times = dice.choice([-1, -2.5])
        total = (truth[0] + times * truth[1]) / 100
        for line, coefficient in zip(lines, (1, times), strict=False):
            key = dict(zip(DIMENSIONS, line, strict=True))
            yield "identities", key | {"identity": "I", "coefficient": coefficient, "total": total}
