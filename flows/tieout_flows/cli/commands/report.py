"""The `tieout report` command."""

from typing import TYPE_CHECKING, Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import Period, ProjectOption, command

if TYPE_CHECKING:
    pass


@command
def report(
    period: Period,
    project: ProjectOption = None,
    posting: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Report the period as it stood just after this posting."),
    ] = None,
) -> None:
    """Write a period's report and workbook from the ledger."""
    with terminal.progress("report"):
        paths = tieout.open(project).report(period, posting=posting)
    for path in paths:
        terminal.print_out(str(path))
