"""A ledger in an object store, used from machines that start empty."""

import itertools
import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tieout
from tests.ledger.test_faults import AFTER, BEFORE, PROCESSES, RESTATE, credited
from tests.support.exported import export
from tests.support.projects import PERIOD, ScratchProject
from tests.support.report_files import Page
from tieout import report
from tieout.storage import StorePath
from tieout.verification import verify

APPROVAL = "[controls]\napproval = true"
LOST = 500, "InternalError"


def writes(server):
    return [each for each in server.requests if each.method not in ("GET", "HEAD")]


def a_month_with_approval(machine, out, monkeypatch):
    """Closes, approves, exports, restates and locks, each step on a `machine` of its own."""

    def approved(pools, **options):
        monkeypatch.setenv("TIEOUT_USER", "preparer")
        with pytest.raises(tieout.AwaitingApproval) as waiting:
            machine(pools).close(PERIOD, **options)
        with pytest.raises(tieout.Refused, match="cannot also approve"):
            machine(pools).approve(PERIOD, waiting.value.id)
        monkeypatch.setenv("TIEOUT_USER", "reviewer")
        machine(pools).approve(PERIOD, waiting.value.id)
        monkeypatch.setenv("TIEOUT_USER", "preparer")
        assert machine(pools).close(PERIOD, **options).status == "posted"
        assert machine(pools).close(PERIOD).status == "unchanged"
        assert machine(pools).export(PERIOD, "csv", out).new
        assert not machine(pools).export(PERIOD, "csv", out).new

    approved(BEFORE)
    approved(AFTER, **RESTATE)
    machine(AFTER).lock(PERIOD)
    found = machine(AFTER).verify()
    assert (found.faults, found.warnings) == ([], [])
    assert [each.result for each in found.reperformed] == ["same", "same"]
    return [(each.kind, each.id) for each in found.history.entries]


def test_each_step_on_an_empty_machine_gives_the_ids_of_a_ledger_on_disk(
    s3, s3_server, tmp_path, monkeypatch
):
    numbers = itertools.count()

    def empty(pools):
        books = ScratchProject(tmp_path / f"machine-{next(numbers)}")
        return tieout.open(books.with_ledger_in(s3, APPROVAL).month(pools).root)

    def same(pools):
        return tieout.open(ScratchProject(tmp_path / "disk").configure(APPROVAL).month(pools).root)

    in_store = a_month_with_approval(empty, f"{s3}/out", monkeypatch)
    assert in_store == a_month_with_approval(same, tmp_path / "out", monkeypatch)

    stored = s3_server.objects(s3)
    sent = {key[4:]: content for key, content in stored.items() if key.startswith("out/2026")}
    assert sent == {each.name: each.read_bytes() for each in tmp_path.glob("out/2026*")}
    assert len(sent) == 2 and in_store[4][1].encode() in stored[f"reports/{PERIOD}/report.html"]
    left = {path.name for path in tmp_path.glob("machine-*/*")}
    assert left == {"allocations", "pools", "tieout.toml"}
    in_ledger = [each for each in writes(s3_server) if "/ledger/" in each.path]
    assert {(each.method, each.headers["If-None-Match"]) for each in in_ledger} == {("PUT", "*")}


@pytest.mark.parametrize("store", ["ignores", "lacks"])
def test_a_store_without_conditional_writes_is_refused(books, s3, s3_server, store):
    def before(request):
        if request.environ.pop("HTTP_IF_NONE_MATCH", None) and store == "lacks":
            return 501, "NotImplemented"
        return None

    s3_server.before = before
    with pytest.raises(tieout.Refused) as refused:
        books.with_ledger_in(s3).month(BEFORE).close()
    assert [each.code for each in refused.value.problems] == ["store_unsuitable"]
    assert set(s3_server.objects(s3)) <= {"ledger/.conditional-writes"}


def test_a_preview_and_a_verification_write_nothing(books, s3, s3_server):
    assert books.with_ledger_in(s3).month(BEFORE).preview().status == "previewed"
    assert books.run("verify").exit_code == books.run("show").exit_code == 0
    assert writes(s3_server) == []


