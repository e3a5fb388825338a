"""A project of one pool, IT, with a file for each month."""

from tests.support.misread import toml
from tests.support.projects import ACCOUNTS, said
from tests.support.saved_files import save

OCTOBER, NOVEMBER = "2026-10", "2026-11"
HEADS = "unit,value\nA,3\nB,1\n"
COST = "account,total\n6100,1000.00\n"


def monthly(books, tb=None, heads=HEADS, pools=None, driver=None, tables="", top=""):
    """`tb` and `heads` are November's file, or each month's by its period. `pools` and `driver` are
    further settings of the two."""
    files = {"tb": tb or {OCTOBER: COST, NOVEMBER: COST.replace("1000", "1200")}, "heads": heads}
    for name, given in files.items():
        for period, content in (given if isinstance(given, dict) else {NOVEMBER: given}).items():
            save(books.root / f"{name} {period}.csv", content)
    pools = {"path": "tb {period}.csv", "figures": "movement", "accounts": {"IT": "6*"}} | (
        pools or {}
    )
    pools = {name: value for name, value in pools.items() if value is not None}
    driver = {"path": "heads {period}.csv"} | (driver or {})
    text = f"""currency = "USD"
{top}
inputs.pools = {toml(pools)}
drivers.heads = {toml(driver)}
{ACCOUNTS.replace("69", "89")}
[stacks.default]
driver = "heads"
{tables}
"""
    save(books.root / "tieout.toml", text)
    return books


def charges(books, period=NOVEMBER):
    """What each unit is charged, in major units."""
    outcome = books.preview(period)
    assert not outcome.problems, said(outcome.problems)
    lines = outcome.lines.query("kind == 'allocation'")
    return dict(zip(lines["unit"], (lines["posted_minor"] / 100).tolist(), strict=True))


def cost(books, period=NOVEMBER):
    return round(sum(charges(books, period).values()), 2)


def problem(books, period=NOVEMBER):
    """The one reason why the period is refused."""
    (found,) = books.preview(period).problems
    return found


def warnings(books, period=NOVEMBER):
    return [each.code for each in books.preview(period).warnings]
