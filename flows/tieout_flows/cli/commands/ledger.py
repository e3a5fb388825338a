"""The commands that read or control the ledger."""

from typing import Annotated

import typer

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    BookIn,
    Folder,
    Format,
    Formatted,
    OptionalPeriod,
    Period,
    Reason,
    command,
)
from tieout_flows.cli.commands.closes import AllowClosed
from tieout_transforms.problems import AwaitingApproval, Problem, problems_from


@command
def show(
    period: OptionalPeriod = None,
    project: Folder = None,
    format: Formatted = Format.table,
    history: Annotated[bool, typer.Option("--history", help="List the ledger's entries.")] = False,
    pool: Annotated[
        list[str] | None, typer.Option(metavar="POOL", help="List this pool's lines.")
    ] = None,
) -> None:
    """Show what stands posted for a month, or every month's state."""
    from tieout_flows.cli.views import positions

    books = tieout.open(project)
    if history:
        positions.print_entries(books.show(period, history=True), format)
    elif period is None:
        positions.print_periods(books.show(), format)
    else:
        positions.print_standing(books.show(period, pool=pool), format, every_line=bool(pool))


@command
def reverse(
    period: Period,
    project: Folder = None,
    reason: Reason = "",
    book_in: BookIn = None,
    allow_closed: AllowClosed = False,
) -> None:
    """Take a whole month back, by posting its mirror image."""
    books = tieout.open(project)
    try:
        entry = books.reverse(period, reason=reason, book_in=book_in, allow_closed=allow_closed)
    except AwaitingApproval as waiting:
        from tieout_flows.notify.approvals import ask_from_command

        ask_from_command(books.project, period, waiting.id, str(waiting), waiting.result.report)
        terminal.say(f"Report: {waiting.result.report}")
        terminal.result(str(waiting), "bold yellow")
        raise typer.Exit(1) from None
    if entry:
        terminal.result(f"{period} was reversed as {entry.id}, booked in {entry.booked_in}.")
    else:
        terminal.result(f"{period} is already reversed.")


@command
def approve(
    period: Period,
    id: Annotated[str, typer.Argument(metavar="ID", help="The id that awaits approval.")],
    project: Folder = None,
    reason: Reason = "",
) -> None:
    """Approve a close, restatement or reversal that someone else prepared."""
    entry = tieout.open(project).approve(period, id, reason=reason)
    done = f"{entry.who} approved" if entry else "You have already approved"
    terminal.result(f"{done} {id} for {period}. The next run by someone else posts it.")


@command
def reject(
    period: Period,
    id: Annotated[
        str, typer.Argument(metavar="ID", help="The id that awaits approval, or has it.")
    ],
    project: Folder = None,
    reason: Reason = "",
) -> None:
    """Turn down a close, restatement or reversal, and withdraw any approval of it."""
    entry = tieout.open(project).reject(period, id, reason=reason)
    done = f"{entry.who} rejected {id}" if entry else f"{id} is already rejected"
    terminal.result(f"{done} for {period}. It is posted only if it is run and approved again.")


@command
def lock(
    period: Period,
    project: Folder = None,
    reason: Reason = "",
    incomplete: Annotated[
        bool,
        typer.Option("--incomplete", help="Lock although something is missing or has changed."),
    ] = False,
) -> None:
    """Allow no more postings dated in or before a month."""
    from tieout_flows.cli.views import positions

    locked = tieout.open(project).lock(period, reason=reason, incomplete=incomplete)
    terminal.tell("Warning", problems_from(locked.warnings, "period_incomplete"), "yellow")
    positions.say_due(locked.due)
    already = "" if locked.entry else "already "
    terminal.result(f"The ledger is {already}locked through {locked.through}.")


@command
def unlock(period: Period, project: Folder = None, reason: Reason = "") -> None:
    """Open a locked month again, and all after it."""
    already = "" if tieout.open(project).unlock(period, reason=reason) else "already "
    terminal.result(f"{period} and all later months are {already}open.")


@command
def claim(
    project: Folder = None,
    reason: Reason = "",
    without_files: Annotated[
        bool, typer.Option("--without-files", help="Go on although some postings' files are lost.")
    ] = False,
) -> None:
    """After a move or a restore, make this the one folder that writes to a PostgreSQL catalog."""
    books = tieout.open(project)
    if books.claim(reason=reason, without_files=without_files):
        folder = books.project.ledger.folder
        terminal.result(f"The catalog now belongs to {folder}, and to no other folder.")
    else:
        terminal.result("This folder can write to its catalog already.")


@command
def backup(
    destination: Annotated[
        str, typer.Argument(metavar="DEST", help="A folder, or an address such as s3://bucket/key.")
    ],
    project: Folder = None,
) -> None:
    """Copy the ledger, whole, to a place that is empty or holds an earlier backup of it."""
    done = tieout.open(project).backup(destination)
    terminal.tell("Warning", problems_from(done.warnings, "backup_warning"), "yellow")
    terminal.result(
        f"{done.folder} holds the ledger. Entries: {done.entries}, of which {done.new} are new. "
        f"Head: {done.head}"
    )


@command
def verify(
    project: Folder = None,
    format: Formatted = Format.table,
    head: Annotated[
        str | None,
        typer.Option(metavar="HASH", help="An earlier head hash, which must still be there."),
    ] = None,
) -> None:
    """Check that the ledger is intact, and re-perform its closes."""
    from tieout_flows.cli.views import output

    found = tieout.open(project).verify(head=head)
    closes = [
        {
            "period": each.entry.period,
            "posting": each.entry.id,
            "reperformed": each.result,
            "version_then": each.entry.version,
            "version_now": each.version_now,
            "detail": each.detail,
        }
        for each in found.reperformed
    ]
    problems, count = (
        [Problem(fault, code="ledger_damaged") for fault in found.faults],
        len(found.history.entries),
    )
    if format == Format.json:
        about: dict[str, object] = {
            "intact": not problems,
            "entries": count,
            "head": found.history.head,
        }
        about |= {"closes": closes, "problems": output.problems_json(problems)}
        output.write_json(about | {"warnings": output.problems_json(found.warnings)})
    else:
        output.write_rows(closes, format)
    terminal.tell("Warning", found.warnings, "yellow")
    terminal.tell("Fault", problems, "bold red")
    if problems:
        format.say("The ledger is NOT intact.", "bold red")
    else:
        format.say(
            f"The ledger is intact. Entries: {count}. Head: {found.history.head}", "bold green"
        )
    if unlike := sum(each.result != "same" for each in found.reperformed):
        format.say(
            f"{unlike} of {len(closes)} closes could not be re-performed to the same cents.",
            "yellow",
        )
    raise typer.Exit(int(bool(problems)))
