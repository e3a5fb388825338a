"""Runs each pool of a book through its stack's sites, and then through rounding."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.exact.money import NO_BOUND, POOL_LIMIT_MINOR
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.book import Book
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
    done, problems = [], list[Problem]()
    chosen = np.arange(len(book.pools)) if only is None else only
    stacks, codes = list(settings.stacks.items()), book.pools["stack"].array.codes[chosen]
    for code in np.unique(codes).tolist():
        name, stack = stacks[code]
        waiting = list(_batches(book, stack, chosen[codes == code]))
        while waiting:
            pools = waiting.pop()
            try:
                done.append(_through_sites(pools, stack, name))
            except Refused as refusal:
                problems += refusal.problems
                named = {problem.pool for problem in refusal.problems if problem.pool}
                rest = pools.chosen[~keys.among(book.names[pools.chosen], named)]
                if 0 < len(rest) < len(pools):
                    waiting.append(Pools.flat(book, rest))
    return Staged(tuple(done), tuple(problems))


def run_rounding(reconciled: Staged[Reconciled]) -> Results:
    done, problems = [], list(reconciled.problems)
    for batch in reconciled.done:
        stack = batch.stack
        try:
            rounded = round_lines(
                batch.pools,
                batch.amounts,
                method=stack.rounding,
                plug=stack.plug is not None,
                solver_seconds=stack.solver_seconds,
            )
            done.append((batch, rounded))
        except Refused as refusal:
            problems += refusal.problems
    return Staged(tuple(done), tuple(problems))


def _batches(book: Book, stack: Stack, chosen: Index) -> Iterator[Pools]:
    if stack.total == "predicted" or any(site.needs_structure for site in stack.sites):
        alone = np.ones(len(chosen), bool)
    else:
        alone = np.isin(chosen, book.structured)
        alone[alone] = [not _has_one_total(book, stack, pool) for pool in chosen[alone]]
    for pool in chosen[alone].tolist():
        yield Pools.structured(book, pool)
    flat = chosen[~alone]
    cuts = np.flatnonzero(np.diff(np.cumsum(book.lines.sizes[flat]) // _BATCH_ROWS)) + 1
    yield from (Pools.flat(book, part) for part in np.split(flat, cuts) if len(part))


def _has_one_total(book: Book, stack: Stack, pool: int) -> bool:
    """Whether the pool's only `*` row predicts a total that is known anyway.

    A site that ties then has no use for the row, and the pool can take the exact path.
    """
    rows = book.predictions.of(np.array([pool]))
    return bool(
        all(site.guarantee != "statistical" for site in stack.sites)
        and all(keys.starred(rows, dimension).all() for dimension in book.dimensions)
        and not (book.subtotals.sizes[pool] or book.related["identities"].sizes[pool])
        and (rows[["low_minor", "high_minor"]].abs() == NO_BOUND).all(axis=None)
    )


def _applied(site: Site, pools: Pools, amounts: Amounts, stack: str) -> Amounts:
    try:
        result = site.apply(pools, amounts)
        if len(result.micro) != len(pools.rows):
            raise ValueError("it must return one amount for each row")
    except Refused:
        raise
    except Exception as error:
        names = listed(pools.book.names[pools.chosen].tolist(), 3)
        raise RuntimeError(
            f"The site {site.site} of the stack {stack} failed on {names}: {error!r}"
        ) from error
    return result


def _through_sites(pools: Pools, stack: Stack, name: str) -> Reconciled:
    if pools.structure and len(pools.structure.further):
        reason = stack.cannot_hold_identities()
        pools.refuse(
            np.array([reason is not None]),
            lambda _: f"it has subtotals or identities that its stack cannot hold: {reason}",
        )
    pools.refuse(
        pools.terms.step_minor == 0,
        lambda p: (
            f"its stack's `round_to` of {stack.round_to} is not a whole number of its minor "
            f"unit, {pools.shown(p, 1)}. Choose a step that is."
        ),
    )
    amounts = Amounts.of(integers.narrow(pools.rows["amount_micro"].to_numpy()), pools.offsets)
    model = before = amounts.micro[: pools.lines]
    effects, notes = [], list[Note]()
    for site in stack.sites:
        amounts = _applied(site, pools, replace(amounts, notes=()), name)
        notes += amounts.notes
        after = amounts.recorded()[: pools.lines]
        if site.guarantee == "structural":
            model = before = after
        effects.append(integers.subtract(after, before))
        before = after
    gross = pools.sums(np.abs(before))
    pools.refuse(
        gross > POOL_LIMIT_MINOR * MICRO * 10,
        lambda _: (
            "its sites give amounts far beyond the limit of 10^17 minor units. Check the "
            "model's output, the bounds and the identities."
        ),
    )
    plug_rows = stack.plug.targets(pools, before) if stack.plug else np.full(len(pools), -1)
    return Reconciled(pools, stack, amounts, model, tuple(effects), plug_rows, tuple(notes))
