"""Inputs in an object store, on a real S3 server."""

import hashlib
import io
import re
import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tieout
from tests.support.projects import PERIOD, said
from tests.support.saved_files import FORMATS, LINES, clean, refusal, save
from tieout.project.input_options import InputOptions
from tieout.reading.readers import stored_reader
from tieout.reading.spec import Conventions
from tieout_flows.runtime.retries import is_transient
from tieout_flows.schedule.agenda import Agenda

pytestmark = pytest.mark.slow


@pytest.fixture
def put(s3, s3_server):
    def put(key, content):
        s3_server.client.put_object(Bucket=s3[5:], Key=key, Body=content)

    return put


def upload(folder, put):
    for path in folder.rglob("*"):
        if path.is_file():
            put(path.relative_to(folder).as_posix(), path.read_bytes())


def reader(path, root):
    return stored_reader(
        "allocations", [InputOptions(path=path)], Conventions(["unit"], "USD"), root
    )


def year(amount=1.0, size=20_000, months=12, **more):
    """A parquet file with a row group for each month."""
    dice, sink = np.random.default_rng(1), io.BytesIO()
    table = {
        "period": np.repeat([f"2026-{12 - m:02d}" for m in range(1, months + 1)], size),
        "pool": ["IT"] * (size * months),
        "unit": np.tile([f"u{i}" for i in range(size)], months),
        "amount": dice.random(size * months) + amount,
    }
    table |= {name: dice.random(size * months) for name in more}
    table["period"] = np.where(table["period"] == "2026-00", "2026-12", table["period"])
    pq.write_table(pa.table(table), sink, row_group_size=size, compression=None)
    return sink.getvalue()


def fetched(server):
    spans = [each.range.ranges[0] for each in server.requests if each.range]
    return sum(stop - start for start, stop in spans)


def test_a_path_finds_in_a_store_what_it_finds_on_disk(tmp_path, s3, put):
    names = [f"m/2026-11.{suffix}" for suffix in FORMATS]
    names += ["m/2026-10.CSV", "m/old/2026-11.csv", "m/_x/a.csv", "m/.b.csv", "m/notes.txt"]
    names += ["y/2026/11.csv", "y/2026/10.csv", "h/period=2026-11/pool=IT/part-1.parquet"]
    names += ["a [1]/é 100%+.csv", "job/_temporary/0/a.csv", "odd/a.xls"]
    for name in names:
        month = "2026-10" if re.search(r"10\.", name) else PERIOD
        save(tmp_path / name, [LINES, [month, "IT", name, 5]])
    save(tmp_path / "h/period=2026-11/pool=IT/part-2.parquet", b"")
    save(tmp_path / "h/period=2026-11/pool=IT/_SUCCESS", b"")
    save(tmp_path / "empty.csv", b"")
    upload(tmp_path, put)
    put("m/", b"")
    paths = ["m", "m/", "m/*.csv", "m/2026-1?.*", "m/2026-1[01].csv", "m/**/*.csv", "*/2026/*"]
    paths += ["m/{period}.xlsx", "m/{period}.*", "y/{year}/{month}.csv", "h", "h/period={period}"]
    paths += ["a [1]/*.csv", "a [1]/é 100%+.csv", "job", "odd", "empty.csv", "**/11.csv"]
    paths += ["none.csv", "none/*.csv", "y/{period}.csv", "m/2026-11.csv/*", "m/_x"]

    def outcome(found):
        table = found.read([PERIOD])
        rows = table.rows[["unit", "_source"]].to_numpy().tolist()
        told = rows, table.problems, table.files, found.periods(), found.missing(PERIOD)
        return repr(told).replace(f"{s3}/", "")

    for path in paths:
        assert outcome(reader(f"{s3}/{path}", tmp_path)) == outcome(reader(path, tmp_path)), path
    assert len(reader(f"{s3}/m", tmp_path).read([PERIOD]).rows) == 4


def test_only_the_period_and_the_columns_are_fetched(tmp_path, s3, s3_server, put):
    put("a.parquet", content := year(x=1, y=1, z=1))
    table = reader(f"{s3}/a.parquet", tmp_path).read([PERIOD])
    rows = pd.read_parquet(io.BytesIO(content)).query("period == @PERIOD")
    assert clean(table, "amount") == rows["amount"].tolist()
    assert fetched(s3_server) < len(content) / 20
    digest, length = re.match(r"(\w+) \(of its last (\d+)", table.files[f"{s3}/a.parquet"]).groups()
    assert digest == hashlib.sha256(content[-int(length) :]).hexdigest()
    assert hashlib.md5(content).hexdigest() in table.files[f"{s3}/a.parquet"]


def test_a_file_that_is_needed_whole_has_its_own_hash(tmp_path, s3, s3_server, put):
    put("a.parquet", content := year(months=1))
    table = reader(f"{s3}/a.parquet", tmp_path).read([PERIOD])
    assert table.files == {f"{s3}/a.parquet": hashlib.sha256(content).hexdigest()}


def csv(amount):
    return "\n".join([",".join(LINES), *(f"{PERIOD},IT,u{i},{amount}" for i in range(40))]).encode()


