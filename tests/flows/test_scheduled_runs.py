"""A scheduled run and its notices, in this process and on the shared server."""

import logging
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter
from prefect.states import Running
from prefect.workers.process import ProcessWorker

from tests.flows.conftest import BROKEN, SOUND, posted
from tieout_flows import crashes
from tieout_flows.notify import notices
from tieout_flows.runtime.parameters import DEPLOYED_PROJECT
from tieout_flows.schedule.timetable import Timetable
from tieout_flows.scheduled import run_schedule
from tieout_flows.serving import deployments
from tieout_transforms.problems import Refused, UsageError

pytestmark = pytest.mark.usefixtures("prefect_server")

SCHEDULE = '[schedule]\ntimezone = "Pacific/Auckland"\ncron = "30 1 1 * *"\n'
FIRST_OF_JULY = datetime(2025, 6, 30, 13, 30, tzinfo=UTC)


@contextmanager
def when_logged(words, action):
    """Acts at the moment that a run logs `words`."""

    class Trigger(logging.Handler):
        def emit(self, record):
            if words in record.getMessage():
                action()

    logger, trigger = logging.getLogger("prefect.flow_runs"), Trigger()
    logger.addHandler(trigger)
    try:
        yield
    finally:
        logger.removeHandler(trigger)


def test_a_late_run_catches_up_past_a_refusal_and_names_the_missing_file(books, webhook):
    books.configure(SCHEDULE + webhook.table)
    Timetable.of(books.project).served(datetime(2025, 3, 10, tzinfo=UTC))
    for period in ("2025-02", "2025-03", "2025-06", "2025-07"):
        books.month(SOUND, period)
    books.month(BROKEN, "2025-04").close("2025-03")
    books.month({"IT": (101, {"A": 101})}, "2025-03")
    books.month(SOUND, "2025-05")
    (books.root / "pools" / "2025-05.csv").unlink()

    with pytest.raises(Refused, match=r"pools/\*\.csv has no rows for 2025-05"):
        run_schedule(str(books.root), FIRST_OF_JULY)

    assert posted(books) == [("close", "2025-03"), ("close", "2025-06")]
    assert webhook.verdicts == [
        ("2025-04", "refused"),
        ("2025-06", "posted"),
        ("2025-03", "changed"),
        ("2025-05", "inputs_missing"),
    ]
    assert webhook.received[1]["id"] == books.entries[1].id
    assert webhook.received[1]["report"] == str(books.root / "reports/2025-06/report.html")

    # A clock change can fire a run twice.
    books.configure(SCHEDULE, 'first_period = "2025-06"')
    run_schedule(str(books.root), FIRST_OF_JULY)
    assert len(books.entries) == 2


def test_a_slip_in_the_project_file_reaches_the_controller(books, webhook):
    books.configure(SCHEDULE + webhook.table, "curency_typo = 1")
    with pytest.raises(UsageError):
        run_schedule(str(books.root), FIRST_OF_JULY)
    assert webhook.verdicts == [(None, "crashed")]
    assert "curency_typo" in webhook.received[0]["text"]


def test_a_close_outlasts_a_passing_fault_and_a_failing_notice(books, webhook, caplog):
    caplog.set_level(logging.INFO)
    books.configure(webhook.table).month({"IT": (10, {"A": 5, "D": 5})}, "2026-10").month(SOUND)
    webhook.statuses = [403]
    obstacle = books.root / "ledger" / "catalog.sqlite"
    obstacle.mkdir(parents=True)

    with when_logged("Trying again", obstacle.rmdir):
        result = books.run("close", "2026-11")

    assert result.exit_code == 0, result.stderr
    assert "catalog is unavailable" in result.stderr
    assert "could not be sent to the webhook (HTTP status 403)" in result.stderr
    assert webhook.verdicts == [("2026-11", "posted_with_warnings")]
    assert posted(books) == [("close", "2026-11")]
    assert webhook.SECRET not in result.output + caplog.text
    kept = [path for name in ("ledger", "reports") for path in (books.root / name).rglob("*.*")]
    assert kept
    assert not any(webhook.SECRET.encode() in path.read_bytes() for path in kept)


def test_a_notice_goes_through_a_block_or_a_variable_and_only_as_asked(
    books, webhook, monkeypatch, capsys
):
    CustomWebhookNotificationBlock(
        name="controller", url=webhook.address, json_data={"subject": "{{subject}}"}
    ).save("controller", overwrite=True)
    refused = notices.Notice("2026-11", "refused", "Pool <!channel> was refused.")

    notices.send(books.configure().root, refused)
    books.configure('[notify]\nblock = "custom-webhook/controller"\non = ["refused"]')
    notices.send(books.root, notices.Notice("2026-11", "posted", "It was posted."))
    notices.send(books.root, refused)
    assert webhook.received == [{"subject": "Tieout, project: 2026-11 refused"}]

    books.configure('[notify]\nwebhook = "${HOOK}"\nblock = "custom-webhook/s3cr3t"')
    monkeypatch.setenv("HOOK", webhook.address)
    webhook.statuses = [503]
    notices.send(books.root, refused)
    texts = [notice["text"] for notice in webhook.received[1:]]
    assert texts == ["project: Pool ‹!channel› was refused."] * 2
    told = capsys.readouterr().err
    assert "could not be sent to the block" in told
    assert "s3cr3t" not in told


def test_deployments_have_telemetry_off_and_an_abandoned_run_is_reported_and_made_up(
    books, webhook
):
    books.configure(SCHEDULE + webhook.table)
    Timetable.of(books.project).served(datetime(2025, 6, 10, tzinfo=UTC))
    assert books.run("serve", "--work-pool", "finance").exit_code == 2
    with get_client(sync_client=True) as client:
        template = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(
            WorkPoolCreate(name="finance", type="process", base_job_template=template)
        )
        assert books.run("serve", "--work-pool", "finance").exit_code == 0
        name = deployments.name_of(books.project)
        deployment = client.read_deployment_by_name(f"tieout-schedule/{name}")
        assert deployment.job_variables["env"]["DO_NOT_TRACK"] == "1"
        assert deployment.job_variables["env"][DEPLOYED_PROJECT] == str(books.root)
        assert deployment.schedules[0].schedule.timezone == "Pacific/Auckland"

        def make_up():
            return deployments.catch_up(books.project, deployment.id, FIRST_OF_JULY + timedelta(9))

        assert [make_up(), make_up()] == [FIRST_OF_JULY, None]
        (run,) = client.read_flow_runs(deployment_filter=DeploymentFilter(name={"any_": [name]}))
        client.set_flow_run_state(run.id, Running(), force=True)
        crashes.end_abandoned_runs([deployment.id])
        assert client.read_flow_run(run.id).state_name == "Crashed"
        assert webhook.verdicts == [("2025-06", "crashed")]
        assert make_up() == FIRST_OF_JULY
