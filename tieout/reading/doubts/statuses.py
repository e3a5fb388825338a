"""Reads a column that says whether each entry of a general ledger is booked."""

import re
from collections.abc import Sequence

from tieout.reading.cells.keys import flag_of
from tieout.reading.text import folded

_STATUS = re.compile(r"\w*(status|state)")
_FLAG = re.compile(r"(is)?(?:(?P<booked>posted|posting)|void(ed)?|draft|deleted|cancell?ed)")
_UNBOOKED = re.compile(
    r"\b(void(ed)?|draft|deleted|un(posted|approved)|not (posted|approved)|cancel(l?ed)?|rejected"
    r"|declined|parked|(pending|awaiting) (approval|posting))\b",
    re.IGNORECASE,
)
_BOOKED = re.compile(
    r"posted|.*revers|closed|reconciled|cleared|authori|released|(partial(ly)? )?paid",
    re.IGNORECASE,
)


def says_status(header: str) -> bool:
    return bool(_STATUS.fullmatch(name := _name(header)) or _FLAG.fullmatch(name))


def unbooked(header: str, cells: Sequence[str]) -> list[str]:
    """Returns the column's values that mark an entry as not booked.

    If the column has "Posted", so does every value that is not known to mean the same.
    """
    if flag := _FLAG.fullmatch(_name(header)):
        return [cell for cell in cells if flag_of(cell) is (not flag["booked"])]
    beside_posted = any(cell.casefold() == "posted" for cell in cells)
    return [c for c in cells if _UNBOOKED.search(c) or (beside_posted and not _BOOKED.match(c))]


def _name(header: str) -> str:
    return re.sub(r"\W", "", folded(header))
