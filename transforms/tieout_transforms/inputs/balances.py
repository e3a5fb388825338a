"""The balances that a period's pools were made from, and how two readings of them differ.

A cost is known by its balance, whatever its pool or its file is called. Where the pools come from
no extract, each pool is one balance.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.keys import ALL
from tieout_transforms.inputs.tables import CLOSING, OPENING, Table

Side = Literal["opening", "closing", "movement"]
WRITTEN_ACCOUNT_COLUMN, NATURAL_ACCOUNT_COLUMN = "written", "natural"
"""Columns of `Table.accounts`: an account's whole string, and its natural account."""
DECIMALS = 8
"""Amounts are whole numbers with so many decimals."""
_FLOAT_HOLDS = 15


@dataclass(frozen=True)
class Balances:
    """One reading of a period's balances, each with the pool that it is charged in."""

    rows: pd.DataFrame
    """The columns are `account` as messages name it, the written and the natural account,
    `currency`, any `source_` columns, `pool` (or ""), `opening` and `closing`.

    A movement opens on zero. Several rows of one balance add up.
    """
    year_to_date: bool
    by_account: bool
    is_whole: bool
    """Whether it covers the whole extract, so that a balance that it lacks is zero."""

    @classmethod
    def of(
        cls, pools: Table, period: str, dimensions: Sequence[str], entity: str | None = None
    ) -> Self:
        """Builds the balances from a close's pools table.

        `entity` names the entities' dimension.
        """
        to_date = pools.is_year_to_date
        kept = pools.source_rows if pools.accounts is None else pools.accounts
        if kept is None:
            return cls(_pools_as_balances(pools, dimensions), to_date, False, True)
        texts = kept.drop(columns=["row", "rows", "unreadable"], errors="ignore").astype("str")
        rows = texts.filter(
            regex=f"^(account|pool|currency|{WRITTEN_ACCOUNT_COLUMN}|{NATURAL_ACCOUNT_COLUMN}|source_.*)$"
        )
        if WRITTEN_ACCOUNT_COLUMN not in rows:
            rows = _split_account_names(rows[["account", "pool"]], entity)
        amounts, opens = _parse_amounts(texts["balance"]), (texts["period"] < period).to_numpy()
        rows = rows.assign(
            currency=texts["currency"] if pools.accounts is not None else "",
            opening=np.where(opens, amounts, 0),
            closing=np.where(opens, 0, amounts),
        )
        return cls(rows.fillna(""), to_date, True, pools.accounts is not None)

    @property
    def sources(self) -> list[str]:
        return [name for name in self.rows.columns if name.startswith("source_")]

    @cached_property
    def totals(self) -> dict[str, tuple[int, int]]:
        """Each pool's opening and closing balance."""
        sums = self.pooled.rows.groupby("pool")[["opening", "closing"]].sum()
        return {str(pool): (int(start), int(end)) for pool, start, end in sums.itertuples()}

    @property
    def pooled(self) -> Self:
        return replace(self, rows=self.rows[self.rows["pool"] != ""])

    def charged_in(self, pools: Collection[str]) -> Self:
        """Returns a copy in which only the balances of `pools` keep their pool."""
        own = self.rows["pool"].where(self.rows["pool"].isin(list(pools)), "")
        return replace(self, rows=self.rows.assign(pool=own))


def standing_balances(
    latest: Balances, own: Collection[str], earlier: Sequence[tuple[Balances, Collection[str]]]
) -> list[Balances]:
    """Returns the readings that a period's pools are posted from, with the `latest` last.

    `own` are the pools of the latest reading, and `earlier` has each older reading with its pools.
    A pool whose totals are the same in the latest is taken from that, because no close would
    restate it.
    """
    stale, current = [], set(own)
    for reading, pools in earlier:
        same = {p for p in pools if reading.totals.get(p, (0, 0)) == latest.totals.get(p, (0, 0))}
        current |= same
        if changed := set(pools) - same:
            stale.append(reading.charged_in(changed).pooled)
    return [*stale, latest.charged_in(current)]


def with_balance_keys(readings: Sequence[Balances]) -> list[pd.DataFrame]:
    """Returns each reading's rows with a `key` for each balance, at the detail that all share."""
    if not all(each.by_account for each in readings):
        frames, columns = [each.pooled.rows for each in readings], ["pool"]
    else:
        frames, sources = [each.rows for each in readings], [set(each.sources) for each in readings]
        shared = set.intersection(*sources)
        columns = [
            NATURAL_ACCOUNT_COLUMN if shared == set.union(*sources) else WRITTEN_ACCOUNT_COLUMN,
            *sorted(shared),
        ]
        columns += ["currency"] * all(each.is_whole for each in readings)
    packed = keys.row_keys([each[columns].astype("category") for each in frames], columns)
    return [rows.assign(key=key) for rows, key in zip(frames, packed, strict=True)]


