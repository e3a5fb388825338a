"""Closes pools that charge each other: solves `total = own + received(total)`, and rounds it.

Each line is `start + gap · weight / Σ weights`, where a pool's gap is its total less its starts.
That makes the gaps the answer to a linear system.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.linear import FINE, solve_refined
from tieout_transforms.exact.money import NO_BOUND, POOL_LIMIT_MINOR
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.journal_schema import RECEIVED_BY
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import Note, Refused, join_names
from tieout_transforms.reconcile import Reconciled
from tieout_transforms.rounding import Rounded
from tieout_transforms.rounding.remainders import largest_remainders
from tieout_transforms.rounding.solver import OutOfTime, round_by_solver


@dataclass(frozen=True)
class _Arcs:
    """A loop's lines, grouped by the pool that sends them and the pool that receives them."""

    order: Index
    """The lines' positions, arc after arc."""
    offsets: Index
    sender: Index
    receiver: Index
    """For the arc that leaves the loop, the number of pools."""

    def sums(self, per_line: Ints) -> Ints:
        return integers.sums(per_line[self.order], self.offsets)


def close_loop(
    data: PeriodData, settings: Settings, members: Index
) -> tuple[tuple[Reconciled, Rounded], ...]:
    """Reconciles and rounds the pools of one loop.

    The total of each of the `members` must already hold its own cost and what earlier waves charged
    it.
    """
    loop, stacks = PoolBatch.flat(data, members), list(settings.stacks.values())
    codes = data.pools["stack"].array.codes[members]
    parts = [(np.flatnonzero(codes == code), stacks[code]) for code in np.unique(codes)]
    _refuse_unsupported(loop, [stacks[code] for code in codes])
    starts, weights, notes = _starts_and_weights(loop, parts)
    arcs = _group_into_arcs(loop)
    _refuse_without_exit(loop, arcs, weights)

    # Always solving for the same sign makes a refund mirror its charge.
    figures = np.concatenate([np.sign(loop.totals_minor), np.sign(starts)]).astype(np.int64)
    sign = int(figures[np.argmax(figures != 0)]) or 1
    given = loop.totals_minor * sign
    gaps = _solve_gaps(loop, arcs, given, starts * sign, weights)
    amounts = Amounts.of(starts * sign, loop.offsets).shifted(gaps, weights, loop.sums(weights))
    loop.refuse(
        loop.sums(np.abs(amounts.micro)) > POOL_LIMIT_MINOR * MICRO,
        "with what it receives, it comes to more than 10^17 minor units.",
    )
    seconds = max(stack.solver_seconds for _, stack in parts)
    minor = _round_loop(loop, arcs, given, amounts, seconds) * sign
    exact = amounts.recorded() * sign
    return tuple(_results(loop, parts, starts, exact, minor, notes))


def _refuse_unsupported(loop: PoolBatch, stacks: list[Stack]) -> None:
    """Refuses the pools whose stack, bounds or subtotals cannot be used in a loop."""
    low, high = loop.bounds_minor()
    bounded = loop.sums((low > -NO_BOUND) | (high < NO_BOUND)) > 0
    structured = np.isin(loop.chosen, loop.data.structured)
    altered = loop.sums(_marked_up_or_converted(loop)) > 0
    reasons = [
        stack.cannot_loop()
        or ("it has a line that is fixed, or has a `min` or a `max`" if bounded[pool] else None)
        or ("it has an override" if loop.data.has_overrides[loop.chosen[pool]] else None)
        or ("it has subtotals or identities" if structured[pool] else None)
        or ("it marks up or converts a line to one of them" if altered[pool] else None)
        for pool, stack in enumerate(stacks)
    ]
    loop.refuse(
        np.array([reason is not None for reason in reasons]),
        lambda pool: (
            f"it is in a loop with {_other_pools(loop, pool)}, where lines must follow the total "
            f'in proportion, and {reasons[pool]}. Change that, or use method = "step_down".'
        ),
    )


