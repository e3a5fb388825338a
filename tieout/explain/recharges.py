"""A line's place in a cascade: what its pool received, who receives it, and whose cost it was."""

from dataclasses import dataclass
from fractions import Fraction

import pandas as pd

from tieout.explain.origins import Origin, origins
from tieout.explain.posted_pool import PostedPool
from tieout_transforms import journal_schema
from tieout_transforms.exact import money
from tieout_transforms.problems import pluralise


@dataclass(frozen=True)
class Recharge:
    received_by: str | None
    """The pool that receives the line.

    It is None for a final charge, and for the credit to the pool.
    """
    origins: list[Origin]
    """The pools whose cost the line was.

    They add up to its posted amount, so a reversal's mirror its original's.
    """
    reasons: list[str]


def recharge(pool: PostedPool, position: int) -> Recharge | None:
    original, line = pool.original, pool.line(position)
    if not original.cascades or line["kind"] in journal_schema.INTERCOMPANY:
        return None
    standing = pool.period_then
    totals, flows = {pool.name: original.total_minor}, standing.receipts
    markups = {}
    if original.received and (journal := standing.journal({by for by, _ in flows})) is not None:
        credits = journal[journal_schema.is_pool_credit(journal)]
        totals |= zip(credits["pool"].tolist(), (-credits["posted_minor"]).tolist(), strict=True)
        markups = _markups(journal)
    found = origins(pool.name, line["posted_minor"], flows, totals, markups)

    receiver, reasons = line.get(journal_schema.RECEIVED_BY), [made_up(original)]
    if receiver:
        waits = "" if receiver in standing.pools["pool"].tolist() else ", once it is posted"
        reasons.append(f"The pool {receiver} receives this line, and passes it on{waits}.")
    elif line["kind"] != "pool":
        reasons.append("This line is a final charge: no pool receives it.")
    return Recharge(receiver, found, reasons)


def _markups(journal: pd.DataFrame) -> dict[tuple[str, str], Fraction]:
    """Returns the share of each charge that is mark-up, by sender and receiver."""
    crosses = ~journal_schema.COUNTERPARTY.of(journal).isna()
    lines = journal[crosses & ~journal_schema.RECEIVED_BY.of(journal).isna()]
    if not len(lines):
        return {}
    amounts = ["posted_minor", journal_schema.CHARGE]
    exact = lines.astype(dict.fromkeys(amounts, object))
    sums = exact.groupby(["pool", journal_schema.RECEIVED_BY], observed=True)[amounts].sum()
    return {
        pair: Fraction(charge - cost, charge)
        for pair, (cost, charge) in zip(sums.index, sums.to_numpy().tolist(), strict=True)
        if charge not in (0, cost)
    }


def made_up(pool: PostedPool) -> str:
    """Returns the pool's total as own + received, in words."""
    own, total = (
        money.format_minor(each, pool.exponent) for each in (pool.own_minor, pool.total_minor)
    )
    if not pool.received:
        return f"The pool received nothing, so its total of {total} is its own cost."
    received = money.format_minor(sum(pool.received.values()), pool.exponent)
    senders = pluralise(len(pool.received), "pool")
    return f"The pool's own cost of {own} + {received} received from {senders} = {total}."
