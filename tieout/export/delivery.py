"""Gets an export's files to their destination at most once.

The files are first written out of sight, the ledger then records the export, and only then is each
handed over. So a file that can be seen is always on record.
"""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal

from tieout.storage import LocalPath, StoragePath, durable
from tieout.storage.durable import sha256
from tieout_transforms.problems import Refused, UsageError

FileState = Literal["waiting", "in_doubt"]
"""A waiting file has never been seen. One in doubt may have arrived and been collected."""


class Delivery(ABC):
    """The delivery of one export's files to `target`.

    They wait in `staging` until they are handed over.
    """

    def __init__(self, target: StoragePath, token: str, staging: StoragePath) -> None:
        self.target, self.token, self.staging = target, token, staging

    @abstractmethod
    def start(self) -> None:
        """Prepares the staging area."""

    def write(self, name: str, content: bytes) -> str:
        """Writes a file durably and out of sight, and returns its SHA-256."""
        digest = sha256(content)
        self._require_free(name, digest, "Nothing was exported. Move it, or name another --out.")
        self._stage(name, content)
        return digest

    def read(self, name: str) -> bytes:
        return self._part(name).read_bytes()

    def can_send(self, name: str, digest: str) -> bool:
        """Returns whether the file is still in `staging`, as it was recorded."""
        return _digest(self._part(name)) == digest

    def has_arrived(self, name: str, digest: str) -> bool:
        """Returns whether this very file can be seen at its destination."""
        return _digest(self.target / name) == digest

    @abstractmethod
    def unfinished(self, names: Collection[str]) -> dict[str, FileState]:
        """Returns the state of each file that is not known to be delivered. It does not ask an
        object store that is the target. Raises `OSError` if `staging` cannot be seen."""

    @abstractmethod
    def require_reachable(self) -> None:
        """Refuses if this run has not been told how to reach the target."""

    @abstractmethod
    def hand_over(self, name: str, digest: str) -> bool:
        """Moves a file to the target. Returns False if another run is already doing so."""

    @abstractmethod
    def discard(self) -> None:
        """Deletes whatever is still in `staging`."""

    @abstractmethod
    def _stage(self, name: str, content: bytes) -> None: ...

    def _part(self, name: str) -> StoragePath:
        return self.staging / f"{name}.part"

    def _unchanged(self, name: str, digest: str) -> bytes:
        if sha256(content := self.read(name)) != digest:
            raise Refused(
                f"{self._part(name)} was changed after its export was recorded, and has not "
                f"been delivered. Delete it, and export with --again to get {name}.",
                code="export_altered",
            )
        return content

    def _require_free(self, name: str, digest: str, remedy: str) -> bool:
        """Refuses if another file has the name. Returns whether this very file has it."""
        found = _digest(file := self.target / name)
        is_taken = os.path.lexists(file.path) if isinstance(file, LocalPath) else found
        if is_taken and found != digest:
            raise Refused(
                f"{file} exists with other content, and is never overwritten. {remedy}",
                code="export_file_exists",
            )
        return found == digest


class FolderDelivery(Delivery):
    """A delivery to a folder on disk.

    The files wait in a hidden folder inside the target, and each is renamed out of it. After an
    interruption, that folder shows the next run what is left to do.
    """

    def __init__(self, folder: Path, token: str) -> None:
        self._folder, self._hidden = folder, folder / f".tieout-{token}"
        super().__init__(LocalPath(folder), token, LocalPath(self._hidden))

    def start(self) -> None:
        try:
            durable.make_folder(self._hidden)
        except (FileExistsError, NotADirectoryError):
            raise UsageError(
                f"--out {self.target} is not a folder. Name one, new or old."
            ) from None

    def unfinished(self, names: Collection[str]) -> dict[str, FileState]:
        try:
            hidden = {path.stem for path in self._hidden.iterdir()}
        except (FileNotFoundError, NotADirectoryError):
            return dict.fromkeys(names, "in_doubt")
        return {name: "waiting" for name in names if name in hidden}

    def require_reachable(self) -> None:
        pass

    def hand_over(self, name: str, digest: str) -> bool:
        try:
            self._unchanged(name, digest)
            self._require_free(name, digest, "Move it, and export again to finish.")
            (self._hidden / f"{name}.part").replace(self._folder / name)
        except FileNotFoundError:
            return False
        durable.sync_folder(self._folder)
        return True

    def discard(self) -> None:
        shutil.rmtree(self._hidden, ignore_errors=True)

    def _stage(self, name: str, content: bytes) -> None:
        durable.write_new(self._hidden / f"{name}.part", content)
        durable.sync_folder(self._hidden)


def _digest(file: StoragePath) -> str | None:
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return sha256(file.read_bytes())
    return None
