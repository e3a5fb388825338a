"""Builds a `PeriodData` from a period's tables and the settings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from tieout_transforms.assembly.receivers import with_stated_sources
from tieout_transforms.assembly.routing import route_lines
from tieout_transforms.assembly.sorting import Arrays, SortedRows, arrays_of, filter_rows, text_of
from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import integers, keys, money, numbers
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.keys import ALL
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.entities import EntityGroup
from tieout_transforms.inputs.kept_columns import with_kept_columns
from tieout_transforms.inputs.period_data import (
    AGREED,
    BALANCE_COLUMNS,
    LEFT_OUT,
    ByPool,
    Inputs,
    PeriodData,
    PoolTerms,
)
from tieout_transforms.inputs.rates import Rates
from tieout_transforms.inputs.roles import RELATED_ROLES, roles, source_columns
from tieout_transforms.inputs.tables import CLOSING, OPENING
from tieout_transforms.inputs.year_so_far import POSTED_SO_FAR, VALUE_SO_FAR, YEAR_SO_FAR
from tieout_transforms.journal_schema import REASON


def assemble(inputs: Inputs, settings: Settings) -> PeriodData:
    """Sorts a period's rows by pool and key, and joins them to their pools and stacks."""
    dimensions, names = settings.dimensions, inputs.pools()

    def columns(role: str) -> Arrays:
        return arrays_of(with_kept_columns(inputs.rows(role, dimensions)))

    totals, subtotals = (
        SortedRows.of(part, names, dimensions)
        for part in _split_totals(columns("pools"), dimensions)
    )
    group = _entity_group(inputs, settings)
    pools = _pool_columns(totals, subtotals, names, inputs.period, settings, group)
    sums = inputs.tables[YEAR_SO_FAR].rows if YEAR_SO_FAR in inputs.tables else None
    trued_up = keys.is_in(names, () if sums is None else keys.distinct(sums, "pool"))
    terms = _terms(pools, totals, settings, trued_up)
    exponents = terms.exponent.astype(np.int8)
    if "pools" in inputs.tables and inputs.tables["pools"].is_year_to_date:
        for column, balance in zip(BALANCE_COLUMNS, (OPENING, CLOSING), strict=True):
            pools[column] = _per_pool(
                totals, _minor(totals.columns[balance], totals.spread(exponents))
            )

    allocations = columns("allocations")
    predicted = reduce(
        np.logical_or, [keys.equals_any(text_of(allocations, d), ALL) for d in dimensions]
    )
    lines, predictions = (
        SortedRows.of(filter_rows(allocations, kept), names, dimensions)
        for kept in (~predicted, predicted)
    )
    is_money = (terms.reads == "money") | (terms.reads == "particular")
    for part in (lines, predictions):
        amounts = part.columns["amount"]
        amounts = amounts if is_money.all() else np.where(part.spread(is_money), amounts, 0.0)
        part.columns["amount_micro"] = numbers.read_money(amounts, part.spread(exponents))
        _add_bounds(part, exponents, "amount", part.columns.get("fixed", False))
    if "units" in inputs.tables:
        listed = keys.lookup(lines.by_pool().rows, units := inputs.units(), dimensions)
        lines.columns["name"] = keys.take_text(keys.text(units, "name"), listed)
    if len(overrides := inputs.rows("overrides", dimensions)):
        _add_overrides(lines, overrides, dimensions, exponents)
    if sums is not None:
        _add_sums_so_far(lines, sums, dimensions)
    if (limited := _limits_predicted_total(totals, terms)).any():
        # To a pool whose total is predicted, `min` and `max` on its own row are a rule like any.
        own = totals.by_pool().rows[limited].assign(total=np.nan)
        both = keys.concat_frames([own, subtotals.by_pool().rows])
        subtotals = SortedRows.of(arrays_of(both), names, dimensions)
    for part in (totals, subtotals):
        _add_bounds(part, exponents, "total", ~np.isnan(numbers.floats(part.columns["total"])))

    table, nowhere = roles(dimensions), np.zeros(len(names) + 1, np.int64)
    related = {
        role: SortedRows.of(columns(role), names, table[role].keys).by_pool()
        if role in inputs.tables
        else ByPool(inputs.rows(role, dimensions), nowhere)
        for role in RELATED_ROLES
    }
    patterns = tuple(
        (name, pattern)
        for name, stack in settings.stacks.items()
        for pattern in stack.pools
        if stack.in_force(inputs.period)
    )
    data = PeriodData(
        inputs,
        dimensions,
        pd.DataFrame(pools, copy=False),
        terms,
        lines.by_pool(),
        predictions.by_pool(),
        totals.by_pool(),
        subtotals.by_pool(),
        related,
        patterns,
        tuple(settings.pools),
        group=group,
    )
    if settings.cascade is None or "receivers" not in inputs.tables:
        return data
    given = route_lines(data.lines, inputs.tables["receivers"].rows, settings.cascade, dimensions)
    return replace(
        data,
        lines=given.where(~LEFT_OUT.of(given.rows)),
        given=given,
        steps_down=settings.cascade.method == "step_down",
    )


