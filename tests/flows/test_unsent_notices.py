"""A notice that did not get through is sent again at each check, and no other is."""

from contextlib import suppress

import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock

import tieout
from tests.flows.conftest import (
    BROKEN,
    JUNE,
    MAY,
    PATIENT,
    RUN,
    SCHEDULE,
    SOUND,
    follow_up,
    posted,
    watcher,
)
from tieout_flows.close import close_flow
from tieout_flows.notify import notices, unsent
from tieout_flows.notify.approvals import request_approval_from_command
from tieout_flows.runtime.prefect_home import PrefectHome
from tieout_flows.schedule import exports
from tieout_flows.scheduled import run_schedule

pytestmark = pytest.mark.usefixtures("prefect_server")

APPROVAL = "[controls]\napproval = true\n"


@pytest.fixture(autouse=True)
def no_delays(monkeypatch):
    monkeypatch.setattr("tieout_flows.notify.channels._DELAYS_SECONDS", (0, 0))


@pytest.mark.parametrize(
    ("verdict", "pools", "tables"),
    [
        ("posted", SOUND, ""),
        ("refused", BROKEN, ""),
        ("awaiting_approval", SOUND, APPROVAL),
        ("inputs_missing", None, ""),
    ],
)
def test_between_runs_a_notice_is_tried_at_each_check_until_it_gets_through(
    served, webhook, verdict, pools, tables
):
    served.configure(SCHEDULE + tables + webhook.table)
    served.month(pools or SOUND, JUNE if pools else MAY)
    webhook.statuses = [503] * 5
    with suppress(tieout.Refused):
        run_schedule(str(served.root), RUN)
    assert len(webhook.received) == 3

    starts_a_run, tries = watcher(served), []
    for _ in range(4):
        assert not starts_a_run()
        tries.append(len(webhook.received))
    follow_up(served)
    assert (tries, webhook.verdicts) == ([4, 5, 6, 6], [(JUNE, verdict)] * 6)
    first, last = webhook.received[0], webhook.received[-1]
    assert last["text"].startswith(f"{first['text']}\nThis notice is from ")
    assert last | {"text": ""} == first | {"text": ""}


def test_a_waiting_run_asks_again_at_each_check(served, webhook, monkeypatch):
    served.configure(SCHEDULE + PATIENT + APPROVAL + webhook.table).month(SOUND, JUNE)
    webhook.statuses, tries = [503] * 4, []

    def pause(_):
        tries.append(len(webhook.received))
        if len(tries) == 4:
            with monkeypatch.context() as patch:
                patch.setenv("TIEOUT_USER", "controller")
                tieout.open(served.root).approve(JUNE, webhook.received[-1]["id"])

    monkeypatch.setattr("tieout_flows.scheduled._pause", pause)
    run_schedule(str(served.root), RUN)
    assert tries == [3, 4, 5, 5]
    assert webhook.verdicts[4:] == [(JUNE, "awaiting_approval"), (JUNE, "posted")]


def test_a_follow_up_sends_what_a_person_and_an_export_left_unsent_in_order(served, webhook):
    served.configure(SCHEDULE + 'export = [{ to = "csv" }]\n' + webhook.table).month(SOUND, JUNE)
    exports.earlier_postings(served.project, RUN)
    webhook.statuses = [403] * 3
    close_flow(str(served.root), JUNE)
    follow_up(served)
    kept = (served.root / "ledger" / "schedule-notices.json").read_text()
    assert (len(unsent.queued(served.project)), webhook.SECRET in kept) == (2, False)
    webhook.received.clear()
    for _ in range(2):
        follow_up(served)
    assert webhook.verdicts == [(JUNE, "posted"), (JUNE, "exported")]
    assert posted(served) == [("close", JUNE), ("export", JUNE)]


def test_only_the_channel_that_missed_a_notice_gets_it_again(served, webhook):
    served.configure(f'{SCHEDULE}{webhook.table}block = "custom-webhook/late"')
    notices.send(served.root, notices.Notice(JUNE, "posted", "It was posted."))
    notices.send_unsent(served.project)
    CustomWebhookNotificationBlock(
        name="late", url=webhook.address, json_data={"subject": "{{subject}}"}
    ).save("late", overwrite=True)
    for _ in range(2):
        notices.send_unsent(served.project)
    assert [each.get("subject") for each in webhook.received] == [
        None,
        f"Tieout, project: {JUNE} posted",
    ]


def test_a_reminder_replaces_its_notice_and_one_that_is_no_longer_wanted_is_dropped(
    served, webhook
):
    webhook.statuses = [403] * 3
    for verdict in ("inputs_missing", "changed", "inputs_missing"):
        notices.send(served.root, notices.Notice(JUNE, verdict, f"It is {verdict}."))
    served.configure(f'{SCHEDULE}{webhook.table}on = ["inputs_missing"]')
    notices.send_unsent(served.project)
    assert (webhook.verdicts[3:], unsent.queued(served.project)) == ([(JUNE, "inputs_missing")], [])


def test_a_notice_that_cannot_be_kept_is_still_tried_at_the_runs_next_check(
    served, webhook, monkeypatch
):
    served.configure(SCHEDULE + PATIENT + webhook.table).month(SOUND, MAY).close(MAY)
    served.month({"IT": (101, SOUND["IT"][1])}, MAY)
    (served.root / "ledger" / "schedule-notices.json").mkdir()
    webhook.statuses = [403]
    events = [lambda: None, lambda: served.month(SOUND, JUNE)]
    monkeypatch.setattr("tieout_flows.scheduled._pause", lambda _: events.pop(0)())
    run_schedule(str(served.root), RUN)
    assert [period for period, _ in webhook.verdicts] == [MAY, MAY, JUNE]


@pytest.mark.parametrize("schedule", ["", SCHEDULE])
def test_a_command_that_is_run_again_asks_again_if_its_request_was_lost(
    books, webhook, monkeypatch, schedule
):
    monkeypatch.setattr(PrefectHome, "enter", lambda _: None)
    project = books.configure(schedule + APPROVAL + webhook.table).project
    webhook.statuses = [403]
    for _ in range(3):
        request_approval_from_command(project, JUNE, "aaaa", "The reversal awaits approval.")
    assert (len(webhook.received), unsent.queued(project)) == (2, [])
