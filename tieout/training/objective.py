"""The objective: loss terms that pull a model towards its identities, and guarantee nothing."""

from array_api_compat import array_namespace

from tieout.training.arrays import Array, coefficients, like, require_last_axis


def residual(x: Array, A: Array, b: Array) -> Array:
    """`Ax − b`: by how much each example misses each identity."""
    matrix, totals = coefficients(A), like(x, b)
    require_last_axis("the amounts", x, matrix.shape[1], "column of A")
    require_last_axis("b", totals, matrix.shape[0], "row of A")
    return x @ like(x, matrix.T) - totals


def penalty(x: Array, A: Array, b: Array, strength: Array | float) -> Array:
    """`strength·‖Ax − b‖²` for each example: the quadratic penalty, to add to its loss.

    Added to `‖x − y‖²` with one total, its minimum misses by `(Σy − b)/(1 + n·strength)`.
    An identity that `A` states twice is penalised twice.
    """
    return strength * array_namespace(x).sum(residual(x, A, b) ** 2, axis=-1)


def augmented_lagrangian(
    x: Array, A: Array, b: Array, multipliers: Array, strength: Array | float
) -> Array:
    """`λ'(Ax − b) + strength·‖Ax − b‖²` for each example (Hestenes and Powell's method).

    `multipliers` is λ: one for each identity of each training example, starting at zero. Minimise
    for a while, call `update_multipliers`, and repeat. The residual can then vanish at a finite
    strength, but only on the training examples, since no other has a multiplier.
    """
    missed = residual(x, A, b)
    pull = _multipliers_like(missed, multipliers) + strength * missed
    return array_namespace(x).sum(pull * missed, axis=-1)


def update_multipliers(
    x: Array, A: Array, b: Array, multipliers: Array, strength: Array | float
) -> Array:
    """`λ + 2·strength·(Ax − b)`: the next multipliers. Call it outside the gradient."""
    missed = residual(x, A, b)
    return _multipliers_like(missed, multipliers) + 2 * strength * missed


def _multipliers_like(missed: Array, multipliers: Array) -> Array:
    multipliers = like(missed, multipliers)
    require_last_axis("the multipliers", multipliers, missed.shape[-1], "row of A")
    return multipliers
