"""Approval in the flows: the notice, the states, and the schedule's wait."""

import pytest
from prefect import flow
from prefect.client.orchestration import get_client
from prefect.runtime import flow_run

import tieout
from tests.flows.conftest import (
    JUNE,
    PATIENT,
    RUN,
    SCHEDULE,
    SOUND,
    follow_up,
    posted,
    runs_of,
)
from tieout_flows.close import close_flow
from tieout_flows.notify.approvals import request_approval_from_command
from tieout_flows.runtime.prefect_home import PrefectHome
from tieout_flows.scheduled import run_schedule

APPROVAL = "[controls]\napproval = true\n"
EXPORT = 'export = [{ to = "csv", out = "outbox" }]\n'
MORE = {"IT": (101, SOUND["IT"][1])}


@pytest.fixture
def approve(books, monkeypatch):
    def approving(notice):
        with monkeypatch.context() as patch:
            patch.setenv("TIEOUT_USER", "controller")
            tieout.open(books.root).approve(notice["period"], notice["id"])

    monkeypatch.setenv("TIEOUT_USER", "schedule")
    return approving


def test_a_backfill_counts_what_awaits_approval_and_each_id_is_asked_for_once(
    books, webhook, approve, prefect_server
):
    books.configure(APPROVAL + webhook.table).month(SOUND, "2026-01").month(SOUND, "2026-02")
    result = books.run("backfill", "2026-01", "2026-02")
    assert (result.exit_code, "2 awaiting approval" in result.stdout) == (1, True)
    assert [run.state_name for run in runs_of(books)] == ["AwaitingApproval"] * 3
    with pytest.raises(tieout.AwaitingApproval):
        close_flow(str(books.root), "2026-01")
    first, second = webhook.received
    assert {first["verdict"], second["verdict"]} == {"awaiting_approval"}
    assert f"tieout approve 2026-01 {first['id']}" in first["text"]

    approve(first)
    assert close_flow(str(books.root), "2026-01").id == first["id"]
    assert webhook.verdicts[2:] == [("2026-01", "posted")]


@pytest.mark.slow
def test_a_run_waits_for_inputs_then_for_approval_anew_after_a_change_and_then_exports(
    served, webhook, approve, prefect_server, monkeypatch
):
    served.configure(SCHEDULE + PATIENT + EXPORT + APPROVAL + webhook.table)

    def approve_and_change():
        approve(webhook.received[-1])
        served.month(MORE, JUNE)

    events = iter(
        [
            lambda: served.month(SOUND, JUNE),
            lambda: None,
            approve_and_change,
            lambda: approve(webhook.received[-1]),
        ]
    )
    states = []

    def pause(seconds):
        with get_client(sync_client=True) as client:
            states.append(client.read_flow_run(flow_run.id).state_name)
        next(events)()

    monkeypatch.setattr("tieout_flows.scheduled._pause", pause)
    flow(lambda: run_schedule(str(served.root), RUN), name="waiting")()

    assert states == ["AwaitingInputs", *["AwaitingApproval"] * 3]
    stale, asked, done = webhook.received
    assert [kind for kind, _ in posted(served)] == ["approve", "approve", "close", "export"]
    assert stale["id"] != asked["id"] == done["id"]
    assert done["files"] == [str(path) for path in (served.root / "outbox").glob("[!.]*")]


@pytest.mark.slow
def test_a_follow_up_asks_again_if_the_request_was_lost_and_posts_once_it_is_approved(
    served, webhook, approve, prefect_server
):
    served.configure(SCHEDULE + APPROVAL + webhook.table).month(SOUND, JUNE)
    webhook.statuses = [403]
    with pytest.raises(tieout.AwaitingApproval):
        run_schedule(str(served.root), RUN)
    for _ in range(2):
        follow_up(served)
    assert webhook.verdicts == [(JUNE, "awaiting_approval")] * 2
    approve(webhook.received[-1])
    follow_up(served)
    assert posted(served) == [("approve", JUNE), ("close", JUNE)]


def test_a_command_asks_through_a_webhook_with_no_server(books, webhook, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", webhook.address + "/api")
    monkeypatch.setattr(PrefectHome, "enter", lambda _: None)
    project = books.configure(APPROVAL + webhook.table).project
    for id in ("aaaa", "aaaa", "bbbb"):
        request_approval_from_command(project, JUNE, id, "The reversal awaits approval.")
    assert [(each["id"], each["run"]) for each in webhook.received] == [
        ("aaaa", None),
        ("bbbb", None),
    ]
    assert len(webhook.calls) == 2
