"""The workbook of all units' statements."""

from collections.abc import Sequence
from typing import BinaryIO

import pandas as pd

from tieout.multi_period.differences import CAUSES, USES
from tieout.multi_period.statement_files import StatementScope
from tieout.report import wording
from tieout.report.by_currency import summed_by
from tieout.report.sheets import Column, amounts, new_workbook
from tieout_transforms.exact import keys

_TITLES = {
    "posted_minor": "Charged",
    "passed_on_minor": "Of which passed on",
    "before_minor": "Period before",
    "change_minor": "Change",
    "from_pool_minor": "From the pool",
    "from_share_minor": "From the share",
    "from_own_use_minor": "Of which own use",
    "from_others_use_minor": "Of which others' use",
    "from_steps_minor": "From true-ups and agreed amounts",
    "from_rates_minor": "From rates and mark-up",
    "year_minor": "Year to date",
    "year_against_minor": "Year to date, against",
    "corrections_minor": "Corrections booked in the period",
    "booked_later_minor": "Booked in a later period",
    "ledger_minor": "In the general ledger",
}
_COMPARED = ("before_minor", "change_minor", *CAUSES, *USES)
_ALWAYS = ("posted_minor", "year_minor", "before_minor", "change_minor", *CAUSES[:2])


def write_workbook(
    about: StatementScope,
    rows: pd.DataFrame,
    accounts: pd.DataFrame | None,
    between: pd.DataFrame | None,
    file: BinaryIO,
) -> None:
    rows = _with_change(rows)
    figures = [name for name in _TITLES if name in rows and (name in _ALWAYS or rows[name].any())]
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
    since = wording.month(about.year_starts(max(rows["period"])))
    heading = [title, " ".join([f"The year to date starts in {since}.", *about.gaps])]
    with new_workbook(file, title) as sheets:
        sheets.table("Summary", _columns(about, units, figures), heading)
        sheets.table("By pool", _columns(about, rows, figures, "pool") + of_pools)
        if accounts is not None:
            compared = _COMPARED[:2] if accounts["compared"].any() else ()
            sheets.table(
                "By account",
                _columns(about, _with_change(accounts), ["posted_minor", *compared], "account"),
            )
        if between is not None:
            sheets.table(
                "Transfer pricing",
                _transfer_pricing(between),
                [f"Charges between entities, {about.span}"],
            )


def _with_change(rows: pd.DataFrame) -> pd.DataFrame:
    if "before_minor" not in rows:
        return rows
    return rows.assign(
        change_minor=(rows["posted_minor"] - rows["before_minor"]).where(rows["compared"], 0)
    )


def _columns(
    about: StatementScope, table: pd.DataFrame, figures: Sequence[str], *texts: str
) -> list[Column]:
    titles = _TITLES | (
        {"before_minor": "Against", "change_minor": "Difference"} if about.against else {}
    )
    named = ["name"] if "name" in table and table["name"].notna().any() else []
    found = [
        Column(name.capitalize(), 24 if name == "name" else 14, table[name])
        for name in (*about.unit, *named, "period", *texts, "currency")
    ]
    is_one_period = table["period"].nunique() == 1
    for name in figures:
        given = table["compared"] if name in _COMPARED else True
        # Years to date of several periods have no sum.
        currency = "Currency" if is_one_period or not name.startswith("year") else ""
        found.append(amounts(titles[name], table[name], table["exponent"], None, given, currency))
    return found


def _transfer_pricing(rows: pd.DataFrame) -> list[Column]:
    total, exponent = rows["total_minor"], rows["exponent"]
    return [
        *(
            Column(name.capitalize(), 14, rows[name])
            for name in ("provider", "receiver", "pool", "currency")
        ),
        Column("Basis", 50, rows["basis"]),
        amounts("Pool total", total, exponent, currency=""),
        Column("Share", 12, rows["cost_minor"] / total.where(total != 0), "rate"),
        amounts("Cost", rows["cost_minor"], exponent),
        Column("Mark-up rate", 10, rows["markup"]),
        amounts("Mark-up", rows["markup_minor"], exponent),
        amounts("Charge", rows["charge_minor"], exponent),
        Column("Local currency", 11, rows["local_currency"]),
        amounts(
            "Local amount", rows["local_minor"], rows["local_exponent"], currency="Local currency"
        ),
    ]
