"""`tieout explain`."""

from typing import Annotated

import typer

from tieout_flows.cli.app import Folder, Format, Formatted, OptionalPeriod, command
from tieout_transforms.problems import UsageError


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
    from tieout.explain import explanation, picking, posted_pool
    from tieout.project.file import Project
    from tieout_flows.cli.views import one_line

    if ref is not None and period is None:
        found, position = posted_pool.find_reference(Project.load(project).ledger, ref)
    elif ref is None and period and pool is not None:
        found = posted_pool.find_pool(Project.load(project).ledger, period, pool)
        if not keys:
            one_line.print_pool(found, format)
            return
        position = picking.pick(found, keys)
    else:
        raise UsageError(
            "Give a period, a pool and a line's keys, as in `tieout explain 2026-11 IT BU-3`, or "
            "else --ref alone."
        )
    one_line.print_line(explanation.explain(found, position), format)
