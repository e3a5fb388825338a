"""The `tieout tables` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    ProjectOption,
    command,
)


@command
def tables(
    out: Annotated[str, typer.Option(metavar="DIR", help="A folder, or an object store.")],
    project: ProjectOption = None,
) -> None:
    """Write what stands posted as parquet tables, for a BI tool."""
    files = tieout.open(project).tables(out)
    for path in filter(None, [*files, files.by_account]):
        terminal.print_out(str(path))
