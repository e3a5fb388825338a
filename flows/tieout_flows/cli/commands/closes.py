"""`preview` and `close`."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import BookIn, Folder, Format, Formatted, Period, Reason, command

Restate = Annotated[
    bool, typer.Option("--restate", help="Reverse and rebook the posted pools that have changed.")
]
Only = Annotated[
    list[str] | None,
    typer.Option("--pool", metavar="POOL", help="Only this pool. May be repeated."),
]
Excepted = Annotated[
    list[str] | None, typer.Option("--except", metavar="POOL", help="Leave this pool for later.")
]
Accept = Annotated[
    list[str] | None, typer.Option(metavar="POOL", help="Let this pool past max_adjustment once.")
]
Approved = Annotated[
    str | None, typer.Option(metavar="ID", help="Post only what the preview with this id showed.")
]
AllowClosed = Annotated[
    bool,
    typer.Option("--allow-closed", help="With --book-in: post to units that have closed by then."),
]


@command
def preview(
    period: Period,
    project: Folder = None,
    format: Formatted = Format.table,
    pool: Only = None,
    excepted: Excepted = None,
    accept: Accept = None,
    restate: Restate = False,
    reason: Reason = "",
    book_in: BookIn = None,
    allow_closed: AllowClosed = False,
    report: Annotated[bool, typer.Option("--report", help="Also write a draft report.")] = False,
) -> None:
    """Run the whole close and its expectations, posting nothing."""
    from tieout_flows.cli.views.outcome import print_result

    result = tieout.open(project).preview(
        period,
        pool=pool,
        excepted=excepted,
        accept=accept,
        restate=restate,
        reason=reason,
        book_in=book_in,
        allow_closed=allow_closed,
        report=report,
    )
    if result.report:
        terminal.say(f"Draft report: {result.report}")
    print_result(result, format)
    raise typer.Exit(int(result.status == "refused"))


@command
def close(
    period: Period,
    project: Folder = None,
    format: Formatted = Format.table,
    pool: Only = None,
    excepted: Excepted = None,
    accept: Accept = None,
    restate: Restate = False,
    reason: Reason = "",
    book_in: BookIn = None,
    approved: Approved = None,
    allow_closed: AllowClosed = False,
) -> None:
    """Close a month through the Prefect flow, and post it if every expectation holds."""
    from tieout.books import gate
    from tieout.close.request import Request
    from tieout.close.result import ReportFailed
    from tieout_flows.cli.views.outcome import print_result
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

    with connected(books.project, meanwhile=gate):
        from tieout_flows.close import tracked_close

        try:
            result = tracked_close(books, request, shown=True)
        except ReportFailed as failure:
            print_result(failure.result, format)  # what was posted is said all the same
            raise
        terminal.say(f"Report: {result.report}")
        print_result(result, format)
    raise typer.Exit(int(result.status in ("refused", "awaiting_approval")))
