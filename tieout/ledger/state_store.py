"""Small records beside the chain that change over time, such as what the schedule has done."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from tieout.ledger.folder import DiskFolder, LedgerFolder
from tieout.storage import durable

Value = TypeVar("Value")
Change = Callable[[bytes | None], bytes]
"""Makes a note's new content from its present one, which is None if it has none."""

_ON_DISK = ("schedule*.json", "asked/*", "unwritten-reports/*")


class StateStore(ABC):
    """A store of small named records that can be replaced."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """Returns a note's content, or None if it was never written."""

    @abstractmethod
    def update(self, name: str, change: Change) -> bytes:
        """Changes a note in one step, and returns its content. `change` may be called again if
        another run writes meanwhile."""

    @abstractmethod
    def names(self, group: str = "") -> list[str]:
        """Returns the names of all notes, or of those that are called `group/…`."""

    def write(self, name: str, content: bytes = b"") -> None:
        self.update(name, lambda _: content)

    def mapping(self, name: str, kind: type[Value]) -> dict[str, Value]:
        """Reads a note that is a JSON object. A lost or damaged one counts as empty."""
        return durable.read_json_or_empty(lambda: self.read(name) or b"", kind)


def notes_in(folder: LedgerFolder) -> StateStore:
    return _FileNotes(folder) if isinstance(folder, DiskFolder) else _VersionedNotes(folder)


class _FileNotes(StateStore):
    """On a disk a note is a file, which is replaced under a lock."""

    def __init__(self, folder: DiskFolder) -> None:
        self._folder = folder

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._folder.read(name)
        return None

    def update(self, name: str, change: Change) -> bytes:
        with self._folder.lock("notes.lock"):
            if (content := change(before := self.read(name))) != before:
                durable.replace(self._folder.path / name, content)
        return content

    def names(self, group: str = "") -> list[str]:
        top, patterns = self._folder.path, [f"{group}/*"] if group else _ON_DISK
        found = (path for pattern in patterns for path in top.glob(pattern))
        return sorted(path.relative_to(top).as_posix() for path in found if path.name[0] != ".")


class _VersionedNotes(StateStore):
    """In a store each content of a note is a numbered object, and the last one holds."""

    def __init__(self, folder: LedgerFolder) -> None:
        self._folder = folder

    def read(self, name: str) -> bytes | None:
        return self._latest(name)[1]

    def update(self, name: str, change: Change) -> bytes:
        while True:
            number, before = self._latest(name)
            content = change(before)
            if content == before or self._folder.create(f"notes/{name}/{number + 1:08d}", content):
                return content

    def names(self, group: str = "") -> list[str]:
        versions = self._folder.files_below(f"notes/{group}")
        return sorted({each.removeprefix("notes/").rpartition("/")[0] for each in versions})

    def _latest(self, name: str) -> tuple[int, bytes | None]:
        numbers = [int(each) for each in self._folder.names_in(f"notes/{name}") if each.isdecimal()]
        if not numbers:
            return 0, None
        return max(numbers), self._folder.read(f"notes/{name}/{max(numbers):08d}")
