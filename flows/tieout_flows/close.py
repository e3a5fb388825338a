"""The close flow: one task a stage, a log of the verdict, a summary artifact and a notice."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from prefect import flow

import tieout
from tieout.books import Books
from tieout.close.prepare import PreparedClose, Stage
from tieout.close.request import Request
from tieout.close.result import CloseResult, ReportFailed
from tieout.close.summary import CloseSummary
from tieout.report import stale_workbooks
from tieout_expectations.checks import Check, problems_of
from tieout_flows import crashes
from tieout_flows.notify import notices
from tieout_flows.notify.artifact import publish_summary
from tieout_flows.runtime import current_run
from tieout_flows.runtime import parameters as form
from tieout_flows.runtime.engine import Stages, as_run_of, error_as_state
from tieout_flows.runtime.naming import ProjectName
from tieout_flows.runtime.retries import transient_retrier
from tieout_flows.schedule import unwritten_reports
from tieout_transforms.problems import AwaitingApproval, Problem, Refused, UsageError

Prepared = Callable[[Request], PreparedClose | None]
"""Gives a close that a Dask worker has prepared, or None if none has."""
Export = Callable[[CloseResult, Stage], tuple[list[str], list[str]]]
"""Exports a new posting. It gives the files, and a sentence for each export that failed."""


@flow(
    name="tieout-close",
    flow_run_name=current_run.run_name("close {period}"),
    persist_result=False,
    on_crashed=[crashes.on_crashed],
    on_cancellation=[crashes.on_cancellation],
)
@error_as_state
def close_flow(
    project: form.ProjectPath,
    period: form.Month,
    restate: form.Restate = False,
    reason: form.Reason = "",
    pools: form.Only = (),
    excepted: form.Excepted = (),
    accept: form.Accept = (),
    book_in: form.BookIn = None,
    approved: form.Approved = None,
    allow_closed: form.AllowClosed = False,
) -> CloseSummary:
    """Closes one month, and posts it if every expectation holds."""
    form.check_deployed(project)
    request = Request(
        period, restate, reason, pools, excepted, accept, book_in, approved, allow_closed
    )
    with crashes.notifying_of_errors(project, period):
        books = tieout.open(project)
    result = _close_and_notify(books, request, None, None, shown=True)
    if refusal := refusal_of(result):
        raise refusal
    return CloseSummary.of(result)


def tracked_close(
    books: Books,
    request: Request,
    prepared: Prepared | None = None,
    *,
    export: Export | None = None,
    shown: bool = False,
) -> CloseResult:
    """Runs a close in this process as a Prefect flow run, and returns its result, even a refusal.

    With `shown`, its stages appear on the terminal.
    """
    return as_run_of(
        close_flow,
        {"project": ProjectName(books.path).path, **asdict(request)},
        partial(_close_and_notify, books, request, prepared, export, shown),
        refusal_of,
    )


def refusal_of(result: CloseResult) -> Refused | None:
    """Returns the exception that a result calls for, or None if it posted or was unchanged."""
    if result.status == "awaiting_approval":
        return AwaitingApproval(result.verdict)
    return Refused(result.problems) if result.problems else None


def _close_and_notify(
    books: Books, request: Request, prepared: Prepared | None, export: Export | None, shown: bool
) -> CloseResult:
    """Runs the close with retries, and then logs it, gives notice and publishes its summary."""
    name, stage = ProjectName(books.path), Stages(_refusals_in, shown=shown)
    current_run.tag(name, request.period)

    def attempt() -> CloseResult | ReportFailed:
        close = prepared and stage("on worker", partial(prepared, request))
        try:
            return books.run(request, stage=stage, prepared=close)
        except ReportFailed as failure:
            return failure

    with crashes.notifying_of_errors(books.path, request.period):
        project = books.project
        ended = (tries := transient_retrier())(attempt)
    result = ended.result if isinstance(ended, ReportFailed) else ended
    current_run.log(logging.WARNING, [each.message for each in result.warnings])
    faults = [_defer_report(books, ended)] if isinstance(ended, ReportFailed) else []
    if result.status == "awaiting_approval":
        notices.request_approval_once(
            project, notices.notice_for_result(project, result, faults=faults), bool(faults)
        )
    else:
        current_run.log(logging.ERROR if result.problems else logging.INFO, [result.verdict])
        # A try that lost its connection may have committed, which leaves the next one "unchanged".
        if result.status != "unchanged" or tries.statistics["attempt_number"] > 1:
            files, failed = export(result, stage) if export and not result.problems else ([], [])
            notices.send(
                books.path, notices.notice_for_result(project, result, files, [*faults, *failed])
            )
    for words in stale_workbooks(result.report) if result.report else ():
        current_run.warn(words)
    publish_summary(name, result)
    if isinstance(ended, ReportFailed):
        raise ended
    return result


def _defer_report(books: Books, failure: ReportFailed) -> str:
    """Leaves a failed report for the schedule to write, and returns a sentence for the notice."""
    result, cause = failure.result, str(failure.__cause__).rstrip(".")
    remedy = "The next run of this close writes it."
    if result.status in ("posted", "unchanged"):
        remedy = f"`tieout report {result.period}` writes it."
        with suppress(OSError, UsageError):
            if books.project.file.schedule:
                for period in {result.period, result.request.booked_in}:
                    unwritten_reports.record(books.project, period)
                remedy = "The schedule will try again."
    return f"Its report could not be written: {cause}. {remedy}"


def _refusals_in(outcome: Any) -> Sequence[Problem]:
    """Returns the problems in a stage's return value: a close, a result or a list of checks."""
    match outcome:
        case PreparedClose() | CloseResult():
            return outcome.problems
        case [Check(), *_] as checks:
            return problems_of(checks)
        case (_, [Check(), *_] as checks):
            return problems_of(checks)
    return ()
