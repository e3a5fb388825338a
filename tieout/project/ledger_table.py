"""`[ledger]` in the project file."""

import os
import re
from pathlib import Path

from pydantic import Field, field_validator

from tieout.places import expanded
from tieout.project.addresses import VARIABLE, database_url
from tieout_transforms.config.options import Options
from tieout_transforms.problems import UsageError

_POSTGRESQL = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_NO_OTHER_DATABASE = "write a PostgreSQL address, as in postgresql://user@host/database"
_NO_STORE = (
    "the ledger needs locks and renames, which an object store lacks; name a folder on a local or "
    "mounted disk"
)


class LedgerOptions(Options):
    path: str = Field(default="ledger", min_length=1)
    """The folder of the ledger's files."""
    url: str | None = None
    """A PostgreSQL database for its catalog."""

    @field_validator("path")
    @classmethod
    def _on_disk(cls, path: str) -> str:
        if "://" in path:
            raise ValueError(_NO_STORE)
        return path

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

    def located(self, root: Path) -> tuple[Path, str | None]:
        """The folder and any database, as the environment has them now."""
        path, url = expanded(self.path), self.url and database_url(self.url, "[ledger] url")
        if "://" in path:
            raise UsageError(f"[ledger] path: {_NO_STORE}.")
        if url and not _POSTGRESQL.match(url):
            raise UsageError(f"[ledger] url: {_NO_OTHER_DATABASE}.")
        return root / os.path.expanduser(path), url  # noqa: PTH111 (it raises on unknown users)
