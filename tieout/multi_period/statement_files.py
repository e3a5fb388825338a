"""Lays out statements: a unit's page, and the list of pages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby
from operator import itemgetter

import pandas as pd

from tieout.ledger.entries import History
from tieout.multi_period.differences import CAUSES, USES
from tieout.multi_period.statement_rows import IN_THE_LEDGER
from tieout.report import wording
from tieout.report.bars import Axis
from tieout.report.by_currency import summed_by
from tieout.report.page_header import PageHeader
from tieout.report.pages import render
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.records import Row

_AMOUNTS = (
    *("posted_minor", "passed_on_minor", "before_minor", "change_minor"),
    *(*CAUSES, *USES, "year_minor", "year_against_minor", *IN_THE_LEDGER),
)
_MOST_POOLS, _MOST_ACCOUNTS = 200, 40


@dataclass(frozen=True)
class StatementScope:
    """What a set of statements covers: its units, its periods and the ledger behind it."""

    page_header: PageHeader
    history: History
    unit: list[str]
    periods: list[str]
    posted: set[str]
    """The periods of these years that stand posted."""
    against: str | None
    """The name of the project that takes the place of the period before, if any."""

    def year_starts(self, period: str) -> str:
        """Returns the first period that a period's year to date counts."""
        return next(
            each for each in self.page_header.calendar.year_to(period) if each in self.posted
        )

    @property
    def span(self) -> str:
        return " to ".join(dict.fromkeys(map(wording.month, (self.periods[0], self.periods[-1]))))

    @cached_property
    def gaps(self) -> list[str]:
        return wording.gaps(self.history, self.page_header.calendar, self.periods)


def for_pages(rows: pd.DataFrame, unit: list[str]) -> pd.DataFrame:
    """Returns each unit's largest pools in each period, and for the others a row with their
    `count`."""
    lacking = {name: 0 for name in _AMOUNTS if name not in rows}
    rows = rows.assign(**lacking).reset_index(drop=True)
    rows["change_minor"] = reduce(integers.add, (rows[name].to_numpy() for name in CAUSES))
    return _largest(rows, unit, _AMOUNTS, _MOST_POOLS)


def accounts_for_pages(rows: pd.DataFrame, unit: list[str]) -> pd.DataFrame:
    """Returns each unit's largest accounts in its latest period, and for the others a row with
    their `count`."""
    owner = keys.row_keys([rows], [*unit, "currency"])[0]
    period = pd.Series(keys.row_keys([rows], ["period"])[0])
    rows = rows[period == period.groupby(owner).transform("max")].reset_index(drop=True)
    rows["change_minor"] = rows["posted_minor"] - rows["before_minor"]
    return _largest(rows, unit, ("posted_minor", "before_minor", "change_minor"), _MOST_ACCOUNTS)


def _largest(
    rows: pd.DataFrame, unit: list[str], amounts: Sequence[str], most: int
) -> pd.DataFrame:
    size = rows[["posted_minor", "before_minor"]].astype(float).abs().sum(axis=1)
    about = [*unit, "period", "currency"]
    ranks = size.groupby(keys.row_keys([rows], about)[0]).rank("first", ascending=False)
    small = rows[ranks > most].assign(count=1)
    sums = {name: small[name].to_numpy() for name in (*amounts, "count")}
    others = summed_by(small[[*about, "exponent"]], sums)
    rows = keys.concat_frames([rows[ranks <= most], others])
    return rows.take(keys.sort_order(keys.row_keys([rows], [*unit, "period"])[0]))


def page(about: StatementScope, label: str, rows: list[Row], more: Row) -> tuple[bytes, Row]:
    """Returns a unit's page from its own rows of `for_pages` alone, and its line in the list of
    pages.

    `more` has its `accounts`, its `predecessors`, its `successor` and its `intercompany` charges.
    """
    currencies = []
    for currency, exponent in sorted({(row["currency"], row["exponent"]) for row in rows}):
        own = (row for row in rows if (row["currency"], row["exponent"]) == (currency, exponent))
        periods = [
            _summed(period, list(pools)) for period, pools in groupby(own, lambda r: r["period"])
        ]
        currencies.append(
            {
                "currency": currency,
                "exponent": exponent,
                "periods": periods,
                "total_minor": sum(each["posted_minor"] for each in periods),
                "axis": Axis.over([each["posted_minor"] for each in periods]),
                "causes": [
                    name
                    for name in CAUSES
                    if any(each["compared"] for each in periods)
                    if name in CAUSES[:2]
                    or any(row[name] for each in periods for row in (each, *each["pools"]))
                ],
                "accounts": [
                    row
                    for row in more["accounts"]
                    if row["currency"] == currency and row["period"] == periods[-1]["period"]
                ],
            }
        )
    name = next((row["name"] for row in reversed(rows) if row["name"]), None)
    line = {"label": label, "name": name, "currencies": currencies}
    return render("statement.html", about.page_header, about=about, unit=more | line), line | {
        "currencies": [
            each | {"periods": [each["periods"][-1] | {"pools": []}]} for each in currencies
        ]
    }


def _summed(period: str, rows: list[Row]) -> Row:
    """Returns a period's totals, with its `pools` and the sum of any `others`."""
    compared = {"compared": rows[0]["compared"]}
    pools = [
        row | {"share": row["cost_minor"] / (row["total_minor"] or math.nan)}
        for row in rows
        if not row["count"]
    ]
    others = next((row | compared for row in rows if row["count"]), None)
    sums = {name: sum(map(itemgetter(name), rows)) for name in _AMOUNTS}
    return sums | compared | {"period": period, "pools": pools, "others": others}


def index(about: StatementScope, units: list[Row]) -> bytes:
    return render("statements.html", about.page_header, about=about, units=units)
