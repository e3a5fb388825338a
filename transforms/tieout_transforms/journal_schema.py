"""The journal's columns and kinds of row.

A debit is positive and a credit negative.

A pool's rows are consecutive: its allocations in key order, any plug or recovery, its rounding
differences, and the credit to the pool. `currency` and `posted_minor` are the cost in the pool's
currency. With entities, the pool's intercompany rows follow, which have no cost, and every row also
has its amount in its own entity's currency. `in_local_currency` gives that view.
"""

from collections.abc import Container, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.columns import NumberColumn, TextColumn
from tieout_transforms.exact.integers import Index, Ints, Mask

KINDS = ("allocation", "plug", "recovery", "rounding_differences", "pool")
INTERCOMPANY = ("due_from", "due_to", "markup")
LABELS = {
    "allocation": "Allocation",
    "plug": "Plug",
    "recovery": "Recovery",
    "rounding_differences": "Rounding differences",
    "pool": "Pool allocated",
    "due_from": "Due from",
    "due_to": "Due to",
    "markup": "Mark-up",
}

BRIDGE = ("model", "reconciliation", "rounding")
"""In millionths, as `model_micro` and so on, these add up to `posted_minor`. There is also a
`site_<n>_micro` for each site. `reconciliation_micro` is the sum of those and of any `STEPS`."""
OVERRIDE, TRUE_UP = NumberColumn("_override_micro"), NumberColumn("_true_up_micro")
STEPS = {OVERRIDE: "Overrides", TRUE_UP: "True-up"}
"""The steps that may follow the sites, with their names. No limit applies to what they move."""
REASON = TextColumn("_reason")
"""Why a line is overridden, or which kind of recovery it is."""
NATURAL = TextColumn("_natural")
"""Among the rows that are booked: the natural account, if the row is one account's part of a
line."""
PART_OF = NumberColumn("_part_of")
"""Among the rows that are booked: the number of the journal's line that a row is all or part of."""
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
    """Returns the rows that add up to each pool's total: all but its credit and intercompany."""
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
    reason = line[REASON] if isinstance(line.get(REASON), str) else ""
    if line["kind"] == "allocation":
        return f"{named}, agreed: {reason}" if reason else named
    if line["kind"] in INTERCOMPANY:
        on = " on charges to" if line["kind"] == "markup" else ""
        return f"{LABELS[line['kind']]}{on} {line.get(COUNTERPARTY)}, in {named}"
    label = reason if reason and line["kind"] == "recovery" else LABELS[line["kind"]]
    return f"{label} on {named}" if named else label


def site_columns(journal: pd.DataFrame) -> list[str]:
    return [
        name for name in journal.columns if name.startswith("site_") and name.endswith("_micro")
    ]


def step_columns(journal: pd.DataFrame) -> list[NumberColumn]:
    """Returns those of the `STEPS` that a journal has."""
    return [name for name in STEPS if name in journal]


def moved_by_sites(journal: pd.DataFrame) -> Ints:
    """Returns each row's reconciliation, without what overrides and true-ups moved."""
    steps = (name.of(journal) for name in step_columns(journal))
    return reduce(integers.subtract, steps, journal["reconciliation_micro"].to_numpy())


def amount_columns(journal: pd.DataFrame) -> list[str]:
    return [name for name in journal.columns if name.endswith(("_micro", "_minor"))]


def rows_of_cells(journal: pd.DataFrame, cells: pd.DataFrame) -> Index:
    """Returns the position in a journal of the row that each cell is a part of."""
    starts = keys.runs_of(journal, ["pool"])[:-1]
    names = pd.Index(keys.text(journal, "pool")[starts], dtype="str")
    return np.asarray(
        starts[keys.codes_in(keys.text(cells, "pool"), names)] + cells["place"].to_numpy()
    )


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
