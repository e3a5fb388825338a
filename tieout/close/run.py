"""Closes a period of a project: gather, prepare, plan and post."""

from dataclasses import replace

from tieout.close.gather import gather
from tieout.close.logged import run_of, run_without_figures
from tieout.close.obstacles import Controls
from tieout.close.plan import plan_close
from tieout.close.prepare import Close, Stage, call, prepare
from tieout.close.request import Request
from tieout.close.result import CloseResult
from tieout.ledger.entries import Draft, History
from tieout.ledger.standing import Posted
from tieout.ledger.store import Ledger
from tieout.project.file import Project
from tieout_expectations.checks import Gate
from tieout_transforms.cascade.order import reachable_from
from tieout_transforms.exact import keys
from tieout_transforms.problems import Refused


def close_period(
    project: Project,
    request: Request,
    *,
    gate: Gate,
    stage: Stage = call,
    post: bool = True,
    prepared: Close | None = None,
) -> CloseResult:
    """The whole close, but for its report. Without `post` it is a preview, and writes nothing.
    A worker may have `prepared` its first half."""
    if post:
        request.require_reason()
    for period in (request.period, request.booked_in):
        project.calendar.checked(period)
    ledger = project.ledger
    history = ledger.writable_history() if post else ledger.history()
    posted = ledger.standing(request.period, history).posted

    def closed(request: Request) -> CloseResult:
        close = prepared or prepare_period(project, request, posted, gate, stage, ledger)
        result = conclude(project, request, close, gate=gate, stage=stage, post=post)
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


def _downstream(result: CloseResult, posted: Posted) -> list[str]:
    """The posted pools that a run of chosen pools must take in, as it changes what they get."""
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
    project: Project,
    request: Request,
    posted: Posted,
    gate: Gate,
    stage: Stage = call,
    ledger: Ledger | None = None,
) -> Close:
    """The first half of a close, which a worker can do with the input files alone."""
    settings = project.settings
    inputs = stage("read", lambda: gather(project, request, posted, ledger))
    settings = settings.by_shares() if inputs.shares_of else settings
    # A pool that has gone from the inputs is about to be reversed, and its charges with it.
    posted = replace(posted, flows=posted.flows.sent_by(inputs.pools() if posted.flows else ()))
    return prepare(inputs, settings, gate=gate, stage=stage, posted=posted, accepted=request.accept)


def conclude(
    project: Project,
    request: Request,
    close: Close,
    *,
    gate: Gate | None = None,
    stage: Stage = call,
    post: bool = True,
) -> CloseResult:
    """The second half of a close: plan against the ledger, and post."""
    if close.problems:
        return CloseResult(request, "refused", close)
    ledger, controls = project.ledger, Controls.of(project, request, gate)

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

    def decide(history: History) -> Draft | None:
        nonlocal result
        if result.plan and history.head != result.plan.head:
            result = planned(history)  # another run has written since
        return result.plan.draft() if result.plan and result.status == "posted" else None

    if result.status != "posted":
        return result
    entry = stage("post", lambda: ledger.append(decide))
    return replace(result, entry=entry)
