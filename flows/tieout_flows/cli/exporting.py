"""`tieout export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tieout_flows import terminal
from tieout_flows.cli.app import Folder, Format, Formatted, Period, Reason, command
from tieout_transforms.problems import Problem, listed

if TYPE_CHECKING:
    from tieout.export.exporting import Delivered

_FORMATS = "csv, parquet, beancount, dynamics365, netsuite, quickbooks, xero, or your own layout."


@command
def export(
    period: Period,
    to: Annotated[str, typer.Option(metavar="FORMAT", help=_FORMATS)],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: exports, in the project.")
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also write the postings that were exported before.")
    ] = False,
    reason: Reason = "",
    project: Folder = None,
    format: Formatted = Format.table,
) -> None:
    """Write the postings booked in a month as files for a general ledger, each of them once."""
    from tieout.export.exporting import export_period
    from tieout.export.register import exports
    from tieout.project import Project
    from tieout_flows.cli import output

    loaded = Project.load(project)
    folder = out or loaded.root / "exports"
    done = export_period(loaded, period, to, folder, again=again, reason=reason)
    deliveries = [*done.resumed, *filter(None, [done.new])]
    rows = [row for each in deliveries for row in _rows(each)]
    warnings = [Problem(each) for each in done.warnings]
    if format == Format.json:
        output.write_json(
            {
                "period": period,
                "format": to,
                "status": "exported" if deliveries else "unchanged",
                "postings": done.new.entry.detail["postings"] if done.new else [],
                "files": rows,
                "warnings": output.problems_json(warnings),
            }
        )
    elif format == Format.csv:
        output.write_csv(["file", "posting", "lines", "currencies", "repeat", "sha256"], rows, [])
    else:
        output.write_rows([{k: v for k, v in row.items() if k != "sha256"} for row in rows], format)

    terminal.tell("Warning", warnings, "yellow")
    say = terminal.result if format == Format.table else terminal.say
    for each in done.resumed:
        say(f"Finished the export of {each.entry.period} that was stopped at {each.entry.at}.")
    if done.new:
        detail = done.new.entry.detail
        if repeated := listed(detail["repeated"]):
            terminal.say(f"Warning: {to} has had {repeated} before. Import it once.", "yellow")
        say(
            f"Exported {listed(detail['postings'])} to {to}, tied to the ledger and recorded as "
            f"entry {done.new.entry.sequence}.{'' if done.new.files else ' It needs no file.'}",
            "bold green",
        )
    elif not done.resumed:
        last = [each for each in exports(loaded.ledger.history(), to) if each.period == period][-1]
        say(
            f"Nothing new to export: {period} went to {to} at {last.at}, by {last.who}, into "
            f"{loaded.root / last.detail['folder']}. --again repeats it."
        )


def _rows(delivered: "Delivered") -> list[dict[str, Any]]:
    return [
        {
            "file": str(delivered.folder / each.name),
            "posting": each.posting,
            "lines": each.lines,
            "currencies": each.currencies,
            "repeat": each.posting in delivered.entry.detail["repeated"],
            "sha256": each.sha256,
        }
        for each in delivered.files
    ]