def test_reports_and_exports_must_be_given_a_place(books, s3):
    opened = tieout.open(books.configure(f'[ledger]\npath = "{s3}/l"').month(BEFORE).root)
    with pytest.raises(tieout.UsageError, match=r"under \[reports\]"):
        opened.close(PERIOD)
    assert not books.entries
    books.close()
    with pytest.raises(tieout.UsageError, match="with --out"):
        opened.export(PERIOD, "csv")
    assert len(books.entries) == 1


def test_a_store_takes_no_database(books, s3):
    books.configure(f'[ledger]\npath = "{s3}/l"\nurl = "postgresql://books@127.0.0.1/books"')
    result = books.run("show")
    assert (result.exit_code, "remove `url`" in " ".join(result.stderr.split())) == (2, True)


def prepared(books, server):
    """Gives a new bucket, in whose ledger November stands posted from other inputs."""
    books.with_ledger_in(bucket := server.new_bucket()).month(BEFORE).close()
    books.month(AFTER)
    server.requests.clear()
    return bucket


def restate_and_export(books, bucket):
    status = books.close(**RESTATE).status
    export(books, "csv", out=f"{bucket}/out")
    return status


@pytest.mark.slow
@pytest.mark.parametrize("fault", [LOST, (400, "Lost")], ids=["retried", "not retried"])
def test_a_lost_reply_at_any_request_posts_once_and_sends_once(books, s3_server, fault):
    restate_and_export(books, prepared(books, s3_server))
    requests, statuses = len(s3_server.requests), set()
    for step in range(requests):
        bucket, numbers = prepared(books, s3_server), itertools.count()
        s3_server.after = lambda _, at=step, numbers=numbers: next(numbers) == at and fault
        with s3_server.collecting(f"{bucket}/out") as collected:
            try:
                statuses.add(restate_and_export(books, bucket))
            except OSError:
                s3_server.after = lambda request: None
                books.close(**RESTATE)
                # Here the importer has whatever is in doubt.
                export(books, "csv", out=f"{bucket}/out", received=True, reason="It has them")
        s3_server.after = lambda request: None
        postings = books.project.ledger.history().postings()
        assert collected == [f"{PERIOD}-{each.id}-csv.csv" for each in postings], step
        assert (credited(books), len(postings), verify(books.project).faults) == (10100, 2, [])
    assert statuses == {"posted"} and requests > 30


def restate(root, environment):
    os.environ.clear()
    os.environ.update(environment)
    ScratchProject(root).close(**RESTATE)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "denied"])
def test_after_a_fault_at_any_write_a_period_is_whole_or_absent(books, s3_server, fault):
    found = set()
    for step in itertools.count():
        prepared(books, s3_server)
        process, numbers = (
            PROCESSES.Process(target=restate, args=(books.root, dict(os.environ))),
            itertools.count(),
        )

        def strike(request, step=step, process=process, numbers=numbers):
            if request.method != "PUT" or next(numbers) < step:
                return None
            if fault == "kill" and process.is_alive():
                os.kill(process.pid, signal.SIGKILL)
            return 403, "AccessDenied"

        s3_server.before = strike
        process.start()
        process.join()
        s3_server.before = lambda request: None
        if next(numbers) <= step:
            break
        found.add(credited(books))
        assert verify(books.project).faults == []
        assert books.close(**RESTATE).status in ("posted", "unchanged")
        assert (credited(books), len(books.entries)) == (10100, 2)
    assert found == {10000, 10100} and step > 8


def edited(content):
    return json.dumps(json.loads(content) | {"reason": "x"}).encode()


@pytest.mark.parametrize(
    ("key", "change", "words"),
    [
        ("entries/00000002.json", edited, "entry 2 (restate 2026-11"),
        ("entries/00000002.json", lambda content: content[:-9], "is not the entry"),
        ("entries/00000002.json", None, "lacks entry 2"),
        ("entries/00000003.json", None, "the catalog lacks them: 3."),
        ("journal.parquet", lambda content: content + b"0", "journal.parquet was changed"),
        ("journal.parquet", None, "journal.parquet is missing"),
    ],
)
def test_an_object_that_was_edited_or_removed_is_caught(books, s3_server, key, change, words):
    bucket = prepared(books, s3_server)
    books.close(**RESTATE)
    opened = tieout.open(books.root)
    opened.lock(PERIOD)
    assert opened.verify().intact

    for name, content in s3_server.objects(bucket).items():
        if name.endswith(key) and change:
            s3_server.client.put_object(Bucket=bucket[5:], Key=name, Body=change(content))
        elif name.endswith(key):
            s3_server.client.delete_object(Bucket=bucket[5:], Key=name)
    try:
        said = " ".join(opened.verify().faults)
    except tieout.Refused as refusal:
        said = str(refusal)
    assert words in said and books.run("show", PERIOD).exit_code == 1


