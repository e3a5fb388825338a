"""The example group's whole fiscal year, as Beancount reads it."""

import pytest
from beancount import loader
from beancount.core.data import Transaction

import tieout
from tests.example.trial_balances import CENTRES, CURRENCIES, spent
from tests.support.exported import totals

YEAR = [f"2026-P{number:02d}" for number in range(1, 14)]


@pytest.mark.slow
def test_every_service_centre_clears_and_the_entities_agree(group):
    books = tieout.open(group.root)
    books.backfill(YEAR[0], YEAR[-1])
    assert [entry.period for entry in group.entries] == YEAR
    for period in YEAR:
        books.export(period, "beancount", group.root / "exports")
    main = group.root / "main.beancount"
    main.write_text('include "exports/*.beancount"\n')
    entries, errors, _ = loader.load_file(main)
    assert errors == []

    postings = []
    for entry in (each for each in entries if isinstance(each, Transaction)):
        entity = entry.meta["entity"]
        assert sum(posting.units.number for posting in entry.postings) == 0
        for posting in entry.postings:
            _, named, _, account = posting.account.split(":")
            assert (named, posting.units.currency) == (entity, CURRENCIES[entity])
            postings.append((entity, account, posting))

    balance = totals(((entity, account), p.units.number) for entity, account, p in postings)
    for pool, own in spent(group, YEAR[-1]).items():
        entity, centre = CENTRES[pool]
        charged = balance.get((entity, f"8100-{centre}"), 0)
        assert own > 0
        assert own + charged + balance[entity, f"8900-{centre}"] == 0, pool

    owed = totals(
        ((entity, account, p.meta["pool_currency"]), p.meta["pool_amount"])
        for entity, account, p in postings
        if account.startswith(("1300", "2300"))
    )
    uk, japan = balance["US", "1300-UK"], balance["US", "1300-JP"]
    assert min(uk, japan) > 0
    assert owed == {
        ("US", "1300-UK", "USD"): uk,
        ("UK", "2300-US", "USD"): -uk,
        ("US", "1300-JP", "USD"): japan,
        ("JP", "2300-US", "USD"): -japan,
    }
