"""A project with its ledger, calendar and readers, each opened once when it is first needed."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from tieout.ledger.binding import WritingProject
from tieout.ledger.ledger import Ledger
from tieout.project.file import Project
from tieout_transforms.calendar import Calendar
from tieout_transforms.problems import Refused

if TYPE_CHECKING:
    from tieout.reading.inputs.reader import Reader
    from tieout.reading.sources.frames import Frame


@dataclass(frozen=True)
class OpenProject(Project):
    """A project that is being worked on. It caches what it has opened, so that a backfill parses
    a shared file once. The readers are imported late, because `show` needs none of them."""

    @cached_property
    def ledger(self) -> Ledger:
        options = self.file.ledger
        writer = WritingProject(self.path, "path" in options.model_fields_set)
        return Ledger(*options.located(self.root), writer)

    @cached_property
    def calendar(self) -> Calendar:
        """The project's periods. Raises `Refused` if the calendar's file is at fault."""
        if self.file.inputs.calendar is None:
            return Calendar(year_starts=self.file.year_starts or 1)
        from tieout.reading.readers import fiscal_calendar

        return fiscal_calendar(self, self.file.inputs.calendar)

    @cached_property
    def readers(self) -> "dict[str, Reader]":
        """A reader for each input, by its name, and for each driver, by `drivers.NAME`."""
        from tieout.reading.readers import input_readers

        return input_readers(self, self.calendar)

    def at(self, period: str) -> Self:
        """Returns the project with the settings and the readers that apply in a period."""
        if (file := self.file_at(period)) is self.file:
            return self
        if id(file) not in self._by_version:
            self._by_version[id(file)] = project = replace(self, file=file)
            shared = {"calendar": self.calendar, "_by_version": self._by_version}
            vars(project).update(shared, ledger=self.ledger)
        return self._by_version[id(file)]

    @property
    def latest(self) -> Self:
        """The project with all of its `[[changes]]`."""
        return self.at(self.versions[-1][0]) if self.versions else self

    @cached_property
    def _by_version(self) -> dict[int, Self]:
        return {}

    def with_frames(self, frames: "Mapping[str, Frame]", period: str) -> Self:
        """Returns a copy for closing `period`, in which some inputs are read from frames."""
        from tieout.reading.readers import frame_readers

        own = self.at(period)
        readers = own.readers | frame_readers(own, self.calendar, frames, period, own.readers)
        project = copy.copy(own)
        vars(project).update(readers=readers, ledger=self.ledger, _by_version=self._by_version)
        return project

    def is_current(self, now: "OpenProject") -> bool:
        """Returns whether what is cached here still holds for the project as it is loaded `now`."""
        if now != self or "calendar" not in vars(self):
            return now == self
        try:
            return now.calendar == self.calendar
        except Refused:
            return False
