"""The schedule when its inputs, its ledger or its reports are out of reach."""

import pytest
from prefect.settings import get_current_settings

import tieout
from tests.flows.conftest import (
    JUNE,
    LATER,
    MAY,
    PATIENT,
    RUN,
    SCHEDULE,
    SOUND,
    follow_up,
    posted,
    watcher,
)
from tieout.close.result import ReportFailed
from tieout_flows.close import close_flow
from tieout_flows.runtime.engine import Unreachable
from tieout_flows.schedule import exports
from tieout_flows.scheduled import run_schedule
from tieout_transforms.problems import Refused

pytestmark = pytest.mark.usefixtures("prefect_server")

DENIED, BROKEN_STORE = (403, "AccessDenied"), (400, "InvalidRequest")


@pytest.fixture
def store(s3, s3_server, monkeypatch):
    """Gives a function that sets the store's answer to every request, or with None mends it."""
    monkeypatch.setattr("tieout_flows.runtime.retries._DELAYS_SECONDS", (0,))
    s3_server.client.put_object(Bucket=s3[5:], Key="units.csv", Body=b"unit\nA\nB\nC\n")

    def answer(fault):
        s3_server.before = lambda _: fault

    yield answer
    answer(None)


@pytest.fixture
def configure(served, s3, webhook):
    return lambda more="": served.configure(
        SCHEDULE + more + webhook.table, inputs=f'units = "{s3}/units.csv"'
    )


def at_each_pause(monkeypatch, *events):
    left = list(events)
    monkeypatch.setattr("tieout_flows.scheduled._pause", lambda _: left.pop(0)())
    return left


def test_a_waiting_run_outlasts_outages_of_the_store_and_the_catalog_and_tells_each_once(
    served, configure, store, webhook, monkeypatch
):
    configure(PATIENT).month(SOUND, MAY).close(MAY)
    served.month({"IT": (101, SOUND["IT"][1])}, MAY)
    catalog = served.root / "ledger" / "catalog.sqlite"
    aside = catalog.with_name("aside")
    left = at_each_pause(
        monkeypatch,
        lambda: store(DENIED),
        lambda: served.month(SOUND, JUNE),
        lambda: (store(None), catalog.rename(aside), catalog.mkdir()),
        lambda: None,
        lambda: (catalog.rmdir(), aside.rename(catalog)),
    )
    run_schedule(str(served.root), RUN)
    assert left == []
    assert webhook.verdicts == [
        (MAY, "changed"),
        (JUNE, "crashed"),
        (JUNE, "crashed"),
        (JUNE, "posted"),
    ]
    assert "refused access" in webhook.received[1]["text"]
    assert "catalog is unavailable" in webhook.received[2]["text"]


def test_inputs_that_are_out_of_reach_at_the_deadline_are_missing(
    served, configure, store, webhook
):
    configure().month(SOUND, JUNE)
    store(DENIED)
    with pytest.raises(Unreachable, match="2025-06 was not closed"):
        run_schedule(str(served.root), RUN)
    assert webhook.verdicts == [(JUNE, "crashed"), (JUNE, "inputs_missing")]
    assert all("refused access" in notice["details"][0] for notice in webhook.received)


@pytest.mark.slow
def test_between_runs_a_fault_is_told_when_it_changes_and_holds_up_no_export(
    served, configure, store, webhook
):
    exports.earlier_postings(configure('export = [{ to = "csv" }]\n').project, LATER)
    for period in (MAY, JUNE):
        served.month(SOUND, period).close(period)
    starts_a_run = watcher(served)
    for fault in (DENIED, BROKEN_STORE):
        store(fault)
        assert starts_a_run()
        with pytest.raises(Unreachable, match="inputs of 2025-05 and 2025-06"):
            follow_up(served)
        assert not starts_a_run()
        follow_up(served)
    assert [verdict for _, verdict in webhook.verdicts] == [*["exported"] * 2, *["crashed"] * 2]
    store(None)
    assert starts_a_run()
    follow_up(served)
    assert not starts_a_run()
    assert len(webhook.received) == 4


@pytest.mark.slow
def test_a_draft_and_a_report_that_failed_are_told_of_and_made_up(
    served, store, s3, s3_server, webhook, monkeypatch
):
    tables = f'[controls]\napproval = true\n[reports]\npath = "{s3}/r"\n'
    served.configure(SCHEDULE + PATIENT + tables + webhook.table).month(SOUND, JUNE)

    def approve():
        asked = webhook.received[-1]
        assert asked["report"].removeprefix(f"{s3}/") in s3_server.objects(s3)
        with monkeypatch.context() as patch:
            patch.setenv("TIEOUT_USER", "controller")
            tieout.open(served.root).approve(JUNE, asked["id"])
        store(DENIED)

    at_each_pause(monkeypatch, lambda: None, lambda: store(None), approve)
    store(DENIED)
    with pytest.raises(Refused, match="stands posted, and its report could not be written"):
        run_schedule(str(served.root), RUN)
    assert [
        (each["verdict"], "report could not be written" in each["text"])
        for each in webhook.received
    ] == [("awaiting_approval", True), ("awaiting_approval", False), ("posted", True)]

    starts_a_run = watcher(served)
    assert [starts_a_run(), starts_a_run()] == [True, True]
    store(None)
    follow_up(served)
    assert not starts_a_run()
    pages = [key for key in s3_server.objects(s3) if key.endswith(".html")]
    assert pages == [f"r/{JUNE}/report.html", "r/index.html"]
    assert posted(served) == [("approve", JUNE), ("close", JUNE)]


def test_prefect_keeps_no_error_on_disk(books, monkeypatch):
    folder = get_current_settings().results.local_storage_path
    before = set(folder.glob("*"))
    (books.month(SOUND).root / "reports").write_text("in the way")
    with pytest.raises(ReportFailed):
        close_flow(str(books.root), "2026-11")

    monkeypatch.setattr("tieout.close.run.gather", lambda *_: b"1,234.56 \xff".decode())
    with pytest.raises(UnicodeDecodeError):
        close_flow(str(books.root), "2026-11")
    assert set(folder.glob("*")) == before
