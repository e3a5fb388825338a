"""Which of a book's pools charge which, and so the order in which they can close."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Self

import numpy as np
import scipy

from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Index
from tieout_transforms.inputs.book import Book
from tieout_transforms.journal.schema import RECEIVED_BY


@dataclass(frozen=True)
class Network:
    count: int
    senders: Index
    receivers: Index
    """With `senders`, an arc for each pair of pools of which one may charge the other."""

    @classmethod
    def of(cls, book: Book) -> Self:
        lines, count = book.lines, len(book.pools)
        receiver = keys.codes_in(keys.text(lines.rows, RECEIVED_BY), book.names)
        rows = np.flatnonzero(receiver >= 0)
        sender, (low, high) = lines.pool[rows], lines.bounds_minor
        # A driver or a prediction of zero makes no loop, where no site could move it.
        idle = (numbers.floats(lines.rows["amount"].iloc[rows]) == 0) & book.terms.keeps_zeros[
            sender
        ]
        idle &= (low[rows] <= 0) & (high[rows] >= 0) & ~np.isin(sender, book.structured)
        return cls(count, *np.divmod(np.unique((sender * count + receiver[rows])[~idle]), count))

    @cached_property
    def group(self) -> Index:
        """A number for each pool, which the pools of one loop share."""
        arcs = np.ones(len(self.senders)), (self.senders, self.receivers)
        matrix = scipy.sparse.csr_array(arcs, shape=(self.count, self.count))
        return np.asarray(scipy.sparse.csgraph.connected_components(matrix, connection="strong")[1])

    def waves(self) -> Iterable[list[list[int]]]:
        """Each wave has single pools and whole loops, and is charged by earlier waves alone."""
        members: dict[int, list[int]] = {}
        for pool, group in enumerate(self.group.tolist()):
            members.setdefault(group, []).append(pool)
        sorter = TopologicalSorter(dict.fromkeys(members, ()))
        pairs = zip(
            self.group[self.receivers].tolist(), self.group[self.senders].tolist(), strict=True
        )
        for after, before in set(pairs):
            if after != before:
                sorter.add(after, before)
        sorter.prepare()
        while ready := sorter.get_ready():
            yield sorted(members[group] for group in ready)
            sorter.done(*ready)


def reached(arcs: Iterable[tuple[str, str]], start: Collection[str]) -> set[str]:
    """The pools that one or more arcs lead to from those of `start`."""
    following: dict[str, list[str]] = {}
    for tail, head in arcs:
        following.setdefault(tail, []).append(head)
    found, waiting = set[str](), list(start)
    while waiting:
        new = set(following.pop(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def named_arcs(book: Book) -> list[tuple[str, str]]:
    """Each sender of a book with each of its receivers."""
    network = Network.of(book)
    return list(zip(book.names[network.senders], book.names[network.receivers], strict=True))
