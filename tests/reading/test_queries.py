"""Inputs that are queries, on SQLite, on DuckDB and on a real PostgreSQL server."""

import re
import sqlite3
import subprocess
import sys
import traceback
import uuid
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import pytest
import sqlalchemy as sql

import tieout
from tests.ledger.conftest import PASSWORD
from tests.support import s3_server as moto
from tests.support.projects import ACCOUNTS, PERIOD, said
from tests.support.saved_files import clean, refusal
from tieout.ledger.databases import CatalogUnavailable, PostgreSQL
from tieout.reading.sources import warehouse
from tieout.reading.sources.column_types import is_cut_to_six_digits, is_float32
from tieout.reading.sources.database_errors import is_denied, is_passing
from tieout_flows.runtime.retries import is_transient
from tieout_flows.schedule.agenda import Agenda

TOTALS = "select pool, total from totals where month = :period"
LINES = "select pool, unit, amount from lines where month = :period"
SCHEDULE = '[schedule]\ncron = "0 6 3 * *"\nwait = "48h"\ntimezone = "UTC"'


class Database:
    def __init__(self, url, is_postgresql):
        self.url, self.is_postgresql = url, is_postgresql
        self.engine = sql.create_engine(
            url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sql.NullPool
        )
        # SQLite would make a float of a long number in a numeric column.
        exact = "numeric" if is_postgresql else "text"
        self.run(f"create table totals (month text, pool text, total {exact})")
        for name in ("lines", "actuals"):
            self.run(f"create table {name} (month text, pool text, unit text, amount {exact})")

    def run(self, statement):
        with self.engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    def add(self, table, *rows):
        self.run(f"insert into {table} values {', '.join(map(repr, rows))}")

    def month(self, period=PERIOD, total="100.00"):
        self.add("totals", (period, "IT", total))
        self.add("lines", (period, "IT", "007", "60"), (period, "IT", "b", "40"))


def new_database(server):
    import psycopg

    name = f"w_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True, password=PASSWORD) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server.replace('@', f':{PASSWORD}@')}/{name}"


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database(request, books, monkeypatch):
    if request.param == "sqlite":
        monkeypatch.setenv("WAREHOUSE", "sqlite:///ware house#1.db")
        return Database(f"sqlite:///{books.root}/ware house#1.db", False)
    monkeypatch.setenv("WAREHOUSE", url := new_database(request.getfixturevalue("postgres")))
    return Database(url, True)


on_postgresql = pytest.mark.parametrize(
    "database", [pytest.param("postgresql", marks=pytest.mark.slow)], indirect=True
)


def query(text, more="", url="${WAREHOUSE}"):
    return f'{{ url = "{url}", query = """{text} """{more and ", "}{more} }}'


def project(books, tables="", top="", **inputs):
    inputs = {"allocations": query(LINES), "pools": query(TOTALS)} | inputs
    entries = "\n".join(f"{name} = {entry}" for name, entry in inputs.items() if entry)
    text = f'currency = "USD"\n{top}\n[inputs]\n{entries}\n{ACCOUNTS}\n{tables}'
    (books.root / "tieout.toml").write_text(text)
    return books


def totals(books, text, more=""):
    return project(books, pools=query(text, more)).project.readers["pools"].read([PERIOD])


def posted(result):
    assert result.status == "posted", said(result.problems)
    return result.lines.query("kind == 'allocation'")["posted_minor"].tolist()


def test_a_close_keeps_every_cent_and_the_query_and_its_rows(books, database):
    database.month("2026-10")
    database.month(total="900000000000000.07")
    project(books, '[stacks.default]\nsites = [{ site = "shares" }]')
    assert posted(books.close()) == [54000000000000004, 36000000000000003]
    assert books.close().status == "unchanged"
    posting = books.project.ledger.posting(books.entries[0])
    ((label, evidence),) = posting.record.files["pools"].items()
    assert label == "the query of pools for 2026-11"
    assert re.fullmatch(rf"\w{{64}} \(of the rows from \w+://.+: {TOTALS}\)", evidence)
    assert clean(posting.inputs().tables["pools"], "total") == [Decimal("900000000000000.07")]
    assert clean(posting.inputs().tables["allocations"], "unit") == ["007", "b"]
    database.run("drop table totals")
    assert books.run("verify").exit_code == 0
    assert TOTALS in tieout.open(books.root).report(PERIOD).page.read_text()


