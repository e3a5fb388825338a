"""The close flow: one task a stage, a summary artifact, and Failed on a refusal."""

from collections.abc import Callable
from contextvars import ContextVar

from prefect import flow

from tieout.closing import Outcome, close_period
from tieout.project import Project
from tieout.request import Request
from tieout_expectations.gate import GreatExpectationsGate
from tieout_flows.artifact import publish_summary
from tieout_flows.engine import stage
from tieout_transforms.problems import Refused

listener: ContextVar[Callable[[Outcome], None] | None] = ContextVar("listener", default=None)
"""Is handed each outcome, which is too large to be a flow's result, before a refusal is raised."""


@flow(name="tieout-close", flow_run_name="close {period}", persist_result=False)
def close_flow(
    project: str,
    period: str,
    restate: bool = False,
    reason: str = "",
    pools: tuple[str, ...] = (),
    excepted: tuple[str, ...] = (),
    accept: tuple[str, ...] = (),
    book_in: str | None = None,
    approved: str | None = None,
) -> str:
    """Closes one month of the project in the folder `project`, and gives the status."""
    request = Request(period, restate, reason, pools, excepted, accept, book_in, approved)
    loaded = Project.load(project)
    return finish(loaded, close_period(loaded, request, gate=GreatExpectationsGate(), stage=stage))


def finish(project: Project, outcome: Outcome) -> str:
    """What every run of a period ends with."""
    publish_summary(outcome)
    if tell := listener.get():
        tell(outcome)
    if outcome.status == "refused":
        raise Refused(outcome.problems)
    return outcome.status
