"""`[ledger]` in the project file."""

import re

from pydantic import Field, field_validator

from tieout_transforms.config.options import Options


class LedgerOptions(Options):
    path: str = Field(default="ledger", min_length=1)
    """The folder of the ledger's files."""
    url: str | None = None
    """A PostgreSQL database for its catalog."""

    @field_validator("path")
    @classmethod
    def _on_disk(cls, path: str) -> str:
        if "://" in path:
            raise ValueError(
                "the ledger needs locks and renames, which an object store lacks; name a folder "
                "on a local or mounted disk"
            )
        return path

    @field_validator("url")
    @classmethod
    def _without_password(cls, url: str) -> str:
        if not re.match(r"postgres(ql)?(\+\w+)?://", url, re.IGNORECASE):
            raise ValueError("write a PostgreSQL address, as in postgresql://user@host/database")
        if re.search(r"//[^@]*:[^@]*@|password=", url, re.IGNORECASE):
            raise ValueError("take the password out of the address, and set PGPASSWORD instead")
        return url
