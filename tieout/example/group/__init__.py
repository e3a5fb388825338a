"""A synthetic group of three legal entities on a 4-4-5 calendar. It closes from their trial
balances, drivers and a model, with a loop, a priced pool, an override and a budget."""

import random
from calendar import SATURDAY
from pathlib import Path

from tieout.example.group import general_ledger, model
from tieout.example.group.centres import (
    CENTRES,
    COMPANIES,
    DAYS_A_MONTH,
    IT,
    JP,
    MERGER,
    SERVICES,
    STAFFED,
    TRADING,
    UK,
    US,
    Centre,
)
from tieout.example.table_files import Row, write_csv, write_parquet
from tieout_transforms.fiscal_years import FiscalYears

_YEARS = FiscalYears("4-4-5", 12, SATURDAY, nearest=True, named_by_start=False, adjustment=True)
CALENDAR = dict([*_YEARS.periods(2026), *_YEARS.periods(2027)])
PERIODS = [period for period in CALENDAR if period <= "2027-P02"]
"""Those that have figures."""
LATE_PERIOD = "2026-P11"
LATE_INVOICE = {
    general_ledger.expense("6220", IT): 18_400_00,
    general_ledger.PAYABLES: -18_400_00,
}
"""Booked to `LATE_PERIOD` in the US, after its trial balance was first exported."""
_LAB_HOURS_A_WEEK = {"2010": 61, "2020": 38, "2030": 27, "2070": 17}
_OVERRIDE = {"pool": "MARKETING", "entity": "JP", "unit": "2060", "amount": "9000.00"}
_OVERRIDE |= {"reason": "Fixed fee in its launch year", "from": "2026-P01", "until": "2026-P12"}
TO_TRY = {
    f"tieout close {LATE_PERIOD}": "a period, from three trial balances through the loop",
    f"tieout explain {LATE_PERIOD} HR JP 2030": "one charge, from its driver to yen",
    "tieout backfill 2026-P10 2026-P13": "four periods, up to the year-end adjustments",
}


def write_inputs(folder: Path, seed: int) -> None:
    dice = random.Random(seed)
    appetite = {centre.code: dice.uniform(0.6, 1.5) for centre in STAFFED}
    heads = {centre.code: centre.heads for centre in STAFFED}
    rate = {company.currency: company.per_dollar for company in (UK, JP)}
    books = {company: general_ledger.first_balances(company) for company in COMPANIES}
    headcount, hours, rates = list[Row](), list[Row](), list[Row]()
    for period in PERIODS:
        if period.endswith("P01"):
            books = {company: general_ledger.carried_forward(books[company]) for company in books}
        # An adjustment period has the headcount and the rates of the period before it.
        if not CALENDAR[period].adjustment:
            heads = {code: round(n * dice.uniform(0.985, 1.02)) for code, n in heads.items()}
            headcount += [{"Period": period, **_keys(c), "Heads": heads[c.code]} for c in STAFFED]
            weeks = ((CALENDAR[period].end - CALENDAR[period].start).days + 1) / 7
            hours += [
                {"period": period, "entity": c.company.code, "unit": c.code}
                | {"value": round(_LAB_HOURS_A_WEEK[c.code] * weeks * dice.uniform(0.92, 1.08))}
                for c in TRADING
                if c.code in _LAB_HOURS_A_WEEK
            ]
            rate = {currency: was * dice.uniform(0.985, 1.015) for currency, was in rate.items()}
        rates += [
            {"period": period, "from": US.currency, "to": currency, "rate": f"{now:.5g}"}
            for currency, now in rate.items()
        ]
        moved = {c: general_ledger.movements(c, CALENDAR[period], heads, dice) for c in books}
        predicted = model.predictions(moved[US], heads, appetite, dice)
        rows = [{"period": period} | row for row in predicted]
        write_parquet(folder / "model" / f"{period}.parquet", rows)
        for company, balances in books.items():
            balances.update(moved[company])
            general_ledger.write_trial_balance(folder / "trial-balances", company, period, balances)
        if period == LATE_PERIOD:
            books[US].update(LATE_INVOICE)
            general_ledger.write_trial_balance(folder / "late-invoice", US, period, books[US])
    write_csv(folder / "headcount.csv", headcount)
    write_csv(folder / "rates.csv", rates)
    write_csv(folder / "lab-hours.csv", hours)
    write_csv(folder / "overrides.csv", [_OVERRIDE])
    _write_budget(folder / "budget")
    write_csv(folder / "floor-area.csv", [_keys(c) | {"Sq m": c.square_metres} for c in STAFFED])
    write_csv(
        folder / "units.csv",
        [
            {"entity": c.company.code, "unit": c.code, "name": c.name}
            | MERGER.get(c.code, {"until": "", "successor_unit": ""})
            for c in CENTRES
        ],
    )
    write_csv(
        folder / "calendar.csv",
        [
            {
                "period": name,
                "start": p.start,
                "end": p.end,
                "adjustment": str(p.adjustment).lower(),
            }
            for name, p in CALENDAR.items()
        ],
    )


def _write_budget(folder: Path) -> None:
    """Writes each pool's usual cost, the usual headcount and the usual rates, for every period."""
    folder.mkdir(exist_ok=True)
    costs, rates = list[Row](), list[Row]()
    for name, period in CALENDAR.items():
        months = ((period.end - period.start).days + 1) / DAYS_A_MONTH
        costs += [
            {
                "period": name,
                "pool": pool,
                "total": round(c.usual_costs * months * c.company.per_dollar, -2),
            }
            for pool, c in ({} if period.adjustment else SERVICES).items()
        ]
        rates += [
            {"period": name, "from": US.currency, "to": each.currency, "rate": each.per_dollar}
            for each in (UK, JP)
        ]
    write_csv(folder / "costs.csv", costs)
    write_csv(folder / "rates.csv", rates)
    heads = [{"entity": c.company.code, "unit": c.code, "value": c.heads} for c in STAFFED]
    write_csv(folder / "headcount.csv", heads)


def _keys(centre: Centre) -> Row:
    return {"Company": centre.company.code, "Cost centre": centre.code}
