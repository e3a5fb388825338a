"""The `tieout stack` command."""

import textwrap
from dataclasses import asdict

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import Format, FormatOption, OptionalPeriod, ProjectOption, command
from tieout_transforms.problems import join_names


@command
def stack(
    period: OptionalPeriod = None,
    project: ProjectOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Say which site holds each stack's tie-out; with a period, try leaving each step out."""
    from tieout_flows.cli.views import output

    books = tieout.open(project)
    review = books.stack(period)
    stacks = (books.project.at(period) if period else books.project.latest).settings.stacks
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
            terminal.print_out(f"{name}: {join_names(stacks[name].pools) or others}{dates}", "bold")
            holder = f"Held by {each.site}: {each.guarantee}, {each.arithmetic}. "
            paragraph = holder + each.explanation if each.site else each.explanation
            width = min(terminal.console().width, 90) - 2
            for line in [each.steps, *textwrap.wrap(paragraph, width), ""]:
                terminal.print_out(f"  {line}".rstrip())
    output.write_rows(tried if period or format == Format.table else held, format)
