import io
import os
import pickle
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.s3_server import KEY, SECRET
from tieout.reading.sources.folders import folders_of
from tieout.storage import expand_variables, storage_path, without_credentials
from tieout.storage.clients import Bucket, region_of
from tieout_transforms.problems import UsageError

ACTIONS = [
    lambda file: file.exists(),
    lambda file: file.read_bytes(),
    lambda file: file.parent.listing(),
    lambda file: file.replace(b"1"),
    lambda file: file.remove(),
]


@pytest.fixture(params=["disk", "store"])
def folder(request, tmp_path):
    address = "in" if request.param == "disk" else request.getfixturevalue("s3") + "/in/"
    return storage_path(address, tmp_path)


@pytest.mark.parametrize("name", ["a.csv", "März 50%20 #1+?.csv.gz"])
def test_a_file_is_written_listed_read_and_removed_alike_everywhere(folder, name, tmp_path):
    file = folder / name
    assert (file.name, file.parent, storage_path(str(file), tmp_path)) == (name, folder, file)
    assert (file.exists(), file.info(), folder.listing()) == (False, None, [])
    with pytest.raises(FileNotFoundError, match=r"in.[aM]"):
        file.read_bytes()

    file.replace("old")
    file.replace(b"newer")
    (folder / "z/deep.csv").replace(b"")
    assert pickle.loads(pickle.dumps(file)).read_bytes() == b"newer"
    assert [each[:3] for each in folder.listing()] == [(file, False, 5), (folder / "z", True, 0)]
    assert [each.place.name for each in folder.listing(recursive=True)] == [name, "z", "deep.csv"]
    assert abs(file.info().modified - datetime.now(UTC)) < timedelta(minutes=10)

    file.remove()
    file.remove()
    assert not file.exists()


def test_only_the_columns_that_are_read_are_fetched(s3, s3_server, tmp_path):
    content, noise = io.BytesIO(), np.random.default_rng(0).random(100_000)
    pq.write_table(pa.table({"wanted": np.zeros(len(noise)), "other": noise}), content)
    file = storage_path(f"{s3}/a.parquet", tmp_path)
    file.replace(content.getvalue())
    with file.open() as opened:
        assert pq.read_table(opened, columns=["wanted"]).num_rows == len(noise)
    ranges = [each.range.ranges[0] for each in s3_server.requests if each.range]
    assert 0 < sum(end - start for start, end in ranges) < content.tell() / 5


def test_an_address_may_hold_the_endpoint_and_keys_and_never_shows_them(
    s3, s3_server, tmp_path, monkeypatch
):
    monkeypatch.setenv("SECRET", SECRET)
    login = s3.replace("//", "//other:${SECRET}@")
    file = storage_path(f"{login}/a?endpoint_override={s3_server.endpoint}", tmp_path) / "b"
    file.replace(b"1")
    assert s3_server.objects(s3) == {"a/b": b"1"}
    assert "Credential=other/" in s3_server.requests[0].headers["Authorization"]
    assert str(file) == f"{s3}/a/b" and "qxzw" not in repr(file)
    with pytest.raises(UsageError, match=r"cannot be used: .*'colour'") as raised:
        storage_path(f"{login}/a?colour=red", tmp_path).exists()
    assert "qxzw" not in str(raised.value)


@pytest.mark.parametrize("action", ACTIONS)
def test_a_missing_bucket_is_not_an_empty_one(s3, tmp_path, action):
    with pytest.raises(OSError, match=r"The bucket of s3://missing/a.* does not exist") as raised:
        action(storage_path("s3://missing/a/b", tmp_path))
    assert not isinstance(raised.value, FileNotFoundError | ConnectionError)


@pytest.mark.parametrize("action", ACTIONS)
def test_a_refused_credential_is_not_tried_again(s3, s3_server, tmp_path, action):
    s3_server.before = lambda request: (403, "InvalidAccessKeyId")
    with pytest.raises(PermissionError, match="Check the credentials") as raised:
        action(storage_path(s3.replace("//", f"//{KEY}:{SECRET}@") + "/a/b", tmp_path))
    assert len(s3_server.requests) == 1 and "qxzw" not in str(raised.value)


