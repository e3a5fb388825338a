"""The SQL catalog: one table, which the database itself keeps append-only."""

import json
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from tieout.ledger.catalog import require_known_format
from tieout.ledger.databases import PostgreSQL, SQLite
from tieout.ledger.entries import GENESIS, STORED_FIELDS, Entry

_TABLE = "tieout_entries"
_NUMBERS, _JSON = ("sequence", "format"), ("detail", "files")
_ENTRIES = sql.Table(
    _TABLE,
    sql.MetaData(),
    sql.Column("sequence", sql.Integer, primary_key=True, autoincrement=False),
    *(
        sql.Column(name, sql.Integer if name in _NUMBERS else sql.Text, nullable=False)
        for name in STORED_FIELDS[1:]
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


class SqlCatalog:
    def __init__(self, folder: Path, url: str | None) -> None:
        self.database = PostgreSQL(url) if url else SQLite(folder / "catalog.sqlite")

    def entries(self, *, thorough: bool = False) -> tuple[Entry, ...]:
        if not self.database.exists():
            return ()
        with self.database.connection() as connection:
            if not sql.inspect(connection).has_table(_TABLE):
                return ()
            query = sql.text(f"SELECT * FROM {_TABLE} ORDER BY sequence")
            rows = [dict(row) for row in connection.execute(query).mappings()]
        for row in rows:
            require_known_format(row)
        return tuple(Entry(**row | {name: _parsed(row[name]) for name in _JSON}) for row in rows)

    def insert(self, entry: Entry) -> bool:
        row = {name: getattr(entry, name) for name in STORED_FIELDS}
        row |= {name: json.dumps(row[name], sort_keys=True) for name in _JSON}
        with self.database.connection(to_write=True) as connection:
            if not sql.inspect(connection).has_table(_TABLE):
                _ENTRIES.create(connection)
                for statement in _GUARDS[connection.dialect.name]:
                    connection.exec_driver_sql(statement)
            if connection.scalar(
                sql.select(sql.func.count()).where(_ENTRIES.c.sequence >= entry.sequence)
            ):
                return False
            connection.execute(_ENTRIES.insert().values(row))
            connection.commit()
        return True


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return {"unreadable": text}  # no longer matches the entry's hash, which says so
