"""The `Ledger`: reads a project's catalog and files, and makes every write to them."""

import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version

from tieout.ledger.binding import Binding, WritingProject, require_home
from tieout.ledger.catalog import Catalog
from tieout.ledger.entries import FORMAT, LOGIN, Entry, EntryDraft, History
from tieout.ledger.entry_files import EntryFiles
from tieout.ledger.folder import DiskFolder, LedgerFolder, ledger_folder
from tieout.ledger.people import current_user, system_login
from tieout.ledger.posting import Posting
from tieout.ledger.runs import RunLog
from tieout.ledger.sql_catalog import SqlCatalog
from tieout.ledger.standing import Standing
from tieout.ledger.state_store import notes_in
from tieout.ledger.store_catalog import StoreCatalog
from tieout.storage import StoragePath, durable
from tieout.storage.durable import sha256
from tieout_transforms.problems import Refused, join_names, problems_from

RECEIPTS = "receipts"


class Ledger:
    """An append-only ledger, on a disk, in PostgreSQL or in an object store."""

    def __init__(
        self, where: StoragePath, url: str | None = None, poster: WritingProject | None = None
    ) -> None:
        folder, self._poster = ledger_folder(where), poster
        self.folder: LedgerFolder = folder
        self.catalog: Catalog = (
            SqlCatalog(folder.path, url) if isinstance(folder, DiskFolder) else StoreCatalog(folder)
        )
        self._audited = 0
        """The length of the chain at the last audit."""
        self._was_damaged = False
        self.files, self.notes = EntryFiles(self.folder), notes_in(self.folder)
        self.runs = RunLog(self.folder)
        self.bound_folder = folder.path if url and isinstance(folder, DiskFolder) else None
        """Its folder, if the catalog is elsewhere and so has to name the one that may write."""

    def history(self) -> History:
        """Returns the entries as they are now.

        Raises `Refused` if the chain has been tampered with.
        """
        history, faults = self.audit()
        if faults:
            remedy = "Run `tieout verify`, and restore the ledger from a backup."
            raise Refused(problems_from([*faults, remedy], "ledger_damaged"))
        return history

    def writable_history(self) -> History:
        """Returns the entries, after checking that this folder and project may add to them."""
        history = self.history()
        self.folder.require_writable()
        if self.bound_folder:
            require_home(self.bound_folder, history)
        if self._poster:
            self._poster.require_own(self.folder.place, history)
        return history

    def audit(self, *, thorough: bool = False) -> tuple[History, list[str]]:
        """Returns the catalog now, and whatever is wrong with its chain. A `thorough` audit also
        reads again what an earlier one found to be sound."""
        thorough = thorough or self._was_damaged  # it may have been restored since
        # A receipt follows its commit, so those listed first must all be in the catalog.
        receipts = self.receipts(0 if thorough else self._audited)
        history = History(self.catalog.entries(thorough=thorough))
        known = {entry.receipt for entry in history.entries}
        lost = [name.partition("-")[0].lstrip("0") for name in receipts if name not in known]
        faults = history.breaks()
        if lost:
            state = "lacks them" if history.entries else "is missing or empty"
            faults.append(
                f"The receipts in {self.folder / RECEIPTS} show that these entries were "
                f"committed, and the catalog {state}: {join_names(lost, 20)}."
            )
        self._audited, self._was_damaged = len(history.entries), bool(faults)
        return history, faults

    def receipts(self, first: int = 0) -> list[str]:
        """Returns the names of the files that show which entries were committed, from the entry
        with the number `first`."""
        names = self.folder.files_after(RECEIPTS, f"{first:08d}" if first else "")
        return [name for name in names if name[0].isdigit() and "-" in name]

    def standing(self, period: str, history: History | None = None) -> Standing:
        return Standing(self, period, history or self.history())

    def append(
        self, decide: Callable[[History], EntryDraft | None], *, claiming: bool = False
    ) -> Entry | None:
        """Commits the entry that `decide` makes from the current history, if it makes one.

        The insert succeeds only if the catalog is still as `decide` saw it, so locks and other
        controls hold at the commit. A writer that loses the race decides again. Only the folder
        that the catalog belongs to may write, unless `claiming` is true.
        """
        written: tuple[str, str, dict[str, str]] = ("", "", {})
        while True:
            try:
                history = self.history() if claiming else self.writable_history()
                if not (draft := decide(history)):
                    break
            except Refused:
                self._discard(written[1])
                raise
            # A posting's id names its contents, so its files serve again after a lost race.
            if not draft.id or draft.id != written[0]:
                self._discard(written[1])
                written = (draft.id, *self._write(draft))
            entry = self._entry(draft, history, *written[1:])
            if self.catalog.insert(entry):
                self._leave_receipt(entry)
                return entry
        self._discard(written[1])
        return None

    def posting(self, entry: Entry) -> Posting:
        return Posting(self, entry)

    def _write(self, draft: EntryDraft) -> tuple[str, dict[str, str]]:
        if isinstance(self.folder, DiskFolder):
            durable.make_folder(self.folder.path / RECEIPTS)  # a binding records it
        if not draft.contents:
            return "", {}
        folder = f"postings/{draft.period}/{uuid.uuid4().hex}"
        with ThreadPoolExecutor(1) as thread:  # hashes the files while they are being written
            digests = thread.map(sha256, draft.contents.values())
            self.folder.add_folder(folder, draft.contents)
        hashes = dict(zip(draft.contents, digests, strict=True))
        for name, digest in hashes.items():
            self.files.remember(digest, draft.contents[name])
        return folder, hashes

    def _entry(
        self, draft: EntryDraft, history: History, folder: str, files: dict[str, str]
    ) -> Entry:
        detail = {**draft.detail, LOGIN: system_login()}
        detail |= {"home": Binding.at(self.bound_folder).plain()} if self.bound_folder else {}
        detail |= {"project": self._poster.file.name} if self._poster else {}
        entry = Entry(
            sequence=len(history.entries) + 1,
            format=FORMAT,
            version=version("tieout"),
            kind=draft.kind,
            id=draft.id,
            period=draft.period,
            booked_in=draft.booked_in,
            reason=draft.reason,
            who=current_user(),
            at=datetime.now(UTC).isoformat(timespec="seconds"),
            detail=detail,
            folder=folder,
            files=files,
            previous=history.head,
            hash="",
        )
        return replace(entry, hash=entry.computed_hash())

    def _discard(self, folder: str) -> None:
        if folder:
            self.folder.discard(folder)

    def _leave_receipt(self, entry: Entry) -> None:
        """Writes a receipt, by which a later run can notice a catalog that has lost its last
        entries."""
        # The entry is committed, and a full disk must not now make the run say otherwise.
        with suppress(OSError):
            self.folder.create(f"{RECEIPTS}/{entry.receipt}")
