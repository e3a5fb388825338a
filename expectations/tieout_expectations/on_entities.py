"""The checks on a close across legal entities, in the inputs and in the journal."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import pandas as pd

from tieout_expectations.checks import OWN_FAULT, Expectations, TieOut
from tieout_expectations.evidence import Evidence
from tieout_expectations.rate_moves import rate_moves
from tieout_transforms import journal_schema
from tieout_transforms.causes import about_pools
from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.exact.money import POOL_LIMIT_MINOR
from tieout_transforms.inputs.entities import EntityGroup
from tieout_transforms.inputs.period_data import LEFT_OUT, PeriodData
from tieout_transforms.inputs.tables import UNREADABLE, row_location
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Problem, join_names

ON_GROUP = Expectations[PeriodData](blocking=True)
ON_INTERCOMPANY = Expectations[Evidence](blocking=True)


def _group(data: PeriodData) -> EntityGroup:
    if data.group is None:
        raise ValueError("the project has no entities")
    return data.group


@ON_GROUP.expect
def entities_known(data: PeriodData) -> TieOut:
    """Every pool has a source entity and is in its currency, and every entity has a currency."""
    group, lines = _group(data), data.lines
    home, column = group.entity_of(data.pools, source=True), f"source_{group.dimension}"
    stated, named = keys.text(data.pools, column), keys.text(lines.rows, group.dimension)
    strangers = group.entity_of(lines.rows).isna() & ~named.isna() & ~LEFT_OUT.of(lines.rows)
    strangers[strangers] = ~pd.Index(named.codes[strangers]).duplicated()
    own, currency = group.currency_of(home), data.pools["currency"].array

    def without_currency(entity: object) -> str:
        words = unknown_name("entity", str(entity), group.entities)
        return f"{words.rstrip('?')}. Correct it, or add its currency under [entities]."

    def where(pool: int) -> str:
        totals = data.totals
        return f" ({row_location(totals.rows, totals.offsets[pool])})" if totals.sizes[pool] else ""

    return TieOut.no_faults(
        (
            stated.isna(),
            lambda p: data.problem(
                p,
                f"it has no source entity{where(p)}. Give it `{column}` in the pools file, or "
                f'source = {{ {group.dimension} = "{group.entities[0]}" }} under '
                f"[pools.{data.names[p]}].",
            ),
        ),
        (
            home.isna() & ~stated.isna(),
            lambda p: data.problem(p, f"its source{where(p)} has an {without_currency(stated[p])}"),
        ),
        (
            strangers,
            lambda row: data.problem(
                int(lines.pool[row]),
                f"{row_location(lines.rows, row)} has an {without_currency(named[row])}",
            ),
        ),
        (
            ~home.isna() & (own.to_numpy(object) != currency.to_numpy(object)),
            lambda p: data.problem(
                p,
                f"it is in {currency[p]}{where(p)}, and the books of {home[p]} are in "
                f"{own[p]}. Give its total as those books hold it, or correct its source.",
            ),
        ),
    )


@ON_GROUP.expect
def rates_present(data: PeriodData) -> TieOut:
    """Every rate is above zero, and every line in another currency than its pool has one rate."""
    group, lines = _group(data), data.lines
    rates, period = group.rates, data.inputs.period
    charged = ~LEFT_OUT.of(lines.rows)
    pairs = (
        pd.DataFrame(
            {
                "one": group.currency_of(group.entity_of(data.pools, source=True))[lines.pool],
                "other": group.currency_of(group.entity_of(lines.rows)),
            }
        )[charged]
        .dropna()
        .drop_duplicates()
    )

    def problems() -> Iterator[Problem]:
        keyless = keys.text(rates.rows, "from").isna() | keys.text(rates.rows, "to").isna()
        unusable = (keyless | ~rates.usable) & ~UNREADABLE.of(rates.rows)
        for row in np.flatnonzero(unusable).tolist():
            fault = (
                "a rate needs `from`, `to` and a `rate` above zero, as any `per` must be. "
                "Correct or remove the row."
            )
            yield Problem(f"{row_location(rates.rows, row)}: {fault}")
        for row, one, other in zip(pairs.index, pairs["one"], pairs["other"], strict=True):
            found = rates.between(one, other)
            about = data.describe_line(row)
            if not found:
                yield data.problem(
                    lines.pool[row],
                    f"{about} is charged in {other}, and {period} has no rate from {one} to that. "
                    "Add it, its inverse, or both against a third currency, to `rates` under "
                    "[inputs].",
                )
            elif len(found) > 1:
                both = join_names([f"{float(r.value):.10g} ({rates.places(r)})" for r in found])
                yield data.problem(
                    lines.pool[row],
                    f"{about} is charged in {other}, and {period} has different rates from {one} "
                    f"to that: {both}. Keep one, or add a direct row, which wins. For rates by "
                    "day, set "
                    'aggregate = "mean" or "last" in [inputs.rates].',
                )
            for used in found[0].rows if found else ():
                for opposite in rates.contradicting(used):
                    first, second = (
                        f"{rates.written(each):f} ({row_location(rates.rows, each)})"
                        for each in sorted([used, opposite])
                    )
                    yield Problem(
                        f"The rate {first} and its opposite, {second}, disagree by more than 1%. "
                        "Correct or remove the one that is wrong.",
                        code="rates_contradict",
                    )

    return TieOut.none_of(list(problems()))


def _intercompany_rows(evidence: Evidence) -> tuple[Index, Index, Index, Index]:
    """Returns each row's entity, the rows that leave their pool's entity, their runs and the runs'
    keys.

    There is a run for each pool and receiving entity.
    """
    group = _group(evidence.data)
    entity = group.entity_of(evidence.journal).codes.astype(np.int64)
    home = group.entity_of(evidence.data.pools, source=True).codes[evidence.pool]
    rows = np.flatnonzero(evidence.of_kind(*journal_schema.KINDS) & (entity != home))
    runs, run = np.unique(
        evidence.pool[rows] * len(group.entities) + entity[rows], return_inverse=True
    )
    return entity, rows, run, runs


@ON_INTERCOMPANY.expect
def rates_plausible(evidence: Evidence) -> TieOut | None:
    """No rate has moved tenfold since the last period, unless its pools were accepted."""
    if (moves := rate_moves(evidence.data)) is None:
        return None
    remedy = (
        "Check that it is not the wrong way round, or for 100 units. If it is right, let each pool "
        'through with --accept POOL --reason "why".'
    )
    return TieOut.none_of(
        about_pools(pools, f"{each.words} {remedy}")
        for each in moves
        if each.factor >= 10 and (pools := [p for p in each.pools if p not in evidence.accepted])
    )


@ON_INTERCOMPANY.expect
def entities_balance(evidence: Evidence) -> TieOut:
    """In each entity's own books and currency, each pool's debits equal its credits."""
    data, group, journal = evidence.data, _group(evidence.data), evidence.journal
    entity, width = group.entity_of(journal), len(group.entities)
    wrong = keys.codes_in(journal_schema.ENTITY.of(journal), group.entities) != entity.codes
    currency = group.currency_of(entity)
    wrong |= (
        keys.codes_in(journal_schema.LOCAL_CURRENCY.of(journal), currency.categories)
        != currency.codes
    )
    books, which = np.unique(evidence.pool * width + entity.codes, return_inverse=True)
    net = integers.sums_by(evidence[journal_schema.LOCAL], which, len(books))

    def unbalanced(at: int) -> Problem:
        pool, name = books[at] // width, group.entities[int(books[at] % width)]
        amount = money.format_minor(net[at], group.exponents[group.currencies[name]])
        return data.problem(pool, f"it leaves the books of {name} out of balance by {amount}.")

    return TieOut.no_faults(
        (net != 0, unbalanced),
        (wrong, lambda row: evidence.about(row, f"is in the wrong books. {OWN_FAULT}")),
        (
            np.abs(evidence[journal_schema.LOCAL]) > POOL_LIMIT_MINOR * 10,
            lambda row: evidence.about(row, "converts to over 10^18 minor units. Check the rate."),
        ),
    )


@ON_INTERCOMPANY.expect
def intercompany_agrees(evidence: Evidence) -> TieOut | None:
    """In the pool's currency, each due-from equals its due-to, and both the lines' charge."""
    data, group = evidence.data, _group(evidence.data)
    entity, rows, run, runs = _intercompany_rows(evidence)
    other = keys.codes_in(journal_schema.COUNTERPARTY.of(evidence.journal), group.entities)
    charge, width = evidence[journal_schema.CHARGE], len(group.entities)
    if not (len(runs) or evidence.of_kind(*journal_schema.INTERCOMPANY).any()):
        return None

    def of_kind(kind: str, receiver: Index, amounts: Ints) -> Ints:
        chosen = np.flatnonzero(evidence.of_kind(kind))
        found = pd.Index(runs).get_indexer(
            pd.Index(evidence.pool[chosen] * width + receiver[chosen])
        )
        return integers.sums_by(amounts[chosen], found + 1, len(runs) + 1)

    # The first place holds any intercompany line that has no lines behind it.
    lines = integers.sums_by(charge[rows], run + 1, len(runs) + 1)
    due_from, due_to = (
        of_kind("due_from", other, evidence[journal_schema.LOCAL]),
        -of_kind("due_to", entity, charge),
    )

    def explain(at: int) -> Problem:
        at %= len(lines)
        if not at:
            return Problem(f"An intercompany line has no charge behind it. {OWN_FAULT}")
        pool, name = runs[at - 1] // width, group.entities[int(runs[at - 1] % width)]
        return data.problem(
            pool,
            f"its lines charge {name} {data.format_minor(pool, lines[at])}, with a due-from of "
            f"{data.format_minor(pool, due_from[at])} and a due-to of "
            f"{data.format_minor(pool, due_to[at])}. " + OWN_FAULT,
        )

    return TieOut(np.tile(lines, 2), np.concatenate([due_from, due_to]), explain)


@ON_INTERCOMPANY.expect
def markups_and_rates_applied(evidence: Evidence) -> TieOut:
    """Each entity's mark-up and converted charge are rounded once, each line's are within a minor
    unit, and a line in its pool's own entity has neither."""
    data, group = evidence.data, _group(evidence.data)
    _, rows, run, runs = _intercompany_rows(evidence)
    cost, charge, local = (
        evidence[name] for name in ("posted_minor", journal_schema.CHARGE, journal_schema.LOCAL)
    )
    pools, entities = np.divmod(runs, len(group.entities))
    currencies = data.pools["currency"].to_numpy(object)[pools].tolist()
    pairs = list(
        zip(currencies, (group.currencies[e] for e in group.entities[entities]), strict=True)
    )
    factor = {
        (one, other): group.rates.between(one, other)[0].value
        * Fraction(10 ** group.exponents[other], 10 ** group.exponents[one])
        for one, other in set(pairs)
    }
    over, under = (
        integers.narrow(np.array([getattr(factor[pair], side) for pair in pairs], object))
        for side in ("numerator", "denominator")
    )
    wrong = evidence.of_kind(*journal_schema.KINDS) & ((charge != cost) | (local != cost))
    wrong[rows] = False
    for base, result, top, bottom in (
        (
            cost,
            integers.subtract(charge, cost),
            data.terms.markup_ppb[pools],
            np.full(len(runs), 10**9),
        ),
        (charge, local, over, under),
    ):
        whole, given = (integers.sums_by(each[rows], run, len(runs)) for each in (base, result))
        wrong[rows] |= (integers.divide_rounding(integers.multiply(whole, top), bottom) != given)[
            run
        ]
        floor, rest = integers.multiply_divide(base[rows], top[run], bottom[run])
        wrong[rows] |= (result[rows] != floor) & ((result[rows] != floor + 1) | (rest == 0))
    return TieOut.no_faults(
        (
            wrong,
            lambda row: evidence.about(row, f"has the wrong mark-up or conversion. {OWN_FAULT}"),
        )
    )
