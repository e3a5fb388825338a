"""Closes a period of a project: gather, prepare, plan and post."""

from dataclasses import replace
from functools import partial

from tieout.close.gather import gather
from tieout.close.plan import plan_close
from tieout.close.posting_controls import PostingControls
from tieout.close.prepare import PreparedClose, Stage, prepare, run_step
from tieout.close.request import Request
from tieout.close.result import CloseResult
from tieout.close.run_log import run_of, run_without_figures
from tieout.close.true_up_spans import TrueUpYear
from tieout.close.true_ups import outdated_among
from tieout.ledger.entries import EntryDraft, History
from tieout.ledger.ledger import Ledger
from tieout.ledger.standing import Posted
from tieout.open_project import OpenProject
from tieout.reading.inputs.trial_balance.read_back import rows_read_back
from tieout.reading.inputs.trial_balance.reader import ExtractReader
from tieout_expectations.checks import Check, Gate
from tieout_transforms.assembly.assemble import assemble
from tieout_transforms.cascade.order import reachable_from
from tieout_transforms.exact import keys
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.inputs.roles import roles
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Refused


def close_period(
    project: OpenProject,
    request: Request,
    *,
    gate: Gate,
    stage: Stage = run_step,
    post: bool = True,
    prepared: PreparedClose | None = None,
) -> CloseResult:
    """Runs a whole close except for its report.

    If `post` is false it is a preview, and writes nothing. `prepared` is the journal, if a worker
    has already made it.
    """
    if post:
        request.require_reason()
    for period in (request.period, request.booked_in):
        project.calendar.checked(period)
    project, ledger = project.at(request.period), project.ledger
    history = ledger.writable_history() if post else ledger.history()
    posted = ledger.standing(request.period, history).posted

    def closed(request: Request) -> CloseResult:
        close = prepared or prepare_period(project, request, posted, gate, stage, ledger)
        result = plan_and_post(project, request, close, gate=gate, stage=stage, post=post)
        more = _downstream(result, posted)
        return closed(replace(request, pools=(*request.pools, *more))) if more else result

    if not post:
        return closed(request)
    try:
        result = closed(request)
    except Refused as refusal:
        ledger.runs.add(run_without_figures(request, refusal))
        raise
    ledger.runs.add(run_of(result))
    return result


def refused_for_calendar(project: OpenProject, request: Request) -> CloseResult | None:
    """Returns the refused result of a preview whose calendar cannot be read, or None if it can."""
    try:
        _ = project.calendar
    except Refused as refusal:
        told, settings = refusal.problems, project.settings
        check = Check.of(
            "inputs_readable", "The calendar is sound.", len(told), told, blocking=True
        )
        known = roles(settings.dimensions)
        tables = {name: Table.empty(known[name].required) for name in ("allocations", "pools")}
        data = assemble(Inputs(request.period, tables), settings)
        return CloseResult(request, "refused", PreparedClose(data, settings, (check,)))
    return None


def _downstream(result: CloseResult, posted: Posted) -> list[str]:
    """Returns the posted pools that a run of chosen pools must also restate, as their receipts
    change."""
    request, close = result.request, result.close
    if not request.pools or result.entry:
        return []
    if result.plan:
        touched = set(result.plan.downstream)
    else:
        # A pool that is needed and also charged is in a loop, which restates as one.
        charged = reachable_from(posted.flows, list(filter(request.covers, posted.pools["pool"])))
        refused = (pool for each in close.problems for pool in each.concerns)
        touched = charged.intersection(close.data.inputs.needed, refused)
    found = (touched | reachable_from(posted.flows, touched)).intersection(posted.pools["pool"])
    unchosen = (pool for pool in sorted(found) if not keys.matches(pool, request.pools))
    return [pool for pool in unchosen if not keys.matches(pool, request.excepted)]


def prepare_period(
    project: OpenProject,
    request: Request,
    posted: Posted,
    gate: Gate,
    stage: Stage = run_step,
    ledger: Ledger | None = None,
    year: TrueUpYear | None = None,
) -> PreparedClose:
    """Reads a period and prepares its journal.

    A worker can do this with the input files alone, unless the period `needs_ledger`.
    """
    year, afresh = year or TrueUpYear.of(project, request.period, ledger), set[str]()
    pools = project.at(request.period).readers.get("pools")
    read_back = partial(rows_read_back, pools) if isinstance(pools, ExtractReader) else None
    while True:
        inputs = stage("read", partial(gather, project, request, posted, ledger, year, afresh))
        settings = project.settings_for(request.period)
        settings = settings.by_shares() if inputs.shares_of else settings
        # A pool that has gone from the inputs is about to be reversed, and its charges with it.
        staying = replace(
            posted, flows=posted.flows.sent_by(inputs.pools() if posted.flows else ())
        )
        close = prepare(
            inputs,
            settings,
            gate=gate,
            stage=stage,
            posted=staying,
            accepted=request.accept,
            read_back=read_back,
        )
        # A true-up that is to be restated anyway does not keep sums that are out of date.
        if not (outdated := outdated_among(close) - afresh):
            return close
        afresh |= outdated


def needs_ledger(project: OpenProject, period: str) -> bool:
    """Returns whether a period's figures depend on more of the ledger than its `Posted`."""
    year, settings = TrueUpYear.of(project, period, project.ledger), project.settings_for(period)
    passes_accounts_on = settings.accounts.natural and settings.cascade
    return year.has_true_ups or bool(passes_accounts_on and year.position(period).pools)


def plan_and_post(
    project: OpenProject,
    request: Request,
    close: PreparedClose,
    *,
    gate: Gate | None = None,
    stage: Stage = run_step,
    post: bool = True,
) -> CloseResult:
    """Plans a prepared close against the ledger, and posts it if nothing stands in the way."""
    if close.problems:
        return CloseResult(request, "refused", close)
    ledger, controls = project.ledger, PostingControls.of(project, request, gate)

    def planned(history: History) -> CloseResult:
        plan = plan_close(request, close, ledger.standing(request.period, history), controls)
        if not post:
            return CloseResult(request, "previewed", close, plan)
        if plan.obstacles:
            return CloseResult(request, "refused", close, plan)
        if plan.awaits:
            return CloseResult(request, "awaiting_approval", close, plan)
        return CloseResult(request, "unchanged" if plan.is_empty else "posted", close, plan)

    result = stage("plan", lambda: planned(ledger.history()))

    def decide(history: History) -> EntryDraft | None:
        nonlocal result
        if result.plan and history.head != result.plan.head:
            result = planned(history)  # another run has written since
        return result.plan.draft() if result.plan and result.status == "posted" else None

    if result.status != "posted":
        return result
    entry = stage("post", lambda: ledger.append(decide))
    return replace(result, entry=entry)
