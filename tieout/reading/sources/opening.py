"""Opens one version of an input's file. A file that is written to meanwhile is refused."""

import io
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

from tieout.places import LocalPlace, StorePlace
from tieout.reading.errors import UnfinishedFile, UnreadableFile
from tieout.reading.sources.paths import InputFile
from tieout.storage import sha256

_CLOCK_TICK_NS = 2_000_000_000
"""The coarsest file-system clock: two writes this close may leave the same timestamps."""
_LEAST_BYTES = 2048
"""pyarrow takes a store's error that is longer than the range asked for as a passing fault."""
_VERSIONS = ("etag", "versionid", "generation")
"""What stores call the marks that they give each version of an object."""


@dataclass(frozen=True)
class OpenFile:
    handle: BinaryIO
    size: int
    stamp: tuple[object, ...]
    settled: bool
    """Any later write is sure to change the stamp."""
    version: str = ""
    """How its store tells it from other versions, if it does."""

    def footer_digest(self) -> str:
        """For a parquet file that is not fetched whole. It says what it is a hash of."""
        self.handle.seek(self.size - 8)
        length = int.from_bytes(self.handle.read(4), "little") + 8
        self.handle.seek(max(self.size - length, 0))
        digest = sha256(self.handle.read())
        return f"{digest} (of its last {length} bytes, the footer; {self.version})"


def opened(file: InputFile) -> AbstractContextManager[OpenFile]:
    if isinstance(file.place, LocalPlace):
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
def _in_store(where: StorePlace, file: InputFile) -> Iterator[OpenFile]:
    """Each range is fetched by a request of its own, and so may be of another version."""

    def is_replaced() -> bool:
        if not (watched and watched.was_read):
            return False
        try:
            with where.open() as again:
                return _stamp(again) != stamp
        except FileNotFoundError:
            return True

    watched = None
    try:
        with where.open() as handle:
            watched, stamp = _Watched(handle, file.label), _stamp(handle)
            marks = [f"{k} {v}" for k, v in stamp[1:] if k.lower() in _VERSIONS and v != "null"]
            try:
                yield OpenFile(
                    cast(BinaryIO, watched), watched.size, stamp, bool(marks), ", ".join(marks)
                )
            finally:
                # A parser takes any fault for damage to the file.
                if watched.fault:
                    raise watched.fault
    except (ConnectionError, PermissionError):
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError) or is_replaced():
            raise changed(file) from None
        raise
    if is_replaced():
        raise changed(file)


def _stamp(handle: Any) -> tuple[tuple[str, str], ...]:
    marks = sorted(handle.metadata().items())
    telling = [
        (k, v.decode()) for k, v in marks if v and k.lower() in (*_VERSIONS, "last-modified")
    ]
    return ("size", str(handle.size())), *telling


class _Watched(io.RawIOBase):
    """A store's file that remembers whether it was read, and any fault of the store."""

    def __init__(self, handle: Any, label: str) -> None:
        self._handle, self._label, self.was_read = handle, label, False
        self.size: int = handle.size()
        self.fault: OSError | None = None

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._handle.seek(offset, whence))

    def tell(self) -> int:
        return int(self._handle.tell())

    def read(self, size: int = -1) -> bytes:
        self.was_read, end = True, self.size
        start = self.tell()
        stop = end if size < 0 else min(start + size, end)
        first = max(min(start, stop - _LEAST_BYTES), 0)
        last = min(max(stop, _LEAST_BYTES), end)
        try:
            data = self._handle.read_at(last - first, first)
            if len(data) < last - first:
                raise ConnectionError(f"The store cut {self._label} short.")
        except OSError as error:
            self.fault = error
            raise
        self.seek(stop)
        return bytes(data[start - first : stop - first])
