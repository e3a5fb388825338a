"""A file or folder in an object store."""

import io
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from tieout.storage.clients import Bucket, has_container_in_key
from tieout.storage.errors import ObjectChanged, UnsupportedRequest, translate_error
from tieout.storage.file_info import FileInfo
from tieout_transforms.problems import UsageError

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

Item = TypeVar("Item")
Result = TypeVar("Result")

_AT_ONCE = 32
_CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".csv": "text/csv",
    ".txt": "text/plain",
    ".beancount": "text/plain; charset=utf-8",
    ".json": "application/json",
    ".parquet": "application/vnd.apache.parquet",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
"""Not from `mimetypes`, whose answers depend on the machine."""


def concurrently(request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Makes a request for each item, many at a time, and returns the results in order."""
    if len(items := list(items)) < 2:
        return list(map(request, items))
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return list(threads.map(request, items))


@dataclass(frozen=True)
class StorePath:
    """An object, or the objects under a prefix. It has the methods of `LocalPath`."""

    scheme: str
    bucket: str
    key: str
    """The key as the store has it, with no escapes."""
    login: str = field(default="", repr=False, compare=False)
    options: str = field(default="", repr=False)
    """The address's query string, with its question mark."""
    is_local = False

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> "StorePath":
        return self.at(f"{self.key}/{name}")

    @property
    def name(self) -> str:
        return PurePosixPath(self.key).name

    @property
    def parent(self) -> "StorePath":
        return self.at(self.key.rpartition("/")[0])

    @property
    def top(self) -> "StorePath":
        """The top of its bucket or container, above which nothing can be listed."""
        in_key = has_container_in_key(self.scheme, self.bucket)
        return self.at(self.key.partition("/")[0] if in_key else "")

    def at(self, key: str) -> "StorePath":
        """Returns another key of the same bucket, reached in the same way."""
        return StorePath(self.scheme, self.bucket, key.strip("/"), self.login, self.options)

    def exists(self) -> bool:
        return self._head() is not None or self._has_children()

    def info(self) -> FileInfo | None:
        found = self._head()
        # Some stores show a folder as an empty object.
        if not (found and found["size"]) and self._has_children():
            return FileInfo(self, True, 0, None)
        return self._listed(found) if found else None

    def listing(self, *, recursive: bool = False) -> list[FileInfo]:
        found = self._all_below() if recursive else self._just_below()
        return sorted(found, key=lambda each: str(each.place).split("/"))

    def files_after(self, name: str) -> list[FileInfo]:
        """Lists the folder's own files whose names sort after `name`, in order."""
        with self._client() as (client, path):
            offset = f"{path}/{name}" if name else None
            found = client.list(path, offset=offset, chunk_size=1000).collect()
        files = {each["path"][len(path) + 1 :]: each for each in found}
        own = (each for each in sorted(files) if each > name and "/" not in each)
        return [(self / each)._listed(files[each]) for each in own]

    def read_bytes(self) -> bytes:
        with self._client() as (client, path):
            return bytes(client.get(path).bytes())

    def open(self) -> "ObjectReader":
        """Opens the object's present version for random access. Only what is read is fetched."""
        with self._client() as (client, path):
            return ObjectReader(self, client.head(path))

    def replace(self, content: str | bytes) -> None:
        """Writes the object in one request, so that it appears whole or not at all."""
        self.put(content.encode() if isinstance(content, str) else content, "overwrite")

    def create(self, content: bytes) -> bool:
        """Writes the object unless it exists, and returns whether it now has this content.

        A request whose reply was lost is repeated, and then fails on its own object. So after any
        failure the object is read back, and content that is unique to its writer tells who won.
        """
        try:
            self.put(content, "create")
        except (PermissionError, UnsupportedRequest):
            raise
        except OSError as error:
            with suppress(FileNotFoundError):
                return self.read_bytes() == content
            if isinstance(error, FileExistsError):
                raise ConnectionError(f"Another run is writing {self}.") from None
            raise
        return True

    def put(
        self, content: bytes, mode: Literal["create", "overwrite"], *, retries: bool = True
    ) -> None:
        """Makes one PUT. To create an object that exists raises `FileExistsError`."""
        kind = _CONTENT_TYPES.get(PurePosixPath(self.key).suffix, "application/octet-stream")
        with self._client(retries=retries) as (client, path):
            client.put(
                path, content, mode=mode, attributes={"Content-Type": kind}, use_multipart=False
            )

    def remove(self) -> None:
        with suppress(FileNotFoundError), self._client() as (client, path):
            client.delete(path)

    def read_range(self, start: int, stop: int, version: "ObjectMeta") -> bytes:
        """Returns some bytes of one version. Raises `ObjectChanged` if that is gone."""
        options: Any = {"range": (start, stop), "if_match": version["e_tag"]}
        with suppress(FileNotFoundError), self._client() as (client, path):
            reply = client.get(path, options=options)
            # Not every store honours the condition.
            if (reply.meta["e_tag"], reply.meta["size"]) == (version["e_tag"], version["size"]):
                return bytes(reply.bytes())
        raise ObjectChanged(f"{self} changed while it was being read.")

    def _head(self) -> "ObjectMeta | None":
        with suppress(FileNotFoundError), self._client() as (client, path):
            return client.head(path) if path else None
        return None

    def _has_children(self) -> bool:
        """Returns whether any object lies under this prefix.

        Unlike a request for one object, it raises if the bucket is missing.
        """
        with self._client() as (client, path):
            return bool(next(iter(client.list(path, chunk_size=1)), None)) or not path

    def _just_below(self) -> list[FileInfo]:
        with self._client() as (client, path):
            found = client.list_with_delimiter(path)
        folders = {each.rpartition("/")[2] for each in found["common_prefixes"]}
        # The folder's own marker, if it has one, is listed under the folder's name.
        files = {e["path"].rpartition("/")[2]: e for e in found["objects"] if e["path"] != path}
        return [FileInfo(self / name, True, 0, None) for name in folders] + [
            (self / name)._listed(each)
            for name, each in files.items()
            if each["size"] or name not in folders
        ]

    def _all_below(self) -> list[FileInfo]:
        with self._client() as (client, path):
            found = client.list(path, chunk_size=1000).collect()
        files = {e["path"][len(path) :].lstrip("/"): e for e in found if e["path"] != path}
        folders = {str(each) for name in files for each in PurePosixPath(name).parents[:-1]}
        # An empty file and the marker of an empty folder look alike, except in their own folder.
        unsure = {name for name, each in files.items() if not each["size"]} - folders
        parents = list({name.rpartition("/")[0] for name in unsure})
        listings = concurrently(lambda name: (self / name)._just_below(), parents)
        folders |= {
            f"{parent}/{each.place.name}".lstrip("/")
            for parent, listing in zip(parents, listings, strict=True)
            for each in listing
            if each.is_folder
        }
        return [FileInfo(self / name, True, 0, None) for name in folders] + [
            (self / name)._listed(each)
            for name, each in files.items()
            if each["size"] or name not in folders
        ]

    def _listed(self, found: "ObjectMeta") -> FileInfo:
        return FileInfo(self, False, found["size"], found["last_modified"], found["e_tag"] or "")

    @contextmanager
    def _client(self, *, retries: bool = True) -> Iterator[tuple["ObjectStore", str]]:
        """Gives the bucket's client and this place's path in it, and translates its errors."""
        from obstore.exceptions import BaseError

        container, path = "", self.key
        if has_container_in_key(self.scheme, self.bucket):
            container, _, path = self.key.partition("/")
            if not container:
                raise UsageError(f"{self} names no container. Write one after the server's name.")
        if {".", ".."}.intersection(path.split("/")):
            raise UsageError(f"{self} cannot be used: a key has no . or .. in it. Write it out.")
        bucket = Bucket(self.scheme, self.bucket, container, self.login, self.options)
        try:
            yield bucket.client(retries=retries), path
        except (BaseError, FileNotFoundError) as error:
            raise translate_error(error, str(self)) from None


class ObjectReader(io.RawIOBase):
    """One version of an object, as a file. It remembers any fault of the store, because a parser
    takes that for damage to the file."""

    def __init__(self, where: StorePath, version: "ObjectMeta") -> None:
        self._where, self._position, self.version = where, 0, version
        self.size = version["size"]
        self.fault: OSError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        stop = self.size if size < 0 else min(start + size, self.size)
        try:
            content = self._where.read_range(start, stop, self.version) if start < stop else b""
        except OSError as error:
            self.fault = error
            raise
        self._position += len(content)
        return content
