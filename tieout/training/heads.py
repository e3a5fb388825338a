"""Output layers whose amounts tie for every input."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from array_api_compat import array_namespace

from tieout.training.arrays import (
    Array,
    Floats,
    coefficients,
    constant,
    like,
    require_last_axis,
    totals_like,
)
from tieout.training.objective import residual
from tieout.training.projection import project


def softmax_head(logits: Array, total: Array | float) -> Array:
    """Computes `total·softmax(logits)`, which adds up to the total.

    Args:
        logits: The model's output, with the lines on the last axis.
        total: One total, or one for each example.

    Returns:
        The amounts, which all have the total's sign.

    Raises:
        ValueError: If the shape of `total` fits neither.
    """
    xp = array_namespace(logits)
    shares = xp.exp(logits - xp.max(logits, axis=-1, keepdims=True))
    return totals_like(logits, total) * (shares / xp.sum(shares, axis=-1, keepdims=True))


class NullSpace(NamedTuple):
    """Every solution of `Ax = b`, as `x_p + Nu`. Both parts are float64 NumPy arrays."""

    particular: Floats
    """`x_p`: one solution for each example."""
    basis: Floats
    """`N`: a row for each line and a column for each coordinate, with `AN = 0`."""


def null_space_head(coordinates: Array, particular: Array, basis: Array) -> Array:
    """Computes `x_p + Nu`, which ties for every `u` because `A(x_p + Nu) = b + 0`.

    Args:
        coordinates: The model's output `u`, with one value for each column of the basis.
        particular: `x_p`, from `null_space`.
        basis: `N`, from `null_space`.

    Returns:
        The amounts, with the lines on the last axis.

    Raises:
        ValueError: If the shapes do not fit.
    """
    particular, basis = like(coordinates, particular), like(coordinates, basis)
    require_last_axis("the coordinates", coordinates, basis.shape[1], "column of the basis")
    require_last_axis("the particular solution", particular, basis.shape[0], "row of the basis")
    return particular + coordinates @ basis.mT


def null_space(
    A: Array, b: Array, *, near: Array | None = None, weights: Array | None = None
) -> NullSpace:
    """Computes the particular solution and the basis that `null_space_head` needs.

    Call it once, outside training. `N` depends only on the lines' order, the weights and what the
    identities allow, and not on how they are written or on the linear algebra library. A trained
    model relies on that: its coordinates would tie just as well in another basis, and mean
    something else.

    Args:
        A: The identities' coefficients.
        b: The identities' totals, for one example or a batch.
        near: A guess at the amounts. `x_p` is its projection, so the head starts from it.
        weights: One positive weight for each line, with `N'W⁻¹N = I`. Given each line's variance,
            coordinates of about 1 move it by about its standard deviation.

    Returns:
        `x_p` and `N`, as float64 NumPy arrays.

    Raises:
        ValueError: If the identities contradict each other, or a value is not finite.
    """
    matrix = coefficients(A)
    lines = matrix.shape[1]
    weights = np.ones(lines) if weights is None else constant(weights)
    if weights.shape != (lines,) or not np.all(np.isfinite(weights) & (weights > 0)):
        raise ValueError(f"Give one positive weight for each of the {lines} lines.")
    start, totals = np.zeros(lines) if near is None else constant(near), constant(b)
    if not (np.isfinite(start).all() and np.isfinite(totals).all()):
        raise ValueError("b and near must be finite.")

    # Extreme weights can cost digits. The Euclidean pass restores them, so that whatever is still
    # missed is the fault of the identities.
    particular = project(project(start, matrix, totals, weights=weights), matrix, totals)
    missed = np.abs(residual(particular, matrix, totals))
    size = (np.abs(particular) + np.abs(start)).max(axis=-1, keepdims=True)
    if np.any(missed > 1e-13 * size * np.abs(matrix).sum(axis=1)):
        raise ValueError(
            f"The identities contradict each other: the nearest amounts miss one by "
            f"{missed.max():.3g}. Check that b is float64, and that its subtotals add up."
        )
    return NullSpace(particular, _basis(matrix, weights))


def _basis(A: Floats, weights: Floats) -> Floats:
    """Returns the one basis in echelon form, with positive leading entries, that has `N'W⁻¹N =
    I`."""
    lengths = np.linalg.norm(A, axis=1, keepdims=True)
    basis: Floats = scipy.linalg.null_space(A / np.where(lengths > 0, lengths, 1))
    if not basis.size:
        return basis
    free = _first_independent_rows(basis)
    # Reversed, so that orthogonalising mixes into each column only those that start below it.
    echelon = (basis @ np.linalg.qr(basis[free].T).Q)[:, ::-1]
    triangle = np.linalg.qr(echelon / np.sqrt(weights)[:, None]).R
    basis = scipy.linalg.solve_triangular(triangle, echelon.T, trans="T").T[:, ::-1]
    basis = basis * np.sign(np.diagonal(basis[free]))
    # Rounding noise where the true entry is zero would only swell the basis file.
    return np.where(np.abs(basis) > 1e-14 * np.abs(basis).max(axis=0), basis, 0.0)


def _first_independent_rows(basis: Floats) -> list[int]:
    """Returns the lines that the identities and the earlier lines leave free, by Gram–Schmidt."""
    found = np.zeros((basis.shape[1], basis.shape[1]))
    rows: list[int] = []
    for position, row in enumerate(basis):
        for _ in range(2):
            row = row - (found @ row) @ found
        if (length := np.linalg.norm(row)) > 1e-8:
            found[len(rows)] = row / length
            rows.append(position)
    return rows
