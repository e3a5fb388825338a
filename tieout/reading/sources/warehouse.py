"""Runs an input's query on its database, without writing, and says what its errors mean."""

import os
import re
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sql

from tieout.ledger.databases import PostgreSQL
from tieout.project.addresses import database_url, display_address
from tieout.project.query_text import for_evidence, for_sqlalchemy
from tieout.reading.errors import UnreadableFile
from tieout.reading.sources.column_types import MYSQL, is_cut_to_six_digits, is_float32
from tieout.reading.sources.database_errors import is_denied, is_passing
from tieout.reading.spec import InputSpec
from tieout.storage import without_credentials
from tieout_transforms.problems import UsageError

LOCK_WAIT_SECONDS = 20
_DUCKDB_NO_FILE = re.compile(r"$|:memory:|\w\w+:")
"""A database in memory, or one that is reached by an address, as in `md:finance`."""


class QueryResult(NamedTuple):
    names: list[str]
    rows: list[tuple[Any, ...]]
    shortened: list[int]
    """The positions of the columns whose numbers the database sent with only six digits."""


class Warehouse:
    def __init__(self, spec: InputSpec, root: Path) -> None:
        self._options, self._table, self._root = spec.options, spec.table, root
        self._url, self._query = spec.options.url or "", spec.options.query or ""

    def __str__(self) -> str:
        return f"{display_address(self._url)}: {for_evidence(self._query)}"

    def rows(self, period: str | None, most: int) -> QueryResult:
        """Returns the headers, and up to so many rows. Nothing is ever committed."""
        statement, engine = sql.text(for_sqlalchemy(self._query)), self._engine()
        if self._options.takes_period:
            statement = statement.bindparams(sql.bindparam("period", period, sql.String))
        dialect = engine.dialect.name
        try:
            with engine.connect() as connection:
                _prepare(connection)
                if dialect == "duckdb":
                    self._read_files_from_project(connection)
                with closing(connection.execute(statement)) as result:
                    names = list(result.keys())
                    columns = list(result.cursor.description)
                    rows = list(map(tuple, result.fetchmany(min(most, 2**31 - 1))))
        except sql.exc.SQLAlchemyError as error:
            raise self._explained(error, dialect, engine.url.password) from None
        if any(narrow := [is_float32(dialect, each) for each in columns]):
            rows = [
                tuple(_narrowed(c) if n else c for c, n in zip(row, narrow, strict=True))
                for row in rows
            ]
        shortened = [at for at, each in enumerate(columns) if is_cut_to_six_digits(dialect, each)]
        return QueryResult(names, rows, shortened)

    def _read_files_from_project(self, connection: sql.Connection) -> None:
        """Makes a relative path in a DuckDB query start at the project's folder.

        DuckDB prefers a file of that name in the current folder, so such a file is refused.
        """
        root = self._root.resolve()
        connection.execute(sql.text("SET file_search_path = :root"), {"root": str(root)})
        for name in re.findall(r"""['"]([^'"]+\.\w+)['"]""", self._query):
            if os.path.isfile(name) and Path(name).resolve() != (root / name).resolve():  # noqa: PTH113
                raise UsageError(
                    f"{self._table}: DuckDB would read {name} from the current folder, and not "
                    f"from the project's. Run the command in {root}, or write the whole path."
                )

    def _engine(self) -> sql.Engine:
        text = database_url(self._url, f"{self._table} url")
        try:
            if re.match(r"postgres(ql)?(\+\w+)?://", text):
                return PostgreSQL(text).engine(f"{self._table} url", read_only=True)
            url = sql.make_url(text)
            backend, options = url.get_backend_name(), {}
            if backend == "sqlite":
                url = url.set(database=self._file(url).as_uri())
                url = url.update_query_dict({"mode": "ro", "uri": "true"})
            elif backend == "duckdb" and not _DUCKDB_NO_FILE.match(url.database or ""):
                url, options = url.set(database=str(self._file(url))), {"read_only": True}
            return sql.create_engine(url, poolclass=sql.NullPool, connect_args=options)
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

    def _file(self, url: sql.URL) -> Path:
        file = self._root / (url.database or "")
        if not file.is_file():
            raise UnreadableFile(
                f"{url.database} does not exist. Put the database there, or correct `url` in "
                f"{self._table}.",
                "file_missing",
            )
        return file

    def _explained(
        self, error: sql.exc.SQLAlchemyError, dialect: str, password: str | None
    ) -> Exception:
        origin = getattr(error, "orig", None) or error
        # PostgreSQL goes on to quote the query.
        words = " ".join(re.split(r"\nLINE \d", str(origin))[0].split()).rstrip(".")
        cause = without_credentials(words.replace(password, "***") if password else words).rstrip(
            ".?"
        )
        where = f"The database of {self._table}, {display_address(self._url)},"
        if is_denied(error, dialect, words):
            return PermissionError(
                f"{where} refused access: {cause}. Check the user, the password and what they may "
                "read."
            )
        if is_passing(error, dialect, words):
            return ConnectionError(f"{where} is unavailable: {cause}.")
        return UsageError(f"{where} cannot run the query: {cause}. Correct `query` or `url`.")


def _prepare(connection: sql.Connection) -> None:
    """Sets a session to give up on a locked table, and on PostgreSQL to read only and in full."""
    if connection.dialect.name == "postgresql":
        connection.execution_options(postgresql_readonly=True)
        # A limit that the address, the user or the server has set stays.
        connection.exec_driver_sql(
            f"SELECT set_config('lock_timeout', '{LOCK_WAIT_SECONDS}s', true) "
            "WHERE current_setting('lock_timeout') = '0'"
        )
        # A server that has this at 0 sends a real with only six digits.
        connection.exec_driver_sql("SET LOCAL extra_float_digits = 3")
        # A server's cursor takes one statement, so none can end this transaction.
        connection.execution_options(stream_results=True)
    elif connection.dialect.name in MYSQL:
        connection.exec_driver_sql(
            f"SET SESSION lock_wait_timeout = LEAST(@@lock_wait_timeout, {LOCK_WAIT_SECONDS})"
        )


def _narrowed(cell: object) -> object:
    return np.float32(cell) if isinstance(cell, float) and cell else cell
