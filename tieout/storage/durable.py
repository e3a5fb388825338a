"""Durable writes to a disk, which survive a power failure and are never seen half done."""

import errno
import hashlib
import os
import stat
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from pydantic import TypeAdapter

Note = TypeVar("Note")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_new(path: Path, content: bytes) -> None:
    """Writes a file that must not exist yet. The caller syncs the folder."""
    with path.open("xb") as file:
        share_with_group(path, to_write=False)
        file.write(content)
        file.flush()
        sync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary file to write, which then replaces `path` in one step."""
    make_folder(path.parent)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield draft
        with draft.open("rb+") as file:
            sync(file.fileno())
        share_with_group(draft)
        draft.replace(path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def replace(path: Path, content: str | bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def read_json_or_empty(read: Callable[[], bytes], kind: type[Note]) -> dict[str, Note]:
    """Parses a JSON object that can be made again, so that a lost or damaged one counts as
    empty."""
    try:
        return TypeAdapter(dict[str, kind]).validate_json(read())  # type: ignore[valid-type]
    except (FileNotFoundError, ValueError):
        return {}


@contextmanager
def file_lock(lock: Path, timeout: float = -1) -> Iterator[None]:
    """Holds a lock file that every user who shares its folder can take."""
    make_folder(lock.parent)
    with FileLock(lock, timeout):
        share_with_group(lock)
        yield


def make_folder(folder: Path) -> None:
    """Makes a folder and any missing above it, each shared and synced."""
    for each in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
        each.mkdir(exist_ok=True)
        share_with_group(each)
        sync_folder(each.parent)


def share_with_group(path: Path, *, to_write: bool = True) -> None:
    """Gives a new file or folder to those who may write in its parent folder, whatever the
    umask."""
    above, own = path.parent.stat(), path.stat()
    # A sticky folder, such as /tmp, is open to all and shared with nobody.
    if os.name != "posix" or above.st_mode & stat.S_ISVTX or not above.st_mode & stat.S_IWGRP:
        return
    wanted = stat.S_ISGID | 0o077 if path.is_dir() else 0o066 if to_write else 0o044
    if not above.st_mode & stat.S_IWOTH:
        wanted &= ~stat.S_IRWXO
    # Some file systems have no modes, and a group that is not ours is not ours to give.
    with suppress(OSError):
        if own.st_gid != above.st_gid and not above.st_mode & stat.S_IWOTH:
            os.chown(path, -1, above.st_gid)
        path.chmod(stat.S_IMODE(own.st_mode) | wanted)


def sync(descriptor: int) -> None:
    """Waits until an open file or folder would outlast a power failure."""
    if sys.platform == "darwin":
        import fcntl

        # There, fsync leaves the data in the drive's cache. Network shares offer nothing more.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
