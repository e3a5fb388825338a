"""The posted months whose reports could not be written, which the schedule makes up."""

from pathlib import Path

from tieout import report, storage
from tieout.project.file import Project


def note(project: Project, period: str) -> None:
    storage.replace(_folder(project) / period, b"")


def owed(project: Project) -> list[str]:
    return sorted(each.name for each in _folder(project).glob("[0-9]*"))


def make_up(project: Project, period: str) -> None:
    report.refresh(project, period)
    (_folder(project) / period).unlink(missing_ok=True)


def _folder(project: Project) -> Path:
    return project.ledger.folder / "unwritten-reports"
