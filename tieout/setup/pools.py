"""Lists an extract's accounts, and asks which of them make up each pool."""

import glob
import re
from collections.abc import Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import partial

import numpy as np
import pandas as pd

from tieout.reading.cells.numbers import decimal_of
from tieout.reading.tables.exact_sums import exact_sums
from tieout.reading.tables.extract_rows import OTHER
from tieout.reading.text import cleaned, quoted
from tieout.setup.draft import Balance, Draft
from tieout.setup.input_draft import InputDraft
from tieout.setup.marks import Mark
from tieout.setup.questions import Ask, BadAnswer, Question, answer, choice, position
from tieout.setup.trials import periods_of
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import UNREADABLE
from tieout_transforms.problems import join_names, pluralise

Pools = dict[str, list[str]]
"""Each pool's patterns."""

UNCHOSEN = Mark(
    'each pool of cost with its accounts, as in { IT = ["6100", "6110"], HR = ["62*"] }',
    # Only an input that has a pool is read as an extract.
    {"accounts": {"none": ["no account has this name"]}},
)
_HOW = (
    "A pool is a cost to be shared out. Type each as its name, = and its accounts, with commas "
    "between them: IT = 6100, 6110. * stands for any text, and #3 or #3-7 for rows of this list."
)


def balances_of(draft: Draft, extract: InputDraft) -> list[Balance]:
    """Returns each account of the files, in their order, with its amount in the month to
    preview."""
    periods = periods_of(draft, extract)
    if not len(rows := draft.reader(extract).source.rows(periods).rows):
        return []
    rows = rows[keys.text(rows, "account").notna() & keys.text(rows, "period").notna()]
    groups, accounts = pd.factorize(rows["account"])
    own = keys.has(rows, "period", draft.period or periods[-1])
    sums = exact_sums(rows["total"][own], groups[own], len(accounts)).tolist()
    present, unreadable = set(groups[own]), set(groups[own & UNREADABLE.of(rows)])
    column = OTHER + extract.account_names.name if extract.account_names else ""
    names = keys.text(rows, column)[np.unique(groups, return_index=True)[1]].tolist()
    return [
        Balance(
            account,
            name if isinstance(name := names[at], str) else "",
            None if at in unreadable else decimal_of(sums[at]),
            at in present,
        )
        for at, account in enumerate(accounts)
    ]


def shown(amount: Decimal | None) -> str:
    """Returns an amount with all its digits, and at least two decimals."""
    if amount is None:
        return "unreadable"
    return f"{amount:,.2f}" if amount == round(amount, 2) else f"{amount.normalize():,f}"


def choose_pools(draft: Draft, extract: InputDraft, of_model: Sequence[str], ask: Ask) -> None:
    """Sets the extract's pools, and ignores its other accounts by name, so that a new one gets a
    warning. A model's pools need their accounts too."""
    balances, pools = draft.balances, Pools()
    table = [
        {"Row": f"#{row}", "Account": each.account}
        | ({"Name": each.name} if extract.account_names else {})
        | {"Amount": shown(each.amount)}
        for row, each in enumerate(balances, 1)
    ]
    about = _HOW + (f" The model has {join_names(of_model, 20)}." if of_model else "")
    question = Question("pool", "A pool", about, table)
    while balances and (found := answer(ask, question, partial(_pool, balances, pools))):
        name, pools[found[0]] = found
        own = _taken(balances, pools[name])
        about = f"{name} has {pluralise(len(own), 'account')}, which come to {shown(_sum(own))}."
        question = Question("pool", "Another pool, or Enter if that is all", about)
        if len(_taken(balances, *pools.values())) == len(balances):
            break
    if not pools:
        return
    pooled = set(_taken(balances, *pools.values()))
    extract.settings["accounts"] = pools
    # A pattern that matches nothing gets a warning, so other months' accounts wait their turn.
    others = [each for each in balances if each.is_present and each not in pooled]
    extract.add(ignore_accounts=[glob.escape(each.account) for each in others])
    if all((_sum(_taken(balances, patterns)) or 0) < 0 for patterns in pools.values()):
        _choose_sign(extract, ask)


def is_pooled(account: str, draft: Draft) -> bool:
    """Returns whether an account that has a balance in the extract is in a pool."""
    extract = draft.input("pools")
    pools = extract.settings.get("accounts") if extract else None
    taken = _taken(draft.balances, *pools.values()) if isinstance(pools, dict) else []
    return any(account.lower() in keys.codes_of(each.account) for each in taken)


def _pool(balances: Sequence[Balance], others: Pools, typed: str) -> tuple[str, list[str]]:
    """Returns a pool's name and patterns, from an answer such as `IT = 6100, 62*, #7-9`."""
    name, _, rest = map(cleaned, typed.partition("="))
    if not (name and rest) or re.search(r"[*?]", name):
        raise BadAnswer("Type the pool's name, = and its accounts, as in IT = 6100, 6110.")
    if name.lower() in map(str.lower, others):
        raise BadAnswer(f"There already is a pool called {name}. Give this one another name.")
    is_one = any(rest == each.account for each in balances)  # its name may have a comma in it
    parts = [rest] if is_one else list(filter(None, map(cleaned, rest.split(","))))
    patterns = list(dict.fromkeys(each for part in parts for each in _patterns(balances, part)))
    for other, theirs in others.items():
        if twice := _taken(_taken(balances, patterns), theirs):
            raise BadAnswer(f"{quoted(twice[0].account)} is already in {other}.")
    if not patterns:
        raise BadAnswer(f"Give the accounts of {name}.")
    return name, patterns


def _patterns(balances: Sequence[Balance], typed: str) -> list[str]:
    """Returns the patterns for an account, some rows of the list, a pattern, a code or a name."""
    if any(typed == each.account for each in balances):
        return [glob.escape(typed)]
    if rows := re.fullmatch(r"#(\d+)(?: ?- ?#?(\d+))?", typed):
        first, last = sorted(position(each or rows[1], balances) for each in rows.groups())
        return [glob.escape(each.account) for each in balances[first : last + 1]]
    if _taken(balances, [typed]):
        return [typed]
    if re.search(r"[*?]", typed) and (
        fitting := [b for b in balances if fnmatchcase(b.name, typed)]
    ):
        return [glob.escape(each.account) for each in fitting]
    named = [b for b in balances if typed.lower() in (*keys.codes_of(b.account), b.name.lower())]
    if len(named) != 1:
        fault = "could be several accounts" if named else "is no account of the list"
        raise BadAnswer(f"{quoted(typed)} {fault}. Give its row, as in #3.")
    return [glob.escape(named[0].account)]


def _taken(balances: Sequence[Balance], *pools: Sequence[str]) -> list[Balance]:
    patterns = [pattern for each in pools for pattern in each]
    return [b for b in balances if any(fnmatchcase(b.account, each) for each in patterns)]


def _sum(balances: Sequence[Balance]) -> Decimal | None:
    amounts = [each.amount for each in balances if each.amount is not None]
    return sum(amounts, Decimal(0)) if len(amounts) == len(balances) else None


def _choose_sign(extract: InputDraft, ask: Ask) -> None:
    about = f"Every pool is negative in {extract.file}, and a cost is positive in Tieout."
    options = [("The file shows costs as negative", True), ("They are credits", False)]
    chosen = choice(ask, Question("reverse_sign", "Which is right?", about), options)
    mark = Mark("true if the file shows costs as negative, or false if the pools are credits")
    extract.add(reverse_sign=mark if chosen is None else chosen)
