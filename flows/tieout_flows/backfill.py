"""The backfill flow: closes a range of months in order, each as a run of its own."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict
from functools import cache

from prefect import flow

import tieout
from tieout.books import Books, great_expectations_gate
from tieout.close.backfill import close_each, stays_reversed
from tieout.close.rehearsal import Rehearsal
from tieout.close.request import Request
from tieout.close.result import CloseResult
from tieout.close.summary import CloseSummary
from tieout_flows import crashes
from tieout_flows.backfill_options import BackfillOptions, backfill_refusal
from tieout_flows.close import Prepared, tracked_close
from tieout_flows.runtime import current_run
from tieout_flows.runtime import parameters as form
from tieout_flows.runtime.engine import as_run_of, error_as_state
from tieout_flows.runtime.naming import ProjectName
from tieout_flows.runtime.retries import transient_retrier


def run_backfill(books: Books, backfill: BackfillOptions) -> Iterator[CloseSummary]:
    """Closes or previews each period in turn, and yields its summary.

    A preview needs no Prefect server.
    """

    def is_skipped(request: Request) -> bool:
        with _notifying(books, backfill):
            return transient_retrier()(stays_reversed, books.project.ledger, request)

    @cache
    def rehearsal() -> Rehearsal:
        return Rehearsal(books.project, great_expectations_gate(), books.project.ledger)

    def close(request: Request) -> CloseResult:
        if not backfill.preview:
            return tracked_close(books, request, prepared)
        close = (prepared and prepared(request)) or rehearsal().prepare(request)
        return books.run(request, post=False, prepared=close)

    with _notifying(books, backfill):
        requests = backfill.requests(books)
    with ExitStack() as stack:
        prepared: Prepared | None = None
        wanted = [r for r in requests if (backfill.workers or backfill.dask) and not is_skipped(r)]
        if wanted:
            from tieout_flows.runtime.cluster import preparer_on_cluster

            with _notifying(books, backfill):
                cluster = preparer_on_cluster(
                    books.project, wanted, backfill.workers, backfill.dask
                )
                prepared = stack.enter_context(cluster).take
        yield from close_each(requests, close, is_skipped)


def _notifying(books: Books, backfill: BackfillOptions) -> AbstractContextManager[None]:
    """Returns a context that gives notice of a fault outside a close.

    A close gives its own notice.
    """
    span = f"{backfill.first} to {backfill.last}"
    return nullcontext() if backfill.preview else crashes.notifying_of_errors(books.path, span)


@flow(
    name="tieout-backfill",
    flow_run_name=current_run.run_name("backfill {first} to {last}"),
    persist_result=False,
    on_crashed=[crashes.on_crashed],
    on_cancellation=[crashes.on_cancellation],
)
@error_as_state
def backfill_flow(
    project: form.ProjectPath,
    first: form.First,
    last: form.Last,
    restate: form.Restate = False,
    reason: form.Reason = "",
    preview: form.Preview = False,
    workers: form.Workers = None,
    dask: form.Scheduler = None,
) -> list[CloseSummary]:
    """Closes every month from the first to the last. It goes on past a refusal, and then fails."""
    form.check_deployed(project, dask)
    with crashes.notifying_of_errors(project, f"{first} to {last}"):
        backfill = BackfillOptions(first, last, restate, reason, preview, workers, dask)
        books = tieout.open(project)
    months = list(_run_and_log(books, backfill))
    if refusal := backfill_refusal(months):
        raise refusal
    return months


def tracked_backfill(
    books: Books, backfill: BackfillOptions, each: Callable[[CloseSummary], CloseSummary]
) -> list[CloseSummary]:
    """Runs a backfill in this process as a Prefect flow run, and calls `each` as each period
    ends."""
    return as_run_of(
        backfill_flow,
        {"project": ProjectName(books.path).path, **asdict(backfill)},
        lambda: list(map(each, _run_and_log(books, backfill))),
        backfill_refusal,
    )


def _run_and_log(books: Books, backfill: BackfillOptions) -> Iterator[CloseSummary]:
    current_run.tag(ProjectName(books.path), backfill.first, backfill.last)
    for month in run_backfill(books, backfill):
        status = month.status.replace("_", " ")
        current_run.log(logging.INFO, [f"{month.period}: {status}. {month.note}"])
        yield month
