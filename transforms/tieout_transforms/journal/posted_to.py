"""Finds the balances of an extract that Tieout's own journals post to. In a pool, such a balance
would change the pool once the journal is imported."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tieout_transforms.exact import keys

JournalAccounts = frozenset[tuple[str, ...]]
"""Each account that a journal uses, followed by its key in each of some dimensions, or ""."""

_SEGMENT = re.compile(r"[^\W_]+")
_FEW = 200


class PostedTo(NamedTuple):
    """The journal's account that a balance of an extract was matched to."""

    account: str
    """As the journal has it."""
    is_certain: bool
    """False if it is only one segment of the balance's account, as 8900 is of 110-8900."""


def journal_accounts(rows: pd.DataFrame, centres: Sequence[str]) -> JournalAccounts:
    """Returns the distinct accounts of some rows, each with its keys in the dimensions
    `centres`."""
    columns = ["account", *centres]
    first = np.unique(keys.row_keys([rows], columns)[0], return_index=True)[1]
    cells = (pd.Series(keys.text(rows, name)[first]).astype("str").fillna("") for name in columns)
    return frozenset(each for each in zip(*cells, strict=True) if each[0])


def balances_posted_to(
    written: pd.Index,
    natural: pd.Index | None,
    centres: Sequence[pd.Categorical],
    used: JournalAccounts,
) -> dict[int, PostedTo]:
    """Finds the positions of the balances that a journal posts to.

    `used` has the journals' accounts. For each balance, `written` has its account string, `natural`
    its account if `account_format` gives one, and `centres` its key in each dimension.
    """
    by_account = defaultdict[str, list[list[str]]](list)
    for account, *own in used:
        by_account[account].append(own)
    found = {}
    for at in _candidates(written, list(by_account)):
        name, place = written[at], [each[at] for each in centres]
        for spelling in _segments(name) if natural is None else _codes(name, natural[at]):
            if any(all(map(_centres_agree, place, own)) for own in by_account.get(spelling, ())):
                found[at] = PostedTo(spelling, natural is not None or spelling == name)
                break
    return found


def is_named_in_full(account: str, patterns: Iterable[str]) -> bool:
    """Returns whether one of a pool's patterns names exactly this account, with no wildcard."""
    return account in (re.sub(r"\[(.)\]", r"\1", each) for each in patterns)


def _centres_agree(centre: object, journals: str) -> bool:
    return not (isinstance(centre, str) and centre and journals) or centre == journals


def _candidates(names: pd.Index, accounts: list[str]) -> list[int]:
    """Returns the positions of the names that may contain one of the accounts.

    It is a quick filter.
    """
    segments = [_SEGMENT.findall(each) or [each] for each in accounts]
    parts = min(({each[end] for each in segments} for end in (0, -1)), key=len)
    if len(parts) > _FEW:
        return list(range(len(names)))
    if not (parts and len(names)):
        return []
    either = "|".join(r"\Q" + each + r"\E" for each in sorted(parts))
    return np.flatnonzero(pc.match_substring_regex(keys.as_arrow(names), either)).tolist()


def _segments(name: str) -> Iterator[str]:
    """Yields the name, and each run of its whole segments."""
    yield name
    found = list(_SEGMENT.finditer(name))
    for first, end in combinations(range(len(found) + 1), 2):
        yield name[found[first].start() : found[end - 1].end()]


def _codes(*names: str) -> Iterator[str]:
    """Yields the names, and each without any words after its code."""
    for name in names:
        yield from (name, name.partition(" ")[0])