def _split_totals(rows: Arrays, dimensions: Sequence[str]) -> tuple[Arrays, Arrays]:
    """Splits the pools file into pools' own totals and their subtotals."""
    whole = np.ones(len(rows["pool"]), bool)
    for dimension in dimensions:
        whole &= keys.equals_any(text_of(rows, dimension), ALL) | text_of(rows, dimension).isna()
    everything = keys.constant(ALL, len(whole))
    absent = {dimension: everything for dimension in dimensions if dimension not in rows}
    return filter_rows(rows | dict.fromkeys(dimensions, everything), whole), filter_rows(
        rows | absent, ~whole
    )


def _entity_group(inputs: Inputs, settings: Settings) -> EntityGroup | None:
    if settings.entities is None:
        return None
    currencies = settings.entities.currencies
    return EntityGroup(
        settings.entities.dimension,
        pd.Index(sorted(currencies), dtype="str"),
        currencies,
        {code: money.exponent_of(code, settings.minor_units) or 0 for code in currencies.values()},
        Rates(inputs.rows("rates", settings.dimensions)),
    )


def _pool_columns(
    totals: SortedRows,
    subtotals: SortedRows,
    names: pd.Index,
    period: str,
    settings: Settings,
    group: EntityGroup | None,
) -> Arrays:
    def first(part: SortedRows, column: str) -> pd.Categorical:
        own_rows = np.where(part.sizes > 0, part.offsets[:-1], -1)
        return keys.take_text(text_of(part.columns, column), own_rows)

    booking = ["account", *source_columns(settings.dimensions)]
    stated = keys.coalesce(first(totals, "currency"), first(subtotals, "currency"))
    pools = {
        "pool": keys.from_codes(np.arange(len(names)), names),
        "currency": stated,
        **{name: first(totals, name) for name in booking},
        "stack": settings.assign(names, period),
    }
    if settings.pools:
        pools = arrays_of(with_stated_sources(pd.DataFrame(pools), settings))
    if group:
        home = group.entity_of(pd.DataFrame(pools), source=True)
        stated = keys.coalesce(stated, group.currency_of(home))
    stated = keys.coalesce(stated, keys.constant(settings.currency, len(names)))
    if any(code != code.upper() for code in stated.categories.tolist()):
        positions, codes = pd.factorize(stated.categories.str.upper())
        stated = keys.from_codes(positions[stated.codes], codes)
    return pools | {"currency": stated}


