"""Each company's books, and the trial balance that its ledger system exports."""

import random
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import xlsxwriter

from tieout.example.group.centres import CENTRES, DAYS_A_MONTH, EXPENSES, PAY, Centre, Company
from tieout_transforms.calendar import FiscalPeriod

_ACCRUED_DAYS = 3
"""An adjustment period accrues about so many days' costs, and has no sales."""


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

_OPENING_A_HEAD = {BANK: 9_400, RECEIVABLES: 20_800, PLANT: 32_300, PAYABLES: -8_400}
"""In dollars."""


def expense(code: str, centre: Centre) -> GeneralLedgerAccount:
    return GeneralLedgerAccount(f"{code}-{centre.code}", f"{EXPENSES[code]}, {centre.name}")


def first_balances(company: Company) -> Balances:
    heads = sum(centre.heads for centre in CENTRES if centre.company is company)
    opening = Balances({a: company.minor(heads * usual) for a, usual in _OPENING_A_HEAD.items()})
    opening[CAPITAL] = -company.minor(heads * 16_000)
    return carried_forward(opening)


def movements(
    company: Company, period: FiscalPeriod, heads: Mapping[str, int], dice: random.Random
) -> Balances:
    """Returns a period's movement on each account. The movements add up to zero."""
    days = _ACCRUED_DAYS if period.adjustment else (period.end - period.start).days + 1

    def about(dollars_a_month: float, spread: float) -> int:
        return company.minor(
            dollars_a_month * days / DAYS_A_MONTH * dice.uniform(1 - spread, 1 + spread)
        )

    moved = Balances()
    for centre in (each for each in CENTRES if each.company is company):
        for code, each in PAY.items() if centre.heads else ():
            moved[expense(code, centre)] = about(heads[centre.code] * each, 0.01)
        for code, usual in centre.bought.items():
            moved[expense(code, centre)] = about(usual, 0.04)
        if centre.trades and not period.adjustment:
            sales = GeneralLedgerAccount(f"4000-{centre.code}", f"Sales, {centre.name}")
            materials = GeneralLedgerAccount(f"5000-{centre.code}", f"Materials, {centre.name}")
            moved[sales] = -about(centre.heads * 17_500, 0.06)
            moved[materials] = about(centre.heads * 7_700, 0.06)
    if not period.adjustment:
        moved[RECEIVABLES] = company.minor(dice.uniform(-200_000, 250_000))
        moved[PAYABLES] = company.minor(dice.uniform(-100_000, 80_000))
    moved[PAYABLES if period.adjustment else BANK] = -moved.total()
    return moved


def carried_forward(balances: Balances) -> Balances:
    """Returns what the next year opens with: the year's profit goes to retained earnings."""
    opening = Balances({account: balances[account] for account in (*_OPENING_A_HEAD, CAPITAL)})
    opening[RETAINED] = -opening.total()
    return opening


def write_trial_balance(folder: Path, company: Company, period: str, balances: Balances) -> None:
    folder.mkdir(exist_ok=True)
    scale = 10**company.decimals
    with xlsxwriter.Workbook(folder / f"tb-{company.code}-{period}.xlsx") as workbook:
        # Without a date of its own, the file would differ from one run to the next.
        workbook.set_properties({"created": datetime(int(period[:4]), 1, 1)})
        sheet = workbook.add_worksheet("Trial balance")
        bold = workbook.add_format({"bold": True})
        figures = {"num_format": f"#,##{0:.{company.decimals}f}"}
        sheet.set_column("A:A", 12)
        sheet.set_column("B:B", 44)
        sheet.set_column("C:D", 18, workbook.add_format(figures))
        titles = [
            f"{company.name} (synthetic figures)",
            f"Trial balance, year to date, {period}",
            f"Amounts in {company.currency}",
        ]
        sheet.write_column("A1", titles, bold)
        header = len(titles) + 1
        sheet.write_row(header, 0, ["Account", "Description", "Debit", "Credit"], bold)
        for row, (account, minor) in enumerate(sorted(balances.items()), header + 1):
            sheet.write_row(row, 0, account)
            sheet.write_number(row, 2 if minor >= 0 else 3, abs(minor) / scale)
        sides = [sum(max(sign * minor, 0) for minor in balances.values()) for sign in (1, -1)]
        sheet.write_row(
            header + len(balances) + 1,
            0,
            ["Total", None, *(minor / scale for minor in sides)],
            workbook.add_format(figures | {"bold": True, "top": 1}),
        )
