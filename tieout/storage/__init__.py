"""A file or folder, on disk or in an object store. The only way by which Tieout reaches a store.

A store's client tries each request again for some seconds. A fault that outlasts that is a
`ConnectionError`, and a refused credential a `PermissionError`. A bucket that does not exist is
never taken for an empty one.
"""

import re
from pathlib import Path
from urllib.parse import quote, unquote

from tieout.storage.credentials import expand_variables, without_credentials
from tieout.storage.disk import LocalPath
from tieout.storage.file_info import FileInfo
from tieout.storage.store import StorePath
from tieout_transforms.problems import UsageError

__all__ = [
    "FileInfo",
    "LocalPath",
    "StoragePath",
    "StorePath",
    "expand_variables",
    "storage_path",
    "without_credentials",
]

StoragePath = LocalPath | StorePath

_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss")
# A password may hold any character, so all up to the last @ is taken for it.
_ADDRESS = re.compile(
    r"(?P<scheme>\w+)://(?:(?P<user>[^/:@]*):(?P<password>.*)@)?"
    r"(?P<bucket>[^/?:]+(?::\d+)?)(?P<key>|/.*?)(?P<options>\?\w+=.*)?",
    re.DOTALL,
)


def storage_path(address: StoragePath | str | Path, root: Path) -> StoragePath:
    """Returns what an address or a path from `root` names. Nothing is contacted yet."""
    if isinstance(address, StoragePath):
        return address
    text = expand_variables(str(address))
    if not re.match(r"\s*[A-Za-z][\w+.-]+:/", text):
        return LocalPath(root / text)
    found = _ADDRESS.fullmatch(text := text.strip())
    scheme = found["scheme"].lower() if found else ""
    # Only an Azure address names its server, and so may have a port.
    if not found or scheme not in _SCHEMES or (":" in found["bucket"] and "abfs" not in scheme):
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
    return StorePath(scheme, found["bucket"], key, login, found["options"] or "")
