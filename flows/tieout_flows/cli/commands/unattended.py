"""`backfill` and `serve`."""

from contextlib import nullcontext
from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import Folder, Format, Formatted, Period, Reason, command
from tieout_flows.cli.commands.closes import Restate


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
    from tieout.books import gate
    from tieout_flows.cli.views.progress import shown
    from tieout_flows.month_range import Backfill, left_unposted
    from tieout_flows.runtime.connection import connected
    from tieout_flows.runtime.prefect_home import own_home

    books = tieout.open(project)
    asked = Backfill(first, last, restate, reason, preview, workers, dask)
    own_home().enter()
    server = connected(books.project, meanwhile=None if workers or dask else gate)
    with (
        shown(asked, len(asked.requests(books)), format) as progress,
        nullcontext() if preview else server,
    ):
        from tieout_flows.backfill import months_of, tracked_backfill
        from tieout_flows.runtime.engine import quieten

        if preview:
            quieten()
            for month in months_of(books, asked):
                progress.add(month)
        else:
            tracked_backfill(books, asked, progress.add)
    raise typer.Exit(int(left_unposted(progress.rows) is not None))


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
    from tieout_flows.runtime.prefect_home import own_home

    terminal.is_service = not work_pool
    loaded = tieout.open(project).project
    own_home().enter()

    from tieout_flows.schedule import service as serving

    if work_pool:
        serving.deploy(loaded, work_pool)
    else:
        serving.serve(loaded, port)
