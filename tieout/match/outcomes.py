"""What a match found, and what the ledger keeps of it."""

from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import BaseModel

from tieout.ledger.details import Detail
from tieout.ledger.entries import Entry, History
from tieout.ledger.ledger import Ledger
from tieout_transforms.problems import join_names, pluralise

Fault = Literal["missing", "duplicated", "altered", "unknown", "unreferenced"]
FAULTS: tuple[Fault, ...] = get_args(Fault)
DIFFERENCES = "differences.json"


class Difference(BaseModel, frozen=True, defer_build=True):
    """One reference that the two ledgers disagree on. Amounts are exact text, debits positive."""

    ref: str
    pool: str | None = None
    line: str | None = None
    currency: str | None = None
    account: str | None = None
    """The account as it was exported."""
    booked: str | None = None
    found: str | None = None
    found_accounts: list[str] = []
    rows: list[int] = []
    """The numbers of the extract's rows."""
    message: str


class Differences(BaseModel, frozen=True, defer_build=True):
    missing: list[Difference] = []
    duplicated: list[Difference] = []
    altered: list[Difference] = []
    unknown: list[Difference] = []
    unreferenced: list[Difference] = []

    @classmethod
    def of(cls, ledger: Ledger, entry: Entry) -> "Differences":
        kept = DIFFERENCES in entry.files
        return cls.model_validate_json(ledger.files.read(entry, DIFFERENCES)) if kept else cls()


class MatchDetail(Detail):
    files: dict[str, str]
    """The extract's SHA-256, by its name."""
    entity: str | None
    postings: list[str]
    """The postings that were booked in the period when it was matched."""
    matched: int
    differences: dict[Fault, int]
    of_other_entities: int = 0
    """With an `entity`, how many rows of the others' lines were passed over."""
    of_other_periods: int = 0
    """How many rows of other periods' lines were passed over, and may be dated in this one."""
    compared: tuple[str, ...] = ()
    """What was compared on every row, such as `amount`, `period` or a dimension."""
    not_compared: tuple[str, ...] = ()
    """What the extract did not say, or not on every row. Ledger format 2 has neither list."""

    @property
    def agrees(self) -> bool:
        return not any(self.differences.values())

    @property
    def words(self) -> str:
        """A summary such as "222 lines match, with 1 missing and 2 altered"."""
        faults = [
            f"{count:,} {fault}" for fault in FAULTS if (count := self.differences.get(fault))
        ]
        lines = f"{pluralise(self.matched, 'line')} match{'es' * (self.matched == 1)}"
        words = f"{lines}, with {join_names(faults)}" if faults else f"{lines}, and none differs"
        if self.compared:
            words += f". Compared: {join_names(self.compared, 20)}"
        if self.not_compared:
            unsaid = join_names(self.not_compared, 20)
            words += f". NOT compared, since the extract does not say: {unsaid}"
        others = [
            (self.of_other_entities, "entities", f"{self.entity}'s books did not get them"),
            (self.of_other_periods, "periods", "they are not dated in this one"),
        ]
        return words + "".join(
            f". The extract also has {pluralise(count, 'row')} of other {whose}' lines, passed "
            f"over here: check that {what}"
            for count, whose, what in others
            if count
        )


@dataclass(frozen=True)
class StandingMatch:
    entry: Entry
    detail: MatchDetail
    outdated: bool
    """Whether more has been booked in the period since."""
    uncovered: list[str]
    """The other periods in which some of this one's postings are dated, and are matched."""


def standing_matches(history: History, period: str) -> list[StandingMatch]:
    """Returns the latest match of all the books, and any of one entity's that came after it."""
    found: dict[str | None, StandingMatch] = {}
    later = sorted({each.booked_in for each in history.postings(period)} - {period})
    for entry in history.entries:
        if entry.kind == "match" and entry.period == period:
            detail, booked = MatchDetail.of(entry), [each.id for each in history.booked_in(period)]
            found = found if detail.entity else {}
            found[detail.entity] = StandingMatch(entry, detail, detail.postings != booked, later)
    return list(found.values())
