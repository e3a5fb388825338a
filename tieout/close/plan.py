"""Plans the one posting that takes the ledger from what is posted to what a close gives.

A plan is made against one state of the ledger. A preview shows it, and a close commits it.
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
from tieout.close.closed_units import booked_to
from tieout.close.fingerprints import HASH_PARTS, OPTIONAL_HASH_PARTS, matches_posted
from tieout.close.posting_controls import PostingControls, obstacles_to
from tieout.close.prepare import PreparedClose
from tieout.close.request import Request
from tieout.ledger.approvals import approval_for, first_reason, how_to_approve
from tieout.ledger.details import ApprovalDetail, PostingDetail
from tieout.ledger.entries import Entry, EntryDraft
from tieout.ledger.posting import booking_files, reversal_files
from tieout.ledger.record import checks_of
from tieout.ledger.standing import Standing
from tieout.storage.durable import sha256
from tieout_expectations.checks import Check, problems_of, run_checks
from tieout_expectations.on_ledger import ON_LEDGER
from tieout_transforms.cascade.flows import Flows
from tieout_transforms.exact import keys
from tieout_transforms.journal_schema import RECEIVED_BY, negated
from tieout_transforms.problems import Problem


@dataclass(frozen=True)
class Plan:
    """What a run would post: the pools to reverse, the pools to book, and anything that stops
    it."""

    request: Request
    head: str
    """The ledger's head hash when the plan was made."""
    id: str
    """A hash of what would be posted, and of the postings that it follows."""
    is_empty: bool
    """Whether there is nothing to post. Giving up a late pool counts as something."""
    close: PreparedClose | None
    """The pools to book, or None for a reversal."""
    reversed_pools: pd.DataFrame
    """The posted pools to reverse."""
    reversal: pd.DataFrame | None
    reversed_cells: pd.DataFrame | None
    """The reversal by natural account, if those pools were posted so."""
    changes: Changes | None
    outstanding: list[str]
    closed_units: list[str]
    """The units that it would debit or credit, and that have closed by its date."""
    days: dict[str, tuple[date, date]]
    """The first and last day of its period, and of the one that it is booked in."""
    terms: str
    """A digest of `outstanding` and `days`, which an approval must match as well as the id."""
    staying: pd.DataFrame | None = None
    """The journal of the requested pools that are already posted and stay as they are."""
    standing_checks: tuple[Check, ...] = ()
    """For an empty plan, the checks that the period was posted with."""
    downstream: tuple[str, ...] = ()
    """The posted pools that it would leave as they are, although their receipts would change."""
    obstacles: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    approval: Entry | None = None
    """The approval that it would be posted under."""
    awaits: str = ""
    """If it still needs an approval, a sentence that says how to get one."""

    @property
    def booked(self) -> pd.Index:
        return _names(self.close)

    def draft(self) -> EntryDraft:
        close, contents = self.close, dict[str, bytes]()
        if self.reversal is not None:
            contents |= reversal_files(self.reversal, self.reversed_pools, self.reversed_cells)
        if close and close.journal is not None:
            flows = close.flows or Flows()
            contents |= booking_files(
                close.journal, close.pools, close.record, close.data.inputs, flows, close.cells
            )
        detail = PostingDetail(
            booked=len(self.booked),
            reversed=len(self.reversed_pools),
            accepted=list(close.record.accepted) if close else [],
            outstanding=self.outstanding,
            closed_units=self.closed_units,
            days=self.days,
            approval=self.approval.sequence if self.approval else None,
            as_previewed=self.request.approved is not None,
            has_true_up=bool(close and close.has_true_up),
        )
        return EntryDraft(
            "reverse" if not close else "restate" if len(self.reversed_pools) else "close",
            self.request.period,
            self.request.booked_in,
            self.id,
            self.request.reason.strip(),
            detail.plain(),
            contents,
        )


def plan_close(
    request: Request, close: PreparedClose, standing: Standing, controls: PostingControls
) -> Plan:
    """Plans to book the pools that are new or changed, and to reverse those that changed or
    vanished."""
    posted = standing.pools
    settled = [] if close.settled is None else close.settled["pool"].tolist()
    stale = close.settled is not None and not matches_posted(close.settled, posted).all()
    if len(posted):
        # Another run may have posted the same pools in the meantime.
        overtaken = close.data.names[matches_posted(close.pools, posted)].tolist()
        close, settled = close.without(overtaken), settled + overtaken
    asked = np.ones(len(posted), bool)
    if request.is_partial:
        asked = np.array([request.covers(pool) for pool in posted["pool"]], bool)
    affected = asked & ~keys.is_in(posted["pool"], settled)
    plan = _plan(request, close, posted[affected], standing, controls)

    plan = replace(plan, downstream=_stale_receivers(close, plan.reversed_pools, standing))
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
    if charges := balances.ledger_evidence(
        close, standing, posted["pool"][~affected].tolist(), controls.calendar
    ):
        checks = run_checks(ON_LEDGER, charges, controls.gate)
        plan = replace(plan, close=close.with_checks(checks))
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


