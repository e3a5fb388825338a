"""`[schedule] after` runs once a period is whole, and again when its postings change."""

import shutil

import pandas as pd
import pytest

import tieout
from tests.flows.conftest import JUNE, MAY, RUN, SCHEDULE, SOUND, follow_up, posted, watcher
from tieout_flows.runtime.engine import Unfinished
from tieout_flows.scheduled import run_schedule

pytestmark = pytest.mark.usefixtures("prefect_server")

AFTER = 'after = ["quality", "statement", "tables", "verify"]\n'
BOTH = SOUND | {"HR": (5, {"A": 5})}
SHARED = {"quality.html", "tables"}


@pytest.fixture
def after(served, webhook):
    return served.configure(SCHEDULE + AFTER + webhook.table, "year_starts = 4")


def taken(books):
    """Removes what the steps have written, and gives its names."""
    reports = books.root / "reports"
    found = [*reports.glob("quality.html"), *reports.glob("tables"), *reports.glob("statements/*")]
    for path in found:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return {path.name for path in found}


def test_each_runs_once_for_a_whole_period_and_again_after_it_changes(after, webhook, capsys):
    after.month(SOUND, MAY).close(MAY)
    run_schedule(str(after.month(SOUND, JUNE).root), RUN)
    said = capsys.readouterr().err
    assert said.count(f"The quality report of 2025-04 to {JUNE}") == 1
    assert said.count(f"Head: {after.entries[-1].hash}") == 1
    journal = pd.read_parquet(after.root / "reports" / "tables" / "journal.parquet")
    assert set(journal["period"]) == {MAY, JUNE}
    assert taken(after) == {MAY, JUNE, *SHARED}

    starts_a_run = watcher(after)
    assert not starts_a_run()
    run_schedule(str(after.root), RUN)
    follow_up(after)
    assert (taken(after), "Head:" in capsys.readouterr().err) == (set(), False)

    opened = tieout.open(after.month({"IT": (101, SOUND["IT"][1])}, MAY).root)
    opened.close(MAY, restate=True, reason="late invoice")
    opened.lock(MAY)
    assert starts_a_run()
    follow_up(after)
    assert f"The quality report of 2025-04 to {JUNE}" in capsys.readouterr().err
    assert (taken(after), starts_a_run()) == ({MAY, *SHARED}, False)

    opened.reverse(JUNE, reason="wrong model")
    follow_up(after)
    journal = pd.read_parquet(after.root / "reports" / "tables" / "journal.parquet")
    assert (set(journal["period"]), taken(after)) == ({MAY}, SHARED)
    assert webhook.verdicts == [(JUNE, "posted")]


def test_none_runs_while_a_pool_is_outstanding(after):
    after.month(BOTH, JUNE).close(JUNE, excepted=("HR",))
    follow_up(after)
    assert taken(after) == set()
    after.close(JUNE)
    follow_up(after)
    assert taken(after) == {JUNE, *SHARED}


def test_a_failed_step_is_told_once_holds_up_nothing_and_is_tried_at_every_check(after, webhook):
    (after.month(SOUND, JUNE).root / "reports").mkdir()
    obstacle = after.root / "reports" / "statements"
    obstacle.write_text("in the way")
    runs = [lambda: run_schedule(str(after.root), RUN), lambda: follow_up(after)] * 2
    for run in runs:
        with pytest.raises(Unfinished, match="the step `statement` after it failed"):
            run()
    assert (posted(after), taken(after)) == ([("close", JUNE)], SHARED)

    starts_a_run = watcher(after)
    assert [starts_a_run(), starts_a_run()] == [True, True]
    obstacle.unlink()
    follow_up(after)
    assert (taken(after), starts_a_run()) == ({JUNE}, False)
    assert webhook.verdicts == [(JUNE, "posted"), (JUNE, "step_failed")]


def test_damage_is_told_once_and_fails_each_run_until_it_is_mended(served, webhook):
    served.configure(SCHEDULE + 'after = ["verify"]\n' + webhook.table)
    served.month(SOUND, "2025-01").close("2025-01")
    tieout.open(served.root).lock("2025-01")
    file = next(served.root.glob("ledger/**/*journal*.parquet"))
    sound = file.read_bytes()
    file.unlink()
    served.month(SOUND, JUNE)
    for run in (lambda: run_schedule(str(served.root), RUN), lambda: follow_up(served)):
        with pytest.raises(Unfinished, match="The ledger is NOT intact"):
            run()
    assert [verdict[:6] for _, verdict in webhook.verdicts] == ["posted", "step_f"]
    assert file.name in webhook.received[1]["text"]
    file.write_bytes(sound)
    follow_up(served)
    assert (posted(served)[-1], len(webhook.received)) == (("close", JUNE), 2)


def test_the_tables_go_among_the_reports_in_a_store(served, s3, s3_server):
    reports = f'[reports]\npath = "{s3}/pages/?region=us-east-1"'
    served.configure(f'{SCHEDULE}after = ["tables"]\n{reports}').month(SOUND, JUNE)
    run_schedule(str(served.root), RUN)
    assert "pages/tables/journal.parquet" in s3_server.objects(s3)


def test_an_unknown_step_is_wrong_usage(books):
    result = books.configure(f'{SCHEDULE}after = ["statements"]').run("serve")
    assert (result.exit_code, "schedule.after" in result.stderr) == (2, True)
    assert "statement" in result.stderr.replace("statements", "")
