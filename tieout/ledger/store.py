"""The ledger of one project: reading its catalog and its files, and the one way to write."""

import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from tieout import storage
from tieout.ledger.binding import Binding, Poster, require_home
from tieout.ledger.catalog import Catalog
from tieout.ledger.entries import FORMAT, LOGIN, Draft, Entry, History
from tieout.ledger.people import login, who
from tieout.ledger.posting import Posting
from tieout.ledger.runs import RunLog
from tieout.ledger.standing import Standing
from tieout.storage import sha256
from tieout_transforms.problems import Refused, listed, problems_from


class Ledger:
    def __init__(self, folder: Path, url: str | None = None, poster: Poster | None = None) -> None:
        self.folder, self._poster = folder, poster
        self.catalog = Catalog(folder, url)
        self.runs = RunLog(folder)
        self.is_bound = url is not None
        """Whether the catalog is elsewhere, and so has to name the one folder that may write."""

    def history(self) -> History:
        """The catalog now. One that has been tampered with is neither served nor added to."""
        history, faults = self.audit()
        if faults:
            remedy = "Run `tieout verify`, and restore the ledger from a backup."
            raise Refused(problems_from([*faults, remedy], "ledger_damaged"))
        return history

    def writable_history(self) -> History:
        """The catalog now, for a run that means to add to it. A copy of the project is refused."""
        history = self.history()
        if self.is_bound:
            require_home(self.folder, history)
        if self._poster:
            self._poster.require_own(self.folder, history)
        return history

    def audit(self) -> tuple[History, list[str]]:
        """The catalog now, and whatever is wrong with its chain."""
        # A receipt follows its commit, so those listed first must all be in the catalog.
        receipts = sorted(path.name for path in self.folder.glob("receipts/[0-9]*-*"))
        history = History(self.catalog.entries())
        known = {entry.receipt for entry in history.entries}
        lost = [name.partition("-")[0].lstrip("0") for name in receipts if name not in known]
        faults = history.breaks()
        if lost:
            state = "lacks them" if history.entries else "is missing or empty"
            faults.append(
                f"The receipts in {self.folder / 'receipts'} show that these entries were "
                f"committed, and the catalog {state}: {listed(lost, 20)}."
            )
        return history, faults

    def standing(self, period: str, history: History | None = None) -> Standing:
        return Standing(self, period, history or self.history())

    def append(
        self, decide: Callable[[History], Draft | None], *, claiming: bool = False
    ) -> Entry | None:
        """The only write. Commits what `decide` makes of the catalog, if that is anything.

        The insert succeeds only if the catalog is still as `decide` saw it, so standing and locks
        hold inside the commit. A writer that loses the race decides again. Unless it is `claiming`
        the catalog, this must be the folder that the catalog belongs to.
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

    def content(self, entry: Entry, name: str) -> bytes:
        """One of an entry's files, if it still matches its hash."""
        path, fault = self.folder / entry.folder / name, "is missing"
        with suppress(FileNotFoundError):
            content, fault = path.read_bytes(), "was changed: it does not match its hash"
            if sha256(content) == entry.files[name]:
                return content
        raise Refused(
            f"The ledger's file {path} {fault}. Restore it from a backup.", code="ledger_damaged"
        )

    def damage(self, entry: Entry) -> list[str]:
        """A sentence for each of an entry's files that is missing or was changed."""
        found = []
        for name in entry.files:
            try:
                self.content(entry, name)
            except Refused as refusal:
                found.append(f"In {entry}: {refusal}")
        return found

    def posting(self, entry: Entry) -> Posting:
        return Posting(self, entry)

    def _write(self, draft: Draft) -> tuple[str, dict[str, str]]:
        storage.make_folder(self.folder / "receipts")
        if not draft.contents:
            return "", {}
        folder = f"postings/{draft.period}/{uuid.uuid4().hex}"
        try:
            storage.make_folder(path := self.folder / folder)
            hashes = {n: storage.write_new(path / n, data) for n, data in draft.contents.items()}
            storage.sync_folder(path)
            return folder, hashes
        except OSError:
            self._discard(folder)
            raise

    def _entry(self, draft: Draft, history: History, folder: str, files: dict[str, str]) -> Entry:
        detail = {**draft.detail, LOGIN: login()}
        detail |= {"home": Binding.at(self.folder).plain()} if self.is_bound else {}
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
            who=who(),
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
            shutil.rmtree(self.folder / folder, ignore_errors=True)

    def _leave_receipt(self, entry: Entry) -> None:
        """Lets a later run notice a catalog that lost its tail, before it posts the tail again."""
        # The entry is committed, and a full disk must not now make the run say otherwise.
        with suppress(OSError):
            (self.folder / "receipts" / entry.receipt).touch()
            storage.sync_folder(self.folder / "receipts")
