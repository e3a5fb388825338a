"""The ledger's folder, on a disk or in an object store, behind one interface."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from typing import TypeVar

from tieout.storage import LocalPath, StoragePath, StorePath, durable
from tieout.storage.errors import UnsupportedRequest
from tieout.storage.store import concurrently
from tieout_transforms.problems import Refused

Item = TypeVar("Item")
Result = TypeVar("Result")

PROBE = ".conditional-writes"
"""An object that a store must refuse to create twice."""


class LedgerFolder(ABC):
    """Files that are written once and never changed. Their names have slashes on any system."""

    place: StoragePath

    def __str__(self) -> str:
        return str(self.place)

    def __truediv__(self, name: str) -> StoragePath:
        return self.place / name

    def read(self, name: str) -> bytes:
        return (self.place / name).read_bytes()

    def files_below(self, subfolder: str = "") -> list[str]:
        """Returns the name of each file under a subfolder, at any depth."""
        found = (self.place / subfolder).listing(recursive=True)
        names = (str(each.place)[len(str(self)) + 1 :] for each in found if not each.is_folder)
        return [name.replace(os.sep, "/") for name in names]

    @abstractmethod
    def names_in(self, subfolder: str) -> list[str]:
        """Returns the names of a subfolder's own files and folders, in order."""

    def files_after(self, subfolder: str, name: str) -> list[str]:
        """Returns the names of a subfolder's own files that sort after `name`, in order."""
        return [each for each in self.names_in(subfolder) if each > name]

    @abstractmethod
    def require_writable(self) -> None:
        """Refuses a place that cannot keep two writers apart."""

    def create(self, name: str, content: bytes = b"") -> bool:
        """Writes a file unless it exists, and returns whether this writer's content is there."""
        self.require_writable()
        return (self.place / name).create(content)

    @abstractmethod
    def add(self, name: str, content: bytes = b"") -> None:
        """Writes a file whose name no other content can have. It appears whole or not at all."""

    @abstractmethod
    def add_folder(self, subfolder: str, contents: Mapping[str, bytes]) -> None:
        """Writes a new subfolder's files, which nobody reads until an entry names them."""

    @abstractmethod
    def discard(self, subfolder: str) -> None:
        """Gives up a subfolder that is not needed. A store keeps it."""

    @abstractmethod
    def lock(self, name: str, timeout: float = -1) -> AbstractContextManager[None]:
        """Makes runs take turns on a disk. A store has no locks, so nothing may depend on one."""

    @abstractmethod
    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Reads or writes for each item: in turn on a disk, and many at a time in a store."""


def ledger_folder(where: StoragePath) -> "DiskFolder | StoreFolder":
    return DiskFolder(where) if isinstance(where, LocalPath) else StoreFolder(where)


class DiskFolder(LedgerFolder):
    def __init__(self, where: LocalPath) -> None:
        self.place, self.path = where, where.path

    def names_in(self, subfolder: str) -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(os.listdir(self.path / subfolder))  # noqa: PTH208
        return []

    def require_writable(self) -> None:
        pass

    def add(self, name: str, content: bytes = b"") -> None:
        durable.replace(self.path / name, content)

    def add_folder(self, subfolder: str, contents: Mapping[str, bytes]) -> None:
        try:
            durable.make_folder(path := self.path / subfolder)
            for name, content in contents.items():
                durable.write_new(path / name, content)
            durable.sync_folder(path)
        except OSError:
            self.discard(subfolder)
            raise

    def discard(self, subfolder: str) -> None:
        shutil.rmtree(self.path / subfolder, ignore_errors=True)

    def lock(self, name: str, timeout: float = -1) -> AbstractContextManager[None]:
        return durable.file_lock(self.path / name, timeout)

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(map(work, items))


class StoreFolder(LedgerFolder):
    """Every object is created only if it is absent, and none is ever replaced or deleted."""

    place: StorePath

    def __init__(self, where: StorePath) -> None:
        self.place = where

    def names_in(self, subfolder: str) -> list[str]:
        return [each.place.name for each in (self.place / subfolder).listing()]

    def files_after(self, subfolder: str, name: str) -> list[str]:
        return [each.place.name for each in (self.place / subfolder).files_after(name)]

    def require_writable(self) -> None:
        _require_conditional_writes(self.place, os.getpid())

    def add(self, name: str, content: bytes = b"") -> None:
        if not self.create(name, content):
            raise Refused(
                f"The ledger's file {self / name} exists with other content. Restore it from a "
                "backup.",
                code="ledger_damaged",
            )

    def add_folder(self, subfolder: str, contents: Mapping[str, bytes]) -> None:
        self.require_writable()
        self.each(lambda name: self.add(f"{subfolder}/{name}", bytes(contents[name])), contents)

    def discard(self, subfolder: str) -> None:
        pass

    def lock(self, name: str, timeout: float = -1) -> AbstractContextManager[None]:
        return nullcontext()

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return concurrently(work, items)


@cache
def _require_conditional_writes(folder: StorePath, process: int) -> None:
    """Refuses a store that lets one object be created twice.

    Such a store would let two runs commit the same entry.
    """
    try:
        for _ in range(2):
            (folder / PROBE).put(b"", "create")
    except FileExistsError:
        return
    except UnsupportedRequest:
        pass
    raise Refused(
        f"The store of {folder} does not honour conditional writes, so two runs could post the "
        "same period. Keep the ledger in a store that does, such as S3, Google Cloud Storage or "
        "Azure, or on a disk.",
        code="store_unsuitable",
    )
