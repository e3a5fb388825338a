"""What the ledger knows about exports.

An export's entry names its `format`, its `postings`, those of them that it `repeated`, and the
`folder` and `token` of its delivery. Its one file lists what it wrote.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

from tieout.ledger import Ledger
from tieout.ledger.entries import Entry, History

MANIFEST = "export.json"


@dataclass(frozen=True)
class File:
    name: str
    posting: str
    lines: int
    currencies: list[str]
    sha256: str


@dataclass(frozen=True)
class Manifest:
    files: list[File]
    opened: Mapping[str, str]
    """The Beancount accounts that the export was the first to open, with the posting of each."""

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=1, ensure_ascii=False).encode()

    @classmethod
    def of(cls, ledger: Ledger, entry: Entry) -> Self:
        kept = json.loads(ledger.content(entry, MANIFEST))
        return cls([File(**each) for each in kept["files"]], kept["opened"])


def exports(history: History, format: str | None = None) -> list[Entry]:
    """The exports to a format, or to any, oldest first."""
    found = [entry for entry in history.entries if entry.kind == "export"]
    return [entry for entry in found if format in (None, entry.detail["format"])]


def exported(history: History, format: str) -> set[str]:
    """The ids of the postings that a format has had."""
    return {posting for entry in exports(history, format) for posting in entry.detail["postings"]}
