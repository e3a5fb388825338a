"""Which pool each account of an extract belongs to."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.project.input_table import InputOptions
from tieout.reading.cells import Mask, Positions, quoted
from tieout.reading.entity_accounts import apart
from tieout.reading.shape import InputShape
from tieout.reading.text_cells import cleaned
from tieout_transforms.exact.keys import among, codes_of, nearly_matches
from tieout_transforms.problems import listed

_TOKEN = re.compile(r"\[!?\]?[^\]]*\]|.", re.DOTALL)
_CODE_ELSEWHERE = re.compile(r"\)$|^[\d,.\s']+$")
Owned = tuple[str | None, str]


class Claim(NamedTuple):
    """What the patterns say of one account."""

    pools: tuple[str, ...]
    """The pools that it is in, or that a fault about it stops."""
    ignored: bool = False
    fault: str | None = None


class Claims(NamedTuple):
    """What the patterns say of many accounts, most of which are alike."""

    distinct: list[Claim]
    codes: Positions
    """Each account's, among those."""
    unmatched: list[Owned]
    """The patterns that match none of them."""

    def where(self, test: Callable[[Claim], object], accounts: Positions) -> Mask:
        """For the accounts at these positions. At −1 there is none, and so no claim."""
        passes = np.array([bool(test(each)) for each in self.distinct], bool)
        return np.asarray(np.append(passes[self.codes], False)[accounts])

    def of(self, account: int) -> Claim:
        return self.distinct[int(self.codes[account])]


_Found = tuple[Claim, tuple[Owned, ...]]
"""An account's claim, and the patterns that match it."""


class AccountPatterns:
    """An extract's patterns, filed by the text before their first wildcard, so that an account is
    tried only on the few that it could match or nearly match."""

    def __init__(self, layout: InputShape, columns: Collection[str]) -> None:
        source, self._entities = layout.source, layout.conventions.entities
        self._apart = partial(apart, columns=columns, layout=layout)
        owners = [
            *((cleaned(p), each) for p, each in source.accounts.items()),
            (None, source.ignore_accounts),
        ]
        self.all = [(owner, cleaned(pattern)) for owner, each in owners for pattern in each]
        """Each with its pool, or with None if it is of `ignore_accounts`."""
        self._distinct: dict[_Found, int] = {}
        self._known: dict[str, int] = {}
        """Each account's number in `_distinct`. One period's extract is much like the next."""
        self._by_start = defaultdict[str, list[int]](list)
        for at, (_, pattern) in enumerate(self.all):
            self._by_start[re.split(r"[*?[]", pattern.lower())[0]].append(at)
        self._lengths = set(map(len, self._by_start))

    def claims_on(self, accounts: pd.Index, posted_to: Collection[str]) -> Claims:
        """`posted_to` are the accounts that the period's own journal uses."""
        known, distinct, names = self._known, self._distinct, accounts.tolist()

        def number(account: str, posted_to: Collection[str]) -> int:
            return distinct.setdefault(self._claim_on(account, posted_to), len(distinct))

        for account in names:
            if account not in known:
                known[account] = number(account, ())
        numbers = np.fromiter(map(known.__getitem__, names), np.int64, len(names))
        bare = pd.Index([self._apart(each)[0] for each in names]) if self._entities else accounts
        for at in np.flatnonzero(among(bare, posted_to)).tolist():
            numbers[at] = number(names[at], posted_to)
        used, codes = np.unique(numbers, return_inverse=True)
        found = list(map(list(distinct).__getitem__, used.tolist()))
        matched = {pattern for _, patterns in found for pattern in patterns}
        unmatched = [each for each in self.all if each not in matched]
        return Claims([claim for claim, _ in found], codes, unmatched)

    def _claim_on(self, account: str, posted_to: Collection[str]) -> _Found:
        matched, candidates = self.matching(account)
        bare, entity = self._apart(account)
        claim = _claim(bare, matched, candidates, posted_to)
        if claim.pools and self._entities and entity not in (None, *self._entities.names):
            known = listed(self._entities.names, 20)
            fault = f"account {quoted(bare)} needs one of the entities {known}, and has "
            fault += f"{quoted(entity)}."
            claim = claim._replace(fault=f"{fault} Correct that, or add it under [entities].")
        return claim, tuple(matched)

    def matching(self, account: str) -> tuple[list[Owned], list[Owned]]:
        """The patterns that it matches, and all that it was tried on. A pool takes only the
        accounts of its own entity."""
        account, entity = self._apart(account)
        # Any other code of an account is a beginning of its name.
        codes = codes_of(account) if _CODE_ELSEWHERE.search(account) else [account.lower()]
        starts = {code[:length] for code in codes for length in self._lengths}
        found = sorted(
            at for start in starts & self._by_start.keys() for at in self._by_start[start]
        )
        candidates = [self.all[at] for at in found]
        if self._entities and entity in self._entities.names:
            own = self._entities.of_pools
            candidates = [each for each in candidates if own.get(each[0] or "", entity) == entity]
        return [each for each in candidates if fnmatchcase(account, each[1])], candidates


