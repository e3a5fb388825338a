"""Inputs that are Delta tables, on disk and on a real S3 server."""

import json
import shutil
import struct
import sys
import zlib
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pydantic import ValidationError

import tieout
from tests.reading.test_queries import SCHEDULE, assert_untold, posted, project
from tests.reading.test_stores import put, upload  # noqa: F401
from tests.support import s3_server as moto
from tests.support.saved_files import NOVEMBER, clean, save
from tieout.project.input_options import InputOptions
from tieout.reading.readers import stored_reader
from tieout.reading.spec import Conventions
from tieout_flows.runtime.retries import is_transient
from tieout_flows.schedule.agenda import Agenda

OCTOBER, DECEMBER = "2026-10", "2026-12"
TABLES = {"allocations": '{ delta = "${LAKE}/lines" }', "pools": '{ delta = "${LAKE}/totals" }'}


class Lake:
    def __init__(self, top):
        self.top = top
        self.options = {"allow_http": "true"} if "://" in top else None

    def write(self, name, columns, mode="append", **how):
        table, uri = pa.table(columns), f"{self.top}/{name}"
        write_deltalake(uri, table, mode=mode, storage_options=self.options, **how)

    def table(self, name):
        return DeltaTable(f"{self.top}/{name}", storage_options=self.options)

    def month(self, period=NOVEMBER, total="100.00"):
        self.write("lines", lines(period), partition_by=["period", "unit"])
        totals = pa.array([Decimal(total)], pa.decimal128(20, 2))
        self.write("totals", {"period": [period], "pool": ["IT"], "total": totals})


def lines(period=NOVEMBER, units=("007", "b"), amounts=(60, 40)):
    size = len(units)
    return {"period": [period] * size, "pool": ["IT"] * size, "unit": units, "amount": amounts}


@pytest.fixture(params=["disk", pytest.param("store", marks=pytest.mark.slow)])
def lake(request, books, monkeypatch):
    top = request.getfixturevalue("s3") if request.param == "store" else None
    monkeypatch.setenv("LAKE", top or "the lake")
    return Lake(top or f"{books.root}/the lake")


on_disk = pytest.mark.parametrize("lake", ["disk"], indirect=True)
in_a_store = pytest.mark.parametrize(
    "lake", [pytest.param("store", marks=pytest.mark.slow)], indirect=True
)


def reader(books, delta="${LAKE}/lines", key="allocations", timezone=None, **settings):
    options = InputOptions(delta=delta, **settings)
    return stored_reader(key, [options], Conventions(["unit"], "USD", timezone), books.root)


def read(books, **settings):
    return reader(books, **settings).read([NOVEMBER])


def codes(outcome):
    return [each.code for each in outcome.problems]


def test_a_close_keeps_every_cent_and_the_version_which_is_no_part_of_a_pool(books, lake):
    lake.month(OCTOBER)
    lake.month(total="900000000000000.07")
    project(books, '[stacks.default]\nsites = [{ site = "shares" }]', **TABLES)
    assert posted(books.close()) == [54000000000000004, 36000000000000003]
    posting = books.project.ledger.posting(books.entries[0])
    version = f"version 1 (of table {lake.table('lines').metadata().id})"
    assert list(posting.record.files["allocations"].values()) == [version]
    assert clean(posting.inputs().tables["allocations"], "unit") == ["007", "b"]
    assert version in tieout.open(books.root).report(NOVEMBER).page.read_text()
    lake.month(DECEMBER)
    lake.table("totals").optimize.compact()
    assert books.close().status == "unchanged"
    for command in (["verify"], ["explain", NOVEMBER, "IT"], ["inspect", NOVEMBER]):
        assert books.run(*command).exit_code == 0, command


