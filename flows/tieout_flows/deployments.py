"""A project's three deployments, and the run that makes up for downtime."""

import hashlib
import os
import re
from datetime import datetime
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.states import Scheduled
from prefect.types.entrypoint import EntrypointType

from tieout.project import Project
from tieout_flows import TELEMETRY_OFF
from tieout_flows.backfill import backfill_flow
from tieout_flows.close import close_flow
from tieout_flows.due import months_due
from tieout_flows.scheduled import scheduled_flow
from tieout_flows.timetable import Timetable
from tieout_transforms.problems import UsageError

FLOWS: tuple[Flow[..., Any], ...] = (scheduled_flow, close_flow, backfill_flow)


def name_of(project: Project) -> str:
    """Two projects in folders of the same name must not replace each other's deployments."""
    words = re.sub(r"[^\w-]+", "-", project.root.name)
    return f"{words}-{hashlib.sha256(os.fsencode(project.root)).hexdigest()[:6]}"


def options(project: Project, flow: Flow[..., Any], now: datetime) -> dict[str, Any]:
    return {
        "name": name_of(project),
        "parameters": {"project": str(project.root)},
        "schedule": Timetable.of(project).for_prefect(now) if flow is scheduled_flow else None,
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }


def deploy_to_pool(project: Project, pool: str, now: datetime) -> None:
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            raise UsageError(
                f"Prefect has no work pool {pool!r}. Make it with `prefect work-pool create`."
            ) from None
    # A worker's process imports Prefect before Tieout can switch its telemetry off.
    variables = {"env": TELEMETRY_OFF}
    for flow in FLOWS:
        deployment: Any = flow.to_deployment(
            **options(project, flow, now), work_pool_name=pool, job_variables=variables
        )
        deployment.apply()


def make_up(project: Project, deployment: UUID, now: datetime) -> datetime | None:
    """Starts the last scheduled run after all, if it left months due and never came to an end.

    Prefect keeps a late run only if it had planned it, and not one that a shutdown cancelled.
    """
    timetable = Timetable.of(project)
    missed = timetable.latest(timetable.served(now).at, now)
    if missed is None or not months_due(project, missed):
        return None
    accounted_for = {
        "deployment_id": {"any_": [deployment]},
        "expected_start_time": {"after_": missed, "before_": now},
        "state": {"type": {"any_": ["SCHEDULED", "COMPLETED", "FAILED"]}},
    }
    with get_client(sync_client=True) as client:
        if client.count_flow_runs(flow_run_filter=FlowRunFilter.model_validate(accounted_for)):
            return None
        client.create_flow_run_from_deployment(deployment, state=Scheduled(scheduled_time=missed))
    return missed
