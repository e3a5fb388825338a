"""The `tieout backup` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    ProjectOption,
    command,
)
from tieout_transforms.problems import problems_from


@command
def backup(
    destination: Annotated[
        str, typer.Argument(metavar="DEST", help="A folder, or an address such as s3://bucket/key.")
    ],
    project: ProjectOption = None,
) -> None:
    """Copy the ledger, whole, to a place that is empty or holds an earlier backup of it."""
    done = tieout.open(project).backup(destination)
    terminal.print_problems("Warning", problems_from(done.warnings, "backup_warning"), "yellow")
    terminal.print_out(
        f"{done.folder} holds the ledger. Entries: {done.entries}, of which {done.new} are new. "
        f"Head: {done.head}"
    )
