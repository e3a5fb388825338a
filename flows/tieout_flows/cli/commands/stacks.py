"""`stack` and `compare`."""

import math
import textwrap
from dataclasses import asdict
from typing import Annotated, Any

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import Folder, Format, Formatted, OptionalPeriod, Period, command
from tieout_transforms.problems import Refused, join_names

_ERRORS = [
    f"{kind}_error_{when}" for kind in ("absolute", "squared") for when in ("before", "after")
]


@command
def stack(
    period: OptionalPeriod = None, project: Folder = None, format: Formatted = Format.table
) -> None:
    """Say which site holds each stack's tie-out; with a month, try leaving each step out."""
    from tieout_flows.cli.views import output

    books = tieout.open(project)
    review, stacks = books.stack(period), books.project.settings.stacks
    held = [
        {"stack": name, "pools": stacks[name].pools, **asdict(each)}
        for name, each in review.holdings.items()
    ]
    tried = list(map(asdict, review.left_out))
    if format == Format.json:
        output.write_json({"stacks": held, "left_out": tried})
        return
    if format == Format.table:
        for name, each in review.holdings.items():
            days = {"from": stacks[name].since, "until": stacks[name].until}
            dates = "".join(f" {word} {day}" for word, day in days.items() if day)
            others = "all other pools" if name == "default" else "no pools"
            terminal.result(f"{name}: {join_names(stacks[name].pools) or others}{dates}", "bold")
            holder = f"Held by {each.site}: {each.guarantee}, {each.arithmetic}. "
            paragraph = holder + each.explanation if each.site else each.explanation
            width = min(terminal.console().width, 90) - 2
            for line in [each.steps, *textwrap.wrap(paragraph, width), ""]:
                terminal.result(f"  {line}".rstrip())
    output.write_rows(tried if period or format == Format.table else held, format)


@command
def compare(
    first: Period,
    last: OptionalPeriod = None,
    project: Folder = None,
    format: Formatted = Format.table,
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
    terminal.tell("Left out", found.refusals, "yellow", most=10)
    if found.problems or not rows:
        raise Refused(
            found.problems or "No pool was compared. Check --pool and --stack.",
            code="nothing_compared",
        )
    terminal.say("A miss of zero says that a pool ties. Only its errors say whether it is right.")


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
