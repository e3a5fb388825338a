"""The `tieout show` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows.cli.app import (
    Format,
    FormatOption,
    OptionalPeriod,
    ProjectOption,
    command,
)


@command
def show(
    period: OptionalPeriod = None,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
    history: Annotated[bool, typer.Option("--history", help="List the ledger's entries.")] = False,
    pool: Annotated[
        list[str] | None, typer.Option(metavar="POOL", help="List this pool's lines.")
    ] = None,
) -> None:
    """Show what stands posted for a period, or every period's state."""
    from tieout_flows.cli.views import ledger

    books = tieout.open(project)
    if history:
        ledger.print_entries(books.show(period, history=True), format)
    elif period is None:
        ledger.print_periods(books.show(), format)
    else:
        ledger.print_posted_period(books.show(period, pool=pool), format, every_line=bool(pool))
