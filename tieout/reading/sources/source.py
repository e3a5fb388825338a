"""Where an input's rows come from: files, a query or a frame."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator

from tieout.reading.errors import UnreadableFile
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.typed_columns import Given
from tieout_transforms.inputs.tables import Table
from tieout_transforms.problems import Problem

Parse = Callable[[RawTable, InputSpec, Given], FileRows]
"""An input's steps from a raw table to rows with their fates."""


class Source(ABC):
    """The base class of the places that an input's rows come from.

    Faults in the data are returned in the table, and never raised.
    """

    def __init__(self, spec: InputSpec, parse: Parse) -> None:
        self.spec, self.options, self._parse = spec, spec.options, parse

    @abstractmethod
    def periods(self) -> list[str]:
        """Returns the periods that have rows, in order. What cannot be read is passed over."""

    @abstractmethod
    def rows(self, periods: list[str]) -> Table:
        """Returns the used rows of `periods`, and those for every period or whose period is
        unreadable."""

    @abstractmethod
    def missing(self, period: str) -> str | None:
        """Returns why the period has no rows, if it has none."""

    @abstractmethod
    def files(self, period: str) -> Iterator[tuple[FileRows, InputSpec]]:
        """Returns each file that may hold the period and has a header, with all its rows, even if
        it is refused."""

    def having(self, periods: Collection[str]) -> set[str]:
        """Returns those of `periods` that have rows."""
        return set(self.periods()).intersection(periods)

    def periods_back(self, period: str) -> Iterator[str]:
        """Returns the periods with rows up to `period`, latest first. Each may cost a query."""
        return (each for each in reversed(self.periods()) if each <= period)

    def absent(self, periods: list[str]) -> str | None:
        """Returns a sentence, if nothing has arrived that could hold the periods."""
        return None

    def _no_rows(self, *problems: Problem) -> Table:
        return Table.empty(self.spec.schema.delivered, *problems)


def accepted(file: FileRows) -> FileRows:
    """Returns the file, unless a doubt refuses it whole. Raises `UnreadableFile`."""
    if file.refusals:
        first_of_each = {each.code: each for each in reversed(file.refusals)}
        raise UnreadableFile([each for each in file.refusals if first_of_each[each.code] is each])
    return file
