"""`serve --work-pool` changes only what Tieout owns of a deployment."""

import uuid

import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import (
    DeploymentScheduleCreate,
    DeploymentUpdate,
    WorkPoolCreate,
)
from prefect.client.schemas.schedules import CronSchedule
from prefect.runner import Runner
from prefect.schedules import Cron

from tests.flows.conftest import LATER, SCHEDULE
from tieout_flows.close import close_flow
from tieout_flows.runtime.parameters import DEPLOYED_PROJECT
from tieout_flows.scheduled import scheduled_flow
from tieout_flows.serving import deployments

KINDS = {"image": "string", "cpu": "integer", "labels": "object", "env": ["object", "array"]}
CONTAINERS = {
    "job_configuration": {name: f"{{{{ {name} }}}}" for name in KINDS},
    "variables": {"type": "object", "properties": {n: {"type": k} for n, k in KINDS.items()}},
}


@pytest.fixture
def client(prefect_server):
    with get_client(sync_client=True) as client:
        yield client


def new_pool(client):
    pool = WorkPoolCreate(name=uuid.uuid4().hex, type="docker", base_job_template=CONTAINERS)
    return client.create_work_pool(pool).name


@pytest.fixture
def pool(client):
    return new_pool(client)


def deploy(books, pool, tables=SCHEDULE, flow=scheduled_flow):
    result = books.configure(tables).run("serve", "--work-pool", pool)
    assert result.exit_code == 0, result.stderr
    return deployments.registered(books.project, flow)


def crons(deployment):
    return {each.schedule.cron: (each.active, each.parameters) for each in deployment.schedules}


@pytest.mark.parametrize("flow", [scheduled_flow, close_flow])
def test_deploying_again_keeps_all_that_a_person_set(books, client, pool, flow):
    first = deploy(books, pool, flow=flow)
    env = first.job_variables["env"] | {"TIEOUT_USER": "schedule"}
    theirs = DeploymentUpdate(
        job_variables={"image": "books:1", "env": env},
        concurrency_limit=1,
        concurrency_options={"collision_strategy": "CANCEL_NEW"},
        work_pool_name=pool,
        work_queue_name="urgent",
        tags=[*first.tags, "finance"],
        description="Ask the controller first.",
        parameters=first.parameters | ({"reason": "routine"} if flow is close_flow else {}),
        pull_steps=[{"prefect.deployments.steps.set_working_directory": {"directory": "/srv"}}],
        paused=True,
    )
    client.update_deployment(first.id, theirs)
    hourly = DeploymentScheduleCreate(schedule=CronSchedule(cron="0 * * * *"), active=False)
    client.create_deployment_schedules(first.id, [hourly])
    before = client.read_deployment(first.id)

    after = deploy(books, pool, flow=flow)

    renewed = {"updated", "schedules"}
    assert after.model_dump(exclude=renewed) == before.model_dump(exclude=renewed)
    assert (after.global_concurrency_limit.limit, after.work_queue_name) == (1, "urgent")
    assert crons(after) == crons(before)


def test_the_files_job_variables_go_over_the_deployments_and_under_tieouts(books, client, pool):
    stated = f'{SCHEDULE}[prefect.job_variables]\nimage = "books:1"\n'
    first = deploy(books, pool, stated)
    assert first.job_variables["image"] == "books:1"
    theirs = {"image": "old", "cpu": 2, "labels": {"team": "a"}, "env": {"A": "1", "B": "1"}}
    client.update_deployment(first.id, DeploymentUpdate(job_variables=theirs))

    stated += 'labels = { app = "b" }\nenv = { B = "2", DO_NOT_TRACK = "0" }'
    assert deploy(books, pool, stated).job_variables == {
        "image": "books:1",
        "cpu": 2,
        "labels": {"team": "a", "app": "b"},
        "env": {"A": "1", "B": "2"} | first.job_variables["env"],
    }

    secret = {"name": "PGPASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "pw"}}}
    client.update_deployment(first.id, DeploymentUpdate(job_variables={"env": [secret]}))
    once, twice = (deploy(books, pool, stated).job_variables["env"] for _ in range(2))
    assert (once[0], once) == (secret, twice)
    assert {"name": DEPLOYED_PROJECT, "value": str(books.root)} in once


def test_only_tieouts_schedule_is_renewed_even_if_an_earlier_version_made_it(books, client, pool):
    options = deployments.options(books.configure(SCHEDULE).project, scheduled_flow, LATER)
    old = Runner().add_flow(scheduled_flow, **options | {"schedule": Cron("0 6 3 * *")})
    follow_up = {"follow_up": True}
    hourly = DeploymentScheduleCreate(
        schedule=CronSchedule(cron="0 * * * *"), active=False, parameters=follow_up
    )
    client.create_deployment_schedules(old, [hourly])

    for day, where in (("4", pool), ("5", new_pool(client))):
        found = deploy(books, where, SCHEDULE.replace("6 3", f"6 {day}"))
        assert crons(found) == {f"0 6 {day} * *": (True, {}), "0 * * * *": (False, follow_up)}
        assert (found.work_pool_name, deployments.is_paused(books.project)) == (where, False)

    Runner().add_flow(scheduled_flow, **options)
    assert client.read_deployment(old).work_pool_name is None


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize(
    ("variables", "status", "words"),
    [
        ('imgae = "a"', 0, "did you mean 'image'?"),
        ('cpu = "two"', 2, "Correct prefect.job_variables"),
        ("env = { A = 1 }", 2, "prefect.job_variables: write env as a table of texts"),
    ],
)
def test_a_slip_in_a_job_variable_is_told(books, pool, again, variables, status, words):
    if again:
        deploy(books, pool)
    books.configure(f"{SCHEDULE}[prefect.job_variables]\n{variables}")
    result = books.run("serve", "--work-pool", pool)
    assert (result.exit_code, words in result.stderr) == (status, True), result.stderr
