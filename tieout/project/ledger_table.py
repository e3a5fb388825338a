"""`[ledger]` in the project file."""

import re

from pydantic import field_validator

from tieout_transforms.config.options import Options


class LedgerOptions(Options):
    url: str | None = None

    @field_validator("url")
    @classmethod
    def _without_password(cls, url: str) -> str:
        if not re.match(r"postgres(ql)?(\+\w+)?://", url, re.IGNORECASE):
            raise ValueError("write a PostgreSQL address, as in postgresql://user@host/database")
        if re.search(r"//[^@]*:[^@]*@|password=", url, re.IGNORECASE):
            raise ValueError("take the password out of the address, and set PGPASSWORD instead")
        return url
