"""`backfill` and `serve`."""

from typing import Annotated

import typer

from tieout_flows.cli.app import Folder, Format, Formatted, Period, Reason, command
from tieout_flows.cli.commands.closes import Restate
from tieout_transforms.problems import Refused


@command
def backfill(
    first: Period,
    last: Period,
    project: Folder = None,
    format: Formatted = Format.table,
    restate: Restate = False,
    reason: Reason = "",
    preview: Annotated[
        bool, typer.Option("--preview", help="Show what would change, and post nothing.")
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Prepare months on a local Dask cluster of N."),
    ] = None,
    dask: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Prepare months on this Dask scheduler's workers."),
    ] = None,
) -> None:
    """Close every month from FIRST to LAST, going on past any that is refused."""
    from dataclasses import asdict

    from tieout.project.file import Project
    from tieout_flows.runtime.prefect_home import own_home

    loaded = Project.load(project)
    own_home().enter()

    from tieout_flows.backfill import Backfill, backfill_flow, listener
    from tieout_flows.cli.views.progress import shown
    from tieout_flows.runtime.connection import connected
    from tieout_flows.runtime.engine import quieten
    from tieout_flows.runtime.worker import gate

    asked = Backfill(first, last, restate, reason, preview, workers, dask)
    with shown(asked, format) as progress:
        if preview:
            quieten()
            progress.start()
            for row in asked.rows(loaded):
                progress.add(row)
        else:
            listener.set(progress.add)
            with connected(loaded, meanwhile=None if workers or dask else gate):
                progress.start()
                try:
                    backfill_flow(str(loaded.root), **asdict(asked))
                except Refused:
                    if not (progress.is_complete and progress.has_refusals):
                        raise
    raise typer.Exit(int(progress.has_refusals))


@command
def serve(
    project: Folder = None,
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
    from tieout.project.file import Project
    from tieout_flows.runtime.prefect_home import own_home

    loaded = Project.load(project)
    own_home().enter()

    from tieout_flows.schedule import service as serving

    if work_pool:
        serving.deploy(loaded, work_pool)
    else:
        serving.serve(loaded, port)
