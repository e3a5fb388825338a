"""The `tieout claim` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    ProjectOption,
    Reason,
    command,
)


@command
def claim(
    project: ProjectOption = None,
    reason: Reason = "",
    without_files: Annotated[
        bool, typer.Option("--without-files", help="Go on although some postings' files are lost.")
    ] = False,
) -> None:
    """After a move or a restore, make this the one folder that writes to a PostgreSQL catalog."""
    books = tieout.open(project)
    if books.claim(reason=reason, without_files=without_files):
        folder = books.project.ledger.folder
        terminal.print_out(f"The catalog now belongs to {folder}, and to no other folder.")
    else:
        terminal.print_out("This folder can write to its catalog already.")
