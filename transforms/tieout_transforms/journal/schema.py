"""The journal: one table in which a debit is positive and a credit negative.

Its columns are `pool`, `currency`, `exponent`, the dimensions, `name` (with a units list), `kind`,
`account`, `model_micro`, a `site_<n>_micro` for each site, `reconciliation_micro` (the sites
together), `rounding_micro` and `posted_minor`. A pool's rows are its allocations in key order, any
plug, its rounding differences, and last the credit to the pool, which has only `posted_minor`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.numbers import MICRO

KINDS = ("allocation", "plug", "rounding_differences", "pool")
LABELS = dict(
    zip(KINDS, ("Allocation", "Plug", "Rounding differences", "Pool allocated"), strict=True)
)


def of_kind(journal: pd.DataFrame, *kinds: str) -> Mask:
    values = keys.text(journal, "kind")
    return np.asarray(np.append(values.categories.isin(kinds), False)[values.codes])


def lines_of(journal: pd.DataFrame) -> pd.DataFrame:
    """The rows that add up to each pool's total: all but the credit to the pool."""
    return journal[~of_kind(journal, "pool")].reset_index(drop=True)


def line_name(line: Mapping[str, Any], dimensions: Sequence[str]) -> str:
    """One row of a journal for a person: "North / BU-3 (Retail)", or "Plug on North / BU-5"."""
    named = " / ".join(key for key in map(line.get, dimensions) if isinstance(key, str))
    named += f" ({line['name']})" if isinstance(line.get("name"), str) else ""
    if line["kind"] == "allocation":
        return named
    return f"{LABELS[line['kind']]} on {named}" if named else LABELS[line["kind"]]


def site_columns(journal: pd.DataFrame) -> list[str]:
    return [name for name in journal if name.startswith("site_") and name.endswith("_micro")]


def amount_columns(journal: pd.DataFrame) -> list[str]:
    return [name for name in journal if name.endswith(("_micro", "_minor"))]


def negated(journal: pd.DataFrame) -> pd.DataFrame:
    """The journal that reverses this one."""
    return journal.assign(**{name: -journal[name] for name in amount_columns(journal)})


def in_pool_order(journals: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Journals of different pools as one."""
    journal = keys.concatenated(journals)
    if len(journals) == 1:
        return journal
    return journal.take(keys.sort_order(keys.packed([journal], ["pool"])[0])).reset_index(drop=True)


def summary(journal: pd.DataFrame) -> pd.DataFrame:
    """Each pool's tie-out, a row a pool.

    `miss_micro` is the model's sum less the total, `adjustment_micro` what the sites added to the
    lines, `moved_micro` the same ignoring signs, and `difference_minor` what is left untied.
    """
    names = keys.union([keys.used(keys.text(journal, "pool"))])
    pool = keys.codes_in(keys.text(journal, "pool"), names)
    allocation = of_kind(journal, "allocation")

    def total(values: Ints, rows: Mask) -> Ints:
        return integers.sums_by(np.where(rows, values, 0), pool, len(names))

    posted, reconciliation = (
        journal[c].to_numpy() for c in ("posted_minor", "reconciliation_micro")
    )
    totals = -total(posted, of_kind(journal, "pool"))
    model = total(journal["model_micro"].to_numpy(), allocation)
    any_row = np.zeros(len(names), np.int64)
    any_row[pool] = np.arange(len(pool))
    return pd.DataFrame(
        {
            "pool": names,
            "currency": keys.text(journal, "currency")[any_row],
            "exponent": journal["exponent"].to_numpy()[any_row],
            "lines": total(allocation, allocation),
            "total_minor": totals,
            "model_micro": model,
            "miss_micro": integers.subtract(model, integers.multiply(totals, MICRO)),
            **{name: total(journal[name].to_numpy(), allocation) for name in site_columns(journal)},
            "adjustment_micro": total(reconciliation, allocation),
            "moved_micro": total(np.abs(reconciliation), allocation),
            "allocated_minor": total(posted, allocation),
            "plug_minor": total(posted, of_kind(journal, "plug")),
            "rounding_differences_minor": total(posted, of_kind(journal, "rounding_differences")),
            "difference_minor": total(posted, np.ones(len(pool), bool)),
        }
    )
