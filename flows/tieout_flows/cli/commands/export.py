"""The `tieout export` command."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import Format, FormatOption, Period, ProjectOption, Reason, command
from tieout_transforms.problems import Refused, join_names, problems_from

if TYPE_CHECKING:
    from tieout.export.undelivered import Delivered


_FORMATS = "csv, parquet, beancount, dynamics365, intacct, netsuite, quickbooks, xero, or your own."


def _built_in_formats() -> list[str]:
    from tieout.project.export_layouts import ExportOptions

    return ExportOptions().formats


@command
def export(
    period: Period,
    to: Annotated[
        str, typer.Option(metavar="FORMAT", help=_FORMATS, autocompletion=_built_in_formats)
    ],
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="A folder, or an address such as s3://bucket/key. Default: the schedule's, "
            "or else exports.",
        ),
    ] = None,
    currency: Annotated[
        str | None,
        typer.Option(
            metavar="CODE",
            help="Only this currency. Default: all, or the project's if files cannot name one "
            "and are not an entity's.",
        ),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also write the postings that were exported before.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="As --again, with today's accounts and columns.")
    ] = False,
    received: Annotated[
        bool, typer.Option("--received", help="The general ledger has the files that are in doubt.")
    ] = False,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Export where another ledger has exported.")
    ] = False,
    reason: Reason = "",
    project: ProjectOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Write the postings booked in a period as files for a general ledger, each of them once."""
    from tieout.export.destinations import recorded_destination
    from tieout.export.register import ExportDetail, exports
    from tieout_flows.cli.views import output

    books = tieout.open(project)
    try:
        done = books.export(
            period,
            to,
            out,
            currency=currency,
            again=again,
            replace=replace,
            received=received,
            take_over=take_over,
            reason=reason,
        )
    except Refused as refusal:
        if (done := refusal.result) is None:
            raise
    rows = [row for each in done.deliveries for row in _rows(each)]
    if not any(row["entities"] for row in rows):
        rows = [{k: v for k, v in row.items() if k != "entities"} for row in rows]
    warnings = problems_from(done.warnings, "export_warning")
    warnings += problems_from((due.sentence for due in done.due), "export_due")
    detail = ExportDetail.of(done.new.entry) if done.new else None
    if format == Format.json:
        status = "partial" if done.held else "exported" if done.deliveries else "unchanged"
        output.write_json(
            {
                "period": period,
                "format": to,
                "status": status,
                "postings": detail.postings if detail else [],
                "files": rows,
                "due": [asdict(each) for each in done.due],
                "problems": output.problems_json(done.held),
                "warnings": output.problems_json(warnings),
            }
        )
    elif format == Format.csv:
        columns = ["file", "posting", "lines", "currencies", "repeat", "sha256"]
        output.write_csv(list(rows[0]) if rows else columns, rows, [])
    else:
        output.write_rows([{k: v for k, v in row.items() if k != "sha256"} for row in rows], format)
    terminal.print_problems("Warning", warnings, "yellow")
    for each in done.resumed:
        doubts = {
            "received": " The files that were in doubt count as received.",
            "resent": " The files that were in doubt were sent again, and no others.",
        }
        format.say(
            f"Finished the export of {each.entry.period} that was stopped at {each.entry.at}."
            f"{doubts[each.answer] if each.answer else ''}"
        )
    if done.new and detail:
        if repeated := join_names(detail.repeated):
            terminal.print_err(
                f"Warning: {to} has had {repeated} before. Import it once.", "yellow"
            )
        format.say(
            f"Exported {join_names(detail.postings)} to {to}, tied to the ledger and recorded as "
            f"entry {done.new.entry.sequence}.{'' if done.new.files else ' It needs no file.'}",
            "bold green",
        )
    elif not done.resumed:
        earlier = [
            each for each in exports(books.project.ledger.history(), to) if each.period == period
        ]
        went = [
            f": {period} went to {to} at {last.at}, by {last.who}, into "
            f"{recorded_destination(books.project, ExportDetail.of(last).folder)}. --again repeats "
            "it"
            for last in earlier[-1:]
        ]
        format.say(f"Nothing new to export{''.join(went)}.")
    if done.held:
        raise Refused(done.held)


def _rows(delivered: "Delivered") -> list[dict[str, Any]]:
    from tieout.export.register import ExportDetail

    repeated = ExportDetail.of(delivered.entry).repeated
    return [
        {
            "file": str(delivered.folder / each.name),
            "posting": each.posting,
            "lines": each.lines,
            "entities": each.entities,
            "currencies": each.currencies,
            "repeat": each.posting in repeated,
            "sha256": each.sha256,
        }
        for each in delivered.files
    ]
