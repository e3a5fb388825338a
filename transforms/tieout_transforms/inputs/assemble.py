"""Builds the book from a period's tables and the settings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import integers, keys, money, numbers
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.book import BALANCES, Book, ByPool, Inputs
from tieout_transforms.inputs.tables import ALL


def assemble(inputs: Inputs, settings: Settings) -> Book:
    dimensions, names = settings.dimensions, inputs.pools()

    def rows(role: str) -> pd.DataFrame:
        return inputs.rows(role, dimensions)

    whole, partial = _totals_apart(rows("pools"), dimensions)
    totals, subtotals = _by_pool(whole, names, dimensions), _by_pool(partial, names, dimensions)
    pools = _pools(totals, subtotals, names, inputs.period, settings)
    exponents = pools["exponent"].to_numpy()

    allocations = rows("allocations")
    predicted = keys.is_subtotal(allocations, dimensions)
    parts = allocations[~predicted] if predicted.any() else allocations, allocations[predicted]
    lines, predictions = (_by_pool(part, names, dimensions) for part in parts)
    is_money = pools["reads"].isin(["money", "particular"]).to_numpy()
    for part in (lines, predictions):
        amounts, wanted = part.rows["amount"], is_money[part.pool]
        amounts = amounts if wanted.all() else amounts.where(wanted, 0.0)
        part.rows["amount_micro"] = numbers.read_money(amounts, exponents[part.pool])
        _add_bounds(part, exponents, "amount", part["fixed"] if "fixed" in part.rows else False)
    if "units" in inputs.tables:
        listed = keys.lookup(lines.rows, units := inputs.units(), dimensions)
        lines.rows["name"] = keys.text(units, "name").take(listed, allow_fill=True)
    for part in (totals, subtotals):
        _add_bounds(part, exponents, "total", part.rows["total"].notna().to_numpy())
    if (limited := _limits_predicted_total(totals, pools)).any():
        # To a pool whose total is predicted, `min` and `max` on its own row are a rule like any.
        own = totals.rows[limited].assign(total=np.nan)
        subtotals = _by_pool(keys.concatenated([own, subtotals.rows]), names, dimensions)
        _add_bounds(subtotals, exponents, "total", subtotals.rows["total"].notna().to_numpy())

    sort_keys = {
        "identities": ["identity", *dimensions],
        "basis": [*dimensions, "coordinate"],
        "coordinates": ["coordinate"],
        "past_allocations": ["period", *dimensions],
        "past_actuals": ["period", *dimensions],
    }
    related = {role: _by_pool(rows(role), names, by) for role, by in sort_keys.items()}
    patterns = tuple(
        (name, pattern)
        for name, stack in settings.stacks.items()
        for pattern in stack.pools
        if stack.in_force(inputs.period)
    )
    return Book(inputs, dimensions, pools, lines, predictions, totals, subtotals, related, patterns)


def _by_pool(rows: pd.DataFrame, names: pd.Index, by: Sequence[str]) -> ByPool:
    """Sorts rows by pool and then `by`, dropping those of pools that the period does not have."""
    if not len(rows):
        return ByPool(rows.reset_index(drop=True), np.zeros(len(names) + 1, np.int64))
    pool = keys.codes_in(keys.text(rows, "pool"), names)
    rows = rows.assign(pool=keys.coded(pool, names))
    order = keys.sort_order(keys.packed([rows], ["pool", *by])[0])[np.count_nonzero(pool < 0) :]
    rows = rows.take(order).reset_index(drop=True)
    return ByPool(rows, integers.offsets_of(rows["pool"].array.codes, len(names)))


def _totals_apart(
    rows: pd.DataFrame, dimensions: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Splits the pools file into pools' own totals and their subtotals."""
    whole = np.ones(len(rows), bool)
    for dimension in dimensions:
        whole &= keys.starred(rows, dimension) | keys.text(rows, dimension).isna()
    everything = keys.constant(ALL, len(rows))
    absent = {dimension: everything for dimension in dimensions if dimension not in rows}
    totals = rows.assign(**dict.fromkeys(dimensions, everything))
    return totals[whole], rows.assign(**absent)[~whole]


