"""The plan: the one posting that takes the ledger from what stands to what a close gives.

It is made whole, against one state of the ledger. A preview shows it, and a close commits it.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from tieout.close import balances
from tieout.close.changes import Changes, changes_between
from tieout.close.fingerprints import FURTHER_PARTS, PARTS, same_as
from tieout.close.obstacles import Controls, obstacles_to
from tieout.close.prepare import Close
from tieout.close.request import Request
from tieout.close.units import booked_to
from tieout.ledger.approvals import approval_for, first_reason, how_to_approve
from tieout.ledger.details import ApprovalDetail, PostingDetail
from tieout.ledger.entries import Draft, Entry
from tieout.ledger.posting import booking_files, reversal_files
from tieout.ledger.record import checks_of
from tieout.ledger.standing import Standing
from tieout.storage import sha256
from tieout_expectations.checks import Check, problems_of, run_checks
from tieout_expectations.on_ledger import ON_LEDGER
from tieout_transforms.cascade.flows import Flows
from tieout_transforms.exact import keys
from tieout_transforms.journal_schema import negated
from tieout_transforms.problems import Problem


@dataclass(frozen=True)
class Plan:
    request: Request
    head: str
    """The ledger's, when the plan was made."""
    id: str
    """Names what would be posted, and what that follows for each pool."""
    is_empty: bool
    """Whether there is nothing to post. Giving up a late pool is worth an entry."""
    close: Close | None
    """The pools to book. A plan that only takes a period back has none."""
    taken_back: pd.DataFrame
    """The standing pools to reverse."""
    reversal: pd.DataFrame | None
    changes: Changes | None
    outstanding: list[str]
    closed_units: list[str]
    """The units that it would debit or credit, and that have closed by its date."""
    days: dict[str, tuple[date, date]]
    """The first and last day of its period, and of the one that it is booked in."""
    terms: str
    """A digest of what else it decides: `outstanding` and `days`. An approval must have the
    same."""
    staying: pd.DataFrame | None = None
    """The journal of the pools asked for that stand posted, and stay so."""
    standing_checks: tuple[Check, ...] = ()
    """For an empty plan, the checks that the period was posted with."""
    downstream: tuple[str, ...] = ()
    """The posted pools that it would leave standing, although they would receive something else."""
    obstacles: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    approval: Entry | None = None
    """The one that it would be posted under."""
    awaits: str = ""
    """If it needs an approval and has none, what to do."""

    @property
    def booked(self) -> pd.Index:
        return _names(self.close)

    def draft(self) -> Draft:
        close, contents = self.close, dict[str, bytes]()
        if self.reversal is not None:
            contents |= reversal_files(self.reversal, self.taken_back)
        if close and close.journal is not None:
            flows = close.flows or Flows()
            contents |= booking_files(
                close.journal, close.pools, close.record, close.data.inputs, flows
            )
        detail = PostingDetail(
            booked=len(self.booked),
            reversed=len(self.taken_back),
            accepted=list(close.record.accepted) if close else [],
            outstanding=self.outstanding,
            closed_units=self.closed_units,
            days=self.days,
            approval=self.approval.sequence if self.approval else None,
            as_previewed=self.request.approved is not None,
        )
        return Draft(
            "reverse" if not close else "restate" if len(self.taken_back) else "close",
            self.request.period,
            self.request.booked_in,
            self.id,
            self.request.reason.strip(),
            detail.plain(),
            contents,
        )


def plan_close(request: Request, close: Close, standing: Standing, controls: Controls) -> Plan:
    """Books the pools that are new or changed, and reverses those that changed or vanished."""
    posted = standing.pools
    settled = [] if close.settled is None else close.settled["pool"].tolist()
    stale = close.settled is not None and not same_as(close.settled, posted).all()
    if len(posted):
        # Another run may have posted the same pools in the meantime.
        overtaken = close.data.names[same_as(close.pools, posted)].tolist()
        close, settled = close.without(overtaken), settled + overtaken
    asked = np.ones(len(posted), bool)
    if request.is_partial:
        asked = np.array([request.covers(pool) for pool in posted["pool"]], bool)
    affected = asked & ~keys.is_in(posted["pool"], settled)
    plan = _plan(request, close, posted[affected], standing, controls)

    plan = replace(plan, downstream=_left_behind(close, plan.taken_back, standing))
    totalled = close.data.inputs.totalled
    gone = [] if totalled is None else sorted(set(posted["pool"][~affected]) - totalled)
    obstacles = obstacles_to(plan, standing, controls, gone)
    if stale:
        obstacles = [
            Problem(
                f"Another run changed {request.period} while this one worked. Run it again.",
                code="concurrent_run",
            )
        ]
    left = "it stands posted, and has gone from the inputs. This run leaves it standing."
    warnings = [Problem(f"Pool {pool}: {left}", pool, code="pool_left_standing") for pool in gone]
    if charges := balances.charges_of(
        close, standing, posted["pool"][~affected].tolist(), controls.calendar
    ):
        checks = run_checks(ON_LEDGER, charges, controls.gate)
        plan = replace(plan, close=replace(close, checks=(*close.checks, *checks)))
        obstacles += problems_of(checks)
        warnings += balances.warnings_of(charges, standing, controls.calendar)
    options = close.settings.warnings
    obstacles += [each for each in warnings if each.code in options.blocking]
    known = options.in_force(request.period)
    warnings = [
        each
        for each in warnings
        if each.code not in options.blocking and not any(entry.covers(each) for entry in known)
    ]
    return replace(
        plan,
        staying=standing.journal(posted["pool"][asked & ~affected]),
        standing_checks=tuple(checks_of(standing.records())) if plan.is_empty else (),
        obstacles=tuple(obstacles),
        warnings=tuple(warnings),
    )


