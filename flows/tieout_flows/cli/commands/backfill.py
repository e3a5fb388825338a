"""The `tieout backfill` command."""

from contextlib import nullcontext
from typing import Annotated

import typer

import tieout
from tieout_flows.cli.app import Format, FormatOption, Period, ProjectOption, Reason, command
from tieout_flows.cli.close_options import Restate


@command
def backfill(
    first: Period,
    last: Period,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
    restate: Restate = False,
    reason: Reason = "",
    preview: Annotated[
        bool, typer.Option("--preview", help="Show what would change, and post nothing.")
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Prepare periods on a local Dask cluster of N."),
    ] = None,
    dask: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Prepare periods on this Dask scheduler's workers."),
    ] = None,
) -> None:
    """Close every period from FIRST to LAST, going on past any that is refused."""
    from tieout.books import great_expectations_gate
    from tieout_flows.backfill_options import BackfillOptions, backfill_refusal
    from tieout_flows.cli.views.backfill import backfill_progress
    from tieout_flows.runtime.connection import connected
    from tieout_flows.runtime.prefect_home import own_home

    books = tieout.open(project)
    asked = BackfillOptions(first, last, restate, reason, preview, workers, dask)
    own_home().enter()
    server = connected(
        books.project, meanwhile=None if workers or dask else great_expectations_gate
    )
    with (
        backfill_progress(asked, len(asked.requests(books)), format) as progress,
        nullcontext() if preview else server,
    ):
        from tieout_flows.backfill import run_backfill, tracked_backfill
        from tieout_flows.runtime.engine import silence_prefect_console

        if preview:
            silence_prefect_console()
            for month in run_backfill(books, asked):
                progress.add(month)
        else:
            tracked_backfill(books, asked, progress.add)
    raise typer.Exit(int(backfill_refusal(progress.rows) is not None))
