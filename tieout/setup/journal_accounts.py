"""Asks for the accounts that the journal posts to."""

import glob
from functools import partial

from tieout.setup.draft import Draft
from tieout.setup.marks import Mark
from tieout.setup.pools import is_pooled
from tieout.setup.questions import Ask, BadAnswer, Question, answer
from tieout_transforms.config.settings import PLACEHOLDER
from tieout_transforms.problems import join_names

_ACCOUNTS = {
    "allocation": ("debited with each unit's charge", "6900-{unit}"),
    "pool": ("credited with each pool's total", "6999"),
    "rounding_differences": ("for rounding differences", "7990"),
}
"""What each is for, and an example."""
_ABOUT = "The journal needs three accounts that are in no pool. {unit} and {pool} stand for names."


def choose_journal_accounts(draft: Draft, ask: Ask) -> None:
    """Asks for the journal's accounts.

    An extract is set to ignore them, since it will have them once a journal is imported.
    """
    for at, (name, (purpose, example)) in enumerate(_ACCOUNTS.items()):
        prompt = f"The account {purpose}, such as {example}"
        question = Question(f"{name}_account", prompt, "" if at else _ABOUT)
        account = answer(ask, question, partial(_checked, draft))
        mark = Mark(f'the account {purpose}, such as "{example}"', {name: f"({name})"})
        draft.accounts[name] = account or mark
        extract = draft.input("pools")
        if account and extract and "accounts" in extract.settings:
            pattern = PLACEHOLDER.sub("*", glob.escape(account))
            extract.add(ignore_accounts=[pattern] if any(map(str.isalnum, pattern)) else [])


def _checked(draft: Draft, typed: str) -> str:
    known = ["pool", *draft.top.get("dimensions", ["unit"])]
    if not set(PLACEHOLDER.findall(typed)) <= set(known):
        raise BadAnswer(f"Between braces, only {join_names(known)} can stand.")
    if is_pooled(typed, draft):
        raise BadAnswer(f"{typed} is in a pool, which the journal would change. Give another.")
    return typed
