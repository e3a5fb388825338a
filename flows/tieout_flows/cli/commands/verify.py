"""The `tieout verify` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    Format,
    FormatOption,
    ProjectOption,
    command,
)
from tieout_transforms.problems import Problem


@command
def verify(
    project: ProjectOption = None,
    format: FormatOption = Format.table,
    head: Annotated[
        str | None,
        typer.Option(metavar="HASH", help="An earlier head hash, which must still be there."),
    ] = None,
) -> None:
    """Check that the ledger is intact, and re-perform its closes."""
    from tieout_flows.cli.views import output

    found = tieout.open(project).verify(head=head)
    closes = [
        {
            "period": each.entry.period,
            "posting": each.entry.id,
            "reperformed": each.result,
            "version_then": each.entry.version,
            "version_now": each.version_now,
            "detail": each.detail,
        }
        for each in found.reperformed
    ]
    problems, count = (
        [Problem(fault, code="ledger_damaged") for fault in found.faults],
        len(found.history.entries),
    )
    if format == Format.json:
        about: dict[str, object] = {
            "intact": not problems,
            "entries": count,
            "head": found.history.head,
        }
        about |= {"closes": closes, "problems": output.problems_json(problems)}
        output.write_json(about | {"warnings": output.problems_json(found.warnings)})
    else:
        output.write_rows(closes, format)
    terminal.print_problems("Warning", found.warnings, "yellow")
    terminal.print_problems("Fault", problems, "bold red")
    if problems:
        format.say("The ledger is NOT intact.", "bold red")
    else:
        format.say(
            f"The ledger is intact. Entries: {count}. Head: {found.history.head}", "bold green"
        )
    if unlike := sum(each.result != "same" for each in found.reperformed):
        format.say(
            f"{unlike} of {len(closes)} closes could not be re-performed to the same cents.",
            "yellow",
        )
    raise typer.Exit(int(bool(problems)))