def _marked_up_or_converted(loop: PoolBatch) -> Mask:
    """Returns the lines that a pool of the loop would receive with a mark-up, or in another
    currency."""
    if (group := loop.data.group) is None:
        return np.zeros(len(loop.rows), bool)
    receiver = keys.codes_in(RECEIVED_BY.of(loop.rows), loop.data.names[loop.chosen])
    own, home = group.entity_of(loop.rows), group.entity_of(loop.data.pools, source=True)
    home = home[loop.spread(loop.chosen)]
    marked_up = (own.codes != home.codes) & (loop.spread(loop.terms.markup_ppb) > 0)
    converted = group.currency_of(own).codes != group.currency_of(home).codes
    idle = (numbers.floats(loop.rows["amount"]) == 0) & loop.spread(loop.terms.keeps_zeros)
    return np.asarray((receiver >= 0) & (marked_up | converted) & ~idle)


def _other_pools(loop: PoolBatch, pool: int) -> str:
    return join_names(loop.data.names[np.delete(loop.chosen, pool)].tolist())


def _starts_and_weights(
    loop: PoolBatch, parts: list[tuple[Index, Stack]]
) -> tuple[Ints, Ints, list[Note]]:
    """Returns each line's start and weight.

    Sites after the first find the pool tied, and move nothing.
    """
    starts, weights = integers.narrow(loop.rows["amount_micro"].to_numpy()), list[Ints]()
    rows, notes = [], list[Note]()
    for pools, stack in parts:
        rows.append(integers.run_positions(loop.offsets[pools], loop.sizes[pools]))
        own = PoolBatch.flat(loop.data, loop.chosen[pools])
        found, noted = stack.sites[0].weights_of(own, Amounts.of(starts[rows[-1]], own.offsets))
        weights.append(found)
        notes += noted
    blank = np.zeros(len(starts), np.int64)
    return (
        starts,
        integers.with_values_at(blank, np.concatenate(rows), np.concatenate(weights)),
        notes,
    )


def _group_into_arcs(loop: PoolBatch) -> _Arcs:
    count = len(loop)
    receiver = keys.codes_in(RECEIVED_BY.of(loop.rows), loop.data.names[loop.chosen])
    arc = loop.spread(np.arange(count)) * (count + 1) + np.where(receiver < 0, count, receiver)
    order, offsets, arcs = keys.group_keys(arc)
    return _Arcs(order, offsets, *np.divmod(arcs, count + 1))


def _refuse_without_exit(loop: PoolBatch, arcs: _Arcs, weights: Ints) -> None:
    """Refuses the pools from which no cost can ever leave the loop."""
    count, open_ = len(loop), arcs.sums(weights) > 0
    backwards = scipy.sparse.csr_array(
        (np.ones(open_.sum()), (arcs.receiver[open_], arcs.sender[open_])), (count + 1, count + 1)
    )
    reached = scipy.sparse.csgraph.breadth_first_order(backwards, count, return_predecessors=False)
    shut: Mask = ~np.isin(np.arange(count), reached)
    names = join_names(loop.data.names[loop.chosen[shut]].tolist(), 20)
    loop.refuse(
        shut,
        f"its cost has no way out of the pools {names}, which charge only each other. Give "
        "one of them a line to a unit that is no pool's source.",
    )


