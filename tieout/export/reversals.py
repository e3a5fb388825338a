"""Which posting each reversal takes back."""

from dataclasses import dataclass, field, replace

from tieout.export.outgoing import Outgoing
from tieout.export.register import OwnBooks
from tieout.ledger.entries import Entry, History
from tieout.ledger.ledger import Ledger


@dataclass(frozen=True)
class Links:
    """One posting's links to the others of its period, by pool."""

    reverses: dict[str, Entry] = field(default_factory=dict)
    reversed_by: dict[str, Entry] = field(default_factory=dict)
    books: set[OwnBooks] = field(default_factory=set)
    """Those that its new lines and its reversals are in."""


def links_of(ledger: Ledger, history: History, booked_in: str) -> dict[str, Links]:
    """By id, the links of the postings that are booked in a period."""
    links: dict[str, Links] = {}
    for period in {entry.period for entry in history.booked_in(booked_in)}:
        standing: dict[str, tuple[Entry, str]] = {}
        has_entities = False
        for entry in history.postings(period):
            own, posting = Links(), ledger.posting(entry)
            links[entry.id] = own
            for pool in posting.reversed_pools:
                own.reverses[pool], currency = standing.pop(pool)
                own.books.add(OwnBooks(currency))
                links[own.reverses[pool].id].reversed_by[pool] = entry
            pools = posting.pools[["pool", "currency"]]
            standing |= {pool: (entry, code) for pool, code in pools.to_numpy().tolist()}
            own.books.update(map(OwnBooks, pools["currency"].unique()))
            has_entities |= posting.has_journal and bool(posting.record.settings.get("entities"))
            if has_entities and own.books and entry.booked_in == booked_in:
                # Only the lines say which entities a pool charges.
                links[entry.id] = replace(own, books=set(Outgoing.of(posting).books))
    return {entry.id: links[entry.id] for entry in history.booked_in(booked_in)}
