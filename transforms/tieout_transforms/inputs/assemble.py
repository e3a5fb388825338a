"""Builds the book from a period's tables and the settings."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tieout_transforms.cascade.routes import routed
from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import integers, keys, money, numbers
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.book import BALANCES, LEFT_OUT, Book, ByPool, Inputs, Terms
from tieout_transforms.inputs.group import Group
from tieout_transforms.inputs.kept import with_kept
from tieout_transforms.inputs.rates import Rates
from tieout_transforms.inputs.roles import ALL, RELATED, roles, source_columns
from tieout_transforms.inputs.sources import with_stated_sources
from tieout_transforms.inputs.tables import flagged


def assemble(inputs: Inputs, settings: Settings) -> Book:
    dimensions, names = settings.dimensions, inputs.pools()

    def rows(role: str) -> pd.DataFrame:
        return with_kept(inputs.rows(role, dimensions))

    whole, partial = _totals_apart(rows("pools"), dimensions)
    totals, subtotals = _by_pool(whole, names, dimensions), _by_pool(partial, names, dimensions)
    group = _group(inputs, settings)
    pools = _pools(totals, subtotals, names, inputs.period, settings, group)
    terms = _terms(pools, totals, settings)
    exponents = terms.exponent
    for column in BALANCES if "_closing" in totals.rows else ():
        balances = totals.rows[f"_{column.removesuffix('_minor')}"]
        pools[column] = _by_own_row(totals, _minor(balances, exponents[totals.pool]))

    allocations = rows("allocations")
    predicted = keys.is_subtotal(allocations, dimensions)
    parts = allocations[~predicted] if predicted.any() else allocations, allocations[predicted]
    lines, predictions = (_by_pool(part, names, dimensions) for part in parts)
    is_money = np.isin(terms.reads, ["money", "particular"])
    for part in (lines, predictions):
        amounts, wanted = part.rows["amount"], is_money[part.pool]
        amounts = amounts if wanted.all() else amounts.where(wanted, 0.0)
        part.rows["amount_micro"] = numbers.read_money(amounts, exponents[part.pool])
        _add_bounds(part, exponents, "amount", flagged(part.rows, "fixed"))
    if "units" in inputs.tables:
        listed = keys.lookup(lines.rows, units := inputs.units(), dimensions)
        lines.rows["name"] = keys.text(units, "name").take(listed, allow_fill=True)
    for part in (totals, subtotals):
        _add_bounds(part, exponents, "total", part.rows["total"].notna().to_numpy())
    if (limited := _limits_predicted_total(totals, terms)).any():
        # To a pool whose total is predicted, `min` and `max` on its own row are a rule like any.
        own = totals.rows[limited].assign(total=np.nan)
        subtotals = _by_pool(keys.concatenated([own, subtotals.rows]), names, dimensions)
        _add_bounds(subtotals, exponents, "total", subtotals.rows["total"].notna().to_numpy())

    table = roles(dimensions)
    related = {role: _by_pool(rows(role), names, table[role].keys) for role in RELATED}
    patterns = tuple(
        (name, pattern)
        for name, stack in settings.stacks.items()
        for pattern in stack.pools
        if stack.in_force(inputs.period)
    )
    tables = lines, predictions, totals, subtotals, related
    book = Book(
        inputs, dimensions, pools, terms, *tables, patterns, tuple(settings.pools), group=group
    )
    if settings.cascade is None or "receivers" not in inputs.tables:
        return book
    given = routed(lines, inputs.tables["receivers"].rows, settings.cascade, dimensions)
    return replace(
        book,
        lines=given.where(~flagged(given.rows, LEFT_OUT)),
        given=given,
        steps_down=settings.cascade.method == "step_down",
    )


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


def _group(inputs: Inputs, settings: Settings) -> Group | None:
    if settings.entities is None:
        return None
    currencies = settings.entities.currencies
    return Group(
        settings.entities.dimension,
        pd.Index(sorted(currencies), dtype="str"),
        currencies,
        {code: money.exponent_of(code, settings.minor_units) or 0 for code in currencies.values()},
        Rates(inputs.rows("rates", settings.dimensions)),
    )


def _pools(
    totals: ByPool,
    subtotals: ByPool,
    names: pd.Index,
    period: str,
    settings: Settings,
    group: Group | None,
) -> pd.DataFrame:
    def first(part: ByPool, column: str) -> pd.Categorical:
        own_rows = np.where(part.sizes > 0, part.offsets[:-1], -1)
        return keys.text(part.rows, column).take(own_rows, allow_fill=True)

    booking = ["account", *source_columns(settings.dimensions)]
    pools = pd.DataFrame(
        {
            "pool": keys.coded(np.arange(len(names)), names),
            "currency": keys.first_given(first(totals, "currency"), first(subtotals, "currency")),
            **{name: first(totals, name) for name in booking},
            "stack": settings.assign(names, period),
        }
    )
    pools, stated = with_stated_sources(pools, settings), keys.text(pools, "currency")
    if group:
        stated = keys.first_given(stated, group.currency_of(group.entity_of(pools, source=True)))
    stated = keys.first_given(stated, keys.constant(settings.currency, len(names)))
    codes = stated.categories.str.upper()
    return pools.assign(
        currency=keys.coded(codes.unique().get_indexer(codes)[stated.codes], codes.unique())
    )


def _terms(pools: pd.DataFrame, totals: ByPool, settings: Settings) -> Terms:
    currency, stack = pools["currency"].array, pools["stack"].array.codes
    known = [money.exponent_of(code, settings.minor_units) for code in currency.categories]
    exponents = np.array([2 if each is None else each for each in known], np.int64)[currency.codes]
    stacks = list(settings.stacks.values())

    def each(term: Callable[[Stack], object]) -> Ints:
        return np.asarray(np.array(list(map(term, stacks)))[stack])

    def in_minor_units(term: Callable[[Stack, int], int]) -> Ints:
        table = [[term(each, exponent) for exponent in range(5)] for each in stacks]
        return np.asarray(np.array(table, np.int64)[stack, exponents])

    given = np.isfinite(numbers.floats(totals.rows["total"]))
    own = _by_own_row(totals, _minor(totals.rows["total"], exponents[totals.pool]))
    return Terms(
        exponent=exponents,
        known_currency=np.array([each is not None for each in known], bool)[currency.codes],
        own_minor=own,
        total_minor=own,
        in_loop=np.zeros(len(pools), bool),
        has_total=np.bincount(totals.pool[given], minlength=len(pools)) > 0,
        reads=each(lambda s: s.reads),
        predicted=each(lambda s: s.total == "predicted"),
        checks_sum=each(lambda s: s.checks_sum),
        reconciles=each(lambda s: any(x.reads == "money" and x is not s.plug for x in s.sites)),
        non_negative=each(lambda s: any(site.floors_at_zero for site in s.sites)),
        keeps_zeros=each(lambda s: s.keeps_zeros),
        step_minor=in_minor_units(Stack.step_minor),
        rounds_alone=each(lambda s: s.rounding != "largest_remainder"),
        tolerance_minor=in_minor_units(Stack.tolerance_minor),
        adjustment_limit_ppb=each(lambda s: s.adjustment_limit_ppb),
        plug_limit_minor=in_minor_units(Stack.plug_limit_minor),
        markup_ppb=each(lambda s: s.markup_ppb),
        has_plug=each(lambda s: s.plug is not None),
        plug_on_line=each(lambda s: s.plug is not None and s.plug.to != "account"),
    )


def _by_own_row(totals: ByPool, minor: Ints) -> Ints:
    """For each pool, the figure of its row of `totals`, or zero if it has none."""
    return integers.placed(np.zeros(len(totals.sizes), np.int64), totals.pool, minor)


def _limits_predicted_total(totals: ByPool, terms: Terms) -> Mask:
    bounded = totals.rows.filter(["min", "max"]).notna().any(axis=1).to_numpy()
    return np.asarray(bounded & terms.predicted[totals.pool])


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
