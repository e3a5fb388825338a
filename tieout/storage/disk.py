"""A file or folder on a local or mounted disk."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from tieout.storage import durable
from tieout.storage.file_info import FileInfo


@dataclass(frozen=True)
class LocalPath:
    path: Path
    is_local = True

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "LocalPath":
        return LocalPath(self.path / name)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> "LocalPath":
        return LocalPath(self.path.parent)

    def exists(self) -> bool:
        return self.path.exists()

    def info(self) -> FileInfo | None:
        """Returns the file's size and time, or None if nothing is there."""
        try:
            found, is_folder = self.path.stat(), self.path.is_dir()
        except (FileNotFoundError, NotADirectoryError):
            return None
        modified = datetime.fromtimestamp(found.st_mtime, UTC)
        return FileInfo(self, is_folder, 0 if is_folder else found.st_size, modified)

    def listing(self, *, recursive: bool = False) -> list[FileInfo]:
        """Returns what a folder holds, in order of name. Nothing, if there is no such folder."""
        if not self.path.is_dir():
            return []
        paths = sorted(self.path.rglob("*") if recursive else self.path.iterdir())
        return [found for each in paths if (found := LocalPath(each).info())]

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    def create(self, content: bytes) -> bool:
        """Writes the file unless it exists, and returns whether it did. Only one of several
        writers can."""
        durable.make_folder(self.path.parent)
        try:
            durable.write_new(self.path, content)
        except FileExistsError:
            return False
        durable.sync_folder(self.path.parent)
        return True

    def replace(self, content: str | bytes) -> None:
        """Writes the file whole or not at all."""
        durable.replace(self.path, content)

    def remove(self) -> None:
        """Removes the file, if it is there."""
        self.path.unlink(missing_ok=True)
