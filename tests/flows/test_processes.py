"""Real servers and clusters, and processes that are killed."""

import re
import shutil
import socket
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import pytest
from distributed import LocalCluster
from pandas.testing import assert_frame_equal

from tests.flows.conftest import BROKEN, PATIENCE, SOUND, posted
from tests.support.projects import ScratchProject
from tieout.close.request import Request
from tieout.ledger.ledger import Ledger
from tieout.project.operations import period_closed
from tieout_flows.runtime.cluster import preparer_on_cluster
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms import calendar

pytestmark = pytest.mark.slow
MONTHS = calendar.MONTHS.between("2026-01", "2026-07")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A Prefect home that is new for the first test here. The others are spared its migrations."""
    return tmp_path_factory.mktemp("home") / "prefect"


@pytest.fixture
def serial(books, tmp_path):
    """Gives `books` seven months of inputs, and is a copy in which they were closed one by one."""
    for step, period in enumerate(MONTHS):
        books.month({"IT": (100 + step, {"A": 33.3, "B": 33.3, "C": 33.3 + step})}, period)
    copy = ScratchProject(shutil.copytree(books.root, tmp_path / "serial"))
    for period in MONTHS:
        copy.close(period)
    return copy


def assert_same_lines(books, serial):
    assert [(e.period, e.id) for e in books.entries] == [(e.period, e.id) for e in serial.entries]
    for pair in zip(books.entries, serial.entries, strict=True):
        postings = map(Ledger.posting, (books.project.ledger, serial.project.ledger), pair)
        assert_frame_equal(*(each.lines() for each in postings))


def spawned(command):
    """The processes that do its work: Dask's workers, or Prefect's flow runs."""
    return [each for each in command.offspring() if "spawn_main" in " ".join(each.cmdline())]


def assert_on_loopback(processes):
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


class Retrying(httpx.HTTPTransport):
    """While its SQLite database is busy, Prefect answers 503, and its own clients try again."""

    def handle_request(self, request):
        for _ in range(50):
            if (response := super().handle_request(request)).status_code != 503:
                break
            response.close()
            time.sleep(0.2)
        return response


def client_of(serve):
    address = re.search(r"UI: (\S+)", serve.said)[1]
    password = Path(re.search(r"password is in (.+)", serve.said)[1]).read_text().strip()
    assert password not in serve.said
    auth = tuple(password.split(":"))
    return httpx.Client(base_url=address, auth=auth, timeout=PATIENCE, transport=Retrying())


def test_two_first_closes_at_once_on_a_new_home_post_once(books, start, home):
    books.month(SOUND)
    both = [start(books, "close", "2026-11", home=home) for _ in range(2)]
    for close in both:
        close.reaches(close.offspring)
    for close in both:
        assert close.wait(PATIENCE) == 0, close.said
        assert "Flow run" not in close.said
        close.leaves_nothing()
    assert posted(books) == [("close", "2026-11")]


def test_a_backfill_gives_the_serial_lines_although_a_worker_and_then_itself_is_killed(
    books, serial, start, home, prefect_server
):
    span = ("backfill", MONTHS[0], MONTHS[-1])
    backfill = start(books, *span, "--workers", 2, home=home)
    backfill.reaches(lambda: f"{MONTHS[0]} posted" in backfill.said)
    assert_on_loopback([backfill, *backfill.offspring()])
    worker, _ = spawned(backfill)
    worker.kill()
    # Three months were with the workers, so the fourth is posted only if none was lost.
    backfill.reaches(lambda: f"{MONTHS[3]} posted" in backfill.said)
    backfill.offspring()
    backfill.kill()
    backfill.wait(PATIENCE)
    assert len(books.entries) < len(MONTHS)

    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2, processes=False, scheduler_kwargs={"dashboard": False}, **loopback
    ) as cluster:
        result = books.run(*span, "--dask", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == len(MONTHS)
    assert result.exit_code == 0, result.stderr
    assert_same_lines(books, serial)
    backfill.leaves_nothing()


def test_a_backfill_on_dask_gives_the_serial_lines_in_a_store(
    books, serial, s3, s3_server, prefect_server
):
    result = books.with_ledger_in(s3).run("backfill", MONTHS[0], MONTHS[-1], "--workers", 2)
    assert result.exit_code == 0, result.stderr
    assert_same_lines(books, serial)
    assert {f"reports/{each}/report.html" for each in MONTHS} <= set(s3_server.objects(s3))
    assert not (books.root / "ledger").exists()


def test_serve_makes_up_downtime_reports_a_killed_run_fires_and_stops(books, start, home, webhook):
    now = datetime.now(UTC)
    # In one of these the month is not about to turn.
    zone = next(
        zone
        for zone in map(ZoneInfo, ("Pacific/Auckland", "America/Lima"))
        if len({period_closed(now + timedelta(hours=h), zone) for h in (-1, 1)}) == 1
    )
    missed, broken, late = (calendar.add_months(period_closed(now, zone), k) for k in (-2, -1, 0))
    rule = 'cron = "* * * * * */5"\ncheck_every = "1s"'
    books.configure(f'[schedule]\ntimezone = "{zone}"\n{rule}\n{webhook.table}')
    books.month(SOUND, missed).month(BROKEN, broken)
    Timetable.of(books.project).served(datetime.fromisoformat(f"{broken}-15T00:00Z"))

    serve = start(books, "serve", "--port", 0, home=home)
    serve.reaches(lambda: f"{late} waits for its inputs" in serve.said)
    assert "Making up the run" in serve.said
    assert re.search(rf"{zone}, Closes: {late}", serve.said)
    assert posted(books) == [("close", missed)]
    assert webhook.verdicts == [(missed, "posted"), (broken, "refused")]
    assert_on_loopback([serve, *serve.offspring()])
    assert "already being served" in books.run("serve").stderr

    (waiting,) = spawned(serve)
    waiting.suspend()
    books.month(SOUND, broken)
    waiting.kill()
    serve.reaches(lambda: serve.said.count(f"{late} waits for its inputs") == 2)
    assert webhook.verdicts[2:] == [(late, "crashed"), (broken, "posted")]
    # Files arrive whole, as an export that renames its output delivers them.
    arriving = ScratchProject(books.root.with_name("arriving")).month(SOUND, late).root
    for name in (f"allocations/{late}.parquet", f"pools/{late}.csv"):
        (arriving / name).rename(books.root / name)
    serve.reaches(lambda: (late, "posted") in webhook.verdicts)
    assert posted(books) == [("close", period) for period in (missed, broken, late)]

    with client_of(serve) as prefect:
        assert "<html" in prefect.get("/", follow_redirects=True).text
        started = {"flow_runs": {"start_time": {"is_null_": False}}, "sort": "START_TIME_ASC"}

        def runs():
            return prefect.post("/api/flow_runs/filter", json=started).json()

        states = [run["state_name"] for run in runs() if run["name"].endswith(f"close {broken}")]
        assert states[-2:] == ["Refused", "Completed"]
        made_up = next(run for run in runs() if run["deployment_id"])
        assert (made_up["auto_scheduled"], made_up["state_name"]) == (False, "Crashed")
        # A follow-up may come before the first run that Prefect planned itself.
        serve.reaches(lambda: any(run["auto_scheduled"] for run in runs()))

        name = re.search(r"tieout-backfill/\S+", serve.said)[0]
        deployment = prefect.get(f"/api/deployments/name/{name}").json()
        mistyped = prefect.post(
            f"/api/deployments/{deployment['id']}/create_flow_run",
            json={"parameters": {"first": "January", "last": late}},
        )
        assert "'first'" in mistyped.json()["detail"]

    serve.stops()
    assert webhook.SECRET not in serve.said


def test_serve_posts_a_late_pool_between_runs_lets_nobody_else_in_and_keeps_a_pause(
    books, start, home, webhook, tmp_path
):
    # Its first scheduled run is months away.
    rule = f'cron = "0 6 3 {(datetime.now(UTC).month + 5) % 12 + 1} *"\ncheck_every = "1s"'
    books.configure(f'[schedule]\ntimezone = "UTC"\n{rule}\n{webhook.table}')
    both = SOUND | {"HR": (5, {"A": 5})}
    books.month(both, "2024-12").month(SOUND, "2025-01").close("2025-01", excepted=("HR",))
    other = ScratchProject(tmp_path / "other").month(SOUND)

    serve = start(books, "serve", "--port", 0, home=home)
    serve.reaches(lambda: webhook.verdicts == [("2025-01", "inputs_missing")])
    books.month(both, "2025-01")
    serve.reaches(lambda: ("2025-01", "posted") in webhook.verdicts)
    assert books.project.ledger.standing("2025-01").position.state == "posted"

    with client_of(serve) as prefect:

        def deployment(flow):
            name = re.search(rf"{flow}/[^,\s]+", serve.said)[0]
            return "/api/deployments/" + prefect.get(f"/api/deployments/name/{name}").json()["id"]

        path = deployment("tieout-close") + "/create_flow_run"
        asked = {"parameters": {"project": str(other.root), "period": "2026-11"}}
        assert prefect.post(path, json=asked, auth=None).status_code == 401
        assert prefect.post(path, json=asked, headers={"origin": "null"}).status_code == 403
        run = f"/api/flow_runs/{prefect.post(path, json=asked).raise_for_status().json()['id']}"
        serve.reaches(lambda: prefect.get(run).json()["state_name"] in ("Failed", "Completed"))
        assert "This deployment runs only" in prefect.get(run).json()["state"]["message"]
        assert other.entries == ()
        prefect.post(deployment("tieout-schedule") + "/pause_deployment").raise_for_status()
    serve.stops()

    serve = start(books, "serve", "--port", 0, home=home)
    serve.reaches(lambda: "Serving." in serve.said)
    assert "The schedule is paused" in serve.said
    serve.stops()


def test_a_local_cluster_takes_work_only_from_the_holder_of_its_key(books):
    with preparer_on_cluster(books.month(SOUND).project, [Request("2026-11")], 1, None) as ahead:
        assert ahead.take(Request("2026-11")).journal is not None
        client = ahead._client
        cluster = client.cluster
        (worker,) = client.scheduler_info()["workers"].values()
        for address in (cluster.scheduler_address, *client.nthreads(), worker["nanny"]):
            assert address.startswith("tls://127.0.0.1:")
            stranger = ssl.create_default_context()
            stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
            place = ("127.0.0.1", int(address.rpartition(":")[2]))
            # Dask greets whomever it lets in.
            with suppress(ssl.SSLError, ConnectionError), socket.create_connection(place) as plain:
                assert stranger.wrap_socket(plain).recv(1) == b""
        for port in (cluster.scheduler.http_server.port, worker["services"]["dashboard"]):
            for page in ("metrics", "info/main/workers.html"):
                assert httpx.get(f"http://127.0.0.1:{port}/{page}").status_code == 404
