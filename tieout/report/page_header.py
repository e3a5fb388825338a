"""What every page takes from the project: the company's name, the time zone and the calendar."""

from dataclasses import dataclass
from typing import Self

from tieout.ledger.entries import History
from tieout.open_project import OpenProject
from tieout.report.periods import calendar_for
from tieout_transforms.calendar import Calendar


@dataclass(frozen=True)
class PageHeader:
    company: str
    timezone: str
    calendar: Calendar

    @classmethod
    def of(cls, project: OpenProject, history: History) -> Self:
        file = project.file
        return cls(file.company or project.root.name, file.timezone, calendar_for(project, history))
