"""Solves a sparse linear system to any precision: in floats, refined on exact residuals."""

from collections.abc import Callable

import numpy as np
import scipy

from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.keys import Sparse

FINE = 2**100
"""Answers are whole numbers of these parts of a unit."""
NOISE = FINE >> 40
"""An answer's error is about this, at most."""
_REFINEMENTS = 60


def solve_refined(system: Sparse, residual: Callable[[Ints], Ints]) -> Ints | None:
    """Solves a system in floats, and refines the answer until the exact `residual` vanishes.

    Returns None if the system is singular in floats.
    """
    answer = np.zeros(system.shape[0], object)
    try:
        solve = scipy.sparse.linalg.splu(system).solve
        for _ in range(_REFINEMENTS):
            step = solve(residual(answer).astype(float))
            answer = answer + integers.nearest(step)
            if np.abs(step).max() < NOISE:
                return np.asarray(answer)
    except (RuntimeError, ValueError, OverflowError):
        pass
    return None
