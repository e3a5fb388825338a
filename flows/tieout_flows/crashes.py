"""Gives notice of a run that crashed or was cancelled."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.states import Crashed

from tieout.open_project import OpenProject
from tieout_flows import terminal
from tieout_flows.notify import notices
from tieout_flows.runtime import current_run
from tieout_flows.runtime.parameters import own_project
from tieout_flows.schedule import timetable
from tieout_transforms.problems import Refused, UsageError

_UNFINISHED = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
_WHOLE = "A posting is made whole or not at all."
_SAFE = f"{_WHOLE} `tieout show` says what stands; run it again."


@contextmanager
def notifying_of_errors(project: Path | str, period: str | None) -> Iterator[None]:
    """Sends a notice of any error that is raised inside it, and raises the error again."""
    try:
        yield
    except Refused as refusal:
        headline = f"{period or 'The run'} was refused. Nothing was posted."
        details = [problem.message for problem in refusal.problems]
        notices.send(project, notices.Notice(period, "refused", headline, details))
        raise
    except Exception as error:
        notices.send(project, _crash_notice(period, f"{type(error).__name__}: {error}"))
        raise


def on_crashed(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """Gives notice of a crashed run.

    If its process was killed, Prefect calls this in the parent.
    """
    if flow_run.parent_task_run_id:
        return  # the run that it is part of crashes too, and one notice is enough
    notice = _crash_notice(_period_of(flow_run), state.message or "")
    terminal.print_err(" ".join([notice.headline, *notice.details]), "red")
    notices.send(_project_of(flow_run), replace(notice, run=current_run.run_url(flow_run)))
    _mark_crashed(parent_flow_run_id={"any_": [flow_run.id]})


def on_cancellation(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """Gives notice of a run that a person cancelled, or whose `serve` or worker was stopped."""
    period = _period_of(flow_run)
    headline = (
        f"The run for {period} was cancelled." if period else "A scheduled run was cancelled."
    )
    remedy = _SAFE
    if not flow_run.parameters.keys() & {"period", "first"}:
        remedy = f"{_WHOLE} The schedule's next run does what is left."
    details = [*filter(None, [state.message]), remedy]
    terminal.print_err(" ".join([headline, *details]), "yellow")
    notice = notices.Notice(
        period, "cancelled", headline, details, run=current_run.run_url(flow_run)
    )
    notices.send(_project_of(flow_run), notice)


def end_abandoned_runs(deployments: list[Any]) -> None:
    """Ends the runs that were under way when an earlier `tieout serve` was killed."""
    for run in _mark_crashed(deployment_id={"any_": deployments}):
        on_crashed(None, run, Crashed(message="`tieout serve` ended while it was running."))


def _mark_crashed(**criteria: Any) -> list[FlowRun]:
    chosen = FlowRunFilter.model_validate({"state": _UNFINISHED, **criteria})
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(flow_run_filter=chosen)
        for run in runs:
            client.set_flow_run_state(run.id, Crashed(message="Its process is gone."), force=True)
    return runs


def _project_of(run: FlowRun) -> str:
    return own_project(run.parameters.get("project", ""))


def _period_of(run: FlowRun) -> str | None:
    given = run.parameters
    if "period" in given:
        return str(given["period"])
    if "first" in given:
        return f"{given['first']} to {given['last']}"
    with suppress(UsageError, OSError):
        if run.expected_start_time and not given.get("follow_up"):
            calendar = timetable.Timetable.of(OpenProject.load(_project_of(run)))
            return calendar.period(run.expected_start_time)
    return None


def _crash_notice(period: str | None, cause: str) -> notices.Notice:
    headline = f"The run for {period} crashed." if period else "A scheduled run crashed."
    return notices.Notice(period, "crashed", headline, [cause, _SAFE])
