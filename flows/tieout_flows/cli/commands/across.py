"""`statement`, `quality` and `tables`."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import Folder, Format, Formatted, OptionalPeriod, Period, command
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
    project: Folder = None,
    format: Formatted = Format.table,
) -> None:
    """Write each unit a page of what it was charged and why, or print the charges as data."""
    from tieout_flows.cli.views import output
    from tieout_transforms.exact import money

    found = tieout.open(project).statement(
        first, last, by=by, together=together, write=format == Format.table
    )
    if format == Format.table:
        terminal.say(
            f"Wrote {pluralise(len(found.pages), 'statement')}, a list of them and a workbook."
        )
        terminal.result(str(found.index))
        terminal.result(str(found.workbook))
        return
    rows = found.rows[[*found.unit, "period", "pool", "currency"]]
    posted = map(
        money.decimal_text, found.rows["posted_minor"].tolist(), found.rows["exponent"].tolist()
    )
    output.write_frame(rows.assign(posted=list(posted)), format, ["posted"])


@command
def quality(
    first: Period,
    last: OptionalPeriod = None,
    project: Folder = None,
    format: Formatted = Format.table,
) -> None:
    """Report on checks, drift, refusals and exceptions over a span of periods."""
    from tieout_flows.cli.views import output

    found = tieout.open(project).quality(first, last)
    runs = [
        {name: getattr(run, name) for name in ("period", "status", "at", "who", "id", "problems")}
        | {"checks": output.checks_json(run.checks)}
        for run in found.runs
    ]
    if format == Format.json:
        output.write_json({"runs": runs})
    elif format == Format.csv:
        rows = [
            run | check for run in runs for check in run["checks"] or [{"name": "", "outcome": ""}]
        ]
        output.write_csv(["period", "status", "at", "name", "outcome"], rows, [])
    else:
        output.write_rows(
            [
                {
                    "period": each.period,
                    "state": each.state.replace("_", " "),
                    "runs": len(each.runs),
                }
                | {"refused": sum(len(refusal.runs) for refusal in each.refusals)}
                | {"warnings": each.warnings}
                for each in found.periods
            ],
            format,
        )
    format.say(f"Report: {found.page}")


@command
def tables(
    out: Annotated[str, typer.Option(metavar="DIR", help="A folder, or an object store.")],
    project: Folder = None,
) -> None:
    """Write what stands posted as journal.parquet, pools.parquet and checks.parquet."""
    for path in tieout.open(project).tables(out):
        terminal.result(str(path))
