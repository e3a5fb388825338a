"""Finds the postings that the schedule has yet to export, and exports them."""

import json
from dataclasses import dataclass
from datetime import datetime

from tieout.books import Books
from tieout.export.destinations import default_destination
from tieout.export.due import due_to
from tieout.export.period import Exported
from tieout.export.register import ExportDetail, exports
from tieout.export.undelivered import undelivered
from tieout.open_project import OpenProject
from tieout.project.operations import ScheduledExport
from tieout.report.folder import reports_of
from tieout.storage import durable
from tieout_flows.runtime.current_run import warn
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Refused, UsageError

_BASELINE_NOTE = "schedule-exports.json"


@dataclass(frozen=True)
class ExportOutcome:
    files: list[str]
    """The paths of the files that were delivered."""
    held: list[str]
    """The reasons why others were held back."""

    @classmethod
    def stopped_by(cls, error: Exception) -> "ExportOutcome":
        return cls([], str(error).splitlines() or [type(error).__name__])


def check_settings(project: OpenProject) -> None:
    """Raises `UsageError` if an export's format or folder, or the reports' folder, is wrong."""
    formats = project.file.export.formats
    for each in Timetable.of(project).schedule.export:
        if each.to not in formats:
            fault = unknown_name("format", each.to, formats)
            raise UsageError(f"{project.path}: schedule.export: {fault}")
        default_destination(project, each.to, repeats=False)
    reports_of(project)


def exports_due(
    project: OpenProject, now: datetime
) -> dict[tuple[str, ScheduledExport], list[str]]:
    """Returns what each export has yet to receive, by the period that it is booked in, oldest
    first."""
    left, history = earlier_postings(project, now), project.ledger.history()
    found: dict[tuple[str, ScheduledExport], list[str]] = {}
    for each in Timetable.of(project).schedule.export:
        for due in due_to(history, each.to):
            if set(due.postings).difference(left[each.to]):
                found.setdefault((due.booked_in, each), []).append(due.sentence)
        for entry in undelivered(project, history, each.to):
            found.setdefault((entry.period, each), []).append(str(entry))
    return dict(sorted(found.items(), key=lambda item: item[0][0]))


def earlier_postings(project: OpenProject, now: datetime) -> dict[str, list[str]]:
    """Returns, by format, the postings from before the schedule first had that format.

    The schedule does not export them, because the general ledger may have got them another way. The
    period that was then being closed is not among them, unless it had already been exported.
    """
    timetable, ledger = Timetable.of(project), project.ledger
    formats = [each.to for each in timetable.schedule.export]

    def with_formats(content: bytes | None) -> bytes:
        kept = durable.read_json_or_empty(lambda: content or b"", list[str])
        history, closing = ledger.history(), timetable.period(now)
        gone = {id for entry in exports(history) for id in ExportDetail.of(entry).postings}
        earlier = [e.id for e in history.postings() if e.booked_in < closing or e.id in gone]
        return json.dumps({to: kept.get(to, earlier) for to in formats}).encode()

    if (left := ledger.notes.mapping(_BASELINE_NOTE, list[str])).keys() != set(formats):
        left = json.loads(ledger.notes.update(_BASELINE_NOTE, with_formats))
    return left


def send(books: Books, period: str, export: ScheduledExport) -> ExportOutcome:
    """Exports a period.

    The ledger lets each posting go to a format once, however often this is called.
    """
    try:
        done: Exported = books.export(period, export.to)
    except Refused as refusal:
        if (done := refusal.result) is None:
            raise
    for words in done.warnings:
        warn(words)
    files = [str(each.folder / file.name) for each in done.deliveries for file in each.files]
    return ExportOutcome(files, [problem.message for problem in done.held])
