"""What `serve` and a work pool's worker do and say, as real processes."""

import re
import subprocess
import sys
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.states import Cancelling, Scheduled
from prefect.workers.process import ProcessWorker

from tests.flows.conftest import BROKEN, JUNE, PATIENCE, RUN, SOUND, until
from tieout.report.folder import locked_reports
from tieout_flows.backfill import backfill_flow
from tieout_flows.scheduled import scheduled_flow
from tieout_flows.serving import deployments

pytestmark = pytest.mark.slow

_MONTH = (datetime.now(UTC).month + 5) % 12 + 1
FAR_OFF = f'[schedule]\ntimezone = "UTC"\ncron = "0 6 3 {_MONTH} *"\ncheck_every = "1s"\n'
SPAN = {"first": "2026-01", "last": "2026-03"}
CANCELLED = [("2026-01", "posted"), ("2026-01 to 2026-03", "cancelled")]
STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d (INFO|WARNING|ERROR) +\S"


@pytest.fixture
def client(prefect_server, monkeypatch):
    monkeypatch.setenv("PREFECT_RUNNER_POLL_FREQUENCY", "1")
    with get_client(sync_client=True) as client:
        yield client


@pytest.fixture
def pool(client):
    template = ProcessWorker.get_default_base_job_template()
    pool = WorkPoolCreate(name=uuid.uuid4().hex, type="process", base_job_template=template)
    return client.create_work_pool(pool).name


@contextmanager
def worker(pool, folder):
    """Runs what is due in the pool, from an empty folder. Its output is in `worker.log` there."""
    folder.mkdir()
    words = [sys.executable, "-m", "prefect", "worker", "start", "--pool", pool, "--run-once"]
    with (folder / "worker.log").open("w") as log:
        process = subprocess.Popen(words, cwd=folder, stdout=log, stderr=log)
    try:
        yield process
        process.wait(PATIENCE)
    finally:
        process.kill()


@contextmanager
def held_backfill(books, client):
    """Asks for a backfill that cannot get past February's report until the block ends."""
    for period in ("2026-01", "2026-02", "2026-03"):
        books.month(SOUND, period)
    with locked_reports(books.project, "2026-02"):
        deployment = deployments.registered(books.project, backfill_flow)
        yield client.create_flow_run_from_deployment(deployment.id, parameters=SPAN)


@pytest.mark.parametrize("by", ["a person", "stopping serve"])
def test_a_cancelled_backfill_gives_one_notice(books, webhook, client, start, by):
    serve = start(books.configure(FAR_OFF + webhook.table), "serve")
    serve.reaches(lambda: "Serving." in serve.said)
    client.pause_deployment(deployments.registered(books.project, scheduled_flow).id)
    with held_backfill(books, client) as run:
        serve.reaches(lambda: len(books.entries) == 2)
        if by == "a person":
            client.set_flow_run_state(run.id, Cancelling())
            serve.reaches(lambda: client.read_flow_run(run.id).state.is_cancelled())
        serve.stops()
    assert (webhook.verdicts, len(books.entries)) == (CANCELLED, 2)
    assert str(run.id) in webhook.received[1]["run"]


def test_a_backfill_that_is_cancelled_on_a_work_pool_gives_one_notice(
    books, webhook, client, pool, tmp_path
):
    assert books.configure(FAR_OFF + webhook.table).run("serve", "--work-pool", pool).exit_code == 0
    with held_backfill(books, client) as run, worker(pool, tmp_path / "worker") as process:
        until(lambda: len(books.entries) == 2 or process.poll() is not None)
        client.set_flow_run_state(run.id, Cancelling())
    assert webhook.verdicts == CANCELLED


def test_a_run_on_a_work_pool_does_the_steps_after_a_close(books, client, pool, tmp_path):
    books.configure(f'{FAR_OFF}after = ["quality", "statement", "tables", "verify"]')
    books.month(SOUND, JUNE).close(JUNE)
    deployed = books.run("serve", "--work-pool", pool)
    assert (deployed.exit_code, re.search(STAMP, deployed.output)) == (0, None)
    deployment = deployments.registered(books.project, scheduled_flow)
    run = client.create_flow_run_from_deployment(deployment.id, parameters={"follow_up": True})
    with worker(pool, tmp_path / "worker"):
        pass
    said = (tmp_path / "worker" / "worker.log").read_text()
    assert client.read_flow_run(run.id).state_name == "Completed", said
    written = ["quality.html", f"statements/{JUNE}/by-unit/index.html", "tables/journal.parquet"]
    assert [name for name in written if not (books.root / "reports" / name).exists()] == []
    assert re.search(f"{STAMP}he ledger is intact", said)


def test_a_scheduled_run_on_a_work_pool_keeps_nothing_on_a_disk(
    books, client, pool, s3, s3_server, tmp_path
):
    exported = f'export = [{{ to = "csv", out = "{s3}/out" }}]'
    books.with_ledger_in(s3, f'{FAR_OFF}after = ["quality", "verify"]\n{exported}')
    assert books.month(SOUND, JUNE).run("serve", "--work-pool", pool).exit_code == 0
    deployment = deployments.registered(books.project, scheduled_flow)
    for machine in ("first", "second"):
        due = Scheduled(scheduled_time=RUN)
        run = client.create_flow_run_from_deployment(deployment.id, state=due)
        with worker(pool, tmp_path / machine):
            pass
        said = (tmp_path / machine / "worker.log").read_text()
        assert client.read_flow_run(run.id).state.is_completed(), said
        assert [(each.kind, each.period) for each in books.entries] == [
            ("close", JUNE),
            ("export", JUNE),
        ]
    stored = s3_server.objects(s3)
    assert {"reports/quality.html", f"reports/{JUNE}/report.html"} <= set(stored)
    assert len([key for key in stored if key.startswith(f"out/{JUNE}")]) == 1
    assert not {"ledger", "reports", "exports"} & {path.name for path in books.root.iterdir()}


def test_each_line_of_serve_and_its_runs_has_a_time_and_a_level(books, client, start):
    books.configure(FAR_OFF).month(SOUND, JUNE).close(JUNE)
    books.month(SOUND | {"HR": BROKEN["IT"]}, JUNE)
    serve = start(books, "serve")
    serve.reaches(lambda: re.search(rf"ERROR +{JUNE}: ", serve.said))
    second = books.run("serve")
    serve.stops()
    lines = serve.said.splitlines() + second.stderr.splitlines()
    assert [line for line in lines if not re.match(STAMP, line)] == []
    assert re.search(r"INFO +Next runs: .* UTC, Closes: \d{4}-\d\d", serve.said)
    assert re.search("ERROR +Error: .* already being served", second.stderr)
    assert not re.search(STAMP, books.run("show").output)
