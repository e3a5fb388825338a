"""One item of a folder's listing."""

from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tieout.storage import StoragePath


class FileInfo(NamedTuple):
    place: "StoragePath"
    is_folder: bool
    size: int
    """In bytes, and 0 for a folder."""
    modified: datetime | None
    """None for a store's folder."""
    etag: str = ""
    """A store's name for this content of the file."""