def _solve_gaps(
    loop: PoolBatch, arcs: _Arcs, given_minor: Ints, starts: Ints, weights: Ints
) -> Ints:
    """Returns each pool's total less its starts, in millionths."""
    count, inner = len(loop), arcs.receiver < len(loop)
    sender, receiver = arcs.sender[inner], arcs.receiver[inner]
    part, whole = (
        w.astype(object) for w in (arcs.sums(weights)[inner], loop.sums(weights)[sender])
    )

    def inflow(per_arc: Ints) -> Ints:
        return integers.sums_by(per_arc, receiver, count).astype(object)

    known = (
        given_minor.astype(object) * MICRO + inflow(arcs.sums(starts)[inner]) - loop.sums(starts)
    )
    shares = scipy.sparse.csc_array(
        ((part / whole).astype(float), (receiver, sender)), (count, count)
    )
    system = scipy.sparse.eye_array(count, format="csc") - shares
    gaps = solve_refined(system, lambda at: known * FINE + inflow(at[sender] * part // whole) - at)
    if gaps is None:
        fault = (
            "so little leaves its loop that the totals cannot be found. Check the lines that do."
        )
        raise Refused(loop.problem(pool, fault) for pool in range(count))
    # The last digits are noise, which must not decide an exact half.
    return integers.divide_rounding(integers.divide_rounding(gaps, FINE >> 20), 2**20)


def _round_loop(
    loop: PoolBatch, arcs: _Arcs, given_minor: Ints, amounts: Amounts, seconds: float
) -> Ints:
    """Rounds the arcs and the totals so that every pool clears, and then each arc's lines."""
    count, width = len(loop), len(arcs.sender)
    lines = Amounts(
        amounts.micro[arcs.order],
        amounts.rest[arcs.order],
        amounts.denominators[arcs.sender],
        arcs.offsets,
    )
    micro = np.concatenate([lines.recorded_sums(), amounts.recorded_sums()])
    pools, inner = np.arange(count), np.flatnonzero(arcs.receiver < count)
    # A total less the arcs that come in is the pool's own, and less those that go out is nothing.
    rule = np.concatenate([pools, pools + count, arcs.receiver[inner], arcs.sender + count])
    column = np.concatenate([pools + width, pools + width, inner, np.arange(width)])
    signs = np.repeat([1, -1], [2 * count, len(inner) + width])
    sides = np.append(given_minor, np.zeros(count, np.int64))
    matrix = scipy.sparse.csr_array((signs, (rule, column)))
    rules = Rules.of(
        matrix, (sides, sides), np.zeros_like(sides, int), np.array([0, len(micro)]), str
    )
    minor: Ints | None = integers.divide_rounding(micro, MICRO)
    try:
        if minor is None or not rules.met_by(minor).all():
            minor = round_by_solver(micro, rules, seconds)
    except OutOfTime:
        minor = None
    if minor is None:
        fault = f"its loop was not rounded in {seconds:g} s. Raise its stack's `solver_seconds`."
        raise Refused(loop.problem(pool, fault) for pool in range(count))

    floors, remainders = integers.divide(lines.micro, MICRO)
    spare = integers.subtract(minor[:width], integers.sums(floors, arcs.offsets))
    up = largest_remainders(lines, remainders, (remainders != 0) | (lines.rest != 0), spare)
    return integers.with_values_at(floors, arcs.order, floors + up)


def _results(
    loop: PoolBatch,
    parts: list[tuple[Index, Stack]],
    starts: Ints,
    exact: Ints,
    minor: Ints,
    notes: list[Note],
) -> Iterator[tuple[Reconciled, Rounded]]:
    """Yields the loop's pools in the form that pools outside loops have, a batch for each stack."""
    for pools, stack in parts:
        own = PoolBatch.flat(loop.data, loop.chosen[pools])
        rows = integers.run_positions(loop.offsets[pools], loop.sizes[pools])
        model = (exact if stack.sites[0].guarantee == "structural" else starts)[rows]
        effects = [np.zeros(len(rows), np.int64)] * len(stack.sites)
        effects[0] = integers.subtract(exact[rows], model)
        amounts, nothing = Amounts.of(exact[rows], own.offsets), np.zeros(len(own), np.int64)
        batch = Reconciled(own, stack, amounts, model, tuple(effects), nothing - 1, ())
        rounded = Rounded(minor[rows], own.sums(minor[rows]), nothing, nothing, ())
        yield replace(batch, notes=tuple(notes)), rounded
        notes = []
