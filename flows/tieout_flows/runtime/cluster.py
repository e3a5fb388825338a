"""Has a Dask cluster prepare periods a little ahead of the parent, which posts them in order."""

import logging
import time
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import dask.config
from prefect_dask.task_runners import DaskTaskRunner

from tieout.close.prepare import PreparedClose
from tieout.close.request import Request
from tieout.close.run import needs_ledger
from tieout.open_project import OpenProject
from tieout_flows import terminal
from tieout_flows.runtime import worker

_PATIENCE_SECONDS = 120
"""How long a cluster may be without any worker."""


class PeriodPreparer:
    """Keeps a Dask cluster busy with the next few periods of a backfill.

    Only one period for each worker thread is under way, so memory does not grow with the range. The
    work is sent as plain functions. A Prefect task would have to reach the Prefect server from the
    worker's machine, and a temporary server listens only on loopback.
    """

    def __init__(self, client: Any, project: OpenProject, requests: Sequence[Request]) -> None:
        self._client, self._project = client, project
        self._waiting = deque(requests)
        self._futures: dict[str, Any] = {}
        self._job = (str(project.path), uuid.uuid4().hex, worker.project_fingerprint(project))

    def take(self, request: Request) -> PreparedClose | None:
        """Returns the period as a worker prepared it, or None if the parent must do that itself."""
        self._submit(request.period)
        if (future := self._futures.pop(request.period, None)) is None:
            return None
        close: PreparedClose = self._result(future)
        # Where the files lack the month before, the warnings compare with the ledger's copy of it.
        before = self._project.calendar.before(request.period)
        if (
            close.data.inputs.last is None
            and before
            and self._project.ledger.history().postings(before)
        ):
            return None
        return close

    def _submit(self, period: str) -> None:
        while self._waiting and self._waiting[0].period < period:
            self._waiting.popleft()
        while self._waiting and len(self._futures) <= max(self._threads(), 1):
            request = self._waiting[0]
            if not needs_ledger(self._project, request.period):
                posted = self._project.ledger.standing(request.period).posted
                self._futures[request.period] = self._client.submit(
                    worker.prepare, *self._job, request, posted, pure=False
                )
            self._waiting.popleft()

    def _result(self, future: Any) -> Any:
        staffed = time.monotonic()
        while True:
            try:
                return future.result(timeout=5)
            except TimeoutError:
                if future.done():
                    return future.result()
                if self._threads():
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > _PATIENCE_SECONDS:
                    raise OSError(
                        f"The Dask cluster has had no worker for {_PATIENCE_SECONDS} s. Start one, "
                        "or run again without --dask."
                    ) from None

    def _threads(self) -> int:
        return sum(self._client.nthreads().values())


@contextmanager
def preparer_on_cluster(
    project: OpenProject, requests: Sequence[Request], workers: int | None, address: str | None
) -> Iterator[PeriodPreparer]:
    """Gives a preparer on the cluster at `address`, or else on a new one of `workers` processes."""
    if not terminal.debugging:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        if address:
            runner = DaskTaskRunner(address=address)
        else:
            options = stack.enter_context(_local_cluster_options(min(workers or 1, len(requests))))
            runner = DaskTaskRunner(cluster_kwargs=options)
        stack.enter_context(runner)
        try:
            client = runner.client
        except (OSError, ValueError) as error:
            if not address:
                raise
            raise ConnectionError(
                f"No Dask scheduler answers at {address} ({error}). Check the address, which is "
                "written like tcp://scheduler:8786."
            ) from None
        yield PeriodPreparer(client, project, requests)


@contextmanager
def _local_cluster_options(workers: int) -> Iterator[dict[str, Any]]:
    """Gives the options of a local cluster that the machine's other users cannot reach."""
    # Dask's status pages take no password, and workers import from their scratch folder.
    pages: dict[str, list[str]] = {
        f"distributed.{part}.http.routes": [] for part in ("scheduler", "worker")
    }
    with dask.config.set(pages), TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        yield {
            "n_workers": workers,
            "threads_per_worker": 1,
            # TLS both ways, with a key that only this cluster has.
            "security": True,
            "local_directory": scratch,
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "scheduler_kwargs": {"dashboard": False},
            # A period cannot be split or spilled, so a worker's share of memory would only kill it.
            "memory_limit": 0,
            "silence_logs": logging.WARNING if terminal.debugging else logging.CRITICAL,
        }
