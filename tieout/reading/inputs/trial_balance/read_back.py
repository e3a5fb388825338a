"""Finds the rows of a journal by natural account that a later extract would count again."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from tieout.reading.inputs.trial_balance.centres import split_accounts
from tieout.reading.inputs.trial_balance.reader import ExtractReader
from tieout_transforms.exact import keys
from tieout_transforms.journal_schema import is_pool_credit
from tieout_transforms.problems import Problem

_CLEARING = (
    'Credit a clearing account, as with credit = "{account}-9999", or a clearing centre, with '
    "`credit` under [pools.NAME]."
)


def rows_read_back(
    extract: ExtractReader, rows: pd.DataFrame, told_apart_by: Collection[str]
) -> Iterator[Problem]:
    """Refuses each pool and ledger driver that would take in one of `rows` once it is imported.

    `rows` have the journal's `kind`, `account` and dimensions. `told_apart_by` are the dimensions
    that the extract gives its balances.
    """
    spec = extract.spec
    parts = split_accounts(keys.text(rows, "account"), spec)
    sources = {name: parts.get(name, keys.text(rows, name)) for name in told_apart_by}
    mappings, is_credit = extract.patterns.mappings(parts["account"], sources), is_pool_credit(rows)
    taken = np.flatnonzero(mappings.where(lambda each: each.pools, np.arange(len(rows))))
    first = {pool: row for row in taken[::-1].tolist() for pool in mappings.of(row).pools}
    for pool, row in sorted(first.items()):
        remedy = _CLEARING if is_credit[row] else "Change `debit`."
        if not spec.conventions.sources.get(pool, {}).keys() & spec.conventions.centres:
            remedy = (
                f"Give {pool} its cost centre, as `source` under [pools.{pool}], so that it takes "
                "no other centre's balances."
            )
        yield _refusal(rows["account"].iloc[row], f"the pool {pool}", remedy)
    for name in spec.conventions.ledger_drivers:
        for row in np.flatnonzero(extract.for_driver(name).patterns.pooled(parts["account"]))[:1]:
            remedy = f"Narrow `accounts` in [drivers.{name}]."
            yield _refusal(rows["account"].iloc[row], f"the driver {name}", remedy)


def _refusal(account: str, taker: str, remedy: str) -> Problem:
    return Problem(
        f'[accounts.natural] would post to "{account}", and {taker} counts that balance. A trial '
        f"balance does not say which journals it already has. {remedy}",
        code="account_posted_to",
    )
