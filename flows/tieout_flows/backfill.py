"""The backfill flow: closes a range of months in order, each as a run of its own."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict, dataclass
from importlib.util import find_spec

from prefect import flow

import tieout
from tieout.books import Books
from tieout.close.ranges import close_each, requests_for, stays_reversed
from tieout.close.request import Request
from tieout.close.result import CloseResult
from tieout.close.summary import CloseSummary
from tieout_flows.close import Prepared, tracked_close
from tieout_flows.notify import crashes
from tieout_flows.runtime import current_run
from tieout_flows.runtime import parameters as form
from tieout_flows.runtime.engine import as_run_of, refusal_as_state
from tieout_flows.runtime.naming import ProjectName
from tieout_flows.runtime.retries import passing_faults
from tieout_transforms.problems import AwaitingApproval, Problem, Refused, UsageError, listed


@dataclass(frozen=True)
class Backfill:
    first: str
    last: str
    restate: bool = False
    reason: str = ""
    preview: bool = False
    workers: int | None = None
    dask: str | None = None

    def __post_init__(self) -> None:
        if self.workers and self.dask:
            raise UsageError("--workers starts a cluster and --dask joins one. Give only one.")
        if "@" in (self.dask or ""):
            raise UsageError("--dask takes no login. Write it as in tcp://scheduler:8786.")
        if (self.workers or self.dask) and not find_spec("prefect_dask"):
            raise UsageError("--workers and --dask need Dask. Install Tieout's `dask` extra.")

    def requests(self, books: Books) -> list[Request]:
        return requests_for(
            books.project.calendar, self.first, self.last, self.restate, self.reason, self.preview
        )

    def months(self, books: Books) -> Iterator[CloseSummary]:
        """Does the work, a period at a time. A preview needs no Prefect server."""

        def is_skipped(request: Request) -> bool:
            with self._notifying(books):
                return passing_faults()(stays_reversed, books.project.ledger, request)

        def close(request: Request) -> CloseResult:
            if not self.preview:
                return tracked_close(books, request, prepared)
            return books.run(request, post=False, prepared=prepared and prepared(request))

        with self._notifying(books):
            requests = self.requests(books)
        with ExitStack() as stack:
            prepared: Prepared | None = None
            wanted = [r for r in requests if (self.workers or self.dask) and not is_skipped(r)]
            if wanted:
                from tieout_flows.runtime.cluster import preparing

                with self._notifying(books):
                    cluster = preparing(books.project, wanted, self.workers, self.dask)
                    prepared = stack.enter_context(cluster).take
            yield from close_each(requests, close, is_skipped)

    def _notifying(self, books: Books) -> AbstractContextManager[None]:
        """For faults outside a close, which gives notice of its own."""
        span = f"{self.first} to {self.last}"
        return nullcontext() if self.preview else crashes.notifying_of_errors(books.path, span)


@flow(
    name="tieout-backfill",
    flow_run_name=current_run.named("backfill {first} to {last}"),
    persist_result=False,
    on_crashed=[crashes.on_crashed],
)
@refusal_as_state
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
        backfill = Backfill(first, last, restate, reason, preview, workers, dask)
        books = tieout.open(project)
    months = list(_logged(books, backfill))
    if refusal := left_unposted(months):
        raise refusal
    return months


def tracked_backfill(
    books: Books, backfill: Backfill, each: Callable[[CloseSummary], CloseSummary]
) -> list[CloseSummary]:
    """A run of the backfill flow for a caller in this process, who sees `each` month as it ends."""
    return as_run_of(
        backfill_flow,
        {"project": ProjectName(books.path).path, **asdict(backfill)},
        lambda: list(map(each, _logged(books, backfill))),
        left_unposted,
    )


def left_unposted(months: Sequence[CloseSummary]) -> Refused | None:
    refused = [month.period for month in months if month.status == "refused"]
    waiting = [month.period for month in months if month.status == "awaiting_approval"]
    problems = [
        Problem(f"The backfill went on past {listed(periods)}, which {why}.")
        for periods, why in ((refused, "it could not post"), (waiting, "must be approved first"))
        if periods
    ]
    return (Refused if refused else AwaitingApproval)(problems) if problems else None


def _logged(books: Books, backfill: Backfill) -> Iterator[CloseSummary]:
    current_run.tag(ProjectName(books.path), backfill.first, backfill.last)
    for month in backfill.months(books):
        status = month.status.replace("_", " ")
        current_run.log(logging.INFO, [f"{month.period}: {status}. {month.note}"])
        yield month
