"""The dot-file in an export's destination that says which ledger exports there.

A ledger that was lost, or restored from an older backup, has forgotten what it exported. The
destination remembers the last export's entry, so such a ledger cannot send a journal again.
"""

import json
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from tieout.ledger.controls import require_reason
from tieout.ledger.details import TakeoverDetail
from tieout.ledger.entries import Entry, EntryDraft, History
from tieout.ledger.ledger import Ledger
from tieout.open_project import OpenProject
from tieout.storage import StoragePath
from tieout.storage.errors import UnsupportedRequest
from tieout_transforms.problems import Refused


@dataclass(frozen=True)
class Marker:
    file: StoragePath

    @classmethod
    def of(cls, project: OpenProject, destination: StoragePath) -> Self:
        """Returns the project's marker. A ledger in a store is used from containers, whose
        folders have any name, so such a project has no name unless it gives one."""
        default = project.root.name if project.ledger.folder.place.is_local else "unnamed"
        name = project.file.ledger.name or default
        return cls(destination / f".{quote(name, safe=' ')}.tieout")

    def require_own(self, ledger: Ledger) -> int | None:
        """Refuses a ledger whose chain lacks the marked entry. Returns that entry's number, or
        None if there is no marker."""
        if (marked := self._read()) is None:
            return None
        # The chain is read second, so that it has any entry that this ledger has marked.
        if not _has(ledger.history(), marked):
            raise Refused(
                f"{self.file.parent} has had exports that this ledger does not know of: "
                f"{self.file.name} names entry {marked[0]} of another chain. Exporting there could "
                "send a journal twice. If the ledger was lost or is an older copy, restore the "
                "newest. If this is another project, give it its own name under [ledger]. "
                "Otherwise see what the general ledger has, and export with --take-over "
                '--reason "why".',
                code="export_destination_taken",
            )
        return marked[0]

    def advance(self, ledger: Ledger, entry: Entry) -> None:
        """Writes an export's entry to the destination's marker file.

        Call it before delivering any file.
        """
        while (marked := self.require_own(ledger)) is None:
            try:
                if self.file.create(_content(entry)):
                    return
            except UnsupportedRequest:  # some stores have no conditional write
                self.file.replace(_content(entry))
        if marked < entry.sequence:
            self.file.replace(_content(entry))

    def take_over(self, ledger: Ledger, reason: str, destination: str) -> Entry | None:
        """Gives the destination to this ledger, on the record, unless it has it already."""
        reason, marked = require_reason(reason), self._read()

        def decide(history: History) -> EntryDraft | None:
            if marked is None or _has(history, marked):
                return None
            detail = TakeoverDetail(folder=destination, entry=marked[0], hash=marked[1])
            return EntryDraft("takeover", "", "", reason=reason, detail=detail.plain())

        if entry := ledger.append(decide):
            self.file.replace(_content(entry))
        return entry

    def _read(self) -> tuple[int, str] | None:
        try:
            marked = json.loads(self.file.read_bytes())
            return int(marked["entry"]), str(marked["hash"])
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError):
            return 0, ""


def _has(history: History, marked: tuple[int, str]) -> bool:
    return any((each.sequence, each.hash) == marked for each in history.entries)


def _content(entry: Entry) -> bytes:
    return json.dumps({"entry": entry.sequence, "hash": entry.hash}).encode()
