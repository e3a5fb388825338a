"""Finds posted lines by the references that exports carry."""

import re
from dataclasses import dataclass
from functools import cache

from tieout.explain.posted_pool import PostedPool
from tieout.ledger.ledger import Ledger
from tieout_transforms.exact.records import records
from tieout_transforms.journal_schema import NATURAL, PART_OF
from tieout_transforms.problems import Refused, UsageError

_BARE = r"([0-9a-f]{12})-([0-9]{1,18})"
_REFERENCE = re.compile(rf"{_BARE}(\s.*)?", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class BookedPart:
    """A row of the general ledger that is one natural account's part of a line."""

    ref: str
    natural_account: str | None
    """None for what is left of a line once its natural accounts are booked apart."""
    account: str
    amount_minor: int


def listed_references(text: str) -> list[str]:
    """Splits a list of references at its commas and spaces. One that words follow is no list."""
    parts = re.split(r"[\s,]+", text.strip(", \t\r\n"))
    has_words = re.search(r"[^\s,]\s+[^\s,]", text) is not None
    count = sum(bool(re.fullmatch(_BARE, each, re.IGNORECASE)) for each in parts)
    return [text] if has_words and count < 2 else parts


class References:
    """Looks references up in one state of a ledger, and reads each posting and pool once."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._history = ledger, ledger.history()
        self._entries = {each.id: each for each in self._history.postings()}
        self._lines = cache(lambda id: ledger.posting(self._entries[id]).lines())
        self._booked = cache(lambda id: ledger.posting(self._entries[id]).booked_lines())
        self._pool = cache(self._read_pool)

    def find(self, ref: str) -> tuple[PostedPool, int, BookedPart | None]:
        """Returns a reference's pool, its line's position in that, and which part of it it is.

        Words may follow the reference, as in an export's memo.
        """
        if not (parts := _REFERENCE.fullmatch(ref.strip())):
            raise UsageError(
                f"{ref!r} is not a line's reference, which is a posting's id and a line number, as "
                "in 3f9a1c07be42-17. An export has it under `ref`, or at the start of each "
                "description."
            )
        id, number, part = parts[1].lower(), int(parts[2]), None
        if (entry := self._entries.get(id)) is None:
            raise Refused(
                f"This ledger has no posting {id}. Check the reference and the project; "
                "`tieout show --history` lists the postings.",
                code="unknown_reference",
            )
        lines = self._lines(id)
        booked = self._booked(id) if self._ledger.posting(entry).is_by_account else lines
        if not 1 <= number <= (count := max(len(lines), booked["line"].max())):
            raise Refused(
                f"The posting {id} has {count:,} lines, and so no line {number}. Check the "
                "reference.",
                code="unknown_reference",
            )
        for row in records(booked[booked["line"] == number]) if booked is not lines else ():
            if (booked[PART_OF] == row[PART_OF]).sum() > 1 or row.get(NATURAL):
                part = BookedPart(
                    entry.reference(number), row[NATURAL], row["account"], row["posted_minor"]
                )
            number = row[PART_OF]
        line = lines.iloc[number - 1]
        pool = self._pool(id, line["pool"], bool(line["reversal"]))
        return pool, number - int(pool.rows["line"].iloc[0]), part

    def _read_pool(self, id: str, pool: str, reversal: bool) -> PostedPool:
        lines = self._lines(id)
        rows = lines[(lines["pool"] == pool) & (lines["reversal"] == reversal)]
        return PostedPool(
            self._ledger, self._history, self._entries[id], rows.reset_index(drop=True)
        )
