"""Which pool each account of an extract belongs to."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import Positions
from tieout.reading.cells.patterns import tokens_of
from tieout.reading.inputs.trial_balance.entity_accounts import accounts_apart
from tieout.reading.inputs.trial_balance.pattern_matcher import PatternMatcher
from tieout.reading.spec import InputSpec
from tieout.reading.text import cleaned, quoted
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.exact.keys import nearly_matches
from tieout_transforms.problems import listed

Owned = tuple[str | None, str]


class AccountMapping(NamedTuple):
    """What the patterns say of one account."""

    pools: tuple[str, ...]
    """The pools that it is in, or that a fault about it stops."""
    ignored: bool = False
    fault: str | None = None
    code: str = ""
    """That of the fault."""


class Mappings(NamedTuple):
    """What the patterns say of many accounts, most of which are alike."""

    distinct: list[AccountMapping]
    codes: Positions
    """Each account's, among those."""
    unmatched: list[Owned]
    """The patterns that match none of them."""

    def where(self, test: Callable[[AccountMapping], object], accounts: Positions) -> Mask:
        """For the accounts at these positions. At −1 there is none, and so no mapping."""
        passes = np.array([bool(test(each)) for each in self.distinct], bool)
        return np.asarray(np.append(passes[self.codes], False)[accounts])

    def of(self, account: int) -> AccountMapping:
        return self.distinct[int(self.codes[account])]


class AccountPatterns:
    """An extract's patterns, and what they say of its accounts."""

    def __init__(self, spec: InputSpec) -> None:
        options, self._spec = spec.options, spec
        owners = [
            *((cleaned(pool), each) for pool, each in options.accounts.items()),
            (None, options.ignore_accounts),
        ]
        self.all = [(owner, cleaned(pattern)) for owner, each in owners for pattern in each]
        """Each with its pool, or with None if it is of `ignore_accounts`."""
        self._matcher = PatternMatcher([pattern for _, pattern in self.all])

    def mappings_of(self, rows: pd.DataFrame, posted_to: Collection[str] = ()) -> Mappings:
        """For the distinct accounts of an extract's rows. `posted_to` are the accounts that the
        period's own journal uses."""
        return self._mappings(*accounts_apart(rows, self._spec), posted_to)

    def pooled(self, accounts: pd.Categorical) -> Mask:
        """Which rows have an account, as its file writes it, that some pool takes."""
        mappings = self._mappings(accounts.categories, None, ())
        return mappings.where(lambda each: each.pools, accounts.codes)

    def matches_a_pool(self, account: str) -> bool:
        return any(pool and fnmatchcase(account, pattern) for pool, pattern in self.all)

    def _mappings(
        self, names: pd.Index, entities: pd.Categorical | None, posted_to: Collection[str]
    ) -> Mappings:
        """Accounts that match the same patterns are judged together, unless a message must name
        each, or a pattern nearly matches."""
        matches, numbers = self._matcher.match(names)
        entity = np.zeros(len(names), np.int64) if entities is None else entities.codes
        order, offsets, _ = keys.grouped(numbers * (int(entity.max(initial=0)) + 1) + entity)
        distinct, codes = dict[AccountMapping, int](), np.zeros(len(names), np.int64)
        is_posted, matched = keys.among(names, posted_to), set[Owned]()
        for start, stop in pairwise(offsets.tolist() if len(names) else []):
            alike, own = order[start:stop], None if entities is None else entities[order[start]]
            exact, near = (self._of_entity(each, own) for each in matches[numbers[alike[0]]])
            matched.update(exact)
            judged = partial(self._mapping_on, entity=own, matched=exact, near=near)
            usual = judged(names[alike[0]], ())
            codes[alike] = distinct.setdefault(usual, len(distinct))
            for at in (alike if usual.fault or near else alike[is_posted[alike]]).tolist():
                codes[at] = distinct.setdefault(judged(names[at], posted_to), len(distinct))
        return Mappings(list(distinct), codes, [each for each in self.all if each not in matched])

    def _of_entity(self, positions: Sequence[int], entity: str | None) -> list[Owned]:
        """The patterns at these positions, but for those of the pools of other entities."""
        found, entities = [self.all[at] for at in positions], self._spec.conventions.entities
        if entities and entity in entities.names:
            return [
                each for each in found if entities.of_pools.get(each[0] or "", entity) == entity
            ]
        return found

    def _mapping_on(
        self,
        account: str,
        posted_to: Collection[str],
        entity: str | None,
        matched: list[Owned],
        near: list[Owned],
    ) -> AccountMapping:
        mapping, entities = (
            _mapping(account, matched, near, posted_to),
            self._spec.conventions.entities,
        )
        if mapping.pools and entities and entity not in (None, *entities.names):
            fault = (
                f"account {quoted(account)} needs one of the entities "
                f"{listed(entities.names, 20)}, and has {quoted(entity)}. Correct that, or add it "
                "under [entities]."
            )
            return mapping._replace(fault=fault, code="unknown_entity")
        return mapping


