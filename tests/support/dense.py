"""Hierarchies and grids by textbook dense algebra, sharing no code with the product."""

import itertools

import numpy as np


def members(patterns, lines):
    """Which lines, given as tuples of keys, fall under each pattern."""
    rows = [
        [all(p in ("*", k) for p, k in zip(pattern, line, strict=True)) for line in lines]
        for pattern in patterns
    ]
    return np.array(rows, float).reshape(len(patterns), len(lines))


def project(y, a, b, w):
    return y - w @ a.T @ np.linalg.pinv(a @ w @ a.T, rcond=1e-12) @ (a @ y - b)


def project_bounded(y, a, b, w, limits):
    """Tries every choice of binding limits (row, value, +1 for a floor or −1 for a cap)."""
    best, inverse = None, np.linalg.inv(w)
    for binding in itertools.product([False, True], repeat=len(limits)):
        held = list(itertools.compress(limits, binding))
        rows = np.vstack([a, *(row for row, _, _ in held)])
        values = np.concatenate([b, [value for _, value, _ in held]])
        x = project(y, rows, values, w)
        meets = all(side * (row @ x - value) > -1e-7 for row, value, side in limits)
        if meets and np.abs(rows @ x - values).max(initial=0) < 1e-7:
            distance = (x - y) @ inverse @ (x - y)
            best = min(best or (np.inf, x), (distance, x), key=lambda pair: pair[0])
    return best and best[1]


def shrunk_covariance(errors):
    """Schäfer and Strimmer's estimate from errors given as periods by rows, not centred."""
    periods = len(errors)
    covariance = errors.T @ errors / periods
    standard = errors / np.sqrt(np.diag(covariance))
    products = standard.T @ standard
    variances = ((standard**2).T @ standard**2 - products**2 / periods) / (periods * (periods - 1))
    off = ~np.eye(len(covariance), dtype=bool)
    intensity = np.clip(variances[off].sum() / ((products / periods)[off] ** 2).sum(), 0, 1)
    return intensity * np.diag(np.diag(covariance)) + (1 - intensity) * covariance


def least_rounding_error(exact, a, b):
    """The least total error of any adjacent rounding with `a·x = b`, by trying them all."""
    choices = [sorted({np.floor(x + 1e-6), np.ceil(x - 1e-6)}) for x in exact]
    candidates = np.array(list(itertools.product(*choices)))
    tying = candidates[(candidates @ a.T == b).all(axis=1)]
    return np.abs(tying - exact).sum(axis=1).min()
