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
        list[str] | None,
        typer.Option(
            "--ref",
            metavar="REF",
            help="An exported line's reference. Repeat it, or list several with commas.",
        ),
    ] = None,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Follow one line from the model's figure, through each site, to its cent in the ledger."""
    from tieout.explain.posted_pool import PostedPool
    from tieout.explain.references import listed_references
    from tieout_flows.cli.views import explanation

    books, refs = tieout.open(project), [e for text in ref or () for e in listed_references(text)]
    if refs[1:] and period is None:
        explanation.print_lines(books.explain(ref=refs), format)
        return
    found = books.explain(period, pool, *keys or (), ref=refs[0] if refs else None)
    if isinstance(found, PostedPool):
        explanation.print_pool(found, format)
    else:
        explanation.print_line(found, format)
