"""Reads the example group's trial balances without Tieout."""

from decimal import Decimal

import openpyxl

CENTRES = {
    "FACILITIES": ("US", "1010"),
    "IT": ("US", "1020"),
    "HR": ("US", "1030"),
    "FINANCE": ("US", "1040"),
    "MARKETING": ("US", "1050"),
    "INSURANCE": ("US", "1060"),
    "LAB": ("US", "1090"),
    "UK-OFFICE": ("UK", "1070"),
    "JP-OFFICE": ("JP", "1080"),
}
CURRENCIES = {"US": "USD", "UK": "GBP", "JP": "JPY"}


def trial_balance(books, entity, period):
    """{account: balance}. It must balance, and agree with its total row."""
    path = books.root / "trial-balances" / f"tb-{entity}-{period}.xlsx"
    sheet = openpyxl.load_workbook(path).active
    *rows, total = (
        (account, *(Decimal(str(cell or 0)) for cell in sides))
        for account, _, *sides in sheet.iter_rows(min_row=6, values_only=True)
    )
    assert total == ("Total", *[sum(row[1] for row in rows)] * 2)
    assert sum(row[2] for row in rows) == total[2]
    return {account: debit - credit for account, debit, credit in rows}


def spent(books, period):
    """Each pool's own cost for the year to date, in its entity's currency."""
    found = {entity: trial_balance(books, entity, period) for entity in CURRENCIES}
    return {
        pool: sum(x for account, x in found[entity].items() if account.endswith(f"-{centre}"))
        for pool, (entity, centre) in CENTRES.items()
    }
