"""The marks for a debit and a credit."""

import unicodedata
from collections.abc import Collection

# Each language's or system's marks for a debit, and for a credit.
_MARKS = [
    (
        {"d", "dr", "db", "deb", "debit", "debito", "debet"},
        {"c", "cr", "cred", "credit", "credito"},
    ),
    ({"s", "soll"}, {"h", "haben"}),
    ({"d", "debe"}, {"h", "haber"}),
    ({"d", "debet"}, {"k", "kredit"}),
    ({"dare", "借", "借方"}, {"avere", "贷", "貸", "贷方", "貸方"}),
    ({"+", "+1"}, {"-", "-1"}),
]
_SIDES = {mark: 1 if mark in debit else -1 for debit, credit in _MARKS for mark in debit | credit}


def side_of(text: str) -> int:
    """Returns 1 for a debit's mark, −1 for a credit's, and 0 for any other text."""
    return _SIDES.get(_plain(text), 0)


def are_side_marks(texts: Collection[str]) -> bool:
    marks = set(map(_plain, texts))
    # A column of dashes is an empty one.
    return bool(marks - {"-", "-1"}) and any(marks <= debit | credit for debit, credit in _MARKS)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKD", text).replace("\u0301", "").lower().rstrip(".")