@pytest.mark.parametrize(
    "text",
    [
        "select month as period, pool, total from totals",
        "-- it's :x\nwith t as (select * from totals) "
        "select pool, total from t where month=:period;",
        f"{TOTALS} and pool like 'I%' and ' :a:b' || '::c' = ' ' || substr('x:a:b::c', 2) /* :y */",
        "select pool, total from totals where :period in (month, :period || 'x')",
    ],
)
def test_ordinary_sql_is_run_as_written(books, database, text):
    database.month("2026-10", "1")
    database.month()
    assert clean(totals(books, text), "period", "total") == [(PERIOD, 100)]


@on_postgresql
def test_postgresql_types(books, database):
    text = "select (:period::text || '-30')::date as period, 70 as pool, {} as total"
    assert clean(totals(books, text.format("1234.5::money")), "pool", "total") == [("70", 1234.5)]
    assert "_float32_total" in totals(books, text.format("1234567.89::real")).rows
    database.month()
    for figure in ("'NaN'::numeric", "'Infinity'::numeric", "null", "1234567.89::real"):
        project(books, pools=query(f"select 'IT' as pool, {figure} as total where :period > ''"))
        assert books.preview().status == "refused"


@pytest.mark.parametrize(
    ("text", "more", "words"),
    [
        ("select pool, total from totals", "", "A query for one period at a time needs :period"),
        (TOTALS.replace("total from", "total, total from"), "", "could each be total"),
        (TOTALS.replace("total from", "total, 'JPY' as ccy from"), "", "looks like currency"),
        (
            "select month as period, pool, total from totals where month <= :period",
            "",
            "period is 2026-10, but the query is for 2026-11",
        ),
        (TOTALS.replace("= :", "<= :"), "max_rows = 1", "gives more than 1 rows"),
    ],
)
def test_rows_are_checked(books, database, text, more, words):
    database.month("2026-10")
    database.month()
    assert words in refusal(totals(books, text, more))


@pytest.mark.parametrize(
    "text",
    [
        "delete from totals returning pool, total",
        "select 1; commit; delete from totals; commit",
        "with gone as (delete from totals returning *) select * from gone",
        "with t as (select 1) delete from totals returning pool, total",
        "select * into copied from totals",
        "select * from nowhere",
        "select * from totals where month = ':period'",
        "select * from totals where month = :month",
    ],
)
def test_a_query_that_writes_or_is_wrong_is_a_faulty_project_file(books, database, text):
    database.month()
    with pytest.raises(tieout.UsageError):
        totals(books, text)
    assert len(database.run("select * from totals")) == 1


@on_postgresql
def test_a_function_cannot_write_either(books, database):
    database.run("create sequence counter")
    with pytest.raises(tieout.UsageError, match="read-only transaction"):
        totals(books, "select nextval('counter')")


def test_year_to_date_balances(books, database):
    database.add("totals", ("2026-10", "6100", "900.10"), (PERIOD, "6100", "950.15"))
    database.add("totals", (PERIOD, "6110", "49.95"), (PERIOD, "1000", "5"))
    database.add("lines", *((month, "IT", "a", "100") for month in ("2026-10", PERIOD)))
    extract = 'figures = "year_to_date", accounts = { IT = "61*" }, ignore_accounts = "1*"'
    text = "select pool as account, total from totals where month = :period"
    project(books, top="year_starts = 1", pools=query(text, extract))
    assert posted(books.close()) == [10000]
    assert "has no rows for 2026-09" in said(books.preview("2026-10").problems)


@pytest.mark.parametrize("where", ["where month = :period", ""])
def test_history_gives_what_files_give(books, database, where):
    for at, month in enumerate(["2024-06", "2025-11", "2026-01", "2026-02", "2026-09"]):
        database.month(month)
        database.add("actuals", (month, "IT", "007", 61 + at * at), (month, "IT", "b", 38))
    database.month(total="101")
    stack = '[stacks.default]\nsites = [{ site = "project", weights = "history", history = 4 }]'
    text = "select month as period, pool, unit, amount from {} "
    files = {}
    for name, table in (("allocations", "lines"), ("actuals", "actuals")):
        pd.read_sql(text.format(table), database.engine).to_csv(books.root / f"{name}.csv")
        files[name] = f'"{name}.csv"'
    expected = project(books, stack, **files).preview().lines["posted_minor"].tolist()[:2]
    project(books, stack, actuals=query(text.format("actuals") + where))
    assert posted(books.close()) == expected == [6096, 4004]


