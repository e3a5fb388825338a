"""Converts a journal to the DataFrames that Python callers get, with plain text columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tieout_transforms.exact import keys
from tieout_transforms.journal.pool_summary import pool_summary
from tieout_transforms.journal_schema import (
    BRIDGE,
    CHARGE,
    KINDS,
    REASON,
    RECEIVED_BY,
    has_local_amounts,
    in_local_currency,
    of_kind,
)

_FIGURES = [*(f"{name}_micro" for name in BRIDGE), "posted_minor"]
_OF_A_GROUP = ["received_by", "markup_minor", "local_currency", "local_minor"]
_POOL_FIGURES = ["own_minor", "received_minor", "total_minor", "allocated_minor", "plug_minor"]
_POOL_FIGURES += [
    "rounding_differences_minor",
    "difference_minor",
    "miss_micro",
    "adjustment_micro",
]


def lines_frame(
    journal: pd.DataFrame | None, dimensions: Sequence[str], further: Sequence[str] = ()
) -> pd.DataFrame:
    """Returns the lines that add up to each pool's total, with any of the `further` columns that
    exist."""
    texts = ["pool", "currency", *dimensions, "kind"]
    if journal is None:
        return _empty(texts, _FIGURES)
    rows, lines = with_public_names(journal), of_kind(journal, *KINDS[:-1])
    names = [n for n in (*texts, *_FIGURES, *further, *_OF_A_GROUP, "reason") if n in rows]
    names = list(dict.fromkeys(names))
    return pd.DataFrame({name: _plain_text(rows[name].values[lines]) for name in names}, copy=False)


def with_public_names(rows: pd.DataFrame) -> pd.DataFrame:
    """Renames the columns that cascades, overrides and entities add to the manual's names."""
    public = {RECEIVED_BY: "received_by", REASON: "reason"}
    added = {
        name: keys.text(rows, own)
        for own, name in public.items()
        if own in rows and name not in rows
    }
    lines = rows.assign(**added) if added else rows
    if not has_local_amounts(lines):
        return lines
    own = in_local_currency(lines)
    return lines.assign(
        markup_minor=own[CHARGE] - lines["posted_minor"],
        local_currency=own["currency"],
        local_exponent=own["exponent"],
        local_minor=own["posted_minor"],
    )


def pools_frame(journal: pd.DataFrame | None) -> pd.DataFrame:
    if journal is None:
        return _empty(["pool", "currency"], _POOL_FIGURES)
    pools = pool_summary(journal)
    recovery = ["recovery_minor"] if pools["recovery_minor"].any() else []
    return with_plain_text(pools[["pool", "currency", *_POOL_FIGURES, *recovery]])


def with_plain_text(rows: pd.DataFrame) -> pd.DataFrame:
    coded = rows.select_dtypes("category").columns
    return rows.assign(**{name: _plain_text(rows[name].values) for name in coded})


def _plain_text(values: Any) -> Any:
    if not isinstance(values, pd.Categorical):
        return values
    missing, names = values.codes < 0, keys.as_arrow(values.categories)
    if len(names) == 1 and not missing.any():
        return pd.array(pa.repeat(names[0], len(values)), "str")
    codes = pa.array(values.codes, mask=missing if missing.any() else None)
    return pd.array(names.take(codes), "str")


def _empty(texts: list[str], figures: list[str]) -> pd.DataFrame:
    return pd.DataFrame(columns=texts, dtype="str").assign(**dict.fromkeys(figures, np.int64(0)))
