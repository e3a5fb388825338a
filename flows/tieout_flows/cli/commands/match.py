"""The `tieout match` command."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import Format, FormatOption, Period, ProjectOption, command
from tieout_transforms.problems import Problem


@command
def match(
    period: Period,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The general ledger's extract.")],
    entity: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this entity's books.")
    ] = None,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Check that the general ledger has every line booked in a period, once and unchanged."""
    from tieout.match.outcomes import FAULTS, Difference, MatchDetail
    from tieout_flows.cli.views import output

    found = tieout.open(project).match(period, file, entity=entity)
    lists = {fault: [each.model_dump() for each in getattr(found, fault)] for fault in FAULTS}
    if format == Format.json:
        about: dict[str, object] = {"period": period, "entity": entity, "agrees": found.agrees}
        about |= {"compared": found.compared, "not_compared": found.not_compared}
        files = MatchDetail.of(found.entry).files
        output.write_json(about | {"files": files, "matched": found.matched} | lists)
    elif format == Format.csv:
        rows = [{"difference": fault} | each for fault in FAULTS for each in lists[fault]]
        output.write_csv(["difference", *Difference.model_fields], rows, ["booked", "found"])
    else:
        for fault in FAULTS:
            told = [
                Problem(each["message"], code="general_ledger_differs") for each in lists[fault]
            ]
            terminal.print_problems(fault.capitalize(), told, "bold red", most=20)
    format.say(found.verdict, "bold green" if found.agrees else "bold red")
    raise typer.Exit(int(not found.agrees))
