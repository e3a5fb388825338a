"""The `tieout unlock` command."""

import tieout
from tieout_flows import terminal
from tieout_flows.cli.app import (
    Period,
    ProjectOption,
    Reason,
    command,
)


@command
def unlock(period: Period, project: ProjectOption = None, reason: Reason = "") -> None:
    """Open a locked period again, and all after it."""
    already = "" if tieout.open(project).unlock(period, reason=reason) else "already "
    terminal.print_out(f"{period} and all later months are {already}open.")
