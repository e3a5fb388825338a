"""Which postings the schedule has yet to export, and exporting them."""

import json
from dataclasses import dataclass
from datetime import datetime

from tieout import storage
from tieout.books import Books
from tieout.export.destinations import usual_destination
from tieout.export.due import due_to
from tieout.export.period import Exported
from tieout.export.register import ExportDetail, exports
from tieout.export.undelivered import undelivered
from tieout.project.file import Project
from tieout.project.operations import ScheduledExport
from tieout.report.folder import reports_of
from tieout_flows.runtime.current_run import warn
from tieout_flows.schedule.timetable import Timetable
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Refused, UsageError

_LEFT_ALONE = "schedule-exports.json"


@dataclass(frozen=True)
class Sent:
    files: list[str]
    """Where each is."""
    held: list[str]
    """Why others did not go."""

    @classmethod
    def stopped_by(cls, error: Exception) -> "Sent":
        return cls([], str(error).splitlines() or [type(error).__name__])


def check(project: Project) -> None:
    """Raises for a slip in `export`, or in where the reports go, that no run could get past."""
    formats = project.file.export.formats
    for each in Timetable.of(project).schedule.export:
        if each.to not in formats:
            fault = unknown_name("format", each.to, formats)
            raise UsageError(f"{project.path}: schedule.export: {fault}")
        usual_destination(project, each.to, repeats=False)
    reports_of(project)


def owed(project: Project, now: datetime) -> dict[tuple[str, ScheduledExport], list[str]]:
    """By the period that it is booked in, oldest first, what each export has yet to get."""
    left, history = left_alone(project, now), project.ledger.history()
    found: dict[tuple[str, ScheduledExport], list[str]] = {}
    for each in Timetable.of(project).schedule.export:
        for due in due_to(history, each.to):
            if set(due.postings).difference(left[each.to]):
                found.setdefault((due.booked_in, each), []).append(due.sentence)
        for entry in undelivered(project, history, each.to):
            found.setdefault((entry.period, each), []).append(str(entry))
    return dict(sorted(found.items(), key=lambda item: item[0][0]))


def left_alone(project: Project, now: datetime) -> dict[str, list[str]]:
    """By format, the postings from before the schedule first had it, which the general ledger may
    have got in another way. The month being closed then is not among them, if it had gone nowhere.
    """
    timetable, ledger = Timetable.of(project), project.ledger
    formats = [each.to for each in timetable.schedule.export]

    def with_formats(content: bytes | None) -> bytes:
        kept = storage.noted(lambda: content or b"", list[str])
        history, closing = ledger.history(), timetable.period(now)
        gone = {id for entry in exports(history) for id in ExportDetail.of(entry).postings}
        earlier = [e.id for e in history.postings() if e.booked_in < closing or e.id in gone]
        return json.dumps({to: kept.get(to, earlier) for to in formats}).encode()

    if (left := ledger.notes.mapping(_LEFT_ALONE, list[str])).keys() != set(formats):
        left = json.loads(ledger.notes.update(_LEFT_ALONE, with_formats))
    return left


def send(books: Books, period: str, export: ScheduledExport) -> Sent:
    """Returns the ledger lets each posting go to a format once, however often this is called."""
    try:
        done: Exported = books.export(period, export.to)
    except Refused as refusal:
        if (done := refusal.result) is None:
            raise
    for words in done.warnings:
        warn(words)
    files = [str(each.folder / file.name) for each in done.deliveries for file in each.files]
    return Sent(files, [problem.message for problem in done.held])
