"""Gets an export's files into their folder exactly once.

They are written to a hidden folder inside it, the ledger records the export, and only then is each
renamed into sight. So a file that can be seen is always on record, and a recorded file that is
still hidden has never been seen: whatever stops a run, the next can tell what is left to do.
"""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tieout import storage
from tieout.storage import sha256
from tieout_transforms.problems import Refused, UsageError


@dataclass(frozen=True)
class Delivery:
    folder: Path
    token: str

    def start(self) -> None:
        try:
            storage.make_folder(self.hidden)
        except (FileExistsError, NotADirectoryError):
            raise UsageError(
                f"--out {self.folder} is not a folder. Name one, new or old."
            ) from None

    @property
    def hidden(self) -> Path:
        return self.folder / f".tieout-{self.token}"

    def write(self, name: str, content: bytes) -> str:
        """Writes a file durably and out of sight, and gives its SHA-256."""
        digest = sha256(content)
        self._is_there(name, digest, "Nothing was exported. Move it, or name another --out.")
        storage.write_new(self._part(name), content)
        storage.sync_folder(self.hidden)
        return digest

    def read(self, name: str) -> bytes:
        return self._part(name).read_bytes()

    def waiting(self) -> set[str] | None:
        """The files that are still hidden, or None if there is no hidden folder. Raises `OSError`
        if that cannot be seen."""
        try:
            return {path.stem for path in self.hidden.iterdir()}
        except (FileNotFoundError, NotADirectoryError):
            return None

    def finish(self, hashes: Mapping[str, str]) -> list[str]:
        """Brings the files that are still hidden into sight, and names them."""
        hidden = self.waiting() or set()
        waiting = [name for name in hashes if name in hidden]
        for name in waiting:
            self._hand_over(name, hashes[name])
        if waiting:
            storage.sync_folder(self.folder)
        self.discard()
        return waiting

    def discard(self) -> None:
        shutil.rmtree(self.hidden, ignore_errors=True)

    def _part(self, name: str) -> Path:
        return self.hidden / f"{name}.part"

    def _hand_over(self, name: str, digest: str) -> None:
        self._unchanged(name, digest)
        self._is_there(name, digest, "Move it, and export again to finish.")
        self._part(name).replace(self.folder / name)

    def _unchanged(self, name: str, digest: str) -> bytes:
        if sha256(content := self.read(name)) != digest:
            raise Refused(
                f"{self._part(name)} was changed after its export was recorded, and has not "
                f"been delivered. Delete it, and export with --again to get {name}.",
                code="export_altered",
            )
        return content

    def _is_there(self, name: str, digest: str, remedy: str) -> bool:
        """Whether the very file is in sight already. Refuses if another has its name."""
        path = self.folder / name
        same = path.is_file() and sha256(path.read_bytes()) == digest
        if os.path.lexists(path) and not same:
            raise self._in_the_way(path, remedy)
        return same

    def _in_the_way(self, file: object, remedy: str) -> Refused:
        return Refused(
            f"{file} exists with other content, and is never overwritten. {remedy}",
            code="export_file_exists",
        )
