"""The catalog in an object store: one numbered object for each entry."""

import json
import re
from functools import cache

from pydantic import TypeAdapter

from tieout.ledger.catalog import require_known_format
from tieout.ledger.entries import STORED, Entry
from tieout.ledger.folder import LedgerFolder
from tieout.places import Listed
from tieout_transforms.problems import Refused

ENTRIES = "entries"
_NAME = re.compile(r"\d{8}\.json")


class StoreCatalog:
    """Creating an entry's object only if it is absent is the commit."""

    def __init__(self, folder: LedgerFolder) -> None:
        self._folder = folder
        self._known: dict[Listed, Entry] = {}
        """What has been read. An object that someone rewrites is listed with another ETag."""

    def entries(self) -> tuple[Entry, ...]:
        listed = [e for e in (self._folder / ENTRIES).listing() if _NAME.fullmatch(e.place.name)]
        new = [each for each in listed if each not in self._known]
        self._known |= dict(zip(new, self._folder.each(_read, new), strict=True))
        return tuple(self._known[each] for each in listed)

    def insert(self, entry: Entry) -> bool:
        stored = json.dumps({name: getattr(entry, name) for name in STORED}, indent=1)
        return self._folder.create(f"{ENTRIES}/{entry.sequence:08d}.json", stored.encode())


def _read(found: Listed) -> Entry:
    content = found.place.read_bytes()
    try:
        require_known_format(stored := json.loads(content))
        entry = _entry_type().validate_python(stored)
    except (ValueError, KeyError, TypeError):
        entry = None
    if entry is None or entry.sequence != int(found.place.name[:8]):
        raise Refused(
            f"{found.place} is not the entry that Tieout wrote there. Restore it from a backup, "
            "or from the store's earlier version of it.",
            code="ledger_damaged",
        )
    return entry


@cache
def _entry_type() -> TypeAdapter[Entry]:
    return TypeAdapter(Entry)
