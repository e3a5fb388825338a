"""A driver from the ledger, such as revenue: each unit's movement on some accounts of the
extract."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import compress

import numpy as np
import pandas as pd

from tieout.reading.inputs.pools import TotalsContext
from tieout.reading.inputs.reader import PostedRows
from tieout.reading.inputs.trial_balance.centres import split_accounts
from tieout.reading.inputs.trial_balance.reader import ExtractReader
from tieout.reading.spec import InputSpec
from tieout.reading.tables.exact_sums import exact_sums
from tieout.reading.text import quoted
from tieout_transforms.exact import keys, numbers
from tieout_transforms.inputs.balances import NATURAL_ACCOUNT_COLUMN, WRITTEN_ACCOUNT_COLUMN
from tieout_transforms.inputs.tables import ROW_NUMBER, SOURCE_FILE, Table, row_location
from tieout_transforms.journal.posted_to import JournalAccounts, balances_posted_to
from tieout_transforms.problems import Problem, join_names

_IDLE_PATTERN = "pattern_matches_nothing"
_OF_A_POOL = ("pool_mixed", "opening_balance_unusable", "file_cut_short")
"""The codes of problems that are about a pool's one total, which a driver does not have."""


def driver_balances(extract: ExtractReader, name: str, period: str, posted: PostedRows) -> Table:
    """Returns a row for each balance of a driver's accounts in one period.

    Each has its unit's keys, its `account` as messages name it, the written and the natural
    account, its `currency`, and its movement as `amount`, with the sign that the driver counts.
    """
    reader, conventions = extract.for_driver(name), extract.spec.conventions
    table = reader.totals(period, TotalsContext(posted=posted))
    problems = [
        Problem(f"Driver {name}: {each.message.removeprefix(f'Pool {name}: ')}", code=each.code)
        for each in table.problems
        if each.code not in _OF_A_POOL
    ]
    accounts = table.accounts
    if problems or accounts is None:
        return Table(pd.DataFrame(), tuple(problems), files=table.files)
    own = accounts[accounts["pool"] == name].reset_index(drop=True)
    if problems := list(_unusable(own, accounts, reader.spec, name, period)):
        return Table(pd.DataFrame(), tuple(problems), files=table.files)

    sign = -1 if conventions.ledger_drivers[name].reverse_sign else 1
    signs = np.where(own["period"] < period, -sign, sign).tolist()
    balances = [Decimal(text) * each for text, each in zip(own["balance"], signs, strict=True)]
    texts = {"account": "account", SOURCE_FILE: "file", "currency": "currency"}
    texts |= {each: each for each in (WRITTEN_ACCOUNT_COLUMN, NATURAL_ACCOUNT_COLUMN)}
    texts |= {each: f"source_{each}" for each in conventions.dimensions}
    rows = pd.DataFrame({column: own[given] for column, given in texts.items()})
    if (entities := conventions.entities) and "currency" not in reader.source_for(period).rows(
        [period]
    ).rows:
        rows["currency"] = rows[entities.dimension].map(entities.currencies)
    rows = rows.astype("category").assign(**{ROW_NUMBER: own["row"]})
    first, balance = keys.group_rows(rows, ["account", "currency"])
    movements = exact_sums(pd.Series(balances, dtype=object), balance, len(first))
    rows = rows.take(first).reset_index(drop=True)
    rows = rows.assign(period=keys.constant(period, len(rows)), amount=movements)

    unowned = (rows[list(conventions.dimensions)] == "").any(axis=1).to_numpy()
    problems = [
        Problem(
            f"{row_location(rows, row)}: the account {quoted(rows['account'].iloc[row])} counts "
            f"towards the driver {name}, and the extract does not say whose it is. Give it its "
            f"{join_names(conventions.dimensions)}, or narrow `accounts` in [drivers.{name}].",
            code="balance_without_unit",
        )
        for row in np.flatnonzero(unowned & (numbers.floats(movements) != 0)).tolist()
    ]
    idle = [each for each in table.notes if (each.code, each.pool) == (_IDLE_PATTERN, name)]
    notes = tuple(replace(each, pool=None) for each in idle)
    return Table(rows[~unowned].reset_index(drop=True), tuple(problems), notes, table.files)


def _unusable(
    own: pd.DataFrame, accounts: pd.DataFrame, spec: InputSpec, name: str, period: str
) -> Iterator[Problem]:
    """Yields why an extract cannot give a driver. `own` are the driver's rows of its `accounts`."""
    file = accounts["file"].iloc[0] if len(accounts) else spec.where
    if lacking := [each for each in spec.dimensions if f"source_{each}" not in accounts]:
        yield Problem(
            f"{file}: the driver {name} needs each balance's {join_names(lacking)}, and the "
            "extract does not say whose a balance is. In [inputs.pools], name "
            f"`source_{lacking[0]}` in `columns`, or set an account_format such as "
            f'"{{account}}-{{{lacking[0]}}}".',
            code="balance_without_unit",
        )
    elif not len(own):
        yield Problem(
            f"{file}: no account of {period} matches the driver {name}. Correct `accounts` in "
            f"[drivers.{name}], or export the extract with those accounts.",
            code="driver_missing",
        )
    elif entities := spec.conventions.entities:
        # An entity that one of the two periods lacks is missing, and not zero.
        column = f"source_{entities.dimension}"
        for each, present in accounts.groupby("period")[column]:
            for entity in sorted(set(own[column]).difference(present)):
                yield Problem(
                    f"Driver {name}: {each!s} has no accounts of {entity}, so its movement in "
                    f"{period} is not known. Add them. If it is new, give it one row with a "
                    "balance of 0.",
                    code="part_missing",
                )


def posted_to_by_journal(
    extract: ExtractReader, name: str, balances: pd.DataFrame, used: JournalAccounts
) -> Iterator[Problem]:
    """Refuses a driver that counts an account which a journal posts to.

    `used` has the journals' accounts, without their centres.
    """
    reader, ours = extract.for_driver(name), sorted(account for (account,) in used)
    spelt = keys.from_codes(np.arange(len(ours)), ours)
    matched = reader.patterns.pooled(split_accounts(spelt, reader.spec)["account"])
    written, natural = (
        pd.Index(balances[each].astype("str"))
        for each in (WRITTEN_ACCOUNT_COLUMN, NATURAL_ACCOUNT_COLUMN)
    )
    found = balances_posted_to(
        written, natural if reader.spec.options.account_format else None, [], used
    )
    hits = {*compress(ours, matched), *(each.account for each in found.values() if each.is_certain)}
    if hits:
        yield Problem(
            f"The driver {name} counts {join_names(sorted(hits))}, which Tieout posts to, so it "
            f"would change once the journal is imported. Narrow `accounts` in [drivers.{name}], or "
            "post to another account.",
            code="account_posted_to",
        )
