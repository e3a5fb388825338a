"""Locks periods, after checking that each is finished."""

from collections.abc import Iterator

import numpy as np

from tieout.close.balances import posted_balances, restate_advice, rollforward_breaks
from tieout.close.gather import period_inputs
from tieout.close.true_ups import stale_true_ups
from tieout.ledger.controls import require_reason
from tieout.ledger.details import LockDetail, Position
from tieout.ledger.entries import Entry, EntryDraft, History
from tieout.ledger.standing import Standing
from tieout.open_project import OpenProject
from tieout_expectations.on_ledger import PeriodBalances
from tieout_transforms.exact import numbers
from tieout_transforms.inputs.balances import Balances, Side, compare_balances, format_balance
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Refused, UsageError, join_names, problems_from

_GONE = ("file_missing", "opening_balance_missing")


def lock(
    project: OpenProject, period: str, reason: str = "", incomplete: bool = False
) -> Entry | None:
    """Locks a period and all before it, or returns None if they are locked.

    An unfinished period is refused unless it is locked as `incomplete`, with a reason.
    """
    reason, ledger = require_reason(reason) if incomplete else reason.strip(), project.ledger
    project.calendar.checked(period, ledger.history().months())

    def decide(history: History) -> EntryDraft | None:
        if history.is_locked(period):
            return None
        lacks = _unfinished(project, history, period)
        if lacks.faults and not incomplete:
            remedy = (
                f'Post what is missing, or lock {period} as it is with --incomplete --reason "why".'
            )
            raise Refused(problems_from([*lacks.faults, remedy], "period_incomplete"))
        return EntryDraft("lock", period, period, reason=reason, detail=lacks.plain())

    return ledger.append(decide)


def has_cost(project: OpenProject, period: str) -> bool:
    """Returns whether a period's inputs have anything to charge, or a file that cannot be read."""
    if (table := _current_totals(project, period)) is None:
        return False
    figures = numbers.floats(table.rows["total" if "total" in table.rows else "amount"])
    return bool((np.abs(figures) > 0).any() or np.isnan(figures).any() or not len(figures))


def since_first_posting(project: OpenProject, history: History, through: str) -> list[str]:
    """Returns the periods from the first posted one up to `through`, adjustment periods
    included."""
    calendar, posted = project.calendar, {each.period for each in history.postings()}
    if not posted:
        return []
    first = max(min(posted), project.file.first_period or "")
    # Months that were posted before the calendar have the costs of their days.
    ends = [
        each.days_of(each.period)[1] for each in history.postings() if not calendar.has(each.period)
    ]
    periods = filter(calendar.has, calendar.between(first, through, adjustments=True))
    return [each for each in periods if not ends or calendar.end(each) > max(ends)]


def _unfinished(project: OpenProject, history: History, through: str) -> LockDetail:
    """Returns what is missing or changed in the unlocked periods up to `through`."""
    calendar = project.calendar
    positions = {period: Position.after(history.postings(period)) for period in history.months()}
    posted = {period for period, position in positions.items() if position.pools}

    def to_lock(period: str) -> bool:
        return period <= through and not history.is_locked(period)

    gaps = set(filter(to_lock, calendar.spanning(posted))) - posted
    idle = set(filter(to_lock, since_first_posting(project, history, through))) - posted - gaps
    standing = [project.ledger.standing(each, history) for each in sorted(filter(to_lock, posted))]
    changes = {each.period: _changes(project, each) for each in standing}
    # A correction that is dated in these periods may be of an earlier year.
    touched = {each.period for each in history.postings() if to_lock(each.booked_in)}
    years = {calendar.year_to(each)[0] for each in touched if calendar.has(each)}
    stale = [stale_true_ups(project, project.ledger.standing(p, history)) for p in sorted(years)]
    return LockDetail(
        lacking={
            p: own.outstanding
            for p, own in sorted(positions.items())
            if own.outstanding and to_lock(p)
        },
        unposted=sorted([*gaps, *(each for each in idle if has_cost(project, each))]),
        broken_balances=[
            p.message for each in standing for p in rollforward_breaks(each, calendar)
        ],
        changed=[sentence for found in changes.values() for sentence in found or ()],
        stale_true_ups=[words for each in stale for p, words in each.items() if p <= through],
        not_compared=[period for period, found in changes.items() if found is None],
    )


def _current_totals(project: OpenProject, period: str) -> Table | None:
    """Returns the pools' totals in the inputs now, or else the lines.

    None if the inputs are gone.
    """
    if not project.calendar.has(period):
        return None
    try:
        tables = period_inputs(project, period).tables
    except UsageError:  # the settings no longer fit, or this user has no way to the inputs
        return None
    if (table := tables.get("pools") or tables.get("allocations")) is None:
        return None
    is_faulty = any(each.code not in _GONE for each in table.problems)
    return table if len(table.rows) or table.accounts is not None or is_faulty else None


def _changes(project: OpenProject, standing: Standing) -> list[str] | None:
    """Returns a sentence for each pool whose balances are no longer those that it was posted from.

    None if they cannot be compared.
    """
    period, project = standing.period, project.at(standing.period)
    settings = project.settings
    if (then := posted_balances(standing)) is None:
        return []
    if "pools" not in project.readers or (table := _current_totals(project, period)) is None:
        return None
    read = [each.files.get("pools") for each in standing.records()]
    if table.files and all(table.files.values()) and all(each == table.files for each in read):
        return []
    if not len(table.rows) and table.accounts is None:
        return [f"{period} cannot be compared with its inputs. {table.problems[0].message}"]
    now = Balances.of(table, period, settings.dimensions, settings.entity_dimension)
    return list(
        _differences(then, now, f"{restate_advice(period, standing)}, or put the inputs back.")
    )


def _differences(then: PeriodBalances, now: Balances, remedy: str) -> Iterator[str]:
    to_date = now.year_to_date and all(each.year_to_date for each in then.readings)
    told = set[str](then.waiting)
    sides: list[tuple[Side, str]] = [("movement", "cost"), ("closing", "year-to-date balance")]
    for side, what in sides[: 1 + to_date]:
        rows = compare_balances(then.readings, side, [now], side)
        rows["pool"] = rows["pool_then"].where(rows["pool_then"].fillna("") != "", rows["pool_now"])
        rows = rows[rows["pool"].fillna("") != ""]
        sums = then.net_differences(rows)
        for pool in sums.index[sums["amount_then"] != sums["amount_now"]].difference(list(told)):
            told.add(pool)
            own, exponent = rows[rows["pool"] == pool], then.exponents.get(pool, 2)
            was, is_now = own["amount_then"].sum(), own["amount_now"].sum()
            accounts = own["account"][own["amount_then"] != own["amount_now"]].tolist()
            where = f" The difference is in {join_names(accounts)}." * now.by_account
            fault = (
                f"{then.period} was posted with a {what} of {format_balance(was, exponent)}, and "
                f"the inputs now have {format_balance(is_now, exponent)}"
            )
            fault = then.moved_between_accounts if was == is_now else fault
            yield f"Pool {pool}: {fault}.{where} {remedy}"
