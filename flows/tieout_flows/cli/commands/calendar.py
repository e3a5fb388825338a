"""The `tieout calendar` command."""

from enum import StrEnum
from typing import Annotated

import typer

from tieout_flows.cli.app import command
from tieout_transforms.fiscal_years import WEEKS, FiscalYears
from tieout_transforms.problems import UsageError

Pattern = StrEnum("Pattern", {name: name for name in ("months", *WEEKS)})  # type: ignore[misc]

Weekday = StrEnum("Weekday", "mon tue wed thu fri sat sun")

NamedBy = StrEnum("NamedBy", "start end")


@command
def calendar(
    first: Annotated[int, typer.Argument(min=1901, max=9000, help="The first fiscal year.")],
    last: Annotated[int | None, typer.Argument(max=9000, help="The last. Default: FIRST.")] = None,
    pattern: Annotated[
        Pattern, typer.Option(help="Weeks in a quarter's periods, or 13 of four.")
    ] = Pattern["months"],
    year_ends: Annotated[
        int, typer.Option(min=1, max=12, metavar="MONTH", help="The year's last month.")
    ] = 12,
    weekday: Annotated[Weekday, typer.Option(help="The day on which weeks end.")] = Weekday.sat,
    nearest: Annotated[
        bool,
        typer.Option(
            "--nearest/--last", help="End the year nearest to that month's end, or in it."
        ),
    ] = True,
    named_by: Annotated[
        NamedBy | None, typer.Option(help="Default: start if it ends before June, else end.")
    ] = None,
    adjustment: Annotated[
        bool, typer.Option("--adjustment", help="Add an adjustment period on each year's last day.")
    ] = False,
) -> None:
    """Print a fiscal calendar, to be saved as the project's `calendar`."""
    from tieout_flows.cli.views import output

    if last is not None and last < first:
        raise UsageError(f"{first} is after {last}. Name the earlier year first.")
    by_start = named_by == NamedBy.start if named_by else year_ends < 6
    years = FiscalYears(
        pattern, year_ends, list(Weekday).index(weekday), nearest, by_start, adjustment
    )
    rows = [
        {
            "period": name,
            "start": each.start,
            "end": each.end,
            "adjustment": str(each.adjustment).lower(),
        }
        for year in range(first, (last or first) + 1)
        for name, each in years.periods(year)
    ]
    output.write_csv(list(rows[0]), rows, [])
