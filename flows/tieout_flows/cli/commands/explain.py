"""The `tieout explain` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows.cli.app import Format, FormatOption, OptionalPeriod, ProjectOption, command


@command
def explain(
    period: OptionalPeriod = None,
    pool: Annotated[str | None, typer.Argument(help="The pool.")] = None,
    keys: Annotated[
        list[str] | None,
        typer.Argument(help="Enough of a line's keys to pick it. With none, the lines are listed."),
    ] = None,
    ref: Annotated[
        str | None, typer.Option("--ref", metavar="REF", help="An exported line's reference.")
    ] = None,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Follow one line from the model's figure, through each site, to its cent in the ledger."""
    from tieout.explain.posted_pool import PostedPool
    from tieout_flows.cli.views import explanation

    found = tieout.open(project).explain(period, pool, *keys or (), ref=ref)
    if isinstance(found, PostedPool):
        explanation.print_pool(found, format)
    else:
        explanation.print_line(found, format)
