"""The small charts of each pool's miss, month by month, against its limit."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tieout.report.by_currency import largest
from tieout.report.earlier_periods import MONTHS, EarlierPeriods
from tieout.report.tie_out import TieOutTable
from tieout_transforms.exact.records import records

_MOST_POOLS = 12
_USUAL_LIMIT = 0.05


@dataclass(frozen=True)
class Month:
    period: str
    slot: int
    miss: float
    moved: float
    limit: float
    """NaN where `max_adjustment` was off."""


@dataclass(frozen=True)
class Trend:
    pool: str
    months: list[Month]
    """The pool's periods, oldest first. The last is the period of the report."""

    @property
    def top(self) -> float:
        return float(np.nanmax([(abs(m.miss), m.moved, m.limit, 1e-4) for m in self.months]))

    def height(self, share: float) -> float:
        """Returns a bar's height from 0 to 1.

        The scale is a square root, so that a healthy pool's bars can be seen.
        """
        return math.sqrt(abs(share) / self.top)


def nearest_their_limits(tie_outs: TieOutTable) -> pd.DataFrame:
    """Returns the pools to draw. One that goes by a driver has no miss."""
    pools = tie_outs.modelled
    used = pools["moved"] / pools["limit"].fillna(_USUAL_LIMIT).clip(lower=1e-9)
    return pools.iloc[np.sort(largest(used.to_numpy(), _MOST_POOLS))]


def trends(slots: list[str], pools: pd.DataFrame, earlier: EarlierPeriods) -> list[Trend]:
    period = slots[-1]
    drawn = []
    for at, pool in enumerate(records(pools)):
        known = {then: [float(c[at]) for c in columns] for then, columns in earlier.misses.items()}
        known[period] = [pool["miss"], pool["moved"], pool["limit"]]
        months = [
            Month(then, slot, *known[then])
            for slot, then in enumerate(slots, MONTHS - len(slots))
            if then in known and not math.isnan(known[then][0])
        ]
        drawn.append(Trend(pool["pool"], months))
    return drawn