def test_the_schedule_waits_for_the_table_and_sees_its_rows_change(books, lake):
    now = datetime(2026, 12, 3, 7, tzinfo=UTC)
    agenda = Agenda(project(books, SCHEDULE, **TABLES).project, now, now)

    def step():
        return "\n".join(str(each.action) for each in agenda.steps(NOVEMBER))

    assert set(codes(books.preview())) == {"file_missing"}
    assert "lines does not exist" in step()
    assert not (books.root / "the lake").exists()
    lake.month(OCTOBER)
    assert "lines has no rows for 2026-11" in step()
    lake.month()
    assert step().startswith("Request(")
    books.close()
    lake.month(DECEMBER)
    assert step() == ""
    lake.table("totals").update(new_values={"total": 101}, predicate=f"period = '{NOVEMBER}'")
    assert "Pool IT has changed: pool total" in step()


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_rows_that_were_deleted_or_overwritten_are_not_read(books, lake, mapping):
    how = {"partition_by": ["period"], "configuration": {"delta.columnMapping.mode": mapping}}
    lake.write("lines", lines(units=["old", "older"]), **how)
    found = reader(books)
    assert clean(found.read([NOVEMBER]), "unit") == ["old", "older"]
    lake.write("lines", lines(units=["c", "gone", "a"], amounts=[3, 2, 1]), "overwrite")
    lake.table("lines").delete("unit = 'gone'")
    assert clean(found.read([NOVEMBER]), "unit", "amount", "_row") == [("a", 1, 1), ("c", 3, 2)]


def first_commit(books):
    """The log's first file, and its actions by their kind."""
    path = books.root / "the lake/lines/_delta_log" / f"{0:020}.json"
    actions = map(json.loads, path.read_text().splitlines())
    return path, {kind: body for action in actions for kind, body in action.items()}


def commit(path, actions):
    path.write_text("\n".join(json.dumps({kind: body}) for kind, body in actions.items()))


@on_disk
def test_nor_are_those_of_a_deletion_vector(books, lake):
    """deltalake writes none, so this one is made as the protocol lays it out."""
    rows = lines(units=["x", "a", "gone", "c"], amounts=[9, 1, 2, 3])
    rows["period"][0] = OCTOBER
    lake.write("lines", rows, configuration={"delta.enableDeletionVectors": "true"})
    path, actions = first_commit(books)
    roaring = struct.pack("<IIHHI2H", 12346, 1, 0, 1, 16, 0, 2)
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + roaring
    file = path.parents[1] / f"deletion_vector_{UUID(int=0)}.bin"
    file.write_bytes(struct.pack(f">BI{len(bitmap)}sI", 1, len(bitmap), bitmap, zlib.crc32(bitmap)))
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": 2}
    add = actions["add"]
    removed = {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}
    changes = {"remove": removed, "add": add | {"deletionVector": vector}}
    commit(path.with_name(f"{1:020}.json"), changes)
    assert clean(read(books), "unit", "amount") == [("a", 1), ("c", 3)]
    assert reader(books).periods() == [NOVEMBER]
    file.unlink()
    assert codes(read(books)) == ["file_unreadable"]


