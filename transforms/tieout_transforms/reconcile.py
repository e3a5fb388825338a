"""Runs each pool of a book through its stack's sites, and then through rounding."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.money import NO_BOUND, POOL_LIMIT_MINOR
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.book import Book
from tieout_transforms.inputs.roles import ALL
from tieout_transforms.problems import Note, Problem, Refused, listed
from tieout_transforms.rounding import Rounded, round_lines
from tieout_transforms.sites.pools import Pools
from tieout_transforms.sites.site import Site

# Arrays of this many rows stay in the processor's cache, and one huge pool slows only its batch.
_BATCH_ROWS = 1 << 16

T = TypeVar("T")


@dataclass(frozen=True)
class Reconciled:
    """Some pools after their sites."""

    pools: Pools
    stack: Stack
    amounts: Amounts
    model_micro: Ints
    """The model's figure for each line: after a structural site, that site's output."""
    effects_micro: tuple[Ints, ...]
    """What each site added to each line."""
    plug_rows: Index
    """The line that takes each pool's plug, or −1."""
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Staged(Generic[T]):
    """What a stage did, and the pools that it refused."""

    done: tuple[T, ...]
    problems: tuple[Problem, ...]


Results = Staged[tuple[Reconciled, Rounded]]


def run_sites(book: Book, settings: Settings, only: Index | None = None) -> Staged[Reconciled]:
    """For all of the book's pools, or `only` for some."""
    problems = list[Problem]()
    chosen = np.arange(len(book.pools)) if only is None else only
    stacks, codes = list(settings.stacks.values()), book.pools["stack"].array.codes[chosen]
    done = (
        _for_those_not_refused(partial(_through_sites, stack=stacks[code]), pools, problems)
        for code in np.unique(codes).tolist()
        for pools in reversed(list(_batches(book, stacks[code], chosen[codes == code])))
    )
    return Staged(tuple(filter(None, done)), tuple(problems))


def run_rounding(reconciled: Staged[Reconciled]) -> Results:
    problems = list(reconciled.problems)
    done = (
        _for_those_not_refused(partial(_rounded, batch), batch.pools, problems)
        for batch in reconciled.done
    )
    return Staged(tuple(filter(None, done)), tuple(problems))


def _for_those_not_refused(
    work: Callable[[Pools], T], pools: Pools, problems: list[Problem]
) -> T | None:
    """Does the work again without the pools that it refuses, whose `problems` it adds."""
    while True:
        try:
            return work(pools)
        except Refused as refusal:
            problems += refusal.problems
            named = {problem.pool for problem in refusal.problems if problem.pool}
            rest = ~keys.among(pools.book.names[pools.chosen], named)
            if rest.all() or not rest.any():
                return None
            pools = pools.only(rest)


def _rounded(batch: Reconciled, pools: Pools) -> tuple[Reconciled, Rounded]:
    """For all of a batch's pools, or some."""
    stack = batch.stack
    batch = batch if pools is batch.pools else _through_sites(pools, stack)
    return batch, round_lines(
        pools,
        batch.amounts,
        method=stack.rounding,
        plug=stack.plug is not None,
        solver_seconds=stack.solver_seconds,
    )


def _batches(book: Book, stack: Stack, chosen: Index) -> Iterator[Pools]:
    if any(site.needs_structure for site in stack.sites):
        yield from (Pools.structured(book, pool) for pool in chosen[:, None])
        return
    structured = np.full(len(chosen), stack.total == "predicted")
    if len(book.structured):
        structured |= _beyond_one_total(book, stack, chosen)
    for make, pools in ((Pools.structured, chosen[structured]), (Pools.flat, chosen[~structured])):
        parts = integers.split(pools, book.lines.sizes[pools], _BATCH_ROWS)
        yield from (make(book, part) for part in parts)


def _beyond_one_total(book: Book, stack: Stack, chosen: Index) -> Mask:
    """Which pools have subtotals or identities that matter.

    A site that ties has no use for a `*` row that only predicts a total that is known anyway.
    """
    predictions = book.predictions.among(chosen)
    low, high = predictions.bounds_minor
    matters = (np.abs(low) != NO_BOUND) | (np.abs(high) != NO_BOUND)
    matters |= any(site.guarantee == "statistical" for site in stack.sites)
    for dimension in book.dimensions:
        matters |= ~keys.has(predictions.rows, dimension, ALL)
    rules = book.subtotals.sizes[chosen] + book.related["identities"].sizes[chosen]
    return np.asarray(rules + integers.sums(matters, predictions.offsets) > 0)


def _applied(site: Site, pools: Pools, amounts: Amounts) -> Amounts:
    try:
        result = site.apply(pools, amounts)
        if len(result.micro) != len(pools.rows):
            raise ValueError("it must return one amount for each row")
    except Refused:
        raise
    except Exception as error:
        names = listed(pools.book.names[pools.chosen].tolist(), 3)
        stack = pools.book.pools["stack"].iloc[pools.chosen[0]]
        raise RuntimeError(
            f"The site {site.site} of the stack {stack} failed on {names}: {error!r}"
        ) from error
    return result


def _through_sites(pools: Pools, stack: Stack) -> Reconciled:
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
            f"unit, {pools.shown(p, 1)}. Choose a step that is."
        ),
    )
    amounts = Amounts.of(integers.narrow(pools.rows["amount_micro"].values), pools.offsets)
    model = before = pools.of_lines(amounts.micro)
    effects, notes = [], list[Note]()
    for site in stack.sites:
        amounts = _applied(site, pools, replace(amounts, notes=()))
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
    plug_rows = stack.plug.targets(pools, before) if stack.plug else np.full(len(pools), -1)
    return Reconciled(pools, stack, amounts, model, tuple(effects), plug_rows, tuple(notes))
