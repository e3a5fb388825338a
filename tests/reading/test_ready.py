"""With `ready`, an input's files have not arrived until their marker has."""

from datetime import UTC, datetime

import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from tests.reading.test_queries import SCHEDULE, posted, project
from tests.reading.test_stores import put, upload  # noqa: F401
from tests.support.saved_files import NOVEMBER, clean, save
from tieout.close.adjustment_periods import shares_period_for
from tieout.project.input_options import InputOptions
from tieout.reading.readers import stored_reader
from tieout.reading.spec import Conventions
from tieout_flows.cli import app
from tieout_flows.schedule.agenda import Agenda

ROWS = f"period,pool,unit,amount\n{NOVEMBER},IT,a,5\n"


def reader(path, ready, root):
    options = InputOptions(path=path, ready=ready)
    return stored_reader("allocations", [options], Conventions(["unit"], "USD"), root)


def codes(outcome):
    return [each.code for each in outcome.problems]


@pytest.mark.parametrize("where", ["disk", pytest.param("store", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("path", "ready", "file", "marker", "elsewhere"),
    [
        ("e/{period}/*.csv", "_SUCCESS", "e/2026-11/a.csv", "e/2026-11", "e/2026-10"),
        ("e/{period}", "done.csv", "e/2026-11/x/a.csv", "e/2026-11", "e"),
        ("e/{year}/{month}/a.csv", "_SUCCESS", "e/2026/11/a.csv", "e/2026/11", "e/2026"),
        ("e/{period}/**/*.csv", "done.csv", "e/2026-11/x/a.csv", "e/2026-11", "e/2026-10"),
        ("e/*/{period}/*.csv", "_SUCCESS", "e/uk/2026-11/a.csv", "e/uk/2026-11", "e/uk"),
        ("e/{period}.*", "{period}.csv", "e/2026-11.tsv", "e", "."),
        ("e", "_SUCCESS", "e/period=2026-11/a.csv", "e", "e/period=2026-11"),
        ("e [1]/*.csv", ".done", "e [1]/a.csv", "e [1]", "."),
        ("*.csv", "_SUCCESS", "a.csv", ".", "e"),
    ],
)
def test_files_wait_for_the_marker_of_their_own_folder(
    request, tmp_path, where, path, ready, file, marker, elsewhere
):
    top = f"{request.getfixturevalue('s3')}/" if where == "store" else ""
    found, name = reader(top + path, ready, tmp_path), ready.format(period=NOVEMBER)

    def write(key, content):
        save(tmp_path / key, content)
        if top:
            upload(tmp_path, request.getfixturevalue("put"))

    write(file, ROWS)
    write(f"{elsewhere}/{name}", "")
    table = found.read([NOVEMBER])
    assert (codes(table), len(table.rows), found.periods()) == (["file_missing"], 0, [])
    assert name in found.missing(NOVEMBER)
    write(f"{marker}/{name}", ROWS.replace(",a,", ",marker,"))
    assert clean(found.read([NOVEMBER]), "unit") == ["a"]
    assert (found.missing(NOVEMBER), found.periods()) == (None, [NOVEMBER])


def test_each_folder_that_the_path_names_needs_its_marker(tmp_path):
    found = reader("*/{period}/*.csv", "_SUCCESS", tmp_path)
    for name in ("uk/2026-11/a.csv", "uk/2026-11/_SUCCESS", "_staging/2026-11/a.csv"):
        save(tmp_path / name, ROWS)
    (tmp_path / "us/2026-11").mkdir(parents=True)
    assert codes(found.read([NOVEMBER])) == ["file_missing"]
    save(tmp_path / "us/2026-11/_SUCCESS", "")
    assert clean(found.read([NOVEMBER]), "unit") == ["a"]


@pytest.mark.slow
def test_a_job_that_starts_again_during_a_reading_is_noticed(tmp_path, s3, s3_server, put):  # noqa: F811
    for name in ("a.csv", "b.csv", "_SUCCESS"):
        put(f"e/{name}", ROWS.replace(",a,", f",{name},"))

    def start_again(request):
        if request.path.endswith("/b.csv"):
            s3_server.client.delete_object(Bucket=s3[5:], Key="e/_SUCCESS")

    s3_server.before = start_again
    assert codes(reader(f"{s3}/e", "_SUCCESS", tmp_path).read([NOVEMBER])) == ["file_unfinished"]


@pytest.mark.parametrize("others", ["{}", '["hr.csv", {}]'])
def test_a_close_is_refused_and_the_schedule_waits(books, others):
    entry = others.format('{ path = "erp/{period}/*.csv", ready = "_SUCCESS" }')
    project(books, SCHEDULE, allocations=entry, pools='"pools.csv"')
    with_hr = "hr" in others
    save(books.root / "erp/2026-11/a.csv", ROWS)
    save(books.root / "hr.csv", ROWS.replace("IT", "HR"))
    totals = f"period,pool,total\n{NOVEMBER},IT,5\n" + f"{NOVEMBER},HR,5\n" * with_hr
    save(books.root / "pools.csv", totals)
    now = datetime(2026, 12, 3, 7, tzinfo=UTC)
    agenda = Agenda(books.project, now, now)

    def step():
        return "\n".join(str(each.action) for each in agenda.steps(NOVEMBER))

    assert "file_missing" in codes(books.close())
    assert "erp/2026-11/_SUCCESS" in step()
    assert not step().startswith("Request(")
    save(books.root / "erp/2026-11/_SUCCESS", "")
    assert step().startswith("Request(")
    assert posted(books.close()) == [500] * (1 + with_hr)


def test_a_driver_that_is_still_arriving_is_not_replaced_by_the_month_before(books):
    driver = '[drivers]\nheads = { path = "heads/{period}", ready = "_SUCCESS" }'
    stack = '[stacks.default]\ndriver = "heads"'
    project(books, f"{stack}\n{driver}", allocations=None, pools='"pools.csv"')
    save(books.root / "pools.csv", f"period,pool,total\n{NOVEMBER},IT,10\n")
    save(books.root / "heads/2026-10/a.csv", "unit,value\na,1\nb,1\n")
    save(books.root / "heads/2026-10/_SUCCESS", "")
    save(books.root / "heads/2026-11/a.csv", "unit,value\na,3\nb,2\n")
    assert "file_missing" in codes(books.close())
    save(books.root / "heads/2026-11/_SUCCESS", "")
    assert posted(books.close()) == [600, 400]


def test_an_adjustment_period_does_not_borrow_shares_while_its_own_are_arriving(books):
    words = ["calendar", "2026", "2026", "--pattern", "4-5-4", "--year-ends", "12", "--adjustment"]
    save(books.root / "calendar.csv", CliRunner().invoke(app, words).stdout)
    lines = '{ path = "e/{period}", ready = "_SUCCESS" }'
    project(books, allocations=lines, pools='"pools.csv"', calendar='"calendar.csv"')
    save(books.root / "e/2026-P12/a.csv", "pool,unit,amount\nIT,a,5\n")
    save(books.root / "e/2026-P12/_SUCCESS", "")
    assert shares_period_for(books.project, "2026-P13") == "2026-P12"
    save(books.root / "e/2026-P13/a.csv", "pool,unit,amount\nIT,b,5\n")
    assert shares_period_for(books.project, "2026-P13") is None
    assert codes(books.project.readers["allocations"].read(["2026-P13"])) == ["file_unfinished"]


@pytest.mark.parametrize(
    "entry",
    [
        {"path": "e", "ready": ""},
        {"path": "e", "ready": "../_SUCCESS"},
        {"path": "e", "ready": "*.done"},
        {"path": "e", "ready": "{period}.done"},
        {"delta": "e", "ready": "_SUCCESS"},
        {"url": "sqlite:///a.db", "query": "select 1", "ready": "_SUCCESS"},
    ],
)
def test_a_marker_that_could_never_be_found_is_a_faulty_setting(entry):
    with pytest.raises(ValidationError):
        InputOptions(**entry)
