"""The journal: one table in which a debit is positive and a credit negative.

A pool's rows stand together: its allocations in key order, any plug, its rounding differences, and
the credit to the pool, which has only `posted_minor`. Its `currency` and `posted_minor` are the
pool's cost. Across entities, its intercompany rows follow, which have no cost, and every row also
says what its own books get: `in_own_books` gives that view.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Ints, Mask

KINDS = ("allocation", "plug", "rounding_differences", "pool")
INTERCOMPANY = ("due_from", "due_to", "markup")
LABELS = dict(
    zip(KINDS, ("Allocation", "Plug", "Rounding differences", "Pool allocated"), strict=True)
) | dict(zip(INTERCOMPANY, ("Due from", "Due to", "Mark-up"), strict=True))
BRIDGE = ("model", "reconciliation", "rounding")
"""In millionths, as `model_micro` and so on, these add up to `posted_minor`. There is also a
`site_<n>_micro` for each site, and `reconciliation_micro` is their sum."""
OWN = ("pool", "currency", "exponent", "name", "kind", "account")
"""What describes a line, besides its dimensions. `name` comes from the units list."""
RECEIVED_BY = "_received_by"
"""In a cascade, the pool that receives a line. A line without one is a final charge."""
RECEIVED = "_received_minor"
"""In a cascade, on a pool's credit: how much of its total it received from other pools."""
ENTITY, COUNTERPARTY = "_entity", "_counterparty"
"""Whose books a row is in and, if it is about a charge between two entities, the other one."""
CHARGE = "_charge_minor"
"""A row's amount in the pool's currency: for a line, its cost and its mark-up."""
LOCAL, LOCAL_CURRENCY, LOCAL_EXPONENT = "_local_minor", "_local_currency", "_local_exponent"
"""What the row's own books get."""
POOL_CURRENCY, POOL_EXPONENT = "_pool_currency", "_pool_exponent"
"""Those of `CHARGE`, in the view of `in_own_books`."""
FROM_LEDGER = ("posting", "reversal", "line")
"""What the ledger adds when it serves a journal."""


def dimensions_of(journal: pd.DataFrame) -> list[str]:
    """Those that it was posted with. No dimension may have the name of another column."""
    others = {*OWN, *FROM_LEDGER, *amount_columns(journal)}
    return [name for name in journal.columns if name not in others and not name.startswith("_")]


def credits(journal: pd.DataFrame) -> Mask:
    """The rows that take each pool out of its own account."""
    return of_kind(journal, "pool")


def of_kind(journal: pd.DataFrame, *kinds: str) -> Mask:
    return keys.has(journal, "kind", *kinds)


def lines_of(journal: pd.DataFrame) -> pd.DataFrame:
    """The rows that add up to each pool's total: its allocations, plug and differences."""
    return journal[of_kind(journal, *KINDS[:-1])].reset_index(drop=True)


def in_own_books(journal: pd.DataFrame) -> pd.DataFrame:
    """With `currency`, `exponent` and `posted_minor` as each row's own books have them. Rows that
    were posted without entities stay as they are."""
    if LOCAL not in journal:
        return journal
    currency = keys.text(journal, LOCAL_CURRENCY)

    def unless_plain(column: str, otherwise: str) -> Ints:
        return np.where(currency.codes < 0, journal[otherwise], journal[column])

    about: dict[str, Any] = {POOL_CURRENCY: journal["currency"], POOL_EXPONENT: journal["exponent"]}
    return journal.assign(
        currency=keys.first_given(currency, keys.text(journal, "currency")),
        exponent=unless_plain(LOCAL_EXPONENT, "exponent"),
        posted_minor=unless_plain(LOCAL, "posted_minor"),
        **{CHARGE: unless_plain(CHARGE, "posted_minor"), **about},
    ).drop(columns=[LOCAL, LOCAL_CURRENCY, LOCAL_EXPONENT])


def line_name(line: Mapping[Any, Any], dimensions: Sequence[str]) -> str:
    """One row of a journal for a person: "North / BU-3 (Retail)", or "Plug on North / BU-5"."""
    named = " / ".join(key for key in map(line.get, dimensions) if isinstance(key, str))
    named += f" ({line['name']})" if isinstance(line.get("name"), str) else ""
    if line["kind"] == "allocation":
        return named
    if line["kind"] in INTERCOMPANY:
        on = " on charges to" if line["kind"] == "markup" else ""
        return f"{LABELS[line['kind']]}{on} {line.get(COUNTERPARTY)}, in {named}"
    return f"{LABELS[line['kind']]} on {named}" if named else LABELS[line["kind"]]


def site_columns(journal: pd.DataFrame) -> list[str]:
    return [
        name for name in journal.columns if name.startswith("site_") and name.endswith("_micro")
    ]


def amount_columns(journal: pd.DataFrame) -> list[str]:
    return [name for name in journal.columns if name.endswith(("_micro", "_minor"))]


def negated(journal: pd.DataFrame) -> pd.DataFrame:
    """The journal that reverses this one."""
    return journal.assign(**{name: -journal[name] for name in amount_columns(journal)})


def in_pool_order(journals: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Journals of different pools as one."""
    journal = keys.concatenated(journals)
    if len(journals) == 1:
        return journal
    return journal.take(keys.sort_order(keys.packed([journal], ["pool"])[0])).reset_index(drop=True)
