"""A period's net position in the ledger. A pool's latest posting *stands* until it is reversed."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pandas as pd

from tieout.ledger.details import Position
from tieout.ledger.entries import Entry, History
from tieout.ledger.posting import Posting
from tieout.ledger.record import ClosedPools, Record
from tieout_transforms.cascade.flows import Flows
from tieout_transforms.exact import keys
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.tables import Table
from tieout_transforms.journal_schema import in_pool_order

if TYPE_CHECKING:
    from tieout.ledger.ledger import Ledger


@dataclass(frozen=True)
class Posted:
    """The posted pools' hashes and charges, which is all that preparing a close needs of the
    ledger."""

    pools: pd.DataFrame = field(default_factory=lambda: pd.DataFrame({"pool": []}, dtype="str"))
    """The rows of `Standing.pools`."""
    flows: Flows = field(default_factory=Flows)
    """What they charged other pools."""


@dataclass(frozen=True)
class Standing:
    """The postings that are in force for one period, in one state of the ledger."""

    ledger: "Ledger"
    period: str
    history: History
    just_posted: Posting | None = None
    """A posting that this run has made, with its journal in memory."""

    def at(self, period: str | None) -> Self:
        """Returns another period in the same state of the ledger. None gives an empty one."""
        return replace(self, period=period or "")

    @cached_property
    def postings(self) -> list[Entry]:
        """All of the period's postings, oldest first."""
        return self.history.postings(self.period)

    @cached_property
    def position(self) -> Position:
        return Position.after(self.postings)

    @cached_property
    def latest(self) -> pd.Series:
        """By pool, the id of the last posting that booked or reversed it."""
        touched = [
            pd.Series(each.entry.id, pd.Index(names, dtype="str"), "str")
            for each in self._opened
            for names in (each.reversed_pools, each.pools["pool"])
        ]
        ids = pd.concat(touched) if touched else pd.Series([], pd.Index([], dtype="str"), "str")
        return ids[~ids.index.duplicated(keep="last")]

    @cached_property
    def pools(self) -> pd.DataFrame:
        """The pools that are posted, as `Posting.pools` has them, with the id of their
        `posting`."""
        if not (booked := [rows.assign(posting=each.entry.id) for each, rows in self._live]):
            return pd.DataFrame({"pool": [], "posting": []}, dtype="str")
        return pd.concat(booked).sort_values("pool", ignore_index=True)

    @cached_property
    def posted(self) -> Posted:
        sent = (each.flows.sent_by(pools) for each, pools in self.sources() if each.flows)
        return Posted(self.pools, Flows.joined(sent))

    @cached_property
    def receipts(self) -> Flows:
        """What the posted pools had received when they were posted."""
        sources = self.sources()
        return Flows.joined(each.flows.received_by(pools) for each, pools in sources if each.flows)

    @cached_property
    def _opened(self) -> list[Posting]:
        own = self.just_posted
        return [
            own if own and own.entry.id == e.id else self.ledger.posting(e) for e in self.postings
        ]

    @cached_property
    def _live(self) -> list[tuple[Posting, pd.DataFrame]]:
        """Each posting that books pools, with those that no later one has booked or reversed."""
        found, later = list[tuple[Posting, pd.DataFrame]](), list[pd.Index]()
        for each in reversed(self._opened):
            rows = each.pools
            if each.has_journal:
                stand = rows[~keys.is_in(rows["pool"], keys.union(later))] if later else rows
                found.insert(0, (each, stand))
            later += [pd.Index(rows["pool"]), pd.Index(each.reversed_pools, dtype="str")]
        return found

    def sources(self, pools: Collection[str] | None = None) -> list[tuple[Posting, pd.Series]]:
        """Returns the postings in force, each with those of `pools` that it is in force for."""
        named = [(each, rows["pool"]) for each, rows in self._live]
        if pools is not None:
            named = [(each, names[keys.is_in(names, pools)]) for each, names in named]
        return [(each, names) for each, names in named if len(names)]

    def closes(self, pools: Collection[str] | None = None) -> list[ClosedPools]:
        """Returns the closes in force, each with those of `pools` that it is in force for."""
        return [
            ClosedPools(each.record, each.inputs, each.pools.loc[names.index])
            for each, names in self.sources(pools)
        ]

    def records(self, pools: Collection[str] | None = None) -> list[Record]:
        """Returns the records of the postings in force, cut down to the pools that they are in
        force for."""
        if pools is None and len(self.postings) == 1:
            return [each.record for each, _ in self.sources()]
        sequence = self.latest.map({entry.id: entry.sequence for entry in self.postings})
        unasked = [] if pools is None else self.latest.index.difference(list(pools)).tolist()
        return [
            each.record.without([*sequence.index[sequence > each.entry.sequence], *unasked])
            for each, _ in self.sources(pools)
        ]

    def journal(self, pools: Collection[str] | None = None) -> pd.DataFrame | None:
        """Returns the net journal of all pools or of some, or None if none of them is posted."""
        parts = []
        for posting, names in self.sources(pools):
            if (rows := posting.journal()) is not None:
                standing = keys.is_in(rows["pool"], names)
                parts.append(rows if standing.all() else rows[standing])
        return in_pool_order(parts) if parts else None

    def cells(self, pools: Collection[str] | None = None) -> pd.DataFrame | None:
        """Returns the cells of all pools or of some, or None if none was posted by account."""
        parts = [
            rows[keys.is_in(rows["pool"], names)]
            for posting, names in self.sources(pools)
            if (rows := posting.cells()) is not None
        ]
        return in_pool_order(parts) if parts else None

    def lines(self, pools: Collection[str] | None = None) -> Iterator[tuple[Entry, pd.DataFrame]]:
        """Yields each posting in force, with its lines that have not been reversed."""
        for posting, names in self.sources(pools):
            rows = posting.lines()
            stand = keys.is_in(rows["pool"], names) & ~rows["reversal"].to_numpy()
            yield posting.entry, rows if stand.all() else rows[stand]

    def inputs(self, *roles: str) -> Inputs | None:
        """Returns the rows of some inputs that the standing pools were posted from."""
        kept = [(posting.inputs(*roles).tables, names) for posting, names in self.sources()]
        tables = {
            role: Table.stacked(
                [each[role].of_pools(names) for each, names in kept if role in each]
            )
            for role in roles
            if any(role in each for each, _ in kept)
        }
        return Inputs(self.period, tables) if tables else None
