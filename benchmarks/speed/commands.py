"""Whole commands and verbs, on projects that are written to the current folder."""

import shutil
import statistics
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

import tieout
from benchmarks.backfill import measure
from benchmarks.speed import peers, workloads
from benchmarks.speed.processes import TIEOUT, apart, best, in_turns, timed
from benchmarks.speed.results import agree, at_most, beside
from benchmarks.speed.workloads import PERIOD
from tieout_transforms import calendar

_SHAPES = {
    "tiny": (1, 5),
    "medium": (1000, 100),
    "plain": (10**4, 100),
    "small": (200_000, 5),
    "bounded": (10**4, 100, True),
    "large": (10**5, 100),
}
_EXPORT = ["export", PERIOD, "--to", "csv", "--again", "--reason", "timing"]


def close():
    """The first run also imports Great Expectations, so it is never the best."""
    folder = _project("plain")
    inputs, rounds = list(folder.glob("*.parquet")), []
    for _ in range(5):
        _remove_close(folder)
        closing, result = best(lambda: tieout.open(folder).close(PERIOD), 1)
        if result.status != "posted":
            raise RuntimeError(result.verdict)
        del result
        tables = {path.name: pq.read_table(path) for path in folder.glob("ledger/**/*.parquet")}
        rounds.append((closing, best(partial(peers.read_and_write, inputs, tables), 1)[0]))
    closing, floor = map(min, zip(*rounds, strict=True))
    at_most(3, "close of 10^6 lines from Python, to pyarrow's I/O", closing, floor)


def closes():
    names = ["tiny", "plain", "small", "bounded"]
    folders, largest = [_project(name) for name in names], _project("large")
    with _server():
        # They take turns, so that a slow spell of the machine touches them all.
        rounds = [[_close(folder)[0] for folder in folders] for _ in range(3)]
        seconds, memory = _close(largest)
    shutil.rmtree(largest)
    tiny, *whole = map(statistics.median, zip(*rounds, strict=True))
    plain, small, bounded = (each - tiny for each in whole)
    at_most(3, "close of 200,000 pools, to the plain", small, plain)
    at_most(3, "close with bounds, to the plain", bounded, plain)
    at_most(12, "close of 10^7 lines, to the plain", seconds - tiny, plain)
    at_most(3, "close of 10^7 lines, GB", memory)


def compare():
    """With actuals, so that each of the six stacks is scored too."""
    folder = apart(workloads.write_scored_project, Path("scored").absolute(), *_SHAPES["plain"])
    verbs = ("compare", "preview")
    commands = [partial(timed, TIEOUT, verb, PERIOD, cwd=folder) for verb in verbs]
    at_most(3, "compare of 10^6 lines, to preview", *in_turns(commands, 2))
    calls = [lambda verb=verb: getattr(tieout.open(folder), verb)(PERIOD) for verb in verbs]
    at_most(3, "compare from Python, to preview", *in_turns(calls, 3))


def show():
    folder = _posted("plain")
    words = [_EXPORT, *(["show", PERIOD, "--format", format] for format in ("csv", "json"))]
    export, *shown = in_turns([partial(timed, TIEOUT, *each, cwd=folder) for each in words], 2)
    for format, seconds in zip(("csv", "json"), shown, strict=True):
        at_most(1, f"show of 10^6 lines as {format}, to export as csv", seconds, export)


def match():
    folder = _posted("plain")
    words = [["match", PERIOD, _exported_journal(folder)], _EXPORT]
    times = in_turns([partial(timed, TIEOUT, *each, cwd=folder) for each in words], 2)
    at_most(1, "match of 10^6 lines, to export as csv", *times)


