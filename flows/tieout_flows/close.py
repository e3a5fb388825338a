"""The close flow: one task a stage, a summary artifact, a notice, and Failed on a refusal."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from prefect import flow

import tieout
from tieout.books import Books
from tieout.close.prepare import Close
from tieout.close.request import Request
from tieout.close.result import CloseResult, ReportFailed
from tieout.close.summary import CloseSummary
from tieout.report import stale_workbooks
from tieout_flows.notify import crashes, notices
from tieout_flows.notify.artifact import publish_summary
from tieout_flows.runtime.engine import as_run_of, stage, warn
from tieout_flows.runtime.parameters import Folder, Month, check_deployed
from tieout_flows.runtime.retries import passing_faults
from tieout_transforms.problems import Refused

Prepared = Callable[[Request], Close | None]
"""Gives the first half of a close, if a worker has done it."""


@flow(
    name="tieout-close",
    flow_run_name="close {period}",
    persist_result=False,
    on_crashed=[crashes.on_crashed],
)
def close_flow(
    project: Folder,
    period: Month,
    restate: bool = False,
    reason: str = "",
    pools: tuple[str, ...] = (),
    excepted: tuple[str, ...] = (),
    accept: tuple[str, ...] = (),
    book_in: Month | None = None,
    approved: str | None = None,
    allow_closed: bool = False,
) -> CloseSummary:
    """Closes one month of the project in the folder `project`."""
    check_deployed(project)
    request = Request(
        period, restate, reason, pools, excepted, accept, book_in, approved, allow_closed
    )
    with crashes.notifying_of_errors(project, period):
        books = tieout.open(project)
    result = _closed(books, request, None, shown=True)
    summary, problems = CloseSummary.of(result), result.problems
    del result  # Prefect keeps a failure's traceback, which must not hold the period's data
    if problems:
        raise Refused(problems)
    return summary


def tracked_close(
    books: Books, request: Request, prepared: Prepared | None = None, *, shown: bool = False
) -> CloseResult:
    """A run of the close flow for a caller in this process, who gets the whole result, and a
    refused one too. Its stages are `shown` on the terminal."""
    return as_run_of(
        close_flow,
        {"project": str(books.root), **asdict(request)},
        partial(_closed, books, request, prepared, shown),
        lambda result: result.problems,
    )


def _closed(books: Books, request: Request, prepared: Prepared | None, shown: bool) -> CloseResult:
    as_task = partial(stage, shown=shown)

    def attempt() -> CloseResult | ReportFailed:
        close = prepared and as_task("on worker", partial(prepared, request))
        try:
            return books.run(request, stage=as_task, prepared=close)
        except ReportFailed as failure:
            return failure

    with crashes.notifying_of_errors(str(books.root), request.period):
        ended = (tries := passing_faults())(attempt)
    result = ended.result if isinstance(ended, ReportFailed) else ended
    # A try that lost its connection may have committed, which leaves the next one "unchanged".
    if result.status != "unchanged" or tries.statistics["attempt_number"] > 1:
        notices.send(books.root, notices.of_result(result))
    if isinstance(ended, ReportFailed):
        raise ended
    for words in stale_workbooks(result.report) if result.report else ():
        warn(words)
    publish_summary(result)
    return result
