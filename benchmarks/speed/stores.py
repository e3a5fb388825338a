"""A ledger in an object store that is far away: moto's server, with a delay on each request."""

import multiprocessing
import os
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import tieout
from benchmarks.speed.processes import best
from benchmarks.speed.results import at_most
from tests.support import s3_server
from tests.support.projects import ScratchProject
from tieout.close.locking import lock
from tieout.export.period import export_period
from tieout_transforms import calendar

_DELAY_SECONDS, _FIRST = 0.03, "2016-01"


def long_ledger():
    """Each month is closed, exported and locked, by verbs that start with nothing fetched. Both
    ledgers are in one bucket, because moto takes longer over any listing in a fuller one."""
    with _server() as (bucket, delay):
        ledgers = {months: _filled(f"{bucket}/after-{months}", months) for months in (2, 120)}
        delay.value = _DELAY_SECONDS
        seconds = []
        for months, books in ledgers.items():
            root = _with_inputs(books, period := calendar.add_months(_FIRST, months)).root
            month = partial(_month, root, period, f"{bucket}/after-{months}")
            seconds.append(best(month, 1)[0])
    at_most(1.5, "one more month after 120 in a store, to the third", seconds[1], seconds[0])


def _filled(address, months):
    """The ledger is filled on a disk and copied. Its last month goes through the verbs in the
    store, so that its reports and their index are there."""
    books = ScratchProject(Path(f"store-after-{months}").absolute()).configure()
    periods = [calendar.add_months(_FIRST, month) for month in range(months)]
    for period in periods[:-1]:
        _with_inputs(books, period).close(period)
        export_period(project := books.project, period, "csv", None)
        lock(project, period)
    tieout.open(books.root).backup(f"{address}/ledger")
    _month(_with_inputs(books.with_ledger_in(address), periods[-1]).root, periods[-1], address)
    return books


def _with_inputs(books, period):
    """Each month has files of its own, and figures that no cache knows by their hash."""
    amount = int(period.replace("-", ""))
    lines = {f"BU-{n}": amount for n in range(50)}
    file = books.root / "tieout.toml"
    file.write_text(file.read_text().replace("/*.", "/{period}."))
    return books.month(dict.fromkeys(("IT", "HR", "FAC"), (50 * amount, lines)), period)


def _month(root, period, address):
    tieout.open(root).close(period)
    tieout.open(root).export(period, "csv", f"{address}/out")
    tieout.open(root).lock(period)


@contextmanager
def _server():
    """The server has a process of its own, so that it does not hold this one's interpreter."""
    context = multiprocessing.get_context("spawn")
    (ours, theirs), delay = context.Pipe(), context.Value("d", 0)
    process = context.Process(target=_serve, args=(theirs, delay))
    process.start()
    bucket, environment = ours.recv()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(environment)
    try:
        yield bucket, delay
    finally:
        process.kill()


def _serve(pipe, delay):
    with s3_server.running() as server:
        bucket = server.new_bucket()
        server.before = lambda request: server.requests.clear() or time.sleep(delay.value)
        pipe.send((bucket, {k: v for k, v in os.environ.items() if k.startswith("AWS_")}))
        pipe.recv()
