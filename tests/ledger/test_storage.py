"""The ledger among other users, stalled writers, several hosts, and on macOS."""

import errno
import fcntl
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest

import tieout
from tests.ledger.test_faults import PROCESSES
from tests.support.projects import PERIOD, ScratchProject
from tieout.ledger import databases
from tieout.storage import durable

MONTH = {"IT": (100, {"a": 60, "b": 41})}
GROUP = 61000
on_postgresql = pytest.mark.parametrize("either", ["postgresql"], indirect=True)


def work(books, period):
    assert books.close(period, restate=True, reason="invoice").status == "posted"
    for words in (["report"], ["export", "--to", "csv", "--out", books.root / "out"]):
        result = books.run(*words, period)
        assert result.exit_code == 0, result.stderr


def work_as(user, umask, root, period):
    # A rehearsal imports all that is needed, which the other user may not be able to read.
    with tempfile.TemporaryDirectory() as scratch:
        work(ScratchProject(shutil.copytree(root, Path(scratch, "books"))), period)
    os.setgroups([GROUP])
    os.setgid(user)
    os.setuid(user)
    os.umask(umask)
    work(ScratchProject(root), period)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two other users")
@pytest.mark.parametrize("umask", [0o022, 0o077])
@pytest.mark.slow
def test_every_user_of_a_group_writable_project_can_post(umask):
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 0, GROUP)
        Path(folder).chmod(0o770)
        for user, period, total in ((1, PERIOD, 100), (2, PERIOD, 101), (2, "2026-12", 100)):
            books = ScratchProject(folder).month({"IT": (total, MONTH["IT"][1])}, period)
            given = (GROUP + user, umask, folder, period)
            process = PROCESSES.Process(target=work_as, args=given)
            process.start()
            process.join()
            assert process.exitcode == 0
        assert len(list(books.root.glob("ledger/receipts/*"))) == 6


@pytest.mark.parametrize(("mode", "shared"), [(0o755, 0), (0o1777, 0), (0o775, 0o020)])
def test_the_ledger_is_no_more_open_than_its_project(books, mode, shared):
    books.month(MONTH).root.chmod(mode)
    umask = os.umask(0o022)
    try:
        books.close()
    finally:
        os.umask(umask)
    paths = [books.root / "ledger" / name for name in ("", "catalog.sqlite", "postings")]
    assert [path.stat().st_mode & 0o022 for path in paths] == [shared] * 3
    assert not any(path.stat().st_mode & 0o022 for path in paths[2].glob("*/*/*"))


@on_postgresql
@pytest.mark.slow
def test_a_stalled_writer_is_cut_off_and_the_others_go_on(either, monkeypatch):
    database = either.month(MONTH).project.ledger.catalog.database
    monkeypatch.setattr(databases, "STALL_SECONDS", 1)
    with pytest.raises(databases.CatalogUnavailable), database.connection(to_write=True) as stalled:
        monkeypatch.setattr(databases, "STALL_SECONDS", 60)
        assert either.close().status == "posted"
        stalled.exec_driver_sql("SELECT 1")


@on_postgresql
@pytest.mark.parametrize("held", ["SELECT pg_advisory_lock(7103007)", "LOCK tieout_entries"])
def test_a_session_that_holds_the_catalog_is_named(either, monkeypatch, held):
    import psycopg

    either.month(MONTH).close()
    monkeypatch.setattr(databases, "WAIT_SECONDS", 0.1)
    with psycopg.connect(either.project.file.ledger.url) as other:
        other.execute(held)
        result = either.run("lock", PERIOD)
        assert f"process {other.info.backend_pid} of books" in " ".join(result.stderr.split())
    assert (result.exit_code, either.run("lock", PERIOD).exit_code) == (3, 0)


@on_postgresql
@pytest.mark.parametrize(
    "form", ["postgresql://books@{0},{1}/{2}", "postgresql+psycopg://books@/{2}?host={0}&host={1}"]
)
def test_an_address_may_list_several_hosts(either, form):
    server, name = either.project.file.ledger.url.partition("@")[2].split("/")
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))  # ours, and not listening
        url = form.format(f"127.0.0.1:{down.getsockname()[1]}", server, name)
        assert either.configure(f'[ledger]\nurl = "{url}"').month(MONTH).close().status == "posted"


@pytest.mark.parametrize("address", ["127.0.0.1:port/books", "127.0.0.1,[::1/books"])
def test_an_address_that_cannot_be_read_is_a_usage_error(books, address):
    pytest.importorskip("psycopg")
    result = books.configure(f'[ledger]\nurl = "postgresql://{address}"').run("show")
    assert (result.exit_code, "[ledger] url cannot be read" in result.stderr) == (2, True)


@pytest.mark.parametrize("fault", [None, errno.ENOTSUP, errno.EIO])
def test_macos_is_asked_for_a_full_sync_of_files_and_folders(tmp_path, monkeypatch, fault):
    """The system call is a stand-in, since the tests do not run on macOS."""
    full, plain = set(), set()

    def control(descriptor, command):
        assert command == 51
        if fault:
            raise OSError(fault, "no")
        full.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: plain.add(os.fstat(descriptor).st_ino))
    if fault == errno.EIO:
        with pytest.raises(OSError, match="no"):
            durable.replace(tmp_path / "a/b/c", b"1")
        return
    durable.replace(tmp_path / "a/b/c", b"1")
    written = {path.stat().st_ino for path in (tmp_path, *tmp_path.rglob("*"))}
    assert (full, plain) == ((set(), written) if fault else (written, set()))


def test_sqlite_commits_with_a_full_sync(tmp_path):
    with databases.SQLite(tmp_path / "catalog.sqlite").connection(to_write=True) as connection:
        asked = [connection.exec_driver_sql(f"PRAGMA {n}") for n in ("fullfsync", "synchronous")]
        assert [each.scalar() for each in asked] == [1, 3]


def test_a_second_project_file_does_not_post_into_the_first_ones_ledger_by_default(books):
    books.month({"IT": (5, {"A": 5})}, "2026-10").close("2026-10")
    books.month({"IT": (5, {"A": 5})})
    first, second = books.root / "tieout.toml", books.root / "dev.toml"
    second.write_text(text := first.read_text())
    with pytest.raises(tieout.Refused, match=r"is the ledger of tieout\.toml"):
        tieout.open(second).close("2026-11")
    tieout.open(first).report("2026-10")
    second.write_text(f'{text}[ledger]\npath = "dev"')
    with pytest.raises(tieout.UsageError, match=r"has the reports of tieout\.toml"):
        tieout.open(second).close("2026-11")
    second.write_text(f'{text}[ledger]\npath = "dev"\n[reports]\npath = "dev-reports"')
    assert tieout.open(second).close("2026-11").entry.sequence == 1
    assert len(books.entries) == 1

    renamed = first.rename(books.root / "prod.toml")
    assert tieout.open(renamed).close("2026-11").entry.sequence == 2


def test_a_wrong_password_for_the_catalog_is_no_passing_fault(books, postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "wrong")
    books.month({"IT": (5, {"A": 5})}).configure(f'[ledger]\nurl = "{postgres}/postgres"')
    with pytest.raises(PermissionError, match="refused access"):
        books.close()


def test_a_dimension_may_have_a_dot_in_its_name(books):
    books.configure(top='dimensions = ["cc", "cc.no"]')
    books.rows(
        [{"pool": "IT", "cc": "A", "cc.no": "1", "amount": 5.0}], [{"pool": "IT", "total": 5}]
    )
    books.close()
    assert tieout.read_journal(books.root).loc[0, ["cc", "cc.no"]].tolist() == ["A", "1"]
