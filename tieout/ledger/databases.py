"""Connects to the catalog's database, SQLite or PostgreSQL, and translates its errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from tieout.storage import durable
from tieout_transforms.problems import Refused, UsageError

# A writer that stalls is cut off by the server before those who wait for it give up.
STALL_SECONDS, WAIT_SECONDS = 15, 20
_WRITERS_LOCK = 7103007
DENIED = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|role .* does not exist"
    r"|not permitted to log in|permission denied|access denied|login failed",
    re.IGNORECASE,
)
"""Matches a database's message for a refused credential, which trying again cannot mend."""


class CatalogUnavailable(OSError):
    """The database could not be reached or written. Trying again later may succeed."""


class SQLite:
    def __init__(self, file: Path) -> None:
        self.file = file

    def exists(self) -> bool:
        return self.file.exists()

    @contextmanager
    def connection(self, *, to_write: bool = False) -> Iterator[sql.Connection]:
        """Opens a connection.

        With `to_write`, it holds the write lock until it commits or closes.
        """
        if to_write:
            # Left to SQLite, the file would be writable by its owner alone.
            with suppress(FileExistsError):
                self.file.touch(exist_ok=False)
                durable.share_with_group(self.file)
        url = sql.URL.create("sqlite", database=str(self.file))
        engine = sql.create_engine(url, poolclass=sql.NullPool, connect_args={"timeout": 60})
        try:
            with engine.connect() as connection:
                # Reading too may write: it rolls back what a killed writer left.
                connection.exec_driver_sql("PRAGMA fullfsync = ON")
                if to_write:
                    connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except sql.exc.DatabaseError as error:
            if getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_READONLY"):
                raise PermissionError(
                    f"This user may not write to {self.file}. To share the ledger with its group, "
                    f"its owner runs `chmod -R g+w {self.file.parent}`."
                ) from None
            raise _translate_error(error) from None


class PostgreSQL:
    def __init__(self, url: str) -> None:
        self.url = url

    def exists(self) -> bool:
        return True

    @contextmanager
    def connection(self, *, to_write: bool = False) -> Iterator[sql.Connection]:
        """Opens a connection.

        With `to_write`, it holds the write lock until it commits or closes.
        """
        try:
            with self.engine().connect() as connection:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'")
                if to_write:
                    connection.exec_driver_sql(
                        f"SET LOCAL idle_in_transaction_session_timeout = '{STALL_SECONDS}s'"
                    )
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
                yield connection
        except sql.exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) == "55P03":  # lock_not_available
                raise CatalogUnavailable(
                    f"The ledger's catalog is held by another session{self._holders()}, which did "
                    f"not let go in {WAIT_SECONDS} s. Let that run finish, or end its session "
                    "with pg_terminate_backend."
                ) from None
            raise _translate_error(error) from None

    def engine(self, setting: str = "[ledger] url", *, read_only: bool = False) -> sql.Engine:
        """Creates an engine.

        Of several hosts it takes a writable one, or with `read_only` any. `setting` names the
        address's origin, for messages.
        """
        try:
            from psycopg import ProgrammingError
            from psycopg.conninfo import conninfo_to_dict
        except ImportError:
            raise UsageError(
                f"{setting} needs the PostgreSQL driver. Install Tieout's `postgres` extra."
            ) from None
        # Without these, a server that has gone silent is waited for for hours.
        options: dict[str, Any] = {"connect_timeout": 20, "keepalives_idle": 20}
        options |= {"keepalives_interval": 10, "tcp_user_timeout": 60_000}
        try:
            if re.match(r"[^/]*//[^/?]*,", self.url):
                # SQLAlchemy cannot read PostgreSQL's own way to list hosts.
                url = sql.URL.create("postgresql+psycopg")
                given = conninfo_to_dict(f"postgresql://{self.url.partition('://')[2]}")
                options |= {"target_session_attrs": "any" if read_only else "read-write", **given}
            else:
                url = sql.make_url(self.url).set(drivername="postgresql+psycopg")
                options = {name: value for name, value in options.items() if name not in url.query}
            return sql.create_engine(url, poolclass=sql.NullPool, connect_args=options)
        except (ValueError, ProgrammingError, sql.exc.ArgumentError):
            # The error may quote the password of an address that came from a variable.
            raise UsageError(
                f"{setting} cannot be read. Write it as in "
                "postgresql://user@host:5432/database, with commas between several hosts."
            ) from None

    def _holders(self) -> str:
        """Returns who has the writers' lock or a whole table, as far as the server will say."""
        query = """
            SELECT DISTINCT concat('process ', pid, ' of ', usename, ' at ' || host(client_addr))
            FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE granted AND database = datid AND datname = current_database()
            AND mode IN ('ShareLock', 'ExclusiveLock', 'AccessExclusiveLock')"""
        with suppress(sql.exc.DBAPIError), self.engine().connect() as connection:
            if holders := connection.exec_driver_sql(query).scalars().all():
                return f" ({'; '.join(holders)})"
        return ""


def _translate_error(error: sql.exc.DBAPIError) -> Exception:
    cause = " ".join(str(error.orig).split()).rstrip(".?")
    if isinstance(error, sql.exc.OperationalError) and DENIED.search(cause):
        return PermissionError(
            f"The ledger's catalog refused access: {cause}. Check the user in [ledger] url, and "
            "the password."
        )
    if isinstance(error, sql.exc.OperationalError) or error.connection_invalidated:
        return CatalogUnavailable(f"The ledger's catalog is unavailable: {cause}")
    return Refused(
        f"The ledger's catalog cannot be used: {cause}. Check its permissions, or restore it from "
        "a backup.",
        code="catalog_unusable",
    )
