"""The `tieout lock` command."""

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
from tieout_transforms.problems import problems_from


@command
def lock(
    period: Period,
    project: ProjectOption = None,
    reason: Reason = "",
    incomplete: Annotated[
        bool,
        typer.Option("--incomplete", help="Lock although something is missing or has changed."),
    ] = False,
) -> None:
    """Allow no more postings dated in or before a period."""
    from tieout_flows.cli.views import ledger

    locked = tieout.open(project).lock(period, reason=reason, incomplete=incomplete)
    terminal.print_problems(
        "Warning", problems_from(locked.warnings, "period_incomplete"), "yellow"
    )
    ledger.print_due(locked.due)
    already = "" if locked.entry else "already "
    terminal.print_out(f"The ledger is {already}locked through {locked.through}.")
