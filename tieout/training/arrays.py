"""Converts values between NumPy and the library that a model is written in."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj, is_torch_array
from numpy.typing import NDArray

Array: TypeAlias = Any
"""A NumPy, JAX or PyTorch array. They share no type that can be named without importing them."""

Floats: TypeAlias = NDArray[np.float64]


def like(model: Array, value: Array | float) -> Array:
    """Converts `value` to the library, precision and device of `model`, keeping any gradient."""
    xp = array_namespace(model)
    if not xp.isdtype(model.dtype, "real floating"):
        raise TypeError(f"A model's output must be floating point, not {model.dtype}.")
    if is_array_api_obj(value) and array_namespace(value) is xp:
        return xp.astype(value, model.dtype, copy=False)
    # A copy, because PyTorch warns about the read-only arrays that pandas hands out.
    return xp.asarray(np.array(value, dtype=np.float64), dtype=model.dtype, device=device(model))


def constant(value: Array) -> Floats:
    """Converts `value` to a float64 NumPy array, detached from any gradient."""
    if is_torch_array(value):
        value = value.detach().cpu().double().numpy()
    return np.asarray(value, dtype=np.float64)


def coefficients(A: Array) -> Floats:
    """Converts `A` to a constant matrix, with a row for each identity and a column for each
    line."""
    matrix = constant(A)
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(
            f"A must have a row for each identity and a column for each line, not the shape "
            f"{matrix.shape}. One total of n lines is np.ones((1, n))."
        )
    return matrix


def require_last_axis(name: str, value: Array, length: int, of: str) -> None:
    """Refuses a shape that would otherwise broadcast into a wrong answer."""
    if tuple(value.shape[-1:]) != (length,):
        raise ValueError(
            f"The last axis of {name} must have length {length}, one for each {of}, "
            f"but its shape is {tuple(value.shape)}."
        )


def totals_like(lines: Array, total: Array | float) -> Array:
    """Returns one total for each example in `lines`, with a last axis of 1.

    `total` is a number, or has the shape of the batch, or is the `b` of a single identity.
    """
    totals = like(lines, total)
    if totals.ndim == 0 or totals.shape == lines.shape[:-1]:
        return totals[..., None]
    if totals.shape in ((1,), (*lines.shape[:-1], 1)):
        return totals
    raise ValueError(
        f"Give one total, or one for each example: the lines have the shape {tuple(lines.shape)} "
        f"and the totals {tuple(totals.shape)}."
    )
