"""Gets an export's files into their folder exactly once.

They are written to a hidden folder inside it, the ledger records the export, and only then is each
renamed into sight. So a file that can be seen is always on record, and a recorded file that is
still hidden has never been seen: whatever stops a run, the next can tell what is left to do.
"""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tieout import storage
from tieout_transforms.problems import Refused, UsageError


def local_folder(out: Path | str) -> Path:
    """The folder that `--out` names. An address must not be taken for a folder called `s3:`."""
    if not Path(out).drive and re.match(r"[A-Za-z][\w+.-]*:", str(out)):
        raise UsageError(
            f"--out {out} is an address, and Tieout exports only to folders. Name a folder, and "
            "copy its files there. For a folder with a colon in its name, give the whole path."
        )
    return Path(out).resolve()


@dataclass(frozen=True)
class Delivery:
    folder: Path
    token: str

    @classmethod
    def start(cls, folder: Path) -> Self:
        delivery = cls(folder, uuid.uuid4().hex)
        try:
            storage.make_folder(delivery.hidden)
        except (FileExistsError, NotADirectoryError):
            raise UsageError(f"--out {folder} is not a folder. Name one, new or old.") from None
        return delivery

    @property
    def hidden(self) -> Path:
        return self.folder / f".tieout-{self.token}"

    def write(self, name: str, content: bytes) -> str:
        """Writes a file durably and out of sight, and gives its SHA-256."""
        digest = hashlib.sha256(content).hexdigest()
        self._check_place(name, digest, "Nothing was exported. Move it, or name another --out.")
        storage.write_new(self._part(name), content)
        storage.sync_folder(self.hidden)
        return digest

    def read(self, name: str) -> bytes:
        return self._part(name).read_bytes()

    def waiting(self) -> set[str] | None:
        """The files that are still hidden, or None if there is no hidden folder. Raises `OSError`
        if that cannot be seen."""
        try:
            return {path.name.removesuffix(".part") for path in self.hidden.iterdir()}
        except (FileNotFoundError, NotADirectoryError):
            return None

    def finish(self, hashes: Mapping[str, str]) -> list[str]:
        """Brings the files that are still hidden into sight, and names them."""
        hidden = self.waiting() or set()
        waiting = [name for name in hashes if name in hidden]
        for name in waiting:
            if _digest(self._part(name)) != hashes[name]:
                raise Refused(
                    f"{self._part(name)} was changed after its export was recorded, and has not "
                    f"been delivered. Delete it, and export with --again to get {name}."
                )
            self._check_place(name, hashes[name], "Move it, and export again to finish.")
            self._part(name).replace(self.folder / name)
        if waiting:
            storage.sync_folder(self.folder)
        self.discard()
        return waiting

    def discard(self) -> None:
        shutil.rmtree(self.hidden, ignore_errors=True)

    def _part(self, name: str) -> Path:
        return self.hidden / f"{name}.part"

    def _check_place(self, name: str, digest: str, remedy: str) -> None:
        path = self.folder / name
        if os.path.lexists(path) and not (path.is_file() and _digest(path) == digest):
            raise Refused(f"{path} exists with other content, and is never overwritten. {remedy}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
