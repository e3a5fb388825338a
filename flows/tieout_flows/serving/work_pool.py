"""Deploys a project's flows to a work pool, and keeps what people have set on the deployments."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import (
    DeploymentScheduleCreate,
    DeploymentScheduleUpdate,
    DeploymentUpdate,
)
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import DeploymentApplyError
from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError
from prefect.schedules import Schedule

from tieout.open_project import OpenProject
from tieout_flows import TELEMETRY_OFF, terminal
from tieout_flows.serving import deployments
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import UsageError


def deploy_to_pool(project: OpenProject, pool: str, now: datetime) -> None:
    _check_pool(project, pool)
    for flow in deployments.FLOWS:
        options = deployments.options(project, flow, now)
        try:
            if before := deployments.registered(project, flow):
                _update(project, flow, pool, options, before)
            else:
                variables = _job_variables(project, {})
                new: Any = flow.to_deployment(
                    **options, work_pool_name=pool, job_variables=variables
                )
                new.apply()
        except (DeploymentApplyError, PrefectHTTPStatusError) as error:
            answer = error if isinstance(error, PrefectHTTPStatusError) else error.__cause__
            if not isinstance(answer, PrefectHTTPStatusError):
                raise
            if answer.response.status_code not in (409, 422):
                raise
            raise UsageError(
                f"Work pool {pool!r} refuses {flow.name}: {answer.response.json().get('detail')}. "
                f"Correct prefect.job_variables in {project.path}, or the deployment in Prefect."
            ) from None


def _check_pool(project: OpenProject, pool: str) -> None:
    """Raises if the pool is missing, and warns of job variables that its workers would ignore."""
    with get_client(sync_client=True) as client:
        try:
            template = client.read_work_pool(pool).base_job_template
        except ObjectNotFound:
            raise UsageError(
                f"Prefect has no work pool {pool!r}. Make it with `prefect work-pool create`."
            ) from None
    known = template.get("variables", {}).get("properties", {})
    for name in project.file.prefect.job_variables:
        if name not in known:
            fault = unknown_name("job variable", name, known)
            terminal.print_err(
                f"Work pool {pool!r} ignores one of prefect.job_variables: {fault}", "yellow"
            )


def _update(
    project: OpenProject,
    flow: Flow[..., Any],
    pool: str,
    options: Mapping[str, Any],
    before: DeploymentResponse,
) -> None:
    """Changes only what Tieout owns. Prefect's own `apply` would reset all the rest."""
    defaults = {k: v for k, v in before.parameters.items() if k in flow.parameters.properties}
    changes: dict[str, Any] = {
        "entrypoint": f"{flow.fn.__module__}.{flow.fn.__name__}",
        "parameter_openapi_schema": flow.parameters.model_dump(exclude_unset=True),
        "parameters": defaults | options["parameters"],
        "tags": list(dict.fromkeys([*before.tags, *options["tags"]])),
        "work_pool_name": pool,
        "work_queue_name": before.work_queue_name if before.work_pool_name == pool else None,
        "job_variables": _job_variables(project, before.job_variables or {}),
    }
    if options["schedule"]:
        changes["schedules"] = _schedules(options["schedule"], before)
    with get_client(sync_client=True) as client:
        client.update_deployment(before.id, DeploymentUpdate(**changes))


def _schedules(new: Schedule, before: DeploymentResponse) -> list[DeploymentScheduleUpdate]:
    """Returns Tieout's new schedule, and those that people have added, unchanged."""
    own = deployments.own_schedule(before)
    renewed = DeploymentScheduleCreate.from_schedule(new)
    renewed.parameters = own.parameters if own else {}
    kept: list[Any] = [renewed, *(each for each in before.schedules if each is not own)]
    return [
        DeploymentScheduleUpdate(
            schedule=each.schedule, active=each.active, parameters=each.parameters, slug=each.slug
        )
        for each in kept
    ]


def _job_variables(project: OpenProject, before: Mapping[str, Any]) -> dict[str, Any]:
    """Merges the deployment's job variables, the project file's and Tieout's own.

    The later ones win.
    """
    # A worker's process imports Prefect before Tieout can switch its telemetry off.
    own = TELEMETRY_OFF | deployments.run_variables(project)
    stated: dict[str, Any] = project.file.prefect.job_variables
    variables = _merged(before, stated)
    if isinstance(listed := before.get("env"), list):
        # Kubernetes also takes a list, whose entries may refer to its secrets.
        ours = stated.get("env", {}) | own
        kept = [each for each in listed if each.get("name") not in ours]
        return variables | {"env": kept + [{"name": k, "value": v} for k, v in ours.items()]}
    return _merged(variables, {"env": own})


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merges tables key by key, at every depth. Any other value is replaced."""
    found = dict(under)
    for key, value in over.items():
        are_tables = isinstance(value, dict) and isinstance(found.get(key), dict)
        found[key] = _merged(found[key], value) if are_tables else value
    return found
