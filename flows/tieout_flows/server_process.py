"""A Prefect server on loopback that lives only as long as its standard input is open.

The system closes that pipe however the parent ends, so not even `kill -9` leaves a server behind.
Arguments: the port (0 for any), and `full` or `temporary`. Prints its address when it is ready.
"""

import gc
import os
import socket
import sys
import threading
import time
from pathlib import Path

import uvicorn
from filelock import FileLock

PORT_TAKEN = 4
_GRACE_SECONDS = 60


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, home: Path, address: str) -> None:
        super().__init__(config)
        self._home, self._address = home, address

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # Two servers that start together race each other's database migrations.
        with FileLock(self._home / "tieout.lock"):
            _running.append(self)
            await super().startup(sockets)
        if self.started and not self.should_exit:
            print(self._address, flush=True)
            os.dup2(2, 1)  # nobody reads the pipe from here on, and a full one would block


_running: list[_Server] = []


def _follow_parent() -> None:
    os.read(0, 1)
    for server in _running:
        # It is given time, because a migration cut short would spoil Prefect's database.
        server.should_exit = True
        time.sleep(_GRACE_SECONDS)
    os._exit(1)


def main(port: int, full: bool) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        listening = socket.create_server(("127.0.0.1", port))
    except OSError:
        sys.exit(PORT_TAKEN)
    # Accepted sockets inherit this. Without it, each answer waits 40 ms for an acknowledgement.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://127.0.0.1:{listening.getsockname()[1]}"
    os.environ["PREFECT_API_URL"] = os.environ["PREFECT_UI_API_URL"] = f"{address}/api"
    # By default any web page that the operator opens may call the API.
    os.environ.setdefault("PREFECT_SERVER_CORS_ALLOWED_ORIGINS", address)
    home = Path(os.environ["PREFECT_HOME"])
    # By default the UI is unpacked into the installed package, which a service cannot write to.
    os.environ.setdefault("PREFECT_UI_STATIC_DIRECTORY", str(home / "ui"))

    # What start-up makes lasts, and the collector would keep walking them.
    gc.disable()
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not full, final=True)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=5)
    _Server(config, home, address).run([listening])
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "full")
