"""The controls that can stop a posting which has passed its checks, such as a lock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING, Self

import pandas as pd

from tieout.close.closed_units import closed_units
from tieout.close.request import Request
from tieout.ledger.details import Position
from tieout.ledger.entries import History
from tieout.ledger.standing import Standing
from tieout.open_project import OpenProject
from tieout_expectations.checks import MOST_PROBLEMS, Gate, PlainGate
from tieout_transforms.calendar import MONTHS, Calendar
from tieout_transforms.exact import keys
from tieout_transforms.problems import Problem, join_names, problems_from

if TYPE_CHECKING:
    from tieout.close.plan import Plan


@dataclass(frozen=True)
class PostingControls:
    """The settings and facts that the posting controls need."""

    calendar: Calendar
    first_period: str | None
    closed_units: pd.DataFrame | None
    """The keys of the units that have closed by the period that the plan is booked in."""
    approval: bool
    """Whether a posting needs a second person's approval."""
    gate: Gate

    @classmethod
    def of(cls, project: OpenProject, request: Request, gate: Gate | None = None) -> Self:
        file = project.file
        closed = closed_units(project.at(request.booked_in).readers, file.dimensions, request)
        return cls(
            project.calendar, file.first_period, closed, file.controls.approval, gate or PlainGate()
        )


def obstacles_to(
    plan: "Plan", standing: Standing, controls: PostingControls, gone: Sequence[str]
) -> list[Problem]:
    """Returns every reason why a plan may not be posted.

    `gone` are the posted pools that have left the inputs and that the run does not cover.
    """
    request, problems = plan.request, list[Problem]()
    posted = [entry.id for entry in standing.postings] if plan.is_empty else []
    if request.approved is not None and request.approved not in [plan.id, *posted]:
        message = (
            f"What would be posted is {plan.id}, not the approved {request.approved}: the "
            "inputs, the settings, the options or the ledger have changed since. Preview it "
            "again, and approve the new id."
        )
        problems.append(Problem(message, code="not_as_approved"))
    overlaps = _calendar_conflicts(plan, standing.history, controls.calendar)
    problems += problems_from(overlaps, "calendar_changed")
    if plan.is_empty:
        return problems
    problems += _date_problems(plan, standing, controls)
    if gone and (new := plan.booked.difference(pd.Index(standing.pools["pool"])).tolist()):
        message = (
            f"{join_names(new)} would be new in {request.period}, beside {join_names(gone)}, "
            "posted and no longer in the inputs. If a pool was renamed, its cost would be charged "
            "twice. Cover both with --pool, or leave out --pool and --except, and add --restate "
            '--reason "why"; or put the rows back.'
        )
        problems.append(Problem(message, code="pool_may_be_renamed"))
    if plan.downstream:
        message = (
            f"This changes what {join_names(plan.downstream)} received, and would not restate it. "
            "Leave it out of --except, and run again."
        )
        problems.append(Problem(message, code="receiver_not_restated"))
    if plan.changes and not request.restate:
        pools = list(plan.changes.causes)
        problems += [
            Problem(
                f"Pool {pool} is already posted. {plan.changes.sentence(pool)}",
                pool,
                code="already_posted",
            )
            for pool in pools[:MOST_PROBLEMS]
        ]
        book_in = " --book-in PERIOD" * standing.history.is_locked(request.booked_in)
        remedy = (
            f'add --restate{book_in} --reason "why"; to keep what is posted, put the inputs back.'
        )
        problems.append(
            Problem(
                f"To reverse and rebook {join_names(pools)}, {remedy}", code="needs_restatement"
            )
        )
    return problems


def _calendar_conflicts(plan: "Plan", history: History, calendar: Calendar) -> Iterator[str]:
    """Yields a message for each posted period whose days the calendar has changed or now overlaps.

    Otherwise a day's costs could be charged twice, or not at all.
    """
    own = plan.request.period
    kept = {p: e.days_of(p) for e in history.postings() for p in (e.booked_in, e.period)}
    for period, (start, end) in sorted(kept.items()):
        then = f"{period} was posted as {start} to {end}"
        if calendar.has(period):
            if (now := (calendar.start(period), calendar.end(period))) != (start, end):
                yield f"{then}, and the calendar now has {now[0]} to {now[1]}. Put its dates back."
            continue
        overlaps = plan.close and start <= calendar.end(own) and calendar.start(own) <= end
        if overlaps and Position.after(history.postings(period)).pools:
            yield (
                f"{then}, and shares days with {own}, whose costs would be charged twice. Correct "
                f"the calendar, or reverse {period} first."
            )


def _date_problems(
    plan: "Plan", standing: Standing, controls: PostingControls
) -> Iterator[Problem]:
    period, booked_in, latest = plan.request.period, plan.request.booked_in, standing.latest
    if plan.close and period < (controls.first_period or ""):
        yield Problem(
            f"{period} is before the project's first_period, {controls.first_period}. It can be "
            "previewed, never posted.",
            code="before_first_period",
        )
    if (history := standing.history).is_locked(booked_in):
        yield Problem(
            f"The ledger is locked through {history.locked_through}, so nothing more can be dated "
            f"in {booked_in}. Book it in an open period with --book-in, or use `tieout unlock`.",
            code="period_locked",
        )
    touched = keys.union([plan.booked, pd.Index(plan.reversed_pools["pool"])])
    follows = set(latest[keys.is_in(latest.index, touched)].unique())
    last = max((each.booked_in for each in standing.postings if each.id in follows), default="")
    calendar = controls.calendar
    known = filter(calendar.has, filter(None, [period, history.locked_through, last]))
    horizon = max([MONTHS.end(MONTHS.of_day(date.today())), *map(calendar.end, known)])
    if booked_in < last:
        # The general ledger would hold the pool twice, or not at all, for the months between.
        yield Problem(
            f"This follows a posting for {period} that is dated in {last}, so it cannot be dated "
            f"in {booked_in}. Add --book-in {last}, or a later period.",
            code="booked_too_early",
        )
    elif calendar.start(booked_in) > horizon + timedelta(365):
        # No later posting could be dated before this one, so a slip of the year must not pass.
        message = f"--book-in {booked_in} is more than a year ahead. Check the year."
        yield Problem(message, code="booked_too_late")
    if plan.closed_units and not plan.request.allow_closed:
        yield Problem(
            f"This would be booked to {join_names(plan.closed_units)}, closed by {booked_in} "
            "according to the units list. Book it in an earlier open period, or correct `until`, "
            'or add --allow-closed --reason "why".',
            code="unit_closed",
        )