def test_a_driver_applies_until_it_has_later_rows(books, database):
    database.month("2026-08")
    database.add("lines", ("2026-12", "IT", "b", "1"), ("2026-01", "IT", "b", "1"))
    database.add("totals", (PERIOD, "IT", "10"))
    text = "select unit, amount as value from lines where month = :period"
    stack = '[stacks.default]\ndriver = "heads"\n[drivers]\nheads = '
    project(books, stack + query(text, "max_age = 2"), allocations=None)
    assert "is as of 2026-08, 3 periods before" in said(books.preview().problems)
    assert posted(project(books, stack + query(text), allocations=None).close()) == [600, 400]


def test_a_query_is_one_of_several_sources(books, database):
    database.add("totals", (PERIOD, "HR", "5"))
    (books.root / "hr.csv").write_text(f"period,pool,unit,amount\n{PERIOD},HR,a,5\n")
    project(books, allocations=f'["hr.csv", {query(LINES)}]')
    assert "the query of allocations has no rows for 2026-11" in said(books.preview().problems)
    database.month()
    assert posted(books.close()) == [500, 6000, 4000]


def test_the_schedule_waits_for_rows_and_sees_them_change(books, database):
    now = datetime(2026, 12, 3, 7, tzinfo=UTC)
    agenda = Agenda(project(books, SCHEDULE).project, now, now)

    def step():
        return "\n".join(str(each.action) for each in agenda.steps(PERIOD))

    assert "the query of pools has no rows for 2026-11" in step()
    database.month()
    assert step().startswith("Request(")
    books.close()
    assert step() == ""
    database.run("update totals set total = '101'")
    assert "Pool IT has changed: pool total" in step()


def test_a_missing_sqlite_file_is_awaited_and_not_made(books, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", "sqlite:///none.db")
    assert "none.db does not exist" in project(books).project.readers["pools"].missing(PERIOD)
    assert not (books.root / "none.db").exists()


@on_postgresql
def test_a_lost_connection_is_retried(books, database):
    with pytest.raises(ConnectionError) as raised:
        totals(books, "select pg_terminate_backend(pg_backend_pid())")
    assert is_transient(raised.value)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_locked_sqlite_file_is_retried(books, database, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", "sqlite:///ware house#1.db?timeout=0")
    with closing(sqlite3.connect(books.root / "ware house#1.db")) as writer:
        writer.execute("begin exclusive")
        with pytest.raises(ConnectionError, match="locked"):
            totals(books, TOTALS)


@on_postgresql
@pytest.mark.parametrize("limit", ["ours", "the user's"])
def test_a_locked_postgresql_table_is_given_up_on_and_retried(books, database, monkeypatch, limit):
    database.month()
    if limit == "ours":
        monkeypatch.setattr(warehouse, "LOCK_WAIT_SECONDS", 0.05)
    else:
        monkeypatch.setenv("WAREHOUSE", f"{database.url}?options=-c%20lock_timeout%3D70")
    setting = "select current_setting('lock_timeout') as pool, 1 as total where :period > ''"
    assert clean(totals(books, setting), "pool") == ["50ms" if limit == "ours" else "70ms"]
    with database.engine.begin() as writer:
        writer.exec_driver_sql("lock table totals")
        with pytest.raises(ConnectionError) as raised:
            totals(books, TOTALS)
    assert is_transient(raised.value)


@on_postgresql
def test_a_query_takes_a_read_only_host_of_several_and_the_ledger_does_not(
    books, database, monkeypatch
):
    database.month()
    name = database.url.rpartition("/")[2]
    database.run(f"alter database {name} set default_transaction_read_only = on")
    monkeypatch.setenv("WAREHOUSE", url := re.sub(r"@([^/]+)", r"@\1,\1", database.url))
    assert clean(totals(books, TOTALS), "total") == [100]
    with pytest.raises(CatalogUnavailable), PostgreSQL(url).connection():
        pass


@on_postgresql
@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("?sslmode=require", TOTALS),
        ("?sslmode=yes", TOTALS),
        ("?ssl=true", TOTALS),
        ("_mistyped", TOTALS),
        ("", "select currval('counter')"),
        ("", "select repeat('ab', 2000000000)"),
    ],
)
def test_a_lasting_error_is_no_outage(books, database, monkeypatch, options, text):
    database.run("create sequence counter")
    monkeypatch.setenv("WAREHOUSE", database.url + options)
    with pytest.raises(tieout.UsageError):
        totals(books, text)


@pytest.mark.parametrize(
    ("code", "words", "denied", "passing"),
    [
        (1142, "SELECT command denied to user 'r'@'localhost' for table `w`.`t`", True, False),
        (1305, "FUNCTION w.nope does not exist", False, False),
        (2026, "SSL is required but the server doesn't support it", False, False),
        (2003, "Can't connect to MySQL server ([SSL: CERTIFICATE_VERIFY_FAILED])", False, False),
        (2003, "Can't connect to MySQL server ([Errno 111] Connection refused)", False, True),
        (1205, "Lock wait timeout exceeded; try restarting transaction", False, True),
    ],
)
def test_mysqls_errors_are_sorted_by_their_codes(code, words, denied, passing):
    error = sql.exc.OperationalError(None, None, Exception(code, words))
    assert (is_denied(error, "mysql", words), is_passing(error, "mysql", words)) == (
        denied,
        passing,
    )


