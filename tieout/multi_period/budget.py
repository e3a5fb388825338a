"""Works another project out without a ledger, for statements against a budget or a what-if."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tieout.close.rehearsal import Rehearsal
from tieout.close.request import Request
from tieout.multi_period.charges import PeriodFigures
from tieout.open_project import OpenProject
from tieout.progress import track
from tieout_expectations.checks import Gate
from tieout_transforms.problems import Refused


def other_project(project: OpenProject, named: Path | str) -> OpenProject:
    """Loads the project that `--against` names, from the current folder or else from
    `project`'s."""
    return OpenProject.load(named if Path(named).exists() else project.root / named)


def worked_out(other: OpenProject, periods: Sequence[str], gate: Gate) -> dict[str, PeriodFigures]:
    """Returns a project's figures for some periods, and for those of their years before them.

    A period is left out if the project has no cost for it, unless it is an ordinary one that was
    asked for.
    """
    calendar, first = other.calendar, other.file.first_period or ""
    years = {each for period in periods for each in calendar.year_to(calendar.checked(period))}
    rehearsal, found = Rehearsal(other, gate, None), {}
    for period in track(
        sorted(each for each in years if each >= first or each in periods), "periods"
    ):
        close = rehearsal.prepare(Request(period))
        is_optional = period not in periods or calendar.is_adjustment(period)
        if is_optional and not len(close.data.pools):
            continue
        if close.problems or close.journal is None:
            place = f"{other.root.name}/{other.path.name}, {period}"
            raise Refused(
                replace(each, message=f"{place}: {each.message}") for each in close.problems
            )
        found[period] = PeriodFigures(close.journal, [close.closed_pools])
    return found
