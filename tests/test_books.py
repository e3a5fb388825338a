"""`tieout.open`, and frames of other libraries."""

import inspect
import pickle
import subprocess
import sys

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import typer

import tieout
from tests.support.projects import ACCOUNTS, FIVE_UNITS, PERIOD, outcomes
from tieout_flows.cli import app

IT = {"IT": (4812600, FIVE_UNITS)}
FRAMES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "stream": lambda frame: pa.Table.from_pandas(frame).to_reader(2),
    "duckdb": lambda frame: duckdb.from_df(frame),
}
LINES = pd.DataFrame({"pool": "IT", "unit": list(FIVE_UNITS), "amount": FIVE_UNITS.values()})
TOTALS = pd.DataFrame({"pool": ["IT"], "total": [4812600]})


@pytest.mark.parametrize("kind", FRAMES)
def test_any_frame_gives_the_lines_and_id_of_its_file(books, kind):
    opened, frame = tieout.open(books.month(IT).root), FRAMES[kind]
    from_files = opened.preview(PERIOD)
    books.month({"IT": (1, {"other": 1})})
    result = opened.close(PERIOD, allocations=frame(LINES), pools=frame(TOTALS))
    assert (result.status, result.id) == ("posted", from_files.id)
    pd.testing.assert_frame_equal(result.lines, from_files.lines)
    alone = tieout.reconcile(frame(LINES), frame(TOTALS), currency="USD")
    pd.testing.assert_frame_equal(alone, result.lines[alone.columns])
    assert [each.result for each in opened.verify().reperformed] == ["same"]


def test_a_project_may_name_no_file_at_all(books):
    (books.root / "tieout.toml").write_text(f'currency = "USD"\n{ACCOUNTS}')
    opened = tieout.open(books.root / "tieout.toml")
    assert opened.close(PERIOD, allocations=LINES, pools=TOTALS).status == "posted"
    assert opened.explain(PERIOD, "IT", "BU-3").source.row == 3
    assert opened.show(PERIOD).lines["posted_minor"].sum() == 481260000


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({"alocations": LINES}, "allocations"),
        ({"allocations": pl.from_pandas(LINES).lazy()}, "Collect a lazy frame"),
        ({"allocations": "model.parquet"}, "is a str"),
        ({"allocations": LINES["amount"]}, "is a Series"),
        ({"allocations": pl.Series([1])}, "no table that Arrow can read"),
        ({"drivers": LINES}, "drivers by name"),
        ({"book_in": pd.Period("2026-12")}, "is not a period"),
    ],
)
def test_what_is_no_input_or_no_frame_is_a_slip(books, given, told):
    with pytest.raises(tieout.UsageError, match=told):
        tieout.open(books.month(IT).root).close(PERIOD, **given)
    assert not books.entries


def test_a_refusal_carries_its_result_but_not_into_a_pickle(books):
    opened = tieout.open(books.month({"IT": (100, {"a": 200})}).root)
    with pytest.raises(tieout.Refused, match="had to move") as raised:
        opened.close(PERIOD)
    result = raised.value.result
    assert (result.status, result.id, len(result.lines)) == ("refused", None, 0)
    assert result.problems == raised.value.problems == opened.preview(PERIOD).problems
    assert "failed" in outcomes(result.checks).values()
    assert "had to move" in result.report.read_text()
    assert pickle.loads(pickle.dumps(raised.value)).result is None


def test_an_open_project_follows_its_files_and_its_settings(books):
    opened = tieout.open(books.month({"IT": (100, {"a": 100})}).root)
    opened.close(PERIOD)
    books.month({"IT": (101, {"a": 100})}).configure(accounts=ACCOUNTS.replace("6900", "6800"))
    lines = opened.close(PERIOD, restate=True, reason="late invoice").lines
    assert lines.loc[0, ["account", "posted_minor"]].tolist() == ["6800", 10100]


def test_a_month_goes_through_every_verb(books):
    books.month(IT, "2026-10").month({"IT": (1, {"a": 5})}, "2026-12")
    opened = tieout.open(books.month(IT).root)
    months = opened.backfill("2026-10", "2026-12")
    assert [each.status for each in months] == ["posted", "posted", "refused"]
    assert opened.stack(PERIOD).holdings["default"].site == "project"
    assert set(opened.compare(PERIOD, stack="default").rows["miss_minor"]) == {0}
    assert opened.report(PERIOD).workbook.exists()
    assert len(opened.export(PERIOD, "csv").new.files) == 1
    assert opened.export(PERIOD, "csv").new is None
    assert opened.lock(PERIOD).through == PERIOD
    with pytest.raises(tieout.Refused, match="locked"):
        opened.reverse(PERIOD, reason="wrong")
    opened.unlock(PERIOD, reason="wrong")
    reversal = opened.reverse(PERIOD, reason="wrong")
    assert [each.state for each in opened.show()] == ["posted", "reversed"]
    assert opened.show(PERIOD, history=True)[-1] == reversal
    assert opened.explain(ref=reversal.reference(1)).line["posted_minor"] < 0
    assert opened.claim(reason="moved") is None
    assert opened.verify().intact


def test_every_command_on_a_project_is_a_method_with_its_options():
    only_commands = {"project", "format", "debug", "workers", "dask"}
    for name, command in typer.main.get_command(app).commands.items():
        if name not in ("init", "serve", "calendar", "schema"):
            taken = inspect.signature(getattr(tieout.Books, name)).parameters
            assert {each.name for each in command.params} - only_commands <= set(taken), name


@pytest.mark.slow
def test_a_close_needs_no_prefect_and_sends_no_telemetry(books):
    program = (
        "import os, sys, tieout; os.environ.pop('GX_ANALYTICS_ENABLED');"
        "print(tieout.open(sys.argv[1]).close('2026-11').status, 'prefect' in sys.modules);"
        "print(os.environ['GX_ANALYTICS_ENABLED'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, books.month(IT).root])
    assert printed.split() == [b"posted", b"False", b"false"]


def test_open_books_name_their_project_to_read_journal(books):
    opened = tieout.open(books.month(IT).root)
    posted = opened.close(PERIOD)
    assert set(tieout.read_journal(opened)["posting"]) == {posted.id}
