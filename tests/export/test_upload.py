"""What only a store brings: credentials, faults on the way, and no rename."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tieout
from tests.support.exported import export, posted, restated, stopped_after_recording
from tests.support.projects import PERIOD, TIEOUT
from tests.support.s3_server import SECRET, is_upload
from tieout.export.destinations import destination
from tieout.export.undelivered import RecordedExport
from tieout_transforms.problems import Refused

DENIED, LOST = (403, "AccessDenied"), (500, "InternalError")


@pytest.fixture(params=["disk", "store"])
def project(request, books, s3):
    """November is posted, in a ledger on a disk or in the store."""
    posted(books.configure() if request.param == "disk" else books.with_ledger_in(s3))
    return books


@pytest.fixture
def out(s3):
    return f"{s3}/out"


@pytest.fixture
def collected(out, s3_server):
    with s3_server.collecting(out) as names:
        yield names


def codes(refused):
    return [each.code for each in refused.value.problems]


def test_nothing_but_the_files_and_the_marker_is_written_there(november, s3, s3_server):
    done = tieout.open(november.root).export(PERIOD, "xero", out=f"{s3}/a b/")
    (file,) = done.new.files

    written = [each.path for each in s3_server.requests if each.method not in ("GET", "HEAD")]
    assert written == [f"{s3[4:]}/a b/{name}" for name in (".november.tieout", file.name)]


def test_no_credential_is_kept_or_shown_and_a_stopped_export_is_finished(
    november, s3, s3_server, monkeypatch
):
    monkeypatch.setenv("SECRET", SECRET)
    out = s3.replace("//", "//own-key:${SECRET}@") + f"/x?endpoint_override={s3_server.endpoint}"
    words = "export", PERIOD, "--to", "csv"
    s3_server.before = lambda request: is_upload(request) and DENIED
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
    assert len(s3_server.objects(s3)) == 2 and november.entries[-1].detail["folder"] == f"{s3}/x"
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


def test_an_upload_that_cannot_have_arrived_is_made_by_the_next_run(
    project, out, s3_server, collected
):
    restated(project)
    s3_server.before = lambda request: collected and is_upload(request) and DENIED
    with pytest.raises(PermissionError):
        export(project, "xero", out=out)
    with pytest.raises(Refused, match="refused access"):
        export(project, "xero", out=out)

    s3_server.before = lambda request: None
    assert len(collected) == 1 and len(export(project, "xero", out=out)) == 1
    assert len(set(collected)) == len(collected) == 2


def test_a_store_without_conditional_writes_still_takes_exports(november, out, s3_server):
    unsupported = 501, "NotImplemented"
    s3_server.before = lambda request: "If-None-Match" in request.headers and unsupported
    (file,) = export(november, "csv", out=out)
    assert b"60.00" in file.read_bytes()


@pytest.mark.slow
def test_a_store_that_is_down_is_worth_trying_again(november, out, s3_server, collected):
    stopped_after_recording(november, out=out)
    s3_server.before = lambda request: (503, "SlowDown")
    with pytest.raises(ConnectionError):
        export(november, "csv", out=out)
    s3_server.before = lambda request: None
    assert [each.name for each in export(november, "csv", out=out)] == collected != []


def test_an_upload_whose_reply_was_lost_is_found_and_not_made_again(project, out, s3_server):
    s3_server.after = lambda request: is_upload(request) and LOST
    assert len(export(project, "csv", out=out)) == 1
    assert export(project, "csv", out=out) == []
    assert sum(map(is_upload, s3_server.requests)) == 1


@pytest.mark.parametrize("arrived", [False, True])
def test_a_person_says_whether_an_upload_in_doubt_arrived(
    project, out, s3_server, collected, arrived
):
    for total in (101, 102):
        restated(project, {"IT": (total, {"A": 60, "C": 41})})

    def second_upload(request):
        return is_upload(request) and sum(map(is_upload, s3_server.requests)) == 2 and LOST

    setattr(s3_server, "after" if arrived else "before", second_upload)
    with pytest.raises(ConnectionError, match="on record"):
        export(project, "csv", out=out)
    s3_server.before = s3_server.after = lambda request: None
    with pytest.raises(Refused) as refused:
        export(project, "csv", out=out)
    assert "export_in_doubt" in codes(refused) and len(collected) == 1 + arrived
    assert [each["in_doubt"] for each in project.json("show", PERIOD)["due"]] == [True]

    answer = ["--received", "--reason", "Seen in the ledger"] if arrived else ["--again"]
    assert project.run("export", PERIOD, "--to", "csv", "--out", out, *answer).exit_code == 0
    assert collected == [f"{PERIOD}-{each.id}-csv.csv" for each in project.entries[:3]]
    assert project.entries[-1].detail["answer"] == ("received" if arrived else "resent")
    assert export(project, "csv", out=out) == [] == project.json("show", PERIOD)["due"]
    assert project.run("report", PERIOD).exit_code == project.run("verify").exit_code == 0


@pytest.mark.slow
def test_a_kill_during_an_upload_holds_back_the_reversal(project, out, s3_server, collected):
    def kill(request):
        if is_upload(request):
            run.kill()
            run.wait()

    s3_server.after = kill
    words = "export", PERIOD, "--to", "csv", "--out", out, "--project", project.root
    run = subprocess.Popen([TIEOUT, *words])
    assert run.wait() == -signal.SIGKILL
    s3_server.after = lambda request: None
    restated(project)

    with pytest.raises(Refused) as refused:
        export(project, "csv", out=out)
    assert codes(refused)[:2] == ["export_in_doubt", "layout_refuses_line"] and len(collected) == 1
    export(project, "csv", out=out, received=True, reason="Seen in the ledger")
    assert collected == [f"{PERIOD}-{each.id}-csv.csv" for each in project.entries[:3:2]]


def test_an_upload_that_an_earlier_version_left_unfinished_is_in_doubt(november, out, collected):
    (part,) = stopped_after_recording(november, out=out).iterdir()
    sending = part.rename(part.with_suffix(".sending"))
    with pytest.raises(Refused) as refused:
        export(november, "csv", out=out)
    assert "export_in_doubt" in codes(refused) and not collected

    sending.rename(part)
    assert len(export(november, "csv", out=out)) == len(collected) == 1


def test_ctrl_c_leaves_no_upload_in_doubt(project, out, s3_server, collected):
    restated(project)
    s3_server.before = lambda request: is_upload(request) and os.kill(*interrupt)
    interrupt = os.getpid(), signal.SIGINT
    with pytest.raises(KeyboardInterrupt):
        export(project, "csv", out=out)

    s3_server.before = lambda request: None
    assert len(export(project, "csv", out=out)) == 1
    assert len(set(collected)) == len(collected) == 2


def test_runs_that_share_no_lock_upload_a_file_once(project, out, s3_server, collected):
    stopped_after_recording(project, out=out)
    entry, together = project.entries[-1], threading.Barrier(3, timeout=60)

    def all_find_the_name_free(request):
        if request.path.endswith(".csv") and request.method == "GET":
            together.wait()

    def finish(_):
        return len(RecordedExport(project.project, entry, destination(out)).deliver().files)

    s3_server.after = all_find_the_name_free
    with ThreadPoolExecutor(3) as threads:
        assert sum(threads.map(finish, range(3))) == len(collected) == 1


def test_a_stopped_upload_is_reported_and_holds_up_no_export_to_a_folder(november, s3):
    stopped_after_recording(november, out=s3)
    entry = posted(november, period="2026-12")

    result = november.json("export", "2026-12", "--to", "csv")
    assert (result["status"], result["postings"]) == ("partial", [entry.id])
