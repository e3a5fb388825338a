"""What each unit was charged by each pool, period by period, and why that changed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tieout.ledger.driver_use import quantity, sums_of
from tieout.ledger.standing import Standing
from tieout.report.basis import standing_basis
from tieout.report.by_currency import summed_by
from tieout.report.by_unit import unit_names
from tieout_transforms import journal_schema
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Ints

CHANGES = ("from_pool_minor", "from_share_minor", "from_rates_minor")
_SUMMED = ("posted_minor", "cost_minor", "passed_on_minor", "plug_minor")


@dataclass(frozen=True)
class Charges:
    """One period's charges, with a row for each unit, pool and local currency."""

    rows: pd.DataFrame
    """The unit's keys and `name`, the pool, the currency and the columns of `_SUMMED`.

    `cost_minor` is in the pool's currency.
    """
    totals: pd.DataFrame
    """A row for each pool: `pool`, `pool_currency`, `pool_exponent` and `total_minor`."""


def charges_of(journal: pd.DataFrame, unit: Sequence[str]) -> Charges:
    """Sums a period's journal by unit and pool.

    `unit` lists the dimensions that tell units apart.
    """
    credits = journal[journal_schema.is_pool_credit(journal)]
    totals = credits[["pool", "currency", "exponent"]].set_axis(
        ["pool", "pool_currency", "pool_exponent"], axis=1
    )
    lines = journal_schema.lines_of(journal)
    real = journal_schema.of_kind(lines, "allocation") | (lines["posted_minor"].to_numpy() != 0)
    lines = lines[real & ~keys.text(lines, unit[-1]).isna()].reset_index(drop=True)
    own = journal_schema.in_local_currency(lines)
    posted, about = own["posted_minor"].to_numpy(), [*unit, "pool", "currency"]
    amounts = (
        posted,
        lines["posted_minor"].to_numpy(),
        np.where(journal_schema.RECEIVED_BY.of(lines).isna(), 0, posted),
        np.where(journal_schema.of_kind(lines, "plug"), posted, 0),
    )
    named = pd.DataFrame({name: keys.text(own, name) for name in about})
    rows = summed_by(
        named.assign(exponent=own["exponent"]), dict(zip(_SUMMED, amounts, strict=True))
    )
    rows["name"] = unit_names(own, list(unit))[rows.index.to_numpy()]
    total = -credits["posted_minor"].to_numpy()
    return Charges(rows.reset_index(drop=True), totals.assign(total_minor=total))


def with_changes(
    now: Charges, before: Charges | None, year: Sequence[Charges], unit: Sequence[str]
) -> pd.DataFrame:
    """Returns a period's charges with their year to date, and their change since the period before.

    A charge that only `before` or an earlier period of the `year` has gets a row of zero. Each row
    has its pool's total and `year_minor`. Given `before`, it also has `before_minor` and the three
    `CHANGES`, which add up to the change exactly.
    """
    about = [*unit, "pool", "currency", "exponent"]
    parts = [now.rows.assign(year_minor=now.rows["posted_minor"])]
    if before:
        then = {"posted_minor": "before_minor", "cost_minor": "cost_before_minor"}
        parts.append(before.rows[[*about, "name", *then]].rename(columns=then))
    parts += [
        each.rows[[*about, "name"]].assign(year_minor=each.rows["posted_minor"]) for each in year
    ]
    stacked = keys.concat_frames(parts)
    sums = {name: stacked[name].to_numpy() for name in journal_schema.amount_columns(stacked)}
    rows = summed_by(stacked[about], sums)
    rows = rows.assign(name=stacked["name"].array[rows.index]).reset_index(drop=True)

    def of_pools(charges: Charges) -> tuple[Ints, Ints]:
        at = keys.lookup(rows, charges.totals, ["pool"])
        return at, np.append(charges.totals["total_minor"].to_numpy(), 0)[at]

    at, total = of_pools(now)
    rows = rows.assign(
        total_minor=total,
        pool_currency=now.totals["pool_currency"].array.take(at, allow_fill=True),
        pool_exponent=np.append(now.totals["pool_exponent"].to_numpy(), 0)[at],
    )
    if not before:
        return rows
    was, total_before = of_pools(before)
    currency_before = before.totals["pool_currency"].array.take(was, allow_fill=True)
    comparable = np.asarray(currency_before, object) == np.asarray(rows["pool_currency"], object)
    return rows.assign(**_change_by_cause(rows, np.where(comparable, total_before, 0)))


def _change_by_cause(rows: pd.DataFrame, total_before: Ints) -> dict[str, Ints]:
    """Splits each change in a charge into the effects of the pool, the share and the rates.

    The pool's effect is what the change would have been at the old share. The share's is the rest
    of the change in cost, at the old rate and mark-up. The remainder is due to rates and mark-up.
    """
    posted, before, cost, cost_before, total = (
        rows[f"{name}_minor"].to_numpy()
        for name in ("posted", "before", "cost", "cost_before", "total")
    )
    change, had_pool = integers.subtract(posted, before), total_before != 0
    from_pool = integers.subtract(_scaled(before, total, total_before), before)
    by_share = integers.subtract(cost, _scaled(cost_before, total, total_before))
    from_share = np.where(
        cost_before != 0, _scaled(by_share, before, cost_before), _scaled(by_share, posted, cost)
    )
    from_pool, from_share = np.where(had_pool, from_pool, change), np.where(had_pool, from_share, 0)
    from_rates = integers.subtract(integers.subtract(change, from_pool), from_share)
    return dict(zip(CHANGES, (from_pool, from_share, from_rates), strict=True))


def _scaled(amount: Ints, by: Ints, over: Ints) -> Ints:
    product = integers.multiply(amount, np.where(over < 0, -by, by))
    return integers.divide_rounding(product, np.where(over == 0, 1, np.abs(over)))


def basis_texts(standing: Standing, rows: pd.DataFrame, unit: Sequence[str]) -> pd.Categorical:
    """Describes the driver of each of `rows` that has one, as in "123 of 1,694 heads"."""
    basis, words = standing_basis(standing), np.full(len(rows), None, object)
    if basis.drivers:
        row = keys.lookup(basis.driven, rows, ["pool", *unit])
        pools = rows["pool"].tolist()
        for at, (own, _) in sums_of(
            basis.driven.assign(unit_row=row), "unit_row", "amount"
        ).items():
            if int(at) >= 0:
                words[int(at)] = f"{quantity(own)} of {basis.drivers[pools[int(at)]].words}"
    return pd.Categorical(words)
