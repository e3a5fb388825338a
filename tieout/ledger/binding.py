"""Decides which folder may write to a catalog in PostgreSQL, and which project file to a ledger.

A copy of a project has every file of the original, so no file can tell the two apart. Each entry
therefore records the folder that wrote it, and only that folder may write the next.
"""

import os
import socket
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from tieout.ledger.details import Detail
from tieout.ledger.entries import Entry, History
from tieout.storage import StoragePath
from tieout_transforms.problems import Refused

_OWN_DATABASE = "give it a database of its own in [ledger] url"
_CLAIM = 'run `tieout claim --reason "why"` here, which shuts every other folder out'


class Binding(Detail):
    """Identifies a ledger's folder. An entry keeps it under `home` in its detail."""

    host: str
    path: str
    inodes: list[int]
    """The inode numbers of the folder and of its `receipts`.

    A move on one disk or another mount keeps them, and a copy gets new ones.
    """

    @classmethod
    def at(cls, folder: Path) -> Self:
        return cls(host=socket.gethostname(), path=str(folder.resolve()), inodes=_inodes(folder))

    @classmethod
    def last(cls, history: History) -> Self | None:
        """Returns the folder that wrote the last entry, or None if no entry names one."""
        kept = history.entries[-1].detail.get("home") if history.entries else None
        return cls.model_validate(kept) if kept else None

    def __str__(self) -> str:
        return f"{self.path} on {self.host}"


def require_home(folder: Path, history: History) -> None:
    """Refuses to write from any folder but the one that the catalog belongs to."""
    if not history.entries:
        return
    require_related(folder, history)
    home = Binding.last(history)
    if home and not _is_home(folder, home, history):
        raise Refused(
            f"The catalog belongs to the ledger in {home}, and only that folder may write to it. "
            f"If {folder.parent} is a copy, work in the original, or {_OWN_DATABASE}. If the "
            f"project was moved or restored here, {_CLAIM}.",
            code="ledger_elsewhere",
        )
    # A clone of a whole disk passes for its original, until one of the two has posted.
    newest = _newest_files(history)
    if newest and not (folder / newest.folder).is_dir():
        raise Refused(
            f"{folder} lacks {newest.folder}, the files of the catalog's {newest}. Copy them from "
            "the folder that wrote them, or from a backup. If they are lost, run `tieout claim "
            '--without-files --reason "why"`.',
            code="ledger_damaged",
        )
    if not home and newest and not _written_here(folder, newest):
        raise Refused(
            f"The catalog does not yet name its ledger's folder, and the files in {folder} were "
            "copied, moved or given other permissions since they were posted. If this is the "
            f"project that posts, {_CLAIM}.",
            code="ledger_elsewhere",
        )


def require_related(folder: Path, history: History) -> None:
    """Refuses a folder that has neither a receipt nor a file of any entry."""
    if not any(
        (folder / "receipts" / entry.receipt).exists()
        or (entry.folder and (folder / entry.folder).exists())
        for entry in history.entries
    ) and Binding.last(history) != Binding.at(folder):
        home = Binding.last(history)
        raise Refused(
            f"The catalog belongs to another ledger{f', in {home}' if home else ''}: {folder} has "
            f"none of its files. If this is another project, {_OWN_DATABASE}. Otherwise restore "
            "ledger/ from a backup.",
            code="ledger_elsewhere",
        )


def _is_home(folder: Path, home: Binding, history: History) -> bool:
    here = Binding.at(folder)
    if (here.host, here.path) == (home.host, home.path):
        return True  # also a backup that was restored in its place
    if not all(here.inodes) or here.inodes != home.inodes:
        return False
    # It was moved, or is mounted elsewhere. If a restored backup has taken its place, that writes.
    place = Path(home.path)
    taken = here.host == home.host and os.path.exists(  # noqa: PTH110  It may be closed to us.
        place / "receipts" / history.entries[0].receipt
    )
    return not taken or place.samefile(folder)


def _inodes(folder: Path) -> list[int]:
    return [each.stat().st_ino if each.exists() else 0 for each in (folder, folder / "receipts")]


def _newest_files(history: History) -> Entry | None:
    """Returns the last entry with files, unless a claim has since answered for all before it."""
    found = (each for each in reversed(history.entries) if each.files or each.kind == "claim")
    entry = next(found, None)
    return entry if entry and entry.files else None


def _written_here(folder: Path, entry: Entry) -> bool:
    """Returns whether an entry's files are the originals, and not copies.

    A copy can keep a file's modification time, but not its status-change time.
    """
    recorded = datetime.fromisoformat(entry.at).timestamp() + 1  # `at` drops its fraction
    paths = [folder / entry.folder / name for name in entry.files]
    times = [path.stat() for path in paths if path.exists()]
    return any(each.st_ctime <= each.st_mtime < recorded for each in times)


@dataclass(frozen=True)
class WritingProject:
    """The project file that is writing to a ledger. An entry keeps its name under `project`."""

    file: Path
    names_ledger: bool
    """Whether the file states its ledger's path, and so means this ledger."""

    def require_own(self, folder: StoragePath, history: History) -> None:
        """Refuses a default ledger that another project file in the folder wrote last.

        That keeps a development file from posting into production's ledger.
        """
        last = history.entries[-1].detail.get("project", "tieout.toml") if history.entries else None
        other = self.file.with_name(last or self.file.name)
        if not self.names_ledger and other.is_file() and not other.samefile(self.file):
            raise Refused(
                f"{folder} is the ledger of {other.name}. Give {self.file.name} one of its own, "
                f'as with path = "ledger-{self.file.stem}" under [ledger], and its own [reports] '
                "path. If both are to post to this one, "
                'say so in each with path = "ledger".',
                code="ledger_elsewhere",
            )
