"""Charges that leave a pool's legal entity: mark-up, conversion, and the intercompany lines."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from tieout_transforms import journal_schema
from tieout_transforms.config.settings import Accounts
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.entities import EntityGroup
from tieout_transforms.inputs.period_data import PeriodData
from tieout_transforms.journal.accounts import fill_account_templates
from tieout_transforms.rounding.one_total import round_by_largest_remainder


@dataclass(frozen=True)
class IntercompanyCharges:
    """The lines that leave their pool's entity, in a run for each pool and receiving entity."""

    rows: Index
    """Their positions among the lines given."""
    offsets: Index
    pool: Index
    entity: Index
    """The receiving entity of each run."""
    markup_minor: Ints
    local_minor: Ints
    """Each line's cost and mark-up, in the currency of its own entity."""


def intercompany_charges(
    data: PeriodData, group: EntityGroup, pool: Index, entity: Ints, cost_minor: Ints
) -> IntercompanyCharges:
    """Marks up and converts the lines that leave their pool's entity.

    Each run's mark-up is rounded once, and its charge is converted once. Both are then shared among
    its lines by largest remainder, so no difference arises.
    """
    home, width = group.entity_of(data.pools, source=True).codes, len(group.entities)
    rows = np.flatnonzero(entity != home[pool])
    order, offsets, runs = keys.group_keys(pool[rows] * width + entity[rows])
    rows, (pools, entities) = rows[order], np.divmod(runs, width)

    cost = cost_minor[rows]
    markup = _scale_runs(cost, offsets, data.terms.markup_ppb[pools], np.full(len(pools), 10**9))
    pairs, pair = np.unique(home[pools].astype(np.int64) * width + entities, return_inverse=True)
    factors = [_conversion_factor(group, *divmod(each, width)) for each in pairs.tolist()]
    over, under = (
        integers.narrow([each.as_integer_ratio()[side] for each in factors])[pair]
        for side in (0, 1)
    )
    local = _scale_runs(integers.add(cost, markup), offsets, over, under)
    return IntercompanyCharges(rows, offsets, pools, entities, markup, local)


def _conversion_factor(group: EntityGroup, home: int, other: int) -> Fraction:
    """Returns the factor from minor units of one entity's currency to those of another's."""
    one, two = (group.currencies[group.entities[each]] for each in (home, other))
    shift = Fraction(10) ** (group.exponents[two] - group.exponents[one])
    return group.rates.between(one, two)[0].value * shift


def _scale_runs(minor: Ints, offsets: Index, over: Ints, under: Ints) -> Ints:
    """Multiplies each run's lines by `over / under`, rounded to add up to the run's rounded sum."""
    if not over.any():
        return np.zeros(len(minor), np.int64)
    nothing = Amounts.of(np.zeros(len(minor), np.int64), offsets)
    exact = nothing.shifted(integers.multiply(over, MICRO), minor, under)
    return round_by_largest_remainder(exact)


def with_intercompany_lines(
    journal: pd.DataFrame, data: PeriodData, group: EntityGroup, accounts: Accounts
) -> pd.DataFrame:
    """Adds each row's amount in its own entity's currency, and each pool's intercompany lines."""
    pool, entity = journal["pool"].array.codes.astype(np.int64), group.entity_of(journal)
    posted, home = (
        journal["posted_minor"].to_numpy(),
        group.entity_of(data.pools, source=True).codes,
    )
    left = intercompany_charges(data, group, pool, entity.codes, posted)
    charged = integers.with_values_at(
        posted, left.rows, integers.add(posted[left.rows], left.markup_minor)
    )
    counterparty = integers.with_values_at(np.full(len(pool), -1), left.rows, home[pool[left.rows]])
    local = integers.with_values_at(posted, left.rows, left.local_minor)
    journal = journal.assign(**_entity_columns(group, entity.codes, counterparty, charged, local))

    charge, markup, owed = (
        integers.sums(each, left.offsets)
        for each in (charged[left.rows], left.markup_minor, left.local_minor)
    )
    provider, receiver = home[left.pool], left.entity

    def by_kind(due_from: Ints, due_to: Ints, income: Ints) -> Ints:
        return np.stack([due_from, due_to, income], axis=1).ravel()

    in_pool, in_own = by_kind(charge, -charge, -markup), by_kind(charge, -owed, -markup)
    kept = np.flatnonzero((in_pool != 0) | (in_own != 0))
    books, other = (
        by_kind(provider, receiver, provider)[kept],
        by_kind(receiver, provider, receiver)[kept],
    )
    pools = left.pool[kept // 3]
    added = pd.DataFrame(
        {
            "pool": keys.from_codes(pools, data.names),
            "currency": data.pools["currency"].array.take(pools),
            "exponent": data.terms.exponent.astype(np.int8)[pools],
            group.dimension: keys.from_codes(books, group.entities),
            "kind": keys.from_codes(kept % 3, journal_schema.INTERCOMPANY),
            **_entity_columns(group, books, other, in_pool[kept], in_own[kept]),
        }
    )
    templates = [getattr(accounts, kind) for kind in journal_schema.INTERCOMPANY]
    added["account"] = fill_account_templates(
        added.assign(counterparty=added[journal_schema.COUNTERPARTY]), kept % 3, templates
    )
    order = keys.sort_order(np.append(pool, pools))
    return keys.concat_frames([journal, added]).take(order).reset_index(drop=True)


def _entity_columns(
    group: EntityGroup, entity: Ints, counterparty: Ints, pool_minor: Ints, local_minor: Ints
) -> dict[str, pd.Categorical | Ints]:
    entities = keys.from_codes(entity, group.entities)
    currency = group.currency_of(entities)
    exponents = np.array([group.exponents[code] for code in currency.categories], np.int8)
    return {
        journal_schema.ENTITY: entities,
        journal_schema.COUNTERPARTY: keys.from_codes(counterparty, group.entities),
        journal_schema.LOCAL_CURRENCY: currency,
        journal_schema.LOCAL_EXPONENT: exponents[currency.codes],
        journal_schema.CHARGE: integers.narrow(pool_minor),
        journal_schema.LOCAL: integers.narrow(local_minor),
    }
