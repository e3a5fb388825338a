import csv
import gc
import json
import weakref

import pytest
from prefect import flow

import tieout
from tests.flows.conftest import BROKEN, SOUND, posted, runs_of
from tieout.close.request import Request
from tieout.ledger.standing import Posted
from tieout.open_project import OpenProject
from tieout_flows.close import tracked_close
from tieout_flows.runtime import worker
from tieout_transforms.problems import UsageError


def statuses(rows):
    return [row["status"] for row in rows]


@pytest.mark.slow
def test_a_backfill_goes_on_past_a_refusal_and_then_does_what_is_left(books, prefect_server):
    books.month(BROKEN, "2026-01").month(SOUND, "2026-02")
    result = books.run("backfill", "2026-01", "2026-02", "--format", "csv")
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert (result.exit_code, statuses(rows)) == (1, ["refused", "posted"])
    assert "Pool IT" in rows[0]["note"]
    assert [(run.name, run.state_name) for run in runs_of(books)] == [
        ("project backfill 2026-01 to 2026-02", "Refused"),
        ("project close 2026-01", "Refused"),
        ("project close 2026-02", "Completed"),
    ]

    result = books.month(SOUND, "2026-01").run("backfill", "2026-01", "2026-02")
    assert result.exit_code == 0
    assert "1 posted, 1 unchanged" in result.stdout
    assert posted(books) == [("close", "2026-02"), ("close", "2026-01")]


@pytest.mark.slow
def test_only_restate_touches_a_reversed_or_a_changed_month(books, prefect_server):
    for period in ("2026-01", "2026-02"):
        books.month(SOUND, period).close(period)
    books.reverse("2026-01", "wrong model")
    books.month({"IT": (101, SOUND["IT"][1])}, "2026-02")
    span = ("backfill", "2026-01", "2026-02")

    left, changed = books.json(*span)
    assert statuses([left, changed]) == ["skipped", "refused"]
    assert "It was reversed" in left["note"]

    again, changed = books.json(*span, "--restate", "--preview")
    assert [(row["booked"], row["reversed"]) for row in (again, changed)] == [(1, 0), (1, 1)]
    assert changed["changed"] == {"IT": ["pool total"]}
    assert "It would move" in changed["note"]
    assert len(books.entries) == 3

    result = books.run(*span, "--restate", "--reason", "audit", "--format", "json")
    assert result.exit_code == 0
    assert [row["id"] for row in json.loads(result.stdout)] == [again["id"], changed["id"]]
    assert [(e.kind, e.reason) for e in books.entries[3:]] == [
        ("close", "audit"),
        ("restate", "audit"),
    ]


@pytest.mark.parametrize("month", [SOUND, BROKEN], ids=["posted", "refused"])
def test_nothing_holds_on_to_a_period_once_it_is_done(books, prefect_server, month):
    opened = tieout.open(books.month(month).root)

    @flow
    def backfill():
        journal = weakref.ref(tracked_close(opened, Request("2026-11")).close.journal)
        gc.collect()
        return journal() is None

    assert backfill()


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("2026-02 2026-01", "Name the earlier period first"),
        ("2026-01 2026-02 --restate", "needs --reason"),
        ("2026-01 2026-02 --workers 2 --dask tcp://127.0.0.1:1", "Give only one"),
        ("2026-01 2026-02 --dask tcp://me:s3cr3t@127.0.0.1:1", "takes no login"),
    ],
)
def test_a_slip_in_the_command_is_wrong_usage(books, words, told):
    result = books.configure().run("backfill", *words.split())
    assert (result.exit_code, told in result.stderr) == (2, True)


def test_a_worker_takes_the_named_file_and_refuses_other_values_of_its_variables(
    books, monkeypatch
):
    usual = books.month(SOUND).root / "tieout.toml"
    prod = usual.with_name("prod.toml")
    prod.write_text(usual.read_text().replace('"pools/', '"${TOTALS}/'))
    monkeypatch.setenv("TOTALS", "pools")
    job = worker.project_fingerprint(OpenProject.load(prod)), Request("2026-11"), Posted()
    assert worker.prepare(str(prod), "first", *job).journal is not None
    monkeypatch.setenv("TOTALS", "elsewhere")
    with pytest.raises(UsageError, match="other values of its variables"):
        worker.prepare(str(prod), "second", *job)
