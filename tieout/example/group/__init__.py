"""A synthetic group that closes from its trial balance, two drivers and a model, with a loop."""

import random
from pathlib import Path

from tieout.example.group import general_ledger, model
from tieout.example.group.centres import CENTRES, IT, STAFFED
from tieout.example.group.general_ledger import Balances
from tieout.example.table_files import Row, write_csv, write_parquet
from tieout_transforms.config import calendar

YEARS = [
    calendar.MONTHS.between("2025-07", "2026-06"),
    calendar.MONTHS.between("2026-07", "2026-12"),
]
"""The periods of each fiscal year, as `year_starts` in the project file has them."""
LATE_PERIOD = "2026-11"
LATE_INVOICE = {
    general_ledger.expense("6220", IT): 18_400_00,
    general_ledger.PAYABLES: -18_400_00,
}
"""Booked to `LATE_PERIOD` after its trial balance was first exported."""
TO_TRY = {
    f"tieout close {LATE_PERIOD}": "a month, from the trial balance through the loop",
    f"tieout explain {LATE_PERIOD} HR 2010": "one charge, back to its driver",
    "tieout backfill 2026-05 2026-08": "four months, over the year end",
}


def write_inputs(folder: Path, seed: int) -> None:
    dice = random.Random(seed)
    appetite = {centre.code: dice.uniform(0.6, 1.5) for centre in STAFFED}
    heads = {centre.code: centre.heads for centre in STAFFED}
    balances, headcount = Balances(general_ledger.OPENING), list[Row]()
    for periods in YEARS:
        for period in periods:
            heads = {code: round(n * dice.uniform(0.985, 1.02)) for code, n in heads.items()}
            headcount += [
                {"Month": period, "Cost centre": code, "Heads": n} for code, n in heads.items()
            ]
            moved = general_ledger.month_of_trading(heads, dice)
            predicted = model.predictions(moved, heads, appetite, dice)
            rows = [{"period": period} | row for row in predicted]
            write_parquet(folder / "model" / f"{period}.parquet", rows)
            balances.update(moved)
            name = f"tb-{period}.xlsx"
            general_ledger.write_trial_balance(folder / "trial-balances" / name, period, balances)
            if period == LATE_PERIOD:
                balances.update(LATE_INVOICE)
                general_ledger.write_trial_balance(folder / "late-invoice" / name, period, balances)
        balances = general_ledger.carried_forward(balances)
    write_csv(folder / "headcount.csv", headcount)
    write_csv(
        folder / "floor-area.csv",
        [{"Cost centre": centre.code, "Sq m": centre.square_metres} for centre in STAFFED],
    )
    write_csv(folder / "units.csv", [{"unit": each.code, "name": each.name} for each in CENTRES])
