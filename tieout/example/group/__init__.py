"""A synthetic group of three legal entities on a 4-4-5 calendar. It closes from their trial
balances, two drivers and a model, with a loop."""

import random
from calendar import SATURDAY
from pathlib import Path

from tieout.example.group import general_ledger, model
from tieout.example.group.centres import CENTRES, COMPANIES, IT, JP, STAFFED, UK, US, Centre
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
    headcount, rates = list[Row](), list[Row]()
    for period in PERIODS:
        if period.endswith("P01"):
            books = {company: general_ledger.carried_forward(books[company]) for company in books}
        # An adjustment period has the headcount and the rates of the period before it.
        if not CALENDAR[period].adjustment:
            heads = {code: round(n * dice.uniform(0.985, 1.02)) for code, n in heads.items()}
            headcount += [{"Period": period, **_keys(c), "Heads": heads[c.code]} for c in STAFFED]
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
    write_csv(folder / "floor-area.csv", [_keys(c) | {"Sq m": c.square_metres} for c in STAFFED])
    write_csv(
        folder / "units.csv",
        [{"entity": c.company.code, "unit": c.code, "name": c.name} for c in CENTRES],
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


def _keys(centre: Centre) -> Row:
    return {"Company": centre.company.code, "Cost centre": centre.code}
