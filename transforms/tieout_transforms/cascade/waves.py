"""Closes a cascade's pools in order, each on its own cost and the cents that it received."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tieout_transforms.cascade.flows import Flows
from tieout_transforms.cascade.loops import close_loop
from tieout_transforms.cascade.order import Network
from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Index
from tieout_transforms.exact.money import NO_BOUND, POOL_LIMIT_MINOR
from tieout_transforms.inputs.book import Book
from tieout_transforms.journal.entities import crossing
from tieout_transforms.journal.schema import RECEIVED_BY
from tieout_transforms.problems import Problem, Refused, listed
from tieout_transforms.reconcile import Reconciled, Results, Staged, run_rounding, run_sites
from tieout_transforms.rounding import Rounded

Receipts = Mapping[str, int]
"""What one pool received, by sender."""
Settles = Callable[[Sequence[int], Sequence[Receipts]], bool]
"""Whether a pool or a loop stands posted as it is, given what it received from earlier waves."""


@dataclass(frozen=True)
class Cascaded:
    book: Book
    """With each pool's whole total."""
    results: Results
    flows: Flows


def run_cascade(book: Book, settings: Settings, posted: Flows, settles: Settles) -> Cascaded:
    """`posted` gives the charges of the pools that are settled, and of any outside the book."""
    run = _Run(book, settings, posted)
    for wave in run.network.waves():
        run.close([group for group in wave if run.is_to_do(group, settles)])
    return Cascaded(run.book, Staged(tuple(run.done), tuple(run.problems)), run.flows)


def with_receipts(book: Book, flows: Flows) -> Book:
    """The book, with all that its pools receive of `flows` added to their own costs."""
    received = defaultdict[str, int](int)
    for (_, receiver), minor in flows.items():
        received[receiver] += minor
    return _with_totals(book, np.arange(len(book.pools)), [received[name] for name in book.names])


def _with_totals(book: Book, pools: Index, received: Sequence[int]) -> Book:
    totals = book.terms.total_minor.copy()
    whole = integers.add(book.terms.own_minor[pools], integers.narrow(received))
    totals[pools] = np.clip(whole, -NO_BOUND, NO_BOUND)
    return replace(book, terms=replace(book.terms, total_minor=totals))


