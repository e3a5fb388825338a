"""A file or folder, on disk or in an object store. The only way by which Tieout reaches a store.

A store's client tries each request again for some seconds. A fault that outlasts that is a
`ConnectionError`, and a refused credential a `PermissionError`. A bucket that does not exist is
never taken for an empty one.
"""

import errno
import os
import re
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import quote, unquote

from tieout import storage
from tieout_transforms.problems import UsageError

_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss")
# A password may hold any character, so all up to the last @ is taken for it.
_ADDRESS = re.compile(
    r"(?P<scheme>\w+)://(?:(?P<user>[^/:@]*):(?P<password>.*)@)?"
    r"(?P<bucket>[^/?:]+|[^/?:]+@[^/?:]+:\d+)(?P<key>|/.*?)(?P<options>\?\w+=.*)?",
    re.DOTALL,
)
_LOGIN = re.compile(r"(://)[^/:\s]*:(?:\S*|(?!\d+[/\s])[^\n]*?)@|(https?://)[^/:\s]+@")
_SECRET_OPTION = re.compile(
    r"(?i)((?:[?&;]|%3B|\s)[\w.-]*"
    r"(?:password|passwd|pwd|secret|token|credential|signature|sig|key|odbc_connect)(?:_?id|s)?=)"
    r"(?:\{[^}]*\}|'[^']*'|[^&\s'\"]+)"
)
_PASSING = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SLOW_DOWN|THROTTLING|INTERNAL_FAILURE|SERVICE_UNAVAILABLE"
    r"|REQUEST_TIMEOUT)|(?:HTTP status|Azure Error: \[\w*\]) (5\d\d|408|429)|curlCode"
    r"|Status\((UNAVAILABLE|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|INTERNAL)|Fail to get a new conn"
)
_DENIED = re.compile(
    r"AWS Error (ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|INVALID_SIGNATURE)"
    r"|(?:HTTP status|Azure Error: \[\w*\]) 40[13]|ExpiredToken|InvalidToken"
    r"|Status\((PERMISSION_DENIED|UNAUTHENTICATED)"
)


def expanded(text: str) -> str:
    """The text with each `${NAME}` replaced by that environment variable."""

    def value(found: re.Match[str]) -> str:
        if not os.environ.get(found[1]):
            raise UsageError(
                f"{without_credentials(text)} needs the environment variable {found[1]}, which is "
                "not set or is empty. Set it, and run again."
            )
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)


def without_credentials(text: str) -> str:
    """An address, or any text with addresses in it, less logins and secret options' values."""
    return _SECRET_OPTION.sub(r"\1***", _LOGIN.sub(r"\1\2", text))


def place(address: str | Path, root: Path) -> "Place":
    """What an address or a path from `root` names. Nothing is contacted yet."""
    text = expanded(str(address))
    if not re.match(r"\s*[A-Za-z][\w+.-]+:/", text):
        return LocalPlace(root / text)
    found = _ADDRESS.fullmatch(text := text.strip())
    if not found or found["scheme"].lower() not in _SCHEMES:
        # What cannot be parsed may have a password anywhere after a second colon.
        shown = without_credentials(re.sub(r"(?s)(:[^:]*:).*", r"\1…", text))
        raise UsageError(
            f"{shown} is not an address that Tieout can use. Give a path, or text such as "
            "s3://bucket/key, gs://bucket/key or abfs://container@account.dfs.core.windows.net/key."
        )
    login = ""
    if found["user"] is not None:
        login = ":".join(quote(unquote(found[each]), safe="") for each in ("user", "password"))
    key = "/".join(filter(None, found["key"].split("/")))
    return StorePlace(found["scheme"].lower(), found["bucket"], key, login, found["options"] or "")


def uninterrupted(work: Callable[[], object]) -> None:
    """Lets the work finish before Ctrl-C takes effect, as signals reach only the main thread."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(work).result()


class Listed(NamedTuple):
    place: "Place"
    is_folder: bool
    size: int
    """In bytes, and 0 for a folder."""
    modified: datetime | None
    """None for a store's folder."""


@dataclass(frozen=True)
class LocalPlace:
    path: Path
    is_local = True

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "LocalPlace":
        return LocalPlace(self.path / name)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> "LocalPlace":
        return LocalPlace(self.path.parent)

    def exists(self) -> bool:
        return self.path.exists()

    def info(self) -> Listed | None:
        """None if nothing is there."""
        try:
            found, is_folder = self.path.stat(), self.path.is_dir()
        except (FileNotFoundError, NotADirectoryError):
            return None
        modified = datetime.fromtimestamp(found.st_mtime, UTC)
        return Listed(self, is_folder, 0 if is_folder else found.st_size, modified)

    def listing(self, *, recursive: bool = False) -> list[Listed]:
        """What a folder holds, in order of name. Nothing, if there is no such folder."""
        if not self.path.is_dir():
            return []
        paths = sorted(self.path.rglob("*") if recursive else self.path.iterdir())
        return [found for each in paths if (found := LocalPlace(each).info())]

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with self.path.open("rb") as file:
            yield file

    def replace(self, content: str | bytes) -> None:
        """Writes the file whole or not at all."""
        storage.replace(self.path, content)

    def remove(self) -> None:
        """Removes the file, if it is there."""
        self.path.unlink(missing_ok=True)


