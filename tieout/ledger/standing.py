"""What stands posted for one period: for each pool, its latest posting."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import pandas as pd

from tieout.ledger.details import PostingDetail
from tieout.ledger.entries import Entry
from tieout.ledger.record import Record
from tieout_transforms.exact import keys
from tieout_transforms.journal import schema as journals
from tieout_transforms.problems import Refused

if TYPE_CHECKING:
    from tieout.ledger.store import Ledger

_NOTHING = pd.DataFrame({"pool": [], "posting": []}, dtype="str")


@dataclass(frozen=True)
class Standing:
    ledger: "Ledger"
    period: str
    postings: list[Entry]
    """All of the period's postings, oldest first."""

    @cached_property
    def latest(self) -> pd.Series:
        """By pool, the id of the last posting that booked or reversed it."""
        rows = self._actions.drop_duplicates("pool", keep="last")
        return rows.set_index("pool")["posting"]

    @cached_property
    def pools(self) -> pd.DataFrame:
        """The pools that stand: each one's row of `pools.parquet`, and the id of its `posting`."""
        rows = pd.concat(self._booked.values()) if self._booked else _NOTHING
        live = rows["posting"].to_numpy() == self.latest.reindex(rows["pool"]).to_numpy()
        return rows[live].sort_values("pool", ignore_index=True)

    @cached_property
    def _booked(self) -> dict[str, pd.DataFrame]:
        return self._tables("pools.parquet")

    @property
    def _actions(self) -> pd.DataFrame:
        kinds = (self._tables("reversed.parquet"), self._booked)
        parts = [kind[entry.id] for entry in self.postings for kind in kinds if entry.id in kind]
        return pd.concat([_NOTHING, *(part[list(_NOTHING)] for part in parts)])

    def _tables(self, name: str) -> dict[str, pd.DataFrame]:
        return {
            entry.id: self.ledger.table(entry, name)
            .astype({"pool": "str"})
            .assign(posting=entry.id)
            for entry in self.postings
            if name in entry.files
        }

    @property
    def outstanding(self) -> list[str]:
        """Pools that the period has and that were left for later."""
        return PostingDetail.of(self.postings[-1]).outstanding if self.postings else []

    @property
    def state(self) -> Literal["open", "posted", "partial", "reversed"]:
        if not len(self.pools):
            return "reversed" if self.postings else "open"
        return "partial" if self.outstanding else "posted"

    def sources(self, pools: Collection[str] | None = None) -> list[tuple[Entry, pd.Series]]:
        """The postings that stand, each with the pools that it stands for."""
        live = self.pools if pools is None else self.pools[keys.among(self.pools["pool"], pools)]
        groups = dict(iter(live.groupby("posting")["pool"]))
        return [(entry, groups[entry.id]) for entry in self.postings if entry.id in groups]

    def records(self, pools: Collection[str] | None = None) -> list[Record]:
        """The record of each of `sources`, less what it says of pools that were not asked for, or
        that a later posting has booked or reversed."""
        sequence = self.latest.map({entry.id: entry.sequence for entry in self.postings})
        unasked = [] if pools is None else self.latest.index.difference(list(pools)).tolist()
        found = []
        for entry, _ in self.sources(pools):
            if (record := self.ledger.record(entry)) is None:
                raise Refused(f"The ledger's {entry} has no record. Run `tieout verify`.")
            found.append(record.without([*sequence.index[sequence > entry.sequence], *unasked]))
        return found

    def journal(self, pools: Collection[str] | None = None) -> pd.DataFrame | None:
        """The net journal of all pools or of some, or None if none of them stands. Each row has
        the id of its `posting`."""
        parts = []
        for entry, names in self.sources(pools):
            rows = self.ledger.table(entry, "journal.parquet")
            rows = rows.assign(posting=keys.constant(entry.id, len(rows)))
            standing = keys.among(rows["pool"], names)
            parts.append(rows if standing.all() else rows[standing])
        return journals.in_pool_order(parts) if parts else None
