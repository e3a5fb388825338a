"""`stack` and `compare`."""

import math
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from tieout_flows import terminal
from tieout_flows.cli.app import Folder, Format, Formatted, OptionalPeriod, Period, command
from tieout_transforms.config import calendar
from tieout_transforms.problems import Refused, UsageError, listed

_ERRORS = [
    f"{kind}_error_{when}" for kind in ("absolute", "squared") for when in ("before", "after")
]


@command
def stack(
    period: OptionalPeriod = None, project: Folder = None, format: Formatted = Format.table
) -> None:
    """Say which site holds each stack's tie-out; with a month, try leaving each step out."""
    from tieout.project.file import Project
    from tieout.trials.left_out import leave_each_out
    from tieout_flows.cli.views import output
    from tieout_transforms.config.holding import holding

    loaded = Project.load(project)
    stacks = loaded.settings.stacks
    held = [
        {"stack": name, "pools": each.pools, **asdict(holding(each))}
        for name, each in stacks.items()
    ]
    tried = [asdict(each) for each in leave_each_out(loaded, period)] if period else []
    if format == Format.json:
        output.write_json({"stacks": held, "left_out": tried})
        return
    if format == Format.table:
        for each, settings in zip(held, stacks.values(), strict=True):
            dates = "".join(
                f" {word} {day}"
                for word, day in (("from", settings.since), ("until", settings.until))
                if day
            )
            pools = listed(settings.pools) or (
                "all other pools" if each["stack"] == "default" else "no pools"
            )
            terminal.result(f"{each['stack']}: {pools}{dates}", "bold")
            holder = f"Held by {each['site']}: {each['guarantee']}, {each['arithmetic']}."
            paragraph = f"{holder if each['site'] else ''} {each['explanation']}".strip()
            for line in [
                each["steps"],
                *textwrap.wrap(paragraph, min(terminal.console().width, 90) - 2),
                "",
            ]:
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
        Path | None,
        typer.Option(metavar="OTHER", help="A second model's output, to set beside the first."),
    ] = None,
) -> None:
    """Run several stacks side by side, posting nothing."""
    from tieout.project.file import Project
    from tieout.trials import comparison
    from tieout_flows.cli.views import output
    from tieout_transforms.config.options import unknown

    loaded = Project.load(project)
    if last and last < first:
        raise UsageError(f"{last} is before {first}. Give the earlier month first.")
    own, standard = loaded.settings.stacks, comparison.built_in_stacks()
    known = standard | own
    stacks = dict(standard if built_in else {} if stack else own if len(own) > 1 else own | known)
    for name in stack or []:
        if name not in known:
            raise UsageError(unknown("stack", name, known))
        stacks[name] = known[name]
    models = {loaded.file.inputs.allocations.path: loaded}
    if allocations:
        models[str(allocations)] = comparison.with_allocations(loaded, str(allocations.absolute()))

    found = comparison.compare(models, calendar.between(first, last or first), stacks, pool or [])
    rows = [_compared(row, format, len(models) > 1) for row in found.rows.to_dict("records")]
    output.write_rows(rows, format, ["miss", "miss_rounded_alone", "plug", *_ERRORS])
    terminal.tell("Left out", found.refusals, "yellow", most=10)
    if found.problems or not rows:
        raise Refused(found.problems or "No pool was compared. Check --pool and --stack.")
    terminal.say("A miss of zero says that a pool ties. Only its errors say whether it is right.")


def _compared(row: dict[str, Any], format: Format, two_models: bool) -> dict[str, Any]:
    from tieout_transforms.exact import money

    exponent, for_people = row["exponent"], format == Format.table
    minor = money.shown if for_people else money.plain
    errors = {
        name: None
        if math.isnan(row[name])
        else f"{row[name]:{',' * for_people}.{exponent + 2 * ('squared' in name)}f}"
        for name in _ERRORS
    }
    return {
        **{
            name: row[name]
            for name in ("pool", "currency", *["model"] * two_models, "stack", "periods")
        },
        "miss": minor(row["miss_minor"], exponent),
        "miss_rounded_alone": minor(row["miss_rounded_minor"], exponent),
        "lines_changed": row["lines_changed"],
        "plug": minor(row["plug_minor"], exponent),
        "periods_with_actuals": row["periods_with_actuals"],
        **errors,
    }
