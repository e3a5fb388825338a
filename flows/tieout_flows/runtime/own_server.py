"""Starts and stops a Prefect server of Tieout's own."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tieout_flows import TELEMETRY_OFF, terminal
from tieout_flows.runtime import PORT_TAKEN
from tieout_flows.runtime.prefect_home import PASSWORD_VARIABLE, PrefectHome
from tieout_transforms.problems import UsageError

_LIMIT_VARIABLE = "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"
_LIMIT_SECONDS = 180
_PASSED_ON = ("PREFECT_LOGGING_", "PREFECT_SERVER_LOGGING_", "PREFECT_SERVER_ENCRYPTION_KEY")
"""The user's Prefect settings that the server inherits. The others may name another database."""
_TEMPORARY = {
    # Each takes a good part of a small close to start, and is of no use without a UI.
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    # One at a time, tasks' states are over half of its work. The last are written as it stops.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "2",
}


@dataclass(frozen=True)
class OwnServer:
    address: str
    password: str
    process: "subprocess.Popen[str]"


@contextmanager
def own_server(
    home: PrefectHome,
    *,
    port: int = 0,
    full: bool = False,
    meanwhile: Callable[[], object] | None = None,
) -> Iterator[OwnServer]:
    """Runs a new server on loopback. Only a `full` one has a scheduler, automations and a UI."""
    limit, password = _limit_seconds(), home.prepare()
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("PREFECT_") or name.startswith(_PASSED_ON)
    }
    environment |= {"PREFECT_HOME": str(home.folder), PASSWORD_VARIABLE: password, **TELEMETRY_OFF}
    environment |= {} if full else _TEMPORARY
    command = [sys.executable, "-P", "-m", "tieout_flows.runtime.server_process"]
    with (
        home.log.open("ab") as errors,
        subprocess.Popen(
            [*command, str(port), "full" if full else "temporary", str(limit)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if terminal.debugging else errors,
            env=environment,
            # Prefect reads .env, prefect.toml and pyproject.toml in the current folder.
            cwd=home.folder,
            text=True,
            # Ctrl-C must not reach it before the interrupted run has been recorded.
            start_new_session=True,
        ) as process,
    ):
        with terminal.progress("start Prefect"):
            if meanwhile:
                meanwhile()
            address = _address(process, limit)
            if address is None and process.wait() == PORT_TAKEN:
                raise UsageError(
                    f"Port {port} of 127.0.0.1 is not free. Choose another with --port, or set "
                    "PREFECT_API_URL to use a Prefect server that is already running."
                )
            if address is None:
                raise ConnectionError(
                    f"The Prefect server failed, or did not start within {limit} s; {home.log} "
                    f"says why. Allow it longer with {_LIMIT_VARIABLE}, or move prefect.db out "
                    "of that folder: it holds no postings."
                )
        yield OwnServer(address, password, process)


def _address(process: "subprocess.Popen[str]", limit: int) -> str | None:
    # The server keeps to the limit itself, and logs where it was. This is for one that cannot.
    timer = threading.Timer(limit + 2, process.kill)
    timer.start()
    try:
        lines = (line.strip() for line in process.stdout or ())
        return next((line for line in lines if line.startswith("http://")), None)
    finally:
        timer.cancel()


def _limit_seconds() -> int:
    given = os.environ.get(_LIMIT_VARIABLE) or str(_LIMIT_SECONDS)
    if not (given.isdecimal() and 0 < int(given) <= 86_400):
        raise UsageError(f"{_LIMIT_VARIABLE} is {given!r}. Give whole seconds, from 1 to 86400.")
    return int(given)
