"""Links each reversal to the posting that it reverses."""

from dataclasses import dataclass, field, replace

from tieout.export.export_lines import ExportLines
from tieout.export.register import EntityCurrency
from tieout.ledger.entries import Entry, History
from tieout.ledger.ledger import Ledger


@dataclass(frozen=True)
class ReversalLinks:
    """By pool, the postings that one posting reverses and those that reverse it."""

    reverses: dict[str, Entry] = field(default_factory=dict)
    reversed_by: dict[str, Entry] = field(default_factory=dict)
    entity_currencies: set[EntityCurrency] = field(default_factory=set)
    """The entities and currencies of its new lines and its reversals."""


def reversal_links(ledger: Ledger, history: History, booked_in: str) -> dict[str, ReversalLinks]:
    """Returns the links of each posting that is booked in a period, keyed by its id."""
    links: dict[str, ReversalLinks] = {}
    for period in {entry.period for entry in history.booked_in(booked_in)}:
        standing: dict[str, tuple[Entry, str]] = {}
        has_entities = False
        for entry in history.postings(period):
            own, posting = ReversalLinks(), ledger.posting(entry)
            links[entry.id] = own
            for pool in posting.reversed_pools:
                own.reverses[pool], currency = standing.pop(pool)
                own.entity_currencies.add(EntityCurrency(currency))
                links[own.reverses[pool].id].reversed_by[pool] = entry
            pools = posting.pools[["pool", "currency"]]
            standing |= {pool: (entry, code) for pool, code in pools.to_numpy().tolist()}
            own.entity_currencies.update(map(EntityCurrency, pools["currency"].unique()))
            has_entities |= posting.has_journal and bool(posting.record.settings.get("entities"))
            if has_entities and own.entity_currencies and entry.booked_in == booked_in:
                # Only the lines say which entities a pool charges.
                links[entry.id] = replace(
                    own, entity_currencies=set(ExportLines.of(posting).entity_currencies)
                )
    return {entry.id: links[entry.id] for entry in history.booked_in(booked_in)}
