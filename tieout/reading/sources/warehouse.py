"""Runs an input's query on its database, without writing, and says what its errors mean."""

import re
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sql

from tieout.ledger.databases import DENIED, PostgreSQL
from tieout.places import without_credentials
from tieout.project.addresses import database_url, shown
from tieout.project.query_text import for_evidence, for_sqlalchemy
from tieout.reading.errors import UnreadableFile
from tieout.reading.spec import InputSpec
from tieout_transforms.problems import UsageError

_LASTING = re.compile(r"database .* does not exist|unknown (database|column)", re.IGNORECASE)
_POSTGRESQL_FLOAT32 = 700


class Warehouse:
    def __init__(self, spec: InputSpec, root: Path) -> None:
        self._options, self._table, self._root = spec.options, spec.table, root
        self._url, self._query = spec.options.url or "", spec.options.query or ""

    def __str__(self) -> str:
        return f"{shown(self._url)}: {for_evidence(self._query)}"

    def rows(self, period: str | None, most: int) -> tuple[list[str], list[tuple[Any, ...]]]:
        """The headers, and up to so many rows. Nothing is ever committed."""
        statement, engine = sql.text(for_sqlalchemy(self._query)), self._engine()
        if self._options.takes_period:
            statement = statement.bindparams(sql.bindparam("period", period, sql.String))
        is_postgresql = engine.dialect.name == "postgresql"
        try:
            with engine.connect() as connection:
                if is_postgresql:
                    # A server's cursor takes one statement, so none can end this transaction.
                    connection.execution_options(postgresql_readonly=True, stream_results=True)
                with closing(connection.execute(statement)) as result:
                    names = list(result.keys())
                    kinds = [each[1] for each in result.cursor.description]
                    rows = list(map(tuple, result.fetchmany(min(most, 2**31 - 1))))
        except sql.exc.SQLAlchemyError as error:
            raise self._explained(error, engine.url.password) from None
        if is_postgresql and _POSTGRESQL_FLOAT32 in kinds:
            narrow = [kind == _POSTGRESQL_FLOAT32 for kind in kinds]
            rows = [
                tuple(np.float32(c) if n and c else c for c, n in zip(row, narrow, strict=True))
                for row in rows
            ]
        return names, rows

    def _engine(self) -> sql.Engine:
        text = database_url(self._url, f"{self._table} url")
        try:
            if re.match(r"postgres(ql)?(\+\w+)?://", text):
                return PostgreSQL(text).engine(f"{self._table} url")
            url = sql.make_url(text)
            if url.get_backend_name() == "sqlite":
                url = self._read_only(url)
            return sql.create_engine(url, poolclass=sql.NullPool)
        except (ImportError, sql.exc.NoSuchModuleError) as error:
            raise UsageError(
                f"{self._table}: no driver is installed for {text.partition(':')[0]} ({error}). "
                "Install the one that SQLAlchemy names for that database."
            ) from None
        except (ValueError, sql.exc.ArgumentError):
            # What cannot be parsed may have its password anywhere.
            raise UsageError(
                f"{self._table}: `url` cannot be read. Write it as in "
                "postgresql://user@host:5432/database or sqlite:///file.db."
            ) from None

    def _read_only(self, url: sql.URL) -> sql.URL:
        file = self._root / (url.database or "")
        if not file.is_file():
            raise UnreadableFile(
                f"{url.database} does not exist. Put the database there, or correct `url` in "
                f"{self._table}.",
                "file_missing",
            )
        return url.set(database=file.as_uri()).update_query_dict({"mode": "ro", "uri": "true"})

    def _explained(self, error: sql.exc.SQLAlchemyError, password: str | None) -> Exception:
        origin = getattr(error, "orig", None) or error
        # PostgreSQL goes on to quote the query.
        words = " ".join(re.split(r"\nLINE \d", str(origin))[0].split()).rstrip(".")
        cause = without_credentials(words.replace(password, "***") if password else words).rstrip(
            ".?"
        )
        where = f"The database of {self._table}, {shown(self._url)},"
        if DENIED.search(words):
            return PermissionError(
                f"{where} refused access: {cause}. Check the user, the password and what they may "
                "read."
            )
        if code := getattr(origin, "sqlite_errorname", None):
            passing = code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR"))
        else:
            passing = isinstance(error, sql.exc.OperationalError) and not _LASTING.search(words)
        if passing or getattr(error, "connection_invalidated", False):
            return ConnectionError(f"{where} is unavailable: {cause}.")
        return UsageError(f"{where} cannot run the query: {cause}. Correct `query` or `url`.")
