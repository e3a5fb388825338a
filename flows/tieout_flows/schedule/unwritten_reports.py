"""Records the posted periods whose reports failed, so that the schedule can write them later."""

from tieout import report
from tieout.open_project import OpenProject

_NOTES = "unwritten-reports"
_OWED, _WRITTEN = b"", b"written"


def record(project: OpenProject, period: str) -> None:
    project.ledger.notes.write(f"{_NOTES}/{period}", _OWED)


def pending(project: OpenProject) -> list[str]:
    notes = project.ledger.notes
    return [name.partition("/")[2] for name in notes.names(_NOTES) if notes.read(name) == _OWED]


def write(project: OpenProject, period: str) -> None:
    report.refresh(project, period)
    project.ledger.notes.write(f"{_NOTES}/{period}", _WRITTEN)
