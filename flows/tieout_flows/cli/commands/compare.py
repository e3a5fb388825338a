"""The `tieout compare` command."""

import math
from typing import Annotated, Any

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    Format,
    FormatOption,
    OptionalPeriod,
    Period,
    ProjectOption,
    command,
)
from tieout_transforms.problems import Refused

_ERRORS = [
    f"{kind}_error_{when}" for kind in ("absolute", "squared") for when in ("before", "after")
]


@command
def compare(
    first: Period,
    last: OptionalPeriod = None,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
    stack: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A stack of the project, or a built-in one."),
    ] = None,
    built_in: Annotated[
        bool, typer.Option("--built-in", help="Use the built-in stacks, one for each site.")
    ] = False,
    pool: Annotated[list[str] | None, typer.Option(metavar="POOL", help="Only this pool.")] = None,
    allocations: Annotated[
        str | None,
        typer.Option(metavar="OTHER", help="A second model's output, to set beside the first."),
    ] = None,
) -> None:
    """Run several stacks side by side, posting nothing."""
    from tieout_flows.cli.views import output

    found = tieout.open(project).compare(
        first, last, stack=stack, built_in=built_in, pool=pool, allocations=allocations
    )
    rows = [_compared(row, format, bool(allocations)) for row in found.rows.to_dict("records")]
    output.write_rows(rows, format, ["miss", "miss_rounded_alone", "plug", *_ERRORS])
    terminal.print_problems("Left out", found.refusals, "yellow", most=10)
    if found.problems or not rows:
        raise Refused(
            found.problems or "No pool was compared. Check --pool and --stack.",
            code="nothing_compared",
        )
    terminal.print_err(
        "A miss of zero says that a pool ties. Only its errors say whether it is right."
    )


def _compared(row: dict[Any, Any], format: Format, two_models: bool) -> dict[str, Any]:
    from tieout_transforms.exact import money

    exponent, for_people = row["exponent"], format == Format.table
    minor = money.format_minor if for_people else money.decimal_text
    errors = {
        name: None
        if math.isnan(row[name])
        else f"{row[name]:{',' * for_people}.{exponent + 2 * ('squared' in name)}f}"
        for name in _ERRORS
    }
    return {
        **{n: row[n] for n in ("pool", "currency", *["model"] * two_models, "stack", "periods")},
        "miss": minor(row["miss_minor"], exponent),
        "miss_rounded_alone": minor(row["miss_rounded_minor"], exponent),
        "lines_changed": row["lines_changed"],
        "plug": minor(row["plug_minor"], exponent),
        "periods_with_actuals": row["periods_with_actuals"],
        **errors,
    }
