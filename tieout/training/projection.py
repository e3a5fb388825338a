"""Layers that project amounts onto the nearest that tie, differentiably in amounts and weights."""

import math

import numpy as np
from array_api_compat import array_namespace

from tieout.training.arrays import Array, coefficients, like, require_last_axis, totals_like
from tieout.training.objective import residual


def project(
    y: Array, A: Array, b: Array, *, weights: Array | None = None, covariance: Array | None = None
) -> Array:
    """Returns the `x` with `Ax = b` that minimises `(x − y)'W⁻¹(x − y)`.

    That is `y − WA'(AWA')⁺(Ay − b)`. By default W is the identity, and the projection is Euclidean.

    Args:
        y: The model's amounts, with the lines on the last axis.
        A: The identities' coefficients.
        b: The identities' totals.
        weights: The diagonal of W, which may be batched. A line of weight zero does not move, so an
            identity with only such lines stays as it came.
        covariance: The whole of W, which may be batched. It gives the MinT estimator of
            Wickramasuriya, Athanasopoulos and Hyndman.

    Returns:
        The projected amounts.

    Raises:
        ValueError: If both `weights` and `covariance` are given, or the shapes do not fit.
    """
    if weights is not None and covariance is not None:
        raise ValueError("Give weights or a covariance, not both.")
    xp, matrix = array_namespace(y), coefficients(A)
    if weights is not None:
        weights = like(y, weights)
        require_last_axis("the weights", weights, matrix.shape[1], "line")
        gain = _gain(weights[..., None, :] * like(y, matrix), like(y, matrix))
    elif covariance is not None:
        gain = _gain(like(y, matrix) @ like(y, covariance), like(y, matrix))
    else:
        gain = like(y, _gain(matrix, matrix))
    # The second pass removes what the first lost to rounding, which matters when weights differ by
    # orders of magnitude. Projection is idempotent, so neither value nor gradient changes.
    for _ in range(2):
        y = y - xp.sum(residual(y, matrix, b)[..., None] * gain, axis=-2)
    return y


def _gain(AW: Array, A: Array) -> Array:
    """Returns `(AWA')⁺AW`, which is how far each line moves for each unit that an identity
    misses."""
    xp = array_namespace(AW)
    gram = AW @ A.mT
    # Scaled to a unit diagonal, an identity of small lines is not mistaken for a redundant one.
    diagonal = xp.linalg.diagonal(gram)
    scale = xp.where(diagonal > 0, diagonal, xp.ones_like(diagonal))[..., None] ** -0.5
    # Each library has its own default for the cut-off below which a row counts as redundant.
    cutoff = 4 * A.shape[0] * float(xp.finfo(AW.dtype).eps)
    return scale * (xp.linalg.pinv(scale * gram * scale.mT, rtol=cutoff) @ (scale * AW))


def project_non_negative(y: Array, total: Array | float, *, weights: Array | None = None) -> Array:
    """Returns the nearest amounts that are not negative and add up to one total.

    They are `max(0, y − θ·weights)`. With the lines in descending order of `y/weights`, θ is the
    largest of `(Σy − total)/Σweights` over the first k of them, by the Karush–Kuhn–Tucker
    conditions. A line held at zero has no gradient.

    Args:
        y: The model's amounts, with the lines on the last axis.
        total: One total, or one for each example.
        weights: Each line's part in the adjustment. One of weight zero moves only if it is
            negative.

    Returns:
        The projected amounts. An example with no solution, such as a negative total, is NaN,
        because compiled code cannot raise on a value.

    Raises:
        ValueError: If the shapes do not fit.
    """
    xp, zeros = array_namespace(y), array_namespace(y).zeros_like(y)
    weights = like(y, np.ones(y.shape[-1]) if weights is None else weights)
    require_last_axis("the weights", weights, y.shape[-1], "line")
    weights = xp.broadcast_to(weights, y.shape)
    free = weights > 0
    held = xp.where(free | (y < 0), zeros, y)
    left = totals_like(y, total) - xp.sum(held, axis=-1, keepdims=True)

    order = xp.argsort(xp.where(free, -y / xp.where(free, weights, 1.0), math.inf), axis=-1)
    amount, weight = (
        xp.cumulative_sum(xp.take_along_axis(xp.where(free, v, zeros), order, axis=-1), axis=-1)
        for v in (y, weights)
    )
    theta = xp.max((amount - left) / xp.where(weight > 0, weight, 1.0), axis=-1, keepdims=True)
    moved = y - theta * weights
    solvable = (left == 0) | ((left > 0) & xp.any(free, axis=-1, keepdims=True))
    return xp.where(solvable, xp.where(moved <= 0, zeros, moved), math.nan)
