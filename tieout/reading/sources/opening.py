"""Opens one version of an input's file. A file that is written to meanwhile is refused."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from tieout.reading.errors import UnfinishedFile, UnreadableFile
from tieout.reading.sources.paths import InputFile
from tieout.storage import LocalPath, StorePath
from tieout.storage.durable import sha256
from tieout.storage.errors import ObjectChanged

_CLOCK_TICK_NS = 2_000_000_000
"""The coarsest file-system clock: two writes this close may leave the same timestamps."""


@dataclass(frozen=True)
class OpenFile:
    handle: BinaryIO
    size: int
    stamp: tuple[object, ...]
    settled: bool
    """Whether any later write is sure to change the file's timestamp."""
    version: str = ""
    """How its store tells it from other versions, if it does."""

    def footer_digest(self) -> str:
        """Returns a labelled hash of the footer, for a parquet file that is not fetched whole."""
        self.handle.seek(self.size - 8)
        length = int.from_bytes(self.handle.read(4), "little") + 8
        self.handle.seek(max(self.size - length, 0))
        digest = sha256(self.handle.read())
        return f"{digest} (of its last {length} bytes, the footer; {self.version})"


def opened(file: InputFile) -> AbstractContextManager[OpenFile]:
    if isinstance(file.place, LocalPath):
        return _on_disk(file.place.path, file)
    return _in_store(file.place, file)


def changed(file: InputFile) -> UnfinishedFile:
    return UnfinishedFile(
        f"{file.label} changed while it was being read. Run again when it has been written."
    )


@contextmanager
def _on_disk(path: Path, file: InputFile) -> Iterator[OpenFile]:
    def stamp_of(handle: BinaryIO) -> tuple[int, int, int, int]:
        status = os.fstat(handle.fileno())
        return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns

    try:
        with path.open("rb") as handle:
            stamp = stamp_of(handle)
            settled = time.time_ns() - max(stamp[2:]) > _CLOCK_TICK_NS
            yield OpenFile(handle, stamp[0], stamp, settled)
            if stamp_of(handle) != stamp:
                raise changed(file)
    except OSError as error:
        raise UnreadableFile(
            f"{file.label} cannot be opened: {error.strerror}. Check that it is there, that you "
            "may read it and that no program has locked it."
        ) from None


@contextmanager
def _in_store(where: StorePath, file: InputFile) -> Iterator[OpenFile]:
    try:
        with where.open() as handle:
            marks = {"ETag": handle.version["e_tag"], "version": handle.version["version"]}
            version = ", ".join(f"{k} {v}" for k, v in marks.items() if v and v != "null")
            stamp = handle.size, handle.version["last_modified"], version
            try:
                yield OpenFile(cast(BinaryIO, handle), handle.size, stamp, bool(version), version)
            finally:
                if handle.fault:
                    raise handle.fault
    except (FileNotFoundError, ObjectChanged):
        raise changed(file) from None
