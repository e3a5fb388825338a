"""The SQL catalog: one table, which the database itself keeps append-only."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from tieout.ledger.entries import FORMAT, GENESIS, Entry
from tieout_transforms.problems import Refused, UsageError

_TABLE = "tieout_entries"
_NUMBERS, _JSON = ("sequence", "format"), ("detail", "files")
_ENTRIES = sql.Table(
    _TABLE,
    sql.MetaData(),
    sql.Column("sequence", sql.Integer, primary_key=True, autoincrement=False),
    *(
        sql.Column(each.name, sql.Integer if each.name in _NUMBERS else sql.Text, nullable=False)
        for each in fields(Entry)[1:]
    ),
)

# Inserts are guarded too: SQLite's INSERT OR REPLACE passes update and delete triggers.
_OUT_OF_TURN = f"""
    NEW.sequence <> 1 + coalesce((SELECT max(sequence) FROM {_TABLE}), 0) OR NEW.previous <>
    coalesce((SELECT hash FROM {_TABLE} ORDER BY sequence DESC LIMIT 1), '{GENESIS}')"""
_REFUSAL = "'the Tieout ledger is append-only'"
_GUARDS = {
    "sqlite": [
        f"CREATE TRIGGER {_TABLE}_{verb} BEFORE {verb} ON {_TABLE} {when} "
        f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
        for verb, when in (("update", ""), ("delete", ""), ("insert", f"WHEN {_OUT_OF_TURN}"))
    ],
    "postgresql": [
        f"""CREATE OR REPLACE FUNCTION {_TABLE}_guard() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF TG_OP = 'INSERT' THEN
                IF NOT ({_OUT_OF_TURN}) THEN RETURN NEW; END IF;
            END IF;
            RAISE integrity_constraint_violation USING MESSAGE = {_REFUSAL};
        END $$""",
        f"CREATE TRIGGER appends BEFORE INSERT ON {_TABLE} "
        f"FOR EACH ROW EXECUTE FUNCTION {_TABLE}_guard()",
        f"CREATE TRIGGER changes BEFORE UPDATE OR DELETE OR TRUNCATE ON {_TABLE} "
        f"FOR EACH STATEMENT EXECUTE FUNCTION {_TABLE}_guard()",
    ],
}
_ALONE = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(7103007)"}


class CatalogUnavailable(OSError):
    """The database could not be reached or written. Trying again later may succeed."""


class Catalog:
    def __init__(self, folder: Path, url: str | None) -> None:
        self._file = None if url else folder / "catalog.sqlite"
        self._url = (
            sql.make_url(url).set(drivername="postgresql+psycopg")
            if url
            else sql.URL.create("sqlite", database=str(self._file))
        )

    def entries(self) -> tuple[Entry, ...]:
        """Every entry, oldest first. Reading never creates a catalog."""
        if self._file and not self._file.exists():
            return ()
        with self._connection() as connection:
            if not sql.inspect(connection).has_table(_TABLE):
                return ()
            query = sql.text(f"SELECT * FROM {_TABLE} ORDER BY sequence")
            rows = [dict(row) for row in connection.execute(query).mappings()]
        for row in rows:
            if isinstance(row["format"], int) and row["format"] > FORMAT:
                raise Refused(
                    f"The ledger has format {row['format']}, written by Tieout {row['version']}, "
                    f"and this version reads up to format {FORMAT}. Upgrade Tieout."
                )
        return tuple(Entry(**row | {name: _parsed(row[name]) for name in _JSON}) for row in rows)

    def insert(self, entry: Entry) -> bool:
        """Commits the entry, unless another writer has taken its place in the sequence."""
        row = asdict(entry)
        row |= {name: json.dumps(row[name], sort_keys=True) for name in _JSON}
        with self._connection() as connection:
            dialect = connection.dialect.name
            if dialect == "sqlite":
                connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
            connection.exec_driver_sql(_ALONE[dialect])
            if not sql.inspect(connection).has_table(_TABLE):
                _ENTRIES.create(connection)
                for statement in _GUARDS[dialect]:
                    connection.exec_driver_sql(statement)
            if connection.scalar(
                sql.select(sql.func.count()).where(_ENTRIES.c.sequence >= entry.sequence)
            ):
                return False
            connection.execute(_ENTRIES.insert().values(row))
            connection.commit()
        return True

    @contextmanager
    def _connection(self) -> Iterator[sql.Connection]:
        waiting = {"timeout": 60} if self._file else {"connect_timeout": 20}
        try:
            engine = sql.create_engine(self._url, poolclass=sql.NullPool, connect_args=waiting)
        except ImportError:
            raise UsageError(
                "[ledger] url needs the PostgreSQL driver. Install Tieout's `postgres` extra."
            ) from None
        try:
            with engine.connect() as connection:
                yield connection
        except sql.exc.OperationalError as error:
            cause = " ".join(str(error.orig).split())
            raise CatalogUnavailable(f"The ledger's catalog is unavailable: {cause}") from None
        except sql.exc.DatabaseError as error:
            cause = " ".join(str(error.orig).split())
            raise Refused(
                f"The ledger's catalog cannot be used: {cause}. Check its permissions, or restore "
                "it from a backup."
            ) from None


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return {"unreadable": text}  # no longer matches the entry's hash, which says so
