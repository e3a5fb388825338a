"""Runs each pool through its stack's sites, and then through rounding."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.keys import ALL
from tieout_transforms.exact.money import NO_BOUND, POOL_LIMIT_MINOR
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.journal_schema import OVERRIDE, REASON, TRUE_UP
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import Note, Problem, Refused, join_names
from tieout_transforms.rounding import Rounded, round_lines
from tieout_transforms.sites.site import Site
from tieout_transforms.steps.overrides import with_overrides
from tieout_transforms.steps.prices import at_price, round_priced
from tieout_transforms.steps.true_ups import round_trued_up, trued_up

# Arrays of this many rows stay in the processor's cache, and one huge pool slows only its batch.
_BATCH_ROWS = 1 << 16

T = TypeVar("T")


@dataclass(frozen=True)
class Reconciled:
    """A batch of pools after their sites have run, and before rounding."""

    pools: PoolBatch
    stack: Stack
    amounts: Amounts
    model_micro: Ints
    """The model's figure for each line: after a structural site, that site's output."""
    effects_micro: tuple[Ints, ...]
    """What each site added to each line."""
    plug_rows: Index
    """The line that takes each pool's plug, or −1."""
    notes: tuple[Note, ...]
    steps_micro: Mapping[str, Ints] = field(default_factory=dict)
    """What overrides or a true-up then added to each line, by the journal's column."""
    own_recoveries_minor: Ints | None = None
    """Under a price, what this period's own charges leave of each pool."""


@dataclass(frozen=True)
class StageResult(Generic[T]):
    """The batches that a stage completed, and the problems of the pools that it refused."""

    done: tuple[T, ...]
    problems: tuple[Problem, ...]


RoundedBatches = StageResult[tuple[Reconciled, Rounded]]


def run_sites(
    data: PeriodData, settings: Settings, only: Index | None = None
) -> StageResult[Reconciled]:
    """Runs the sites on every pool, or `only` on those at some positions."""
    problems = list[Problem]()
    chosen = np.arange(len(data.pools)) if only is None else only
    stacks, codes = list(settings.stacks.values()), data.pools["stack"].array.codes[chosen]
    done = (
        _skipping_refused(partial(_run_stack, stack=stacks[code]), pools, problems)
        for code in np.unique(codes).tolist()
        for pools in reversed(list(_batches(data, stacks[code], chosen[codes == code])))
    )
    return StageResult(tuple(filter(None, done)), tuple(problems))


def run_rounding(reconciled: StageResult[Reconciled]) -> RoundedBatches:
    """Rounds each reconciled batch to whole minor units."""
    problems = list(reconciled.problems)
    done = (
        _skipping_refused(partial(_round_batch, batch), batch.pools, problems)
        for batch in reconciled.done
    )
    return StageResult(tuple(filter(None, done)), tuple(problems))


def _skipping_refused(
    work: Callable[[PoolBatch], T], pools: PoolBatch, problems: list[Problem]
) -> T | None:
    """Calls `work`, and again without any pools that it refuses.

    Their problems are added to `problems`.
    """
    while True:
        try:
            return work(pools)
        except Refused as refusal:
            problems += refusal.problems
            named = {problem.pool for problem in refusal.problems if problem.pool}
            rest = ~keys.is_in(pools.data.names[pools.chosen], named)
            if rest.all() or not rest.any():
                return None
            pools = pools.only(rest)


def _round_batch(batch: Reconciled, pools: PoolBatch) -> tuple[Reconciled, Rounded]:
    """Rounds `pools`, which are all or some of a batch's."""
    stack = batch.stack
    batch = batch if pools is batch.pools else _run_stack(pools, stack)
    if TRUE_UP in batch.steps_micro:
        return batch, round_trued_up(pools, batch.amounts)
    if stack.price is not None:
        return batch, round_priced(pools, batch.amounts)
    return batch, round_lines(
        pools,
        batch.amounts,
        method=stack.rounding,
        plug=stack.plug is not None,
        solver_seconds=stack.solver_seconds,
    )


