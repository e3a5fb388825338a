"""Maps each account of an extract to its pool."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import Positions
from tieout.reading.cells.patterns import tokens_of
from tieout.reading.inputs.trial_balance.centres import Accounts, split_accounts
from tieout.reading.inputs.trial_balance.pattern_matcher import PatternMatcher
from tieout.reading.spec import InputSpec
from tieout.reading.text import cleaned, quoted
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.exact.keys import nearly_matches
from tieout_transforms.journal.posted_to import (
    JournalAccounts,
    PostedTo,
    balances_posted_to,
    is_named_in_full,
)
from tieout_transforms.problems import join_names

Owned = tuple[str | None, str]


class AccountMapping(NamedTuple):
    """What the patterns say of one account."""

    pools: tuple[str, ...]
    """The pools that it is in, or that a fault about it stops."""
    ignored: bool = False
    fault: str | None = None
    code: str = ""
    """The code of the fault, if there is one."""


class Mappings(NamedTuple):
    """Every account's mapping, stored as the distinct mappings and each account's index among
    them."""

    distinct: list[AccountMapping]
    codes: Positions
    """For each account, the position of its mapping among the distinct ones."""
    unmatched: list[Owned]
    """The patterns that match no account."""

    def where(self, test: Callable[[AccountMapping], object], accounts: Positions) -> Mask:
        """Applies a test to the mappings of the accounts at these positions.

        Position −1 is no account, and fails.
        """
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
        self._owned = defaultdict[str, list[Owned]](list)
        for each in self.all:
            self._owned[each[1]].append(each)
        self._distinct = list(self._owned)
        self._matcher = PatternMatcher(self._distinct)
        stated, entities = spec.conventions.sources, spec.conventions.entities
        self._deciding = {name for source in stated.values() for name in source}
        """The dimensions in which a balance's key bears on its pool."""
        self._deciding |= {entities.dimension} if entities else set()
        self._pools_at = defaultdict[tuple[str, str | None], list[str]](list)
        """The pools by a dimension and their key in it, which is None if they state none."""
        for pool, name in product(options.accounts, spec.conventions.centres):
            self._pools_at[name, stated.get(pool, {}).get(name)].append(pool)

    def mappings_of(self, rows: pd.DataFrame, used: JournalAccounts = frozenset()) -> Mappings:
        """Maps the distinct accounts of an extract's rows. `used` says where the journals post."""
        accounts, spec = Accounts.of(rows, self._spec), self._spec
        if not used:
            return self.mappings(accounts.natural, accounts.sources)
        written, natural = (
            each.categories.take(each.codes) for each in (accounts.written, accounts.natural)
        )
        centres = [accounts.sources[n] for n in spec.conventions.centres if n in accounts.sources]
        posted = balances_posted_to(
            written, natural if spec.options.account_format else None, centres, used
        )
        return self.mappings(accounts.natural, accounts.sources, posted)

    def pooled(self, accounts: pd.Categorical) -> Mask:
        """Returns which rows have a natural account that some pool's pattern takes."""
        names = accounts.categories
        mappings = self.mappings(keys.from_codes(np.arange(len(names)), names), {})
        return mappings.where(lambda each: each.pools, accounts.codes)

    def matches_a_pool(self, written: str) -> bool:
        account = str(split_accounts(keys.constant(written, 1), self._spec)["account"][0])
        return any(pool and fnmatchcase(account, pattern) for pool, pattern in self.all)

    def mappings(
        self,
        names: pd.Categorical,
        sources: Mapping[str, pd.Categorical],
        posted: Mapping[int, PostedTo] | None = None,
    ) -> Mappings:
        """Maps many natural accounts at once. `posted` has those that a journal posts to.

        Those of one source that match the same patterns share a mapping, unless a message must name
        each.
        """
        posted = posted or {}
        sources = {name: each for name, each in sources.items() if name in self._deciding}
        matches, numbers = self._matcher.match(names.categories)
        numbers = numbers[names.codes]
        source = keys.pack_keys([[each] for each in sources.values()], [names])[0]
        order, offsets, _ = keys.group_keys(pd.factorize(source)[0] * len(matches) + numbers)
        distinct, codes = dict[AccountMapping, int](), np.zeros(len(names), np.int64)
        is_posted, matched = np.isin(np.arange(len(names)), list(posted)), set[Owned]()
        for start, stop in pairwise(offsets.tolist() if len(names) else []):
            alike = order[start:stop]
            cells = {name: each[alike[0]] for name, each in sources.items()}
            own = {name: cell if isinstance(cell, str) else "" for name, cell in cells.items()}
            exact, near = (self._of_source(each, own) for each in matches[numbers[alike[0]]])
            matched.update(exact)
            judged = partial(self._mapping_on, source=own, matched=exact, near=near)
            usual = judged(names[alike[0]], None)
            codes[alike] = distinct.setdefault(usual, len(distinct))
            for at in (alike if usual.fault or near else alike[is_posted[alike]]).tolist():
                codes[at] = distinct.setdefault(judged(names[at], posted.get(at)), len(distinct))
        return Mappings(list(distinct), codes, [each for each in self.all if each not in matched])

    def _of_source(self, positions: Sequence[int], source: Mapping[str, str]) -> list[Owned]:
        """Returns the patterns at these positions, but for those of the pools of other sources."""
        found = (each for at in positions for each in self._owned[self._distinct[at]])
        return [each for each in found if self._may_take(each[0] or "", source)]

    def _may_take(self, pool: str, source: Mapping[str, str]) -> bool:
        """Returns whether a pool may take balances from a source.

        A source that is missing or unknown rules out no pool, and is refused elsewhere.
        """
        stated, entities = (
            self._spec.conventions.sources.get(pool, {}),
            self._spec.conventions.entities,
        )
        return all(
            not key or stated.get(name, key) == key
            for name, key in source.items()
            if not entities or name != entities.dimension or key in entities.names
        )

    def _mapping_on(
        self,
        account: str,
        posted: PostedTo | None,
        source: Mapping[str, str],
        matched: list[Owned],
        near: list[Owned],
    ) -> AccountMapping:
        conventions = self._spec.conventions
        mapping = _mapping(account, matched, near, posted, conventions.is_for_driver)
        centres = [name for name in conventions.centres if name in source]
        if not mapping.pools:
            return AccountMapping((), True) if self._is_own_cost(source, centres) else mapping
        entities = conventions.entities
        if entities and (entity := source.get(entities.dimension)) not in (None, *entities.names):
            fault = (
                f"account {quoted(account)} needs one of the entities "
                f"{join_names(entities.names, 20)}, and has {quoted(entity)}. Correct that, or add "
                "it under [entities]."
            )
            return mapping._replace(fault=fault, code="unknown_entity")
        for name, pool in product((each for each in centres if not source[each]), mapping.pools):
            if name in conventions.sources.get(pool, {}):
                fault = (
                    f"account {quoted(account)} has no {name}, and may be a cost of "
                    f"{join_names(mapping.pools)}. Give it its {name} in the extract, or leave the "
                    "row out with ignore_rows."
                )
                return mapping._replace(fault=fault, code="centre_empty")
        return mapping

    def _is_own_cost(self, source: Mapping[str, str], centres: Sequence[str]) -> bool:
        """Returns whether a balance is of a cost centre that is no pool's source."""
        stated = self._spec.conventions.sources
        if (known := next((name for name in centres if source[name]), None)) is None:
            return False
        return not any(
            self._may_take(pool, source)
            for key in (source[known], None)
            for pool in self._pools_at.get((known, key), ())
            if stated.get(pool, {}).keys() & centres
        )