def _mapping(
    account: str, matched: list[Owned], candidates: list[Owned], posted_to: Collection[str]
) -> AccountMapping:
    ignoring, by_pool = list[str](), defaultdict[str, list[str]](list)
    for pool, pattern in matched:
        (ignoring if pool is None else by_pool[pool]).append(pattern)
    patterns = [pattern for each in by_pool.values() for pattern in each]
    if ignoring and (not patterns or _narrower(ignoring, patterns) or account in posted_to):
        near = _near_miss(account, candidates) if not patterns else None
        # `ignore_accounts = ["*"]` must not hide a pool's account, and its own name may.
        return (
            near[1]
            if near and not _narrower(ignoring, [near[0] + "*"])
            else AccountMapping((), True)
        )
    if not patterns:
        near = _near_miss(account, candidates)
        return near[1] if near else AccountMapping(())
    pools = tuple(by_pool)
    nearly_ignored = [p for pool, p in candidates if pool is None and nearly_matches(account, p)]
    if len(pools) == 1 and not (ignoring or nearly_ignored or account in posted_to):
        return AccountMapping(pools)
    name, fault, code = f"account {quoted(account)}", None, "pattern_nearly_matches"
    ignore = f"add {quoted(_escaped(account))} to ignore_accounts"
    if len(pools) > 1:
        code = "account_in_two_pools"
        fault = (
            f"{name} matches the patterns of {listed(pools)}. Narrow them in "
            "[inputs.pools.accounts] so that one pool claims it."
        )
    elif ignoring and not _narrower(patterns, ignoring):
        code = "account_pooled_and_ignored"
        fault = (
            f"{name} matches {quoted(patterns[0])} of {pools[0]} and {quoted(ignoring[0])} of "
            f"ignore_accounts, and neither lies inside the other. In [inputs.pools], {ignore}, "
            f"or to the patterns of {pools[0]}."
        )
    elif account in posted_to:
        code = "account_posted_to"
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
    return AccountMapping(pools, fault=fault, code=code) if fault else AccountMapping(pools)


def _near_miss(account: str, candidates: list[Owned]) -> tuple[str, AccountMapping] | None:
    for pool, pattern in candidates:
        if pool is not None and nearly_matches(account, pattern):
            fault = (
                f"account {quoted(account)} is in no pool, and {quoted(pattern)} of {pool} "
                f"misses it only by capitals or by its name. In [inputs.pools], add "
                f"{quoted(_escaped(account))} to the patterns of {pool}, or to ignore_accounts."
            )
            return pattern, AccountMapping((pool,), fault=fault, code="pattern_nearly_matches")
    return None


def _escaped(account: str) -> str:
    return re.sub(r"([*?[])", r"[\1]", account)


def _narrower(patterns: Sequence[str], others: Sequence[str]) -> bool:
    """Whether one of `patterns` lies wholly inside each of `others`, and is not the same."""

    def inside(narrow: str, wide: str) -> bool:
        return _inside(_tokens(narrow), _tokens(wide))

    def is_literal(pattern: str) -> bool:
        return not re.search(r"[*?]", re.sub(r"\[.\]", "", pattern))

    return any(
        (is_literal(pattern) and not any(map(is_literal, others)))
        or all(inside(pattern, other) and not inside(other, pattern) for other in others)
        for pattern in patterns
    )


@cache
def _tokens(pattern: str) -> tuple[str, ...]:
    return tuple(tokens_of(cleaned(pattern).lower()))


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
