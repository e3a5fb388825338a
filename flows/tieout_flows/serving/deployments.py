"""A project's three deployments, and the runs that `serve` adds to the scheduled ones."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.states import Scheduled
from prefect.types.entrypoint import EntrypointType

from tieout.open_project import OpenProject
from tieout_flows import terminal
from tieout_flows.backfill import backfill_flow
from tieout_flows.close import close_flow
from tieout_flows.notify import notices
from tieout_flows.runtime.naming import ProjectName
from tieout_flows.runtime.parameters import DEPLOYED_PROJECT
from tieout_flows.schedule import after
from tieout_flows.schedule.agenda import Agenda, periods_due
from tieout_flows.schedule.outage import Outage
from tieout_flows.schedule.steps import any_failed, digests, read_done
from tieout_flows.schedule.timetable import SCHEDULE_SLUG, Timetable
from tieout_flows.scheduled import scheduled_flow

FLOWS: tuple[Flow[..., Any], ...] = (scheduled_flow, close_flow, backfill_flow)


def name_of(project: OpenProject) -> str:
    return ProjectName(project.path).unique


def run_variables(project: OpenProject) -> dict[str, str]:
    """Returns the environment variables that tell a run's process which project it serves."""
    return {DEPLOYED_PROJECT: ProjectName(project.path).path, terminal.SERVICE_VARIABLE: "1"}


def registered(project: OpenProject, flow: Flow[..., Any]) -> DeploymentResponse | None:
    """Returns the flow's deployment for this project, if the server has one."""
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        return client.read_deployment_by_name(f"{flow.name}/{name_of(project)}")
    return None


def own_schedule(deployment: DeploymentResponse) -> DeploymentSchedule | None:
    """Returns Tieout's schedule among any that people have added.

    One without a slug was made by an earlier release.
    """
    marked = [each for each in deployment.schedules if each.slug == SCHEDULE_SLUG]
    plain = [each for each in deployment.schedules if not (each.slug or each.parameters)]
    return min(marked or plain, key=lambda each: str(each.created), default=None)


def options(project: OpenProject, flow: Flow[..., Any], now: datetime) -> dict[str, Any]:
    """Returns the arguments that register a deployment, keeping it paused if it was."""
    before = registered(project, flow)
    active = own.active if before and (own := own_schedule(before)) else True
    timed = flow is scheduled_flow
    return {
        "name": name_of(project),
        "parameters": {"project": ProjectName(project.path).path},
        "tags": [str(ProjectName(project.path))],
        "schedule": Timetable.of(project).for_prefect(now, active) if timed else None,
        "paused": bool(before and before.paused),
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }


def is_paused(project: OpenProject) -> bool:
    """Returns whether the scheduled deployment, or its schedule, is paused in Prefect."""
    with get_client(sync_client=True) as client:
        found = client.read_deployment_by_name(f"{scheduled_flow.name}/{name_of(project)}")
    own = own_schedule(found)
    return found.paused or not (own is None or own.active)


def catch_up(project: OpenProject, deployment: UUID, now: datetime) -> datetime | None:
    """Starts the last scheduled run if it never finished and left periods due, and returns its
    time.

    Prefect keeps a late run only if it had planned it, and not one that a shutdown cancelled.
    """
    missed = Timetable.of(project).last_run(now)
    if missed is None or is_paused(project) or not periods_due(project, missed):
        return None
    if _has_run(deployment, ["SCHEDULED", "COMPLETED", "FAILED"], after_=missed, before_=now):
        return None
    with get_client(sync_client=True) as client:
        client.create_flow_run_from_deployment(deployment, state=Scheduled(scheduled_time=missed))
    return missed


class FollowUps:
    """Between scheduled runs, starts a run whenever an open month has something new."""

    def __init__(self, path: Path, deployment: UUID) -> None:
        self._path, self._deployment = path, deployment
        self._started_for: dict[str, str] | None = None
        """The steps that the last follow-up was started for, so that a crash does not start one at
        every check."""

    def check(self, now: datetime) -> bool:
        """Sends any unsent notices, starts a run if there is something new, and returns whether it
        did."""
        project = OpenProject.load(self._path)
        if _has_run(self._deployment, ["SCHEDULED", "PENDING", "RUNNING"], before_=now):
            return False
        # A run for this alone would also try a crashed close again, and tell of it at every check.
        notices.send_unsent(project)
        if is_paused(project):
            return False
        outage, steps, done = Outage(), [], read_done(project)
        with outage.noted():
            agenda = Agenda(project, Timetable.of(project).last_run(now), now)
            for period in agenda.periods():
                with outage.noted(period):
                    steps += agenda.steps(period)
            steps += [*agenda.exports(), *agenda.reports(), *after.steps(project)]
        steps = [step for step in [*steps, *outage.steps(None)] if not step.set_aside]
        if (found := outage.hidden(done) | digests(steps)) == done:
            self._started_for = None
            return False
        if found == self._started_for and (outage.is_total or not any_failed(done)):
            return False
        with get_client(sync_client=True) as client:
            client.create_flow_run_from_deployment(self._deployment, parameters={"follow_up": True})
        self._started_for = found
        return True


def _has_run(deployment: UUID, states: list[str], **expected: datetime) -> bool:
    chosen = {
        "deployment_id": {"any_": [deployment]},
        "expected_start_time": expected,
        "state": {"type": {"any_": states}},
    }
    with get_client(sync_client=True) as client:
        return client.count_flow_runs(flow_run_filter=FlowRunFilter.model_validate(chosen)) > 0
