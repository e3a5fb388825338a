"""The `tieout reject` command."""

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
def reject(
    period: Period,
    id: Annotated[
        str, typer.Argument(metavar="ID", help="The id that awaits approval, or has it.")
    ],
    project: ProjectOption = None,
    reason: Reason = "",
) -> None:
    """Turn down a close, restatement or reversal, and withdraw any approval of it."""
    entry = tieout.open(project).reject(period, id, reason=reason)
    done = f"{entry.who} rejected {id}" if entry else f"{id} is already rejected"
    terminal.print_out(f"{done} for {period}. It is posted only if it is run and approved again.")
