"""Times whole processes, as a user starts them, and work in this one."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

TIEOUT = str(Path(sys.executable).with_name("tieout"))


def apart(work, *arguments, folder="."):
    """The answer of some work in a new process. A child's peak memory starts from its parent's, so
    large work is kept out of the processes that start commands."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(os.chdir, folder).result()
        return pool.submit(work, *arguments).result()


def timed(*command, cwd=None):
    """A process's seconds and its peak memory in GB."""
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(log.read().decode())
    return seconds, usage.ru_maxrss / (10**9 if sys.platform == "darwin" else 10**9 / 1024)


def best(work, runs=3):
    """The least seconds of several runs in this process, and the last one's answer."""
    times = []
    for _ in range(runs):
        answer = None  # or two answers would be held at once
        started = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - started)
    return min(times), answer


def in_turns(works, runs):
    """The least seconds of each. They take turns, so that a slow spell touches them all."""
    rounds = [[best(work, 1)[0] for work in works] for _ in range(runs)]
    return [min(times) for times in zip(*rounds, strict=True)]