def _terms(pools: Arrays, totals: SortedRows, settings: Settings, trued_up: Mask) -> PoolTerms:
    currency, stack = pools["currency"], pools["stack"].codes.astype(np.int64)
    known = [money.exponent_of(code, settings.minor_units) for code in currency.categories]
    exponents = np.array([2 if each is None else each for each in known], np.int64)[currency.codes]
    stacks = list(settings.stacks.values())

    def each(term: Callable[[Stack], object]) -> Ints:
        return np.asarray(np.array(list(map(term, stacks)))[stack])

    def in_minor_units(term: Callable[[Stack, int], int]) -> Ints:
        table = [[term(each, exponent) for exponent in range(5)] for each in stacks]
        return np.asarray(np.array(table, np.int64)[stack, exponents])

    given = np.isfinite(numbers.floats(totals.columns["total"]))
    own = _per_pool(totals, _minor(totals.columns["total"], totals.spread(exponents)))
    return PoolTerms(
        exponent=exponents,
        known_currency=np.array([each is not None for each in known], bool)[currency.codes],
        own_minor=own,
        total_minor=own,
        in_loop=np.zeros(len(own), bool),
        has_total=integers.sums(given, totals.offsets) > 0,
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
        has_price=each(lambda s: s.price is not None),
        trues_up=trued_up & each(lambda s: s.true_up is not None),
    )


def _per_pool(totals: SortedRows, minor: Ints) -> Ints:
    """Returns each pool's figure from its row of `totals`, or zero if it has no row."""
    count = len(totals.sizes)
    return integers.with_values_at(
        np.zeros(count, np.int64), totals.spread(np.arange(count)), minor
    )


def _limits_predicted_total(totals: SortedRows, terms: PoolTerms) -> Mask:
    bounded = [~pd.isna(totals.columns[side]) for side in ("min", "max") if side in totals.columns]
    return np.asarray(np.any(bounded, axis=0) & totals.spread(terms.predicted))


def _add_bounds(part: SortedRows, exponents: Ints, value: str, pinned: Mask | bool) -> None:
    """Gives rows their tightest bounds: `min`, `max`, and their `value` where it is pinned."""
    rows, exponents = part.columns, part.spread(exponents)
    pins = np.flatnonzero(pinned)
    at = _minor(rows[value][pins], exponents[pins])
    for side, column, sign, tighter in (
        ("low", "min", -1, np.maximum),
        ("high", "max", 1, np.minimum),
    ):
        # Where no row has a bound, they all share one number, which takes no memory.
        bound: Ints = np.broadcast_to(sign * NO_BOUND, len(exponents))
        if column in rows:
            given = np.flatnonzero(np.isfinite(numbers.floats(rows[column])))
            bound = integers.with_values_at(
                bound, given, _minor(rows[column][given], exponents[given])
            )
        if len(pins):
            bound = integers.with_values_at(bound, pins, tighter(bound[pins], at))
        rows[f"{side}_minor"] = bound


def _add_overrides(
    lines: SortedRows, overrides: pd.DataFrame, dimensions: Sequence[str], exponents: Ints
) -> None:
    at = keys.lookup(lines.by_pool().rows, overrides, ["pool", *dimensions])
    rows = np.flatnonzero(at >= 0)
    agreed = _minor(overrides["amount"].to_numpy()[at[rows]], lines.spread(exponents)[rows])
    lines.columns[AGREED] = integers.with_values_at(np.zeros(len(at), np.int64), rows, agreed)
    lines.columns[REASON] = keys.take_text(keys.text(overrides, "reason"), at)


def _add_sums_so_far(lines: SortedRows, sums: pd.DataFrame, dimensions: Sequence[str]) -> None:
    sums = sums[keys.has(sums, "kind", "allocation")]
    at = keys.lookup(lines.by_pool().rows, sums, ["pool", *dimensions])
    lines.columns[VALUE_SO_FAR] = np.append(sums["value"].to_numpy(), 0.0)[at]
    lines.columns[POSTED_SO_FAR] = np.append(sums["posted_minor"].to_numpy(), 0)[at]


def _minor(column: Ints, exponents: Ints) -> Ints:
    minor = integers.divide_rounding(numbers.read_money(column, exponents), MICRO)
    return integers.narrow(np.minimum(np.maximum(minor, -NO_BOUND), NO_BOUND))
