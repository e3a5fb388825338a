"""Loss terms that pull a model towards its identities, and guarantee nothing."""

from array_api_compat import array_namespace

from tieout.training.arrays import Array, coefficients, like, require_last_axis


def residual(x: Array, A: Array, b: Array) -> Array:
    """Computes `Ax − b`, by which each example misses each identity.

    Args:
        x: The amounts, with the lines on the last axis.
        A: The identities' coefficients.
        b: The identities' totals.

    Returns:
        The misses, with the identities on the last axis.

    Raises:
        ValueError: If the shapes do not fit.
    """
    matrix, totals = coefficients(A), like(x, b)
    require_last_axis("the amounts", x, matrix.shape[1], "column of A")
    require_last_axis("b", totals, matrix.shape[0], "row of A")
    return x @ like(x, matrix.T) - totals


def penalty(x: Array, A: Array, b: Array, strength: Array | float) -> Array:
    """Computes the quadratic penalty `strength·‖Ax − b‖²`, to add to the loss.

    Added to `‖x − y‖²` with one total, its minimum misses by `(Σy − b)/(1 + n·strength)`. An
    identity that `A` states twice is penalised twice.

    Args:
        x: The amounts, with the lines on the last axis.
        A: The identities' coefficients.
        b: The identities' totals.
        strength: The penalty's weight.

    Returns:
        The penalty of each example.

    Raises:
        ValueError: If the shapes do not fit.
    """
    return strength * array_namespace(x).sum(residual(x, A, b) ** 2, axis=-1)


def augmented_lagrangian(
    x: Array, A: Array, b: Array, multipliers: Array, strength: Array | float
) -> Array:
    """Computes `λ'(Ax − b) + strength·‖Ax − b‖²`, the loss term of Hestenes and Powell's method.

    Minimise for a while, call `update_multipliers`, and repeat. The residual can then vanish at a
    finite strength, but only on the training examples, since no other has a multiplier.

    Args:
        x: The amounts, with the lines on the last axis.
        A: The identities' coefficients.
        b: The identities' totals.
        multipliers: λ, with one for each identity of each training example, starting at zero.
        strength: The penalty's weight.

    Returns:
        The term for each example.

    Raises:
        ValueError: If the shapes do not fit.
    """
    missed = residual(x, A, b)
    pull = _multipliers_like(missed, multipliers) + strength * missed
    return array_namespace(x).sum(pull * missed, axis=-1)


def update_multipliers(
    x: Array, A: Array, b: Array, multipliers: Array, strength: Array | float
) -> Array:
    """Computes the next multipliers, `λ + 2·strength·(Ax − b)`.

    Call it outside the gradient.

    Args:
        x: The amounts, with the lines on the last axis.
        A: The identities' coefficients.
        b: The identities' totals.
        multipliers: The present λ.
        strength: The weight that `augmented_lagrangian` was given.

    Returns:
        The new λ.

    Raises:
        ValueError: If the shapes do not fit.
    """
    missed = residual(x, A, b)
    return _multipliers_like(missed, multipliers) + 2 * strength * missed


def _multipliers_like(missed: Array, multipliers: Array) -> Array:
    multipliers = like(missed, multipliers)
    require_last_axis("the multipliers", multipliers, missed.shape[-1], "row of A")
    return multipliers
