"""Starts and stops a Prefect server of Tieout's own."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from tieout_flows import terminal
from tieout_flows.server_process import PORT_TAKEN
from tieout_transforms.problems import UsageError


@contextmanager
def own_server(
    *, port: int = 0, full: bool = False, meanwhile: Callable[[], object] | None = None
) -> Iterator["subprocess.Popen[str]"]:
    """Points Prefect at a new server on loopback. Only a `full` one has a scheduler and a UI."""
    settings = get_current_settings()
    settings.home.mkdir(parents=True, exist_ok=True)
    log = settings.home / "tieout-server.log"
    environment = os.environ | settings.to_environment_variables(exclude_unset=True)
    # -P keeps the current folder, which is the user's, off the server's import path.
    command = [sys.executable, "-P", "-m", "tieout_flows.server_process"]
    with (
        log.open("ab") as errors,
        subprocess.Popen(
            [*command, str(port), "full" if full else "temporary"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if terminal.debugging else errors,
            env=environment | {"PREFECT_HOME": str(settings.home)},
            text=True,
            # Ctrl-C must not reach it before the interrupted run has been recorded.
            start_new_session=True,
        ) as process,
    ):
        with terminal.progress("start Prefect"):
            if meanwhile:
                meanwhile()
            lines = (line.strip() for line in process.stdout or ())
            address = next((line for line in lines if line.startswith("http://")), None)
            if address is None and process.wait() == PORT_TAKEN:
                raise UsageError(
                    f"Port {port} of 127.0.0.1 is not free. Choose another with --port, or set "
                    "PREFECT_API_URL to use a Prefect server that is already running."
                )
            if address is None:
                raise ConnectionError(
                    f"The Prefect server did not start; {log} says why. Its folder holds no "
                    "postings, so you can set PREFECT_HOME to a new one."
                )
        with temporary_settings({PREFECT_API_URL: f"{address}/api"}):
            try:
                yield process
            finally:
                if process.poll() is None:
                    APILogWorker.drain_all(timeout=30)
                    EventsWorker.drain_all(timeout=30)