@dataclass(frozen=True)
class StorePlace:
    """Has the methods of `LocalPlace`."""

    scheme: str
    bucket: str
    key: str
    """As it stands in the store, with no escapes."""
    login: str = field(default="", repr=False, compare=False)
    options: str = field(default="", repr=False)
    """pyarrow's, with their question mark."""
    is_local = False

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> "StorePlace":
        return self.at(f"{self.key}/{name}")

    @property
    def name(self) -> str:
        return PurePosixPath(self.key).name

    @property
    def parent(self) -> "StorePlace":
        return self.at(self.key.rpartition("/")[0])

    def at(self, key: str) -> "StorePlace":
        """Another key of the same bucket, reached in the same way."""
        return StorePlace(self.scheme, self.bucket, key.strip("/"), self.login, self.options)

    def exists(self) -> bool:
        return self.info() is not None

    def info(self) -> Listed | None:
        with self._reached() as (store, path):
            found = store.get_file_info(path)
        if found.type.name != "NotFound":
            return self._listed(found)
        self._require_bucket()
        return None

    def listing(self, *, recursive: bool = False) -> list[Listed]:
        from pyarrow.fs import FileSelector

        with self._reached() as (store, path):
            found = store.get_file_info(FileSelector(path, True, recursive))
        if not found:
            self._require_bucket()
        found.sort(key=lambda each: each.path.split("/"))
        return [(self / each.path[len(path) + 1 :])._listed(each) for each in found]

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """For random access: only what is read is fetched. A store's fault while reading gets its
        kind as it leaves the block, so catch `OSError` outside it."""
        with self._reached() as (store, path), store.open_input_file(path) as file:
            yield file

    def replace(self, content: str | bytes, if_unsent: Callable[[], object] = bool) -> None:
        """`if_unsent` is called on a fault that certainly left the object as it was. After any
        other, the store may have taken it all the same."""
        data = content.encode() if isinstance(content, str) else content

        def upload() -> None:
            begun = False
            try:
                with self._reached() as (store, path):
                    # Azure shows an empty blob from the start of an upload, and a copy only whole.
                    first = path if self.scheme[:4] != "abfs" else _draft_beside(path)
                    with store.open_output_stream(first, None) as file:
                        begun = first == path
                        file.write(data)
                    if not begun:
                        begun = True
                        store.copy_file(first, path)
                        store.delete_file(first)
            except Exception as error:
                if not begun or "during UploadPart" in str(error):
                    if_unsent()
                raise

        # pyarrow cannot abandon an upload, so Ctrl-C before the write would publish an empty one.
        uninterrupted(upload)

    def remove(self) -> None:
        with suppress(FileNotFoundError), self._reached() as (store, path):
            store.delete_file(path)

    def _listed(self, found: Any) -> Listed:
        if not found.is_file:
            return Listed(self, True, 0, None)
        return Listed(self, False, found.size, found.mtime)

    def _require_bucket(self) -> None:
        """A store says the same of a missing key and of a key in a missing bucket."""
        # Whoever may use only some keys may not ask about the bucket, which then exists.
        with suppress(PermissionError), self._reached() as (store, path):
            if store.get_file_info(path.partition("/")[0]).type.name == "NotFound":
                raise OSError("NO_SUCH_BUCKET")

    @contextmanager
    def _reached(self) -> Iterator[tuple[Any, str]]:
        """The store's client, and this place's path in it."""
        options = self.options
        if self.scheme in ("gs", "gcs") and "retry_limit_seconds=" not in options:
            options += f"{'&' if options else '?'}retry_limit_seconds=6"  # or else 15 minutes
        address = f"{self.scheme}://{self.login}{'@' if self.login else ''}{self.bucket}/{options}"
        settings = [each for each in os.environ.items() if each[0].startswith(("AWS_", "AZURE_"))]
        try:
            try:
                store, top = _client(address, os.getpid(), *settings)
            except (ValueError, NotImplementedError) as error:
                cause = without_credentials(str(error).replace(address, str(self)))
                raise UsageError(f"{self} cannot be used: {cause}. Correct its address.") from None
            yield store, f"{top.strip('/')}/{self.key}".strip("/")
        except OSError as error:
            raise self._explained(error) from None

    def _explained(self, error: OSError) -> Exception:
        if isinstance(error, FileNotFoundError):
            self._require_bucket()
            return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        cause = without_credentials(str(error)).rstrip(". ")
        if re.search(r"NO_SUCH_BUCKET|Bucket '.*' not found|ContainerNotFound", cause):
            return OSError(
                f"The bucket of {self} does not exist. Correct the address and the store's "
                "endpoint, or make the bucket."
            )
        if _PASSING.search(cause):
            return ConnectionError(f"The store of {self} is unavailable: {cause}.")
        if _DENIED.search(cause):
            where = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " * (self.scheme == "s3")
            return PermissionError(
                f"The store refused access to {self}: {cause}. Check the credentials, {where}"
                "and what they are allowed to do there."
            )
        return error if cause == str(error).rstrip(". ") else OSError(f"{self}: {cause}.")


Place = LocalPlace | StorePlace


def _draft_beside(path: str) -> str:
    return f"{path.rpartition('/')[0]}/.{uuid.uuid4().hex}.part"


@lru_cache(maxsize=16)
def _client(address: str, *process_and_settings: object) -> tuple[Any, str]:
    """Kept for its connections, which no other process and no other credential may use."""
    from pyarrow.fs import FileSystem

    store, top = FileSystem.from_uri(address)
    return store, top
