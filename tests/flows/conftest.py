import json
import os
import subprocess
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runner import Runner

from tests.support.projects import TIEOUT
from tieout_flows.schedule.timetable import Timetable
from tieout_flows.scheduled import run_schedule, scheduled_flow
from tieout_flows.serving import deployments

PATIENCE = 300
SOUND = {"IT": (100, {"A": 33.3, "B": 33.3, "C": 33.3})}
BROKEN = {"IT": (100, {"A": 90, "B": 90, "C": 90})}
MAY, JUNE = "2025-05", "2025-06"
RUN = datetime(2025, 7, 3, 6, tzinfo=UTC)
LATER = datetime(2025, 7, 20, tzinfo=UTC)
SCHEDULE = '[schedule]\ntimezone = "UTC"\ncron = "0 6 3 * *"\ncheck_every = "1s"\n'
PATIENT = 'wait = "99999d"\n'


def until(condition):
    """Waits for something that must happen, however loaded the machine is."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def posted(books):
    return [(entry.kind, entry.period) for entry in books.entries]


def runs_of(books):
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(sort="START_TIME_DESC", limit=50)
    return [run for run in reversed(runs) if run.parameters.get("project") == str(books.root)]


def follow_up(books):
    run_schedule(str(books.root), LATER, follow_up=True)


def watcher(books):
    """Gives a function that makes one of `serve`'s checks, and says whether it started a run."""
    options = deployments.options(books.project, scheduled_flow, LATER)
    deployment = Runner().add_flow(scheduled_flow, **options)
    follow_ups = deployments.FollowUps(books.root, deployment)

    def starts_a_run():
        with get_client(sync_client=True) as client:
            chosen = FlowRunFilter(deployment_id={"any_": [deployment]})
            for run in client.read_flow_runs(flow_run_filter=chosen):
                client.delete_flow_run(run.id)
        return follow_ups.check(LATER)

    return starts_a_run


@pytest.fixture
def served(books, webhook):
    """A project whose first scheduled run is `RUN`, which closes June."""
    books.configure(SCHEDULE + webhook.table)
    Timetable.of(books.project).served(datetime(2025, 6, 10, tzinfo=UTC))
    return books


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class Webhook(ThreadingHTTPServer):
    """Keeps what is posted to it, and answers with the next of `statuses` or else 200.

    `calls` has every request, of whatever kind.
    """

    SECRET = "s3cr3t-t0ken"

    def __init__(self):
        self.received, self.statuses, self.calls = [], [], []
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.address = f"http://127.0.0.1:{self.server_port}/{self.SECRET}"
        self.table = f'[notify]\nwebhook = "{self.address}"\n'

    @property
    def verdicts(self):
        return [(notice["period"], notice["verdict"]) for notice in self.received]


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append(json.loads(body))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.end_headers()

    def log_message(self, *_):
        self.server.calls.append(self.requestline)


@pytest.fixture
def webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class Command(psutil.Popen):
    """The installed command, running in the background."""

    def __init__(self, books, words, log, environment):
        self.__dict__["log"], self.__dict__["family"] = log, set()
        with log.open("w") as file:
            command = [TIEOUT, *map(str, words), "--project", str(books.root)]
            super().__init__(command, stdout=file, stderr=subprocess.STDOUT, env=environment)

    @property
    def said(self):
        return self.log.read_text(encoding="utf-8")

    def offspring(self):
        """Its descendants now. They are remembered, since they can outlive it."""
        with suppress(psutil.NoSuchProcess):
            self.family.update(found := self.children(recursive=True))
            return found
        return []

    def reaches(self, condition):
        until(lambda: condition() or self.poll() is not None)
        assert condition(), self.said

    def leaves_nothing(self):
        until(lambda: all(map(is_gone, self.family)))

    def stops(self):
        self.offspring()
        self.terminate()
        assert self.wait(PATIENCE) == 0, self.said
        self.leaves_nothing()
        assert "Traceback" not in self.said


@pytest.fixture
def start(tmp_path):
    """Starts commands, on the shared Prefect server or with a Prefect `home` of their own."""
    commands = []

    def started(books, *words, home=None):
        environment = dict(os.environ)
        if home:
            environment = {k: v for k, v in environment.items() if not k.startswith("PREFECT_")}
            environment |= {"PREFECT_HOME": str(home), "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
        commands.append(Command(books, words, tmp_path / f"{len(commands)}.log", environment))
        return commands[-1]

    yield started
    for command in commands:
        command.offspring()
        for process in [command, *command.family]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        command.wait(PATIENCE)
