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
    against: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Compare with another project, such as a budget."),
    ] = None,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Write each unit a page of what it was charged and why, or print the charges as data."""
    from tieout_flows.cli.views import output
    from tieout_transforms.exact import money

    found = tieout.open(project).statement(
        first, last, by=by, together=together, against=against, write=format == Format.table
    )
    if format == Format.table:
        terminal.print_err(
            f"Wrote {pluralise(len(found.pages), 'statement')}, a list of them and a workbook."
        )
        terminal.print_out(str(found.index))
        terminal.print_out(str(found.workbook))
        return
    rows = found.rows[[*found.unit, "period", "pool", "currency"]]
    exponents, figures = found.rows["exponent"].tolist(), ["posted", *["against"] * bool(against)]
    for name in figures:
        minor = found.rows.get(f"{name}_minor", found.rows["posted_minor"] * 0).tolist()
        rows[name] = list(map(money.decimal_text, minor, exponents))
    output.write_frame(rows, format, figures)
