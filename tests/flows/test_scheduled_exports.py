"""The schedule sends each posting on, once."""

import pytest

import tieout
from tests.flows.conftest import JUNE, LATER, MAY, RUN, SCHEDULE, SOUND, follow_up, posted, watcher
from tieout.export.batching import ExportRequest
from tieout.export.period import record_export
from tieout_flows.schedule import exports
from tieout_flows.scheduled import run_schedule
from tieout_transforms.problems import Refused

EXPORT = 'export = [{ to = "csv", out = "${OUTBOX}/gl" }]\n'


@pytest.fixture
def outbox(served, webhook, monkeypatch):
    served.configure(SCHEDULE + EXPORT + webhook.table)
    monkeypatch.setenv("OUTBOX", "outbox")
    return served.root / "outbox" / "gl"


def files(outbox):
    return sorted(str(path) for path in outbox.glob("*.csv"))


def test_each_new_posting_goes_once_whoever_made_it_and_earlier_months_stay(
    served, outbox, webhook, prefect_server
):
    served.month(SOUND, MAY).close(MAY)
    served.month(SOUND, JUNE)
    for _ in range(2):
        run_schedule(str(served.root), RUN)
    assert posted(served)[1:] == [("close", JUNE), ("export", JUNE)]
    (notice,) = webhook.received
    assert (notice["verdict"], notice["files"]) == ("posted", files(outbox))
    assert notice["files"][0] in notice["text"]

    tieout.open(served.root).reverse(JUNE, reason="wrong model", book_in="2025-07")
    for _ in range(2):
        follow_up(served)
    assert webhook.verdicts[1:] == [("2025-07", "exported")]
    assert len(files(outbox)) == 2


@pytest.mark.parametrize(("by_hand", "owed"), [(False, [JUNE]), (True, [])])
def test_at_first_it_takes_only_the_month_being_closed_and_only_if_that_went_nowhere(
    served, outbox, by_hand, owed
):
    for period in (MAY, JUNE):
        served.month(SOUND, period).close(period)
    if by_hand:
        tieout.open(served.root).export(JUNE, "parquet")
    assert [period for period, _ in exports.exports_due(served.project, LATER)] == owed


def test_a_failed_export_is_told_once_tried_at_every_check_and_made_up(
    served, outbox, webhook, prefect_server, caplog
):
    served.month(SOUND, JUNE)
    outbox.parent.write_text("in the way")
    for run in (lambda: run_schedule(str(served.root), RUN), lambda: follow_up(served)):
        with pytest.raises(Refused, match="stands posted, and its export to csv failed"):
            run()
    assert webhook.verdicts == [(JUNE, "posted"), (JUNE, "export_failed")]
    assert "Its export to csv failed, and will be tried again" in webhook.received[0]["text"]
    assert "Its export to csv failed" in caplog.text
    assert "Traceback" not in caplog.text

    starts_a_run = watcher(served)
    assert [starts_a_run(), starts_a_run()] == [True, True]
    outbox.parent.unlink()
    follow_up(served)
    assert not starts_a_run()
    assert posted(served) == [("close", JUNE), ("export", JUNE)]
    assert [(n["verdict"], n["files"]) for n in webhook.received[2:]] == [
        ("exported", files(outbox))
    ]


def test_an_export_that_was_recorded_and_then_stopped_is_delivered(served, outbox, webhook):
    served.month(SOUND, JUNE).close(JUNE)
    order = ExportRequest(JUNE, "csv", outbox)
    record_export(served.project, order)
    assert files(outbox) == []
    follow_up(served)
    assert posted(served) == [("close", JUNE), ("export", JUNE)]
    assert [notice["files"] for notice in webhook.received] == [files(outbox)] != [[]]


@pytest.mark.parametrize(
    ("export", "told"),
    [
        ('{ to = "netsweet" }', "did you mean 'netsuite'"),
        ('{ to = "csv", out = "a" }, { to = "csv", out = "b" }', "only once"),
        ('{ to = "csv", out = "${NOT_SET_ANYWHERE}" }', "NOT_SET_ANYWHERE"),
    ],
)
def test_a_slip_in_an_export_is_told_before_anything_is_served(books, export, told):
    result = books.configure(f"{SCHEDULE}export = [{export}]").run("serve")
    assert (result.exit_code, told in result.stderr) == (2, True)


def test_an_export_by_hand_goes_where_the_schedules_do_and_a_repeat_does_not(served, outbox):
    served.month(SOUND, JUNE).close(JUNE)
    opened = tieout.open(served.root)
    assert opened.export(JUNE, "csv").new.folder == outbox
    again = opened.export(JUNE, "csv", again=True, reason="For the auditor")
    assert again.new.folder == served.root / "exports"