def plan_reversal(request: Request, standing: Standing, controls: PostingControls) -> Plan:
    """Plans to reverse a whole period."""
    plan = _plan(request, None, standing.pools, standing, controls)
    return replace(plan, obstacles=tuple(obstacles_to(plan, standing, controls, [])))


def _plan(
    request: Request,
    close: PreparedClose | None,
    reversed_pools: pd.DataFrame,
    standing: Standing,
    controls: PostingControls,
) -> Plan:
    stood, journal = standing.journal(reversed_pools["pool"]), close.journal if close else None
    outstanding = _outstanding(request, close, standing) if close else []
    gives_up = set(standing.position.outstanding).difference(outstanding)
    is_empty = not (len(reversed_pools) or len(_names(close)) or gives_up)
    changes = None
    if close and stood is not None and journal is not None:
        changes = changes_between(
            reversed_pools, close.pools, stood, journal, close.data.dimensions
        )
    last = standing.postings[-1].id if standing.postings else ""
    closed, calendar, history = controls.closed_units, controls.calendar, standing.history
    closed_units = [] if closed is None else booked_to(closed, (stood, journal))
    days = {p: (calendar.start(p), calendar.end(p)) for p in (request.period, request.booked_in)}
    exceptions = {
        "given up": sorted(gives_up.difference(_names(close))),
        "accepted": list(close.record.accepted) if close else [],
        "closed units": closed_units,
    }
    id = last if is_empty else _posting_id(request, close, reversed_pools, standing, exceptions)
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
        reversed_pools,
        None if stood is None else negated(stood),
        None if (cells := standing.cells(reversed_pools["pool"])) is None else negated(cells),
        changes,
        outstanding,
        closed_units,
        days,
        terms,
        approval=approval,
        awaits=how_to_approve(history, runs, request.period, id, terms) if awaits else "",
    )


def _stale_receivers(
    close: PreparedClose, reversed_pools: pd.DataFrame, standing: Standing
) -> tuple[str, ...]:
    """Returns the pools whose posted receipts would differ from their charges after this
    posting."""
    if not (close.flows or standing.posted.flows or close.cells is not None):
        return ()
    staying = set(standing.pools["pool"]).difference(reversed_pools["pool"])
    own, booked = close.flows or Flows(), close.data.names.tolist()
    charged = Flows.joined([standing.posted.flows.sent_by(staying), own.sent_by(booked)])
    received = Flows.joined([standing.receipts.received_by(staying), own.received_by(booked)])
    stale = set(charged.received_by([*staying, *booked]).differing_receivers(received))
    if close.cells is not None and close.journal is not None:
        # The same cents may now be of other accounts.
        unchecked = staying.difference([] if close.settled is None else close.settled["pool"])
        stale |= unchecked.intersection(keys.distinct(close.journal, RECEIVED_BY))
    return tuple(sorted(stale))


def _outstanding(request: Request, close: PreparedClose, standing: Standing) -> list[str]:
    """Returns the pools that are still to come.

    One stays so until it arrives or is given up by name.
    """
    waiting = close.data.inputs.left_out.union(standing.position.outstanding)
    given_up = request.pools if request.restate else ()
    return sorted(
        pool
        for pool in waiting.difference(standing.pools["pool"].tolist(), close.data.names.tolist())
        if not (keys.matches(pool, given_up) and request.covers(pool))
    )


def _posting_id(
    request: Request,
    close: PreparedClose | None,
    reversed_pools: pd.DataFrame,
    standing: Standing,
    exceptions: Mapping[str, list[str]],
) -> str:
    """Hashes what would be posted.

    `exceptions` are what it lets pass, and an ordinary close has none.
    """
    digest = hashlib.sha256(f"{request.period} {request.booked_in}".encode())
    touched = keys.union([_names(close), pd.Index(reversed_pools["pool"])])
    columns = [touched, standing.latest.reindex(touched, fill_value="")]
    if close and close.journal is not None:
        parts = [part for part in HASH_PARTS | OPTIONAL_HASH_PARTS if part in close.pools]
        columns += [close.data.names, *(close.pools[part] for part in parts)]
        digest.update(close.journal["posted_minor"].to_numpy().astype("<i8").tobytes())
    if not len(touched):
        columns.append(pd.Index([standing.postings[-1].id]))
    columns += [pd.Index([kind, *names]) for kind, names in exceptions.items() if names]
    for column in columns:
        digest.update("\0".join(["", *column.tolist(), "\n"]).encode())
    return digest.hexdigest()[:12]


def _names(close: PreparedClose | None) -> pd.Index:
    return close.data.names if close else pd.Index([], dtype="str")
