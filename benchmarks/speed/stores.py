"""A ledger in an object store that is far away: moto's server, with a delay on each request."""

import multiprocessing
import os
import time
from contextlib import contextmanager
from pathlib import Path

import tieout
from benchmarks.speed.processes import best
from benchmarks.speed.results import at_most
from tests.support import s3_server
from tests.support.projects import ScratchProject
from tieout.close.locking import lock
from tieout.export.period import export_period
from tieout_transforms.config import calendar

_DELAY_SECONDS, _FIRST = 0.03, "2016-01"


def long_ledger():
    """Each month is closed, exported and locked, by verbs that start with nothing fetched."""
    with _server() as (buckets, delay):
        seconds = []
        for bucket, months in zip(buckets, (2, 120), strict=True):
            books = ScratchProject(Path(f"after-{months}").absolute()).with_ledger_in(bucket)
            delay.value = 0
            _fill(books, bucket, months)
            delay.value = _DELAY_SECONDS
            period = calendar.shifted(_FIRST, months)
            _with_inputs(books, period)
            seconds.append(best(lambda b=books, p=period, o=bucket: _month(b.root, p, o), 1)[0])
    at_most(1.5, "one more month after 120 in a store, to the third", seconds[1], seconds[0])


def _fill(books, bucket, months):
    """The last month goes through the verbs, so that its reports and the index are there."""
    periods = [calendar.shifted(_FIRST, month) for month in range(months)]
    for period in periods[:-1]:
        _with_inputs(books, period).close(period)
        export_period(project := books.project, period, "csv", f"{bucket}/out")
        lock(project, period)
    _month(_with_inputs(books, periods[-1]).root, periods[-1], bucket)


def _with_inputs(books, period):
    """No two months have the same figures, which a cache would know by their hash."""
    amount = int(period.replace("-", ""))
    lines = {f"BU-{n}": amount for n in range(50)}
    return books.month(dict.fromkeys(("IT", "HR", "FAC"), (50 * amount, lines)), period)


def _month(root, period, bucket):
    tieout.open(root).close(period)
    tieout.open(root).export(period, "csv", f"{bucket}/out")
    tieout.open(root).lock(period)


@contextmanager
def _server():
    """The server has a process of its own, so that it does not hold this one's interpreter."""
    context = multiprocessing.get_context("spawn")
    (ours, theirs), delay = context.Pipe(), context.Value("d", 0)
    process = context.Process(target=_serve, args=(theirs, delay))
    process.start()
    buckets, environment = ours.recv()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(environment)
    try:
        yield buckets, delay
    finally:
        process.kill()


def _serve(pipe, delay):
    with s3_server.running() as server:
        buckets = [server.new_bucket() for _ in range(2)]
        server.before = lambda request: server.requests.clear() or time.sleep(delay.value)
        pipe.send((buckets, {k: v for k, v in os.environ.items() if k.startswith("AWS_")}))
        pipe.recv()