def test_changes_to_a_note_from_many_runs_are_all_kept(either):
    def add(letter):
        either.project.ledger.notes.update("asked/1", lambda old: (old or b"") + letter.encode())

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(add, "abcdef"))
    notes = either.project.ledger.notes
    assert (sorted(notes.read("asked/1").decode()), notes.read("asked/2")) == (list("abcdef"), None)
    assert notes.names() == notes.names("asked") == ["asked/1"]


def test_a_slow_run_does_not_leave_its_report_over_a_newer_one(books, s3, s3_server, tmp_path):
    outcome = books.with_ledger_in(s3).month(BEFORE).close()
    other = ScratchProject(shutil.copytree(books.root, tmp_path / "other")).month(AFTER)

    def overtake(request):
        if request.method == "PUT" and request.path.endswith("report.html"):
            s3_server.before = lambda request: None
            report.write_for(other.project, other.close(**RESTATE))

    s3_server.before = overtake
    page = report.write_for(books.project, outcome)
    (tmp_path / "report.html").write_bytes(page.read_bytes())
    assert books.entries[1].id in Page(tmp_path / "report.html").text("sign-off")


def test_the_requests_of_a_close_wait_for_one_another_no_more_in_a_long_ledger(
    books, s3, s3_server
):
    """What grows with the ledger must be fetched many at a time, or not at all."""

    def one_at_a_time(period):
        s3_server.requests.clear()
        opened, asked = tieout.open(books.month(BEFORE, period).root), []
        real = StorePath._client
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                StorePath,
                "_client",
                lambda *given, **more: (
                    asked.append(threading.current_thread()) or real(*given, **more)
                ),
            )
            opened.close(period)
            opened.export(period, "csv", f"{s3}/out")
        return asked.count(threading.main_thread())

    books.with_ledger_in(s3)
    counts = [one_at_a_time(f"2026-{month:02d}") for month in range(1, 9)]
    assert counts[-1] <= counts[2]


@pytest.fixture
def packed(books, s3, s3_server, monkeypatch):
    """A ledger of seven entries, of which the first six are in two packs."""
    monkeypatch.setattr("tieout.ledger.store_catalog.PACK_SIZE", 3)
    books.with_ledger_in(s3)
    for month in range(1, 8):
        books.month(BEFORE, f"2026-{month:02d}").close(f"2026-{month:02d}")
    return books


def rewrite(server, bucket, key, change):
    content = change(server.objects(bucket)[key])
    server.client.put_object(Bucket=bucket[5:], Key=key, Body=content)


def test_an_empty_machine_reads_packs_and_verify_reads_every_entry(packed, s3_server):
    def fetched(verb):
        s3_server.requests.clear()
        verb(packed.project)
        paths = [each.path.split("/ledger/")[-1] for each in s3_server.requests]
        return sorted(each for each in paths if each.startswith(("packs/", "entries/")))

    packs = ["packs/00000003.json", "packs/00000006.json"]
    assert fetched(lambda project: project.ledger.history()) == ["entries/00000007.json", *packs]
    assert fetched(verify) == [f"entries/{number:08d}.json" for number in range(1, 8)]


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-9], lambda text: text.replace(b"2026-02", b"2026-09")]
)
def test_a_damaged_pack_is_passed_over(packed, s3, s3_server, damage):
    entries = packed.entries
    rewrite(s3_server, s3, "ledger/packs/00000003.json", damage)
    assert packed.entries == entries


def test_a_pack_does_not_hide_an_entry_that_was_edited(packed, s3, s3_server):
    rewrite(s3_server, s3, "ledger/entries/00000002.json", edited)
    with pytest.raises(tieout.Refused, match="was changed"):
        packed.project.ledger.history()


def test_an_open_ledger_notices_that_its_last_entry_is_gone(packed, s3, s3_server):
    (ledger := packed.project.ledger).history()
    s3_server.client.delete_object(Bucket=s3[5:], Key="ledger/entries/00000007.json")
    with pytest.raises(tieout.Refused, match="the catalog lacks them: 7"):
        ledger.history()
