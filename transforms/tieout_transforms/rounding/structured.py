"""Rounds pools so that their subtotals and identities still hold."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.constraints.structure import Structure
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import Note, Problem, Refused, join_names
from tieout_transforms.rounding.solver import OutOfTime, round_by_solver, round_without_branching
from tieout_transforms.rounding.tree import round_trees


def round_structured(
    pools: PoolBatch, structure: Structure, micro: Ints, plain: Ints, own_sums: Ints, seconds: float
) -> tuple[Ints, Mask, tuple[Note, ...]]:
    """Rounds the pools that have subtotals or identities, so that those still hold.

    Returns the lines in minor units, which pools were rounded this way, and notes. Those pools add
    up to their `own_sums`, unless their rules hold only after rounding and demand another sum. The
    other pools keep the `plain` rounding.
    """
    further, identities = structure.further, structure.identities
    sizes = pools.lines.sizes
    # Rules that the sites left broken are for the expectations to report, with their figures.
    breaches = np.where(further.in_cents, further.breaches(micro) - further.noise_micro, 0)
    together = further.pools_with(np.arange(len(further))) | (pools.sizes > sizes)
    together &= ~further.pools_with(breaches > MICRO / 2) & (sizes > 0)
    together &= pools.terms.step_minor == 1
    if not together.any():
        return plain, together, ()
    exact = ~further.pools_with(breaches > 0)

    whole = Rules.totals(own_sums, pools.lines.offsets)
    required = Rules.stacked([whole, structure.subtotals, identities.only(identities.in_cents)])
    caps = structure.subtotals.only(~structure.subtotals.equal)
    wanted = Rules.stacked(
        [required, _adjacency_rules(Rules.stacked([structure.predicted, caps]), micro)]
    )

    minor, waiting = plain.astype(np.result_type(plain, micro)), together.copy()

    def settle(chosen: Index, rounding: Callable[[Ints, Rules], tuple[Ints, Mask]]) -> None:
        rules, lines = wanted.of_pools(chosen)
        minor[lines], done = rounding(micro[lines], rules)
        waiting[chosen[done]] = False

    settle(np.flatnonzero(waiting), _round_as_trees)
    if waiting.any():
        settle(np.flatnonzero(waiting), partial(round_without_branching, seconds=seconds))

    notes, problems = list[Note](), list[Problem]()
    for pool in np.flatnonzero(waiting).tolist():
        rules, lines = wanted.of_pools(np.array([pool]))
        needed = np.arange(len(rules)) < np.count_nonzero(required.pool == pool)
        try:
            minor[lines], noted = _round_one_pool(
                pools, pool, micro[lines], rules, needed, seconds, exact[pool]
            )
            notes += noted
        except Refused as refusal:
            problems += refusal.problems
        except OutOfTime:
            message = (
                f"the solver did not find its rounding in {seconds:g} seconds. Raise "
                "`solver_seconds` in its stack, or state fewer crossing subtotals."
            )
            problems.append(pools.problem(pool, message))
    if problems:
        raise Refused(problems)
    minor = integers.narrow(minor)
    weighted = identities.only(~identities.in_cents & together[identities.pool])
    return minor, together, (*notes, *_rounding_residuals(pools, weighted, minor))


def _round_as_trees(micro: Ints, rules: Rules) -> tuple[Ints, Mask]:
    minor, is_tree = round_trees(micro, rules.only(rules.sizes > 0))
    return minor, is_tree & rules.met_by(minor)


def _adjacency_rules(groups: Rules, micro: Ints) -> Rules:
    """Returns rules that keep each group's sum on the minor unit just below or above its exact
    amount."""
    exact = groups.values(micro)
    # A sum that is whole but for the noise of recording its lines has only one such unit.
    noise = np.minimum(groups.noise_micro, MICRO / 100).astype(np.int64)
    below, _ = integers.divide(integers.add(exact, noise), MICRO)
    above, _ = integers.divide(integers.add(-exact, noise), MICRO)
    return groups.between(integers.multiply(below, MICRO), integers.multiply(-above, MICRO))


def _round_one_pool(
    pools: PoolBatch,
    pool: int,
    micro: Ints,
    wanted: Rules,
    needed: Mask,
    seconds: float,
    exact: bool,
) -> tuple[Ints, tuple[Note, ...]]:
    """Rounds one pool with the solver, relaxing the rules as far as it must.

    `needed` marks the rules that must hold. It first drops the others, and then lets lines move one
    unit further. The first rule is the pool's own sum.
    """

    def noted(message: str) -> tuple[Note, ...]:
        return (Note("wider_rounding", pools.name(pool), message),)

    required = wanted.only(needed)
    if not exact and round_by_solver(micro, required, seconds) is None:
        wanted, required = (each.only(np.arange(len(each)) > 0) for each in (wanted, required))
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
    lines = slice(*pools.lines.offsets[pool : pool + 2])
    low, high = pools.bounds_minor(non_negative=bool(pools.terms.non_negative[pool]))
    below, above = integers.divide(micro, MICRO)[0], -integers.divide(-micro, MICRO)[0]
    further = (micro != 0) & (below > low[lines]), (micro != 0) & (above < high[lines])
    if (minor := round_by_solver(micro, required, seconds, further)) is not None:
        moved = [
            pools.label(pools.offsets[pool] + row)
            for row in np.flatnonzero((minor < below) | (minor > above))
        ]
        return minor, noted(
            "no rounding to the nearest units ties every identity, so these lines went one unit "
            f"further: {join_names(moved)}."
        )
    names = join_names([required.name(rule) for rule in range(len(required))], 12)
    message = (
        f"no rounding to whole minor units meets {names} together. Leave one of them out, or "
        "change one by a minor unit."
    )
    raise Refused([pools.problem(pool, message)])


def _rounding_residuals(pools: PoolBatch, weighted: Rules, minor: Ints) -> tuple[Note, ...]:
    """Returns a note of how far rounding leaves each weighted identity from holding."""
    left = integers.subtract(weighted.values(integers.multiply(minor, MICRO)), weighted.low_micro)
    return tuple(
        Note(
            "identity_rounding",
            pools.name(pool),
            f"Rounding leaves {weighted.name(rule)} out by "
            f"{pools.data.format_micro(pools.chosen[pool], left[rule])}; it holds before rounding.",
        )
        for rule, pool in enumerate(weighted.pool.tolist())
    )