def _claim(
    account: str, matched: list[Owned], candidates: list[Owned], posted_to: Collection[str]
) -> Claim:
    ignoring, claiming = list[str](), defaultdict[str, list[str]](list)
    for pool, pattern in matched:
        (ignoring if pool is None else claiming[pool]).append(pattern)
    patterns = [pattern for each in claiming.values() for pattern in each]
    if ignoring and (not patterns or _narrower(ignoring, patterns) or account in posted_to):
        near = _near_miss(account, candidates) if not patterns else None
        # `ignore_accounts = ["*"]` must not hide a pool's account, and its own name may.
        return near[1] if near and not _narrower(ignoring, [near[0] + "*"]) else Claim((), True)
    if not patterns:
        near = _near_miss(account, candidates)
        return near[1] if near else Claim(())
    pools = tuple(claiming)
    nearly_ignored = [p for pool, p in candidates if pool is None and nearly_matches(account, p)]
    if len(pools) == 1 and not (ignoring or nearly_ignored or account in posted_to):
        return Claim(pools)
    name, fault = f"account {quoted(account)}", None
    ignore = f"add {quoted(_escaped(account))} to ignore_accounts"
    if len(pools) > 1:
        fault = (
            f"{name} matches the patterns of {listed(pools)}. Narrow them in "
            "[inputs.pools.accounts] so that one pool claims it."
        )
    elif ignoring and not _narrower(patterns, ignoring):
        fault = (
            f"{name} matches {quoted(patterns[0])} of {pools[0]} and {quoted(ignoring[0])} of "
            f"ignore_accounts, and neither lies inside the other. In [inputs.pools], {ignore}, "
            f"or to the patterns of {pools[0]}."
        )
    elif account in posted_to:
        fault = (
            f"{name} is in {pools[0]}, and Tieout posts to it, so the pool would change once its "
            f"journal is imported. In [inputs.pools], {ignore}; or post to another account."
        )
    elif nearly_ignored and not _narrower(patterns, [p + "*" for p in nearly_ignored]):
        fault = (
            f"{name} is in {pools[0]}, and {quoted(nearly_ignored[0])} of ignore_accounts misses "
            f"it only by capitals or by its name. In [inputs.pools], {ignore}, or to the patterns "
            f"of {pools[0]}."
        )
    return Claim(pools, fault=fault)


def is_claimed(account: object, source: InputOptions) -> bool:
    patterns = (pattern for each in source.accounts.values() for pattern in each)
    return isinstance(account, str) and any(fnmatchcase(account, cleaned(p)) for p in patterns)


def _near_miss(account: str, candidates: list[Owned]) -> tuple[str, Claim] | None:
    for pool, pattern in candidates:
        if pool is not None and nearly_matches(account, pattern):
            fault = (
                f"account {quoted(account)} is in no pool, and {quoted(pattern)} of {pool} "
                f"misses it only by capitals or by its name. In [inputs.pools], add "
                f"{quoted(_escaped(account))} to the patterns of {pool}, or to ignore_accounts."
            )
            return pattern, Claim((pool,), fault=fault)
    return None


def _escaped(account: str) -> str:
    return re.sub(r"([*?[])", r"[\1]", account)


def _narrower(patterns: Sequence[str], others: Sequence[str]) -> bool:
    """Whether one of `patterns` lies wholly inside each of `others`, and is not the same."""

    def inside(narrow: str, wide: str) -> bool:
        return _inside(*(tuple(_TOKEN.findall(cleaned(each).lower())) for each in (narrow, wide)))

    def is_literal(pattern: str) -> bool:
        return not re.search(r"[*?]", re.sub(r"\[.\]", "", pattern))

    return any(
        (is_literal(pattern) and not any(map(is_literal, others)))
        or all(inside(pattern, other) and not inside(other, pattern) for other in others)
        for pattern in patterns
    )


@cache
def _inside(narrow: tuple[str, ...], wide: tuple[str, ...]) -> bool:
    """Whether all that the tokens of one pattern match is matched by the other's."""
    if wide[:1] == ("*",):
        return _inside(narrow, wide[1:]) or (bool(narrow) and _inside(narrow[1:], wide))
    if not narrow or not wide or narrow[0] == "*":
        return not narrow and not wide
    one, other = narrow[0], wide[0]
    if one != other and other != "?":
        if one == "?" or one.startswith("[!"):
            return False
        between = map(chr, range(ord(min(one)), ord(max(one)) + 1))
        if not all(fnmatchcase(each, other) for each in between if fnmatchcase(each, one)):
            return False
    return _inside(narrow[1:], wide[1:])
