"""The `tieout reverse` command."""

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    BookIn,
    Period,
    ProjectOption,
    Reason,
    command,
)
from tieout_flows.cli.close_options import AllowClosed
from tieout_transforms.problems import AwaitingApproval


@command
def reverse(
    period: Period,
    project: ProjectOption = None,
    reason: Reason = "",
    book_in: BookIn = None,
    allow_closed: AllowClosed = False,
) -> None:
    """Take a whole period back, by posting its mirror image."""
    books = tieout.open(project)
    try:
        entry = books.reverse(period, reason=reason, book_in=book_in, allow_closed=allow_closed)
    except AwaitingApproval as waiting:
        from tieout_flows.notify.approvals import request_approval_from_command

        request_approval_from_command(
            books.project, period, waiting.id, str(waiting), waiting.result.report
        )
        terminal.print_err(f"Report: {waiting.result.report}")
        terminal.print_out(str(waiting), "bold yellow")
        raise typer.Exit(1) from None
    if entry:
        terminal.print_out(f"{period} was reversed as {entry.id}, booked in {entry.booked_in}.")
    else:
        terminal.print_out(f"{period} is already reversed.")
