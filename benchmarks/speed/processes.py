"""Times whole processes, as a user starts them."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TIEOUT = str(Path(sys.executable).with_name("tieout"))


def timed(*command, cwd=None):
    """A process's seconds and its peak memory in GB."""
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, stdout=log, stderr=log)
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
        started = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - started)
    return min(times), answer
