"""`explain`, `inspect` and `schema`."""

import json
import sys
from typing import Annotated

import typer

import tieout
from tieout_flows.cli.app import Folder, Format, Formatted, OptionalPeriod, Period, command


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
    project: Folder = None,
    format: Formatted = Format.table,
) -> None:
    """Follow one line from the model's figure, through each site, to its cent in the ledger."""
    from tieout.explain.posted_pool import PostedPool
    from tieout_flows.cli.views import one_line

    found = tieout.open(project).explain(period, pool, *keys or (), ref=ref)
    if isinstance(found, PostedPool):
        one_line.print_pool(found, format)
    else:
        one_line.print_line(found, format)


@command
def inspect(
    period: Period,
    input: Annotated[
        str | None,
        typer.Argument(help="An input, such as pools, or a driver's name. Default: all."),
    ] = None,
    project: Folder = None,
    format: Formatted = Format.table,
) -> None:
    """Show how each input file is read: its titles, its columns and what becomes of each row."""
    from tieout_flows.cli.views.files import print_inspection

    print_inspection(tieout.open(project).inspect(period, input), format)


@command
def schema() -> None:
    """Print the JSON Schema of the project file, for an editor."""
    from tieout.project.json_schema import project_schema

    sys.stdout.write(json.dumps(project_schema(), indent=2) + "\n")
