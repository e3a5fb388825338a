"""The period's entries in the ledger, with the corrections of other periods booked in it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tieout.close.changes import Changes, changes_between
from tieout.ledger.entries import POSTINGS, Entry
from tieout.report.by_currency import largest, totals, weights
from tieout.report.earlier_periods import ReadBudget
from tieout.report.subject import Subject
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.records import Row, records
from tieout_transforms.journal_schema import (
    LOCAL,
    RECEIVED,
    has_cascade,
    has_local_amounts,
    is_pool_credit,
    line_name,
    lines_of,
    negated,
    of_kind,
)
from tieout_transforms.problems import Refused, join_names

_MOST_MOVES, _MOST_DETAILED = 15, 24


@dataclass(frozen=True)
class Effect:
    """What a restatement or a reversal did, or what a refused run would have done."""

    net: list[Row] = field(default_factory=list)
    """For each currency, the change in the pools' own costs as `move_minor`, and any change in
    their mark-up as `markup_minor`."""
    causes: list[str] = field(default_factory=list)
    moves: list[Row] = field(default_factory=list)
    """The lines that moved most."""
    count: int = 0
    absent: str = ""
    """Why the figures are not given."""


def entries_of(subject: Subject) -> list[Entry]:
    return [
        entry
        for entry in subject.history.entries
        if entry.kind in (*POSTINGS, "lock", "unlock")
        and subject.period in (entry.period, entry.booked_in)
    ]


def effects(subject: Subject, allowance: ReadBudget) -> dict[str, Effect]:
    """Returns the effect of each restatement, reversal and correction, by its id.

    Only the latest get figures.
    """
    ledger, found = subject.standing.ledger, {}
    corrections = [
        entry
        for entry in entries_of(subject)
        if entry.kind in POSTINGS and (entry.kind != "close" or entry.period != subject.period)
    ]
    for age, entry in enumerate(reversed(corrections)):
        # Comparing two journals costs about twice what reading them does.
        if age >= _MOST_DETAILED or not allowance.covers(ledger, [entry, entry]):
            found[entry.id] = Effect(absent="Its lines are left out of this page for their size.")
            continue
        try:
            found[entry.id] = _booked(subject, entry)
        except Refused as damage:
            found[entry.id] = Effect(absent=str(damage))
    return found


def proposed(subject: Subject) -> Effect | None:
    """Returns what a refused run would have changed."""
    if subject.changes is None:
        return None
    parts = [each for each in (subject.reversal, subject.journal) if each is not None]
    if not any(has_cascade(each) or has_local_amounts(each) for each in parts):
        return _effect_of(subject.changes)
    rows = keys.concat_frames(parts)
    return _effect_of(subject.changes, _net(rows[keys.is_in(rows["pool"], subject.changes.causes)]))


def _net(rows: pd.DataFrame) -> list[Row]:
    """Returns the net change in own costs, by currency.

    What a pool received is left out, since its senders count it.
    """
    moves = np.where(is_pool_credit(rows), 0, rows["posted_minor"])
    if has_cascade(rows):
        moves = integers.subtract(moves, rows[RECEIVED].to_numpy())
    sums = {"move_minor": moves}
    if has_local_amounts(rows):
        sums["markup_minor"] = np.where(of_kind(rows, "markup"), -rows[LOCAL].to_numpy(), 0)
    return totals(rows.assign(**sums), list(sums))


def _effect_of(changes: Changes, net: list[Row] | None = None) -> Effect:
    by_cause: dict[str, list[str]] = {}
    for pool, causes in changes.causes.items():
        by_cause.setdefault(join_names(causes), []).append(pool)
    moves = changes.moves
    top = moves.iloc[np.sort(largest(weights(moves, moves["move_minor"].to_numpy()), _MOST_MOVES))]
    return Effect(
        totals(lines_of(moves), ["move_minor"]) if net is None else net,
        [f"{join_names(pools)}: {cause}" for cause, pools in by_cause.items()],
        [move | {"label": line_name(move, changes.dimensions)} for move in records(top)],
        len(moves),
    )


def _booked(subject: Subject, entry: Entry) -> Effect:
    posting = subject.standing.ledger.posting(entry)
    if not entry.files:
        return Effect()
    rows = posting.lines()
    net = _net(rows)
    if entry.kind != "restate":
        return Effect(net)
    stood = posting.ledger.standing(entry.period, subject.history.before(entry)).pools
    changes = changes_between(
        stood[keys.is_in(stood["pool"], posting.reversed_pools)],
        posting.pools,
        negated(rows[rows["reversal"]]),
        rows[~rows["reversal"]],
        posting.record.dimensions,
    )
    return _effect_of(changes, net)
