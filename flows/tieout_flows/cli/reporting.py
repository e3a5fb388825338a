"""The command that writes the controller's report: `report`."""

from typing import Annotated

import typer

from tieout_flows import terminal
from tieout_flows.cli.app import Folder, Period, command


@command
def report(
    period: Period,
    project: Folder = None,
    posting: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Report the month as it stood just after this posting."),
    ] = None,
) -> None:
    """Write a month's report and workbook from the ledger."""
    from tieout.project import Project
    from tieout.report import write

    with terminal.progress("report"):
        paths = write(Project.load(project), period, posting)
    for path in paths:
        terminal.result(str(path))