@on_postgresql
def test_a_server_that_shortens_floats_is_told_not_to(books, database):
    database.run(f"alter database {database.url.rpartition('/')[2]} set extra_float_digits = 0")
    text = "select 'IT' as pool, 12345.67::real as total where :period > ''"
    assert clean(totals(books, text), "total") == [12345.67]


@pytest.mark.parametrize(
    ("dialect", "kind", "precision", "scale", "narrow", "shortened"),
    [
        ("mysql", 4, 12, 31, True, True),
        ("mariadb", 4, 12, 2, True, False),
        ("mysql", 5, 22, 31, False, False),
        ("mssql", float, 24, 0, True, False),
        ("mssql", float, 53, 0, False, False),
        ("oracle", "<DbType DB_TYPE_BINARY_FLOAT>", None, None, True, False),
        ("clickhouse", "Nullable(Float32)", None, None, True, False),
        ("trino", "real", None, None, True, False),
        ("databricks", "float", None, None, True, False),
        ("bigquery", "FLOAT", None, None, False, False),
        ("snowflake", 4, None, None, False, False),
    ],
)
def test_how_drivers_describe_floats(dialect, kind, precision, scale, narrow, shortened):
    column = ("total", kind, None, None, precision, scale, True)
    assert is_float32(dialect, column) == narrow
    assert is_cut_to_six_digits(dialect, column) == shortened


@pytest.fixture
def duck(books, monkeypatch, tmp_path_factory):
    """A DuckDB file beside the project file, while the current folder is another."""
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    monkeypatch.setenv("WAREHOUSE", "duckdb:///ware house.duckdb")
    with duckdb.connect(file := books.root / "ware house.duckdb") as connection:
        connection.execute(f"create table totals as select '{PERIOD}' as month, 'IT' as pool")
    (books.root / "a.csv").write_text(f"period,pool,unit,amount\n{PERIOD},IT,a,1\n")
    return file


@pytest.mark.parametrize(
    ("total", "cents"),
    [
        ("1234567.99::float", None),
        ("1234567.99::real", None),
        ("12345.67::float", 1234567),
        ("1234568::double", 123456800),
        ("1234567.99::double", 123456799),
        ("1234567.99::decimal(18, 2)", 123456799),
    ],
)
def test_a_duckdb_total_is_posted_to_the_cent_or_refused(books, duck, total, cents):
    stack = '[stacks.default]\nsites = [{ site = "shares" }]'
    pools = query(TOTALS.replace("total from", f"{total} as total from"))
    result = project(books, stack, allocations='"a.csv"', pools=pools).close()
    if cents:
        assert posted(result) == [cents]
    else:
        assert [each.code for each in result.problems] == ["whole_minor_units"]


def test_a_duckdb_file_is_not_written_to_or_made(books, duck, monkeypatch):
    before = duck.read_bytes()
    for text in ("select 1; commit; drop table totals", "select * from 'none.csv'"):
        with pytest.raises(tieout.UsageError):
            totals(books, text)
    assert duck.read_bytes() == before
    monkeypatch.setenv("WAREHOUSE", "duckdb:///none.duckdb")
    assert [each.code for each in totals(books, TOTALS).problems] == ["file_missing"]
    assert [*books.root.glob("none*"), *duck.cwd().iterdir()] == []
    monkeypatch.setenv("WAREHOUSE", "duckdb:///:memory:")
    assert clean(totals(books, "select :period as period, 'IT' as pool, 5 as total"), "total") == [
        5
    ]


def test_a_duckdb_file_that_is_being_written_is_retried(books, duck):
    script = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, duck], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(ConnectionError):
            totals(books, TOTALS)
        writer.communicate(b"\n")


