"""Gets an export's files into an object store at most once.

A store has no rename, so nothing is hidden there. The files wait in the ledger's folder, and each
is renamed there before its upload and removed after it. One that is found renamed may have been
uploaded and collected, so only a person can have it sent again.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tieout import storage
from tieout.export.delivery import Delivery
from tieout.places import StorePlace, uninterrupted
from tieout.storage import sha256
from tieout_transforms.problems import Refused


@dataclass(frozen=True)
class Upload(Delivery):
    """Its `folder` is where the files wait."""

    target: StorePlace
    reachable: bool = True
    """False if this run was not told how to reach the target's store, which is not recorded."""

    def _hand_over(self, name: str, digest: str) -> None:
        if not self.reachable:
            raise Refused(
                f"An export to {self.target} was stopped, and its files wait in {self.hidden}. To "
                f"finish it, export to this format with --out {self.target}, and with the options "
                "and credentials that the store needs. To give it up, delete that folder.",
                code="export_unfinished",
            )
        try:
            self._upload(name, digest)
        except OSError as error:
            raise type(error)(
                f"{error} The export is on record, and its files wait in {self.hidden}. Export "
                "again to finish it."
            ) from None

    def _upload(self, name: str, digest: str) -> None:
        part, sending = self._part(name), self.hidden / f"{name}.sending"
        in_doubt = sending.exists()
        content = b"" if in_doubt else self._unchanged(name, digest)
        if self._is_there(name, digest, "Move it, and export again to finish."):
            (sending if in_doubt else part).unlink()
            storage.sync_folder(self.hidden)
            return
        if in_doubt:
            raise Refused(
                f"{self.target / name} was being uploaded when its export was stopped, and is not "
                "there now. It never arrived, or it has been collected: see whether the general "
                f"ledger has it. If so, delete {sending}. If not, rename that file to end in "
                ".part. Then export again.",
                code="export_in_doubt",
            )

        def move(source: Path, to: Path) -> None:
            source.rename(to)
            storage.sync_folder(self.hidden)

        def send() -> None:
            move(part, sending)  # which only one of several runs can do
            (self.target / name).replace(content, if_unsent=partial(move, sending, part))
            sending.unlink(missing_ok=True)
            storage.sync_folder(self.hidden)

        uninterrupted(send)

    def _is_there(self, name: str, digest: str, remedy: str) -> bool:
        file = self.target / name
        try:
            if sha256(file.read_bytes()) == digest:
                return True
        except FileNotFoundError:
            return False
        raise self._in_the_way(file, remedy)
