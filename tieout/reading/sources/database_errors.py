"""Sorts a warehouse's errors into refused access, passing faults and lasting ones.

Drivers raise `OperationalError` for all three, so the database's own code decides where it has one.
"""

import re

import sqlalchemy as sql

from tieout.ledger.databases import DENIED
from tieout.reading.sources.column_types import MYSQL

_MYSQL_DENIED = {1044, 1045, 1130, 1142, 1143, 1227, 1370, 1698, 1820, 1862, 3118, 4151}
_MYSQL_PASSING = {
    *(1040, 1203, 1226),  # too many connections
    *(1053, 1317, 1927),  # shut down or killed
    *(1205, 1213, 1969, 3024),  # a lock or a time limit
    *(1158, 1159, 1160, 1161, 2002, 2003, 2005, 2006, 2013, 2055, 4031),  # the network
}
_PASSING_STATES = ("08", "40", "53", "55P03", "57", "58030")
"""SQLSTATE: the connection, a rollback, resources, a lock, an operator or time limit, the disk."""
_PASSING_FILE = re.compile(r"(?i)set lock|being used by|connection error|timeout|HTTP (5\d\d|429)")
_LASTING = re.compile(
    r"database .* does not exist|unknown (database|column)|invalid \w+ value|invalid connection opt"
    r"|invalid integer value|does not support SSL|SSL (is|was) required|wrong.version.number"
    r"|certificate|channel binding",
    re.IGNORECASE,
)
"""Faults of the address or of TLS, which come before the database can give a code."""


def is_denied(error: sql.exc.SQLAlchemyError, dialect: str, words: str) -> bool:
    return _mysql_code(error, dialect) in _MYSQL_DENIED or bool(DENIED.search(words))


def is_passing(error: sql.exc.SQLAlchemyError, dialect: str, words: str) -> bool:
    """Returns whether the same query may succeed later, with nothing corrected."""
    origin = getattr(error, "orig", None)
    if name := getattr(origin, "sqlite_errorname", None):
        return bool(name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR")))
    if _LASTING.search(words):
        return False
    if getattr(error, "connection_invalidated", False):
        return True
    if code := _mysql_code(error, dialect):
        return code in _MYSQL_PASSING
    if dialect == "duckdb":
        is_io = isinstance(error, sql.exc.OperationalError)
        return is_io and bool(_PASSING_FILE.search(words))
    if isinstance(state := getattr(origin, "sqlstate", None), str):
        return state.startswith(_PASSING_STATES)
    return isinstance(error, sql.exc.OperationalError)


def _mysql_code(error: sql.exc.SQLAlchemyError, dialect: str) -> int | None:
    first = next(iter(getattr(getattr(error, "orig", None), "args", ())), None)
    return first if dialect in MYSQL and isinstance(first, int) else None
