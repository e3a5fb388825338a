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
from tieout_transforms.inputs.roles import ALL
from tieout_transforms.inputs.tables import Table

Side = Literal["opening", "closing", "movement"]
WRITTEN, NATURAL = "written", "natural"
"""Columns of `Table.accounts`: an account's whole string, and its natural account."""
DECIMALS = 8
"""Amounts are whole numbers with so many decimals."""
_FLOAT_HOLDS = 15


@dataclass(frozen=True)
class Balances:
    rows: pd.DataFrame
    """Each has its `account` as messages name it, `WRITTEN`, `NATURAL`, `currency`, any `source_`
    columns, its `pool` or "", and its `opening` and `closing`. A movement opens on zero. One
    balance may have several rows, which add up."""
    year_to_date: bool
    by_account: bool
    is_whole: bool
    """Whether a balance that it lacks is zero. Ledger format 1 kept only the pools' accounts."""

    @classmethod
    def of(
        cls, pools: Table, period: str, dimensions: Sequence[str], entity: str | None = None
    ) -> Self:
        """From a close's table of the pools. `entity` is the dimension of the entities."""
        to_date = "_closing" in pools.rows
        kept = pools.source_rows if pools.accounts is None else pools.accounts
        if kept is None:
            return cls(_of_pools(pools.rows, dimensions), to_date, False, True)
        texts = kept.drop(columns=["row", "rows", "unreadable"], errors="ignore").astype("str")
        rows = texts.filter(regex=f"^(account|pool|currency|{WRITTEN}|{NATURAL}|source_.*)$")
        if WRITTEN not in rows:
            rows = _with_entities(rows[["account", "pool"]], entity)
        amounts, opens = _exact(texts["balance"]), (texts["period"] < period).to_numpy()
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
        """The same, with the balances of any other pool in none."""
        own = self.rows["pool"].where(self.rows["pool"].isin(list(pools)), "")
        return replace(self, rows=self.rows.assign(pool=own))


def as_they_stand(
    latest: Balances, own: Collection[str], earlier: Sequence[tuple[Balances, Collection[str]]]
) -> list[Balances]:
    """A period's balances, from its `latest` reading with its `own` pools, and from the `earlier`
    readings that other pools stand posted from. The latest comes last.

    A pool that comes to the same in the latest is taken from that, since no close would restate it.
    """
    stale, current = [], set(own)
    for reading, pools in earlier:
        same = {p for p in pools if reading.totals.get(p, (0, 0)) == latest.totals.get(p, (0, 0))}
        current |= same
        if changed := set(pools) - same:
            stale.append(reading.charged_in(changed).pooled)
    return [*stale, latest.charged_in(current)]


def keyed(readings: Sequence[Balances]) -> list[pd.DataFrame]:
    """Each one's rows with a `key` for their balance, at the detail that all of them have."""
    if not all(each.by_account for each in readings):
        frames, columns = [each.pooled.rows for each in readings], ["pool"]
    else:
        frames, sources = [each.rows for each in readings], [set(each.sources) for each in readings]
        shared = set.intersection(*sources)
        columns = [NATURAL if shared == set.union(*sources) else WRITTEN, *sorted(shared)]
        columns += ["currency"] * all(each.is_whole for each in readings)
    packed = keys.packed([each[columns].astype("category") for each in frames], columns)
    return [rows.assign(key=key) for rows, key in zip(frames, packed, strict=True)]


def side_by_side(
    then: Sequence[Balances], then_side: Side, now: Sequence[Balances], now_side: Side
) -> pd.DataFrame:
    """A row for each balance that both readings know, with its `account`, and its `pool` and
    `amount` with the suffixes `_then` and `_now`. The pool is missing where a reading lacks it.

    Each reading is as `as_they_stand` gives it. Without accounts, the pools that only one of them
    has are one balance, since a pool may have been renamed.
    """
    frames = keyed([*then, *now])
    sides = [_added(frames[: len(then)], then_side), _added(frames[len(then) :], now_side)]
    if not all(each.by_account for each in (*then, *now)):
        shared = sides[0].index.intersection(sides[1].index)
        sides = [_by_key(each, each.index.where(each.index.isin(shared), -1)) for each in sides]
    known = sides[0].index.union(sides[1].index)
    for reading, side in zip((then[-1], now[-1]), sides, strict=True):
        known = known if reading.is_whole else known.intersection(side.index)
    rows = {"account": sides[1]["account"].combine_first(sides[0]["account"]).reindex(known)}
    for suffix, side in zip(("then", "now"), sides, strict=True):
        rows[f"pool_{suffix}"] = side["pool"].reindex(known)
        rows[f"amount_{suffix}"] = side["amount"].reindex(known, fill_value=0)
    return pd.DataFrame(rows)


def shown(amount: int, exponent: int = 2) -> str:
    """An amount with its currency's decimals, or more if it has them."""
    whole, _, fraction = f"{Decimal(f'{amount}e-{DECIMALS}'):,f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(exponent, '0')}".removesuffix(".")


def _added(frames: Sequence[pd.DataFrame], side: Side) -> pd.DataFrame:
    """By key. A balance that several readings have is taken from the first."""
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
    return rows[["account", "pool"]].take(named).assign(amount=sums).set_index(pd.Index(distinct))


def _of_pools(rows: pd.DataFrame, dimensions: Sequence[str]) -> pd.DataFrame:
    for name in dimensions:
        rows = rows[keys.has(rows, name, ALL) | keys.text(rows, name).isna()]
    names, to_date = rows["pool"].astype("str"), "_closing" in rows
    closing = _whole(rows["_closing" if to_date else "total"].to_numpy())
    opening = _whole(rows["_opening"].to_numpy()) if to_date else np.zeros_like(closing)
    texts = dict.fromkeys(["account", WRITTEN, NATURAL, "pool"], names)
    return pd.DataFrame({**texts, "currency": "", "opening": opening, "closing": closing})


def _with_entities(rows: pd.DataFrame, entity: str | None) -> pd.DataFrame:
    """For an extract that has only its accounts' names. In ledger format 2, a name ends with any
    entity, in brackets."""
    names = rows["account"]
    if entity and len(names) and names.str.endswith(")").all():
        parts = names.str.extract(r"(?s)^(.*) \((.*)\)$")
        names, rows = parts[0].fillna(names), rows.assign(**{f"source_{entity}": parts[1]})
    return rows.assign(**{WRITTEN: names, NATURAL: names})


def _exact(texts: pd.Series) -> Ints:
    values = keys.as_arrow(texts).cast("float64").to_numpy()
    if len(long := np.flatnonzero(texts.str.len() > _FLOAT_HOLDS)):
        values = values.astype(object)
        values[long] = list(map(Decimal, texts.iloc[long]))
    return _whole(values)


def _whole(values: np.ndarray) -> Ints:
    """In a type that can hold any sum of them."""
    whole = numbers.read_money(values, np.full(len(values), DECIMALS - 6, np.int8))
    return whole if integers.largest(whole) * len(whole) < 2**61 else whole.astype(object)
