"""Compares a period's charges with others, and splits each difference by its cause."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from tieout.multi_period.charges import Charges
from tieout.report.by_currency import summed_by
from tieout_transforms import journal_schema
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Floats, Index, Ints, Mask
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.rounding.one_total import round_by_largest_remainder

CAUSES = ("from_pool_minor", "from_share_minor", "from_steps_minor", "from_rates_minor")
"""These add up to the difference exactly."""
USES = ("from_own_use_minor", "from_others_use_minor")
"""For a pool with a driver, these add up to `from_share_minor`."""
_THEN = {
    "posted_minor": "before_minor",
    "cost_minor": "cost_before_minor",
    "step_micro": "step_before_micro",
}


def with_differences(
    now: Charges,
    before: Charges | None,
    others: Mapping[str, Sequence[pd.DataFrame]],
    unit: Sequence[str],
) -> pd.DataFrame:
    """Returns a period's charges, and how they differ from those `before`.

    `others` has further columns, each with the rows of charges that it adds up. A charge that only
    those or `before` have gets a row of zero. Each row has its pool's total. Given `before`, it
    also has `before_minor`, the `CAUSES` and the `USES`.
    """
    about = [*unit, "pool", "currency", "exponent"]
    parts = [now.rows]
    if before:
        parts.append(before.rows[[*about, "name", *_THEN]].rename(columns=_THEN))
    parts += [
        each[[*about, "name"]].assign(**{column: each["posted_minor"]})
        for column, own in others.items()
        for each in own
    ]
    stacked = keys.concat_frames(parts)
    sums = {name: stacked[name].to_numpy() for name in journal_schema.amount_columns(stacked)}
    rows = summed_by(stacked[about], sums)
    rows = rows.assign(name=stacked["name"].array[rows.index]).reset_index(drop=True)
    pools = _pools_of(rows, now)
    rows = rows.assign(**pools.drop(columns="price"))
    if before:
        rows = rows.assign(
            **_causes(rows, pools, _pools_of(rows, before), _Uses(rows, now, before, unit))
        )
    return rows.drop(
        columns=["cost_before_minor", "step_micro", "step_before_micro"], errors="ignore"
    )


def _pools_of(rows: pd.DataFrame, charges: Charges) -> pd.DataFrame:
    """Returns each row's pool as `charges` have it, with a total of zero if they lack it."""
    totals, at = charges.totals, keys.lookup(rows, charges.totals, ["pool"])
    fillers = {"total_minor": 0, "pool_exponent": 0, "price": np.nan}
    columns = {name: np.append(totals[name].to_numpy(), each)[at] for name, each in fillers.items()}
    return pd.DataFrame(columns).assign(
        pool_currency=keys.take_text(keys.text(totals, "pool_currency"), at)
    )


class _Uses:
    """How each row's share of its pool would have changed, had only its own driver done so."""

    def __init__(
        self, rows: pd.DataFrame, now: Charges, before: Charges, unit: Sequence[str]
    ) -> None:
        self.own_change = np.zeros(len(rows))
        self.is_known, self.others_stood_still = np.zeros((2, len(rows)), bool)
        if not (len(now.uses) and len(before.uses)):
            return
        both = keys.concat_frames([now.uses, before.uses])
        first, part = keys.group_rows(both, ["pool", "driver", *unit])
        is_now, parts = np.arange(len(both)) < len(now.uses), both.take(first)
        value, was = (np.bincount(part, both["value"] * side) for side in (is_now, ~is_now))
        at, then = (keys.lookup(parts, each.uses, ["pool", "driver"]) for each in (now, before))
        whole, weight = (now.uses[name].to_numpy()[at] for name in ("whole", "weight"))
        others = (whole_before := before.uses["whole"].to_numpy()[then]) - was
        with np.errstate(all="ignore"):
            change = weight * (
                np.nan_to_num(value / (others + value)) - np.nan_to_num(was / whole_before)
            )
        row = keys.lookup(parts, rows, ["pool", *unit]) + 1

        def by_row(values: Floats | Mask) -> Floats:
            return np.bincount(row, values, len(rows) + 1)[1:].astype(float)

        self.own_change = by_row(np.where(value == was, 0, change))
        self.is_known = (by_row(row > 0) > 0) & (by_row((at < 0) | (then < 0)) == 0)
        self.others_stood_still = by_row(~np.isclose(whole - value, others, 1e-12, 0)) == 0


