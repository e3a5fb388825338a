"""Closes a period of a project: gather, prepare, plan and post."""

from dataclasses import replace

import pandas as pd

from tieout.close.gather import Readers, gather
from tieout.close.obstacles import Controls
from tieout.close.plan import plan_close
from tieout.close.prepare import Close, Stage, call, prepare
from tieout.close.request import Request
from tieout.close.result import CloseResult
from tieout.close.units import closed_units
from tieout.ledger.entries import Draft, History
from tieout.ledger.store import Ledger
from tieout.project.file import Project
from tieout_expectations.checks import Gate


def close_period(
    project: Project,
    request: Request,
    *,
    gate: Gate,
    stage: Stage = call,
    post: bool = True,
    readers: Readers | None = None,
) -> CloseResult:
    """The whole close, but for its report. Without `post` it is a preview, and writes nothing."""
    if post:
        request.require_reason()
    ledger = project.ledger
    history = ledger.writable_history() if post else ledger.history()
    standing = ledger.standing(request.period, history).pools
    close = prepare_period(
        project, request, standing, gate=gate, stage=stage, ledger=ledger, readers=readers
    )
    return conclude(project, request, close, stage=stage, post=post, readers=readers)


def prepare_period(
    project: Project,
    request: Request,
    standing: pd.DataFrame,
    *,
    gate: Gate,
    stage: Stage = call,
    ledger: Ledger | None = None,
    readers: Readers | None = None,
) -> Close:
    """The first half of a close, which a worker can do with the input files alone."""
    settings, sources = project.settings, readers or project.readers
    inputs = stage("read", lambda: gather(sources, settings, request, standing["pool"], ledger))
    return prepare(
        inputs, settings, gate=gate, stage=stage, standing=standing, accepted=request.accept
    )


def conclude(
    project: Project,
    request: Request,
    close: Close,
    *,
    stage: Stage = call,
    post: bool = True,
    readers: Readers | None = None,
) -> CloseResult:
    """The second half of a close: plan against the ledger, and post."""
    if close.problems:
        return CloseResult(request, "refused", close)
    ledger, file = project.ledger, project.file
    closed = closed_units(readers or project.readers, file.dimensions, request)
    controls = Controls(file.first_period, file.year_starts, closed)

    def planned(history: History) -> CloseResult:
        plan = plan_close(
            request, close, ledger.standing(request.period, history), history, controls
        )
        if not post:
            return CloseResult(request, "previewed", close, plan)
        if plan.obstacles:
            return CloseResult(request, "refused", close, plan)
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
