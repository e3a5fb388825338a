"""Charges that leave a pool's legal entity: mark-up, conversion, and the intercompany lines."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from tieout_transforms.config.settings import Accounts
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.book import Book
from tieout_transforms.inputs.group import Group
from tieout_transforms.journal import schema
from tieout_transforms.journal.accounts import templated
from tieout_transforms.rounding.plain import round_flat


@dataclass(frozen=True)
class Crossing:
    """The lines that leave their pool's entity, in a run for each pool and each other entity."""

    rows: Index
    """Their positions among the lines given."""
    offsets: Index
    pool: Index
    entity: Index
    """With `pool`, one for each run."""
    markup_minor: Ints
    local_minor: Ints
    """With `markup_minor`, one for each line: what its own books are charged."""


def crossing(book: Book, group: Group, pool: Index, entity: Ints, cost_minor: Ints) -> Crossing:
    """Each run's mark-up is rounded once, and its charge converted once. The lines get both by
    largest remainder, so no difference arises."""
    home, width = group.entity_of(book.pools, source=True).codes, len(group.entities)
    rows = np.flatnonzero(entity != home[pool])
    order, offsets, runs = keys.grouped(pool[rows] * width + entity[rows])
    rows, (pools, entities) = rows[order], np.divmod(runs, width)

    cost = cost_minor[rows]
    markup = _times(cost, offsets, book.terms.markup_ppb[pools], np.full(len(pools), 10**9))
    pairs, pair = np.unique(home[pools].astype(np.int64) * width + entities, return_inverse=True)
    factors = [_factor(group, *divmod(each, width)) for each in pairs.tolist()]
    over, under = (
        integers.narrow([each.as_integer_ratio()[side] for each in factors])[pair]
        for side in (0, 1)
    )
    local = _times(integers.add(cost, markup), offsets, over, under)
    return Crossing(rows, offsets, pools, entities, markup, local)


def _factor(group: Group, home: int, other: int) -> Fraction:
    """What turns minor units of one entity's currency into those of another's."""
    one, two = (group.currencies[group.entities[each]] for each in (home, other))
    shift = Fraction(10) ** (group.exponents[two] - group.exponents[one])
    return group.rates.between(one, two)[0].value * shift


def _times(minor: Ints, offsets: Index, over: Ints, under: Ints) -> Ints:
    """Each run's lines times its fraction, rounded so that they add up to its rounded sum."""
    if not over.any():
        return np.zeros(len(minor), np.int64)
    nothing = Amounts.of(np.zeros(len(minor), np.int64), offsets)
    exact = nothing.shifted(integers.multiply(over, MICRO), minor, under)
    return round_flat(exact, "largest_remainder", np.ones(len(over), np.int64), minor, minor)


def with_entities(
    journal: pd.DataFrame, book: Book, group: Group, accounts: Accounts
) -> pd.DataFrame:
    """Adds what each row's own books get, and after each pool's credit its intercompany lines."""
    pool, entity = journal["pool"].array.codes.astype(np.int64), group.entity_of(journal)
    posted, home = (
        journal["posted_minor"].to_numpy(),
        group.entity_of(book.pools, source=True).codes,
    )
    left = crossing(book, group, pool, entity.codes, posted)
    charged = integers.placed(posted, left.rows, integers.add(posted[left.rows], left.markup_minor))
    counterparty = integers.placed(np.full(len(pool), -1), left.rows, home[pool[left.rows]])
    local = integers.placed(posted, left.rows, left.local_minor)
    journal = journal.assign(**_in_books(group, entity.codes, counterparty, charged, local))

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
            "pool": keys.coded(pools, book.names),
            "currency": book.pools["currency"].array.take(pools),
            "exponent": book.terms.exponent.astype(np.int8)[pools],
            group.dimension: keys.coded(books, group.entities),
            "kind": keys.coded(kept % 3, schema.INTERCOMPANY),
            **_in_books(group, books, other, in_pool[kept], in_own[kept]),
        }
    )
    templates = [getattr(accounts, kind) for kind in schema.INTERCOMPANY]
    added["account"] = templated(
        added.assign(counterparty=added[schema.COUNTERPARTY]), kept % 3, templates
    )
    order = keys.sort_order(np.append(pool, pools))
    return keys.concatenated([journal, added]).take(order).reset_index(drop=True)


def _in_books(
    group: Group, entity: Ints, counterparty: Ints, pool_minor: Ints, local_minor: Ints
) -> dict[str, pd.Categorical | Ints]:
    entities = keys.coded(entity, group.entities)
    currency = group.currency_of(entities)
    exponents = np.array([group.exponents[code] for code in currency.categories], np.int8)
    return {
        schema.ENTITY: entities,
        schema.COUNTERPARTY: keys.coded(counterparty, group.entities),
        schema.LOCAL_CURRENCY: currency,
        schema.LOCAL_EXPONENT: exponents[currency.codes],
        schema.CHARGE: integers.narrow(pool_minor),
        schema.LOCAL: integers.narrow(local_minor),
    }
