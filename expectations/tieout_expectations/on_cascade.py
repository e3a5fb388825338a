"""The checks on pools that charge other pools, in the inputs and in the journal."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tieout_expectations.checks import OWN_FAULT, Expectations, Faults, TieOut
from tieout_expectations.evidence import Evidence
from tieout_transforms.exact import integers, keys, money
from tieout_transforms.exact.integers import Mask
from tieout_transforms.exact.keys import ALL
from tieout_transforms.inputs.period_data import LEFT_OUT, SECOND_RECEIVER, PeriodData
from tieout_transforms.journal_schema import (
    KINDS,
    LOCAL_EXPONENT,
    RECEIVED,
    RECEIVED_BY,
    is_pool_credit,
)
from tieout_transforms.problems import Problem, join_names

ON_ROUTES = Expectations[PeriodData](blocking=True)
ON_FLOWS = Expectations[Evidence](blocking=True)


def _first_of_each(faulty: Mask, group: np.ndarray) -> Mask:
    rows = np.flatnonzero(faulty)
    firsts = np.zeros(len(faulty), bool)
    firsts[rows[np.unique(group[rows], return_index=True)[1]]] = True
    return firsts


@ON_ROUTES.expect
def one_receiver_a_line(data: PeriodData) -> TieOut:
    """No line matches the sources of two pools."""
    first, second = (keys.text(data.lines.rows, name) for name in (RECEIVED_BY, SECOND_RECEIVER))
    return TieOut.no_faults(
        (
            _first_of_each(second.codes >= 0, second.codes),
            lambda row: data.problem(
                int(data.lines.pool[row]),
                f"{data.describe_line(row)} would be received by both {first[row]} and "
                f"{second[row]}. Narrow the source of one, or set receives = false for it "
                "under [pools].",
            ),
        )
    )


@ON_ROUTES.expect
def receivers_fit(data: PeriodData) -> TieOut:
    """Every pool that is charged has a known total and, without entities, its senders' currency.
    Every pool with a source has its place in a step-down."""
    lines, receivers = data.lines, data.inputs.tables["receivers"].rows
    names = RECEIVED_BY.of(lines.rows)
    charged = (names.codes >= 0) & ~LEFT_OUT.of(lines.rows)
    receiver = keys.codes_in(names, data.names)
    awaited = keys.is_in(pd.Series(names), data.inputs.left_out)
    currency = data.pools["currency"].array

    def fault(faulty: Mask, words: str) -> Faults:
        return _first_of_each(charged & faulty, names.codes), lambda row: Problem(
            f"Pool {names[row]}: it receives {data.describe_line(row)} of "
            f"{data.names[lines.pool[row]]}, and {words}, or set receives = false for it under "
            "[pools].",
            str(names[row]),
        )

    present = receiver >= 0
    unordered = (receivers["rank"] < 0).to_numpy() & data.steps_down
    return TieOut.no_faults(
        fault(~present & ~awaited, "has no total. Give it one, which may be 0"),
        fault(present & data.terms.predicted[receiver], "its total is predicted. Make it known"),
        fault(
            present & (currency.codes[receiver] != currency.codes[lines.pool]) & (not data.group),
            "is in another currency. Give both pools the same",
        ),
        (
            unordered,
            lambda row: Problem(
                f"Pool {receivers['receiver'].iloc[row]} has a source, and is not in `order` "
                "under [cascade]. Add it, or set receives = false for it under [pools]."
            ),
        ),
    )


@ON_ROUTES.expect
def lines_can_be_left_out(data: PeriodData) -> TieOut:
    """The method leaves every pool a line, and leaves out none that something else depends on."""
    lines = data.lines
    left_out = LEFT_OUT.of(lines.rows)
    rows, columns = np.flatnonzero(left_out), ["pool", *data.dimensions]
    remedy = "Change that, or the method or the order under [cascade]."

    def under_a_rule() -> Iterator[pd.DataFrame]:
        whole = np.logical_and.reduce(
            [keys.has(data.predictions.rows, d, ALL) for d in columns[1:]]
        )
        yield data.predictions.rows[~whole | data.terms.predicted[data.predictions.pool]]
        yield data.subtotals.rows
        yield from (data.related[role].rows for role in ("identities", "basis"))

    ruled = np.zeros(len(left_out), bool)
    for patterns in under_a_rule() if len(rows) else ():
        if len(patterns):
            ruled[rows[keys.membership(patterns, lines.rows.iloc[rows], columns).indices]] = True
    low, high = lines.bounds_minor
    reasons = {
        "is fixed, or has bounds that zero is outside": (low == high) | (low > 0) | (high < 0),
        "is in a subtotal or an identity": ruled,
        "its stack has a plug, which would take its amount": data.terms.has_plug[lines.pool],
    }

    def fault(faulty: Mask, words: str) -> Faults:
        return _first_of_each(left_out & faulty, lines.pool), lambda row: data.problem(
            lines.pool[row],
            f"the cascade would leave out {data.describe_line(row)}, and {words}. {remedy}",
        )

    emptied = (integers.sums(left_out, lines.offsets) == lines.sizes) & (lines.sizes > 0)
    words = "all of its lines go to pools that the cascade does not let it charge. Give it a line "
    words += "to another unit, or change the method or the order under [cascade]."
    return TieOut.no_faults(
        (emptied, lambda pool: data.problem(pool, words)),
        *(fault(faulty, words) for words, faulty in reasons.items()),
    )


@ON_ROUTES.expect
def senders_closed(data: PeriodData) -> TieOut | None:
    """Every pool that charges a chosen one is chosen too, or stands posted."""
    if not data.inputs.needed:
        return None
    lacking = sorted(data.inputs.needed.difference(data.names))
    words = (
        f"The chosen pools need what {join_names(lacking)} would charge them, and that is neither "
        "chosen nor posted as it now is. Choose it too, or leave out the pools that it charges."
    )
    return TieOut.none_of([Problem(words)] if lacking else [])


@ON_FLOWS.expect
def pool_clears(evidence: Evidence) -> TieOut:
    """Each pool's own cost and what it received add up to what it allocated."""
    data = evidence.data
    allocated = evidence.by_pool(evidence["posted_minor"], *KINDS[:-1])
    own, received = evidence.own, evidence.charged_to_pools
    return TieOut(
        integers.add(own, received),
        allocated,
        lambda pool: data.problem(
            pool,
            "its cost centre would not clear: its own cost is "
            f"{data.format_minor(pool, own[pool])}, it received "
            f"{data.format_minor(pool, received[pool])}, and it allocated "
            f"{data.format_minor(pool, allocated[pool])}.",
        ),
    )


