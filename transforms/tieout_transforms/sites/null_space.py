"""The `null_space` site, for a model that gives coordinates in the null space of the identities."""

from typing import ClassVar, Literal, NoReturn

import numpy as np
import pandas as pd
import scipy

from tieout_transforms.constraints.structure import structure_of
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.tables import row_location
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import Refused
from tieout_transforms.sites.site import Guarantee, Site


class NullSpaceHead(Site):
    """Builds the lines as `x = x_p + N·u`, so that every identity holds by construction.

    The allocations give the particular solution `x_p`, the `basis` input gives `N`, and the
    `coordinates` input gives `u`.
    """

    guarantee: ClassVar[Guarantee] = "structural"
    holds_identities: ClassVar[bool] = True
    reads: ClassVar[Literal["particular"]] = "particular"

    @property
    def needs_structure(self) -> bool:
        return True

    def apply(self, pools: PoolBatch, amounts: Amounts) -> Amounts:
        pools.refuse_rows(
            ~pools.is_line,
            "is a subtotal, which a particular solution does not have. Remove the row.",
        )
        basis, coordinates = pools.related("basis"), pools.related("coordinates")
        line, coordinate = _match(pools, basis, coordinates)
        _check_fit(pools, amounts, basis, coordinates, line, coordinate)

        entries, entry_scale = numbers.read_ratios(basis["value"], np.array([0, len(basis)]))
        steps, step_scale = numbers.read_ratios(
            coordinates["value"], np.array([0, len(coordinates)])
        )
        moves = integers.sums_by(
            integers.multiply(entries, steps[coordinate]), line, len(pools.rows)
        )
        in_micro = integers.multiply(integers.powers_of_ten(pools.terms.exponent), MICRO)
        return amounts.shifted(in_micro, moves, integers.multiply(entry_scale, step_scale))


def _refuse(pools: PoolBatch, message: str) -> NoReturn:
    raise Refused([pools.problem(0, message)])


def _match(pools: PoolBatch, basis: pd.DataFrame, coordinates: pd.DataFrame) -> tuple[Index, Index]:
    """Returns the line and the coordinate that each row of the basis refers to."""
    line = keys.lookup(basis, pools.rows, pools.data.dimensions)
    coordinate = keys.lookup(basis, coordinates, ["coordinate"])
    unused = keys.lookup(coordinates, basis, ["coordinate"]) < 0
    for rows, faulty, fault in (
        (basis, line < 0, "names a line that the period's allocations do not have"),
        (basis, coordinate < 0, "names a coordinate that the model did not give for the period"),
        (coordinates, unused, "is a coordinate that the basis does not have"),
    ):
        if faulty.any():
            _refuse(
                pools,
                f"{row_location(rows, int(faulty.argmax()))} {fault}. Write the basis, the "
                "coordinates and the particular solution from the same model.",
            )
    return line, coordinate


def _check_fit(
    pools: PoolBatch,
    amounts: Amounts,
    basis: pd.DataFrame,
    coordinates: pd.DataFrame,
    line: Index,
    coordinate: Index,
) -> None:
    """Checks `A·x_p = b` and `A·N = 0`, to the accuracy of 15 digits."""
    rules = (pools.structure or structure_of(pools.data, pools.chosen)).known
    rules = rules.only(rules.equal)
    matrix = rules.matrix()
    remedy = "Build the head again from this period's identities, in float64."

    misses = rules.breaches(amounts.micro)
    allowed = (
        MICRO / 100 + rules.noise_micro + 1e-14 * (abs(matrix) @ np.abs(amounts.minor() * MICRO))
    )
    if (misses > allowed).any():
        rule = int((misses - allowed).argmax())
        miss = pools.data.format_micro(pools.chosen[0], round(misses[rule]))
        _refuse(pools, f"the particular solution misses {rules.name(rule)} by {miss}. {remedy}")

    if not len(coordinates):
        # Only identities that leave no freedom at all need no coordinates.
        rank = np.linalg.matrix_rank(matrix.toarray()) if 0 < len(pools.rows) <= len(rules) else 0
        if rank < len(pools.rows):
            _refuse(
                pools,
                "the basis and the coordinates have no rows for it. Add them, and check that "
                "[inputs] names both files and that they spell the pool as the allocations do.",
            )
        return
    shape = (len(pools.rows), len(coordinates))
    vectors = scipy.sparse.csr_array((numbers.floats(basis["value"]), (line, coordinate)), shape)
    leaks = (matrix @ vectors).tocoo()
    sizes = abs(matrix).sum(axis=1)[leaks.row] * abs(vectors).max(axis=0).toarray()[leaks.col]
    leaking = np.abs(leaks.data) > 1e-12 * sizes
    if leaking.any():
        at = int(leaking.argmax())
        _refuse(
            pools,
            f"the basis does not fit: a unit of {coordinates['coordinate'].iloc[leaks.col[at]]} "
            f"moves {rules.name(int(leaks.row[at]))} by {leaks.data[at]:.3g}. {remedy}",
        )