def _mapping(
    account: str,
    matched: list[Owned],
    candidates: list[Owned],
    posted: PostedTo | None,
    is_for_driver: bool,
) -> AccountMapping:
    ignoring, by_pool = list[str](), defaultdict[str, list[str]](list)
    for pool, pattern in matched:
        (ignoring if pool is None else by_pool[pool]).append(pattern)
    patterns = [pattern for each in by_pool.values() for pattern in each]
    if posted and not posted.is_certain and is_named_in_full(account, patterns):
        posted = None
    # A wide pattern such as "*" does not answer a doubt about one segment.
    is_settled = posted and ignoring and (posted.is_certain or not _narrower(patterns, ignoring))
    if ignoring and (not patterns or _narrower(ignoring, patterns) or is_settled):
        near = _near_miss(account, candidates, is_for_driver) if not patterns else None
        # `ignore_accounts = ["*"]` must not hide a pool's account, and its own name may.
        return (
            near[1]
            if near and not _narrower(ignoring, [near[0] + "*"])
            else AccountMapping((), True)
        )
    if not patterns:
        near = _near_miss(account, candidates, is_for_driver)
        return near[1] if near else AccountMapping(())
    pools = tuple(by_pool)
    nearly_ignored = [p for pool, p in candidates if pool is None and nearly_matches(account, p)]
    if len(pools) == 1 and not (ignoring or nearly_ignored or posted):
        return AccountMapping(pools)
    name, fault, code = f"account {quoted(account)}", None, "pattern_nearly_matches"
    ignore = f"add {quoted(_escaped(account))} to ignore_accounts"
    if len(pools) > 1:
        code = "account_in_two_pools"
        fault = (
            f"{name} matches the patterns of {join_names(pools)}. Narrow them in "
            "[inputs.pools.accounts] so that one pool takes it."
        )
    elif ignoring and not _narrower(patterns, ignoring):
        code = "account_pooled_and_ignored"
        fault = (
            f"{name} matches {quoted(patterns[0])} of {pools[0]} and {quoted(ignoring[0])} of "
            f"ignore_accounts, and neither lies inside the other. In [inputs.pools], {ignore}, "
            f"or to the patterns of {pools[0]}."
        )
    elif posted:
        code, where = "account_posted_to", "it" if posted.account == account else posted.account
        otherwise = "post to another account"
        if not posted.is_certain:
            otherwise = f"if it is another account, name it in full among those of {pools[0]}"
        fault = (
            f"{name} is in {pools[0]}, and Tieout posts to {where}, so the pool would change once "
            f"its journal is imported. In [inputs.pools], {ignore}; or {otherwise}."
        )
    elif nearly_ignored and not _narrower(patterns, [p + "*" for p in nearly_ignored]):
        fault = (
            f"{name} is in {pools[0]}, and {quoted(nearly_ignored[0])} of ignore_accounts misses "
            f"it only by capitals or by its name. In [inputs.pools], {ignore}, or to the patterns "
            f"of {pools[0]}."
        )
    return AccountMapping(pools, fault=fault, code=code) if fault else AccountMapping(pools)


def _near_miss(
    account: str, candidates: list[Owned], is_for_driver: bool
) -> tuple[str, AccountMapping] | None:
    for pool, pattern in candidates:
        if pool is not None and nearly_matches(account, pattern):
            name, misses = quoted(_escaped(account)), "misses it only by capitals or by its name"
            fault = (
                f"account {quoted(account)} is in no pool, and {quoted(pattern)} of {pool} "
                f"{misses}. In [inputs.pools], add {name} to the patterns of {pool}, or to "
                "ignore_accounts."
            )
            if is_for_driver:
                fault = (
                    f"account {quoted(account)} is not counted, and {quoted(pattern)} {misses}. "
                    f"Add {name} to `accounts` in [drivers.{pool}], or leave its rows out with "
                    "ignore_rows in [inputs.pools]."
                )
            return pattern, AccountMapping((pool,), fault=fault, code="pattern_nearly_matches")
    return None


def _escaped(account: str) -> str:
    return re.sub(r"([*?[])", r"[\1]", account)


def _narrower(patterns: Sequence[str], others: Sequence[str]) -> bool:
    """Returns whether one of `patterns` lies wholly inside each of `others`, and is not the
    same."""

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
    """Returns whether all that the tokens of one pattern match is matched by the other's."""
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
