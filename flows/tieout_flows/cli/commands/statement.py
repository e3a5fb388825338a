"""The `tieout statement` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    Format,
    FormatOption,
    OptionalPeriod,
    Period,
    ProjectOption,
    command,
)
from tieout_transforms.problems import pluralise


@command
def statement(
    first: Period,
    last: OptionalPeriod = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="DIMENSION", help="Whose statements. Default: each unit's."),
    ] = None,
    together: Annotated[
        bool,
        typer.Option("--together", help="Take units with the same key for one, wherever they lie."),
    ] = False,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Write each unit a page of what it was charged and why, or print the charges as data."""
    from tieout_flows.cli.views import output
    from tieout_transforms.exact import money

    found = tieout.open(project).statement(
        first, last, by=by, together=together, write=format == Format.table
    )
    if format == Format.table:
        terminal.print_err(
            f"Wrote {pluralise(len(found.pages), 'statement')}, a list of them and a workbook."
        )
        terminal.print_out(str(found.index))
        terminal.print_out(str(found.workbook))
        return
    rows = found.rows[[*found.unit, "period", "pool", "currency"]]
    posted = map(
        money.decimal_text, found.rows["posted_minor"].tolist(), found.rows["exponent"].tolist()
    )
    output.write_frame(rows.assign(posted=list(posted)), format, ["posted"])
