"""The group's books, and the trial balance that its ledger system exports."""

import random
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import xlsxwriter

from tieout.example.group.centres import CENTRES, EXPENSES, STAFFED, TRADING, Centre

_MONTHS = "January February March April May June July August September October November December"


class GeneralLedgerAccount(NamedTuple):
    code: str
    name: str


Balances = Counter[GeneralLedgerAccount]
"""In minor units, with debits positive."""

BANK = GeneralLedgerAccount("1000-0000", "Bank")
RECEIVABLES = GeneralLedgerAccount("1200-0000", "Trade receivables")
PLANT = GeneralLedgerAccount("1500-0000", "Plant and equipment")
PAYABLES = GeneralLedgerAccount("2000-0000", "Trade payables")
CAPITAL = GeneralLedgerAccount("3000-0000", "Share capital")
RETAINED = GeneralLedgerAccount("3100-0000", "Retained earnings")

OPENING = {
    BANK: 14_276_418_53,
    RECEIVABLES: 31_508_772_16,
    PLANT: 48_930_000_00,
    PAYABLES: -12_664_091_38,
    CAPITAL: -25_000_000_00,
    RETAINED: -57_051_099_31,
}


def expense(code: str, centre: Centre) -> GeneralLedgerAccount:
    return GeneralLedgerAccount(f"{code}-{centre.code}", f"{EXPENSES[code]}, {centre.name}")


def month_of_trading(heads: Mapping[str, int], dice: random.Random) -> Balances:
    """A month's movements, which add up to zero."""

    def about(major: float, spread: float) -> int:
        return round(major * 100 * dice.uniform(1 - spread, 1 + spread))

    moved = Balances()
    for centre in STAFFED:
        pay = about(heads[centre.code] * 5_400, 0.01)
        moved[expense("6000", centre)] = pay
        moved[expense("6050", centre)] = about(pay * 0.0019, 0.01)
    for centre in CENTRES:
        for code, usual in centre.bought.items():
            moved[expense(code, centre)] = about(usual, 0.04)
    for centre in TRADING:
        sales = about(centre.heads * 17_500, 0.06)
        moved[GeneralLedgerAccount(f"4000-{centre.code}", f"Sales, {centre.name}")] = -sales
        materials = GeneralLedgerAccount(f"5000-{centre.code}", f"Materials, {centre.name}")
        moved[materials] = about(sales * 0.0044, 0.03)
    moved[RECEIVABLES] = dice.randint(-600_000_00, 700_000_00)
    moved[PAYABLES] = dice.randint(-300_000_00, 250_000_00)
    moved[BANK] = -moved.total()
    return moved


def carried_forward(balances: Balances) -> Balances:
    """What the next year opens with: the year's profit goes to retained earnings."""
    opening = Balances({account: balances[account] for account in OPENING})
    opening[RETAINED] -= opening.total()
    return opening


def write_trial_balance(path: Path, period: str, balances: Balances) -> None:
    year, month = map(int, period.split("-"))
    path.parent.mkdir(exist_ok=True)
    with xlsxwriter.Workbook(path) as workbook:
        # Without a date of its own, the file would differ from one run to the next.
        workbook.set_properties({"created": datetime(year, month, 28)})
        sheet = workbook.add_worksheet("Trial balance")
        bold = workbook.add_format({"bold": True})
        figures = {"num_format": "#,##0.00"}
        sheet.set_column("A:A", 12)
        sheet.set_column("B:B", 44)
        sheet.set_column("C:D", 18, workbook.add_format(figures))
        titles = [
            "Example Group (synthetic figures)",
            f"Trial balance, year to date, {_MONTHS.split()[month - 1]} {year}",
            "Amounts in USD",
        ]
        sheet.write_column("A1", titles, bold)
        header = len(titles) + 1
        sheet.write_row(header, 0, ["Account", "Description", "Debit", "Credit"], bold)
        for row, (account, minor) in enumerate(sorted(balances.items()), header + 1):
            sheet.write_row(row, 0, account)
            sheet.write_number(row, 2 if minor >= 0 else 3, abs(minor) / 100)
        sides = [sum(max(sign * minor, 0) for minor in balances.values()) for sign in (1, -1)]
        sheet.write_row(
            header + len(balances) + 1,
            0,
            ["Total", None, *(minor / 100 for minor in sides)],
            workbook.add_format(figures | {"bold": True, "top": 1}),
        )
