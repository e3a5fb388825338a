"""The `tieout preview` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    BookIn,
    Format,
    FormatOption,
    Period,
    ProjectOption,
    Reason,
    command,
)
from tieout_flows.cli.close_options import Accept, AllowClosed, Excepted, Only, Restate


@command
def preview(
    period: Period,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
    pool: Only = None,
    excepted: Excepted = None,
    accept: Accept = None,
    restate: Restate = False,
    reason: Reason = "",
    book_in: BookIn = None,
    allow_closed: AllowClosed = False,
    report: Annotated[bool, typer.Option("--report", help="Also write a draft report.")] = False,
) -> None:
    """Run the whole close and its expectations, posting nothing."""
    from tieout_flows.cli.views.close_result import print_result

    result = tieout.open(project).preview(
        period,
        pool=pool,
        excepted=excepted,
        accept=accept,
        restate=restate,
        reason=reason,
        book_in=book_in,
        allow_closed=allow_closed,
        report=report,
    )
    if result.report:
        terminal.print_err(f"Draft report: {result.report}")
    print_result(result, format)
    raise typer.Exit(int(result.status == "refused"))