@pytest.mark.parametrize(
    ("key", "versions"),
    [
        ("a.parquet", lambda: [year(1, 3000, 3), year(2, 3000, 3)]),
        ("a.parquet", lambda: [year(1, 3000, 3), year(2, 10, 3)]),
        ("a.csv", lambda: [csv(1), csv(2)]),
        ("a.csv", lambda: [csv(1), csv(2000)]),
        ("a.csv", lambda: [csv(1000), csv(2)]),
        ("a.csv", lambda: [csv(1), None]),
    ],
)
def test_a_file_that_is_replaced_at_any_request_is_never_misread(
    tmp_path, s3, s3_server, put, key, versions
):
    old, new = versions()
    whole = []
    for content in filter(None, (new, old)):
        put(key, content)
        s3_server.requests.clear()
        table = reader(f"{s3}/{key}", tmp_path).read([PERIOD])
        whole.append((clean(table, "amount"), table.files))
    refused = 0
    for step in range(len(s3_server.requests)):
        put(key, old)
        s3_server.requests.clear()

        def replace(request, step=step):
            if len(s3_server.requests) == step + 1:
                put(key, new) if new else s3_server.client.delete_object(Bucket=s3[5:], Key=key)

        s3_server.before, found = replace, reader(f"{s3}/{key}", tmp_path)
        table = found.read([PERIOD])
        s3_server.before = lambda request: None
        if table.problems:
            refused += 1
            assert re.search("changed while it was being read|does not exist", refusal(table))
        else:
            assert (clean(table, "amount"), table.files) in whole
        if new:
            assert clean(found.read([PERIOD]), "amount") == whole[0][0]
    assert refused


@pytest.mark.parametrize("key", ["a.parquet", "a.csv"])
@pytest.mark.parametrize(
    ("fault", "kind"),
    [((503, "SlowDown"), ConnectionError), ((403, "AccessDenied"), PermissionError)],
)
def test_a_fault_at_any_request_is_raised_and_only_a_passing_one_retried(
    tmp_path, s3, s3_server, put, monkeypatch, key, fault, kind
):
    put(f"m/{key}", year(1, 3000, 3) if key == "a.parquet" else csv(1))
    reader(f"{s3}/m", tmp_path).read([PERIOD])
    steps = range(len(s3_server.requests) - 1)
    # The client takes seconds to give up on a passing fault.
    for step in steps if kind is PermissionError else [steps[-2]]:
        s3_server.requests.clear()
        s3_server.before = lambda _, step=step: fault if len(s3_server.requests) > step else None
        with pytest.raises(kind) as raised:
            reader(f"{s3}/m", tmp_path).read([PERIOD])
        assert is_transient(raised.value) == (kind is ConnectionError)


def in_store(books, s3, put, monkeypatch):
    """Moves the project's inputs, as they are now."""
    for name in ("allocations", "pools"):
        for path in (books.root / name).iterdir():
            put(f"in/{name}/{path.name}", path.read_bytes())
        shutil.rmtree(books.root / name)
    file = books.root / "tieout.toml"
    file.write_text(re.sub(r'= "(allocations|pools)/', r'= "${DATA}/\1/', file.read_text()))
    monkeypatch.setenv("DATA", f"{s3}/in")
    return books


SCHEDULE = '[schedule]\ncron = "0 6 3 * *"\nwait = "48h"\ntimezone = "UTC"'
MONTH = {"IT": (100, {"a": 60, "b": 41}), "HR": (7, {"a": 7})}


def test_a_pool_is_the_same_wherever_its_file_lives(books, s3, put, monkeypatch):
    books.month(MONTH).close()
    assert in_store(books, s3, put, monkeypatch).close().status == "unchanged"
    monkeypatch.delenv("DATA")
    assert books.run("show", PERIOD).exit_code == books.run("verify").exit_code == 0
    with pytest.raises(tieout.UsageError, match="needs the environment variable DATA"):
        books.preview()


def test_the_schedule_sees_what_is_late_and_what_has_changed(books, s3, put, monkeypatch):
    books.month(MONTH, "2026-10").configure(SCHEDULE)
    in_store(books, s3, put, monkeypatch)
    now = datetime(2026, 12, 3, 7, tzinfo=UTC)
    agenda = Agenda(books.project, now, now)

    def step():
        return "\n".join(str(each.action) for each in agenda.steps(PERIOD))

    assert f"{s3}/in/allocations/*.parquet has no rows for 2026-11" in step()
    in_store(books.month({"IT": MONTH["IT"]}), s3, put, monkeypatch)
    assert "/pools/*.csv has no total for HR" in step()
    in_store(books.month(MONTH), s3, put, monkeypatch)
    assert step().startswith("Request(")
    assert (result := books.close()).status == "posted", said(result.problems)
    assert step() == ""
    in_store(books.month(MONTH | {"HR": (8, {"a": 7})}), s3, put, monkeypatch)
    assert "Pool HR has changed: pool total" in step()


def test_dask_workers_fetch_their_own_inputs(books, s3, put, monkeypatch, prefect_server):
    for period in ("2026-10", PERIOD):
        books.month(MONTH, period)
    expected = books.preview().lines["posted_minor"].tolist()
    done = in_store(books, s3, put, monkeypatch).spawn(
        "backfill", "2026-10", PERIOD, "--workers", 1
    )
    assert done.returncode == 0, done.stderr
    assert len(books.entries) == 2
    assert (
        tieout.read_journal(books.root, PERIOD).query("kind != 'pool'")["posted_minor"].tolist()
        == expected
    )


def test_an_odd_key_beside_an_input_does_not_stop_it(tmp_path, s3, put):
    put("in//stray", b"")
    put("in/m/a.csv", csv(1))
    assert len(reader(f"{s3}/in/m/*.csv", tmp_path).read([PERIOD]).rows) == 40
    with pytest.raises(OSError, match="Rename that object"):
        reader(f"{s3}/in", tmp_path).read([PERIOD])
