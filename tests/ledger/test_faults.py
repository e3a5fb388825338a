"""Real processes that fail, are killed, or race."""

import errno
import itertools
import multiprocessing
import os
import resource
import shutil
import signal

import pytest
import sqlalchemy as sql

import tieout
from tests.support.projects import PERIOD, ScratchProject
from tieout.ledger.ledger import Ledger
from tieout.verification import verify

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "tieout.reading.readers"])
BEFORE, AFTER = {"IT": (100, {"a": 60, "b": 41})}, {"IT": (101, {"a": 60, "b": 41})}
RESTATE = {"restate": True, "reason": "invoice"}
NEVER_STRUCK = 42


def close_with_fault(root, fault, step):
    """Strikes just before the write step numbered `step`: a sync, a statement or the receipt."""
    steps = itertools.count()

    def strike(*_):
        if next(steps) != step:
            return
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "error":
            raise OSError(errno.EIO, "the disk failed")
        # From here on the system itself refuses every write, as on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    def after_strike(function):
        return lambda *given: (strike(), function(*given))[1]

    def before_write(_connection, _cursor, statement, *_):
        if statement.strip().startswith(("CREATE", "INSERT")):
            strike()

    os.fsync, Ledger._leave_receipt = after_strike(os.fsync), after_strike(Ledger._leave_receipt)
    sql.event.listen(sql.Engine, "before_cursor_execute", before_write)
    sql.event.listen(sql.Engine, "commit", strike)
    try:
        ScratchProject(root).close(**RESTATE)
    except OSError:
        os._exit(3)
    os._exit(NEVER_STRUCK if next(steps) <= step else 0)


def credited(books):
    lines = tieout.read_journal(books.root)
    return -lines["posted_minor"][lines["kind"] == "pool"].sum()


@pytest.mark.parametrize(
    ("fault", "stood"), [("kill", 0), ("kill", 10000), ("error", 10000), ("full", 0)]
)
@pytest.mark.slow
def test_after_a_fault_at_any_write_step_a_period_is_whole_or_absent(books, tmp_path, fault, stood):
    if stood:
        books.month(BEFORE).close()
    books.month(AFTER)
    found = set()
    for step in itertools.count():
        copy = ScratchProject(shutil.copytree(books.root, tmp_path / str(step)))
        process = PROCESSES.Process(target=close_with_fault, args=(copy.root, fault, step))
        process.start()
        process.join()
        if process.exitcode == NEVER_STRUCK:
            break
        assert process.exitcode in {"kill": [-signal.SIGKILL]}.get(fault, [0, 3])
        found.add(credited(copy))
        assert verify(copy.project).faults == []
        assert copy.close(**RESTATE).status in ("posted", "unchanged")
        assert (credited(copy), len(copy.entries)) == (10100, 2 if stood else 1)
    assert found == {stood, 10100}
    assert step > 10


def close_at_once(root, period, environment, barrier, statuses):
    """Every process has planned and written its files before any of them commits."""
    os.environ.clear()
    os.environ.update(environment)
    write, waits = Ledger._write, [barrier]

    def write_then_wait(*given):
        written = write(*given)
        while waits:
            waits.pop().wait(120)
        return written

    Ledger._write = write_then_wait
    statuses.put(ScratchProject(root).close(period).status)


def race(books, periods):
    barrier, statuses = PROCESSES.Barrier(len(periods)), PROCESSES.Queue()
    processes = [
        PROCESSES.Process(
            target=close_at_once, args=(books.root, period, dict(os.environ), barrier, statuses)
        )
        for period in periods
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * len(periods)
    return sorted(statuses.get() for _ in periods)


def test_eight_processes_closing_one_period_post_once(either):
    assert race(either.month(BEFORE), [PERIOD] * 8) == ["posted", *["unchanged"] * 7]
    assert (credited(either), len(either.entries)) == (10000, 1)
    assert verify(either.project).faults == []
    if either.project.ledger.folder.place.is_local:
        assert len(list(either.root.glob("ledger/postings/*/*"))) == 1


def test_closing_different_periods_at_once_leaves_one_chain(either):
    periods = ["2026-01", "2026-03", "2026-05", "2026-07"]
    for period in periods:
        either.month(BEFORE, period)
    assert race(either, periods) == ["posted"] * 4
    assert sorted(entry.period for entry in either.entries) == periods
    assert verify(either.project).faults == []
