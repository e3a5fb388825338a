"""The graph of which pools charge which, and the order in which they can close."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Self

import numpy as np
import scipy

from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Index
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.inputs.year_so_far import POSTED_SO_FAR, VALUE_SO_FAR
from tieout_transforms.journal_schema import REASON, RECEIVED_BY


@dataclass(frozen=True)
class Network:
    """The directed graph of charges between pools, which are numbered by position."""

    count: int
    senders: Index
    receivers: Index
    """With `senders`, an arc for each pair of pools of which one may charge the other."""

    @classmethod
    def of(cls, data: PeriodData) -> Self:
        lines, count = data.lines, len(data.pools)
        receiver = keys.codes_in(RECEIVED_BY.of(lines.rows), data.names)
        rows = np.flatnonzero(receiver >= 0)
        sender, (low, high) = lines.pool[rows], lines.bounds_minor
        # A driver or a prediction of zero makes no loop, where no site could move it.
        idle = (numbers.floats(lines.rows["amount"].iloc[rows]) == 0) & data.terms.keeps_zeros[
            sender
        ]
        idle &= (low[rows] <= 0) & (high[rows] >= 0) & ~np.isin(sender, data.structured)
        if REASON in lines.rows:
            idle &= REASON.of(lines.rows)[rows].isna()
        if VALUE_SO_FAR in lines.rows:
            idle &= numbers.floats(VALUE_SO_FAR.of(lines.rows)[rows]) == 0
            idle &= POSTED_SO_FAR.of(lines.rows)[rows] == 0
        return cls(count, *np.divmod(np.unique((sender * count + receiver[rows])[~idle]), count))

    @cached_property
    def group(self) -> Index:
        """A number for each pool, which the pools of one loop share."""
        arcs = np.ones(len(self.senders)), (self.senders, self.receivers)
        matrix = scipy.sparse.csr_array(arcs, shape=(self.count, self.count))
        return np.asarray(scipy.sparse.csgraph.connected_components(matrix, connection="strong")[1])

    def waves(self) -> Iterable[list[list[int]]]:
        """Yields the pools in waves, each of which is charged only by earlier ones.

        A wave is a list of groups, and a group is one pool or one whole loop.
        """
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


def reachable_from(arcs: Iterable[tuple[str, str]], start: Collection[str]) -> set[str]:
    """Returns the pools that can be reached from `start` along one or more arcs."""
    following: dict[str, list[str]] = {}
    for tail, head in arcs:
        following.setdefault(tail, []).append(head)
    found, waiting = set[str](), list(start)
    while waiting:
        new = set(following.pop(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def named_arcs(data: PeriodData) -> list[tuple[str, str]]:
    """Returns each pair of a sender and one of its receivers, by name."""
    network = Network.of(data)
    return list(zip(data.names[network.senders], data.names[network.receivers], strict=True))