@on_disk
@pytest.mark.parametrize("fault", ["feature", "statistics", "lost file", "cut file", "cut log"])
def test_a_table_that_cannot_be_read_rightly_is_refused(books, lake, fault):
    lake.write("lines", lines())
    path, actions = first_commit(books)
    part = path.parents[1] / actions["add"]["path"]
    lake.write("lines", lines(units=["c", "d"]))
    if fault == "feature":
        actions["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7}
        actions["protocol"] |= {"readerFeatures": ["unheardOf"], "writerFeatures": ["unheardOf"]}
    if fault == "statistics":
        stats = json.loads(actions["add"]["stats"])
        stats["minValues"]["period"], stats["maxValues"]["period"] = "2025-01", "2025-02"
        actions["add"]["stats"] = json.dumps(stats)
    commit(path, actions)
    if fault == "lost file":
        part.unlink()
    if fault.startswith("cut"):
        cut = part if fault == "cut file" else path
        cut.write_bytes(cut.read_bytes()[:-40])
    assert codes(read(books)) == ["file_unreadable"]


@on_disk
@pytest.mark.parametrize("partitioned", [True, False])
@pytest.mark.parametrize(
    "cells",
    [
        ["Oct '26", "Nov '26", "2026-11-30", "2026-12"],
        [202610, 202611, 20261130, 202612],
        ["31/10/2026", "01/11/2026", "30/11/2026", "01/12/2026"],
        [date(2026, 10, 31), date(2026, 11, 1), date(2026, 11, 30), date(2026, 12, 1)],
        [datetime(2026, *at) for at in [(10, 31, 23), (11, 1, 0), (11, 30, 23), (12, 1, 0)]],
        [
            datetime(2026, *at, 30, tzinfo=UTC)
            for at in [(10, 31, 22), (10, 31, 23), (11, 30, 22), (11, 30, 23)]
        ],
    ],
)
def test_any_kind_of_period_column(books, lake, cells, partitioned):
    for cell, unit in zip(cells, "abcd", strict=True):
        rows = {"The Month": [cell], "pool": ["IT"], "unit": [unit], "amount": [5], "x": [[1]]}
        lake.write("lines", rows, partition_by=["The Month"] if partitioned else None)
    found = reader(books, timezone="Europe/Berlin", columns={"period": "The Month"})
    assert sorted(clean(found.read([NOVEMBER]), "unit")) == ["b", "c"]
    assert found.periods() == [OCTOBER, NOVEMBER, DECEMBER]


@on_disk
@pytest.mark.parametrize(
    ("change", "settings", "code"),
    [
        ({"period": [NOVEMBER, None]}, {}, "period_empty"),
        ({"period": [NOVEMBER, OCTOBER]}, {"period": NOVEMBER}, "other_period"),
        ({"ccy": ["JPY", "JPY"]}, {}, "column_unread"),
        ({}, {"columns": {"amount": "cost"}}, "column_missing"),
        ({}, {"max_rows": 1}, "too_large"),
    ],
)
def test_rows_are_checked_as_those_of_parquet_are(books, lake, change, settings, code):
    lake.write("lines", rows := lines() | change)
    save(books.root / "a.parquet", [list(rows), *zip(*rows.values(), strict=True)])
    file = InputOptions(path="a.parquet", **settings)
    plain = stored_reader("allocations", [file], Conventions(["unit"], "USD"), books.root)
    assert codes(read(books, **settings)) == codes(plain.read([NOVEMBER])) == [code]


@on_disk
def test_a_total_in_32_bits_is_refused(books, lake):
    lake.write("lines", lines(amounts=[1234567, 1]))
    total = pa.array([1234567.99], pa.float32())
    lake.write("totals", {"period": [NOVEMBER], "pool": ["IT"], "total": total})
    assert codes(project(books, **TABLES).close()) == ["whole_minor_units"]


@on_disk
@pytest.mark.parametrize(
    ("columns", "more"),
    [
        ({"value": [3, 2]}, ""),
        ({"value": [3, 2], "period": ["2026-08"] * 2}, ""),
        ({"value": [3, 2]}, ', period = "2026-09"'),
        ({"Oct 2026": [1, 1], "Nov 2026": [3, 2]}, ', columns = { value = "{period}" }'),
    ],
)
def test_a_driver_and_year_to_date_balances(books, lake, columns, more):
    lake.write("heads", {"unit": ["a", "b"], **columns})
    balances = {"period": [OCTOBER, NOVEMBER], "account": ["6100"] * 2, "total": [900.10, 910.10]}
    lake.write("tb", balances)
    driver = f'[drivers]\nheads = {{ delta = "the lake/heads"{more} }}'
    pools = '{ delta = "the lake/tb", figures = "year_to_date", accounts = { IT = "61*" } }'
    stack = '[stacks.default]\ndriver = "heads"'
    project(books, f"{stack}\n{driver}", "year_starts = 1", allocations=None, pools=pools)
    assert posted(books.close()) == [600, 400]
    lake.write("tb", {"period": [DECEMBER], "account": ["6100"], "total": [999.0]})
    assert books.close().status == "unchanged"


@on_disk
def test_a_table_is_one_of_several_sources(books, lake):
    save(books.root / "hr.csv", f"period,pool,unit,amount\n{NOVEMBER},HR,a,5\n")
    save(books.root / "p.csv", f"period,pool,total\n{NOVEMBER},HR,5\n{NOVEMBER},IT,100\n")
    project(books, allocations=f'["hr.csv", {TABLES["allocations"]}]', pools='"p.csv"')
    assert "file_missing" in codes(books.preview())
    lake.month()
    assert posted(books.close()) == [500, 6000, 4000]


@on_disk
def test_a_table_that_is_made_again_is_not_taken_for_the_old_one(books, lake):
    lake.write("lines", lines(OCTOBER))
    assert (found := reader(books)).periods() == [OCTOBER]
    shutil.rmtree(books.root / "the lake")
    lake.write("lines", lines())
    assert clean(found.read([NOVEMBER]), "unit") == ["007", "b"]


@pytest.mark.parametrize("name", ["é [1]+", "50% #1", "a%20b"])
def test_a_folders_name_is_taken_as_it_is_written(books, lake, request, name):
    Lake(f"{books.root}/first").write("t", lines())
    if "://" in lake.top:
        send = request.getfixturevalue("put")
        upload(books.root / "first/t", lambda key, content: send(f"{name}/{key}", content))
    else:
        shutil.copytree(books.root / "first/t", f"{lake.top}/{name}")
    assert clean(read(books, delta=f"${{LAKE}}/{name}"), "unit") == ["007", "b"]


@on_disk
def test_a_reader_outlasts_the_cleaning_of_the_log(books, lake):
    lake.write("lines", lines(OCTOBER))
    lake.write("lines", lines())
    assert (found := reader(books)).periods() == [OCTOBER, NOVEMBER]
    lake.table("lines").create_checkpoint()
    first_commit(books)[0].unlink()
    assert clean(found.read([NOVEMBER]), "unit") == ["007", "b"]


@in_a_store
def test_other_periods_files_are_not_fetched(books, lake, s3_server):
    for period in (OCTOBER, NOVEMBER, DECEMBER):
        lake.month(period)
    s3_server.requests.clear()
    assert clean(read(books), "amount") == [60, 40]
    fetched = {each.path.split("/")[3] for each in s3_server.requests if "parquet" in each.path}
    assert fetched == {"period=2026-11"}


@in_a_store
def test_a_commit_at_any_request_is_read_wholly_or_not_at_all(books, lake, s3_server):
    """The new version's files are there from the start, and its commit appears part-way."""
    lake.write("lines", lines())
    lake.write("lines", lines(units=["c", "d", "e"], amounts=[1, 2, 3]), "overwrite")
    entry = {"Bucket": lake.top[5:], "Key": f"lines/_delta_log/{1:020}.json"}
    body, seen = s3_server.objects(lake.top)[entry["Key"]], set()
    for step in range(1, 12):
        s3_server.before = lambda request: None
        s3_server.client.delete_object(**entry)
        s3_server.requests.clear()

        def commit_now(request, step=step):
            if request.method != "PUT" and len(s3_server.requests) == step:
                s3_server.client.put_object(**entry, Body=body)

        s3_server.before = commit_now
        table = read(books)
        seen |= {(*clean(table, "unit"), version[:9]) for version in table.files.values()}
    assert seen == {("007", "b", "version 0"), ("c", "d", "e", "version 1")}


@in_a_store
@pytest.mark.parametrize("part", ["_last_checkpoint", "list-type", ".json", ".parquet"])
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ((503, "SlowDown"), ConnectionError),
        ((403, "AccessDenied"), PermissionError),
        ((400, "ExpiredToken"), PermissionError),
    ],
)
def test_a_stores_fault_is_raised_as_what_it_is(books, lake, s3_server, part, fault, kind):
    lake.month()
    s3_server.before = lambda request: fault if part in request.full_path else None
    with pytest.raises(kind) as raised:
        read(books)
    assert is_transient(raised.value) == (kind is ConnectionError)


