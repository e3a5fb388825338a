"""What only a store brings: credentials, faults on the way, and no rename."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import tieout
from tests.support.exported import export, posted, restated, stopped_after_recording
from tests.support.projects import PERIOD, TIEOUT
from tests.support.s3_server import SECRET
from tieout.export.destinations import destination
from tieout.export.period import deliver
from tieout_transforms.problems import Refused

DENIED = 403, "AccessDenied"


def step_of(request):
    """An upload is started, sent in parts and completed. Only the last makes an object."""
    if "uploadId" in request.args:
        return {"PUT": "part", "POST": "complete"}.get(request.method)
    return "start" if "uploads" in request.args else None


@pytest.fixture
def collected(s3, s3_server):
    """The names that an importer has got, which takes each object away as soon as it is there."""
    from moto.s3.models import s3_backends

    names, store = [], s3_backends["123456789012"]["aws"]

    def collect(request):
        if step_of(request) == "complete":
            _, bucket, key = request.path.split("/", 2)
            names.append(key)
            store.delete_object(bucket, key)

    s3_server.after = collect
    return names


def test_nothing_but_the_files_is_ever_written_to_the_store(november, s3, s3_server):
    done = tieout.open(november.root).export(PERIOD, "xero", out=f"{s3}/a b/")
    (file,) = done.new.files

    written = {each.path for each in s3_server.requests if each.method not in ("GET", "HEAD")}
    assert written == {f"{s3[4:]}/a b/{file.name}"}


def test_no_credential_is_kept_or_shown_and_a_stopped_export_is_finished(
    november, s3, s3_server, monkeypatch
):
    monkeypatch.setenv("SECRET", SECRET)
    out = s3.replace("//", "//own-key:${SECRET}@") + f"/x?endpoint_override={s3_server.endpoint}"
    words = "export", PERIOD, "--to", "csv"
    s3_server.before = lambda request: step_of(request) and DENIED
    with pytest.raises(PermissionError, match="The export is on record") as refused:
        export(november, "csv", out=out)
    s3_server.before = lambda request: None
    s3_server.requests.clear()
    untold = november.run(*words)
    assert (untold.exit_code, s3_server.requests) == (1, [])
    assert f"with --out {s3}/x," in " ".join(untold.stderr.split())

    finished, again = november.run(*words, "--out", out), november.run(*words, "--out", out)
    assert "Finished the export" in finished.stdout
    assert all("own-key/" in each.headers["Authorization"] for each in s3_server.requests)
    assert len(s3_server.objects(s3)) == 1 and november.entries[-1].detail["folder"] == f"{s3}/x"
    said = [str(refused.value), untold.output, finished.output, again.output]
    kept = [each.read_bytes() for each in november.root.rglob("*") if each.is_file()]
    for each in (*map(str.encode, said), *kept):
        assert b"own-key" not in each and SECRET[5:11].encode() not in each


def test_a_missing_bucket_or_a_refused_credential_records_nothing(november, s3, s3_server):
    with pytest.raises(OSError, match="does not exist"):
        export(november, "csv", out="s3://missing/x")
    s3_server.before = lambda request: DENIED
    with pytest.raises(PermissionError):
        export(november, "csv", out=s3)
    assert len(november.entries) == 1 and not list(november.root.rglob(".tieout-*"))


@pytest.mark.parametrize("step", ["start", "part"])
def test_an_upload_that_cannot_have_arrived_is_made_by_the_next_run(
    november, s3, s3_server, collected, step
):
    restated(november)
    s3_server.before = lambda request: collected and step_of(request) == step and DENIED
    with pytest.raises(PermissionError):
        export(november, "xero", out=s3)
    with pytest.raises(Refused, match="refused access"):
        export(november, "xero", out=s3)

    s3_server.before = lambda request: None
    assert len(collected) == 1 and len(export(november, "xero", out=s3)) == 1
    assert len(set(collected)) == len(collected) == 2


@pytest.mark.slow
def test_a_store_that_is_down_is_worth_trying_again(november, s3, s3_server):
    stopped_after_recording(november, out=s3)
    s3_server.before = lambda request: (503, "SlowDown")
    with pytest.raises(ConnectionError):
        export(november, "csv", out=s3)
    s3_server.before = lambda request: None
    assert [each.name for each in export(november, "csv", out=s3)] == [*s3_server.objects(s3)]


def test_an_upload_whose_answer_was_lost_is_found_and_not_made_again(november, s3, s3_server):
    s3_server.after = lambda request: step_of(request) == "complete" and (400, "Lost")
    with pytest.raises(OSError, match="on record"):
        export(november, "csv", out=s3)
    s3_server.requests.clear()

    assert len(export(november, "csv", out=s3)) == 1
    assert not any(map(step_of, s3_server.requests))


@pytest.mark.slow
@pytest.mark.parametrize("arrived", [False, True])
def test_after_a_kill_during_an_upload_a_person_says_whether_it_arrived(
    november, s3, s3_server, collected, arrived
):
    collect = s3_server.after

    def kill(request):
        collect(request)
        if step_of(request) == ("complete" if arrived else "part"):
            run.kill()
            run.wait()

    s3_server.after = kill
    words = "export", PERIOD, "--to", "csv", "--out", s3, "--project", november.root
    run = subprocess.Popen([TIEOUT, *words])
    assert run.wait() == -signal.SIGKILL
    s3_server.after = collect
    restated(november)

    with pytest.raises(Refused, match=r"(?s)never arrived, or it has been collected.*reverses"):
        export(november, "csv", out=s3)
    assert len(collected) == arrived
    (sending,) = november.root.rglob("*.sending")
    sending.unlink() if arrived else sending.rename(sending.with_suffix(".part"))
    export(november, "csv", out=s3)
    assert collected == [f"{PERIOD}-{each.id}-csv.csv" for each in november.entries[:3:2]]


def test_ctrl_c_leaves_no_upload_in_doubt(november, s3, s3_server, collected):
    restated(november)
    s3_server.before = lambda request: step_of(request) == "start" and os.kill(*interrupt)
    interrupt = os.getpid(), signal.SIGINT
    with pytest.raises(KeyboardInterrupt):
        export(november, "csv", out=s3)

    s3_server.before = lambda request: None
    assert len(export(november, "csv", out=s3)) == 1
    assert len(set(collected)) == len(collected) == 2


def test_runs_that_do_not_share_the_lock_upload_a_file_once(november, s3, s3_server, collected):
    stopped_after_recording(november, out=s3)
    entry, together = november.entries[-1], threading.Barrier(3, timeout=60)

    def all_find_the_name_free(request):
        if request.path.endswith(".csv") and request.method == "HEAD":
            together.wait()

    def finish(project):
        with suppress(OSError):
            deliver(project, entry, destination(s3))

    s3_server.before = all_find_the_name_free
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(finish, [november.project for _ in range(3)]))
    assert len(collected) == 1


def test_a_stopped_upload_is_reported_and_holds_up_no_export_to_a_folder(november, s3):
    stopped_after_recording(november, out=s3)
    entry = posted(november, period="2026-12")

    result = november.json("export", "2026-12", "--to", "csv")
    assert (result["status"], result["postings"]) == ("partial", [entry.id])
