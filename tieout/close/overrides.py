"""Chooses the overrides that apply in a period."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tieout_transforms.calendar import Calendar
from tieout_transforms.exact import keys
from tieout_transforms.inputs.tables import Table, row_location
from tieout_transforms.problems import Problem


def in_force(overrides: Table, period: str, calendar: Calendar) -> Table:
    """Returns the overrides whose dates include the period.

    An adjustment period has only those that name it, or an agreed amount would be charged twice.
    """
    rows = overrides.rows
    since, until = (
        pd.Series(keys.text(rows, side)).astype("str").fillna(period) for side in ("from", "until")
    )
    applies = ((since <= period) & (until >= period)).to_numpy()
    if calendar.is_adjustment(period):
        applies = applies & keys.has(rows, "period", period)
    is_backwards = (
        (since > until) & ~keys.text(rows, "from").isna() & ~keys.text(rows, "until").isna()
    )
    problems = [
        Problem(
            f"{row_location(rows, row)}: `from` is after `until`. Swap them.", code="not_a_period"
        )
        for row in np.flatnonzero(is_backwards).tolist()
    ]
    is_outside = keys.has(rows, "period", period) & ~applies & ~is_backwards
    problems += [
        Problem(
            f"{row_location(rows, row)}: its `period` is outside its `from` and `until`. Give "
            "either the period or those.",
            code="not_a_period",
        )
        for row in np.flatnonzero(is_outside).tolist()
    ]
    return replace(
        overrides,
        rows=rows[applies].reset_index(drop=True),
        problems=(*overrides.problems, *problems),
    )
