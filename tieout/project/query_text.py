"""The text of an input's query, in which `:period` is the only parameter."""

import re

from tieout.storage import without_credentials

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_PIECE = re.compile(
    rf"""{_COMMENT}|'[^']*'|"[^"]*"|\$\$.*?\$\$|::|(?P<period>:period\b)|:""", re.DOTALL
)


def checked_query(query: str) -> str:
    if not re.match(r"(?i)[\s(]*(select|with)\b", re.sub(f"(?s){_COMMENT}", " ", query)):
        raise ValueError("write one query that begins with SELECT or WITH")
    if any(piece[0] == "':period'" for piece in _PIECE.finditer(query)):
        raise ValueError("take the quotation marks off :period, which is bound as text")
    return query


def takes_period(query: str) -> bool:
    return any(piece["period"] for piece in _PIECE.finditer(query))


def for_sqlalchemy(query: str) -> str:
    """Escapes a query for SQLAlchemy, which would take a colon in a string for a parameter and miss
    the one in `:period::text`."""
    return _PIECE.sub(lambda p: " :period " if p["period"] else p[0].replace(":", r"\:"), query)


def for_evidence(query: str) -> str:
    """Returns a query as a posting records it, without the credentials of any address inside it."""
    return _PIECE.sub(lambda piece: without_credentials(piece[0]), query).strip()