def compare_balances(
    then: Sequence[Balances], then_side: Side, now: Sequence[Balances], now_side: Side
) -> pd.DataFrame:
    """Returns a row for each balance that both sides know, to compare its amounts.

    The columns are `account`, the natural account, `pool_then`, `amount_then`, `pool_now` and
    `amount_now`. A pool is missing where a side lacks the balance. Each side is as
    `standing_balances` returns it. Without accounts, the pools that only one side has count as one
    balance, because a pool may have been renamed.
    """
    frames = with_balance_keys([*then, *now])
    sides = [
        _sum_readings(frames[: len(then)], then_side),
        _sum_readings(frames[len(then) :], now_side),
    ]
    if not all(each.by_account for each in (*then, *now)):
        shared = sides[0].index.intersection(sides[1].index)
        sides = [_by_key(each, each.index.where(each.index.isin(shared), -1)) for each in sides]
    known = sides[0].index.union(sides[1].index)
    for reading, side in zip((then[-1], now[-1]), sides, strict=True):
        known = known if reading.is_whole else known.intersection(side.index)
    rows = {
        name: sides[1][name].combine_first(sides[0][name]).reindex(known)
        for name in ("account", NATURAL_ACCOUNT_COLUMN)
    }
    for suffix, side in zip(("then", "now"), sides, strict=True):
        rows[f"pool_{suffix}"] = side["pool"].reindex(known)
        rows[f"amount_{suffix}"] = side["amount"].reindex(known, fill_value=0)
    return pd.DataFrame(rows)


def format_balance(amount: int, exponent: int = 2) -> str:
    """Formats an amount with its currency's decimals, or with more if it has them."""
    whole, _, fraction = f"{Decimal(f'{amount}e-{DECIMALS}'):,f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(exponent, '0')}".removesuffix(".")


def _sum_readings(frames: Sequence[pd.DataFrame], side: Side) -> pd.DataFrame:
    """Sums the readings by key. A balance that several have is taken from the first."""
    frames = [each.assign(movement=each["closing"] - each["opening"]) for each in frames]
    parts = (_by_key(each.rename(columns={side: "amount"}), each["key"]) for each in frames)
    rows = pd.concat(parts)
    return rows[~rows.index.duplicated()]


def _by_key(rows: pd.DataFrame, key: pd.Series | pd.Index) -> pd.DataFrame:
    groups, distinct = pd.factorize(key.to_numpy())
    # Of a key's rows, one that is in a pool names it.
    order = np.argsort((rows["pool"] != "").to_numpy(), kind="stable")
    named = np.zeros(len(distinct), np.int64)
    named[groups[order]] = order
    sums = integers.sums_by(rows["amount"].to_numpy(), groups, len(distinct))
    names = rows[["account", NATURAL_ACCOUNT_COLUMN, "pool"]].take(named)
    return names.assign(amount=sums).set_index(pd.Index(distinct))


def _pools_as_balances(pools: Table, dimensions: Sequence[str]) -> pd.DataFrame:
    rows = pools.rows
    for name in dimensions:
        rows = rows[keys.has(rows, name, ALL) | keys.text(rows, name).isna()]
    names, to_date = rows["pool"].astype("str"), pools.is_year_to_date
    closing = _scaled_integers(rows[CLOSING if to_date else "total"].to_numpy())
    opening = _scaled_integers(rows[OPENING].to_numpy()) if to_date else np.zeros_like(closing)
    texts = dict.fromkeys(
        ["account", WRITTEN_ACCOUNT_COLUMN, NATURAL_ACCOUNT_COLUMN, "pool"], names
    )
    return pd.DataFrame({**texts, "currency": "", "opening": opening, "closing": closing})


def _split_account_names(rows: pd.DataFrame, entity: str | None) -> pd.DataFrame:
    """Adds the written and the natural account to an extract that has only its accounts' names.

    Ledger format 2 put any entity in brackets at the end of the name.
    """
    names = rows["account"]
    if entity and len(names) and names.str.endswith(")").all():
        parts = names.str.extract(r"(?s)^(.*) \((.*)\)$")
        names, rows = parts[0].fillna(names), rows.assign(**{f"source_{entity}": parts[1]})
    return rows.assign(**{WRITTEN_ACCOUNT_COLUMN: names, NATURAL_ACCOUNT_COLUMN: names})


def _parse_amounts(texts: pd.Series) -> Ints:
    values = keys.as_arrow(texts).cast("float64").to_numpy()
    if len(long := np.flatnonzero(texts.str.len() > _FLOAT_HOLDS)):
        values = values.astype(object)
        values[long] = list(map(Decimal, texts.iloc[long]))
    return _scaled_integers(values)


def _scaled_integers(values: np.ndarray) -> Ints:
    """Converts amounts to whole numbers with `DECIMALS` places, in a type that can hold their
    sum."""
    whole = numbers.read_money(values, np.full(len(values), DECIMALS - 6, np.int8))
    return whole if integers.max_abs(whole) * len(whole) < 2**61 else whole.astype(object)
