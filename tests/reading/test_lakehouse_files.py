"""No file inside a Delta, Iceberg or Hudi table is read as a plain file."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.reading.test_stores import put, reader, upload  # noqa: F401
from tests.support.saved_files import LINES, NOVEMBER, clean, save

UUID = "3f1c2b7a-9d4e-4c11-8a55-0b6f7e2d9c10"
ROWS = [LINES, [NOVEMBER, "IT", "a", 5]]
PART = "data/period=2026-11/part-1.parquet"


@pytest.fixture(params=["disk", pytest.param("store", marks=pytest.mark.slow)])
def read(request, tmp_path):
    """Reads a path among the files of `tmp_path`, where they are or from a copy in a store."""

    def read(path):
        if request.param == "store":
            upload(tmp_path, request.getfixturevalue("put"))
            path = f"{request.getfixturevalue('s3')}/{path}"
        return reader(path, tmp_path).read([NOVEMBER])

    return read


def assert_refused(table):
    assert [each.code for each in table.problems] == ["file_unreadable"]
    assert not len(table.rows)


def with_a_deleted_unit(folder):
    rows = {"period": [NOVEMBER] * 2, "pool": ["IT"] * 2, "unit": ["a", "gone"], "amount": [5, 7]}
    write_deltalake(folder, pa.table(rows), partition_by=["period"])
    DeltaTable(folder).delete("unit = 'gone'")
    return next(folder.glob("period=*/*.parquet"))


def test_a_delta_table_is_refused_however_the_path_names_it(tmp_path, read):
    part = with_a_deleted_unit(tmp_path / "lake/t").relative_to(tmp_path).as_posix()
    paths = ["lake", "lake/t", "lake/t/*", "lake/t/period={period}", "lake/*/period=*/*", part]
    for path in [*paths, "lake/t/period={period}/*.parquet", "**/*.parquet", "lake/**"]:
        assert_refused(table := read(path))
        assert 'lake/t" in place of `path`' in table.problems[0].message, path


@pytest.mark.parametrize(
    "marker",
    [
        f"metadata/00003-{UUID}.metadata.json",
        f"metadata/00003-{UUID}.gz.metadata.json",
        f"metadata/{UUID}.metadata.json",
        "metadata/v2.metadata.json.gz",
        "metadata/version-hint.text",
        ".hoodie/hoodie.properties",
    ],
)
def test_so_is_an_iceberg_or_hudi_table(tmp_path, read, marker):
    save(tmp_path / "t" / PART, ROWS)
    assert clean(read("t"), "unit") == ["a"]
    save(tmp_path / "t" / marker, "{}")
    for path in ["t", "t/data", f"t/{PART}", "t/data/period={period}/*.parquet", "**/*.parquet"]:
        assert_refused(read(path))


def test_a_folder_called_metadata_or_a_table_beside_the_input_changes_nothing(tmp_path, read):
    save(tmp_path / PART, ROWS)
    for name in ("metadata/model.metadata.json", "metadata/v1.json", "data/_delta_log"):
        save(tmp_path / name, "{}")
    with_a_deleted_unit(tmp_path / "t")
    for path in ["data", PART, "data/period={period}/*.parquet"]:
        assert clean(read(path), "unit") == ["a"]


def test_links_and_relative_paths_hide_no_table_and_invent_none(tmp_path):
    part, project = with_a_deleted_unit(tmp_path / "t"), tmp_path / "project"
    plain = save(project / "plain.parquet", ROWS)
    (project / "month").symlink_to(part.parent)
    (project / "part.parquet").symlink_to(part)
    (tmp_path / "t/cached.parquet").symlink_to(plain)
    for path in ["month", "part.parquet", "../t/period={period}", "../t/cached.parquet", str(part)]:
        assert_refused(reader(path, project).read([NOVEMBER]))
    assert_refused(reader("*.parquet", part.parent).read([NOVEMBER]))
    outside = reader("../project/plain.parquet", tmp_path / "t")
    assert clean(outside.read([NOVEMBER]), "unit") == ["a"]


def listings(server):
    return [each.args.get("prefix", "") for each in server.requests if "list-type" in each.args]


@pytest.mark.slow
def test_a_credential_for_the_inputs_own_prefix_is_enough(tmp_path, s3, s3_server, put):  # noqa: F811
    save(tmp_path / "top/in" / PART, ROWS)
    upload(tmp_path, put)

    def only_its_own(request):
        key = request.args.get("prefix") or request.path.partition(s3[5:])[2].lstrip("/")
        return None if key.startswith("top/in/") else (403, "AccessDenied")

    s3_server.before = only_its_own
    assert clean(reader(f"{s3}/top/in/{PART}", tmp_path).read([NOVEMBER]), "unit") == ["a"]
    assert listings(s3_server).count("top/") == 1


@pytest.mark.slow
def test_each_folder_above_the_files_costs_one_listing(tmp_path, s3, s3_server, put):  # noqa: F811
    for pool in range(12):
        save(tmp_path / f"a/b/c/pool={pool}/1.csv", f"period,unit,amount\n{NOVEMBER},a,5\n")
    upload(tmp_path, put)
    assert len(reader(f"{s3}/a/b/c", tmp_path).read([NOVEMBER]).rows) == 12
    above = [each for each in listings(s3_server) if not each.startswith("a/b/c")]
    assert sorted(above) == ["", "a/", "a/b/"]
    assert not [each for each in listings(s3_server) if "pool=" in each]


@pytest.mark.slow
def test_an_outage_is_not_taken_for_a_folder_that_is_no_table(tmp_path, s3, s3_server, put):  # noqa: F811
    with_a_deleted_unit(tmp_path / "t")
    upload(tmp_path, put)
    s3_server.before = lambda r: (503, "SlowDown") if r.args.get("prefix") == "t/" else None
    with pytest.raises(ConnectionError):
        reader(f"{s3}/t/period={{period}}/*.parquet", tmp_path).read([NOVEMBER])