@in_a_store
def test_a_missing_bucket_is_not_a_late_table(books, lake):
    with pytest.raises(OSError, match="bucket") as raised:
        read(books, delta="s3://no-such-bucket/lines")
    assert not is_transient(raised.value)


@in_a_store
def test_no_credential_is_told(books, lake, s3_server, monkeypatch):
    lake.month()
    project(books, **TABLES)
    assert_untold(books, "qxzw", moto.KEY)
    s3_server.before = lambda request: (403, f"{moto.KEY} {moto.SECRET}")
    assert_untold(books, "qxzw", moto.KEY, fails=PermissionError)
    for address in (lake.top.replace("//", f"//{moto.KEY}:{moto.SECRET}@"), f"{lake.top}?sig=qxzw"):
        monkeypatch.setenv("LAKE", address)
        assert_untold(books, "qxzw", moto.KEY, fails=tieout.UsageError)


def test_without_the_extra_the_error_names_it(books, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(tieout.UsageError, match="`delta` extra"):
        read(books, delta="lines")


@pytest.mark.parametrize(
    "entry",
    [
        {"delta": "t", "path": "a.csv"},
        {"delta": "t", "url": "sqlite:///a.db", "query": "select 1"},
        {"delta": "t/period={period}"},
        {"delta": "t/*"},
        {"delta": "t", "fill_down": "pool"},
        {"delta": ""},
    ],
)
def test_faulty_settings(entry):
    with pytest.raises(ValidationError):
        InputOptions(**entry)
