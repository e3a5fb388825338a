"""The bridge from a trial balance to the pools: in a pool, ignored or unmapped."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from decimal import Decimal

import pandas as pd

from tieout.ledger.trial_balance import (
    ExtractAccount,
    TrialBalance,
    exact_difference,
    exact_sum,
    to_major_units,
    to_units_and_decimals,
)
from tieout.report.subject import Subject
from tieout_transforms.config.entities import Entities
from tieout_transforms.exact import money
from tieout_transforms.exact.records import records

MOST_ACCOUNTS = 20


@dataclass(frozen=True)
class AccountGroup:
    """Some accounts of one currency, added up."""

    label: str
    accounts: list[ExtractAccount] = field(default_factory=list)
    own: Decimal | None = None
    """The own cost of the report's pools among them, if there are any."""

    @property
    def closing(self) -> Decimal:
        return exact_sum(each.closing_amount for each in self.accounts)

    @property
    def opening(self) -> Decimal:
        return exact_sum(each.opening_amount for each in self.accounts)

    @property
    def movement(self) -> Decimal:
        return exact_difference(self.closing, self.opening)

    @property
    def difference(self) -> Decimal:
        return exact_difference(self.movement, self.own or Decimal(0))

    @classmethod
    def joined(cls, label: str, groups: list["AccountGroup"]) -> "AccountGroup":
        own = exact_sum(each.own for each in groups if each.own is not None)
        return cls(label, [account for each in groups for account in each.accounts], own)


@dataclass(frozen=True)
class CurrencyBridge:
    currency: str
    exponent: int
    pools: list[AccountGroup]
    outside: list[AccountGroup]
    """The ignored accounts, the unmapped ones, and any that are in doubt."""

    def listed(self, most: int) -> list[AccountGroup]:
        """Returns the pools that differ from the file, then the largest, and one row for the
        rest."""
        ranked = sorted(self.pools, key=lambda each: (not each.difference, -abs(each.movement)))
        rest = [AccountGroup.joined(f"{len(ranked) - most:,} more", ranked[most:])]
        return sorted(ranked[:most], key=lambda each: each.label) + rest * (len(ranked) > most)

    @property
    def pooled(self) -> AccountGroup:
        return AccountGroup.joined("In a pool", self.pools)

    @property
    def whole(self) -> AccountGroup:
        return AccountGroup.joined(f"Trial balance, {self.currency}", self.pools + self.outside)

    @property
    def unmapped(self) -> list[ExtractAccount]:
        """The unmapped accounts that moved, the largest first."""
        moved = (each for each in self.outside[1].accounts if each.movement)
        return sorted(moved, key=lambda each: -abs(each.movement))

    def units(self, amount: Decimal) -> tuple[int, int]:
        return to_units_and_decimals(amount, self.exponent)


@dataclass(frozen=True)
class ExtractBridge:
    extract: TrialBalance
    currencies: list[CurrencyBridge]
    unplaced: list[ExtractAccount]
    """The accounts whose currency is unknown, because the entities have several and neither the
    file nor a pool gives one.

    They are never added up.
    """

    @property
    def unplaced_unmapped(self) -> list[ExtractAccount]:
        moved = (each for each in self.unplaced if each.outcome == "unmapped" and each.movement)
        return sorted(moved, key=lambda each: -abs(each.movement))

    @property
    def files(self) -> list[str]:
        accounts = self.extract.accounts
        return sorted({at.file for each in accounts for at in (*each.closing, *each.opening)})

    @property
    def unreadable(self) -> int:
        return sum(each.unreadable for each in self.extract.accounts)


def extract_bridge(subject: Subject, pools: pd.DataFrame | None) -> ExtractBridge | None:
    """Builds the bridge, or returns None without a trial balance.

    `pools` are the report's, as `pool_summary` gives them.
    """
    if (extract := subject.extract) is None:
        return None
    own: dict[str, dict[str, Decimal]] = {}
    exponents = dict(subject.sources[-1].record.settings["minor_units"])
    for pool in [] if pools is None else records(pools):
        own.setdefault(pool["currency"], {})[pool["pool"]] = to_major_units(
            pool["own_minor"], pool["exponent"]
        )
        exponents[pool["currency"]] = pool["exponent"]
    placed, unplaced = _in_entities_currencies(subject, extract, own)
    codes = sorted({each.currency for each in placed}.union(own))
    bridges = []
    for code in codes:
        exponent = money.exponent_of(code, exponents)
        accounts = (each for each in placed if each.currency == code)
        groups = _groups(accounts, own.get(code, {}))
        bridges.append(CurrencyBridge(code, 2 if exponent is None else exponent, *groups))
    return ExtractBridge(extract, bridges, unplaced)


def _in_entities_currencies(
    subject: Subject, extract: TrialBalance, own: dict[str, dict[str, Decimal]]
) -> tuple[list[ExtractAccount], list[ExtractAccount]]:
    """Returns the accounts that have a currency, and the others.

    One that names none is kept under the project's, and yet its pool is in that of its entity.
    """
    settings = subject.sources[-1].record.settings
    if not settings.get("entities"):
        return extract.accounts, []
    entities = Entities.model_validate(settings["entities"])
    of_pool = {
        pool: entities.currencies.get(options["source"].get(entities.dimension))
        for pool, options in settings["pools"].items()
    } | {pool: code for code, pools in own.items() for pool in pools}
    rows = subject.totals.source_rows if subject.totals else None
    named = rows is not None and "currency" in rows
    codes = set(entities.currencies.values())
    # An extract that says whose its rows are names each account with its entity.
    says_whose = (
        subject.totals is not None and f"source_{entities.dimension}" in subject.totals.rows
    )
    endings = {f" ({name})": code for name, code in entities.currencies.items() if says_whose}
    placed, unplaced = [], []
    for each in extract.accounts:
        if each.currency == settings["currency"] and (code := of_pool.get(each.pool)):
            placed.append(replace(each, currency=code))
        elif named:
            placed.append(each)
        elif ending := next(filter(each.account.endswith, endings), None):
            placed.append(replace(each, currency=endings[ending]))
        elif len(codes) == 1:
            placed.append(replace(each, currency=min(codes)))
        else:
            unplaced.append(replace(each, currency=""))
    return placed, unplaced


def _groups(
    accounts: Iterable[ExtractAccount], own: dict[str, Decimal]
) -> tuple[list[AccountGroup], list[AccountGroup]]:
    pools: dict[str, list[ExtractAccount]] = {pool: [] for pool in own}
    outside: dict[str, list[ExtractAccount]] = {"ignored": [], "unmapped": []}
    for each in accounts:
        (pools if each.pool else outside).setdefault(each.pool or each.outcome, []).append(each)
    return (
        [AccountGroup(pool, found, own.get(pool)) for pool, found in sorted(pools.items())],
        [AccountGroup(outcome.capitalize(), found) for outcome, found in outside.items()],
    )
