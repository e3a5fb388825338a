"""The sites that act inside a model: loss terms, output heads and projection layers.

They run unchanged on NumPy, JAX and PyTorch arrays, and import neither framework. The last axis of
an array is a pool's lines, or its identities, and any axes before it are a batch. `A` and `b` are
the identities `Ax = b` as `tieout.pool_identities` gives them: `A` is one constant matrix, whose
rows may be redundant, and `b` may differ along the batch.
"""

from tieout.training.heads import NullSpace, null_space, null_space_head, softmax_head
from tieout.training.objective import augmented_lagrangian, penalty, residual, update_multipliers
from tieout.training.projection import project, project_non_negative
from tieout.training.rows import NullSpaceRows, null_space_rows, softmax_rows

__all__ = [
    "NullSpace",
    "NullSpaceRows",
    "augmented_lagrangian",
    "null_space",
    "null_space_head",
    "null_space_rows",
    "penalty",
    "project",
    "project_non_negative",
    "residual",
    "softmax_head",
    "softmax_rows",
    "update_multipliers",
]
