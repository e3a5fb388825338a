"""The `tieout quality` command."""

import tieout
from tieout_flows.cli.app import (
    Format,
    FormatOption,
    OptionalPeriod,
    Period,
    ProjectOption,
    command,
)


@command
def quality(
    first: Period,
    last: OptionalPeriod = None,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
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
