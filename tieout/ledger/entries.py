"""The ledger's entries, and the hash chain that they form."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from tieout.ledger import earlier_formats
from tieout.ledger.people import Person
from tieout.storage.durable import sha256
from tieout_transforms.problems import Refused, join_names

FORMAT = 3
"""The format of new entries.

All formats have the same fields, and later ones say more in `detail`.
"""
STORED_FIELDS = (
    *("sequence", "format", "version", "kind", "id", "period", "booked_in", "who", "at"),
    *("reason", "detail", "folder", "files", "previous", "hash"),
)
"""The catalog's columns, of which all but the last are hashed. They are fixed for good: whatever a
later format has to say goes into `detail`, or into a file."""
DAYS, STILL_LOCKED = "days", "still_locked"
"""Keys of the `detail` of a posting and of an unlock, which keep what the calendar said."""
LOGIN, APPROVAL = "login", "approval"
"""Keys of any entry's `detail`, and of a posting's."""
GENESIS = "0" * 64

Kind = Literal[
    "close",
    "restate",
    "reverse",
    "lock",
    "unlock",
    "export",
    "claim",
    "approve",
    "reject",
    "match",
    "delivery",
    "takeover",
]
POSTINGS = ("close", "restate", "reverse")


@dataclass(frozen=True)
class EntryDraft:
    """An entry that has not been committed, and so has no number or hash yet."""

    kind: Kind
    period: str
    """Its period. It is empty, like `booked_in`, for a claim or a takeover."""
    booked_in: str
    id: str = ""
    """The id of the posting that it makes, approves or rejects. Other entries have none."""
    reason: str = ""
    detail: Mapping[str, Any] = field(default_factory=dict)
    contents: Mapping[str, bytes] = field(default_factory=dict)
    """The files to keep, by name."""


@dataclass(frozen=True)
class Entry:
    """One committed record of the ledger, such as a close, a lock or an export."""

    sequence: int
    format: int
    version: str
    kind: Kind
    id: str
    period: str
    booked_in: str
    who: str
    at: str
    """When it was recorded, in ISO 8601 and UTC."""
    reason: str
    detail: Mapping[str, Any]
    folder: str
    files: Mapping[str, str]
    """The SHA-256 of each file in `folder`."""
    previous: str
    hash: str

    @property
    def person(self) -> Person:
        return Person(who=self.who, login=self.detail.get(LOGIN, ""))

    @property
    def dated(self) -> date:
        return self.days_of(self.booked_in)[1]

    def days_of(self, period: str) -> tuple[date, date]:
        """Returns the first and last day of a posting's period or booking period, as they were
        then."""
        if kept := self.detail.get(DAYS, {}).get(period):
            return date.fromisoformat(kept[0]), date.fromisoformat(kept[1])
        return earlier_formats.days_of_month(period)

    @property
    def receipt(self) -> str:
        """The name of the empty file that shows that the entry was committed."""
        return f"{self.sequence:08d}-{self.hash}"

    def reference(self, line: int) -> str:
        """Returns a journal line's stable name, which exports carry and `explain --ref` takes."""
        return f"{self.id}-{line}"

    def computed_hash(self) -> str:
        fields = {name: getattr(self, name) for name in STORED_FIELDS[:-1]}
        return sha256(json.dumps(fields, sort_keys=True).encode())

    def __str__(self) -> str:
        return (
            f"entry {self.sequence} ({' '.join(filter(None, [self.kind, self.period, self.id]))})"
        )


@dataclass(frozen=True)
class History:
    """All of the ledger's entries at one moment, oldest first."""

    entries: tuple[Entry, ...]

    @property
    def head(self) -> str:
        return self.entries[-1].hash if self.entries else GENESIS

    @property
    def locked_through(self) -> str | None:
        """The last locked period. Nothing more may be dated in it or before it."""
        through = None
        for entry in self.entries:
            if entry.kind == "lock":
                through = entry.period
            elif entry.kind == "unlock":
                unrecorded = STILL_LOCKED not in entry.detail
                through = (
                    earlier_formats.still_locked_after_unlock(entry.period)
                    if unrecorded
                    else entry.detail[STILL_LOCKED]
                )
        return through

    def is_locked(self, period: str) -> bool:
        return period <= (self.locked_through or "")

    def postings(self, period: str | None = None) -> list[Entry]:
        """Returns the entries that carry journal lines for a period, or for all, oldest first."""
        return [e for e in self.entries if e.kind in POSTINGS and period in (None, e.period)]

    def booked_in(self, period: str) -> list[Entry]:
        """Returns the postings that are dated in a period, whichever they are for."""
        return [e for e in self.postings() if e.booked_in == period]

    def require_booked(self, period: str, verb: str) -> None:
        """Refuses a period that has nothing to export or to match."""
        if not self.booked_in(period):
            later = join_names(sorted({each.booked_in for each in self.postings(period)}))
            remedy = f"Its postings are booked in {later}: {verb} that." if later else ""
            raise Refused(
                f"Nothing is booked in {period}, so there is nothing to {verb}. "
                f"{remedy or f'Run `tieout close {period}` first.'}",
                code="nothing_posted",
            )

    def approvals(self, period: str) -> list[Entry]:
        """Returns a period's approvals that no posting has used, and no rejection has withdrawn."""
        given: list[Entry] = []
        for entry in (each for each in self.entries if each.period == period):
            if entry.kind == "approve":
                given.append(entry)
            elif entry.kind in ("reject", *POSTINGS):
                given = [each for each in given if each.id != entry.id]
        return given

    def rejections(self, period: str) -> list[Entry]:
        return [e for e in self.entries if e.kind == "reject" and e.period == period]

    def approval_of(self, posting: Entry) -> Entry | None:
        sequence = posting.detail.get(APPROVAL)
        return next((e for e in self.entries if e.sequence == sequence), None) if sequence else None

    def corrections(self, period: str) -> list[Entry]:
        """Returns the postings for other periods that are dated in this one."""
        return [e for e in self.booked_in(period) if e.period != period]

    def months(self) -> set[str]:
        """Returns every period that a posting is for, or is dated in."""
        return {period for e in self.postings() for period in (e.period, e.booked_in)}

    def until(self, entry: Entry) -> "History":
        """Returns the catalog as it was just after `entry`."""
        return History(tuple(each for each in self.entries if each.sequence <= entry.sequence))

    def before(self, entry: Entry) -> "History":
        return History(tuple(each for each in self.entries if each.sequence < entry.sequence))

    def breaks(self) -> list[str]:
        """Returns a sentence for each place where an entry was edited, removed or inserted."""
        found, previous, sequence = [], GENESIS, 0
        for entry in self.entries:
            if entry.sequence != sequence + 1:
                found.append(f"The catalog lacks entry {sequence + 1}: the next is {entry}.")
            elif entry.previous != previous:
                found.append(f"The catalog's {entry} does not follow from the entry before it.")
            if entry.computed_hash() != entry.hash:
                found.append(f"The catalog's {entry} was changed: it does not match its hash.")
            previous, sequence = entry.hash, entry.sequence
        return found
