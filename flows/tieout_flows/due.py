"""Which months a scheduled run has to close, and what each still waits for."""

from datetime import datetime

import pandas as pd

from tieout.project import Project
from tieout_flows.timetable import Timetable
from tieout_transforms import periods
from tieout_transforms.problems import listed


def months_due(project: Project, scheduled: datetime) -> list[str]:
    """The run's own month and those missed before it, if they are open or partly posted."""
    timetable = Timetable.of(project)
    own = timetable.period(scheduled)
    first = max(min(timetable.served(scheduled).period, own), project.file.first_period or "")
    history = project.ledger.history()
    return [
        period
        for period in periods.between(first, own)
        if not history.is_locked(period)
        and project.ledger.standing(period, history).state in ("open", "partial")
    ]


def awaited(project: Project, period: str) -> list[str]:
    """A sentence for each input that has not arrived."""
    needs_totals = any(stack.total != "predicted" for stack in project.settings.stacks.values())
    needed = ("allocations", "pools") if needs_totals else ("allocations",)
    found = [
        missing
        for name, reader in project.readers.items()
        # A month's actuals come after its close, and other inputs need not have rows for it.
        if name != "actuals"
        and (missing := reader.missing(period))
        and (name in needed or reader.read([period]).problems)
    ]
    if found or not (outstanding := project.ledger.standing(period).outstanding):
        return found
    for name in needed:
        if reader := project.readers.get(name):
            present = set(reader.read([period]).rows["pool"])
            late = [pool for pool in outstanding if pool not in present]
            if late and (name == "allocations" or _have_totals(project, late, period)):
                found.append(
                    f"{reader.source.path} has no rows for {listed(late)} in {period}. If none "
                    f"will come, name them in `tieout close {period} --pool NAME --restate`."
                )
    return found


def _have_totals(project: Project, pools: list[str], period: str) -> bool:
    stacks = project.settings.assign(pd.Index(pools, dtype="str"), period)
    return any(project.settings.stacks[name].total != "predicted" for name in stacks)
