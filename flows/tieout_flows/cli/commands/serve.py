"""The `tieout serve` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import ProjectOption, command


@command
def serve(
    project: ProjectOption = None,
    port: Annotated[
        int,
        typer.Option(
            min=0,
            max=65535,
            metavar="N",
            help="For the Prefect server that starts if none is named. 0: any.",
        ),
    ] = 4200,
    work_pool: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Deploy to this Prefect work pool instead, and exit."),
    ] = None,
) -> None:
    """Run the monthly schedule, and take closes and backfills from Prefect's UI."""
    from tieout_flows.runtime.prefect_home import own_home

    terminal.is_service = not work_pool
    loaded = tieout.open(project).project
    own_home().enter()

    from tieout_flows.serving import service as serving

    if work_pool:
        serving.deploy(loaded, work_pool)
    else:
        serving.serve(loaded, port)
