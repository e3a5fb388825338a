"""The journal's columns and kinds of row.

A debit is positive and a credit negative.

A pool's rows are consecutive: its allocations in key order, any plug, its rounding differences, and
the credit to the pool. `currency` and `posted_minor` are the cost in the pool's currency. With
entities, the pool's intercompany rows follow, which have no cost, and every row also has its amount
in its own entity's currency. `in_local_currency` gives that view.
"""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tieout_transforms.exact import keys
from tieout_transforms.exact.columns import NumberColumn, TextColumn
from tieout_transforms.exact.integers import Ints, Mask

KINDS = ("allocation", "plug", "rounding_differences", "pool")
INTERCOMPANY = ("due_from", "due_to", "markup")
LABELS = dict(
    zip(KINDS, ("Allocation", "Plug", "Rounding differences", "Pool allocated"), strict=True)
) | dict(zip(INTERCOMPANY, ("Due from", "Due to", "Mark-up"), strict=True))
BRIDGE = ("model", "reconciliation", "rounding")
"""In millionths, as `model_micro` and so on, these add up to `posted_minor`. There is also a
`site_<n>_micro` for each site, and `reconciliation_micro` is their sum."""
LINE_COLUMNS = ("pool", "currency", "exponent", "name", "kind", "account")
"""What describes a line, besides its dimensions. `name` comes from the units list."""
RECEIVED_BY = TextColumn("_received_by")
"""In a cascade, the pool that receives a line. A line without one is a final charge."""
RECEIVED = NumberColumn("_received_minor")
"""In a cascade, on a pool's credit: how much of its total it received from other pools."""
ENTITY, COUNTERPARTY = TextColumn("_entity"), TextColumn("_counterparty")
"""Whose books a row is in and, if it is about a charge between two entities, the other one."""
CHARGE = NumberColumn("_charge_minor")
"""A row's amount in the pool's currency: for a line, its cost and its mark-up."""
LOCAL = NumberColumn("_local_minor")
"""A row's amount in the currency of its own entity."""
LOCAL_CURRENCY, LOCAL_EXPONENT = TextColumn("_local_currency"), NumberColumn("_local_exponent")
"""The currency of `LOCAL`, and its decimals."""
POOL_CURRENCY, POOL_EXPONENT = TextColumn("_pool_currency"), NumberColumn("_pool_exponent")
"""The currency of `CHARGE` and its decimals, in the view that `in_local_currency` gives."""
LEDGER_COLUMNS = ("posting", "reversal", "line")
"""The columns that the ledger adds when a journal is read back."""


def has_cascade(journal: Container[Any]) -> bool:
    """Returns whether a journal was made by a cascade, and so has `RECEIVED_BY` and `RECEIVED`."""
    return RECEIVED_BY in journal


def has_entities(journal: Container[Any]) -> bool:
    """Returns whether a journal was made with entities, and so has `ENTITY` and `COUNTERPARTY`."""
    return ENTITY in journal


def has_local_amounts(journal: Container[Any]) -> bool:
    """Returns whether a journal has `LOCAL` amounts apart from its costs. One with entities has,
    until `in_local_currency` puts them in the costs' place."""
    return LOCAL in journal


def dimensions_of(journal: pd.DataFrame) -> list[str]:
    """Returns the dimensions that a journal was posted with."""
    others = {*LINE_COLUMNS, *LEDGER_COLUMNS, *amount_columns(journal)}
    return [name for name in journal.columns if name not in others and not name.startswith("_")]


def is_pool_credit(journal: pd.DataFrame) -> Mask:
    """Returns which rows credit a pool with its total."""
    return of_kind(journal, "pool")


def of_kind(journal: pd.DataFrame, *kinds: str) -> Mask:
    return keys.has(journal, "kind", *kinds)


def lines_of(journal: pd.DataFrame) -> pd.DataFrame:
    """Returns the rows that add up to each pool's total: its allocations, plug and differences."""
    return journal[of_kind(journal, *KINDS[:-1])].reset_index(drop=True)


def in_local_currency(journal: pd.DataFrame) -> pd.DataFrame:
    """Returns the journal with `currency`, `exponent` and `posted_minor` in each row's entity's
    currency.

    Rows that were posted without entities are unchanged.
    """
    if not has_local_amounts(journal):
        return journal
    currency = LOCAL_CURRENCY.of(journal)

    def unless_plain(column: str, otherwise: str) -> Ints:
        return np.where(currency.codes < 0, journal[otherwise], journal[column])

    about: dict[str, Any] = {POOL_CURRENCY: journal["currency"], POOL_EXPONENT: journal["exponent"]}
    return journal.assign(
        currency=keys.coalesce(currency, keys.text(journal, "currency")),
        exponent=unless_plain(LOCAL_EXPONENT, "exponent"),
        posted_minor=unless_plain(LOCAL, "posted_minor"),
        **{CHARGE: unless_plain(CHARGE, "posted_minor"), **about},
    ).drop(columns=[LOCAL, LOCAL_CURRENCY, LOCAL_EXPONENT])


def line_name(line: Mapping[Any, Any], dimensions: Sequence[str]) -> str:
    """Returns a row's name for a person, such as "North / BU-3 (Retail)" or "Plug on North /
    BU-5"."""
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
    """Returns the journal that reverses this one."""
    return journal.assign(**{name: -journal[name] for name in amount_columns(journal)})


def in_pool_order(journals: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenates the journals of different pools, sorted by pool."""
    journal = keys.concat_frames(journals)
    if len(journals) == 1:
        return journal
    return journal.take(keys.sort_order(keys.row_keys([journal], ["pool"])[0])).reset_index(
        drop=True
    )
