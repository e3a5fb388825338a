"""Splits a charge by the pools whose own cost it was.

Whatever a pool charges is made up as its total is: of its own cost and of each sender's charge, in
proportion. Followed back, the amounts that passed through the pools answer one linear system.
Each proportion is within one pool, so currencies cancel. A mark-up is no pool's cost, and goes no
further back.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import scipy

from tieout_transforms.cascade.flows import Flows
from tieout_transforms.exact import integers
from tieout_transforms.exact.integers import Index, Ints, Mask
from tieout_transforms.exact.linear import FINE, solve_refined

_KEPT = 2**30
"""Amounts are ranked in these parts of a minor unit, so that the last digits decide no tie."""
_SINGULAR = 1e-13


@dataclass(frozen=True)
class Origin:
    pool: str
    amount_minor: int
    through: str | None
    """The next pool on its shortest way to the line. None for the line's own pool."""
    traced: bool
    """False where credits cancel a pool's total, or a loop's, so that it has no proportions to go
    by. All that passed through it is then put down to it, and not only its own cost."""
    markup: bool = False
    """Whether this is the mark-up on the pool's charges, and not its cost."""


def origins(
    pool: str,
    amount_minor: int,
    flows: Flows,
    totals: Mapping[str, int],
    markups: Mapping[tuple[str, str], Fraction] | None = None,
) -> list[Origin]:
    """Splits an amount among the pools in which its cost originated, the largest part first.

    `totals` are the pools' own costs with what they received, and `markups` the share of each flow
    that is mark-up.
    """
    through = _upstream(pool, flows)
    names = sorted(through)
    place = {name: at for at, name in enumerate(names)}
    marked = {
        pair: share for pair, share in (markups or {}).items() if pair in flows and pair[1] in place
    }
    arcs = [
        (place[by], place[to], minor * (1 - marked.get((by, to), 0)))
        for (by, to), minor in flows.items()
        if to in place
    ]
    # Each pool's mark-up is one more source, after the pools, that has received nothing.
    earners = {by: len(names) + at for at, by in enumerate(sorted({by for by, _ in marked}))}
    arcs += [(earners[by], place[to], flows[by, to] * share) for (by, to), share in marked.items()]
    sources = [(name, through[name], False) for name in names]
    sources += [(by, next(to for to in through if (by, to) in marked), True) for by in earners]
    sender, receiver = (np.array([arc[side] for arc in arcs], np.int64) for side in (0, 1))
    whole = np.array([totals.get(name, 0) for name in names] + [1] * len(earners), object)
    network = _Receipts(sender, receiver, np.array([arc[2] for arc in arcs], object), whole)

    # Always solving for the same sign makes a refund mirror its charge.
    sign, start = -1 if amount_minor < 0 else 1, np.zeros(len(sources), object)
    start[place[pool]] = abs(amount_minor) * FINE
    stops = np.asarray(whole == 0)
    stops |= network.without(stops).in_cancelling_loops()
    parts = network.without(stops).kept(start)
    if parts is None:
        parts, stops = start, np.ones(len(sources), bool)
    minor = _rounded(parts, abs(amount_minor))
    found = [
        Origin(name, sign * part, following, not (stop and part), markup)
        for (name, following, markup), part, stop in zip(
            sources, minor, stops.tolist(), strict=True
        )
    ]
    return sorted(found, key=lambda each: -abs(each.amount_minor))


def _upstream(pool: str, flows: Flows) -> dict[str, str | None]:
    """Returns each pool whose charges reach `pool`, with the next one on its shortest way there."""
    senders: dict[str, list[str]] = {}
    for sender, receiver in sorted(flows):
        senders.setdefault(receiver, []).append(sender)
    through: dict[str, str | None] = {pool: None}
    waiting = [pool]
    for receiver in waiting:
        new = [sender for sender in senders.get(receiver, ()) if sender not in through]
        through |= dict.fromkeys(new, receiver)
        waiting += new
    return through


@dataclass(frozen=True)
class _Receipts:
    sender: Index
    receiver: Index
    minor: Ints
    """Fractions, where a flow is split into cost and mark-up."""
    totals: Ints

    def without(self, stops: Mask) -> "_Receipts":
        """Returns the network in which nothing is traced back from the pools in `stops`."""
        kept = ~stops[self.receiver]
        return _Receipts(self.sender[kept], self.receiver[kept], self.minor[kept], self.totals)

    def _system(self) -> scipy.sparse.csc_array:
        count, shares = len(self.totals), (self.minor / self.totals[self.receiver]).astype(float)
        back = scipy.sparse.csc_array((shares, (self.sender, self.receiver)), (count, count))
        return scipy.sparse.eye_array(count, format="csc") - back

    def in_cancelling_loops(self) -> Mask:
        """Returns the pools of each loop whose system has no one answer, as when its costs sum to
        zero."""
        system = self._system()
        group = scipy.sparse.csgraph.connected_components(system, connection="strong")[1]
        found = np.zeros(len(group), bool)
        for loop in np.flatnonzero(np.bincount(group) > 1):
            members = np.flatnonzero(group == loop)
            try:
                pivots = scipy.sparse.linalg.splu(system[members][:, members]).U.diagonal()
                found[members] = np.abs(pivots).min() < _SINGULAR
            except RuntimeError:
                found[members] = True
        return found

    def kept(self, start: Ints) -> Ints | None:
        """Returns what each pool does not hand back to its senders.

        None if that cannot be found.
        """

        def handed_back(passed: Ints, by: Index) -> Ints:
            back = passed[self.receiver] * self.minor // self.totals[self.receiver]
            return integers.sums_by(back, by, len(start))

        passed = solve_refined(self._system(), lambda at: start + handed_back(at, self.sender) - at)
        return None if passed is None else passed - handed_back(passed, self.receiver)


def _rounded(parts: Ints, amount_minor: int) -> list[int]:
    """Rounds the parts by largest remainder.

    Equal remainders go in the order of the pools' names.
    """
    coarse = integers.divide_rounding(parts, FINE // _KEPT).tolist()
    minor = [part // _KEPT for part in coarse]
    order = sorted(range(len(minor)), key=lambda at: -(coarse[at] % _KEPT))
    for at in order[: amount_minor - sum(minor)]:
        minor[at] += 1
    return minor
