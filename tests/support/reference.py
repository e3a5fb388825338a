"""The design's rules for one pool in plain fractions: slow, short, and sharing no code with it."""

import math
from fractions import Fraction


def half_away(x):
    return math.floor(abs(x) + Fraction(1, 2)) * (1 if x >= 0 else -1)


def project(y, total, weights, low=None, high=None):
    """x = clip(y + t·w) with the t that ties, found among its breakpoints. None if none does."""
    low, high = low or [None] * len(y), high or [None] * len(y)

    def at(t):
        x = [yi + t * wi for yi, wi in zip(y, weights, strict=True)]
        x = [xi if lo is None else max(xi, lo) for xi, lo in zip(x, low, strict=True)]
        return [xi if hi is None else min(xi, hi) for xi, hi in zip(x, high, strict=True)]

    bends = {Fraction(0)}
    for yi, wi, lo, hi in zip(y, weights, low, high, strict=True):
        bends |= {Fraction(bound - yi) / wi for bound in (lo, hi) if wi and bound is not None}
    points = [min(bends) - 1, *sorted(bends), max(bends) + 1]
    for position, (a, b) in enumerate(zip(points, points[1:], strict=False)):  # noqa: RUF007
        rise = sum(at(b)) - sum(at(a))
        t = a + (total - sum(at(a))) * (b - a) / rise if rise else a
        within = (position == 0 or t >= a) and (position == len(points) - 2 or t <= b)
        if within and sum(at(t)) == total:
            return at(t)
    return None


def penalty(y, total, strength):
    return [yi - strength * (sum(y) - total) / (1 + len(y) * strength) for yi in y]


def shares(y, total):
    return [Fraction(total) * yi / sum(y) if any(y) else Fraction(0) for yi in y]


def rounded(x, method="largest_remainder", step=1):
    """Amounts in minor units, given in key order."""
    x = [Fraction(xi) / step for xi in x]
    if method == "half_up":
        return [half_away(xi) * step for xi in x]
    if method == "half_even":
        return [round(xi) * step for xi in x]
    floors = [math.floor(xi) for xi in x]
    order = sorted(range(len(x)), key=lambda i: (floors[i] - x[i], -x[i], i if x[i] > 0 else -i))
    up = order[: half_away(sum(x)) - sum(floors)]
    return [(floor + (i in up)) * step for i, floor in enumerate(floors)]
