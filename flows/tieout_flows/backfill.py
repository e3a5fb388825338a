"""The backfill flow: closes a range of months in order, each as a run of its own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict, dataclass
from importlib.util import find_spec

from prefect import flow, get_run_logger

import tieout
from tieout.books import Books
from tieout.close.ranges import close_each, requests_for, stays_reversed
from tieout.close.request import Request
from tieout.close.result import CloseResult
from tieout.close.summary import CloseSummary
from tieout_flows.close import Prepared, tracked_close
from tieout_flows.notify import crashes
from tieout_flows.runtime.engine import as_run_of
from tieout_flows.runtime.parameters import Folder, Month, Workers, check_deployed
from tieout_flows.runtime.retries import passing_faults
from tieout_transforms.problems import Problem, Refused, UsageError, listed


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
        return nullcontext() if self.preview else crashes.notifying_of_errors(str(books.root), span)


@flow(
    name="tieout-backfill",
    flow_run_name="backfill {first} to {last}",
    persist_result=False,
    on_crashed=[crashes.on_crashed],
)
def backfill_flow(
    project: Folder,
    first: Month,
    last: Month,
    restate: bool = False,
    reason: str = "",
    preview: bool = False,
    workers: Workers | None = None,
    dask: str | None = None,
) -> list[CloseSummary]:
    """Closes every month from `first` to `last`. It goes on past a refusal, and then fails."""
    check_deployed(project, dask)
    with crashes.notifying_of_errors(project, f"{first} to {last}"):
        backfill = Backfill(first, last, restate, reason, preview, workers, dask)
        books = tieout.open(project)
    months = list(_logged(backfill.months(books)))
    if problems := _refusals(months):
        raise Refused(problems)
    return months


def tracked_backfill(
    books: Books, backfill: Backfill, each: Callable[[CloseSummary], CloseSummary]
) -> list[CloseSummary]:
    """A run of the backfill flow for a caller in this process, who sees `each` month as it ends."""
    return as_run_of(
        backfill_flow,
        {"project": str(books.root), **asdict(backfill)},
        lambda: list(map(each, _logged(backfill.months(books)))),
        _refusals,
    )


def _logged(months: Iterator[CloseSummary]) -> Iterator[CloseSummary]:
    for month in months:
        get_run_logger().info("%s: %s. %s", month.period, month.status, month.note)
        yield month


def _refusals(months: Sequence[CloseSummary]) -> list[Problem]:
    if refused := [month.period for month in months if month.status == "refused"]:
        return [Problem(f"The backfill went on past {listed(refused)}, which it could not post.")]
    return []