def test_a_short_fault_is_not_noticed(s3, s3_server, tmp_path):
    faults = [(503, "SlowDown"), (500, "InternalError")]
    s3_server.before = lambda request: faults and faults.pop()
    storage_path(f"{s3}/a", tmp_path).replace(b"1")
    assert not faults and s3_server.objects(s3) == {"a": b"1"}


@pytest.mark.slow
def test_a_lasting_fault_is_one_that_the_flows_try_again(s3, s3_server, tmp_path):
    file = storage_path(f"{s3}/a", tmp_path)
    file.replace(b"old")
    s3_server.before = lambda request: request.method == "PUT" and (503, "SlowDown")
    with pytest.raises(ConnectionError, match="is unavailable"):
        file.replace(b"new")
    assert file.read_bytes() == b"old"


def test_ctrl_c_during_an_upload_leaves_no_part_of_a_file(s3, s3_server, tmp_path):
    s3_server.before = lambda request: request.method == "PUT" and os.kill(*interrupt)
    interrupt = os.getpid(), signal.SIGINT
    with pytest.raises(KeyboardInterrupt):
        storage_path(f"{s3}/a", tmp_path).replace(b"whole")
    assert s3_server.objects(s3) in ({}, {"a": b"whole"})


@pytest.mark.parametrize(
    "address", ["ftp://me:qxzw@host/a", Path("s3://me:qxzw@bucket/a"), "s3://", "s3://me:qxzw/a"]
)
def test_an_address_is_never_taken_for_a_folder(address, tmp_path):
    with pytest.raises(UsageError, match="is not an address that Tieout can use") as raised:
        storage_path(address, tmp_path)
    assert "qxzw" not in str(raised.value)


@pytest.mark.parametrize(
    "address", ["gs://b/k", "abfs://c@a.dfs.core.windows.net/k", "abfs://a@127.0.0.1:10000/c/k"]
)
def test_other_stores_are_named_without_their_options(address, tmp_path):
    assert str(storage_path(f"{address}?sv=1&sig=qxzw", tmp_path) / "x") == f"{address}/x"


def test_variables_are_expanded_and_a_missing_one_is_named(monkeypatch):
    monkeypatch.setenv("HERE", r"a\1${B}")
    monkeypatch.setenv("EMPTY", "")
    assert expand_variables("${HERE}/$HERE/{period}") == r"a\1${B}/$HERE/{period}"
    for name in ("EMPTY", "NEVER_SET"):
        with pytest.raises(UsageError, match=f"environment variable {name},"):
            expand_variables(f"${{{name}}}/a")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://key:a/b+c@bucket/x", "s3://bucket/x"),
        ("at 'postgresql://me:p@ss:w@db:5432/x' failed", "at 'postgresql://db:5432/x' failed"),
        ("postgresql://me:two words@db/x", "postgresql://db/x"),
        ("https://token@host/x", "https://host/x"),
        ("abfs://c@account/x?sv=1&sig=abc%3D&sp=r", "abfs://c@account/x?sv=1&sig=***&sp=r"),
        ("db://h/x?Password=a;b&ssl=1", "db://h/x?Password=***&ssl=1"),
        ("host=db password='a b' user=me", "host=db password=*** user=me"),
        ("http://host:9000 refused me@firm.example", None),
        ("s3://bucket/a:b@c?region=eu-west-1", None),
    ],
)
def test_credentials_are_taken_out_of_any_text(text, shown):
    assert without_credentials(text) == (shown or text)


def test_a_local_project_never_loads_the_stores_clients():
    code = "import sys, tieout.storage; sys.exit(bool({'obstore', 'boto3'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_only_one_of_several_writers_creates_a_file(folder):
    file = folder / "a/b"
    with ThreadPoolExecutor(8) as threads:
        won = list(threads.map(lambda n: file.create(b"%d" % n), range(8)))
    assert sum(won) == 1 and file.read_bytes() == b"%d" % won.index(True)


@pytest.mark.parametrize("fault", [(500, "InternalError"), (400, "Lost")])
def test_a_writer_whose_reply_was_lost_knows_its_own_object(s3, s3_server, tmp_path, fault):
    faults = [fault]
    s3_server.after = lambda request: faults and faults.pop()
    assert storage_path(f"{s3}/a", tmp_path).create(b"ours") and not faults


