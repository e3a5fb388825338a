"""The `tieout approve` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    Period,
    ProjectOption,
    Reason,
    command,
)


@command
def approve(
    period: Period,
    id: Annotated[str, typer.Argument(metavar="ID", help="The id that awaits approval.")],
    project: ProjectOption = None,
    reason: Reason = "",
) -> None:
    """Approve a close, restatement or reversal that someone else prepared."""
    entry = tieout.open(project).approve(period, id, reason=reason)
    done = f"{entry.who} approved" if entry else "You have already approved"
    terminal.print_out(f"{done} {id} for {period}. The next run by someone else posts it.")
