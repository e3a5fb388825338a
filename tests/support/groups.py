"""A small group of legal entities: a US pool that charges the UK and Japan."""

import pandas as pd

from tests.support.projects import ACCOUNTS, PERIOD

CURRENCIES = {"US": "USD", "UK": "GBP", "JP": "JPY", "KW": "KWD", "PR": "USD"}
SHARES = {"US1": 41, "UK1": 17, "UK2": 13, "UK3": 7, "JP1": 11, "JP2": 8}
RATES = [("EUR", "USD", "1.0562"), ("EUR", "GBP", "0.83205"), ("EUR", "JPY", "158.64")]
"""The European Central Bank's, of 29 November 2024."""
SERVICES = {"IT": (100_000, "US", SHARES)}
STACK = '[stacks.default]\nsites = [{ site = "shares" }]\nmarkup = "5%"\n'
INTERCOMPANY = 'due_from = "1300-{counterparty}"\ndue_to = "2300-{counterparty}"\nmarkup = "4900"\n'


def frames(pools):
    """The inputs of {pool: (own cost, source, {unit: share})}. A unit begins with its entity, and
    a source is an entity or a unit."""
    lines = [(pool, u[:2], u, x) for pool, (*_, own) in pools.items() for u, x in own.items()]
    totals = [(pool, own, at[:2], at if at[2:] else None) for pool, (own, at, _) in pools.items()]
    return (
        pd.DataFrame(lines, columns=["pool", "entity", "unit", "amount"]),
        pd.DataFrame(totals, columns=["pool", "total", "source_entity", "source_unit"]),
    )


def write(books, pools=SERVICES, rates=RATES, tables=STACK, period=PERIOD):
    table = pd.DataFrame(rates, columns=["from", "to", "rate"])
    table.to_csv(books.root / f"rates {period}.csv", index=False)
    currencies = ", ".join(f'{entity} = "{code}"' for entity, code in CURRENCIES.items())
    return books.rows(*frames(pools), period).configure(
        f'[entities]\ndimension = "entity"\ncurrencies = {{ {currencies} }}\n{tables}',
        top='dimensions = ["entity", "unit"]',
        inputs='rates = "rates {period}.csv"',
        accounts=ACCOUNTS + INTERCOMPANY,
    )


def configure_us_and_japan(books):
    """IT belongs to the US, with no mark-up. The caller writes rates.csv and the months."""
    books.configure(
        '[entities]\ndimension = "entity"\ncurrencies = { US = "USD", JP = "JPY" }\n'
        '[pools.IT]\nsource = { entity = "US" }',
        top='dimensions = ["entity", "unit"]',
        inputs='rates = "rates.csv"',
        accounts='[accounts]\nallocation = "6900"\npool = "6999"\nrounding_differences = "7990"\n'
        'due_from = "1300"\ndue_to = "2300"',
    )
