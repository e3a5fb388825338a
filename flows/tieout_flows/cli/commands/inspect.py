"""The `tieout inspect` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows.cli.app import Format, FormatOption, Period, ProjectOption, command


@command
def inspect(
    period: Period,
    input: Annotated[
        str | None,
        typer.Argument(help="An input, such as pools, or a driver's name. Default: all."),
    ] = None,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Show how each input file is read: its titles, its columns and what becomes of each row."""
    from tieout_flows.cli.views.inspection import print_inspection

    print_inspection(tieout.open(project).inspect(period, input), format)
