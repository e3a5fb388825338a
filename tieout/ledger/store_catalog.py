"""The catalog in an object store: one numbered object for each entry.

Each full batch of entries is also packed into one object, so that a run on an empty machine reads a
long ledger in a few requests. A pack is only a cache: it serves for an entry whose object still has
the ETag that the pack recorded.
"""

import json
import re
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from tieout.ledger.catalog import require_known_format
from tieout.ledger.entries import STORED_FIELDS, Entry
from tieout.ledger.folder import StoreFolder
from tieout.storage import FileInfo
from tieout_transforms.problems import Refused

ENTRIES = "entries"
PACK_SIZE = 32
_NAME = re.compile(r"\d{8}\.json")


class StoreCatalog:
    """A catalog in which creating an entry's object, only if it is absent, is the commit."""

    def __init__(self, folder: StoreFolder) -> None:
        self._folder = folder
        self._known: dict[FileInfo, Entry] = {}
        """What has been read, in order. An object that is rewritten is listed with another ETag."""

    def entries(self, *, thorough: bool = False) -> tuple[Entry, ...]:
        known = {} if thorough else self._known
        listed = self._listing(list(known))
        if not thorough:
            known = self._unpacked([each for each in listed if each not in known]) | known
        new = [each for each in listed if each not in known]
        known = known | dict(zip(new, self._folder.each(_read, new), strict=True))
        self._known = known = {each: known[each] for each in listed}
        return tuple(known.values())

    def insert(self, entry: Entry) -> bool:
        content = json.dumps(_stored(entry), indent=1).encode()
        if not self._folder.create(f"{ENTRIES}/{entry.sequence:08d}.json", content):
            return False
        if entry.sequence % PACK_SIZE == 0:
            with suppress(OSError, Refused):  # the entry is committed, with or without its pack
                self._pack(entry.sequence)
        return True

    def _listing(self, known: list[FileInfo]) -> list[FileInfo]:
        """Lists the entries' objects. While the last known one stands, only it and those after it
        are asked for."""
        start = known[-1].place.name[:8] if known else ""
        found = (self._folder.place / ENTRIES).files_after(start)
        listed = [each for each in found if _NAME.fullmatch(each.place.name)]
        if known and listed[:1] != known[-1:]:
            return self._listing([])
        return [*known[:-1], *listed]

    def _pack(self, last: int) -> None:
        self.entries()
        own = {
            found.place.name: {"etag": found.etag, "entry": _stored(entry)}
            for found, entry in self._known.items()
            if last - PACK_SIZE < entry.sequence <= last
        }
        self._folder.create(_pack_name(last), json.dumps(own).encode())

    def _unpacked(self, wanted: list[FileInfo]) -> dict[FileInfo, Entry]:
        """Returns those of some entries that are in a pack, unchanged."""

        def read_pack(last: int) -> dict[FileInfo, Entry]:
            with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                pack = json.loads(self._folder.read(_pack_name(last)))
                packed = (
                    (each, pack[each.place.name]) for each in wanted if each.place.name in pack
                )
                same = {
                    e: _parsed(own["entry"]) for e, own in packed if own["etag"] == e.etag != ""
                }
                return {
                    e: entry for e, entry in same.items() if entry.computed_hash() == entry.hash
                }
            return {}

        numbers = {int(each.place.name[:8]) for each in wanted}
        lasts = [n for n in numbers if n % PACK_SIZE == 0 and n - 1 in numbers]
        return dict(pair for each in self._folder.each(read_pack, lasts) for pair in each.items())


def _pack_name(last: int) -> str:
    return f"packs/{last:08d}.json"


def _stored(entry: Entry) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in STORED_FIELDS}


def _parsed(stored: Any) -> Entry:
    require_known_format(stored)
    return _entry_type().validate_python(stored)


def _read(found: FileInfo) -> Entry:
    content = found.place.read_bytes()
    try:
        entry = _parsed(json.loads(content))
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