def _batches(data: PeriodData, stack: Stack, chosen: Index) -> Iterator[PoolBatch]:
    """Yields the chosen pools in batches, keeping apart those that need a structure or a step."""
    if any(site.needs_structure for site in stack.sites):
        yield from (PoolBatch.structured(data, pool) for pool in chosen[:, None])
        return
    structured = np.full(len(chosen), stack.total == "predicted")
    if len(data.structured):
        structured |= _needs_structure(data, stack, chosen)
    has_step = (data.has_overrides | data.terms.trues_up)[chosen]
    for make, pools in (
        (PoolBatch.structured, chosen[structured]),
        (PoolBatch.flat, chosen[~structured & has_step]),
        (PoolBatch.flat, chosen[~structured & ~has_step]),
    ):
        parts = integers.split(pools, data.lines.sizes[pools], _BATCH_ROWS)
        yield from (make(data, part) for part in parts)


def _needs_structure(data: PeriodData, stack: Stack, chosen: Index) -> Mask:
    """Returns which pools have subtotals or identities that affect the result.

    A `*` row that only predicts a known total does not, unless the stack has a penalty.
    """
    predictions = data.predictions.among(chosen)
    low, high = predictions.bounds_minor
    matters = (np.abs(low) != NO_BOUND) | (np.abs(high) != NO_BOUND)
    matters |= any(site.guarantee == "statistical" for site in stack.sites)
    for dimension in data.dimensions:
        matters |= ~keys.has(predictions.rows, dimension, ALL)
    rules = data.subtotals.sizes[chosen] + data.related["identities"].sizes[chosen]
    return np.asarray(rules + integers.sums(matters, predictions.offsets) > 0)


def _apply_site(site: Site, pools: PoolBatch, amounts: Amounts) -> Amounts:
    try:
        result = site.apply(pools, amounts)
        if len(result.micro) != len(pools.rows):
            raise ValueError("it must return one amount for each row")
    except Refused:
        raise
    except Exception as error:
        names = join_names(pools.data.names[pools.chosen].tolist(), 3)
        stack = pools.data.pools["stack"].iloc[pools.chosen[0]]
        raise RuntimeError(
            f"The site {site.site} of the stack {stack} failed on {names}: {error!r}"
        ) from error
    return result


def _run_stack(pools: PoolBatch, stack: Stack) -> Reconciled:
    if pools.structure and (reason := stack.cannot_hold_identities()):
        further = pools.structure.further
        pools.refuse(
            further.pools_with(np.arange(len(further))),
            f"it has subtotals or identities that its stack cannot hold: {reason}",
        )
    pools.refuse(
        pools.terms.step_minor == 0,
        lambda p: (
            f"its stack's `round_to` of {stack.round_to} is not a whole number of its minor "
            f"unit, {pools.format_minor(p, 1)}. Choose a step that is."
        ),
    )
    overridden = pools.data.has_overrides[pools.chosen]
    if overridden.any():
        reason = stack.cannot_override(has_structure=pools.structure is not None)
        pools.refuse(
            overridden & (reason is not None),
            f"it has an override, and {reason}. Remove one of the two.",
        )
    amounts = Amounts.of(integers.narrow(pools.rows["amount_micro"].values), pools.offsets)
    model = before = pools.of_lines(amounts.micro)
    effects, notes = [], list[Note]()
    for site in stack.sites:
        if stack.price is None:
            amounts = _apply_site(site, pools, replace(amounts, notes=()))
        else:
            site.weights_of(pools, amounts)  # which refuses a negative value
            amounts = at_price(pools, stack.price)
        notes += amounts.notes
        after = pools.of_lines(amounts.recorded())
        if site.guarantee == "structural":
            model = before = after
        effects.append(integers.subtract(after, before))
        before = after
    gross = pools.sums(np.abs(before))
    pools.refuse(
        gross > POOL_LIMIT_MINOR * MICRO * 10,
        "its sites give amounts far beyond the limit of 10^17 minor units. Check the "
        "model's output, the bounds and the identities.",
    )

    steps: dict[str, Ints] = {}
    recoveries = None if stack.price is None else round_priced(pools, amounts).recoveries_minor
    if overridden.any():
        amounts = with_overrides(pools, amounts)
        steps[OVERRIDE] = integers.subtract(amounts.recorded(), before)
        before = np.where(REASON.of(pools.rows).isna(), amounts.recorded(), 0)  # it takes no plug
    elif pools.terms.trues_up.any():
        amounts = trued_up(pools)
        steps[TRUE_UP] = integers.subtract(amounts.recorded(), before)
    plug_rows = stack.plug.targets(pools, before) if stack.plug else np.full(len(pools), -1)
    return Reconciled(
        pools, stack, amounts, model, tuple(effects), plug_rows, tuple(notes), steps, recoveries
    )
