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
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.journal.intercompany import intercompany_charges
from tieout_transforms.journal_schema import RECEIVED_BY
from tieout_transforms.problems import Problem, Refused, join_names
from tieout_transforms.reconcile import (
    Reconciled,
    RoundedBatches,
    StageResult,
    run_rounding,
    run_sites,
)
from tieout_transforms.rounding import Rounded

Receipts = Mapping[str, int]
"""What one pool received, by sender."""
IsSettled = Callable[[Sequence[int], Sequence[Receipts]], bool]
"""Tells whether a pool or a loop is already posted unchanged, given what it has received."""


@dataclass(frozen=True)
class CascadeResult:
    """The outcome of a cascade: each pool's whole total, its rounded lines and the charges."""

    data: PeriodData
    """With each pool's whole total."""
    results: RoundedBatches
    flows: Flows


def run_cascade(
    data: PeriodData, settings: Settings, posted: Flows, settles: IsSettled
) -> CascadeResult:
    """Closes the pools wave by wave.

    `posted` holds the charges of the pools that are already posted, including any that this run
    leaves out.
    """
    run = _CascadeRun(data, settings, posted)
    for wave in run.network.waves():
        run.close([group for group in wave if run.needs_closing(group, settles)])
    return CascadeResult(run.data, StageResult(tuple(run.done), tuple(run.problems)), run.flows)


def with_receipts(data: PeriodData, flows: Flows) -> PeriodData:
    """Returns the period's data with each pool's receipts added to its own cost."""
    received = defaultdict[str, int](int)
    for (_, receiver), minor in flows.items():
        received[receiver] += minor
    return _with_totals(data, np.arange(len(data.pools)), [received[name] for name in data.names])


def _with_totals(data: PeriodData, pools: Index, received: Sequence[int]) -> PeriodData:
    totals = data.terms.total_minor.copy()
    whole = integers.add(data.terms.own_minor[pools], integers.narrow(received))
    totals[pools] = np.clip(whole, -NO_BOUND, NO_BOUND)
    return replace(data, terms=replace(data.terms, total_minor=totals))


class _CascadeRun:
    """The state of a cascade while its waves are closed."""

    def __init__(self, data: PeriodData, settings: Settings, posted: Flows) -> None:
        self.network = Network.of(data)
        in_loop = np.bincount(self.network.group)[self.network.group] > 1
        self.data = replace(data, terms=replace(data.terms, in_loop=in_loop))
        self.done: list[tuple[Reconciled, Rounded]] = []
        self.problems: list[Problem] = []
        self.flows = Flows()
        self._settings, self._names = settings, data.names.tolist()
        receivers = RECEIVED_BY.of(data.lines.rows)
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

    def needs_closing(self, group: list[int], settles: IsSettled) -> bool:
        """Returns whether a pool or a loop must be closed now.

        If not, it is refused, or its posted charges are passed on.
        """
        names = [self._names[pool] for pool in group]
        if self._refused and (lacking := self._refused_senders(group)):
            self._refuse(group, f"it waits for what {join_names(lacking)} would charge it.")
        elif settles(group, [self._receipts[name] for name in names]):
            self._charge(Flows.joined(self._posted[name] for name in names))
        elif unchosen := [p for p in group if self._names[p] in self.data.inputs.needed]:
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
        single = self._without_unfit(pools[~self.data.terms.in_loop[pools]])
        self._keep(run_rounding(run_sites(self.data, self._settings, single)))
        for loop in (np.array(group) for group in wave if len(group) > 1):
            try:
                self._keep(StageResult(close_loop(self.data, self._settings, loop), ()))
                self._add_receipts(loop)
            except Refused as refusal:
                self._keep(StageResult((), refusal.problems))
                others = [p for p in loop.tolist() if self._names[p] not in self._refused]
                self._refuse(others, "it is in a loop with a pool that is refused.")

    def _without_unfit(self, pools: Index) -> Index:
        """Refuses the pools that cannot pass on what they received, and returns the others."""
        data = self.data
        totals = data.terms.total_minor[pools]
        bare = (data.lines.sizes[pools] == 0) & (totals != 0) & ~data.terms.has_price[pools]
        large = abs(totals) > POOL_LIMIT_MINOR
        for pool in pools[bare].tolist():
            self._refuse(
                [pool],
                f"it receives {data.format_minor(pool, data.terms.total_minor[pool])}, and has no "
                "lines to pass that on to. Give it lines or a driver, or set receives = false for "
                "it.",
            )
        self._refuse(pools[large & ~bare].tolist(), "it receives more than 10^17 minor units.")
        return np.asarray(pools[~bare & ~large])

    def _add_receipts(self, pools: Index) -> None:
        received = [sum(self._receipts[self._names[pool]].values()) for pool in pools.tolist()]
        self.data = _with_totals(self.data, pools, received)

    def _keep(self, results: RoundedBatches) -> None:
        self.done += results.done
        self.problems += results.problems
        self._refused |= {problem.pool for problem in results.problems if problem.pool}
        for batch, rounded in results.done:
            self._charge(Flows(self._sent(batch, rounded)))

    def _sent(self, batch: Reconciled, rounded: Rounded) -> Iterator[tuple[tuple[str, str], int]]:
        """Yields what each sender charged each receiver, in the currency of the receiver's
        entity."""
        data, pools, plugged = self.data, batch.pools, np.flatnonzero(rounded.plugs_minor)
        plugged = plugged[batch.plug_rows[plugged] >= 0]
        line = np.append(np.arange(len(pools.lines.rows)), batch.plug_rows[plugged])
        minor = np.append(rounded.lines_minor, rounded.plugs_minor[plugged])
        sender = np.repeat(pools.chosen, pools.lines.sizes)[line]
        receiver = self._receiver[data.lines.positions(pools.chosen)[line]]
        rows, width = np.flatnonzero(receiver >= 0), len(self._receivers)
        if data.group and len(rows):
            left = intercompany_charges(
                data, data.group, sender, data.group.entity_of(pools.lines.rows).codes[line], minor
            )
            minor = integers.with_values_at(minor, left.rows, left.local_minor)
        order, offsets, arcs = keys.group_keys(sender[rows] * width + receiver[rows])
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
        self._keep(StageResult((), tuple(self.data.problem(pool, reason) for pool in pools)))