@ON_FLOWS.expect
def receipts_match_charges(evidence: Evidence) -> TieOut:
    """What each pool received is what the others charged it, line by line."""
    data, journal = evidence.data, evidence.journal
    stated, charged = evidence.by_pool(evidence[RECEIVED], "pool"), evidence.charged_to_pools
    names = keys.text(data.inputs.tables["receivers"].rows, "receiver")
    found = names.take(evidence.receiver, allow_fill=True)
    astray = keys.codes_in(RECEIVED_BY.of(journal), names.categories) != found.codes
    rows = np.flatnonzero(astray)

    def explain(at: int) -> Problem:
        if at >= len(stated):
            return evidence.about(rows[at - len(stated)], f"names the wrong receiver. {OWN_FAULT}")
        return data.problem(
            at,
            f"it is said to have received {data.format_minor(at, stated[at])}, and was charged "
            f"{data.format_minor(at, charged[at])}. {OWN_FAULT}",
        )

    wrong = np.ones(len(rows), np.int64)
    return TieOut(np.append(charged, wrong - 1), np.append(stated, wrong), explain)


@ON_FLOWS.expect
def final_charges_tie(evidence: Evidence) -> TieOut:
    """In each currency, the final charges add up to the pools' own costs. In each entity, final
    charges and due-from add up to own costs, due-to and mark-up income."""
    data, journal, group = evidence.data, evidence.journal, evidence.data.group
    of_pools = group.entity_of(data.pools, source=True) if group else data.pools["currency"].array
    of_rows = keys.codes_in(
        keys.text(journal, group.dimension if group else "currency"), of_pools.categories
    )
    count = len(of_pools.categories)
    # To a run that closes some pools, what the others charged is a cost, and what they get final.
    final = np.where((evidence.receiving_pool < 0) & ~is_pool_credit(journal), evidence.local, 0)
    charges = integers.sums_by(final, of_rows, count)
    costs = integers.sums_by(
        integers.add(evidence.own, evidence.charged_earlier), of_pools.codes, count
    )

    def explain(at: int) -> Problem:
        name, row = of_pools.categories[at], int(np.argmax(of_rows == at))
        exponent = journal[LOCAL_EXPONENT if group else "exponent"].iloc[row]
        net = ", with what is due between entities and less mark-up," if group else ""
        return Problem(
            f"In {name}, the final charges{net} are {money.format_minor(charges[at], exponent)} "
            f"and the pools' own costs {money.format_minor(costs[at], exponent)}. Mend the pools "
            "that do not clear."
        )

    return TieOut(costs, charges, explain)
