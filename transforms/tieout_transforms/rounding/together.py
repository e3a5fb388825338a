"""Rounds one pool so that its subtotals and identities still hold."""

from dataclasses import replace

import numpy as np
import scipy

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.constraints.structure import Structure
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.problems import Note, Refused, listed
from tieout_transforms.rounding.solver import OutOfTime, holds, round_by_solver
from tieout_transforms.rounding.tree import round_tree
from tieout_transforms.sites.pools import Pools


def round_structured(
    pools: Pools, structure: Structure, micro: Ints, own_sum: Ints, seconds: float, exact: bool
) -> tuple[Ints, tuple[Note, ...]]:
    """The lines in minor units, adding up to `own_sum`, and notes on how they got there.

    Unless the rules hold `exact`ly before rounding, they may demand another sum, and then have it.
    """
    everything = scipy.sparse.csr_array(np.ones((1, len(micro))))
    whole = Rules.of(everything, own_sum, own_sum, lambda _: "the pool's total")
    identities = structure.identities
    required = Rules.stacked([whole, structure.subtotals, identities.only(identities.in_cents)])
    unbounded = np.zeros(structure.members.shape[0], np.int64)
    predicted = Rules.of(structure.members, unbounded, unbounded, structure.definitions.name)
    caps = structure.subtotals.only(~structure.subtotals.equal)
    wanted = Rules.stacked([required, _adjacent(Rules.stacked([predicted, caps]), micro)])

    minor = round_tree(micro, wanted.only(np.diff(wanted.offsets) > 0))
    if minor is not None and holds(wanted, minor):
        return minor, _left_over(pools, identities, minor)
    try:
        if not exact and round_by_solver(micro, required, seconds) is None:
            wanted, required = (each.only(np.arange(len(each)) > 0) for each in (wanted, required))
        minor, notes = _solved(pools, micro, wanted, required, seconds)
    except OutOfTime:
        message = (
            f"the solver did not find its rounding in {seconds:g} seconds. Raise `solver_seconds` "
            "in its stack, or state fewer crossing subtotals."
        )
        raise Refused([pools.problem(0, message)]) from None
    return minor, (*notes, *_left_over(pools, identities, minor))


def _adjacent(groups: Rules, micro: Ints) -> Rules:
    """The rule that each group lands on the minor unit just below or above its exact amount."""
    exact = groups.values(micro)
    # A sum that is whole but for the noise of recording its lines has only one such unit.
    noise = np.minimum(groups.noise_micro, MICRO / 100).astype(np.int64)
    below, _ = integers.divide(integers.add(exact, noise), MICRO)
    above, _ = integers.divide(integers.add(-exact, noise), MICRO)
    low, high = integers.multiply(below, MICRO), integers.multiply(-above, MICRO)
    return replace(groups, low_micro=low, high_micro=high)


def _solved(
    pools: Pools, micro: Ints, wanted: Rules, required: Rules, seconds: float
) -> tuple[Ints, tuple[Note, ...]]:
    def noted(message: str) -> tuple[Note, ...]:
        return (Note("wider_rounding", pools.name(0), message),)

    if (minor := round_by_solver(micro, wanted, seconds)) is not None:
        return minor, ()
    if (
        len(wanted) > len(required)
        and (minor := round_by_solver(micro, required, seconds)) is not None
    ):
        return minor, noted(
            "no rounding keeps every predicted subtotal next to its exact amount, so some lie "
            "further off. Every line is next to its own, and every known total ties."
        )
    low, high = pools.bounds_minor(non_negative=bool(pools.terms.non_negative[0]))
    below, above = integers.divide(micro, MICRO)[0], -integers.divide(-micro, MICRO)[0]
    further = (micro != 0) & (below > low), (micro != 0) & (above < high)
    if (minor := round_by_solver(micro, required, seconds, further)) is not None:
        moved = [
            pools.label(row) for row in np.flatnonzero((minor < below) | (minor > above)).tolist()
        ]
        return minor, noted(
            "no rounding to the nearest units ties every identity, so these lines went one unit "
            f"further: {listed(moved)}."
        )
    names = listed([required.name(rule) for rule in range(len(required))], 12)
    message = (
        f"no rounding to whole minor units meets {names} together. Leave one of them out, or "
        "change one by a minor unit."
    )
    raise Refused([pools.problem(0, message)])


def _left_over(pools: Pools, identities: Rules, minor: Ints) -> tuple[Note, ...]:
    """What rounding leaves of the identities that hold only before it."""
    weighted = identities.only(~identities.in_cents)
    left = integers.subtract(weighted.values(integers.multiply(minor, MICRO)), weighted.low_micro)
    return tuple(
        Note(
            "identity_rounding",
            pools.name(0),
            f"Rounding leaves {weighted.name(rule)} out by "
            f"{pools.book.shown_micro(pools.chosen[0], left[rule])}; it holds before rounding.",
        )
        for rule in range(len(weighted))
    )