@pytest.mark.parametrize(
    ("name", "kind"), [("a.html", "text/html; charset=utf-8"), ("a.csv", "text/csv")]
)
def test_a_file_goes_in_one_put_with_its_content_type(s3, s3_server, tmp_path, name, kind):
    storage_path(f"{s3}/{name}", tmp_path).replace(b"1" * 6_000_000)
    assert [each.method for each in s3_server.requests] == ["PUT"]
    assert s3_server.client.head_object(Bucket=s3[5:], Key=name)["ContentType"] == kind


def test_folders_are_listed_with_or_without_a_marker(s3, s3_server, tmp_path):
    for key in ("t/", "t/marked/", "t/marked/a", "t/bare/deep/b", "t/empty/", "t/_SUCCESS"):
        s3_server.client.put_object(Bucket=s3[5:], Key=key, Body=b"")
    top = storage_path(f"{s3}/t", tmp_path)
    found = {each.place.key: each.is_folder for each in top.listing(recursive=True)}
    folders = dict.fromkeys(["t/marked", "t/bare", "t/bare/deep", "t/empty"], True)
    assert found == folders | dict.fromkeys(["t/marked/a", "t/bare/deep/b", "t/_SUCCESS"], False)
    assert {key: top.at(key).info().is_folder for key in found} == found


def test_an_aws_profile_gives_the_keys_and_the_region(s3, s3_server, tmp_path, monkeypatch):
    keys = "aws_access_key_id = of-profile\naws_secret_access_key = s\nregion = eu-west-2"
    (tmp_path / "config").write_text(f"[profile books]\n{keys}\n")
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION", "DEFAULT_REGION"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "books")
    storage_path(f"{s3}/a", tmp_path).replace(b"1")
    assert re.search(r"of-profile/\d+/eu-west-2/", s3_server.requests[0].headers["Authorization"])

    monkeypatch.setenv("AWS_PROFILE", "other")
    with pytest.raises(PermissionError, match="other"):
        storage_path(f"{s3}/a", tmp_path).exists()


def test_a_bucket_is_asked_for_its_region(s3_server):
    import boto3

    where = {"LocationConstraint": "eu-west-2"}
    s3_server.new_bucket()
    s3_server.client.create_bucket(Bucket="london", CreateBucketConfiguration=where)
    assert region_of(Bucket("s3", "london"), boto3.Session()) == "eu-west-2"


@pytest.mark.parametrize(
    ("address", "settings"),
    [
        ("abfs://c@a.dfs.core.windows.net/k", {"endpoint": "https://a.blob.core.windows.net"}),
        ("abfss://:a2V5@a.blob.core.windows.net/c/k", {"account_key": "a2V5"}),
        ("abfs://a:a2V5@c/k", {"account_key": "a2V5"}),
        ("abfs://a@host:1/c/k?enable_tls=false", {"endpoint": "http://host:1/a"}),
        ("abfs://c@a.dfs.core.windows.net/k?sv=1&sig=x+y%3D", {"sas_key": "sv=1&sig=x%2By%3D"}),
    ],
)
def test_each_form_of_azures_addresses_names_its_account_and_container(address, settings, tmp_path):
    with storage_path(address, tmp_path)._client() as (client, path):
        wanted = {"account_name": "a", "container_name": "c", **settings}
        assert (path, {name: client.config[name] for name in wanted}) == ("k", wanted)


@pytest.mark.parametrize(
    "top", ["abfs://a.blob.core.windows.net/c", "abfs://a:a2V5@127.0.0.1:1/c", "s3://c"]
)
def test_a_search_for_inputs_never_goes_above_its_container(top, tmp_path):
    folders = folders_of(f"{top}/in/*.csv", tmp_path)
    above = [folders.at(each) for each in folders.ancestors(PurePosixPath(folders.template))]
    assert above == [storage_path(f"{top}/in", tmp_path), storage_path(top, tmp_path)]


def test_an_azure_address_without_a_container_is_refused(tmp_path):
    with pytest.raises(UsageError, match="names no container"):
        storage_path("abfs://a:a2V5@127.0.0.1:1", tmp_path).listing()