def _pools(
    totals: ByPool, subtotals: ByPool, names: pd.Index, period: str, settings: Settings
) -> pd.DataFrame:
    def first(part: ByPool, column: str) -> pd.Categorical:
        own_rows = np.where(part.sizes > 0, part.offsets[:-1], -1)
        return keys.text(part.rows, column).take(own_rows, allow_fill=True)

    stated = keys.first_given(first(totals, "currency"), first(subtotals, "currency"))
    stated = keys.first_given(stated, keys.constant(settings.currency, len(names)))
    codes = stated.categories.str.upper()
    currency = keys.coded(codes.unique().get_indexer(codes)[stated.codes], codes.unique())
    known = [money.exponent_of(code, settings.minor_units) for code in currency.categories]
    exponents = np.array([2 if each is None else each for each in known], np.int64)[currency.codes]

    given = np.isfinite(numbers.floats(totals.rows["total"]))
    has_total, total_minor = np.zeros(len(names), bool), np.zeros(len(names), np.int64)
    has_total[totals.pool[given]] = True
    total_minor[totals.pool] = _minor(totals.rows["total"], exponents[totals.pool])
    stacks = settings.assign(names, period)
    sources = [f"source_{dimension}" for dimension in settings.dimensions]
    pools = pd.DataFrame(
        {
            "pool": keys.coded(np.arange(len(names)), names),
            "currency": currency,
            "known_currency": np.array([each is not None for each in known], bool)[currency.codes],
            "exponent": exponents,
            "total_minor": total_minor,
            "has_total": has_total,
            **{column: first(totals, column) for column in ["account", *sources]},
            "stack": stacks,
        }
    )
    for column in BALANCES if "_closing" in totals.rows else ():
        balances = totals.rows[f"_{column.removesuffix('_minor')}"]
        minor = _minor(balances, exponents[totals.pool])
        pools[column] = integers.placed(np.zeros(len(names), np.int64), totals.pool, minor)
    terms = [stack.terms(exponent) for stack in settings.stacks.values() for exponent in range(5)]
    by_pool = pd.DataFrame(terms).take(stacks.codes.astype(np.int64) * 5 + exponents)
    return pd.concat([pools, by_pool.reset_index(drop=True)], axis=1)


def _limits_predicted_total(totals: ByPool, pools: pd.DataFrame) -> Mask:
    bounded = totals.rows.filter(["min", "max"]).notna().any(axis=1).to_numpy()
    return np.asarray(bounded & pools["predicted"].to_numpy()[totals.pool])


def _add_bounds(part: ByPool, exponents: Ints, value: str, pinned: Ints | bool) -> None:
    """Gives rows their tightest bounds: `min`, `max`, and their `value` where it is pinned."""
    rows = part.rows
    low, high = np.full(len(rows), -NO_BOUND), np.full(len(rows), NO_BOUND)
    for column, bound in (("min", low), ("max", high)):
        if column in rows:
            given = np.flatnonzero(np.isfinite(numbers.floats(rows[column])))
            bound[given] = _minor(rows[column].iloc[given], exponents[part.pool[given]])
    if np.any(pinned):
        pins = np.flatnonzero(pinned)
        at = _minor(rows[value].iloc[pins], exponents[part.pool[pins]])
        low[pins], high[pins] = np.maximum(low[pins], at), np.minimum(high[pins], at)
    rows["low_minor"], rows["high_minor"] = low, high


def _minor(column: pd.Series, exponents: Ints) -> Ints:
    minor = integers.divide_rounding(numbers.read_money(column, exponents), MICRO)
    return integers.narrow(np.clip(minor, -NO_BOUND, NO_BOUND))
