"""Prints each measurement against its target. Name sections as arguments to run only those."""

import multiprocessing
import os
import shutil
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tieout_flows  # noqa: F401  Switches telemetry off for every process started here.
from benchmarks import backfill
from benchmarks.speed import cascades, library, peers, workloads
from benchmarks.speed.processes import TIEOUT, best, timed
from benchmarks.speed.results import at_most


def closes(scratch):
    """Whole closes, on a server that is already running so that its start adds no noise."""
    from tieout.project.file import Project
    from tieout_flows.runtime.connection import connected

    def project(name, *shape):
        # Made in another process, as a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(workloads.write_project, scratch / name, *shape).result()

    def close(folder):
        shutil.rmtree(folder / "ledger", ignore_errors=True)
        return timed(TIEOUT, "close", workloads.PERIOD, cwd=folder)

    shapes = {
        "tiny": (1, 5),
        "plain": (10**4, 100),
        "small": (200_000, 5),
        "bounded": (10**4, 100, True),
    }
    folders = [project(name, *shape) for name, shape in shapes.items()]
    largest = project("large", 10**5, 100)
    with connected(Project.load(largest)):  # the commands inherit its address and password
        # They take turns, so that a slow spell of the machine touches them all.
        rounds = [[close(folder)[0] for folder in folders] for _ in range(4)]
        seconds, memory = close(largest)
    tiny, *whole = map(statistics.median, zip(*rounds, strict=True))
    plain, small, bounded = (each - tiny for each in whole)
    source = folders[1] / "allocations.parquet"
    floor, _ = best(lambda: peers.copy_parquet(source, scratch / "copy"), 5)
    at_most(50, "close of 10^6 lines less a tiny one, to the floor", plain, floor)
    at_most(3, "close of 200,000 pools, to the plain", small, plain)
    at_most(3, "close with bounds, to the plain", bounded, plain)
    at_most(15, "close of 10^7 lines, to the plain", seconds - tiny, plain)
    at_most(8, "close of 10^7 lines, GB", memory)


def starts(scratch):
    folder = workloads.write_project(scratch / "start", 1, 5)

    def quickest(*commands, runs):
        """The commands take turns, so that a slow spell of the machine touches them all."""
        times = [[timed(*command, cwd=folder)[0] for command in commands] for _ in range(runs)]
        return map(min, zip(*times, strict=True))

    afresh = ["sh", "-c", f'rm -rf ledger && "$0" close {workloads.PERIOD}', TIEOUT]
    close, flow = quickest(afresh, [sys.executable, "-c", peers.EMPTY_FLOW], runs=3)
    at_most(1.25, "tiny close, to an empty flow", close, flow)
    commands = (
        [sys.executable, "-c", "import pandas"],
        [TIEOUT, "--help"],
        [TIEOUT, "show", workloads.PERIOD],
    )
    pandas, helping, showing = quickest(*commands, runs=10)
    at_most(2, "--help, to importing pandas", helping, pandas)
    at_most(2, "show, to importing pandas", showing, pandas)
    one, many = backfill.measure()
    at_most(5, "backfill of 24 months, to one close", many, one)


def main():
    apart = {
        "flat": library.flat,
        "mint": library.mint,
        "large-mint": library.large_mint,
        "grid": library.grid,
        "entities": library.entities,
        "loop": cascades.loop,
        "step-down": cascades.step_down,
        "driver": cascades.driver,
        "extract": cascades.extract,
    }
    whole = {"closes": closes, "starts": starts}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("PREFECT_API_URL", None)
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        os.environ["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "300"
        for name in sys.argv[1:] or [*apart, *whole]:
            if name in whole:
                whole[name](Path(scratch))
                continue
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(apart[name]).result()


if __name__ == "__main__":
    main()
