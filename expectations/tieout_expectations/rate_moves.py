"""Compares the rates that a close uses with those of the previous period."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

from tieout_transforms.inputs.entities import EntityGroup
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.inputs.rates import Rates


class RateMove(NamedTuple):
    pools: list[str]
    """Those that use the rate."""
    factor: Fraction
    """The larger of the two rates over the smaller."""
    words: str


def rate_moves(data: PeriodData) -> Iterator[RateMove] | None:
    """Returns the move of each rate that both periods have, or None without earlier rates."""
    past = data.inputs.tables.get("past_rates")
    return _moves(data, data.group, Rates(past.rows)) if data.group and past else None


def _moves(data: PeriodData, group: EntityGroup, past: Rates) -> Iterator[RateMove]:
    lines = data.lines
    home = group.currency_of(group.entity_of(data.pools, source=True))
    pairs = pd.DataFrame(
        {
            "pool": lines.pool,
            "one": home[lines.pool],
            "other": group.currency_of(group.entity_of(lines.rows)),
        }
    )
    for (one, other), pools in pairs.drop_duplicates().groupby(["one", "other"], observed=True)[
        "pool"
    ]:
        now, then = group.rates.between(str(one), str(other)), past.between(str(one), str(other))
        if one != other and len(now) == len(then) == 1:
            ratio = now[0].value / then[0].value
            words = (
                f"one {one} buys {float(now[0].value):.6g} {other} ({group.rates.places(now[0])}), "
                f"and bought {float(then[0].value):.6g} in {past.rows['period'].iloc[0]}."
            )
            yield RateMove(data.names[np.asarray(pools)].tolist(), max(ratio, 1 / ratio), words)
