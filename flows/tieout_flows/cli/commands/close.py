"""The `tieout close` command."""

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    BookIn,
    Format,
    FormatOption,
    Period,
    ProjectOption,
    Reason,
    command,
)
from tieout_flows.cli.close_options import Accept, AllowClosed, Approved, Excepted, Only, Restate


@command
def close(
    period: Period,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
    pool: Only = None,
    excepted: Excepted = None,
    accept: Accept = None,
    restate: Restate = False,
    reason: Reason = "",
    book_in: BookIn = None,
    approved: Approved = None,
    allow_closed: AllowClosed = False,
) -> None:
    """Close a period through the Prefect flow, and post it if every expectation holds."""
    from tieout.books import great_expectations_gate
    from tieout.close.request import Request
    from tieout.close.result import ReportFailed
    from tieout_flows.cli.views.close_result import print_result
    from tieout_flows.runtime.prefect_home import own_home

    # Slips in the command or the project file are reported before Prefect takes its time to start.
    books = tieout.open(project)
    only, left, accepted = (tuple(each or ()) for each in (pool, excepted, accept))
    request = Request(
        period, restate, reason, only, left, accepted, book_in, approved, allow_closed
    )
    request.require_reason()
    own_home().enter()

    from tieout_flows.runtime.connection import connected

    with connected(books.project, meanwhile=great_expectations_gate):
        from tieout_flows.close import tracked_close

        try:
            result = tracked_close(books, request, shown=True)
        except ReportFailed as failure:
            print_result(failure.result, format)  # what was posted is said all the same
            raise
        terminal.print_err(f"Report: {result.report}")
        print_result(result, format)
    raise typer.Exit(int(result.status in ("refused", "awaiting_approval")))
