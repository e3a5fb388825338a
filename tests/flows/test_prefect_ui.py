"""What Prefect is told of a run, from which its UI is drawn."""

import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, LogFilter
from prefect.client.schemas.objects import FlowRun
from prefect.settings import temporary_settings

from tests.flows.conftest import BROKEN, SOUND, runs_of, until
from tieout_flows.close import close_flow
from tieout_flows.runtime import current_run
from tieout_flows.serving.deployments import FLOWS, name_of
from tieout_transforms.problems import Refused

STAGES = ["read", "check inputs", "site stack", "round", "journal", "check journal"]


def stages_of(run):
    """Its tasks in order, once the server has heard that the report is written."""

    def ended():
        with get_client(sync_client=True) as client:
            tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [run.id]}))
        final = all(task.state.is_final() for task in tasks)
        return final and "report" in [task.name for task in tasks] and tasks

    return sorted(until(ended), key=lambda task: task.start_time)


def log_of(run):
    def ended():
        with get_client(sync_client=True) as client:
            logs = client.read_logs(LogFilter(flow_run_id={"any_": [run.id]}))
        last = [each for each in logs if not each.task_run_id and "Finished in" in each.message]
        return last and logs

    return [(each.level, each.message) for each in until(ended)]


def test_a_posted_run_is_named_tagged_joined_logged_and_linked(books, webhook, prefect_server):
    books.configure(webhook.table).month({"IT": (10, {"A": 5, "D": 5})}, "2026-10").month(SOUND)
    warnings = books.json("close", "2026-11")["warnings"]

    (run,) = runs_of(books)
    assert (run.name, run.state_name) == ("project close 2026-11", "Completed")
    assert sorted(run.tags) == ["2026-11", "project"]
    tasks = stages_of(run)
    assert [task.name for task in tasks] == [*STAGES, "plan", "post", "report"]
    edges = [[each.id for each in task.task_inputs["wait_for"]] for task in tasks[1:]]
    assert edges == [[task.id] for task in tasks[:-1]]
    log = log_of(run)
    assert warnings
    assert [words for level, words in log if level == 30] == [w["message"] for w in warnings]
    assert any(f"was posted as {books.entries[0].id}" in words for _, words in log)
    with get_client(sync_client=True) as client:
        keys = [each.key for each in client.read_artifacts() if each.flow_run_id == run.id]
    assert keys == [f"{name_of(books.project)}-2026-11"]
    (notice,) = webhook.received
    assert notice["run"] == f"{prefect_server.removesuffix('/api')}/runs/flow-run/{run.id}"
    assert notice["run"] in notice["text"]


def test_a_link_has_no_password_and_a_server_without_a_ui_gives_none():
    run = FlowRun(flow_id="0" * 32)
    with temporary_settings({"ui_url": "https://me:s3cr3t@prefect.example"}):
        assert current_run.run_url(run) == f"https://prefect.example/runs/flow-run/{run.id}"
        with temporary_settings({"server.ui.enabled": False}):
            assert current_run.run_url(run) is None


def unreadable(books):
    books.month({"IT": ("a hundred", SOUND["IT"][1])})


def far_off(books):
    books.month(BROKEN)


def changed(books):
    books.month(SOUND).close()
    books.month({"IT": (101, SOUND["IT"][1])})


@pytest.mark.parametrize(
    ("arrange", "gate"),
    [(unreadable, "check inputs"), (far_off, "check journal"), (changed, "plan")],
)
def test_the_gate_that_refused_is_red_and_no_traceback_is_logged(
    books, prefect_server, arrange, gate
):
    arrange(books)
    with pytest.raises(Refused) as refusal:
        close_flow(str(books.root), "2026-11")

    (run,) = runs_of(books)
    assert (run.state_name, run.state.is_failed()) == ("Refused", True)
    red = [(task.name, task.state_name) for task in stages_of(run) if not task.state.is_completed()]
    assert red == [(gate, "Refused")]
    log = log_of(run)
    assert (40, refusal.value.problems[0].message) in log
    assert not any("Traceback" in words or "Problem(" in words for _, words in log)


@pytest.mark.parametrize("flow", FLOWS, ids=lambda flow: flow.name)
def test_every_field_of_a_form_is_described(flow):
    fields = flow.parameters.properties
    assert len(fields) > 1
    assert [name for name, field in fields.items() if not field.get("description")] == []
