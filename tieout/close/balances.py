"""The chain of year-to-date balances: each period opens on the balance that the one before closed
on. Otherwise an invoice that was booked late is lost, or charged twice."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Self

import pandas as pd

from tieout.ledger.standing import Standing
from tieout_transforms.config.calendar import MONTHS, Calendar
from tieout_transforms.exact import keys, money
from tieout_transforms.inputs.book import BALANCES
from tieout_transforms.problems import Problem

_OPENING, _CLOSING = BALANCES


@dataclass(frozen=True)
class Balances:
    """A period's pools, in one part for each posting, with the files that gave their totals."""

    period: str
    parts: list[tuple[pd.DataFrame, Mapping[str, str]]]

    @classmethod
    def standing(cls, standing: Standing) -> Self:
        parts = [
            (each.pools[keys.among(each.pools["pool"], names)], each.record.files.get("pools", {}))
            for each, names in standing.sources()
            if _OPENING in each.pools
        ]
        return cls(standing.period, parts)


def _stood(own: Standing, calendar: Calendar) -> Balances:
    """A period's balances or, from before the calendar, those of the month that ends with it."""
    if not own.position.pools and calendar.is_fiscal and not calendar.is_adjustment(own.period):
        month = own.at(MONTHS.of_day(end := calendar.end(own.period)))
        own = month if MONTHS.end(month.period) == end and month.position.pools else own
    return Balances.standing(own)


def broken_at(standing: Standing, calendar: Calendar) -> list[Problem]:
    """The breaks between what stands for a period and what stands for the one before."""
    period = standing.period
    if not calendar.has(period) or (before := calendar.numbered_before(period)) is None:
        return []
    earlier, own = (_stood(standing.at(each), calendar) for each in (before, period))
    return list(_breaks(earlier, own, calendar, f"{_restate(period)}."))


def broken_before(booked: Balances, standing: Standing, calendar: Calendar) -> list[Problem]:
    """The breaks between the start of the last fiscal year and the pools about to be booked."""
    if not any(_OPENING in pools and len(pools) for pools, _ in booked.parts):
        return []
    year = calendar.year_to(booked.period)
    last = calendar.numbered_before(year[0])
    periods = [*(calendar.year_to(last) if last else []), *year[:-1]]
    chain = [*(_stood(standing.at(each), calendar) for each in periods), booked]
    for before, after in pairwise(chain):
        remedy = f"{_restate(after.period)} before any later period."
        if after is booked:
            remedy = (
                f"{_restate(before.period)} first, or put back the file that it was posted from."
            )
        if not calendar.has(after.period):
            continue
        if not calendar.has(before.period):
            remedy = f"Reverse {before.period} and close its fiscal period, or put back its file."
        if found := list(_breaks(before, after, calendar, remedy)):
            return found
    return []


def broken_after(booked: Balances, standing: Standing, calendar: Calendar) -> list[Problem]:
    """The breaks that booking these pools would leave between them and the next period."""
    after = Balances.standing(standing.at(calendar.numbered_after(booked.period)))
    remedy = f"{_restate(after.period)} next: no later period closes until then."
    return list(_breaks(booked, after, calendar, remedy, "next_period_stale"))


def remapped(booked: Balances, standing: Standing, calendar: Calendar) -> list[Problem]:
    """The pools that open on another balance only because their accounts are now others."""
    before = Balances.standing(standing.at(calendar.numbered_before(booked.period)))
    words = (
        f"The file is the same, so the settings have changed. They apply from {booked.period} on; "
        "restate the earlier periods if they should apply there too."
    )
    return list(_breaks(before, booked, calendar, words, "accounts_moved", same_files=True))


def _breaks(
    before: Balances,
    after: Balances,
    calendar: Calendar,
    remedy: str,
    code: str = "opening_balance_differs",
    *,
    same_files: bool = False,
) -> Iterator[Problem]:
    if not after.parts or calendar.year_to(after.period) == [after.period]:
        return
    for (earlier, then), (later, now) in product(before.parts, after.parts):
        # Where both read the very same file, no invoice can have come between them.
        shared = [then[path] and then[path] == now[path] for path in then.keys() & now.keys()]
        if (
            _CLOSING not in earlier
            or _OPENING not in later
            or same_files != (any(shared) and all(shared))
        ):
            continue
        closed = earlier[["pool", _CLOSING]].astype({"pool": "str"}).dropna()
        opened = later[["pool", "exponent", _OPENING]].astype({"pool": "str"}).dropna()
        for pool, exponent, opening, closing in opened.merge(closed).itertuples(index=False):
            if opening != closing:
                yield Problem(
                    f"Pool {pool}: {after.period} opens on a year-to-date balance of "
                    f"{money.shown(opening, exponent)}, and {before.period} closes on "
                    f"{money.shown(closing, exponent)}. {remedy}",
                    pool,
                    code=code,
                )


def _restate(period: str) -> str:
    return f'Run `tieout close {period} --restate --reason "why"`'
