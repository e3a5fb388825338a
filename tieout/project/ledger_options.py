"""`[ledger]` in the project file."""

import os
import re
from pathlib import Path

from pydantic import Field, field_validator

from tieout.project.addresses import VARIABLE, database_url
from tieout.storage import StoragePath, expand_variables, storage_path
from tieout_transforms.options import Options
from tieout_transforms.problems import UsageError

_POSTGRESQL = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_NO_OTHER_DATABASE = "write a PostgreSQL address, as in postgresql://user@host/database"
_NO_DATABASE = "a ledger in an object store needs no database; remove `url`"


class LedgerOptions(Options):
    path: str = Field(default="ledger", min_length=1, repr=False)
    """The folder of the ledger's files, or an address in an object store."""
    url: str | None = None
    """A PostgreSQL database for the catalog of a ledger on disk."""
    name: str | None = Field(default=None, pattern=r"\S")
    """The project's name in the marker that its exports leave.

    The default is the folder's name, or `unnamed` for a ledger in a store.
    """

    @field_validator("url")
    @classmethod
    def _without_password(cls, url: str) -> str:
        written = VARIABLE.sub("", url)
        if not VARIABLE.match(url) and not _POSTGRESQL.match(url):
            raise ValueError(_NO_OTHER_DATABASE)
        if re.search(r"//[^@]*:[^@]+@|password=[^&]", written, re.IGNORECASE):
            raise ValueError(
                "take the password out of the address, and set PGPASSWORD or write ${NAME} instead"
            )
        return url

    def located(self, root: Path) -> tuple[StoragePath, str | None]:
        """Returns the folder and any database, as the environment has them now."""
        # Path.expanduser raises on unknown users.
        folder = storage_path(os.path.expanduser(expand_variables(self.path)), root)  # noqa: PTH111
        url = self.url and database_url(self.url, "[ledger] url")
        if url and not folder.is_local:
            raise UsageError(f"[ledger]: {_NO_DATABASE}. `tieout backup` moves a ledger there.")
        if url and not _POSTGRESQL.match(url):
            raise UsageError(f"[ledger] url: {_NO_OTHER_DATABASE}.")
        return folder, url
