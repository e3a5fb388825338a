"""Which posting each reversal takes back."""

from dataclasses import dataclass, field

from tieout.ledger.entries import Entry, History
from tieout.ledger.store import Ledger


@dataclass(frozen=True)
class Links:
    """One posting's links to the others of its period, by pool."""

    reverses: dict[str, Entry] = field(default_factory=dict)
    reversed_by: dict[str, Entry] = field(default_factory=dict)
    currencies: set[str] = field(default_factory=set)
    """Of its new lines and its reversals."""


def links_of(ledger: Ledger, history: History, booked_in: str) -> dict[str, Links]:
    """By id, the links of the postings that are booked in a period."""
    links: dict[str, Links] = {}
    for period in {entry.period for entry in history.postings() if entry.booked_in == booked_in}:
        standing: dict[str, tuple[Entry, str]] = {}
        for entry in history.postings(period):
            own, posting = Links(), ledger.posting(entry)
            links[entry.id] = own
            for pool in posting.taken_back:
                own.reverses[pool], currency = standing.pop(pool)
                own.currencies.add(currency)
                links[own.reverses[pool].id].reversed_by[pool] = entry
            pools = posting.pools[["pool", "currency"]]
            standing |= {pool: (entry, code) for pool, code in pools.itertuples(index=False)}
            own.currencies.update(pools["currency"].unique())
    return {e.id: links[e.id] for e in history.postings() if e.booked_in == booked_in}
