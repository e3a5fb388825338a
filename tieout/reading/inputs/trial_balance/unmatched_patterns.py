"""Checks the patterns that match no account.

A misspelling is refused, and any other gets a warning.
"""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd

from tieout.reading.cells.patterns import MISSPELT, has_long_word, misspelt, near_miss
from tieout.reading.inputs.trial_balance.account_mapping import Mappings, Owned
from tieout.reading.inputs.trial_balance.centres import Accounts
from tieout.reading.spec import InputSpec
from tieout.reading.text import as_setting, cleaned, quoted
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask
from tieout_transforms.inputs.tables import SOURCE_FILE
from tieout_transforms.journal.posted_to import JournalAccounts
from tieout_transforms.problems import Problem, join_names


def misspelt_patterns(
    rows: pd.DataFrame, mappings: Mappings, moved: Mask, spec: InputSpec
) -> Iterator[Problem]:
    """Refuses a pattern that misses an account by a letter, or only by its heading.

    `moved` marks the accounts that have a balance. Only those count, and only if no pattern names
    them in full.
    """
    if not mappings.unmatched:
        return
    options, natural = spec.options, Accounts.of(rows, spec).natural
    names = natural.categories.take(natural.codes)
    named = map(cleaned, chain(options.ignore_accounts, *options.accounts.values()))
    open_to_doubt, every = moved & ~keys.is_in(names, list(named)), np.arange(len(names))
    unmapped = names[moved & mappings.where(lambda each: not (each.pools or each.ignored), every)]

    @cache
    def lacking(owner: str | None) -> pd.Index:
        """Returns the accounts that are not yet in this pool, or with None not yet ignored."""
        has = mappings.where(lambda each: owner in each.pools if owner else each.ignored, every)
        return names[open_to_doubt & ~has]

    for owner, pattern in mappings.unmatched:
        file, account = rows[SOURCE_FILE].iloc[0] if len(rows) else "", pattern.partition(":")[2]
        if has_long_word(pattern) and (meant := near_miss(pattern, lacking(owner), sets=True)):
            if not keys.nearly_matches(meant, pattern):
                text = misspelt(pattern, owner or "ignore_accounts", meant)
                yield Problem(f"{file}: {text}", owner, code=MISSPELT)
        elif owner and account and account in unmapped:
            yield Problem(
                f"{file}: {quoted(pattern)} of {owner} matches nothing, and {quoted(account)} is "
                "in no pool, under another heading or none. Correct the pattern, or add "
                f"{as_setting(account)} to ignore_accounts.",
                owner,
                code="pattern_nearly_matches",
            )


def idle_patterns(
    rows: pd.DataFrame, unmatched: list[Owned], used: JournalAccounts, spec: InputSpec
) -> Iterator[Problem]:
    """Warns of the patterns that match no account."""
    idle = defaultdict[str | None, list[str]](list)
    for owner, pattern in unmatched if len(keys.text(rows, "account").categories) else ():
        # An account that Tieout posts to has no balance until a journal has been imported.
        awaited = owner is None and any(
            fnmatchcase(account, pattern) or account in pattern for account, *_ in used
        )
        if not awaited:
            idle[owner].append(quoted(pattern))
    for owner, each in idle.items():
        table = f"[drivers.{owner}]" if spec.conventions.is_for_driver else "[inputs.pools]"
        yield Problem(
            f"{rows[SOURCE_FILE].iloc[0]}: no account of {rows['period'].iloc[0]} matches "
            f"{join_names(each, 20)} of {owner or 'ignore_accounts'}. Check the patterns in "
            f"{table}.",
            owner,
            code="pattern_matches_nothing",
        )
