"""A Prefect server on loopback that lives only as long as the pipe on its standard input is open.

The system closes that pipe however the parent ends, so not even `kill -9` leaves a server behind.
Arguments: the port (0 for any), `full` or `temporary`, and the seconds that it may take to start.
Prints its address when it is ready.
"""

import faulthandler
import gc
import os
import socket
import sys
import threading
import time
from base64 import b64encode
from contextlib import suppress
from pathlib import Path

import httpx
import uvicorn
from filelock import FileLock

from tieout_flows.runtime import PORT_TAKEN
from tieout_flows.runtime.host_check import OwnOriginOnly
from tieout_flows.runtime.prefect_home import PASSWORD_VARIABLE

_GRACE_SECONDS = 60


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, home: Path, address: str, pipe: int) -> None:
        super().__init__(config)
        self._home, self._address, self._pipe = home, address, pipe

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # Two servers that start together race each other's database migrations.
        with FileLock(self._home / "tieout.lock"):
            await super().startup(sockets)
        if self.started and not self.should_exit:
            await self._warm_up()
            faulthandler.cancel_dump_traceback_later()
            threading.Thread(target=self._follow_parent, daemon=True).start()
            with suppress(OSError):  # the parent is gone already
                print(self._address, flush=True)
            os.dup2(2, 1)  # nobody reads the pipe from here on, and a full one would block

    async def _warm_up(self) -> None:
        """Makes a first request, which builds the server's routes while the parent is still
        loading."""
        login = b64encode(os.environ[PASSWORD_VARIABLE].encode()).decode()
        transport = httpx.ASGITransport(self.config.loaded_app)
        async with httpx.AsyncClient(transport=transport, trust_env=False) as client:
            url = f"{self._address}/api/admin/version"
            await client.get(url, headers={"Authorization": f"Basic {login}"})

    def _follow_parent(self) -> None:
        os.read(self._pipe, 1)
        self.should_exit = True
        time.sleep(_GRACE_SECONDS)
        os._exit(1)


def _pipe_from_parent() -> int:
    """Moves the parent's pipe off standard input, and returns its descriptor.

    On Windows, a library such as NumPy cannot be loaded while a thread is reading standard input.
    """
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def main(port: int, full: bool, limit_seconds: int) -> None:
    faulthandler.dump_traceback_later(limit_seconds, exit=True)
    pipe = _pipe_from_parent()
    try:
        listening = socket.create_server(("127.0.0.1", port))
    except OSError:
        sys.exit(PORT_TAKEN)
    # Accepted sockets inherit this. Without it, each answer waits 40 ms for an acknowledgement.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listening.getsockname()[1]
    hosts = [f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")]
    address = f"http://{hosts[0]}"
    os.environ["PREFECT_API_URL"] = os.environ["PREFECT_UI_API_URL"] = f"{address}/api"
    os.environ["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = ",".join(f"http://{each}" for each in hosts)
    home = Path(os.environ["PREFECT_HOME"])
    # By default the UI is unpacked into the installed package, which a service cannot write to.
    os.environ["PREFECT_UI_STATIC_DIRECTORY"] = str(home / "ui")

    # What start-up makes lasts, and the collector would keep walking them.
    gc.disable()
    from prefect.server.api.server import create_app

    app = OwnOriginOnly(create_app(ephemeral=not full, final=True), hosts)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=5)
    _Server(config, home, address, pipe).run([listening])
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "full", int(sys.argv[3]))