def afterwards():
    """What a controller runs on a posted month, large and tiny, beside the export of it."""
    for name in ("plain", "tiny"):
        folder = _posted(name)
        books = tieout.open(folder)
        exporting, _ = timed(TIEOUT, *_EXPORT, cwd=folder)
        for verb, given in {
            "explain": [PERIOD, "POOL-000000", "BU-000001"],
            "verify": [],
            "match": [PERIOD, _exported_journal(folder)],
            "statement": [PERIOD],
            "quality": [PERIOD],
            "tables": [str(folder / "tables")],
        }.items():
            words = ["--out", *given] if verb == "tables" else given
            seconds, _ = timed(TIEOUT, verb, *words, cwd=folder)
            beside(f"{verb} of the {name} month, to its export", seconds, exporting)
            beside(
                "the same from Python", best(partial(getattr(books, verb), *given), 1)[0], exporting
            )


def workbook():
    folder = _posted("medium")

    def report():
        shutil.rmtree(folder / "reports")
        tieout.open(folder).report(PERIOD)

    at_most(15, "report and workbook of 10^5 lines, seconds", best(report, 2)[0])
    agree("workbooks lacking", 1 - len(list((folder / "reports").rglob("*.xlsx"))), 0)


def months():
    """Each run posts the month after the last, so the ledgers grow by a few months."""
    periods = calendar.MONTHS.between(calendar.add_months(PERIOD, -126), PERIOD)
    to_come = {}
    for count in (120, 2):
        folder = workloads.write_months(Path(f"after-{count}").absolute(), periods, 50, 20)
        apart(_post, folder, periods[:count])
        to_come[folder] = iter(periods[count:])

    def command(folder):
        timed(TIEOUT, "close", next(to_come[folder]), cwd=folder)

    def call(folder):
        tieout.open(folder).close(next(to_come[folder]))

    with _server():
        times = in_turns([partial(command, folder) for folder in to_come], 3)
    at_most(1.2, "close after 120 months, to after 2", *times)
    times = in_turns([partial(call, folder) for folder in to_come], 3)
    beside("the same from Python, without start-up", *times)


def starts():
    folder = _project("tiny")

    def preview():
        shutil.rmtree(folder / "ledger", ignore_errors=True)
        timed(TIEOUT, "preview", PERIOD, cwd=folder)

    previewing, closing = in_turns([preview, partial(_close, folder)], 3)
    beside("tiny close on its own server, to a tiny preview", closing, previewing)
    words = [[sys.executable, "-c", "import pandas"], [TIEOUT, "--help"], [TIEOUT, "show", PERIOD]]
    pandas, helping, showing = in_turns([partial(timed, *each, cwd=folder) for each in words], 5)
    at_most(2, "--help, to importing pandas", helping, pandas)
    beside("show, to importing pandas", showing, pandas)


def backfill():
    one, many = measure()
    at_most(2.5, "backfill of 24 months, to one close", many, one)


def _project(name):
    folder = Path(name).absolute()
    return folder if folder.exists() else apart(workloads.write_project, folder, *_SHAPES[name])


def _posted(name):
    folder = _project(name)
    if not (folder / "ledger").exists():
        apart(_post, folder, [PERIOD])
    return folder


def _post(folder, periods):
    """Posts and reports as a close does, but spares the time of Great Expectations."""
    from tieout.close.request import Request
    from tieout.close.run import prepare_period
    from tieout.ledger.standing import Posted
    from tieout_expectations.checks import PlainGate

    books = tieout.open(folder)
    for request in map(Request, periods):
        close = prepare_period(books.project, request, Posted(), gate=PlainGate())
        if (result := books.run(request, prepared=close)).status != "posted":
            raise RuntimeError(result.verdict)


def _exported_journal(folder):
    """The path of an export, which stands in for the general ledger's extract."""
    timed(TIEOUT, *_EXPORT, cwd=folder)
    return str(shutil.copy(max((folder / "exports").glob("*.csv")), folder / "journal.csv"))


def _close(folder):
    _remove_close(folder)
    return timed(TIEOUT, "close", PERIOD, cwd=folder)


def _remove_close(folder):
    for made in ("ledger", "reports", "exports"):
        shutil.rmtree(folder / made, ignore_errors=True)


@contextmanager
def _server():
    """One that is already running adds no noise. The commands inherit its address and password."""
    from tieout_flows.runtime.connection import connected

    with connected(tieout.open(_project("tiny")).project):
        yield
