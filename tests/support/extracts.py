"""A project whose pools come from a trial balance with accounts by cost centre."""

import tieout
from tests.support.projects import PERIOD, said

NATURAL = '[accounts.natural]\ndebit = "{account}-{unit}"\ncredit = "{account}-9999"\n'
ACCOUNTS = """
[accounts]
allocation = "8100-{unit}"
pool = "8900-{unit}"
rounding_differences = "8990-9999"
plug = "8995-9999"
"""
DYNAMICS = {
    "HR": ({"6100": 100, "6200": 10_000}, {"FIN": 35, "ASM": 55, "PCK": 10}),
    "FIN": ({"6100": 200, "6200": 10_000, "6300": 4000}, {"ASM": 65, "PCK": 35}),
}
"""The figures of the cost roll-up example in the documentation of Dynamics 365."""
STEP_DOWN = '[cascade]\nmethod = "step_down"\norder = ["HR", "FIN"]\n'
RECIPROCAL = '[cascade]\nmethod = "reciprocal"\n'
SHARES = '[stacks.default]\nsites = [{ site = "shares" }]\n'


def write_extract(books, balances, period=PERIOD):
    rows = "".join(f"{account},{amount}\n" for account, amount in balances.items())
    (books.root / f"tb {period}.csv").write_text(f"account,total\n{rows}")


def by_centre(
    books, network, tables=NATURAL + SHARES, period=PERIOD, others=None, figures="movement"
):
    """Writes a month of {pool: ({account: balance}, {unit: amount})}, and the project file.

    A pool has the accounts 6* of the cost centre of its name. `others` are further balances.
    """
    own = {f"{a}-{pool}": x for pool, (accounts, _) in network.items() for a, x in accounts.items()}
    write_extract(books, own | (others or {}), period)
    lines = "".join(f"{p},{u},{x}\n" for p, (_, units) in network.items() for u, x in units.items())
    (books.root / f"lines {period}.csv").write_text(f"pool,unit,amount\n{lines}")
    units = sorted({*network, *(u for _, units in network.values() for u in units)})
    (books.root / "units.csv").write_text("\n".join(["unit", *units, ""]))
    patterns = ", ".join(f'{pool} = "6*"' for pool in network)
    sources = "".join(f'[pools.{pool}]\nsource.unit = "{pool}"\n' for pool in network)
    (books.root / "tieout.toml").write_text(
        f"""currency = "USD"
year_starts = 1
[inputs]
allocations = "lines {{period}}.csv"
units = "units.csv"
[inputs.pools]
path = "tb {{period}}.csv"
figures = "{figures}"
account_format = "{{account}}-{{unit}}"
ignore_accounts = ["*"]
accounts = {{ {patterns} }}
{ACCOUNTS}
{tables}
{sources}"""
    )
    return books


def posted(books, period=PERIOD, **options):
    result = books.close(period, **options)
    assert result.status == "posted", said(result.problems)
    return result


def net_by_account(books, period=None):
    """What stands booked to each of the general ledger's accounts, in major units."""
    sums = tieout.read_journal(books.root, period).groupby("account")["posted_minor"].sum()
    return {account: minor / 100 for account, minor in sums.items() if minor}
