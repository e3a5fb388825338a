"""Reads the files that entries keep, and checks each against its hash."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from tieout.ledger.entries import Entry
from tieout.ledger.folder import LedgerFolder
from tieout.storage.durable import sha256
from tieout_transforms.problems import Refused

_SMALL_BYTES, _MOST_CACHED = 2**18, 1024


class EntryFiles:
    """Reads entries' files.

    From an object store, small files are fetched together and cached by hash.
    """

    def __init__(self, folder: LedgerFolder) -> None:
        self._folder, self._is_remote = folder, not folder.place.is_local
        self._cached: dict[str, bytes] = {}
        self._sizes: dict[str, dict[str, int]] = {}

    def read(self, entry: Entry, name: str) -> bytes:
        """Returns a file's content. Raises `Refused` if it is missing or was changed."""
        return self._cached.get(entry.files[name]) or self._fetch(entry, name)

    def damage(self, entry: Entry) -> list[str]:
        """Reads all of an entry's files afresh, and returns a sentence for each that is missing
        or was changed."""

        def fault(name: str) -> str | None:
            try:
                self._fetch(entry, name)
            except Refused as refusal:
                return f"In {entry}: {refusal}"
            return None

        return list(filter(None, self._folder.each(fault, entry.files)))

    def sizes(self, entry: Entry) -> dict[str, int]:
        """Returns the size in bytes of each of an entry's files that is there."""
        if entry.folder not in self._sizes:
            found = (self._folder / entry.folder).listing() if entry.folder else []
            self._sizes[entry.folder] = {each.place.name: each.size for each in found}
        return self._sizes[entry.folder]

    def prefetch(self, entries: Iterable[Entry], names: Collection[str] | None = None) -> None:
        """Fetches the entries' small files from a store, or those of them with these names.
        Damage is left for `read` to report."""
        if not self._is_remote:
            return
        entries = list(entries)
        self._folder.each(self.sizes, [each for each in entries if each.folder not in self._sizes])
        wanted = {
            digest: (entry, name)
            for entry in entries
            for name, digest in entry.files.items()
            if (names is None or name in names)
            and self.sizes(entry).get(name, 0) <= _SMALL_BYTES
            and digest not in self._cached
        }

        def fetch(file: tuple[Entry, str]) -> None:
            with suppress(Refused):
                self._fetch(*file)

        self._folder.each(fetch, wanted.values())

    def _fetch(self, entry: Entry, name: str) -> bytes:
        file, fault = self._folder / entry.folder / name, "is missing"
        with suppress(FileNotFoundError):
            content, fault = file.read_bytes(), "was changed: it does not match its hash"
            if sha256(content) == entry.files[name]:
                self.remember(entry.files[name], content)
                return content
        raise Refused(
            f"The ledger's file {file} {fault}. Restore it from a backup.", code="ledger_damaged"
        )

    def remember(self, digest: str, content: bytes) -> None:
        """Caches a file that was just read from a store, or written to it."""
        if self._is_remote and len(content) <= _SMALL_BYTES:
            if len(self._cached) >= _MOST_CACHED:
                self._cached.clear()
            self._cached[digest] = bytes(content)