class _Run:
    def __init__(self, book: Book, settings: Settings, posted: Flows) -> None:
        self.network = Network.of(book)
        in_loop = np.bincount(self.network.group)[self.network.group] > 1
        self.book = replace(book, terms=replace(book.terms, in_loop=in_loop))
        self.done: list[tuple[Reconciled, Rounded]] = []
        self.problems: list[Problem] = []
        self.flows = Flows()
        self._settings, self._names = settings, book.names.tolist()
        receivers = keys.text(book.lines.rows, RECEIVED_BY)
        self._receiver, self._receivers = receivers.codes, receivers.categories.tolist()
        self._receipts = defaultdict[str, dict[str, int]](dict)
        self._posted = defaultdict[str, Flows](Flows)
        self._refused = set[str]()
        self._senders = defaultdict[int, list[str]](list)
        for sender, receiver in zip(
            self.network.senders.tolist(), self.network.receivers.tolist(), strict=True
        ):
            self._senders[receiver].append(self._names[sender])
        for pair, minor in posted.items():
            self._posted[pair[0]][pair] = minor
        self._charge(posted.sent_by(self._names, kept=False))

    def is_to_do(self, group: list[int], settles: Settles) -> bool:
        """Deals with a pool or a loop that is settled, or that cannot be closed."""
        names = [self._names[pool] for pool in group]
        if self._refused and (lacking := self._refused_senders(group)):
            self._refuse(group, f"it waits for what {listed(lacking)} would charge it.")
        elif settles(group, [self._receipts[name] for name in names]):
            self._charge(Flows.joined(self._posted[name] for name in names))
        elif unchosen := [p for p in group if self._names[p] in self.book.inputs.needed]:
            self._refuse(
                unchosen,
                "a chosen pool needs what it charges, and it has changed since it was posted. "
                "Choose it too, and restate them together.",
            )
            others = [pool for pool in group if pool not in unchosen]
            self._refuse(others, "it is in a loop, which posts and restates as one.")
        else:
            return True
        return False

    def close(self, wave: list[list[int]]) -> None:
        if not wave:
            return
        pools = np.array(sorted(pool for group in wave for pool in group))
        self._add_receipts(pools)
        single = self._fit(pools[~self.book.terms.in_loop[pools]])
        self._keep(run_rounding(run_sites(self.book, self._settings, single)))
        for loop in (np.array(group) for group in wave if len(group) > 1):
            try:
                self._keep(Staged(close_loop(self.book, self._settings, loop), ()))
                self._add_receipts(loop)
            except Refused as refusal:
                self._keep(Staged((), refusal.problems))
                others = [p for p in loop.tolist() if self._names[p] not in self._refused]
                self._refuse(others, "it is in a loop with a pool that is refused.")

    def _fit(self, pools: Index) -> Index:
        """Refuses the pools that cannot pass on what they received, and gives the others."""
        book = self.book
        totals = book.terms.total_minor[pools]
        bare, large = (book.lines.sizes[pools] == 0) & (totals != 0), abs(totals) > POOL_LIMIT_MINOR
        for pool in pools[bare].tolist():
            self._refuse(
                [pool],
                f"it receives {book.shown(pool, book.terms.total_minor[pool])}, and has no lines "
                "to pass that on to. Give it lines or a driver, or set receives = false for it.",
            )
        self._refuse(pools[large & ~bare].tolist(), "it receives more than 10^17 minor units.")
        return np.asarray(pools[~bare & ~large])

    def _add_receipts(self, pools: Index) -> None:
        received = [sum(self._receipts[self._names[pool]].values()) for pool in pools.tolist()]
        self.book = _with_totals(self.book, pools, received)

    def _keep(self, results: Results) -> None:
        self.done += results.done
        self.problems += results.problems
        self._refused |= {problem.pool for problem in results.problems if problem.pool}
        for batch, rounded in results.done:
            self._charge(Flows(self._sent(batch, rounded)))

    def _sent(self, batch: Reconciled, rounded: Rounded) -> Iterator[tuple[tuple[str, str], int]]:
        """A pool receives what its own books are charged."""
        book, pools, plugged = self.book, batch.pools, np.flatnonzero(rounded.plugs_minor)
        plugged = plugged[batch.plug_rows[plugged] >= 0]
        line = np.append(np.arange(len(pools.lines.rows)), batch.plug_rows[plugged])
        minor = np.append(rounded.lines_minor, rounded.plugs_minor[plugged])
        sender = np.repeat(pools.chosen, pools.lines.sizes)[line]
        receiver = self._receiver[book.lines.positions(pools.chosen)[line]]
        rows, width = np.flatnonzero(receiver >= 0), len(self._receivers)
        if book.group and len(rows):
            left = crossing(
                book, book.group, sender, book.group.entity_of(pools.lines.rows).codes[line], minor
            )
            minor = integers.placed(minor, left.rows, left.local_minor)
        order, offsets, arcs = keys.grouped(sender[rows] * width + receiver[rows])
        sums = integers.sums(minor[rows[order]], offsets)
        for arc, total in zip(arcs.tolist(), sums.tolist(), strict=True):
            if total:
                yield (self._names[arc // width], self._receivers[arc % width]), total

    def _charge(self, flows: Flows) -> None:
        self.flows |= flows
        for (sender, receiver), minor in flows.items():
            self._receipts[receiver][sender] = minor

    def _refused_senders(self, group: list[int]) -> list[str]:
        return sorted(self._refused.intersection(s for pool in group for s in self._senders[pool]))

    def _refuse(self, pools: Sequence[int], reason: str) -> None:
        self._keep(Staged((), tuple(self.book.problem(pool, reason) for pool in pools)))