def assert_untold(books, *secrets, fails=None):
    """Closes, and looks for the secrets in all that was said, and written but the project file."""
    told = ""
    try:
        result = books.close()
        told = said(result.problems) + repr(result.close.checks) + repr(books.project)
        assert (result.status, fails) in [("posted", None), ("refused", "refused")], told
    except (OSError, tieout.UsageError) as error:
        assert fails and isinstance(error, fails), error
        told = "".join(traceback.format_exception(error))
    for command in (
        ["show"],
        ["report", PERIOD],
        ["stack", PERIOD],
        ["compare", PERIOD],
        ["explain", PERIOD, "IT"],
    ):
        told += books.run(*command).output
    files = [each for each in books.root.rglob("*") if each.is_file() and each.suffix != ".toml"]
    for path in files:
        told += path.read_bytes().decode("latin-1")
        if path.suffix == ".parquet":
            told += pd.read_parquet(path).to_csv()
        if path.suffix == ".xlsx":
            told += "".join(s.to_csv() for s in pd.read_excel(path, None).values())
    assert [secret for secret in secrets if secret in told] == []


@on_postgresql
@pytest.mark.parametrize("way", ["written", "whole", "alone", "option"])
@pytest.mark.parametrize("password", [PASSWORD, "wr0ng@s3cret:%zq#8 x", "12/wr0ng?s3cret"])
def test_a_database_password_is_never_told(books, database, monkeypatch, way, password):
    database.month()
    url = database.url.replace(PASSWORD, password)
    monkeypatch.setenv("WAREHOUSE", url)
    monkeypatch.setenv("SECRET", password)
    url = {
        "written": url,
        "whole": "${WAREHOUSE}",
        "alone": database.url.replace(PASSWORD, "${SECRET}"),
        "option": database.url.replace(f":{PASSWORD}", "") + "?password=${SECRET}",
    }[way]
    project(books, allocations=query(LINES, url=url), pools=query(TOTALS, url=url))
    fails = None if password == PASSWORD else PermissionError
    assert_untold(books, PASSWORD, "wr0ng", "s3cret", fails=fails)


@on_postgresql
@pytest.mark.parametrize("password", [PASSWORD, "wr0ng@s3cret"])
def test_nor_is_the_ledgers(books, database, monkeypatch, password):
    database.month()
    monkeypatch.setenv("LEDGER", database.url.replace(PASSWORD, password))
    project(books, '[ledger]\nurl = "${LEDGER}"')
    fails = None if password == PASSWORD else OSError
    assert_untold(books, PASSWORD, "wr0ng", "s3cret", fails=fails)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:s3cret/books",
        "postgresql://ann:a@s3cret/b@127.0.0.1/books",
        "host=127.0.0.1 password=s3cret",
        "nosuch://ann:s3cret@127.0.0.1/books",
        'postgresql://ann:s3cret"@127.0.0.1/books',
    ],
)
def test_nor_one_in_an_address_that_is_mistyped(books, monkeypatch, url):
    assert_untold(
        project(books, allocations=query(LINES, url=url)), "s3cret", fails=tieout.UsageError
    )
    if '"' not in url:
        monkeypatch.setenv("LEDGER", url)
        assert_untold(
            project(books, '[ledger]\nurl = "${LEDGER}"'), "s3cret", fails=tieout.UsageError
        )


@pytest.mark.slow
@pytest.mark.parametrize("way", ["written", "whole", "alone"])
@pytest.mark.parametrize("fails", [None, "refused", PermissionError])
def test_nor_a_stores(books, s3, s3_server, monkeypatch, way, fails):
    secret = "wr0ng/Secret+qxzw" if fails is PermissionError else moto.SECRET
    for key, rows in (("a", "unit,amount\nIT,a,5"), ("p", "total\nIT,5"))[fails == "refused" :]:
        s3_server.client.put_object(Bucket=s3[5:], Key=f"{key}/{PERIOD}.csv", Body=f"pool,{rows}\n")
    if fails is PermissionError:
        s3_server.before = lambda request: (403, "SignatureDoesNotMatch")
    monkeypatch.setenv("DATA", address := s3.replace("//", f"//{moto.KEY}:{secret}@"))
    monkeypatch.setenv("SECRET", secret)
    top = {"written": address, "whole": "${DATA}", "alone": address.replace(secret, "${SECRET}")}
    project(
        books, allocations=f'"{top[way]}/a/{{period}}.csv"', pools=f'"{top[way]}/p/{{period}}.csv"'
    )
    assert_untold(books, "qxzw", "wr0ng", moto.KEY, fails=fails)


def test_a_path_in_a_duckdb_query_starts_at_the_project(books, duck):
    text = "select * from 'costs.csv'"
    (books.root / "costs.csv").write_text(f"period,pool,total\n{PERIOD},IT,5\n")
    assert clean(totals(books, text), "total") == [5]
    (duck.cwd() / "costs.csv").write_text(f"period,pool,total\n{PERIOD},IT,7\n")
    with pytest.raises(tieout.UsageError, match="from the current folder"):
        totals(books, text)
