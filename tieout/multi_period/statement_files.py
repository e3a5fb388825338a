"""Lays out statements: a unit's page, the list of pages, and the workbook."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO

import pandas as pd

from tieout.ledger.entries import History
from tieout.multi_period.charges import CHANGES
from tieout.report import wording
from tieout.report.bars import Axis
from tieout.report.by_currency import summed_by
from tieout.report.page_header import PageHeader
from tieout.report.pages import render
from tieout.report.sheets import Column, amounts, new_workbook
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.records import Row

_AMOUNTS = {
    "posted_minor": "Charged",
    "passed_on_minor": "Of which passed on",
    "before_minor": "Period before",
    "change_minor": "Change",
    "from_pool_minor": "From the pool",
    "from_share_minor": "From the share",
    "from_rates_minor": "From rates and mark-up",
    "year_minor": "Year to date",
}
_MOST_POOLS = 200
_COMPARED = ("before_minor", "change_minor", *CHANGES)


@dataclass(frozen=True)
class StatementScope:
    """What a set of statements covers: its units, its periods and the ledger behind it."""

    page_header: PageHeader
    history: History
    unit: list[str]
    periods: list[str]
    posted: set[str]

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
    rows["change_minor"] = reduce(integers.add, (rows[name].to_numpy() for name in CHANGES))
    size = rows[["posted_minor", "before_minor"]].astype(float).abs().sum(axis=1)
    about = [*unit, "period", "currency"]
    ranks = size.groupby(keys.row_keys([rows], about)[0]).rank("first", ascending=False)
    small = rows[ranks > _MOST_POOLS].assign(count=1)
    sums = {name: small[name].to_numpy() for name in (*_AMOUNTS, "count")}
    others = summed_by(small[[*about, "exponent"]], sums)
    rows = keys.concat_frames([rows[ranks <= _MOST_POOLS], others])
    return rows.take(keys.sort_order(keys.row_keys([rows], [*unit, "period"])[0]))


def page(about: StatementScope, label: str, rows: list[Row]) -> tuple[bytes, Row]:
    """Returns a unit's page from its own rows of `for_pages` alone, and its line in the list of
    pages."""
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
                "rates": any(
                    row["from_rates_minor"] for each in periods for row in (each, *each["pools"])
                ),
            }
        )
    name = next((row["name"] for row in reversed(rows) if row["name"]), None)
    line = {"label": label, "name": name, "currencies": currencies}
    return render("statement.html", about.page_header, about=about, unit=line), line | {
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


def workbook(about: StatementScope, rows: pd.DataFrame, file: BinaryIO) -> None:
    if "before_minor" in rows:
        change = rows["posted_minor"] - rows["before_minor"]
        rows = rows.assign(change_minor=change.where(rows["compared"], 0))
    always = ("posted_minor", "year_minor", "before_minor", "change_minor", *CHANGES[:2])
    figures = [name for name in _AMOUNTS if name in rows and (name in always or rows[name].any())]
    named = [*about.unit, *(["name"] if rows["name"].notna().any() else [])]

    def columns(table: pd.DataFrame, *texts: str) -> list[Column]:
        found = [
            Column(name.capitalize(), 24 if name == "name" else 14, table[name])
            for name in (*named, "period", *texts, "currency")
        ]
        for name in figures:
            given = table["compared"] if name in _COMPARED else True
            # Years to date of several periods have no sum.
            currency = "Currency" if name != "year_minor" or len(about.posted) == 1 else ""
            found.append(
                amounts(_AMOUNTS[name], table[name], table["exponent"], None, given, currency)
            )
        return found

    units = summed_by(
        rows[[*about.unit, "period", "currency", "exponent"]].reset_index(drop=True),
        {name: rows[name].to_numpy() for name in figures},
    )
    units = units.assign(**{name: rows[name].array[units.index] for name in ("name", "compared")})
    total, has_pool = rows["total_minor"], rows["pool_currency"].notna()
    basis = keys.coalesce(keys.text(rows, "basis"), keys.constant("Calculated use", len(rows)))
    of_pools = [
        Column("Pool currency", 11, rows["pool_currency"]),
        amounts("Pool total", total, rows["pool_exponent"], given=has_pool, currency=""),
        Column("Share", 12, rows["cost_minor"] / total.where(total != 0), "rate"),
        Column("Basis", 40, pd.Series(basis, rows.index).where(has_pool)),
    ]
    title = f"{about.page_header.company}: shared costs by {about.unit[-1]}, {about.span}"
    with new_workbook(file, title) as sheets:
        sheets.table("Summary", columns(units), [title, *about.gaps])
        sheets.table("By pool", columns(rows, "pool") + of_pools)
