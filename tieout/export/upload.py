"""Gets an export's files into an object store at most once.

A store has no rename, so the files wait in the ledger's folder, beside a record of each step:

    NAME.part        the file
    NAME.sending-1   a run is about to upload it. Only one run can create this
    NAME.unsent-1    that upload certainly had no effect, so another may follow
    NAME.sent        it arrived

An upload is one request, which is never repeated: an importer may have collected the first copy.
"""

import uuid
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property

from tieout.export.delivery import Delivery, FileState
from tieout.ledger.delivery_marks import is_delivered, staging_folder
from tieout.ledger.folder import LedgerFolder
from tieout.storage import StorePath
from tieout.storage.errors import WITHOUT_EFFECT, UnsupportedRequest
from tieout_transforms.problems import Refused

_FINISH = "Move it, and export again to finish."


class Upload(Delivery):
    """A delivery to an object store."""

    target: StorePath

    def __init__(
        self, target: StorePath, token: str, ledger: LedgerFolder, *, reachable: bool = True
    ) -> None:
        """Starts an upload.

        `reachable` is false if this run lacks the address of the target's store.
        """
        self._ledger, self._reachable = ledger, reachable
        self._folder = staging_folder(token)
        super().__init__(target, token, ledger / self._folder)

    def start(self) -> None:
        self._ledger.require_writable()

    def has_arrived(self, name: str, digest: str) -> bool:
        return self._reachable and super().has_arrived(name, digest)

    def unfinished(self, names: Collection[str]) -> dict[str, FileState]:
        unsent = (name for name in names if f"{name}.sent" not in self._records)
        return {name: "waiting" if self._is_waiting(name) else "in_doubt" for name in unsent}

    def require_reachable(self) -> None:
        if not self._reachable:
            raise Refused(
                f"An export to {self.target} was stopped, and its files wait in {self.staging}. To "
                f"finish it, export to this format with --out {self.target}, and with the options "
                "and credentials that the store needs.",
                code="export_unfinished",
            )

    def hand_over(self, name: str, digest: str) -> bool:
        try:
            # Signals reach only the main thread, so Ctrl-C leaves no upload in doubt.
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(self._upload, name, digest).result()
        except OSError as error:
            raise type(error)(
                f"{error} The export is on record, and its files wait in {self.staging}. Export "
                "again: that sends what certainly never arrived, and asks about the rest."
            ) from None

    def discard(self) -> None:
        self._ledger.discard(self._folder)

    def _stage(self, name: str, content: bytes) -> None:
        self._ledger.add(f"{self._folder}/{name}.part", content)

    @cached_property
    def _records(self) -> set[str]:
        """The names of the step records, as they were when this run first listed them.

        A run that has begun an upload since then therefore wins.
        """
        return set(self._ledger.names_in(self._folder))

    def _tries(self, name: str) -> int:
        return sum(each.startswith(f"{name}.sending-") for each in self._records)

    def _is_waiting(self, name: str) -> bool:
        tries = self._tries(name)
        is_unsent = not tries or f"{name}.unsent-{tries}" in self._records
        return is_unsent and f"{name}.part" in self._records

    def _upload(self, name: str, digest: str) -> bool:
        content, number = self._unchanged(name, digest), self._tries(name) + 1
        record = f"{self._folder}/{name}"
        if not self._require_free(name, digest, _FINISH):
            is_ours = self._ledger.create(f"{record}.sending-{number}", uuid.uuid4().hex.encode())
            if not is_ours:
                return False
            try:
                # On a disk, a run that has finished the export meanwhile has removed its records.
                if is_delivered(self._ledger, self.token):
                    return False
            except OSError:
                self._ledger.create(f"{record}.unsent-{number}")
                raise
            try:
                self._put(name, content)
            except WITHOUT_EFFECT:
                self._ledger.create(f"{record}.unsent-{number}")
                raise
            except OSError:
                if not self._require_free(name, digest, _FINISH):
                    raise
        self._ledger.create(f"{record}.sent")
        return True

    def _put(self, name: str, content: bytes) -> None:
        with suppress(UnsupportedRequest):  # some stores have no conditional write
            return (self.target / name).put(content, "create", retries=False)
        return (self.target / name).put(content, "overwrite", retries=False)
