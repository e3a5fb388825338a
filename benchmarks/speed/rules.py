"""Natural accounts, computed drivers, prices and true-ups, each against a close without it."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import tieout
from benchmarks.speed import workloads
from benchmarks.speed.processes import TIEOUT, apart, best, in_turns, timed
from benchmarks.speed.results import agree, at_most, beside
from benchmarks.speed.workloads import PERIOD, names

YEAR = [f"2026-{month:02d}" for month in range(1, 13)]
_SIZES = {"tiny": (3, 5), "10^5 lines": (100, 1000)}
_PROJECT = """
currency = "USD"
[inputs]
units = "units.csv"
{inputs}
[inputs.pools]
path = "tb {{period}}.csv"
figures = "movement"
account_format = "{{account}}-{{unit}}"
ignore_accounts = ["4*"]
[inputs.pools.accounts]
{patterns}
[pools]
{sources}
[accounts]
allocation = "8100-{{unit}}"
pool = "8900-{{unit}}"
rounding_differences = "8990"
recovery = "7980"
[drivers]
hours = "hours.csv"
{drivers}
[stacks.default]
{stack}
"""
_NATURAL = '[accounts.natural]\ndebit = "{account}-{unit}"\ncredit = "{account}-9999"'
_BY_HOURS = 'driver = "hours"\n'
_RULES = {
    "plain": {},
    "an override in each pool": {"inputs": 'overrides = "overrides.csv"'},
    "a blend with revenue": {
        "drivers": 'revenue = { accounts = ["4*"], reverse_sign = true }',
        "stack": "driver = { hours = 1, revenue = 1 }",
    },
    "a year's window of revenue": {
        "drivers": 'revenue = { accounts = ["4*"], reverse_sign = true, window = "year" }',
        "stack": 'driver = "revenue"',
    },
    "a price": {"stack": _BY_HOURS + 'price = "2.50"'},
    "a year's true-up": {"stack": _BY_HOURS + 'price = "2.50"\ntrue_up = "year"'},
}


def by_account():
    """200 pools of 50 accounts and 100 lines have 10^6 cells."""
    split = _write(
        Path("by-account").absolute(), [PERIOD], 200, 100, 50, stack=_BY_HOURS + _NATURAL
    )
    plain = apart(workloads.write_project, Path("beside-accounts").absolute(), 10**4, 100)

    def close(folder):
        shutil.rmtree(folder / "ledger", ignore_errors=True)
        _close(folder, PERIOD)

    times = in_turns([partial(close, folder) for folder in (split, plain)], 4)
    at_most(2, "close of 10^6 cells, to 10^6 plain lines", *times)
    rows = tieout.read_journal(split)
    debits = rows[(rows["kind"] == "allocation")].groupby("natural_account")["posted_minor"].sum()
    balances = pd.read_csv(split / f"tb {PERIOD}.csv")
    spent = (balances["total"] * 100).round().groupby(balances["account"].str[:4]).sum()
    agree("cents by which accounts fail to tie", (debits - spent[debits.index]).abs().sum(), 0)
    for verb, given in {"explain": ["POOL-000000", "BU000001"], "statement": []}.items():
        seconds, _ = best(partial(getattr(tieout.open(split), verb), PERIOD, *given), 1)
        beside(f"{verb} of those cells from Python, to their close", seconds, times[0])


def rules():
    """December's close, on eleven months that are posted. One unit has a successor by then."""
    for size, shape in _SIZES.items():
        found = {}
        for number, (rule, settings) in enumerate(_RULES.items()):
            folder = _write(
                Path(f"rules-{shape[0]}-{number}").absolute(), YEAR, *shape, 3, **settings
            )
            apart(_post, folder, YEAR[:-1])
            shutil.copytree(folder / "ledger", folder / "november")
            ways = [partial(timed, TIEOUT, "close", YEAR[-1], cwd=folder), partial(_close, folder)]
            found[rule] = [min(_december(folder, way) for _ in range(2)) for way in ways]
            if rule != "plain":
                beside(f"{size}, {rule}, to none", found[rule][0], found["plain"][0])
                beside("the same from Python", found[rule][1], found["plain"][1])
        _afterwards(size, folder, folder.with_name(f"rules-{shape[0]}-0"))


def _afterwards(size, folder, budget):
    books, period = tieout.open(folder), YEAR[-1]
    refs = tieout.read_journal(folder, period)["ref"].sample(15, random_state=0).tolist()

    def compare(what, words, calls):
        commands = [partial(timed, TIEOUT, *each, cwd=folder) for each in words]
        beside(f"{size}, {what}", *in_turns(commands, 1))
        beside("the same from Python", *in_turns(calls, 1))

    compare(
        "statement against a budget, to a plain one",
        [["statement", period, "--against", budget], ["statement", period]],
        [partial(books.statement, period, against=budget), partial(books.statement, period)],
    )
    compare(
        "explain of 15 references, to one",
        [["explain", "--ref", ",".join(refs)], ["explain", "--ref", refs[0]]],
        [partial(books.explain, ref=refs), partial(books.explain, ref=refs[0])],
    )


def _december(folder, close):
    shutil.rmtree(folder / "ledger")
    shutil.copytree(folder / "november", folder / "ledger")
    return best(close, 1)[0]


def _close(folder, period=YEAR[-1]):
    if (result := tieout.open(folder).close(period)).status != "posted":
        raise RuntimeError(result.verdict)


def _post(folder, periods):
    for period in periods:
        _close(folder, period)


def _write(folder, periods, pools, units, accounts, inputs="", drivers="", stack=_BY_HOURS):
    """Each pool is the `accounts` of one centre, and each of the `units` has hours and sales."""
    dice = np.random.default_rng(8)
    folder.mkdir()
    centres, keys = names("CC", np.arange(pools)), list(names("BU", np.arange(units)))
    pool_names = names("POOL-", np.arange(pools))
    costs = [f"{6000 + account}-{centre}" for centre in centres for account in range(accounts)]
    hours = []
    for period in periods:
        minor = np.append(
            dice.integers(10**5, 10**8, len(costs)), -dice.integers(10**5, 10**8, units)
        )
        balances = {"account": costs + [f"4000-{key}" for key in keys], "total": minor / 100}
        pd.DataFrame(balances).to_csv(folder / f"tb {period}.csv", index=False)
        values = dice.integers(1000, 9000, units) / 4
        hours.append(pd.DataFrame({"period": period, "unit": keys, "value": values}))
    pd.concat(hours).to_csv(folder / "hours.csv", index=False)
    listed = pd.DataFrame({"unit": [*keys, *centres]})
    listed.loc[units - 1, ["until", "successor_unit"]] = YEAR[-2], keys[0]
    listed.to_csv(folder / "units.csv", index=False)
    agreed = {"pool": pool_names, "unit": keys[1], "amount": 100, "reason": "Agreed"}
    pd.DataFrame(agreed).to_csv(folder / "overrides.csv", index=False)
    pairs = list(zip(pool_names, centres, strict=True))
    text = _PROJECT.format(
        patterns="\n".join(f'{pool} = "6*"' for pool, _ in pairs),
        sources="\n".join(f'{pool}.source.unit = "{centre}"' for pool, centre in pairs),
        inputs=inputs,
        drivers=drivers,
        stack=stack,
    )
    (folder / "tieout.toml").write_text(text)
    return folder
