"""The chain of year-to-date balances: each period opens on the balance that the one before closed
on. Otherwise an invoice that was booked late is lost, or charged twice."""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from tieout.ledger.entries import History
from tieout.ledger.standing import Standing
from tieout_transforms.config import calendar
from tieout_transforms.exact import money
from tieout_transforms.inputs.book import BALANCES
from tieout_transforms.problems import Problem

_OPENING, _CLOSING = BALANCES


def broken_before(
    booked: pd.DataFrame, standing: Standing, history: History, year_starts: int
) -> list[Problem]:
    """The breaks between the start of the last fiscal year and the pools about to be booked."""
    period = standing.period
    if _OPENING not in booked or not len(booked):
        return []
    first = calendar.shifted(calendar.first_of_year(period, year_starts), -12)
    periods = calendar.between(first, period)
    pools = {each: standing.ledger.standing(each, history).pools for each in periods[:-1]}
    pools[period] = booked
    for before, after in pairwise(periods):
        remedy = f"{_restate(after)} before any later period."
        if after == period:
            remedy = f"{_restate(before)} first, or put back the balances that it was posted from."
        if found := list(_breaks(pools[before], pools[after], after, year_starts, remedy)):
            return found
    return []


def broken_after(
    booked: pd.DataFrame, standing: Standing, history: History, year_starts: int
) -> list[Problem]:
    """The breaks that booking these pools would leave between them and the next period."""
    after = calendar.shifted(standing.period, 1)
    if _OPENING not in booked:
        return []
    remedy = f"{_restate(after)} next: no later period closes until then."
    stands = standing.ledger.standing(after, history).pools
    return list(_breaks(booked, stands, after, year_starts, remedy))


def _breaks(
    before: pd.DataFrame, after: pd.DataFrame, period: str, year_starts: int, remedy: str
) -> Iterator[Problem]:
    if _CLOSING not in before or _OPENING not in after:
        return
    if period == calendar.first_of_year(period, year_starts):
        return
    closed = before[["pool", _CLOSING]].astype({"pool": "str"}).dropna()
    pairs = after[["pool", "exponent", _OPENING]].astype({"pool": "str"}).dropna().merge(closed)
    for pool, exponent, opening, closing in pairs.itertuples(index=False):
        if opening != closing:
            yield Problem(
                f"Pool {pool}: {period} opens on a year-to-date balance of "
                f"{money.shown(opening, exponent)}, and {calendar.shifted(period, -1)} closes on "
                f"{money.shown(closing, exponent)}. {remedy}",
                pool,
            )


def _restate(period: str) -> str:
    return f'Run `tieout close {period} --restate --reason "why"`'
