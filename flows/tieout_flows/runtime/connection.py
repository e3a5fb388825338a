"""Chooses the Prefect server, says which it is, and points Prefect at it.

Prefect is imported only once a server of Tieout's own is starting, as the two take about as long.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

from tieout.open_project import OpenProject
from tieout.project.operations import is_web_address, without_password
from tieout_flows import terminal
from tieout_flows.runtime.environment import no_proxy_for_loopback, temporary_variables
from tieout_flows.runtime.own_server import OwnServer, own_server
from tieout_flows.runtime.prefect_home import own_home
from tieout_transforms.problems import UsageError


@dataclass(frozen=True)
class NamedServer:
    url: str
    named_by: str

    def __str__(self) -> str:
        return f"{without_password(self.url)}, from {self.named_by}"


def named_server(project: OpenProject) -> NamedServer | None:
    """Returns the Prefect server that `PREFECT_API_URL` or the project file names, if any.

    Prefect's profiles, .env and prefect.toml are ignored, because they may be meant for other work.
    """
    if url := os.environ.get("PREFECT_API_URL"):
        if not is_web_address(url):
            raise UsageError("PREFECT_API_URL must begin with https:// or http://, or be unset.")
        return NamedServer(url, "PREFECT_API_URL")
    url = project.file.prefect.api_url
    return NamedServer(url, f"prefect.api_url in {project.file_name}") if url else None


@contextmanager
def connected(
    project: OpenProject,
    *,
    port: int = 0,
    full: bool = False,
    meanwhile: Callable[[], object] | None = None,
) -> Iterator[OwnServer | None]:
    """Connects to the server that the user named, or else starts one and gives it.

    `meanwhile` is called while it starts.
    """

    def load() -> None:
        import_module("tieout_flows.runtime.client")
        if meanwhile:
            meanwhile()

    with temporary_variables(no_proxy_for_loopback()):
        if named := named_server(project):
            from tieout_flows.runtime import client

            terminal.print_err(f"Prefect server: {named}.")
            with client.using_named_server(named.url, str(named)):
                yield None
            return
        with own_server(own_home(), port=port, full=full, meanwhile=load) as own:
            from tieout_flows.runtime import client

            terminal.print_err(f"Prefect server: Tieout's own, at {own.address}.")
            with client.using_own_server(own, has_ui=full):
                yield own
