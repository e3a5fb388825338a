"""Adds a close's reconciled subtotals to its lines, for `reconcile`. They are never posted."""

import pandas as pd

from tieout_transforms import journal_schema
from tieout_transforms.exact import integers, keys
from tieout_transforms.inputs.period_data import PeriodData


def with_subtotals(lines: pd.DataFrame, data: PeriodData) -> pd.DataFrame:
    """Adds a row after each pool's lines for each of its subtotals, summed from the lines under
    it."""
    named = ["pool", *data.dimensions]
    rows = keys.concat_frames([data.predictions.rows[named], data.subtotals.rows[named]])
    rows = rows.take(keys.group_rows(rows, named)[0])
    own = lines[lines["kind"] == "allocation"]
    members = keys.membership(rows, own, named).tocoo()
    # The lines under one subtotal may be in several entities' currencies, which cannot be added.
    sums = {
        name: integers.sums_by(own[name].to_numpy()[members.col], members.row, len(rows))
        * (name != "local_minor")
        for name in journal_schema.amount_columns(lines)
    }
    pool = keys.codes_in(keys.text(rows, "pool"), data.names)
    rows = rows.assign(currency=keys.text(data.pools, "currency")[pool], kind="subtotal")
    both = pd.concat([lines, rows.astype("str").assign(**sums)])
    return both.sort_values("pool", kind="stable", ignore_index=True)