def _causes(
    rows: pd.DataFrame, pools: pd.DataFrame, then: pd.DataFrame, uses: _Uses
) -> dict[str, Ints]:
    """Splits each difference by moving from the old charge to the new, one cause at a time.

    Overrides and true-ups are set aside first. The pool's effect is the change at the old share,
    and the share's the rest of the change in cost, at the old rate and mark-up. Each stage is
    rounded by largest remainder within its pool, so that an effect adds up across units too.
    """
    rounded = partial(
        _rounded_by_pool, *keys.group_keys(keys.row_keys([rows], ["pool", "currency"])[0])[:2]
    )

    def without_steps(posted: str, cost: str, step: str) -> tuple[Ints, Ints, Ints]:
        local, own, micro = (rows[name].to_numpy() for name in (posted, cost, step))
        is_foreign = rows["currency"].to_numpy(object) != pools["pool_currency"].to_numpy(object)
        steps = rounded(np.where((own == 0) & ~is_foreign, micro, _scaled(micro, local, own)))
        return local - steps, own - np.where(local == own, steps, rounded(micro)), steps

    posted, cost, steps = without_steps("posted_minor", "cost_minor", "step_micro")
    before, cost_before, steps_before = without_steps(*_THEN.values())
    total, total_before = (each["total_minor"].to_numpy() for each in (pools, then))
    same_currency = pools["pool_currency"].to_numpy(object) == then["pool_currency"].to_numpy(
        object
    )
    is_priced = same_currency & (pools["price"] > 0).to_numpy() & (then["price"] > 0).to_numpy()
    is_comparable = is_priced | (same_currency & (total_before != 0))

    at_old_rate = rounded(_scaled(integers.multiply(cost, MICRO), before, cost_before))
    at_old_rate = np.where(is_comparable & (cost_before != 0), at_old_rate, posted)
    at_old_share = rounded(_scaled(integers.multiply(before, MICRO), total, total_before))
    # Under a price the pool's cost changes no charge, and the price takes its place.
    by_price = np.where(is_priced, 1 - then["price"] / pools["price"], 0) * at_old_rate.astype(
        float
    )
    from_pool = np.where(
        is_priced, rounded(integers.nearest(by_price * MICRO)), at_old_share - before
    )
    from_pool = np.where(is_comparable, from_pool, posted - before)
    # Where nobody's use has changed, neither has the share, whatever rounding did.
    is_still = uses.is_known & uses.others_stood_still & (uses.own_change == 0) & ~is_priced
    from_pool = np.where(is_still, at_old_rate - before, from_pool)
    from_share = at_old_rate - before - from_pool

    with np.errstate(all="ignore"):
        rate = np.where(
            cost_before != 0,
            before / np.where(cost_before, cost_before, 1),
            posted / np.where(cost, cost, 1),
        )
    own = rounded(
        integers.nearest(uses.own_change * total.astype(float) * rate.astype(float) * MICRO)
    )
    own = np.where(is_priced | uses.others_stood_still, from_share, own)
    causes = from_pool, from_share, steps - steps_before, posted - at_old_rate
    by_use = (np.where(uses.is_known & is_comparable, each, 0) for each in (own, from_share - own))
    return dict(zip((*CAUSES, *USES), (*causes, *by_use), strict=True))


def _rounded_by_pool(order: Index, offsets: Index, micro: Ints) -> Ints:
    minor = round_by_largest_remainder(Amounts.of(integers.narrow(micro[order]), offsets))
    return integers.with_values_at(minor, order, minor)


def _scaled(amount: Ints, by: Ints, over: Ints) -> Ints:
    """Returns `amount · by / over` to the nearest whole number, or zero where `over` is."""
    floor, rest = integers.multiply_divide(
        amount, by * np.sign(over), size := np.maximum(np.abs(over), 1)
    )
    return integers.add(floor, integers.rounds_up(floor, rest, size).astype(np.int64))
