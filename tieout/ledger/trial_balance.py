"""Reads back the accounts of the extract that a close read, and what became of each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import MAX_PREC, Context, Decimal
from functools import reduce

import pandas as pd

from tieout_transforms.inputs.tables import Outcome, Table

_EXACT = Context(prec=MAX_PREC)


@dataclass(frozen=True)
class Balance:
    """One account's amount in one file."""

    file: str
    row: int
    """The first of its `rows`."""
    rows: int
    sha256: str | None
    amount: Decimal

    @property
    def place(self) -> str:
        more = f" and {self.rows - 1:,} more" if self.rows > 1 else ""
        return f"{self.file}, row {self.row}{more}"


@dataclass(frozen=True)
class ExtractAccount:
    """One account of an extract, with its balances and the pool that took it."""

    account: str
    currency: str
    outcome: Outcome
    pool: str | None
    closing: list[Balance]
    """Its balances in the period's own files, which hold movements or year-to-date figures."""
    opening: list[Balance]
    """The year-to-date balances of the period before."""
    unreadable: int
    """How many of its rows have no amount that could be read. They count as zero."""

    @property
    def closing_amount(self) -> Decimal:
        return exact_sum(each.amount for each in self.closing)

    @property
    def opening_amount(self) -> Decimal:
        return exact_sum(each.amount for each in self.opening)

    @property
    def movement(self) -> Decimal:
        return exact_difference(self.closing_amount, self.opening_amount)


@dataclass(frozen=True)
class TrialBalance:
    accounts: list[ExtractAccount]
    year_to_date: bool

    @property
    def movement(self) -> Decimal:
        """The sum of the accounts' movements, which must be in one currency."""
        return exact_sum(each.movement for each in self.accounts)


def whole_extract(pools: Table | None, period: str) -> TrialBalance | None:
    """Returns every account of the extract, or None if the posting did not keep a whole one."""
    if pools is None or pools.accounts is None:
        return None
    return _read(pools.accounts, pools, period)


def accounts_of_pool(pools: Table | None, period: str, pool: str) -> TrialBalance | None:
    if pools is None or pools.source_rows is None:
        return None
    rows = pools.accounts
    if rows is None:
        rows = pools.source_rows.filter(["period", "pool", "file", "row", "account", "balance"])
        rows = rows.assign(currency="", outcome="in a pool", rows=1, unreadable=0)
    return _read(rows[rows["pool"] == pool], pools, period)


def _read(rows: pd.DataFrame, pools: Table, period: str) -> TrialBalance:
    found: dict[tuple[str, str, Outcome, str], list[tuple[bool, Balance, int]]] = {}
    digests = {file: file_hash_of(file, pools.files) for file in rows["file"].unique()}
    for row in rows.to_dict("records"):
        file, amount = row["file"], Decimal(row["balance"])
        balance = Balance(file, int(row["row"]), int(row["rows"]), digests[file], amount)
        key = row["account"], row["currency"], row["outcome"], row["pool"]
        opens = "" < row["period"] < period
        found.setdefault(key, []).append((opens, balance, int(row["unreadable"])))
    accounts = [
        ExtractAccount(
            account,
            currency,
            outcome,
            pool or None,
            [balance for opens, balance, _ in parts if not opens],
            [balance for opens, balance, _ in parts if opens],
            sum(unreadable for *_, unreadable in parts),
        )
        for (account, currency, outcome, pool), parts in sorted(found.items())
    ]
    return TrialBalance(accounts, pools.is_year_to_date)


def file_hash_of(source: str, files: Mapping[str, str]) -> str | None:
    """Returns the SHA-256 of a row's source file. A workbook's source also names the sheet."""
    return files.get(max(filter(source.startswith, files), key=len, default=""))


def exact_sum(amounts: Iterable[Decimal]) -> Decimal:
    return reduce(_EXACT.add, amounts, Decimal(0))


def exact_difference(amount: Decimal, other: Decimal) -> Decimal:
    return _EXACT.subtract(amount, other)


def to_major_units(minor: int, exponent: int) -> Decimal:
    return Decimal(int(minor)).scaleb(-int(exponent), _EXACT)


def to_units_and_decimals(amount: Decimal, exponent: int) -> tuple[int, int]:
    """Returns an amount as whole units with their decimals: the currency's, or more if it needs
    them."""
    decimals = max(exponent, -int(amount.normalize(_EXACT).as_tuple().exponent))
    return int(amount.scaleb(decimals, _EXACT)), decimals