def plan_reversal(request: Request, standing: Standing, controls: Controls) -> Plan:
    """Takes a whole period back."""
    plan = _plan(request, None, standing.pools, standing, controls)
    return replace(plan, obstacles=tuple(obstacles_to(plan, standing, controls, [])))


def _plan(
    request: Request,
    close: Close | None,
    taken_back: pd.DataFrame,
    standing: Standing,
    controls: Controls,
) -> Plan:
    stood, journal = standing.journal(taken_back["pool"]), close.journal if close else None
    outstanding = _outstanding(request, close, standing) if close else []
    gives_up = set(standing.position.outstanding).difference(outstanding)
    is_empty = not (len(taken_back) or len(_names(close)) or gives_up)
    changes = None
    if close and stood is not None and journal is not None:
        changes = changes_between(taken_back, close.pools, stood, journal, close.data.dimensions)
    last = standing.postings[-1].id if standing.postings else ""
    closed, calendar, history = controls.closed_units, controls.calendar, standing.history
    closed_units = [] if closed is None else booked_to(closed, (stood, journal))
    days = {p: (calendar.start(p), calendar.end(p)) for p in (request.period, request.booked_in)}
    exceptions = {
        "given up": sorted(gives_up.difference(_names(close))),
        "accepted": list(close.record.accepted) if close else [],
        "closed units": closed_units,
    }
    id = last if is_empty else _id(request, close, taken_back, standing, exceptions)
    terms = sha256(json.dumps([outstanding, days], default=str).encode())[:12]
    runs = (
        standing.ledger.runs.of([request.period])
        if controls.approval or history.approvals(request.period)
        else []
    )
    approval = approval_for(history, runs, request.period, id, terms)
    if approval:
        # What was approved includes its reason, and a restatement need not be asked for again.
        asked = ApprovalDetail.of(approval)
        restate = request.restate or asked.restates
        request = replace(request, restate=restate, reason=asked.asked_because)
    awaits = controls.approval and not (is_empty or approval)
    if awaits and (reason := first_reason(history, runs, id)):
        request = replace(request, reason=reason)
    return Plan(
        request,
        history.head,
        id,
        is_empty,
        close,
        taken_back,
        None if stood is None else negated(stood),
        changes,
        outstanding,
        closed_units,
        days,
        terms,
        approval=approval,
        awaits=how_to_approve(history, runs, request.period, id, terms) if awaits else "",
    )


def _left_behind(close: Close, taken_back: pd.DataFrame, standing: Standing) -> tuple[str, ...]:
    """The pools whose receipts would not be what stands charged to them, once it is posted."""
    if not (close.flows or standing.posted.flows):
        return ()
    staying = set(standing.pools["pool"]).difference(taken_back["pool"])
    own, booked = close.flows or Flows(), close.data.names.tolist()
    charged = Flows.joined([standing.posted.flows.sent_by(staying), own.sent_by(booked)])
    received = Flows.joined([standing.receipts.received_by(staying), own.received_by(booked)])
    return tuple(charged.received_by([*staying, *booked]).differing_receivers(received))


def _outstanding(request: Request, close: Close, standing: Standing) -> list[str]:
    """A late pool stays outstanding until it arrives, or is given up by name and on the record."""
    waiting = close.data.inputs.left_out.union(standing.position.outstanding)
    given_up = request.pools if request.restate else ()
    return sorted(
        pool
        for pool in waiting.difference(standing.pools["pool"].tolist(), close.data.names.tolist())
        if not (keys.matches(pool, given_up) and request.covers(pool))
    )


def _id(
    request: Request,
    close: Close | None,
    taken_back: pd.DataFrame,
    standing: Standing,
    exceptions: Mapping[str, list[str]],
) -> str:
    """The `exceptions` are what it lets pass, which an ordinary close has none of."""
    digest = hashlib.sha256(f"{request.period} {request.booked_in}".encode())
    touched = keys.union([_names(close), pd.Index(taken_back["pool"])])
    columns = [touched, standing.latest.reindex(touched, fill_value="")]
    if close and close.journal is not None:
        parts = [part for part in PARTS | FURTHER_PARTS if part in close.pools]
        columns += [close.data.names, *(close.pools[part] for part in parts)]
        digest.update(close.journal["posted_minor"].to_numpy().astype("<i8").tobytes())
    if not len(touched):
        columns.append(pd.Index([standing.postings[-1].id]))
    columns += [pd.Index([kind, *names]) for kind, names in exceptions.items() if names]
    for column in columns:
        digest.update("\0".join(["", *column.tolist(), "\n"]).encode())
    return digest.hexdigest()[:12]


def _names(close: Close | None) -> pd.Index:
    return close.data.names if close else pd.Index([], dtype="str")
