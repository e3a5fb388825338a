"""The close flow: one task a stage, a summary artifact, a notice, and Failed on a refusal."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from prefect import flow

from tieout import report
from tieout.close.prepare import Close, Stage
from tieout.close.request import Request
from tieout.close.result import CloseResult, Status, close_period, conclude
from tieout.project.file import Project
from tieout_flows import terminal
from tieout_flows.notify import crashes, notices
from tieout_flows.notify.artifact import publish_summary
from tieout_flows.runtime.engine import stage, warn
from tieout_flows.runtime.parameters import Folder, Month, check_deployed
from tieout_flows.runtime.retries import retried
from tieout_flows.runtime.worker import gate
from tieout_transforms.problems import Problem, Refused

listener: ContextVar[Callable[[CloseResult], None] | None] = ContextVar("listener", default=None)
"""Is handed each outcome, which is too large to be a flow's result, before a refusal is raised."""


@dataclass(frozen=True)
class Batch:
    """What the closes of one backfill or scheduled run share."""

    project: Project
    prepared: Callable[[Request], Close | None] | None = None
    """Gives the first half of a close, if a worker has done it."""

    def outcome(self, request: Request, stage: Stage, *, post: bool = True) -> CloseResult:
        if self.prepared and (close := stage("on worker", partial(self.prepared, request))):
            return conclude(self.project, request, close, stage=stage, post=post)
        return close_period(self.project, request, gate=gate(), stage=stage, post=post)

    def close(self, request: Request, tell: Callable[[CloseResult], None]) -> None:
        """Closes a period as a run of its own in Prefect's UI."""
        shared, told, shown = _batch.set(self), listener.set(tell), terminal.shows_stages.set(False)
        try:
            close_flow(str(self.project.root), **asdict(request))
        finally:
            _batch.reset(shared)
            listener.reset(told)
            terminal.shows_stages.reset(shown)


_batch: ContextVar[Batch | None] = ContextVar("batch", default=None)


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
) -> str:
    """Closes one month of the project in the folder `project`, and gives the status."""
    check_deployed(project)
    request = Request(
        period, restate, reason, pools, excepted, accept, book_in, approved, allow_closed
    )
    status, problems = _run(project, request)
    # Prefect keeps a failure's traceback, so it is raised where no frame holds the period's data.
    if status == "refused":
        raise Refused(problems)
    return status


def _run(folder: str, request: Request) -> tuple[Status, tuple[Problem, ...]]:
    # `serve` pickles a flow with whatever its body names, and a context variable cannot be pickled.
    with crashes.notifying_of_errors(folder, request.period):
        batch = _batch.get() or Batch(Project.load(folder))
        outcome, repeated = retried(lambda: batch.outcome(request, stage))
    if tell := listener.get():
        tell(outcome)
    path: Path | None = None
    try:
        path = stage("report", lambda: report.write_for(batch.project, outcome))
    finally:
        # A try that lost its connection may have committed, which leaves the next one "unchanged".
        if outcome.status != "unchanged" or repeated:
            notices.send(batch.project.root, notices.of_outcome(outcome, path))
    if terminal.shows_stages.get():
        terminal.say(f"Report: {path}")
    for words in report.stale_workbooks(path):
        warn(words)
    publish_summary(outcome)
    return outcome.status, outcome.problems
