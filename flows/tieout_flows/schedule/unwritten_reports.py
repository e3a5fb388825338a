"""The posted months whose reports could not be written, which the schedule makes up."""

from tieout import report
from tieout.project.file import Project

_NOTES = "unwritten-reports"
_OWED, _WRITTEN = b"", b"written"


def note(project: Project, period: str) -> None:
    project.ledger.notes.write(f"{_NOTES}/{period}", _OWED)


def owed(project: Project) -> list[str]:
    notes = project.ledger.notes
    return [name.partition("/")[2] for name in notes.names(_NOTES) if notes.read(name) == _OWED]


def make_up(project: Project, period: str) -> None:
    report.refresh(project, period)
    project.ledger.notes.write(f"{_NOTES}/{period}", _WRITTEN)
