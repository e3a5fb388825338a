"""The backfill flow: closes a range of months in order, each as a run of its own."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.util import find_spec

from prefect import flow, get_run_logger

from tieout.close.prepare import call
from tieout.close.request import Request
from tieout.project.file import Project
from tieout_flows.backfill_rows import Row
from tieout_flows.close import Batch
from tieout_flows.notify import crashes
from tieout_flows.runtime.parameters import Folder, Month, Workers, check_deployed
from tieout_flows.runtime.retries import retried
from tieout_transforms.config import calendar
from tieout_transforms.problems import Refused, UsageError, listed

listener: ContextVar[Callable[[Row], None] | None] = ContextVar("listener", default=None)
"""Is handed each period's row as soon as it is known."""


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
        if self.last < self.first:
            raise UsageError(f"{self.first} is after {self.last}. Name the earlier month first.")
        if not self.preview:
            self.requests[0].require_reason()
        if self.workers and self.dask:
            raise UsageError("--workers starts a cluster and --dask joins one. Give only one.")
        if (self.workers or self.dask) and not find_spec("prefect_dask"):
            raise UsageError("--workers and --dask need Dask. Install Tieout's `dask` extra.")

    @property
    def requests(self) -> list[Request]:
        months = calendar.between(self.first, self.last)
        return [Request(period, self.restate, self.reason) for period in months]

    def rows(self, project: Project) -> Iterator[Row]:
        """Does the work, a period at a time. A preview needs no Prefect server."""
        with ExitStack() as stack:
            with self._notifying(project):
                wanted = [each for each in self.requests if not _stays_reversed(project, each)]
                batch = stack.enter_context(self._batch(project, wanted))
            for request in self.requests:
                with self._notifying(project):
                    skip = request not in wanted or _stays_reversed(project, request)
                if skip:
                    yield Row.left_reversed(request.period)
                else:
                    yield from self._row(batch, request)
                    # The command collects seldom, and a month's tables must not outlast it.
                    gc.collect(1)

    def _row(self, batch: Batch, request: Request) -> Iterator[Row]:
        rows: list[Row] = []
        try:
            if self.preview:
                rows.append(Row.of(batch.outcome(request, call, post=False)))
            else:
                batch.close(request, lambda outcome: rows.append(Row.of(outcome)))
        except Exception as error:
            if not isinstance(error, Refused) or (rows and rows[0].status != "refused"):
                yield from rows  # what was posted is said even if its report then failed
                raise
            rows = rows or [Row.refused(request.period, error)]
        yield from rows

    @contextmanager
    def _batch(self, project: Project, requests: Sequence[Request]) -> Iterator[Batch]:
        if not (requests and (self.workers or self.dask)):
            yield Batch(project)
            return
        from tieout_flows.runtime.cluster import preparing

        with preparing(project, requests, self.workers, self.dask) as ahead:
            yield Batch(project, ahead.take)

    def _notifying(self, project: Project) -> AbstractContextManager[None]:
        """For faults outside a close, which gives notice of its own."""
        span = f"{self.first} to {self.last}"
        return (
            nullcontext() if self.preview else crashes.notifying_of_errors(str(project.root), span)
        )


def _stays_reversed(project: Project, request: Request) -> bool:
    if request.restate:
        return False
    return retried(lambda: project.ledger.standing(request.period).position.state)[0] == "reversed"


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
) -> None:
    """Closes every month from `first` to `last`. It goes on past a refusal, and then fails."""
    check_deployed(project, dask)
    with crashes.notifying_of_errors(project, f"{first} to {last}"):
        backfill = Backfill(first, last, restate, reason, preview, workers, dask)
        loaded = Project.load(project)
    _run(loaded, backfill)


def _run(project: Project, backfill: Backfill) -> None:
    refused = []
    for row in backfill.rows(project):
        get_run_logger().info("%s: %s. %s", row.period, row.status, row.note)
        if tell := listener.get():
            tell(row)
        if row.status == "refused":
            refused.append(row.period)
    if refused:
        raise Refused(f"The backfill went on past {listed(refused)}, which it could not post.")
