"""`init`, `preview` and `close`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tieout_flows import terminal
from tieout_flows.cli.app import BookIn, Folder, Format, Formatted, Period, Reason, command
from tieout_transforms.problems import Refused

Restate = Annotated[
    bool, typer.Option("--restate", help="Reverse and rebook the posted pools that have changed.")
]
Only = Annotated[
    list[str] | None,
    typer.Option("--pool", metavar="POOL", help="Only this pool. May be repeated."),
]
Excepted = Annotated[
    list[str] | None, typer.Option("--except", metavar="POOL", help="Leave this pool for later.")
]
Accept = Annotated[
    list[str] | None, typer.Option(metavar="POOL", help="Let this pool past max_adjustment once.")
]
Approved = Annotated[
    str | None, typer.Option(metavar="ID", help="Post only what the preview with this id showed.")
]
AllowClosed = Annotated[
    bool,
    typer.Option("--allow-closed", help="With --book-in: post to units that have closed by then."),
]


@command
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(help="Another seed gives other figures.")] = 1,
) -> None:
    """Write the example project, a synthetic company."""
    from tieout.example import BROKEN_MONTH, FIVE_UNIT_MONTH, write_example

    write_example(folder, seed)
    terminal.result(f"Wrote a synthetic example project to {folder}. In that folder, try:")
    terminal.result(f"  tieout close {FIVE_UNIT_MONTH}    a month that ties")
    terminal.result(f"  tieout close {BROKEN_MONTH}    a month whose model output is broken")


@command
def preview(
    period: Period,
    project: Folder = None,
    format: Formatted = Format.table,
    pool: Only = None,
    excepted: Excepted = None,
    accept: Accept = None,
    restate: Restate = False,
    reason: Reason = "",
    book_in: BookIn = None,
    allow_closed: AllowClosed = False,
) -> None:
    """Run the whole close and its expectations, posting nothing."""
    from tieout.close.request import Request
    from tieout.close.run import close_period
    from tieout.project.file import Project
    from tieout_flows.cli.views.outcome import print_outcome

    loaded = Project.load(project)
    only, left, accepted = (tuple(each or ()) for each in (pool, excepted, accept))
    request = Request(period, restate, reason, only, left, accepted, book_in, None, allow_closed)

    from tieout_expectations.gate import GreatExpectationsGate

    outcome = close_period(loaded, request, gate=GreatExpectationsGate(), post=False)
    print_outcome(outcome, format)
    raise typer.Exit(int(outcome.status == "refused"))


@command
def close(
    period: Period,
    project: Folder = None,
    format: Formatted = Format.table,
    pool: Only = None,
    excepted: Excepted = None,
    accept: Accept = None,
    restate: Restate = False,
    reason: Reason = "",
    book_in: BookIn = None,
    approved: Approved = None,
    allow_closed: AllowClosed = False,
) -> None:
    """Close a month through the Prefect flow, and post it if every expectation holds."""
    from tieout.close.request import Request
    from tieout.close.result import CloseResult
    from tieout.project.file import Project
    from tieout_flows.cli.views.outcome import print_outcome
    from tieout_flows.runtime.prefect_home import own_home

    # Slips in the command or the project file are reported before Prefect takes its time to start.
    loaded = Project.load(project)
    only, left, accepted = (tuple(each or ()) for each in (pool, excepted, accept))
    request = Request(
        period, restate, reason, only, left, accepted, book_in, approved, allow_closed
    )
    request.require_reason()
    own_home().enter()

    from tieout_flows.close import close_flow, listener
    from tieout_flows.runtime.connection import connected
    from tieout_flows.runtime.worker import gate

    outcomes: list[CloseResult] = []
    listener.set(outcomes.append)
    try:
        with connected(loaded, meanwhile=gate):
            close_flow(str(loaded.root), **asdict(request))
    except Refused:
        if not outcomes:
            raise
    finally:
        # What was posted is said even if something failed afterwards.
        for outcome in outcomes:
            print_outcome(outcome, format)
    raise typer.Exit(int(outcomes[0].status == "refused"))
